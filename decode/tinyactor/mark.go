package tinyactor

import (
	"iter"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// A wordSet holds addresses within one area.
type wordSet struct {
	start core.Addr
	bits  []uint64
}

func (s *wordSet) reset(ar *area) {
	n := len(ar.data)/(8*64) + 1
	s.start, s.bits = ar.start, slices.Grow(s.bits[:0], n)[:n]
	clear(s.bits)
}

func (s *wordSet) add(addr core.Addr) {
	i := (addr - s.start) / 8
	s.bits[i/64] |= 1 << (i % 64)
}

func (s *wordSet) has(addr core.Addr) bool {
	i := (addr - s.start) / 8
	return s.bits[i/64]&(1<<(i%64)) != 0
}

// A marker traces one area at a time. Actors share nothing, so this needs no
// more memory than the largest area does.
type marker struct {
	marked  wordSet
	pending []core.Addr
}

// trace marks what the roots reach without leaving ar, and returns its size. If
// admit is not nil it sees every pointer on the way, and says whether to follow it.
func (m *marker) trace(ar *area, roots iter.Seq[reference], admit func(reference) bool) (bytes int64) {
	m.marked.reset(ar)
	visit := func(r reference) bool {
		addr := r.word.addr()
		if !r.word.isPointer() || admit != nil && !admit(r) || !ar.holds(addr) || m.marked.has(addr) {
			return true
		}
		// False headers could overlap, and have the same words scanned again and again.
		if o, err := ar.follow(r.word); err == nil && bytes+o.size() <= int64(len(ar.data)) {
			m.marked.add(addr)
			m.pending, bytes = append(m.pending, addr), bytes+o.size()
		}
		return true
	}
	roots(visit)
	for len(m.pending) > 0 {
		o, _ := ar.objectAt(m.pending[len(m.pending)-1]) // visit has read it
		m.pending = m.pending[:len(m.pending)-1]
		o.references(visit)
	}
	return bytes
}
