package bytecode

import (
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
	offset, linked := r.BytecodeOffset(pc)
	u := r.debugUnitAt(offset)
	if !linked || u == nil {
		return FunctionEvent{}, false
	}
	events := u.decode(r.AtLeast(4, 11))
	i := sort.Search(len(events), func(i int) bool { return events[i].pc >= offset })
	if i == len(events) || events[i].pc > offset+entrySlack || events[i].function == nil {
		return FunctionEvent{}, false
	}
	return *events[i].function, true
}

// functionEvent reads an Instruct.debug_event, or returns nil if it starts no function.
func functionEvent(e marshal.Value, named bool) *FunctionEvent {
	const evModule, evLoc, evKind, eventFunction, eventBefore = 1, 2, 3, 0, 0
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
