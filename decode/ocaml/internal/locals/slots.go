package locals

import (
	"cmp"
	"iter"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/evidence"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A Site is what every frame that stands at one place in the code holds.
type Site struct {
	// Source is the function of the frame, or nil if it is not known.
	Source *typedtree.Func
	// Slots has one for each place that the frame table marks as live or, where there is no
	// table, that a value is known to be in. Their types share their variables with each other
	// and with Source, and those may stand for something else in each frame.
	Slots []Slot
	// Unit is that of the code, as the compiler names it, or "".
	Unit string

	returnOffset int64 // of the return address, in bytecode
	isTraced     bool  // no frame table has its slots
}

var unknownSite Site

// A Slot is a place in a frame that holds an OCaml value.
type Slot struct {
	Offset   int64 // from the stack pointer
	Register int   // by DWARF number; -1 for a slot of the stack

	Name string      // of a variable; empty for an intermediate result
	Type *types.Type // nil if it is not known
	// IsClosure says that it holds the closure of the frame's own function.
	IsClosure bool
}

// Of returns what is known of a slot of the frame f, which waits at the site.
func (s *Site) Of(f *threads.Frame, slot threads.Slot) Slot {
	for _, known := range s.Slots {
		if known.Register == slot.Register && slot.Conservative == s.isTraced && (slot.Register >= 0 || f.SP.Add(known.Offset) == slot.Addr) {
			return known
		}
	}
	return Slot{Register: slot.Register}
}

// SiteOf describes a frame of any kind. The result is never nil, and has no slots unless the frame is OCaml's.
func (x *Index) SiteOf(f *threads.Frame) *Site {
	switch {
	case f.Kind == code.OCaml && f.Exact():
		return x.Site(f.PC)
	case f.Kind == code.OCaml:
		return x.runningSite(f.Code())
	case f.Kind == code.Bytecode && !f.Interrupted:
		return x.interpretedSite(f)
	}
	return &unknownSite
}

// runningSite is Site for code that has been stopped between calls, or at one that cannot collect.
func (x *Index) runningSite(at code.PC) *Site {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.running[at] == nil {
		site := x.newSite(at, heldSlots)
		site.Slots, site.isTraced = slices.DeleteFunc(site.Slots, func(s Slot) bool { return s.Type == nil }), true
		x.running[at] = site
	}
	return x.running[at]
}

// Site describes the native frames that return to ret. The result is never nil, and is the
// same pointer each time.
func (x *Index) Site(ret core.Addr) *Site {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.sites[ret] == nil {
		x.sites[ret] = x.newSite(code.PC{Addr: ret}, liveSlots)
	}
	return x.sites[ret]
}

// A slotSource yields some places of the frames at one instruction, each with its value or nil.
type slotSource func(*flow.Flow, code.PC) iter.Seq2[Slot, *flow.Value]

// newSite describes the places that are yielded for the frames at an instruction.
func (x *Index) newSite(at code.PC, places slotSource) *Site {
	inside := at.Addr
	if !at.Interrupted {
		inside--
	}
	f := x.function(inside)
	if f == nil {
		return new(Site)
	}
	return &Site{Source: f.Source, Slots: x.slots(f, at, places), Unit: x.closures.Unit(f.Symbol.Addr)}
}

func (x *Index) slots(f *Function, at code.PC, places slotSource) (slots []Slot) {
	var points []*point
	if f.Source != nil {
		points = f.pointsOf(at.Addr, at.Interrupted)
	}
	for slot, v := range places(f.Flow, at) {
		if points != nil {
			slot = f.describe(slot, v, points)
		}
		slots = append(slots, slot)
	}
	isUntyped := func(s Slot) bool { return s.Type == nil }
	if !x.closures.Flambda() || !slices.ContainsFunc(slots, isUntyped) {
		return slots
	}
	// Flambda inlines more than the walk of the source follows.
	x.closures.Trace(f.Symbol.Addr, func(traced *evidence.Function) {
		for slot, v := range places(traced.Flow, at) {
			i := slices.IndexFunc(slots, func(s Slot) bool { return s.Offset == slot.Offset && s.Register == slot.Register })
			if i >= 0 && isUntyped(slots[i]) {
				fact := traced.Of(v)
				slots[i].Name, slots[i].Type = cmp.Or(slots[i].Name, fact.Name), fact.Type
			}
		}
	})
	return slots
}

// liveSlots yields each place that is live during a call, given its return address.
func liveSlots(f *flow.Flow, ret code.PC) iter.Seq2[Slot, *flow.Value] {
	return func(yield func(Slot, *flow.Value) bool) {
		call, state := f.CallAt(ret.Addr), f.During(ret.Addr)
		if call == nil {
			return
		}
		sp, onStack := state.SP()
		for _, offset := range call.LiveOffsets {
			if onStack && !yield(Slot{Offset: offset, Register: -1}, state.At(flow.Place{Kind: flow.Stack, N: sp + offset})) {
				return
			}
		}
		for _, n := range call.LiveRegisters {
			if !yield(Slot{Register: n}, state.At(flow.Place{Kind: flow.Register, N: int64(n)})) {
				return
			}
		}
	}
}

// heldSlots yields each register and slot of the stack that has a whole value which no collection can have moved.
func heldSlots(f *flow.Flow, at code.PC) iter.Seq2[Slot, *flow.Value] {
	return func(yield func(Slot, *flow.Value) bool) {
		state := f.Before(at.Addr)
		if !at.Interrupted {
			state = f.During(at.Addr)
		}
		sp, onStack := state.SP()
		for c := range state.Copies() {
			slot := Slot{Register: int(c.Place.N)}
			switch {
			case c.Stale || f.IsUnfilled(c.Value, at.Addr):
				continue
			case c.Place.Kind == flow.Stack && onStack:
				slot = Slot{Offset: c.Place.N - sp, Register: -1}
			case c.Place.Kind != flow.Register:
				continue
			}
			if !yield(slot, c.Value) {
				return
			}
		}
	}
}

// describe gives a slot the name and type of v, which may be nil. It prefers the frame's
// own function to one inlined in it, whose type variables are not the frame's.
func (f *Function) describe(slot Slot, v *flow.Value, points []*point) Slot {
	holds := func(t *term) bool { return t != nil && slices.Contains(t.values, v) }
	if holds(f.closure) {
		slot.IsClosure, slot.Name = true, f.Source.Name
		if f.Source.Kind != typedtree.Functor {
			slot.Type = f.Source.Type()
		}
		return slot
	}
	own := points[0]
	for _, variable := range slices.Backward(own.variables()) {
		switch {
		case !holds(variable.term):
		case variable.IsRef:
			slot.Name = variable.Name // its contents have their type where they are used
		default:
			slot.Name, slot.Type = variable.Name, variable.Type()
		}
	}
	// What another branch says of a field's type need not hold in this one.
	innermost := points[len(points)-1]
	for _, o := range f.occurrences {
		if slot.Type == nil && o.call.depth == 0 && o.arm.encloses(innermost.arm) && holds(o.term) {
			slot.Type = o.typ()
		}
	}
	return slot
}
