package malloc

import (
	"encoding/binary"

	"github.com/camlscope/camlscope/core"
)

const (
	wordSize = 8
	pageSize = 4096 // the smallest of both architectures
)

// A reader reads words through the span that it read last.
type reader struct {
	proc  *core.Process
	start core.Addr
	data  []byte
	// lacking says that the last read was of memory that the process had, and the target lacks.
	lacking bool
}

// read returns the word at a, or false if it is missing.
func (r *reader) read(a core.Addr) (uint64, bool) {
	r.lacking = false
	if !r.holds(a) {
		r.start, r.data, _ = r.proc.Span(a) // an error leaves no data
		if !r.holds(a) {
			r.lacking = r.mapped(a, a+1)
			return 0, false
		}
	}
	return binary.LittleEndian.Uint64(r.data[a-r.start:]), true
}

func (r *reader) holds(a core.Addr) bool {
	return len(r.data) >= wordSize && uint64(a-r.start) <= uint64(len(r.data)-wordSize)
}

// word returns the word at a, or zero if it is missing. No record of the allocator is sound with a zero there.
func (r *reader) word(a core.Addr) uint64 {
	w, _ := r.read(a)
	return w
}

func (r *reader) addr(a core.Addr) core.Addr { return core.Addr(r.word(a)) }

// mapped reports whether the process could write all the way from start to end.
func (r *reader) mapped(start, end core.Addr) bool {
	return start < end && r.mappedEnd(start, end) >= end
}

// mappedEnd returns where the writable memory that starts at a ends. It stops looking at limit.
func (r *reader) mappedEnd(a, limit core.Addr) core.Addr {
	for a < limit {
		m, ok := r.proc.MappingAt(a)
		if !ok || m.Perm&core.Write == 0 {
			break
		}
		a = m.End
	}
	return a
}
