package graph

import (
	"cmp"
	"iter"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
)

// threadFrames yields the frames of every thread. Marking has reported any stack that breaks off.
func (g *Graph) threadFrames(yield func(*threads.Frame) bool) {
	all, _ := g.rt.Threads()
	more := true
	for i := 0; i < len(all) && more; i++ {
		_ = g.rt.Walk(all[i], func(f *threads.Frame) bool {
			more = yield(f)
			return more
		})
	}
}

// fiberFrames is threadFrames for the stacks of a continuation.
func (g *Graph) fiberFrames(cont core.Addr) iter.Seq[*threads.Frame] {
	return func(yield func(*threads.Frame) bool) { _ = g.rt.WalkFiber(cont, yield) }
}

// isDescribed reports whether a frame is native OCaml that waits at a call.
func isDescribed(f *threads.Frame) bool { return f.Kind == code.OCaml && f.Exact() && !f.Interrupted }

// eachVariable calls visit with the pointers in the frames of the user's functions. Of a deep
// recursion it takes the innermost frames, as the rest would only repeat their names.
func (g *Graph) eachVariable(frames iter.Seq[*threads.Frame], visit func(core.Addr, heap.Variable)) {
	const mostRepeats = 64
	var last core.Addr
	repeats := map[core.Addr]int{}
	for f := range frames {
		if f.PC == last || !isDescribed(f) {
			continue
		}
		repeats[f.PC]++
		if repeats[f.PC] > mostRepeats {
			last = f.PC
			continue
		}
		s, _ := g.rt.Process().SymbolAt(f.PC - 1)
		function := g.function(s.Addr)
		if !function.own {
			continue
		}
		site := g.names.Locals.Site(f.PC)
		for slot := range g.rt.Slots(f) {
			if known := site.Of(f, slot); !slot.Value.IsInt() && f.Holds(slot) && !slot.Conservative && !known.IsClosure {
				visit(slot.Value.Addr(), heap.Variable{Function: function.label, Step: cmp.Or(known.Name, heap.Elided), Own: true, InFrame: true})
			}
		}
	}
}

// isBetter reports whether v is a better name for a value than old, which may be empty.
// Frames come innermost first, and the outermost is the one that lasts.
func isBetter(v, old heap.Variable) bool {
	return v.Step != heap.Elided || old.Step == "" || old.Step == heap.Elided
}

// fiberVariable returns the variable by which a continuation holds a value.
func (g *Graph) fiberVariable(cont, value core.Addr) (best heap.Variable) {
	g.eachVariable(g.fiberFrames(cont), func(a core.Addr, v heap.Variable) {
		if a == value && isBetter(v, best) {
			best = v
		}
	})
	best.Function, best.InFrame = cmp.Or(best.Function, "a fiber"), true
	return best
}

// findStackVariables returns the variables that have names, by their values.
func (g *Graph) findStackVariables() map[core.Addr]heap.Variable {
	found := map[core.Addr]heap.Variable{}
	g.eachVariable(g.threadFrames, func(a core.Addr, v heap.Variable) {
		if v.Step != heap.Elided {
			found[a] = v
		}
	})
	return found
}

// frameTypes is the [typing.Stacks] of a graph.
type frameTypes struct {
	*Graph
	sites  map[core.Addr]*typing.Frame
	values []uint64
}

func newFrameTypes(g *Graph) *frameTypes {
	return &frameTypes{Graph: g, sites: map[core.Addr]*typing.Frame{}}
}

// Threads implements [typing.Stacks].
func (t *frameTypes) Threads(visit func(*typing.Frame, []uint64)) { t.each(t.threadFrames, visit) }

// Fiber implements [typing.Stacks].
func (t *frameTypes) Fiber(cont core.Addr, visit func(*typing.Frame, []uint64)) {
	t.each(t.fiberFrames(cont), visit)
}

func (t *frameTypes) each(frames iter.Seq[*threads.Frame], visit func(*typing.Frame, []uint64)) {
	var frame *threads.Frame
	add := func(slot threads.Slot) bool { // made once for all frames
		if frame.Holds(slot) && !slot.Conservative {
			t.values = append(t.values, uint64(slot.Value))
		}
		return true
	}
	for frame = range frames {
		t.values = t.values[:0]
		if isDescribed(frame) && t.rt.EachSlot(frame, add) && len(t.values) > 0 {
			visit(t.site(frame), t.values)
		}
	}
}

func (t *frameTypes) site(f *threads.Frame) *typing.Frame {
	if known := t.sites[f.PC]; known != nil {
		return known
	}
	known, site := new(typing.Frame), t.names.Locals.Site(f.PC)
	for slot := range t.rt.Slots(f) {
		if f.Holds(slot) && !slot.Conservative {
			known.Types = append(known.Types, site.Of(f, slot).Type)
		}
	}
	if s, ok := t.rt.Process().SymbolAt(f.PC - 1); ok && site.Source == nil {
		if unit := t.names.Closures.Unit(s.Addr); unit != "" && t.names.Scope.Lack(unit) != nil {
			known.Missing = unit
		}
	}
	t.sites[f.PC] = known
	return known
}
