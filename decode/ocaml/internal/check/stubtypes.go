package check

import (
	"cmp"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// stubTypes says which C stub could have broken a value of some type. Memory
// does not show whether C or Obj.magic did it, but only a stub whose external
// declaration leads to the type can have.
type stubTypes struct {
	made  typeSet // what stubs return, or pass to a callback
	given typeSet // what they get, and so may store into
}

// A typeSet has, by typeKey, the first stub that leads to each type.
type typeSet map[string]cmi.External

// readStubTypes goes through the externals of the program's own units.
func (c *checker) readStubTypes() stubTypes {
	s := stubTypes{typeSet{}, typeSet{}}
	for _, u := range c.Scope.OwnUnits() {
		for _, stub := range c.Scope.Externals(u) {
			if sym, ok := c.proc.Lookup(stub.Primitive); ok && c.owners.stubAt(sym.Addr) == "" {
				continue
			}
			params, result := signature(stub.Type)
			s.made.add(result, stub)
			for _, param := range params {
				s.given.add(param, stub)
				passed, _ := signature(param)
				for _, t := range passed {
					s.made.add(t, stub)
				}
			}
		}
	}
	return s
}

// blame returns a stub that can have put a wrong value of type t into a block
// of type holder, which is nil for a global.
func (s stubTypes) blame(holder, t *types.Type) (cmi.External, bool) {
	stub := cmp.Or(s.made[typeKey(holder)], s.made[typeKey(t)], s.given[typeKey(holder)])
	return stub, stub != cmi.External{}
}

// signature takes the type of a function apart. Any other is its own result.
func signature(t *types.Type) (params []*types.Type, result *types.Type) {
	const mostParams = 256 // a recursive type has no end of them
	for t != nil && t.Kind == types.KindArrow && len(params) < mostParams {
		params, t = append(params, t.Args[0]), t.Args[1]
	}
	return params, t
}

// add puts in t and the types of all that a value of it holds.
func (s typeSet) add(t *types.Type, stub cmi.External) {
	const mostSteps = 100_000 // a nested type leads to ever larger ones
	queue := []*types.Type{t}
	for i := 0; i < min(len(queue), mostSteps); i++ {
		key, l := typeKey(queue[i]), queue[i].Layout()
		if key == "" || l.Form == types.Function {
			continue
		}
		if _, seen := s[key]; seen {
			queue = append(queue, l.Type.Args...) // which its key may leave out
			continue
		}
		s[key] = stub
		queue = append(queue, l.Parts()...)
		queue = append(queue, l.Elem)
	}
}

// typeKey is equal for types that one stub may serve, and "" for an unknown one.
// A module's own record or variant is the same whatever its parameters, but a
// stub that makes a string list says nothing about other lists.
func typeKey(t *types.Type) string {
	l := t.Layout()
	switch {
	case l.Form == types.Unknown:
		return ""
	case l.Type.Decl != nil && l.Container == types.NoContainer && strings.Contains(l.Type.Decl.Name, "."):
		return l.Type.Decl.Name
	}
	return l.Type.String()
}
