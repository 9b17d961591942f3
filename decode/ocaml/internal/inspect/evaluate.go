package inspect

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// Select implements [debuginfo.Program].
func (p *Program) Select(f debuginfo.Frame, foreign func(name string) (uint64, bool)) {
	p.selected, p.foreign = nil, foreign
	if f.Lang == stack.OCaml {
		p.selected = f.Contents.(*frame)
	}
}

// Local finds a name among the variables of the selected frame.
func (p *Program) Local(name string) (ref view.Ref, found bool, err error) {
	switch {
	case unicode.IsUpper(rune(name[0])): // a module
		return ref, false, nil
	case p.selected != nil:
		return p.selected.lookup(name)
	case p.foreign == nil || strings.HasPrefix(name, "caml"):
		return ref, false, nil
	}
	word, found := p.foreign(name)
	return view.Ref{Word: repr.Word(word)}, found, nil
}

func (f *frame) lookup(name string) (ref view.Ref, found bool, err error) {
	all := f.bindings()
	for _, b := range slices.Concat(all.args, all.captured, all.live) {
		if b.name != name {
			continue
		}
		if !b.held {
			err = fmt.Errorf("%s is no longer held at this point of %s; it is at the function's start", name, f.source.Function)
		}
		return b.ref(), true, err
	}
	// A variable called index or time does not mean the C function.
	if s, ok := f.program.Process.Lookup(name); ok && s.Kind != core.Func || strings.HasPrefix(name, "caml") {
		return ref, false, nil
	}
	// Nor need it mean the top-level value, which a let may hide.
	if paths := f.program.Scope().Exporters(name); slices.Contains(paths, f.Unit()+"."+name) {
		return ref, false, fmt.Errorf("%s has no parameter %s; the top-level value is %s.%[2]s", f.source.Function, name, f.Unit())
	}
	return ref, false, fmt.Errorf("%s has no parameter or captured variable %s; what a let or a match binds has no name in native code, but may be in `locals`",
		f.source.Function, name)
}

// Evaluate implements [debuginfo.Program].
func (p *Program) Evaluate(text string, o value.Options) (debuginfo.Variable, error) {
	// An offset is in bytes, which is not what count + 1 would mean here.
	if e, err := query.Parse(text); err != nil || e.Names != nil && e.Offset != 0 && e.Derefs == 0 {
		if c, err := query.ParseCondition(text); err == nil {
			v, err := c.Value(func(expr string) (value.Value, error) {
				ref, err := p.Eval(expr, o)
				return p.Decoder(o).Decode(ref), err
			})
			return debuginfo.Variable{Name: text, Value: v}, err
		}
	}
	ref, err := p.Eval(text, o)
	if err != nil {
		return debuginfo.Variable{}, err
	}
	return debuginfo.Variable{Name: text, Type: typeName(ref.Type), Value: p.Decoder(o).Decode(ref)}, nil
}
