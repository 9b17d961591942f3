package inspect

import (
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/locals"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// A frameScope is the variables of one source-level frame, and the means to read them.
type frameScope struct {
	*Program
	locals.Scope
	reader *locals.Frame // nil for a frame that is not native OCaml
}

// scopeAt returns the scope of the call that is inlined level deep in a frame.
func (p *Program) scopeAt(native *threads.Frame, thread, level int) frameScope {
	s := frameScope{Program: p, reader: p.Locals.Frame(native)}
	if s.reader == nil {
		return s
	}
	s.reader.Global = p.global
	if p.floats != nil && !native.Signal {
		s.reader.Float = func(n int) (uint64, bool) { return p.floats(thread, n) }
	}
	if scopes := s.reader.Scopes(); level < len(scopes) {
		s.Scope = scopes[level]
	}
	return s
}

func (f *frame) scope() frameScope { return f.program.scopeAt(&f.native, f.thread.ID, f.level) }

// read returns the value of v, unless the frame no longer has it.
func (s frameScope) read(v locals.Variable) (view.Ref, bool) {
	content, ok := s.reader.Value(v)
	ref := view.Ref{Word: content.Word, Type: v.Type(), Flat: content.IsFloat}
	switch {
	case ok && v.IsRef:
		return s.boxed(ref), true
	case !ok && v.Var != nil && v.Var.Value != nil && v.Var.Value.Kind == typedtree.Function:
		// A local function may have no closure at all.
		return view.Ref{Type: ref.Type, Decoded: &value.Value{Kind: value.Closure, Text: "<fun>"}}, true
	}
	return ref, ok
}

// boxed returns the ref, which is no block of memory, whose contents are in a register.
func (s frameScope) boxed(contents view.Ref) view.Ref {
	whole, field := contents.Type, types.Field{Name: "contents"}
	if whole != nil && len(whole.Layout().Fields) == 1 {
		field = whole.Layout().Fields[0]
	}
	contents.Type = field.Type
	child := value.Child{Label: field.Name, Step: "." + field.Name, Value: s.decode(contents)}
	record := value.Value{}.As(value.RecordForm).Indexed(value.Record, 1, func(int) value.Child { return child })
	if field.Name == "contents" {
		record.Form = value.BoxForm
	}
	return view.Ref{Type: whole, Decoded: &record}
}

// decode reads a value with the default options.
func (p *Program) decode(ref view.Ref) value.Value { return p.Decoder(value.Options{}).Decode(ref) }

func (p *Program) variable(name string, ref view.Ref) debuginfo.Variable {
	return debuginfo.Variable{Name: name, Type: typeName(ref.Type), Value: p.decode(ref)}
}

func typeName(typ *types.Type) string {
	if typ == nil {
		return ""
	}
	return typ.String()
}

// list decodes the variables that have one of the given roles.
func (s frameScope) list(roles ...locals.Role) (list []debuginfo.Variable) {
	var refs []view.Ref
	for _, v := range s.Variables {
		if !slices.Contains(roles, v.Role) {
			continue
		}
		ref, held := s.read(v)
		if !held {
			ref = view.Ref{Type: v.Type(), Decoded: &value.Value{Text: "<no longer held>"}}
		}
		list, refs = append(list, debuginfo.Variable{Name: v.Name, Shadowed: v.Shadowed, Gone: !held}), append(refs, ref)
	}
	return s.decodeAll(list, refs)
}

// decodeAll gives the variables of one frame the types and values of as many references.
func (p *Program) decodeAll(list []debuginfo.Variable, refs []view.Ref) []debuginfo.Variable {
	d := p.Decoder(value.Options{})
	d.Solve(refs)
	for i, ref := range refs {
		list[i].Type, list[i].Value = typeName(ref.Type), d.Decode(ref)
	}
	return list
}

// Held returns the variables that the call inlined level deep in a frame still has.
// It returns none without a .cmt file.
func (p *Program) Held(native *threads.Frame, level int) []debuginfo.Variable {
	if native.Kind == code.Bytecode {
		return p.interpreted(native)
	}
	s := p.scopeAt(native, 0, level)
	if s.Func == nil {
		return nil
	}
	return slices.DeleteFunc(s.list(locals.Parameter, locals.Captured, locals.Local), func(v debuginfo.Variable) bool { return v.Gone })
}

// interpreted returns the variables that a frame of bytecode has on its stack.
func (p *Program) interpreted(f *threads.Frame) (list []debuginfo.Variable) {
	var refs []view.Ref
	slots := p.Locals.SiteOf(f).Slots
	for i, slot := range slots {
		if w, err := p.Process.Word(f.SP.Add(slot.Offset)); err == nil && slot.Name != "" {
			isHidden := slices.ContainsFunc(slots[i+1:], func(later locals.Slot) bool { return later.Name == slot.Name })
			list = append(list, debuginfo.Variable{Name: slot.Name, Shadowed: isHidden})
			refs = append(refs, view.Ref{Word: repr.Word(w), Type: slot.Type})
		}
	}
	return p.decodeAll(list, refs)
}

func (f *frame) Arguments() []debuginfo.Variable { return f.scope().list(locals.Parameter) }

func (f *frame) Locals() []debuginfo.Variable {
	s := f.scope()
	list := slices.Concat(s.instanceVariables(), s.list(locals.Captured, locals.Local))
	if s.reader == nil || s.reader.Source != nil || f.level > 0 {
		return list
	}
	for _, u := range s.reader.Unnamed(s.Variables) {
		list = append(list, s.variable("live_"+f.placeName(u.Place), view.Ref{Word: u.Word}))
	}
	return list
}

func (f *frame) placeName(place flow.Place) string {
	if place.Kind == flow.Register {
		return f.program.Runtime.RegisterName(int(place.N))
	}
	return fmt.Sprintf("sp%d", f.native.CFA.Add(place.N)-f.native.SP)
}

func (f *frame) Result(callee debuginfo.Frame) debuginfo.Variable {
	const resultRegister = 0 // rax and x0 alike
	ref := view.Ref{Word: repr.Word(f.thread.Regs.GP[resultRegister])}
	if fn := f.program.Locals.Function(callee.Contents.(*frame).native.Site()); fn != nil && fn.Source != nil && fn.Source.Kind != typedtree.Functor {
		ref.Type = fn.Source.Result()
	}
	return f.program.variable("result", ref)
}
