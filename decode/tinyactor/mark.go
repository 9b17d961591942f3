package tinyactor

import (
	"fmt"
	"iter"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// A reference is a value in its place: a root, or a field of an object.
type reference struct {
	word   word
	slot   core.Addr
	holder object // the zero object for a root
	index  int    // among the holder's fields or the roots of its kind
	root   string // "stack", "roots" or "mailbox"; empty for a field
}

// roots yields what a collection of a starts from.
func (a *actor) roots(yield func(reference) bool) {
	for i := range a.slots() {
		if !yield(reference{word: a.slot(-1 - i), slot: a.slotAddr(-1 - i), index: int(i), root: "stack"}) {
			return
		}
	}
	for i := range len(a.cRoots) / 8 {
		if !yield(reference{word: wordAt(a.cRoots, i), slot: a.cRootsAddr.Add(8 * int64(i)), index: i, root: "roots"}) {
			return
		}
	}
}

// roots yields the one root of a message.
func (m *message) roots(yield func(reference) bool) {
	yield(reference{word: m.root, slot: m.start.Add(int64(messageRoot) - messageHeaderSize), index: m.index, root: "mailbox"})
}

func (o object) references(yield func(reference) bool) {
	for i := range o.fields() {
		if !yield(reference{word: o.field(i), slot: o.fieldAddr(i), holder: o, index: i}) {
			return
		}
	}
}

// expression returns how print reaches the root r of a.
func (r reference) expression(a *actor) string {
	return fmt.Sprintf("%v.%s.(%d)", a, r.root, r.index)
}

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
