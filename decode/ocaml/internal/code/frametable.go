package code

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/internal/raw"
)

// A Descriptor is the compiler's record of one call site: how large the frame
// is there, which of its slots hold values, and where the call is in the source.
type Descriptor struct {
	PC    core.Addr // the return address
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

// Boundary reports whether the call was made by the runtime's assembly code,
// to enter OCaml from C or to start a fiber.
func (d *Descriptor) Boundary() bool { return d.flags == boundaryTag }

// Size returns the size of the frame, return address included. It is 0 in a
// leaf function on arm64, at a call that does not return.
func (d *Descriptor) Size() int64 { return int64(d.flags &^ (hasDebug | allocates)) }

// A Frametable holds descriptors in the order of their return addresses.
type Frametable []Descriptor

// from returns the descriptors at or after pc.
func (t Frametable) from(pc core.Addr) Frametable {
	return t[sort.Search(len(t), func(i int) bool { return t[i].PC >= pc }):]
}

// find returns the descriptor of a return address, or nil.
func (t Frametable) find(pc core.Addr) *Descriptor {
	if rest := t.from(pc); len(rest) > 0 && rest[0].PC == pc {
		return &rest[0]
	}
	return nil
}

// within returns the descriptors of the calls in [start, end).
func (t Frametable) within(start, end core.Addr) Frametable {
	t = t.from(start + 1)
	return t[:len(t)-len(t.from(end+1))]
}

// FrametableAt returns the descriptors of the unit whose code holds pc. Each
// unit's table is parsed on first use, since a stack passes through few.
func (r *Index) FrametableAt(pc core.Addr) (Frametable, error) {
	code := r.codeAt(pc)
	return code.descriptors.Get(func() (Frametable, error) {
		var all Frametable
		m := r.Peek()
		for _, table := range code.tables {
			start, data, err := r.Process().Span(table)
			if err == nil {
				all, err = r.appendTable(all, table, data[table-start:])
			}
			if err != nil {
				m.Failf("the frame table at %v: %w", table, err)
			}
		}
		slices.SortFunc(all, func(a, b Descriptor) int { return cmp.Compare(a.PC, b.PC) })
		return all, m.Err
	})
}

// DescriptorAt returns that of a return address, or nil.
func (r *Index) DescriptorAt(pc core.Addr) *Descriptor {
	table, _ := r.FrametableAt(pc - 1) // a walk asks why, when it misses one
	return table.find(pc)
}

// Descriptors returns those of the calls in [start, end) of one unit's code.
func (r *Index) Descriptors(start, end core.Addr) Frametable {
	table, _ := r.FrametableAt(start)
	return table.within(start, end)
}

// appendTable parses the table at a, of which data is the start. A span of
// memory may end inside the table, and then more is asked for.
func (r *Index) appendTable(all Frametable, a core.Addr, data []byte) (Frametable, error) {
	const leastMore = 4096
	for {
		longer, err := parseFrametable(all, a, data, r.AtLeast(4, 11))
		if !errors.Is(err, errShortTable) {
			return longer, err
		}
		_, next, spanErr := r.Process().Span(a.Add(int64(len(data))))
		if spanErr != nil {
			return all, spanErr
		}
		data, err = r.Process().Bytes(a, len(data)+min(len(next), len(data)+leastMore))
		if err != nil {
			return all, err
		}
	}
}

var errShortTable = errors.New("it is cut short")

// parseFrametable appends the descriptors of the table in data, which lies at
// addr. Compact is the format of 4.11 and later.
func parseFrametable(all Frametable, addr core.Addr, data []byte, compact bool) (Frametable, error) {
	le := binary.LittleEndian
	if len(data) < repr.WordSize {
		return all, errShortTable
	}
	first, at := len(all), repr.WordSize
	for range le.Uint64(data) {
		if at+descriptorHead+1 > len(data) {
			return all[:first], errShortTable
		}
		record := data[at:]
		d := Descriptor{PC: core.Addr(le.Uint64(record)), at: addr.Add(int64(at)), flags: le.Uint16(record[8:]), live: le.Uint16(record[10:])}
		if d.PC == 0 {
			return all[:first], fmt.Errorf("the descriptor at %v is damaged", d.at)
		}
		at += d.parseExtras(record, compact)
		all = append(all, d)
	}
	slices.Reverse(all[first:]) // the compiler writes the last call first
	return all, nil
}

// parseExtras finds d's debug information, and returns the length of its record.
func (d *Descriptor) parseExtras(record []byte, compact bool) int {
	n := descriptorHead + 2*int(d.live)
	if d.Boundary() {
		return raw.AlignUp(n, repr.WordSize)
	}
	references, referenceSize := 1, repr.WordSize
	if compact {
		referenceSize = 4
		if d.flags&allocates != 0 && n < len(record) {
			references = int(record[n]) // one for each block allocated
			n += 1 + references
		}
	}
	if d.flags&hasDebug != 0 && references > 0 {
		n = raw.AlignUp(n, referenceSize)
		d.debug = uint32(n)
		n += references * referenceSize
	}
	return raw.AlignUp(n, repr.WordSize)
}

// StartsFiber tells the two boundaries of OCaml 5 apart: that of caml_runstack
// follows that of caml_start_program in the assembly code.
func (r *Index) StartsFiber(d *Descriptor) bool {
	start, _ := r.program.runstack.Get(func() (core.Addr, error) { return r.Symbol("caml_runstack") })
	return start != 0 && d.PC > start
}
