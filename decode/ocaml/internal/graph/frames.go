package graph

import (
	"cmp"
	"iter"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/locals"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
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

// isOCaml reports whether a frame runs OCaml, native or bytecode.
func isOCaml(f *threads.Frame) bool { return f.Kind == code.OCaml || f.Kind == code.Bytecode }

// frameFunction describes the function of such a frame.
func (g *Graph) frameFunction(f *threads.Frame) function {
	if f.Kind == code.OCaml {
		s, _ := g.rt.Process().SymbolAt(f.Site())
		return g.function(s.Addr)
	}
	site := g.names.Locals.SiteOf(f)
	if site.Source == nil {
		return function{}
	}
	name := site.Source.Name
	if site.Source.Parent == nil {
		name = "entry" // as in native code
	}
	return function{label: labelOf(name, site.Source.Span.File, site.Source.Span.Line), own: g.isUsers()(site.Unit)}
}

// eachVariable calls visit with the pointers in the frames of the user's functions. Of a deep
// recursion it takes the innermost frames, as the rest would only repeat their names.
func (g *Graph) eachVariable(frames iter.Seq[*threads.Frame], visit func(core.Addr, heap.Variable)) {
	const mostRepeats = 64
	var last core.Addr
	repeats := map[core.Addr]int{}
	for f := range frames {
		if f.PC == last || !isOCaml(f) {
			continue
		}
		repeats[f.PC]++
		if repeats[f.PC] > mostRepeats {
			last = f.PC
			continue
		}
		function := g.frameFunction(f)
		if !function.own {
			continue
		}
		site := g.names.Locals.SiteOf(f)
		for slot := range g.rt.Slots(f) {
			known := site.Of(f, slot)
			if !slot.Value.IsInt() && f.Holds(slot) && (!slot.Conservative || known.Type != nil) && !known.IsClosure {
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
	wanted func(*threads.Frame) bool // it accepts only frames of OCaml
	sites  map[core.Addr]*typing.Frame
	others map[*locals.Site]*typing.Frame
	values []uint64
}

func newFrameTypes(g *Graph, wanted func(*threads.Frame) bool) *frameTypes {
	return &frameTypes{Graph: g, wanted: wanted, sites: map[core.Addr]*typing.Frame{}, others: map[*locals.Site]*typing.Frame{}}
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
		switch {
		case !t.wanted(frame):
		case frame.Kind == code.Bytecode || !frame.Exact():
			t.unlisted(frame, visit)
		case t.rt.EachSlot(frame, add) && len(t.values) > 0:
			visit(t.site(frame), t.values)
		}
	}
}

// unlisted visits the values that are known in a frame which no frame table describes.
func (t *frameTypes) unlisted(f *threads.Frame, visit func(*typing.Frame, []uint64)) {
	site, m := t.names.Locals.SiteOf(f), t.rt.Peek()
	if t.others[site] == nil {
		t.others[site] = new(typing.Frame)
		for _, slot := range site.Slots {
			t.others[site].Types = append(t.others[site].Types, slot.Type)
		}
	}
	for _, slot := range site.Slots {
		w, ok := f.Regs.Get(slot.Register)
		if slot.Register < 0 {
			w, ok = m.Word(f.SP.Add(slot.Offset)), true
		}
		if !ok {
			w = uint64(repr.Unit) // it tells nothing
		}
		t.values = append(t.values, w)
	}
	if m.Err == nil && len(t.values) > 0 {
		visit(t.others[site], t.values)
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
	if site.Source == nil && site.Unit != "" && t.names.Scope.Lack(site.Unit) != nil {
		known.Missing = site.Unit
	}
	t.sites[f.PC] = known
	return known
}
