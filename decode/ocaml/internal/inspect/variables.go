package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/argflow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// A binding is a variable before it is decoded.
type binding struct {
	name string
	typ  *types.Type
	word repr.Word
	held bool // false if the frame no longer has it
}

func (b binding) ref() view.Ref { return view.Ref{Word: b.word, Type: b.typ} }

func typeName(typ *types.Type) string {
	if typ == nil {
		return ""
	}
	return typ.String()
}

func (p *Program) variables(bindings []binding) []debuginfo.Variable {
	list := make([]debuginfo.Variable, len(bindings))
	for i, b := range bindings {
		list[i] = debuginfo.Variable{Name: b.name, Type: typeName(b.typ), Value: value.Value{Text: "<no longer held>"}}
		if b.held {
			list[i].Value = p.Decoder(value.Options{}).Decode(b.ref())
		}
	}
	return list
}

func (f *frame) Arguments() []debuginfo.Variable { return f.program.variables(f.bindings().args) }

func (f *frame) Locals() []debuginfo.Variable {
	b := f.bindings()
	return f.program.variables(slices.Concat(b.captured, b.live))
}

func (f *frame) Result(callee debuginfo.Frame) debuginfo.Variable {
	const resultRegister = 0 // rax and x0 alike
	b := binding{name: "result", word: repr.Word(f.thread.Regs.GP[resultRegister]), held: true}
	if fn := f.program.functionAt(callee.Contents.(*frame).native.Site()); fn != nil {
		b.typ = f.program.signatureOf(fn).result()
	}
	return f.program.variables([]binding{b})[0]
}

type frameBindings struct{ args, captured, live []binding }

func (f *frame) bindings() (b frameBindings) {
	if f.native.Kind != code.OCaml || f.source.Inlined {
		return b
	}
	p := f.program
	fn := p.functionAt(f.native.Site())
	if fn == nil {
		return b
	}
	sig := p.signatureOf(fn)
	words, places := f.held(fn, sig)
	closure, hasClosure := p.ownClosure(fn, words)
	arity := sig.arity
	if hasClosure {
		arity = closure.Arity
		b.captured = p.captured(closure, sig)
	}
	for i, param := range sig.params(arity) {
		word, held := words[i]
		b.args = append(b.args, p.bind(param, binding{fmt.Sprintf("arg%d", i+1), param.Type, word, held})...)
	}
	for _, place := range f.livePlaces(fn, sig) {
		word, ok := f.read(place)
		_, isArgument := places[place]
		isSpilled := place.Kind == argflow.Register && slices.ContainsFunc(b.live, func(b binding) bool { return b.word == word })
		if ok && !isArgument && !isSpilled {
			b.live = append(b.live, binding{name: "live_" + f.placeName(place), word: word, held: true})
		}
	}
	return b
}

// livePlaces returns where the frame has values that the collector must keep.
func (f *frame) livePlaces(fn *function, sig *signature) (places []argflow.Place) {
	if f.native.Interrupted && sig.flow != nil {
		return sig.flow.Live(f.program.machineCode(fn, nil), f.native.PC)
	}
	for slot := range f.program.Runtime.Slots(&f.native) {
		switch {
		case slot.Conservative || !f.native.Holds(slot):
		case slot.Register >= 0:
			places = append(places, argflow.Place{Kind: argflow.Register, N: int64(slot.Register)})
		default:
			places = append(places, argflow.Place{Kind: argflow.Stack, N: int64(slot.Addr - f.native.CFA)})
		}
	}
	return places
}

func (f *frame) placeName(place argflow.Place) string {
	if place.Kind == argflow.Register {
		return f.program.Runtime.RegisterName(int(place.N))
	}
	return fmt.Sprintf("sp%d", f.native.CFA.Add(place.N)-f.native.SP)
}

// bind gives an argument the name of its parameter, or takes it apart as a tuple pattern does.
func (p *Program) bind(param cmi.Variable, arg binding) (list []binding) {
	if name := cmp.Or(param.Name, param.Label); name != "" || len(param.Parts) == 0 {
		arg.name = cmp.Or(name, arg.name)
		return []binding{arg}
	}
	for i, part := range param.Parts {
		field, err := p.Decoder(value.Options{}).Index(view.Ref{Word: arg.word}, i)
		list = append(list, binding{cmp.Or(part.Name, fmt.Sprintf("%s_%d", arg.name, i+1)), part.Type, field.Word, arg.held && err == nil})
	}
	return list
}

// held returns, by number, the arguments that the frame certainly still has, and where they are.
func (f *frame) held(fn *function, sig *signature) (map[int]repr.Word, map[argflow.Place]argflow.Copy) {
	var places map[argflow.Place]argflow.Copy
	switch {
	case sig.flow != nil && f.native.Interrupted:
		places = sig.flow.Before(f.native.PC)
	case sig.flow != nil:
		places = sig.flow.During(f.native.PC)
	case f.native.Interrupted && f.native.PC == fn.Addr:
		places = map[argflow.Place]argflow.Copy{}
		for i, p := range sig.places {
			places[p] = argflow.Copy{Arg: i}
		}
	}
	words := map[int]repr.Word{}
	for place, held := range places {
		// The collector moves neither integers nor static data.
		if w, ok := f.read(place); ok && (!held.Stale || w.IsInt() || f.program.Process.ModuleAt(w.Addr()) != nil) {
			words[held.Arg] = w
		}
	}
	return words, places
}

// read returns the word in a place of the frame.
func (f *frame) read(p argflow.Place) (repr.Word, bool) {
	const r14 = 14
	base := f.native.CFA
	switch p.Kind {
	case argflow.Register:
		if f.native.Interrupted {
			w, ok := f.native.Regs.Get(int(p.N))
			return repr.Word(w), ok
		}
		for slot := range f.program.Runtime.Slots(&f.native) {
			if slot.Register == int(p.N) && !slot.Conservative {
				return slot.Value, true
			}
		}
		return 0, false
	case argflow.Domain:
		state, _ := f.native.Regs.Get(r14)
		base = core.Addr(state)
	case argflow.Stack:
	}
	w, err := f.program.Process.Word(base.Add(p.N))
	return repr.Word(w), err == nil && base != 0
}

// ownClosure finds the closure of fn, which follows the arguments if fn captured anything.
func (p *Program) ownClosure(fn *function, words map[int]repr.Word) (repr.Closure, bool) {
	for _, i := range slices.Sorted(maps.Keys(words)) {
		if c, ok := p.closureOf(fn, words[i].Addr()); ok && i == max(c.Arity, -c.Arity) {
			return c, true
		}
	}
	return repr.Closure{}, false
}

// closureOf reads the closure at a, if there is one and fn is its code.
func (p *Program) closureOf(fn *function, a core.Addr) (repr.Closure, bool) {
	block, err := p.Runtime.Reader().Block(a)
	if err != nil || !block.Tag().IsFunction() {
		return repr.Closure{}, false
	}
	c, err := p.Runtime.Reader().Closure(block)
	return c, err == nil && c.Code == fn.Addr
}

// captured returns a closure's environment, which has names only if the source accounts for every field.
func (p *Program) captured(c repr.Closure, sig *signature) (list []binding) {
	const maxCaptured = 1000
	size := c.Block.Wosize() - c.Env
	for i := range min(size, maxCaptured) {
		b := binding{name: fmt.Sprintf("env%d", i+1)}
		if free := sig.source.Captured; len(free) == size {
			b.name, b.typ = free[i].Name, free[i].Type
		}
		word, err := p.Runtime.Reader().Field(c.Block, c.Env+i)
		b.word, b.held = word, err == nil
		list = append(list, b)
	}
	return list
}
