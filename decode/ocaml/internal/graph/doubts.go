package graph

import (
	"context"
	"iter"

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
	sources.Stacks = chosenFrames{newFrameTypes(g), sources.Follows, map[core.Addr]bool{}}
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

// chosenFrames is a [typing.Stacks] with the frames of some units alone.
type chosenFrames struct {
	all    *frameTypes
	wanted func(unit string) bool
	byPC   map[core.Addr]bool
}

// Threads implements [typing.Stacks].
func (c chosenFrames) Threads(visit func(*typing.Frame, []uint64)) {
	c.all.each(c.filter(c.all.threadFrames), visit)
}

// Fiber implements [typing.Stacks].
func (c chosenFrames) Fiber(cont core.Addr, visit func(*typing.Frame, []uint64)) {
	c.all.each(c.filter(c.all.fiberFrames(cont)), visit)
}

func (c chosenFrames) filter(frames iter.Seq[*threads.Frame]) iter.Seq[*threads.Frame] {
	return func(yield func(*threads.Frame) bool) {
		for f := range frames {
			if isDescribed(f) && c.has(f) && !yield(f) {
				return
			}
		}
	}
}

func (c chosenFrames) has(f *threads.Frame) bool {
	chosen, ok := c.byPC[f.PC]
	if !ok {
		chosen = c.wanted(c.all.names.Closures.Unit(f.PC - 1))
		c.byPC[f.PC] = chosen
	}
	return chosen
}

// isDescribed reports whether a frame is native OCaml that waits at a call.
func isDescribed(f *threads.Frame) bool { return f.Kind == code.OCaml && f.Exact() && !f.Interrupted }
