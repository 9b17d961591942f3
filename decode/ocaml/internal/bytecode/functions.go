package bytecode

import (
	"slices"
	"sort"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
)

// A FunctionEvent is the debugging event at the start of a function.
type FunctionEvent struct {
	Unit       string // as the compiler names it
	File       string
	Line       int
	Start, End int // from the start of Line
	// InBody says that the place is that of the first expression of the body, not of the function.
	InBody bool
}

// FunctionEvent returns the event of the function whose code is at pc.
func (r *Image) FunctionEvent(pc core.Addr) (FunctionEvent, bool) {
	_, events := r.leadingEvents(pc)
	if len(events) == 0 || events[0].function == nil {
		return FunctionEvent{}, false
	}
	return *events[0].function, true
}

// leadingEvents returns those of the function whose code is at pc, as far as its first way out. A
// function that the compiler made up, as for a lazy value or an external, has none at its start.
func (r *Image) leadingEvents(pc core.Addr) (*debugUnit, []event) {
	offset, code, u := r.linkedAt(pc)
	if u == nil {
		return nil, nil
	}
	end := int(offset)
	for end+2*OpcodeSize <= len(code) {
		op, _, size := instructionAt(code, end)
		if slices.Contains(leaving, op) {
			break
		}
		end += size
	}
	events := u.decode(r.AtLeast(4, 11))
	from := func(pc core.Addr) int {
		return sort.Search(len(events), func(i int) bool { return events[i].pc >= pc })
	}
	return u, events[from(offset):from(core.Addr(end)+1)]
}

// Captured returns the variables that the closures of the function at pc hold, in order, and its unit.
func (r *Image) Captured(pc core.Addr) (unit string, captured []Variable) {
	const freeVariable = 0
	isFree := func(entry marshal.Value) (int, bool) { return entry.Field(0).Int(), entry.Tag() == freeVariable }
	u, events := r.leadingEvents(pc)
	for i := 0; i < len(events) && captured == nil; i++ { // that of an allocation lists none
		e := u.whole()[events[i].pc]
		env, _ := r.environment(e)
		unit = e.Field(evModule).Text()
		if r.AtLeast(5, 2) {
			captured = variables(env.Field(ceHeap).Field(0), isFree)
		} else {
			captured = variables(env.Field(ceHeap), asPosition)
		}
	}
	return unit, captured
}

// functionEvent reads an Instruct.debug_event, or returns nil if it starts no function.
func functionEvent(e marshal.Value, named bool) *FunctionEvent {
	const evLoc, evKind, eventFunction, eventBefore = 2, 3, 0, 0
	info := e.Field(4)
	if named {
		info = e.Field(5) // after ev_defname
	}
	if !info.IsInt() || info.Int() != eventFunction {
		return nil
	}
	start, end := e.Field(evLoc).Field(0), e.Field(evLoc).Field(1)
	lineStart := start.Field(2).Int()
	return &FunctionEvent{
		Unit: e.Field(evModule).Text(), File: start.Field(0).Text(), Line: start.Field(1).Int(),
		Start: start.Field(3).Int() - lineStart, End: end.Field(3).Int() - lineStart,
		InBody: e.Field(evKind).IsInt() && e.Field(evKind).Int() == eventBefore,
	}
}
