package rt

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/camlscope/camlscope/core"
)

// A descriptor is the compiler's record of one call site: how large the frame
// is there, which of its slots hold values, and where the call is in the source.
type descriptor struct {
	pc    core.Addr // the return address
	at    core.Addr // where the record is
	flags uint16    // the frame size, with two flags in its low bits
	live  uint16    // how many locations follow
	debug uint32    // offset from at of the reference to debug information; 0 if none
}

const (
	descriptorHead = 12 // return address, flags, live count

	hasDebug    = 1
	allocates   = 2
	boundaryTag = 0xffff
)

// boundary reports whether the call was made by the runtime's assembly code,
// to enter OCaml from C or to start a fiber.
func (d *descriptor) boundary() bool { return d.flags == boundaryTag }

// size returns the size of the frame, return address included. It is 0 in a
// leaf function on arm64, at a call that does not return.
func (d *descriptor) size() int64 { return int64(d.flags &^ (hasDebug | allocates)) }

// A frametable holds descriptors in the order of their return addresses.
type frametable []descriptor

// from returns the descriptors at or after pc.
func (t frametable) from(pc core.Addr) frametable {
	return t[sort.Search(len(t), func(i int) bool { return t[i].pc >= pc }):]
}

// find returns the descriptor of a return address, or nil.
func (t frametable) find(pc core.Addr) *descriptor {
	if rest := t.from(pc); len(rest) > 0 && rest[0].pc == pc {
		return &rest[0]
	}
	return nil
}

// within returns the descriptors of the calls in [start, end).
func (t frametable) within(start, end core.Addr) frametable {
	t = t.from(start + 1)
	return t[:len(t)-len(t.from(end+1))]
}

// frametableAt returns the descriptors of the unit whose code holds pc. Each
// unit's table is parsed on first use, since a stack passes through few.
func (r *Runtime) frametableAt(pc core.Addr) (frametable, error) {
	code := r.codeAt(pc)
	return code.descriptors.get(func() (frametable, error) {
		var all frametable
		m := r.peek()
		for _, table := range code.tables {
			start, data, err := r.proc.Span(table)
			if err == nil {
				all, err = r.appendTable(all, table, data[table-start:])
			}
			if err != nil {
				m.failf("the frame table at %v: %w", table, err)
			}
		}
		slices.SortFunc(all, func(a, b descriptor) int { return cmp.Compare(a.pc, b.pc) })
		return all, m.err
	})
}

// descriptor returns that of a return address, or nil.
func (r *Runtime) descriptor(pc core.Addr) *descriptor {
	table, _ := r.frametableAt(pc - 1) // a walk asks why, when it misses one
	return table.find(pc)
}

// descriptors returns those of the calls in [start, end) of one unit's code.
func (r *Runtime) descriptors(start, end core.Addr) frametable {
	table, _ := r.frametableAt(start)
	return table.within(start, end)
}

// appendTable parses the table at a, of which data is the start. A span of
// memory may end inside the table, and then more is asked for.
func (r *Runtime) appendTable(all frametable, a core.Addr, data []byte) (frametable, error) {
	const leastMore = 4096
	for {
		longer, err := parseFrametable(all, a, data, r.AtLeast(4, 11))
		if !errors.Is(err, errShortTable) {
			return longer, err
		}
		_, next, spanErr := r.proc.Span(a.Add(int64(len(data))))
		if spanErr != nil {
			return all, spanErr
		}
		if data, err = r.proc.Bytes(a, len(data)+min(len(next), len(data)+leastMore)); err != nil {
			return all, err
		}
	}
}

var errShortTable = errors.New("it is cut short")

// parseFrametable appends the descriptors of the table in data, which lies at
// addr. Compact is the format of 4.11 and later.
func parseFrametable(all frametable, addr core.Addr, data []byte, compact bool) (frametable, error) {
	le := binary.LittleEndian
	if len(data) < wordSize {
		return all, errShortTable
	}
	first, at := len(all), wordSize
	for range le.Uint64(data) {
		if at+descriptorHead+1 > len(data) {
			return all[:first], errShortTable
		}
		record := data[at:]
		d := descriptor{pc: core.Addr(le.Uint64(record)), at: addr.Add(int64(at)), flags: le.Uint16(record[8:]), live: le.Uint16(record[10:])}
		if d.pc == 0 {
			return all[:first], fmt.Errorf("the descriptor at %v is damaged", d.at)
		}
		at += d.parseExtras(record, compact)
		all = append(all, d)
	}
	slices.Reverse(all[first:]) // the compiler writes the last call first
	return all, nil
}

// parseExtras finds d's debug information, and returns the length of its record.
func (d *descriptor) parseExtras(record []byte, compact bool) int {
	n := descriptorHead + 2*int(d.live)
	if d.boundary() {
		return alignUp(n, wordSize)
	}
	references, referenceSize := 1, wordSize
	if compact {
		referenceSize = 4
		if d.flags&allocates != 0 && n < len(record) {
			references = int(record[n]) // one for each block allocated
			n += 1 + references
		}
	}
	if d.flags&hasDebug != 0 && references > 0 {
		n = alignUp(n, referenceSize)
		d.debug = uint32(n)
		n += references * referenceSize
	}
	return alignUp(n, wordSize)
}

func alignUp(n, to int) int { return (n + to - 1) &^ (to - 1) }

// A CallSite describes a native frame at the moment of a call.
type CallSite struct {
	Size      int64   // of the frame, return address included
	Offsets   []int64 // from the stack pointer, of the slots that hold values
	Registers []int   // that hold values, by DWARF number; only at calls of the collector
}

// CallSite returns what the frame tables say of a return address.
func (r *Runtime) CallSite(pc core.Addr) (CallSite, bool) {
	d := r.descriptor(pc)
	if d == nil || d.boundary() {
		return CallSite{}, false
	}
	site := CallSite{Size: d.size()}
	for i := range int(d.live) {
		if location := r.liveLocation(d, i); location&1 == 0 {
			site.Offsets = append(site.Offsets, location)
		} else {
			site.Registers = append(site.Registers, r.dwarfRegister(location>>1))
		}
	}
	return site, true
}

// liveLocation returns an even offset in the frame, or twice the number of a register plus one.
func (r *Runtime) liveLocation(d *descriptor, i int) int64 {
	b, err := r.proc.Bytes(d.at.Add(descriptorHead+2*int64(i)), 2)
	if err != nil {
		return 0
	}
	return int64(binary.LittleEndian.Uint16(b))
}

// dwarfRegister translates the compiler's number for a register.
func (r *Runtime) dwarfRegister(n int64) int {
	if r.proc.Arch() == core.ARM64 {
		if n >= 16 {
			n += 3 // x16 to x18 are not allocated
		}
		return int(n)
	}
	// rax rbx rdi rsi rdx rcx r8 r9 r12 r13 r10 r11 rbp
	order := [...]int{0, 3, 5, 4, 1, 2, 8, 9, 12, 13, 10, 11, 6}
	return order[min(n, int64(len(order)-1))]
}
