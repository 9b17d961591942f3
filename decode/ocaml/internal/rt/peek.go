package rt

import (
	"fmt"
	"iter"

	"github.com/camlscope/camlscope/core"
)

// A peeker reads C structures. After its first failure every read gives zero
// and err keeps the cause, so that a run of reads needs one check.
type peeker struct {
	r   *Runtime
	err error
}

func (r *Runtime) peek() *peeker { return &peeker{r: r} }

func (m *peeker) word(a core.Addr) (w uint64) {
	if m.err == nil {
		w, m.err = m.r.proc.Word(a)
	}
	return w
}

func (m *peeker) addr(a core.Addr) core.Addr { return core.Addr(m.word(a)) }

func (m *peeker) int32(a core.Addr) int {
	var w uint32
	if m.err == nil {
		w, m.err = m.r.proc.Uint32(a)
	}
	return int(int32(w))
}

func (m *peeker) symbol(name string) (a core.Addr) {
	if m.err == nil {
		a, m.err = m.r.symbol(name)
	}
	return a
}

// global reads the word stored at a symbol.
func (m *peeker) global(name string) core.Addr { return m.addr(m.symbol(name)) }

// slot returns where a field of the domain state at state is stored.
func (m *peeker) slot(state core.Addr, f field) core.Addr {
	if !m.r.AtLeast(4, 10) {
		return m.symbol("caml_" + string(f))
	}
	offset, ok := m.r.rel.state[f]
	if !ok {
		m.failf("OCaml %s has no %s", m.r.rel, f)
	}
	return state.Add(offset)
}

// field reads a field of the domain state at state.
func (m *peeker) field(state core.Addr, f field) core.Addr { return m.addr(m.slot(state, f)) }

func (m *peeker) failf(format string, args ...any) {
	if m.err == nil {
		m.err = fmt.Errorf(format, args...)
	}
}

// list yields the cells of a list that 0 ends, whose links are at offset next.
// Every cell is readable at its link. A cycle is a failure, noticed by Brent's
// method, so some of its cells may be yielded more than once.
func (m *peeker) list(first core.Addr, next int64) iter.Seq[core.Addr] {
	return func(yield func(core.Addr) bool) {
		var landmark core.Addr
		for cell, n := first, 1; cell != 0; n++ {
			if cell == landmark {
				m.failf("the list at %v loops", first)
			}
			if n&(n-1) == 0 {
				landmark = cell
			}
			link := m.addr(cell.Add(next))
			if m.err != nil || !yield(cell) {
				return
			}
			cell = link
		}
	}
}

// table yields the words of an array that 0 ends.
func (m *peeker) table(start core.Addr) iter.Seq[core.Addr] {
	return func(yield func(core.Addr) bool) {
		for a := start; ; a += wordSize {
			if entry := m.addr(a); entry == 0 || !yield(entry) {
				return
			}
		}
	}
}

// array yields the addresses of count elements of a C array, having checked
// that a count read from the target fits the memory there.
func (m *peeker) array(start core.Addr, count, size uint64) iter.Seq[core.Addr] {
	return func(yield func(core.Addr) bool) {
		if count == 0 {
			return
		}
		if count > maxArray {
			m.failf("the table at %v claims %d entries", start, count)
		}
		m.word(start + core.Addr(count*size-wordSize))
		for i := uint64(0); i < count && m.err == nil; i++ {
			if !yield(start + core.Addr(i*size)) {
				return
			}
		}
	}
}

// maxArray is above the length of any table in the runtime.
const maxArray = 1 << 32
