package graph

import (
	"context"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
)

// Doubts returns the blocks that may contradict the types which they have by the globals,
// closures and frames of some units. It reports no progress.
func (g *Graph) Doubts(ctx context.Context, units []code.Unit) ([]typing.Doubt, error) {
	chosen := map[string]bool{}
	sources := g.typeSources()
	for _, u := range units {
		chosen[u.Name] = true
		sources.Roots = append(sources.Roots, g.globalsOf(u)...)
	}
	sources.Follows = func(unit string) bool { return chosen[unit] }
	sources.Stacks = newFrameTypes(g, g.waitsIn(chosen))
	return typing.Check(ctx, g.analysis, sources)
}

// globalsOf returns those of a unit's globals whose types are known.
func (g *Graph) globalsOf(u code.Unit) (roots []typing.Root) {
	m := g.rt.Peek()
	shape := g.shape(u.Block, g.names.Scope.UnitType(u))
	for i := 0; shape != nil && i < len(shape.Fields); i++ {
		roots = append(roots, typing.Root{Addr: m.Addr(u.Block.Add(int64(i) * repr.WordSize)), Type: shape.Type(i)})
	}
	for _, s := range g.names.Lifted.Statics(u) {
		roots = append(roots, typing.Root{Addr: m.Addr(s.Slot), Type: s.Type})
	}
	return roots
}

// waitsIn returns the test for a native frame that waits at a call in one of some units.
func (g *Graph) waitsIn(units map[string]bool) func(*threads.Frame) bool {
	byPC := map[core.Addr]bool{}
	return func(f *threads.Frame) bool {
		if f.Kind != code.OCaml || !f.Exact() || f.Interrupted {
			return false
		}
		chosen, ok := byPC[f.PC]
		if !ok {
			chosen = units[g.names.Closures.Unit(f.PC-1)]
			byPC[f.PC] = chosen
		}
		return chosen
	}
}
