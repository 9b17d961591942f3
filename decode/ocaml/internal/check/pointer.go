package check

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/verify"
)

// isYoung reports whether a, which is in the heap, is in a minor heap.
func (c *checker) isYoung(a core.Addr) bool { return a-c.youngStart < c.youngEnd-c.youngStart }

func (c *checker) isRemembered(slot core.Addr) bool {
	_, found := slices.BinarySearch(c.remembered, slot)
	return found
}

// boundYoung finds a range that holds all minor heaps and no other: OCaml 5
// reserves one for all its domains.
func (c *checker) boundYoung() {
	domains, _ := c.Runtime.Domains()
	c.youngStart = ^core.Addr(0)
	for _, d := range domains {
		if d.YoungStart != 0 {
			c.youngStart, c.youngEnd = min(c.youngStart, d.YoungStart), max(c.youngEnd, d.YoungEnd)
		}
	}
}

// judge says what is wrong, if anything, with a word that is meant to be a
// value and does not point to a block that the first pass found.
func (s *sweeper) judge(slot core.Addr, w repr.Word) (f fault, bad bool) {
	good := &s.goodPointers[w/wordSize%repr.Word(len(s.goodPointers))]
	if w.IsInt() || *good == w && w != 0 {
		return f, false
	}
	f = fault{severity: verify.Error, slot: slot, word: w, target: s.Runtime.LocateExactly(w.Addr())}
	f.victim = s.victimOf(w.Addr(), f.target)
	if f.victim != 0 {
		f.kind = verify.BadHeader
		return f, true
	}
	if s.excused(w.Addr(), f.target) {
		*good = w
		return f, false
	}
	switch f.target.State {
	case gcheap.Free, gcheap.Garbage, gcheap.StaleYoung:
		f.kind = verify.Dangling
	case gcheap.Damaged:
		f.kind, f.victim = verify.BadHeader, w.Addr()
	case gcheap.Allocated:
		f.kind = verify.InteriorPointer
	default:
		return s.judgeForeign(f)
	}
	return f, true
}

// victimOf finds the overwritten headers that a walk takes for sound ones, and
// that only a pointer gives away: zeroes, which make a block look free, and a
// small integer, which makes it seem to hold its neighbours. It returns the
// block that has such a header, or 0.
func (s *sweeper) victimOf(a core.Addr, place gcheap.Pointee) core.Addr {
	g := place.Region
	if s.activity.busy || s.activity.minorGC || g.Allocating || !g.Contains(a-wordSize) {
		return 0
	}
	if header, err := s.proc.Word(a - wordSize); header == 0 && err == nil && g.Major() {
		_, follows := s.blockBefore(a)
		if follows && s.Runtime.LocateExactly(a-wordSize).State == gcheap.Free && (g.Kind != gcheap.PoolRegion || !s.Runtime.OnFreeList(g, a-wordSize)) {
			return a
		}
		return 0
	}
	around := place.Overlapped
	if place.State == gcheap.Allocated && !place.Value && g.Kind != gcheap.PoolRegion {
		around = place.Block
	}
	outer, err := s.reader.Block(around)
	if err != nil || !repr.Word(outer.Header).IsInt() || outer.Tag() >= repr.ForcingTag {
		return 0
	}
	if inner, err := s.reader.Block(a); err != nil || inner.Wosize() == 0 || !s.isLive(around) {
		return 0
	}
	return around
}

// excused reports whether a pointer is sound, or could be, given what the threads were doing.
func (c *checker) excused(a core.Addr, place gcheap.Pointee) bool {
	switch {
	case place.State == gcheap.Unknown, place.Value && place.State != gcheap.Garbage:
		return true
	case place.Region.Kind == gcheap.MinorRegion && c.activity.youngUnsure:
		return true
	case place.State == gcheap.Allocated && c.activity.minorGC && c.isOldClosure(place.Block):
		return true // an infix pointer, into a copy that is yet to be filled in
	case place.State == gcheap.Damaged && a != place.Block:
		return true // there is no telling, and the damage is reported
	}
	damage, damaged := c.firstDamage[place.Region.Start]
	unsure := c.activity.busy || damaged && a > damage
	if !unsure || place.State == gcheap.Static {
		return false
	}
	b, err := c.reader.Block(a)
	if place.State == gcheap.Outside && !c.multicore() { // its chunks are always listed
		return false
	}
	return err == nil && b.Wosize() > 0 && (c.multicore() || b.Colour() != blue)
}

func (c *checker) isOldClosure(a core.Addr) bool {
	b, err := c.reader.Block(a)
	return err == nil && b.Tag() == repr.ClosureTag && !c.isYoung(a)
}

// judgeForeign judges a pointer to C's memory, or into static data.
func (s *sweeper) judgeForeign(f fault) (fault, bool) {
	a := f.word.Addr()
	f.kind = verify.WildPointer
	if s.multicore() {
		// The manual allows blocks outside the heap, if the collector is told to pass them by.
		b, err := s.reader.Block(a)
		return f, !s.Runtime.Lacks(err) && (err != nil || b.Colour() != black)
	}
	if s.mapped(a) {
		s.naked++
		s.firstNaked = cmp.Or(s.firstNaked, f.slot)
		return f, false
	}
	if !s.faultedAt(a) {
		f.severity = verify.Warning
	}
	return f, true
}
