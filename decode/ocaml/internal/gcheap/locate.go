package gcheap

import (
	"fmt"
	"math/bits"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A Pointee is what lies at an address.
type Pointee struct {
	Region Region
	State  State

	// Block is the block that holds the address, as a value would point to it,
	// or 0. In static data it is known only from its start.
	Block core.Addr

	// Value reports that the address is Block, or an infix pointer into it.
	Value bool

	// Forwarded reports that a minor collection has moved Block, whose first field
	// is now the address of the copy.
	Forwarded bool

	// Overlapped is, for a young block that a walk of the minor heap steps over,
	// the block that the walk finds there. One of the two is not real.
	Overlapped core.Addr
}

// String describes it, as in "an allocated block in the minor heap of
// domain 0".
func (p Pointee) String() string {
	where := p.Region.String()
	switch p.State {
	case Allocated, Garbage:
		what := map[State]string{Allocated: "an allocated block", Garbage: "a dead, unswept block"}[p.State]
		if p.Forwarded {
			what = "a block that the collector has moved"
		}
		if !p.Value {
			what = fmt.Sprintf("the inside of %s (%v)", what, p.Block)
		}
		return what + " in " + where
	case Free:
		return "free space in " + where
	case Damaged:
		return fmt.Sprintf("memory after a damaged header (%v) in %s", p.Block-repr.WordSize, where)
	case StaleYoung:
		return "vacated space in " + where
	case Static:
		return where
	case Outside:
		return "memory outside OCaml's heap"
	}
	return "memory that cannot be placed"
}

// String names the region, as in "the minor heap of domain 1".
func (g Region) String() string {
	var name string
	switch {
	case g.Kind == MinorRegion:
		name = "the minor heap"
	case g.Kind == PoolRegion && g.Slot > 0:
		name = fmt.Sprintf("a major heap pool of %d-word slots", g.Slot)
	case g.Kind == PoolRegion:
		return "a spare major heap pool"
	case g.Major():
		name = "the major heap"
	default:
		return g.Kind.String()
	}
	switch g.Domain {
	case 0:
		return name
	case NoDomain:
		return name + ", left by a finished domain"
	}
	return fmt.Sprintf("%s of domain %d", name, g.Domain)
}

// A locator keeps what has been learnt of the regions that were asked about.
type locator struct {
	sync.Mutex
	last    *headerIndex
	indexes map[core.Addr]*headerIndex // by Region.Start
	recent  Block                      // the last found by a search backwards
}

// A headerIndex marks the headers of a region, which it walks only as far as asked.
type headerIndex struct {
	walker
	next    core.Addr // the first header not yet visited
	headers []uint64  // a bit for each word before next
	damaged bool      // some header before next is
}

// maxQuickWalk is how far into a 4.x chunk Locate walks, in bytes.
const maxQuickWalk = 4 << 20

// Locate says what lies at a, in a time that does not grow with the heap as
// long as a is a sound pointer. To that end it believes a well-formed header
// deep in a large 4.x chunk, where [Heap.LocateExactly] would walk to it.
func (r *Heap) Locate(a core.Addr) Pointee { return r.locate(a, false) }

// LocateExactly is Locate without its short cuts.
func (r *Heap) LocateExactly(a core.Addr) Pointee { return r.locate(a, true) }

func (r *Heap) locate(a core.Addr, exact bool) Pointee {
	l := &r.locator
	l.Lock()
	defer l.Unlock()
	if l.last == nil || !l.last.region.Contains(a) {
		g, state := r.findRegion(a, exact)
		switch state {
		case Allocated:
			l.last = l.index(r, g)
		case Static:
			return r.staticPointee(g, a)
		default:
			return Pointee{Region: g, State: state}
		}
	}
	b := l.blockAt(l.last, a, exact)
	place := Pointee{Region: l.last.region, State: b.State, Forwarded: b.Forwarded}
	if place.Region.Kind == MinorRegion && !place.Region.Unsettled(a) && l.recent.Addr != b.Addr && l.recent.State == Allocated {
		place.Overlapped = l.recent.Addr
	}
	switch b.State {
	case Allocated, Garbage:
		place.Block, place.Value = b.Addr, a == b.Addr || b.Header.Tag() == repr.ClosureTag && r.enclosing(a) == b.Addr
	case Damaged:
		place.Block = b.Addr
	}
	return place
}

// findRegion returns the region at a and Allocated if it has blocks to look
// through, or else the state of a.
func (r *Heap) findRegion(a core.Addr, exact bool) (Region, State) {
	if g, ok := regionAt(r.staticData(), a); ok {
		return g, Static
	}
	domains, err := r.Domains()
	if err != nil {
		return Region{}, Unknown
	}
	for i, d := range domains {
		if d.YoungStart <= a && a < d.YoungEnd {
			if g := r.minorHeaps()[i]; g.Contains(a) {
				return g, Allocated
			}
			return Region{Kind: MinorRegion, Start: d.YoungStart, End: d.YoungEnd, Domain: d.ID}, StaleYoung
		}
	}
	if r.Multicore() {
		if r.Process().ModuleAt(a) != nil {
			return r.moduleRegion(a)
		}
		// This also finds a pool that is off its list to be swept.
		if g, ok := r.guessPool(a, domains); ok {
			return g, Allocated
		}
		if g, ok := r.guessLarge(a, domains); ok && !exact {
			return g, Allocated
		}
	}
	return r.searchHeap(a)
}

// moduleRegion places an address in C code or data, where 5.x has its atoms.
func (r *Heap) moduleRegion(a core.Addr) (Region, State) {
	if h := repr.Header(r.Peek().Word(a - repr.WordSize)); h.Wosize() == 0 && h.Colour() == black {
		return Region{Kind: StaticRegion, Start: a - repr.WordSize, End: a + repr.WordSize, Domain: NoDomain}, Static
	}
	return Region{}, Outside
}

func (r *Heap) searchHeap(a core.Addr) (Region, State) {
	if _, ok := r.Process().MappingAt(a); !ok {
		return Region{}, Outside
	}
	heap, _ := r.majorHeap()
	if g, ok := regionAt(heap.regions, a); ok {
		return g, Allocated
	}
	if m := r.Peek(); r.Multicore() && m.Global("caml_minor_heaps_start") <= a && a < m.Global("caml_minor_heaps_end") {
		return Region{Kind: MinorRegion, Domain: NoDomain}, StaleYoung
	}
	if len(heap.missing) > 0 && r.Process().ModuleAt(a) == nil {
		return Region{}, Unknown
	}
	return Region{}, Outside
}

// staticPointee goes by the header before a, since static data cannot be walked.
func (r *Heap) staticPointee(g Region, a core.Addr) Pointee {
	place := Pointee{Region: g, State: Static}
	block := a
	if closure := r.enclosing(a); g.Contains(closure) {
		block = closure
	}
	m := r.Peek()
	h := repr.Header(m.Word(block - repr.WordSize))
	if a%repr.WordSize == 0 && m.Err == nil && (h.Colour() == black || h.Wosize() == 0) && blockEnd(block-repr.WordSize, h) <= g.End {
		place.Block, place.Value = block, true
	}
	return place
}

// enclosing returns the closure that a points into if an infix header precedes
// it, or else 0.
func (r *Heap) enclosing(a core.Addr) core.Addr {
	if h := repr.Header(r.Peek().Word(a - repr.WordSize)); h.Tag() == repr.InfixTag && a%repr.WordSize == 0 {
		return a.Add(-int64(h.Wosize()) * repr.WordSize)
	}
	return 0
}

func (l *locator) index(r *Heap, g Region) *headerIndex {
	s := l.indexes[g.Start]
	if s == nil {
		s = &headerIndex{walker: r.walker(g), next: g.Start}
	}
	if g.Kind == MinorRegion || g.Kind == ChunkRegion {
		if l.indexes == nil {
			l.indexes = map[core.Addr]*headerIndex{}
		}
		l.indexes[g.Start] = s
	}
	return s
}

// blockAt returns the stretch of s's region that holds a.
func (l *locator) blockAt(s *headerIndex, a core.Addr, exact bool) Block {
	g := s.region
	switch {
	case g.Kind == PoolRegion && g.Slot > 0:
		return s.block(a - (a-g.Start)%core.Addr(g.Slot*repr.WordSize))
	case g.Kind == PoolRegion || g.Kind == LargeRegion:
		return s.block(g.Start)
	case g.Unsettled(a), g.Kind == ChunkRegion && !exact && a >= s.next && a-g.Start > maxQuickWalk:
		if b, ok := s.plausible(a); ok {
			return b
		}
	}
	if a < l.recent.Addr-repr.WordSize || a >= l.recent.End {
		s.walkTo(a)
		l.recent = s.block(s.headerBefore(a))
	}
	if g.Kind == MinorRegion && a != l.recent.Addr && s.hiddenByHole(a) {
		return s.block(a - repr.WordSize)
	}
	return l.recent
}

// hiddenByHole reports whether a young block at a was stepped over. Native
// code reserves several blocks at once, and an array bounds error among them
// leaves a hole, whose stale words can pass for a header. The real block then
// leads back into the walk, unless there are more holes.
func (s *headerIndex) hiddenByHole(a core.Addr) bool {
	const hops = 8
	if s.r.Bytecode() || a%repr.WordSize != 0 || a == s.region.Start {
		return false
	}
	at := a - repr.WordSize
	for n := range hops {
		h, ok := s.header(at)
		if !ok || h.Colour() != white || h.Tag() == repr.InfixTag || !s.sound(at, h) {
			s.walkTo(s.region.End - 1)
			return n > 0 && s.damaged
		}
		at = blockEnd(at, h)
		if at == s.region.End {
			return true
		}
		s.walkTo(at)
		if s.headerBefore(at) == at {
			return true
		}
	}
	return true
}

// plausible returns the block that a points to, if it and the next one have
// sound headers.
func (s *headerIndex) plausible(a core.Addr) (Block, bool) {
	at := a - repr.WordSize
	h, ok := s.header(at)
	if !ok || at < s.region.Start || a%repr.WordSize != 0 || h.Wosize() == 0 || h.Tag() == repr.InfixTag || !s.sound(at, h) {
		return Block{}, false
	}
	b := s.block(at)
	next, ok := s.header(b.End)
	return b, b.State == Allocated && (b.End == s.region.End || s.region.Unsettled(a) || ok && s.sound(b.End, next))
}

func (s *headerIndex) walkTo(a core.Addr) {
	for s.next <= a {
		i := int((s.next - s.region.Start) / repr.WordSize)
		for len(s.headers) <= i/64 {
			s.headers = append(s.headers, 0)
		}
		s.headers[i/64] |= 1 << (i % 64)
		b := s.block(s.next)
		s.next, s.damaged = b.End, s.damaged || b.State == Damaged
	}
}

// headerBefore returns the last header at or before a, which has been walked.
func (s *headerIndex) headerBefore(a core.Addr) core.Addr {
	i := min(int((a-s.region.Start)/repr.WordSize), len(s.headers)*64-1)
	word := i / 64
	set := s.headers[word] & (^uint64(0) >> (63 - i%64))
	for set == 0 { // the first word of a region is a header
		word--
		set = s.headers[word]
	}
	return s.region.Start.Add(int64(word*64+bits.Len64(set)-1) * repr.WordSize)
}
