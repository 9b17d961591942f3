package inspect

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// Foreign implements [debuginfo.Program].
func (p *Program) Foreign(v debuginfo.Foreign) debuginfo.Variable {
	return p.variable("", p.foreignRef(v))
}

// foreignRef gives a stub's parameter the type that its external declares. The stub
// may have assigned something else to it, so the value must fit.
func (p *Program) foreignRef(v debuginfo.Foreign) view.Ref {
	ref := view.Ref{Word: repr.Word(v.Word)}
	if v.Parameter == 0 {
		return ref
	}
	rest := p.external(v.Function)
	for range v.Parameter {
		var ok bool
		ref.Type, rest, ok = rest.Arrow()
		if !ok {
			return view.Ref{Word: ref.Word}
		}
	}
	if ref.Word.IsInt() && !ref.Type.AdmitsInt(ref.Word.Int()) || !ref.Word.IsInt() && p.decode(ref).Reason != "" {
		ref.Type = nil
	}
	return ref
}

// external returns the type that the user's own units declare for a C function. It is nil
// if none does, or if they differ.
func (p *Program) external(function string) *types.Type {
	if p.externals == nil {
		p.externals = map[string]*types.Type{}
		units, _ := p.Runtime.Units() // without them there are no types
		for _, u := range units {
			if !p.Scope().Own(u) {
				continue
			}
			for _, e := range p.Scope().Externals(u) {
				if other, seen := p.externals[e.Native]; seen && typeName(other) != typeName(e.Type) {
					e.Type = nil
				}
				p.externals[e.Native] = e.Type
			}
		}
	}
	return p.externals[function]
}

func (f *frame) Register(n int) (uint64, bool) { return f.native.Regs.Get(n) }
