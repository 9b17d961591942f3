package bytecode

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// OpcodeSize is the size of an instruction, and of each operand.
const OpcodeSize = 4

// A fragment is a piece of loaded bytecode: the program, or what the toplevel
// or Dynlink added to it.
type fragment struct {
	start, end core.Addr
	events     core.Addr // of an added one: the runtime's sorted array of ev_info
	count      int
}

// fragments returns the program's code, then the other fragments in address order.
func (r *Image) fragments() []fragment {
	return r.loaded.Value(func() []fragment {
		m := r.Peek()
		start := m.Global("caml_start_code")
		fragments := []fragment{{start: start, end: start + m.Global("caml_code_size")}}
		table := m.Symbol("caml_debug_info") // an ext_table
		for entry := range m.Array(m.Addr(table+repr.WordSize), uint64(uint32(m.Int32(table))), repr.WordSize) {
			info := m.Addr(entry)
			f := fragment{start: m.Addr(info), end: m.Addr(info + 8), count: m.Int32(info + 16), events: m.Addr(info + 24)}
			if m.Err == nil && f.start != start {
				fragments = append(fragments, f)
			}
		}
		slices.SortFunc(fragments[1:], func(a, b fragment) int { return cmp.Compare(a.start, b.start) })
		return fragments
	})
}

// fragmentAt returns the index of the fragment that holds pc.
func (r *Image) fragmentAt(pc core.Addr) (int, bool) {
	all := r.fragments()
	if all[0].start <= pc && pc < all[0].end {
		return 0, true
	}
	i := sort.Search(len(all)-1, func(i int) bool { return all[i+1].start > pc })
	return i, i > 0 && pc < all[i].end
}

// IsBytecode reports whether pc points to loaded bytecode.
func (r *Image) IsBytecode(pc core.Addr) bool {
	if !r.Bytecode() || pc%OpcodeSize != 0 {
		return false
	}
	_, ok := r.fragmentAt(pc)
	return ok
}

// BytecodeOffset returns the position of pc in the program's CODE section.
func (r *Image) BytecodeOffset(pc core.Addr) (offset core.Addr, ok bool) {
	i, ok := r.fragmentAt(pc)
	return pc - r.fragments()[0].start, ok && i == 0
}

// An event ties a position in the code to one in the source.
type event struct {
	pc core.Addr
	unwind.Location
	function *FunctionEvent // if it starts one
}

// How far after a code pointer its event may lie.
const (
	runningSlack = 0
	returnSlack  = OpcodeSize     // the compiler moves it past a PUSH
	entrySlack   = 2 * OpcodeSize // that of a function follows its GRAB
)

// RunningLocation describes the instruction that the interpreter is about to run. The
// GRAB that starts a function lies before that function's first event.
func (r *Image) RunningLocation(pc core.Addr) unwind.Location {
	const opGrab = 42
	offset, code, _ := r.linkedAt(pc)
	// The code pointer may have passed the opcode already.
	for back := core.Addr(0); back <= min(OpcodeSize, offset) && int(offset)+OpcodeSize <= len(code); back += OpcodeSize {
		if binary.LittleEndian.Uint32(code[offset-back:]) == opGrab {
			return r.EntryLocation(pc - back)
		}
	}
	return r.eventLocation(pc, runningSlack)
}

// EntryLocation describes the code of a closure.
func (r *Image) EntryLocation(pc core.Addr) unwind.Location {
	if _, linked := r.BytecodeOffset(pc); !linked {
		return r.eventLocation(pc, entrySlack)
	}
	if _, events := r.leadingEvents(pc); len(events) > 0 && events[0].Function != "" {
		return events[0].Location
	}
	return r.unitLocation(pc)
}

// eventLocation describes the bytecode at pc.
func (r *Image) eventLocation(pc, slack core.Addr) unwind.Location {
	i, ok := r.fragmentAt(pc)
	if !ok {
		return unwind.Location{}
	}
	f := r.fragments()[i]
	if i > 0 {
		return nearestEvent(f.count, func(i int) event { return r.loadedEvent(f, i) }, pc, slack)
	}
	u := r.debugUnitAt(pc - f.start)
	if u != nil {
		events := u.decode(r.AtLeast(4, 11))
		if loc := nearestEvent(len(events), func(i int) event { return events[i] }, pc-f.start, slack); loc.Function != "" {
			return loc
		}
	}
	return r.unitLocation(pc)
}

// ReturnLocation describes a return address. The function that a unit makes to
// export an external, such as input_char, has no event, and the one before it is
// another function's. It is known by a call of C that a RETURN follows.
func (r *Image) ReturnLocation(pc core.Addr) unwind.Location {
	const opReturn, opCCall1, opCCall5 = 40, 93, 97
	offset, code, u := r.linkedAt(pc)
	if u == nil || offset < 2*OpcodeSize || int(offset)+OpcodeSize > len(code) {
		return r.eventLocation(pc, returnSlack)
	}
	call, next := binary.LittleEndian.Uint32(code[offset-2*OpcodeSize:]), binary.LittleEndian.Uint32(code[offset:])
	events := u.decode(r.AtLeast(4, 11))
	if next == opReturn && opCCall1 <= call && call <= opCCall5 && len(events) > 0 &&
		!slices.ContainsFunc(events, func(e event) bool { return e.pc == offset }) {
		unit, _, _ := strings.Cut(r.unitLocation(pc).Function, ".")
		return unwind.Location{Function: unit + ".(external)"}
	}
	return r.eventLocation(pc, returnSlack)
}

// debugUnitAt returns the last unit that starts at or before an offset in the code, or nil.
func (r *Image) debugUnitAt(offset core.Addr) *debugUnit {
	units, _ := r.debugUnits()
	if n := sort.Search(len(units), func(i int) bool { return units[i].offset > offset }); n > 0 {
		return units[n-1]
	}
	return nil
}

// nearestEvent picks among n events in code order: that of pc, or else the one before.
func nearestEvent(n int, at func(int) event, pc, slack core.Addr) unwind.Location {
	i := sort.Search(n, func(i int) bool { return at(i).pc >= pc })
	switch {
	case i == n: // in a unit without events, for all that can be told
		return unwind.Location{}
	case at(i).pc <= pc+slack:
		return at(i).Location
	case i > 0:
		return at(i - 1).Location
	}
	return unwind.Location{}
}

// loadedEvent reads an ev_info.
func (r *Image) loadedEvent(f fragment, i int) event {
	size := int64(32)
	switch {
	case r.AtLeast(5, 2):
		size = 48
	case r.AtLeast(4, 11):
		size = 40
	}
	m, a := r.Peek(), f.events.Add(int64(i)*size)
	e := event{pc: m.Addr(a), Location: unwind.Location{File: m.Text(m.Addr(a + 8))}}
	a += 16
	if r.AtLeast(4, 11) {
		e.Function = m.Text(m.Addr(a))
		a += repr.WordSize
	}
	e.Line = m.Int32(a)
	return e
}

// A debugUnit is one unit's part of the DBUG section. Its events come with
// their typing environments, so only the units that a stack passes through are decoded.
type debugUnit struct {
	offset core.Addr // of its code
	data   []byte
	events cmem.Once[[]event]
	// marshalled is kept only for the units whose variables are asked for.
	marshalled cmem.Once[map[core.Addr]marshal.Value]
}

// DebugEvents returns an error that says why a bytecode program's frames have
// no names, if they have none.
func (r *Image) DebugEvents() error {
	_, err := r.debugUnits()
	if errors.Is(err, ErrNoSection) {
		return errors.New("the bytecode has no debug events: it was linked without -g, or with -output-complete-exe")
	}
	return err
}

func (r *Image) debugUnits() ([]*debugUnit, error) {
	f, err := r.file()
	if err != nil {
		return nil, err
	}
	return f.debugUnits.Get(func() ([]*debugUnit, error) {
		section, err := r.BytecodeSection("DBUG")
		if err != nil {
			return nil, err
		}
		return parseDebugSection(section)
	})
}

// parseDebugSection splits DBUG: after a count, each unit has its offset, its
// events and its directories.
func parseDebugSection(data []byte) (units []*debugUnit, err error) {
	for data = data[min(4, len(data)):]; len(data) > 4 && err == nil; {
		u := &debugUnit{offset: core.Addr(binary.BigEndian.Uint32(data)), data: data[4:]}
		data, err = marshal.Skip(u.data)
		if err == nil {
			data, err = marshal.Skip(data)
			units = append(units, u)
		}
	}
	slices.SortStableFunc(units, func(a, b *debugUnit) int { return cmp.Compare(a.offset, b.offset) })
	if err != nil {
		err = fmt.Errorf("section DBUG of the bytecode: %w", err)
	}
	return units, err
}

// decode returns the unit's events, by offset in the program's code. Events
// name their definition from 4.11; before, the module has to do.
func (u *debugUnit) decode(named bool) []event {
	return u.events.Value(func() []event {
		list, _, _ := marshal.Decode(u.data) // a damaged list has no events
		var events []event
		for e := range list.List() {
			start := e.Field(2).Field(0)
			loc := unwind.Location{Function: repr.UnitName(e.Field(1).Text()), File: start.Field(0).Text(), Line: start.Field(1).Int()}
			if named {
				loc.Function = e.Field(4).Text()
			}
			events = append(events, event{u.offset.Add(int64(e.Field(0).Int())), loc, functionEvent(e, named)})
		}
		slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.pc, b.pc) })
		return events
	})
}

// linkedAt returns the offset of pc in the CODE section, that section, and the unit whose
// events may cover it. The unit is nil if there is none, as for code that was loaded later.
// The section is needed because memory holds addresses in place of opcodes.
func (r *Image) linkedAt(pc core.Addr) (offset core.Addr, code []byte, u *debugUnit) {
	offset, linked := r.BytecodeOffset(pc)
	if !linked {
		return 0, nil, nil
	}
	code, _ = r.BytecodeSection("CODE") // without it, no instruction is recognised
	return offset, code, r.debugUnitAt(offset)
}
