package cmem

import (
	"fmt"
	"iter"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/cycle"
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A Peeker reads C structures. After its first failure every read gives zero
// and Err keeps the cause, so that a run of reads needs one check.
type Peeker struct {
	r   *Memory
	Err error
}

// Peek starts a run of reads.
func (r *Memory) Peek() *Peeker { return &Peeker{r: r} }

// Word reads a word.
func (m *Peeker) Word(a core.Addr) (w uint64) {
	if m.Err == nil {
		w, m.Err = m.r.proc.Word(a)
	}
	return w
}

// Addr reads a pointer.
func (m *Peeker) Addr(a core.Addr) core.Addr { return core.Addr(m.Word(a)) }

// Int32 reads a C int.
func (m *Peeker) Int32(a core.Addr) int {
	var w uint32
	if m.Err == nil {
		w, m.Err = m.r.proc.Uint32(a)
	}
	return int(int32(w))
}

// Symbol returns the address of a symbol.
func (m *Peeker) Symbol(name string) (a core.Addr) {
	if m.Err == nil {
		a, m.Err = m.r.Symbol(name)
	}
	return a
}

// Global reads the word stored at a symbol.
func (m *Peeker) Global(name string) core.Addr { return m.Addr(m.Symbol(name)) }

// Slot returns where a field of the domain state at state is stored.
func (m *Peeker) Slot(state core.Addr, f release.Field) core.Addr {
	if !m.r.AtLeast(4, 10) {
		return m.Symbol("caml_" + string(f))
	}
	offset, ok := m.r.Release.State[f]
	if !ok {
		m.Failf("OCaml %s has no %s", m.r.Release, f)
	}
	return state.Add(offset)
}

// Field reads a field of the domain state at state.
func (m *Peeker) Field(state core.Addr, f release.Field) core.Addr { return m.Addr(m.Slot(state, f)) }

// Failf records a failure, unless there is one already.
func (m *Peeker) Failf(format string, args ...any) {
	if m.Err == nil {
		m.Err = fmt.Errorf(format, args...)
	}
}

// List yields the cells of a list that 0 ends, whose links are at offset next.
// Every cell is readable at its link. A cycle is a failure, but some of its
// cells may be yielded more than once before it is noticed.
func (m *Peeker) List(first core.Addr, next int64) iter.Seq[core.Addr] {
	return func(yield func(core.Addr) bool) {
		var check cycle.Check[core.Addr]
		for cell := first; cell != 0; {
			if check.Repeats(cell) {
				m.Failf("the list at %v loops", first)
			}
			link := m.Addr(cell.Add(next))
			if m.Err != nil || !yield(cell) {
				return
			}
			cell = link
		}
	}
}

// Table yields the words of an array that 0 ends.
func (m *Peeker) Table(start core.Addr) iter.Seq[core.Addr] {
	return func(yield func(core.Addr) bool) {
		for a := start; ; a += repr.WordSize {
			if entry := m.Addr(a); entry == 0 || !yield(entry) {
				return
			}
		}
	}
}

// Array yields the addresses of count elements of a C array, having checked
// that a count read from the target fits the memory there.
func (m *Peeker) Array(start core.Addr, count, size uint64) iter.Seq[core.Addr] {
	return func(yield func(core.Addr) bool) {
		if count == 0 {
			return
		}
		if count > maxArray {
			m.Failf("the table at %v claims %d entries", start, count)
		}
		m.Word(start + core.Addr(count*size-repr.WordSize))
		for i := uint64(0); i < count && m.Err == nil; i++ {
			if !yield(start + core.Addr(i*size)) {
				return
			}
		}
	}
}

// maxArray is above the length of any table in the runtime.
const maxArray = 1 << 32

// Text reads a C string that is a name or a path.
func (m *Peeker) Text(a core.Addr) (s string) {
	if m.Err == nil {
		s, m.Err = m.r.proc.CString(a, MaxPath)
	}
	return s
}

// Marshalled decodes the OCaml string at a.
func (m *Peeker) Marshalled(a core.Addr) marshal.Value {
	size := repr.Header(m.Word(a - repr.WordSize)).Wosize()
	return m.Unmarshal(a, uint64(size)*repr.WordSize)
}

// Unmarshal decodes the marshalled value in the size bytes at a.
func (m *Peeker) Unmarshal(a core.Addr, size uint64) (v marshal.Value) {
	var data []byte
	if m.Err == nil {
		data, m.Err = m.r.proc.Bytes(a, int(min(size, marshal.MaxSize)))
	}
	if m.Err == nil {
		v, _, m.Err = marshal.Decode(data)
	}
	return v
}

// MaxPath is the length of the longest file name that is read, as Linux's PATH_MAX.
const MaxPath = 4096

// Fields yields the slots of the block at a.
func (m *Peeker) Fields(a core.Addr) iter.Seq[core.Addr] {
	return m.Array(a, uint64(repr.Header(m.Word(a-repr.WordSize)).Wosize()), repr.WordSize)
}
