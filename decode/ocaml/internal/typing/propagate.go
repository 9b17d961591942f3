package typing

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A pointer waits to be followed, with the type that its referrer gives it.
type pointer struct {
	addr uint64
	typ  id
	from referrer
}

// A referrer is the block that a pointer is a field of: one more than its Index.
type referrer uint32

// noReferrer stands for a root, a frame or a closure.
const noReferrer referrer = 0

func referrerAt(index int) referrer { return referrer(index + 1) }

func (s *solver) push(w uint64, typ id) {
	if typ != 0 && !repr.Word(w).IsInt() {
		s.stack = append(s.stack, pointer{w, typ, noReferrer})
	}
}

// spread pushes the fields of a block or the slots of a frame.
func (s *solver) spread(in *instance, values []uint64, from referrer) {
	for i := 0; in.elem != 0 && i < len(values); i++ {
		if !repr.Word(values[i]).IsInt() {
			s.stack = append(s.stack, pointer{values[i], in.elem, from})
		}
	}
	fields := in.fields[:min(len(in.fields), len(values))]
	n := len(s.stack)
	stack := slices.Grow(s.stack, len(fields))[:n+len(fields)]
	for i, typ := range fields {
		// Storing each field and keeping only some has no branch to mispredict.
		stack[n] = pointer{values[i], typ, from}
		n += int(^values[i] & (-uint64(typ) >> 63))
	}
	s.stack = stack[:n]
}

const batchSize = 64

// A batch is some pointers that are followed together, one step at a time, so that their cache misses overlap.
type batch struct {
	pointers [batchSize]pointer
	addrs    [batchSize]uint64
	found    [batchSize]heap.Fetched
	plans    [batchSize]*plan // nil unless plain
	fresh    [batchSize]uint8 // the indexes of the pointers that may tell something
}

// propagate follows the pointers on the stack, and those that they lead to.
func (s *solver) propagate() {
	b := &s.batch
	for round := 1; len(s.stack) > 0; round++ {
		if round%4096 == 0 {
			if s.ctx.Err() != nil {
				s.stack = nil
				return
			}
			s.Observer.Step(task, int64(min(s.changes, s.analysis.Len()-1)), int64(s.analysis.Len()))
		}
		for _, i := range s.take(b) {
			p, found := &b.pointers[i], &b.found[i]
			old := s.blocks[found.Index] & idMask
			switch {
			case old == 0 && b.plans[i] != nil:
				s.visitPlain(found, b.plans[i])
			case old != 0 && (s.mark != 0 || !s.tells(old, p.typ)):
			case s.analysis.Scan(&s.block, core.Addr(p.addr)):
				s.visit(found.Index, &s.block, *p)
			}
		}
	}
}

// take moves pointers from the stack to a batch. It returns where they are, but for those
// that lead to no block, or to one that has their type already.
func (s *solver) take(b *batch) []uint8 {
	rest := max(0, len(s.stack)-batchSize)
	taken := b.pointers[:copy(b.pointers[:], s.stack[rest:])]
	s.stack = s.stack[:rest]
	for i, p := range taken {
		b.addrs[i] = p.addr
	}
	s.analysis.Fetch(b.found[:], b.addrs[:len(taken)], s.blocks)
	n := 0
	for i, p := range taken {
		if index := b.found[i].Index; index < 0 {
			s.doubt(p.from)
		} else {
			b.fresh[n] = uint8(i)
			n += int(-uint64(s.blocks[index]&idMask^p.typ) >> 63)
		}
	}
	for _, i := range b.fresh[:n] {
		b.plans[i] = nil
		if words := b.found[i].Words; words != nil {
			if p := s.types[b.pointers[i].typ].lastPlan(repr.Header(words[0])); p != nil && p.plain {
				b.plans[i] = p
			}
		}
	}
	return b.fresh[:n]
}

// tells reports whether a block of the type old is worth a visit with another.
func (s *solver) tells(old, typ id) bool {
	if old == 0 || old == typ {
		return old == 0
	}
	j := s.joined(old, typ)
	return j.both != old || j.differ
}

// visitPlain is visit for the commonest case: an untyped block whose plan is plain.
func (s *solver) visitPlain(b *heap.Fetched, p *plan) {
	s.blocks[b.Index] |= p.typ | s.mark
	s.changes++
	s.spread(&p.instance, b.Words[1:], referrerAt(b.Index))
	if s.checking {
		s.checkInts(&p.instance, b.Words[1:], referrerAt(b.Index))
	}
}

// visit gives a block the type that a referrer has for it, and pushes its fields.
func (s *solver) visit(index int, b *heap.Block, by pointer) {
	word := &s.blocks[index]
	switch {
	case b.Damaged:
		return
	case header(b).Tag().IsFunction():
		s.visitClosure(word, b, by)
		return
	case b.Size == 0: // it has been moved
		if *word == 0 && len(b.Fields) == 1 {
			s.set(word, by.typ, private)
			s.push(b.Fields[0], by.typ)
		}
		return
	}
	p := s.plan(by.typ, b)
	if p == nil || p.boxesFloats {
		s.doubt(by.from)
	}
	if old := *word & idMask; p != nil && old != 0 {
		p = s.plan(s.join(old, p.typ), b)
		if p != nil && p.typ == old {
			return
		}
	}
	if p == nil {
		return
	}
	flags, from := uint32(0), referrerAt(index)
	if b.Static {
		flags, from = private, noReferrer
	}
	s.set(word, p.typ, flags)
	p.plain = p.isPlain()
	if p.missing != "" {
		s.addGap(b.Addr, p.missing)
	}
	if p.collection != nil {
		s.spreadEntries(p.collection, b)
	}
	if p.key.tag >= repr.ContTag {
		s.setAside(word, b)
	}
	s.spread(&p.instance, contents(b), from)
	if s.checking {
		s.checkInts(&p.instance, contents(b), from)
	}
	if p.scheme != nil && !b.Static {
		s.wait(word, b.Addr)
	}
}
