package decode

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/argflow"
	"github.com/camlscope/camlscope/decode/internal/cmi"
	"github.com/camlscope/camlscope/decode/internal/repr"
	"github.com/camlscope/camlscope/decode/internal/rt"
	"github.com/camlscope/camlscope/decode/internal/view"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/types"
	"github.com/camlscope/camlscope/decode/value"
)

// A Variable is a named value in a frame.
type Variable struct {
	Name  string
	Type  string // "" if unknown
	Value value.Value
}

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

func (t *Target) variables(bindings []binding) []Variable {
	list := make([]Variable, len(bindings))
	for i, b := range bindings {
		list[i] = Variable{b.name, typeName(b.typ), value.Value{Text: "<no longer held>"}}
		if b.held {
			list[i].Value = t.decoder(value.Options{}).Decode(b.ref())
		}
	}
	return list
}

// Arguments returns the arguments of a frame of OCaml: by name and type if
// there is a .cmt file, and else as arg1, arg2... One that the code has
// overwritten, or that a collection may have moved, is shown as no longer held.
func (f Frame) Arguments() []Variable { return f.target.variables(f.bindings().args) }

// Locals returns what the function captured, then whatever else the frame
// tables say is live. The compiler records no names for the latter.
func (f Frame) Locals() []Variable {
	b := f.bindings()
	return f.target.variables(slices.Concat(b.captured, b.live))
}

// Result returns the value that callee has just returned to f, which must be the top frame.
func (f Frame) Result(callee Frame) Variable {
	const resultRegister = 0 // rax and x0 alike
	b := binding{name: "result", word: repr.Word(f.thread.Regs.GP[resultRegister]), held: true}
	if fn := f.target.functionAt(callee.native.Site()); fn != nil {
		b.typ = f.target.signatureOf(fn).result()
	}
	return f.target.variables([]binding{b})[0]
}

// Select puts the variables of f in scope for expressions, in place of any
// others. If f is not OCaml, names go to foreign, which may be nil: it gives the
// word in a variable of C or Go.
func (t *Target) Select(f Frame, foreign func(name string) (uint64, bool)) {
	bindings := sync.OnceValue(f.bindings)
	t.locals = func(name string) (view.Ref, bool, error) {
		if unicode.IsUpper(rune(name[0])) { // a module
			return view.Ref{}, false, nil
		}
		if f.Lang != stack.OCaml && foreign != nil && !strings.HasPrefix(name, "caml") {
			word, ok := foreign(name)
			return view.Ref{Word: repr.Word(word)}, ok, nil
		}
		for _, b := range slices.Concat(bindings().args, bindings().captured, bindings().live) {
			if b.name != name {
				continue
			}
			if !b.held {
				return view.Ref{}, true, fmt.Errorf("%s is no longer held at this point of %s; `break %[2]s` stops where it is", name, f.Function)
			}
			return b.ref(), true, nil
		}
		return view.Ref{}, false, nil
	}
}

// Variable is [Target.Value] with the expression's type.
func (t *Target) Variable(expr string, o value.Options) (Variable, error) {
	ref, err := t.eval(expr, o)
	if err != nil {
		return Variable{}, err
	}
	return Variable{expr, typeName(ref.Type), t.decoder(o).Decode(ref)}, nil
}

type frameBindings struct{ args, captured, live []binding }

func (f Frame) bindings() (b frameBindings) {
	if f.native.Kind != rt.OCamlCode || f.Inlined {
		return b
	}
	t := f.target
	fn := t.functionAt(f.native.Site())
	if fn == nil {
		return b
	}
	sig := t.signatureOf(fn)
	words, places := f.held(fn, sig)
	closure, hasClosure := t.ownClosure(fn, words)
	arity := sig.arity
	if hasClosure {
		arity = closure.Arity
		b.captured = t.captured(closure, sig)
	}
	for i, p := range sig.params(arity) {
		word, held := words[i]
		b.args = append(b.args, t.bind(p, binding{fmt.Sprintf("arg%d", i+1), p.Type, word, held})...)
	}
	for slot := range t.rt.Slots(&f.native) {
		place, name := argflow.Place{Kind: argflow.Stack, N: int64(slot.Addr - f.native.CFA)}, fmt.Sprintf("sp%d", slot.Addr-f.native.SP)
		if slot.Register >= 0 {
			place, name = argflow.Place{Kind: argflow.Register, N: int64(slot.Register)}, t.rt.RegisterName(slot.Register)
		}
		if _, isArgument := places[place]; !slot.Conservative && !isArgument && f.native.Holds(slot) {
			b.live = append(b.live, binding{name: "live_" + name, word: slot.Value, held: true})
		}
	}
	return b
}

// bind gives an argument the name of its parameter, or takes it apart as a tuple pattern does.
func (t *Target) bind(p cmi.Variable, arg binding) (list []binding) {
	if name := cmp.Or(p.Name, p.Label); name != "" || len(p.Parts) == 0 {
		arg.name = cmp.Or(name, arg.name)
		return []binding{arg}
	}
	for i, part := range p.Parts {
		field, err := t.decoder(value.Options{}).Index(view.Ref{Word: arg.word}, i)
		list = append(list, binding{cmp.Or(part.Name, fmt.Sprintf("%s_%d", arg.name, i+1)), part.Type, field.Word, arg.held && err == nil})
	}
	return list
}

// held returns, by number, the arguments that the frame certainly still has, and where they are.
func (f Frame) held(fn *function, sig *signature) (map[int]repr.Word, map[argflow.Place]argflow.Copy) {
	var places map[argflow.Place]argflow.Copy
	switch {
	case sig.flow != nil && f.native.Interrupted:
		places = sig.flow.Before(f.PC)
	case sig.flow != nil:
		places = sig.flow.During(f.PC)
	case f.native.Interrupted && f.PC == fn.Addr:
		places = map[argflow.Place]argflow.Copy{}
		for i, p := range sig.places {
			places[p] = argflow.Copy{Arg: i}
		}
	}
	words := map[int]repr.Word{}
	for place, held := range places {
		// The collector moves neither integers nor static data.
		if w, ok := f.read(place); ok && (!held.Stale || w.IsInt() || f.target.proc.ModuleAt(w.Addr()) != nil) {
			words[held.Arg] = w
		}
	}
	return words, places
}

// read returns the word in a place of the frame.
func (f Frame) read(p argflow.Place) (repr.Word, bool) {
	const r14 = 14
	base := f.native.CFA
	switch p.Kind {
	case argflow.Register:
		if f.native.Interrupted {
			w, ok := f.native.Regs.Get(int(p.N))
			return repr.Word(w), ok
		}
		for slot := range f.target.rt.Slots(&f.native) {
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
	w, err := f.target.proc.Word(base.Add(p.N))
	return repr.Word(w), err == nil && base != 0
}

// ownClosure finds the closure of fn, which follows the arguments if fn captured anything.
func (t *Target) ownClosure(fn *function, words map[int]repr.Word) (repr.Closure, bool) {
	for _, i := range slices.Sorted(maps.Keys(words)) {
		if c, ok := t.closureOf(fn, words[i].Addr()); ok && i == max(c.Arity, -c.Arity) {
			return c, true
		}
	}
	return repr.Closure{}, false
}

// closureOf reads the closure at a, if there is one and fn is its code.
func (t *Target) closureOf(fn *function, a core.Addr) (repr.Closure, bool) {
	block, err := t.rt.Reader().Block(a)
	if err != nil || block.Tag() != repr.ClosureTag && block.Tag() != repr.InfixTag {
		return repr.Closure{}, false
	}
	c, err := t.rt.Reader().Closure(block)
	return c, err == nil && c.Code == fn.Addr
}

// captured returns a closure's environment, which has names only if the source accounts for every field.
func (t *Target) captured(c repr.Closure, sig *signature) (list []binding) {
	const maxCaptured = 1000
	size := c.Block.Wosize() - c.Env
	for i := range min(size, maxCaptured) {
		b := binding{name: fmt.Sprintf("env%d", i+1)}
		if free := sig.source.Captured; len(free) == size {
			b.name, b.typ = free[i].Name, free[i].Type
		}
		word, err := t.rt.Reader().Field(c.Block, c.Env+i)
		b.word, b.held = word, err == nil
		list = append(list, b)
	}
	return list
}
