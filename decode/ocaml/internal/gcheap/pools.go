package gcheap

import (
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// The major heap of OCaml 5, from shared_heap.c.
const (
	sizeClasses = 32

	poolSize   = 32768
	poolNext   = 0
	poolFree   = 8
	poolOwner  = 16
	poolClass  = 24
	poolHeader = 32

	largeOwner  = 0
	largeNext   = 8
	largeHeader = 16

	// A domain's caml_heap_state has four sets of pool lists, then two lists
	// of large blocks.
	heapPoolLists = 4 * sizeClasses
	heapLarge     = 1024
	heapStats     = 1056

	// pool_freelist, counted from the end of its mutex, has two sets and one.
	orphanSpare     = 0
	orphanStats     = 8
	orphanPools     = 72
	orphanPoolLists = 2 * sizeClasses
	orphanLarge     = 584

	pageSize = 4096
)

func (r *Heap) listSharedHeap(heap *heapMap, domains []*threads.Domain) {
	for _, d := range domains {
		owner := fmt.Sprintf("domain %d", d.ID)
		r.listPools(heap, d.SharedHeap, heapPoolLists, d.ID, owner)
		r.listLarge(heap, d.SharedHeap+heapLarge, d.ID, owner)
		r.listLarge(heap, d.SharedHeap+heapLarge+repr.WordSize, d.ID, owner)
	}
	r.listPoolsInUse(heap, domains)
	const finished = "finished domains"
	orphans := r.orphanHeap()
	if orphans == 0 {
		heap.missing = append(heap.missing, "the heap of "+finished+": pool_freelist was not found")
		return
	}
	r.listPools(heap, orphans+orphanPools, orphanPoolLists, NoDomain, finished)
	r.listLarge(heap, orphans+orphanLarge, NoDomain, finished)
	m := r.Peek() // spare pools hold nothing, so a broken list of them loses nothing
	for pool := range m.List(m.Addr(orphans+orphanSpare), poolNext) {
		heap.regions = append(heap.regions, Region{Kind: PoolRegion, Start: pool, End: pool + poolSize, Domain: NoDomain})
	}
}

// listPoolsInUse adds the pools that the frames of running C code point into.
// A pool is on no list while it is swept, which any allocation may do.
func (r *Heap) listPoolsInUse(heap *heapMap, domains []*threads.Domain) {
	all, _ := r.Threads() // what is lost is among the missing roots
	for _, t := range all {
		if t.Domain == nil || t.HasYielded() {
			continue
		}
		for _, f := range r.StatusOf(t).Frames {
			if f.Kind != code.C {
				break
			}
			for _, a := range r.wordsOf(&f) {
				if pool, _ := r.guessPool(a, domains); pool.Kind == PoolRegion {
					heap.regions = append(heap.regions, pool)
				} else if class, ok := r.adoptedPoolAt(a); ok {
					heap.regions = append(heap.regions, r.poolRegion(a, class, t.Domain.ID))
				}
			}
		}
	}
}

// wordsOf returns the registers of a C frame, and as many words of its stack as the sweeper's has.
func (r *Heap) wordsOf(f *threads.Frame) (words []core.Addr) {
	const largestFrame = 256
	for _, w := range f.Regs.All() {
		words = append(words, core.Addr(w))
	}
	for a := f.SP; a < min(f.CFA, f.SP+largestFrame); a += repr.WordSize {
		words = append(words, r.Peek().Addr(a))
	}
	return words
}

// adoptedPoolAt is classOfPool for a pool that an allocation has taken over from a finished
// domain. It names no owner, so only the address of its very start can tell it from other memory.
func (r *Heap) adoptedPoolAt(a core.Addr) (class int, ok bool) {
	if a%pageSize != 0 || !r.Reader().Mapped(a, a+poolSize) || r.Peek().Word(a+poolOwner) != 0 {
		return 0, false
	}
	class, ok = r.classOfPool(a)
	return class, ok && class > 0 // no block fits the first class, and untouched memory would pass for it
}

// classOfPool returns the size class in a pool's header, if the rest of that is sound too.
func (r *Heap) classOfPool(pool core.Addr) (class int, ok bool) {
	m := r.Peek()
	class, next, free := m.Int32(pool+poolClass), m.Addr(pool+poolNext), m.Addr(pool+poolFree)
	return class, uint(class) < sizeClasses && next%pageSize == 0 && (free == 0 || free-pool < poolSize)
}

// orphanHeap returns the address that follows the mutex of pool_freelist, or 0.
func (r *Heap) orphanHeap() core.Addr {
	// The function takes the lock, and passes on the address of the statistics.
	freelist := r.Static("pool_freelist", "caml_accum_orphan_heap_stats", func(a core.Addr, all []core.Addr) int {
		return cmem.ScoreIf(slices.Contains(all, a.Add(r.MutexSize()+orphanStats)))
	})
	if freelist == 0 {
		return 0
	}
	return freelist.Add(r.MutexSize())
}

// listPools adds the pools on count lists, whose heads lie in a row.
func (r *Heap) listPools(heap *heapMap, heads core.Addr, count int, domain int, owner string) {
	m := r.Peek()
	for i := range count {
		for pool := range m.List(m.Addr(heads.Add(int64(i)*repr.WordSize)), poolNext) {
			if pool%pageSize != 0 || !r.Reader().Mapped(pool, pool+poolSize) {
				m.Failf("%v is not a pool", pool)
				break
			}
			heap.regions = append(heap.regions, r.poolRegion(pool, i%sizeClasses, domain))
		}
		heap.missing.take(m, "pools of "+owner)
	}
}

func (r *Heap) poolRegion(pool core.Addr, class, domain int) Region {
	slot := r.Release.SlotWords[class]
	waste := (poolSize - poolHeader) % (slot * repr.WordSize)
	g := Region{Kind: PoolRegion, Start: pool + poolHeader, End: pool + poolSize, Slot: int(slot), Domain: domain}
	if r.Release.WasteFirst {
		g.Start = g.Start.Add(waste)
	} else {
		g.End = g.End.Add(-waste)
	}
	return g
}

// OnFreeList reports whether the slot whose header is at a is one that its pool
// knows to be free, or the list is too damaged to tell.
func (r *Heap) OnFreeList(pool Region, a core.Addr) bool {
	m := r.Peek()
	for free := range m.List(m.Addr(pool.Start&^(pageSize-1)+poolFree), repr.WordSize) {
		if free == a {
			return true
		}
	}
	return m.Err != nil
}

// listLarge adds the large blocks on the list whose head is stored at head.
func (r *Heap) listLarge(heap *heapMap, head core.Addr, domain int, owner string) {
	m := r.Peek()
	for large := range m.List(m.Addr(head), largeNext) {
		heap.regions = append(heap.regions, r.largeRegion(large, domain))
	}
	heap.missing.take(m, "large blocks of "+owner)
}

// largeRegion returns the region of a large block. Only its header gives its
// size, so one with a damaged header is taken to have a single field.
func (r *Heap) largeRegion(large core.Addr, domain int) Region {
	start := large + largeHeader
	wosize := repr.Header(r.Peek().Word(start)).Wosize()
	g := Region{Kind: LargeRegion, Start: start, End: start.Add(int64(wosize+1) * repr.WordSize), Domain: domain}
	if int64(wosize) < r.Release.SlotWords[sizeClasses-1] || !r.Reader().Mapped(g.Start, g.End) {
		g.End = start + 2*repr.WordSize
	}
	return g
}

// ownerAt returns the domain whose state the word at a points to, or nil. Pools
// and large blocks begin so, and the heap has no other reason to hold that
// address. They can thus be found without listing them all, which would touch
// a page of each and take far longer than printing a value does.
func (r *Heap) ownerAt(a core.Addr, domains []*threads.Domain) *threads.Domain {
	state := r.Peek().Addr(a)
	if i := slices.IndexFunc(domains, func(d *threads.Domain) bool { return d.State == state }); i >= 0 {
		return domains[i]
	}
	return nil
}

// guessPool finds the pool around a, if a domain owns it.
func (r *Heap) guessPool(a core.Addr, domains []*threads.Domain) (Region, bool) {
	for pool := a &^ (pageSize - 1); a-pool < poolSize; pool -= pageSize {
		owner := r.ownerAt(pool+poolOwner, domains)
		if owner == nil {
			continue
		}
		if class, ok := r.classOfPool(pool); ok {
			g := r.poolRegion(pool, class, owner.ID)
			return g, g.Contains(a)
		}
	}
	return Region{}, false
}

// guessLarge finds the large block that a points to. A freed block may still name its owner, so
// the lists of large blocks are checked too, if they are short.
func (r *Heap) guessLarge(a core.Addr, domains []*threads.Domain) (Region, bool) {
	large := a - repr.WordSize - largeHeader
	if owner := r.ownerAt(large+largeOwner, domains); owner != nil && r.mayBeListed(large, domains) {
		return r.largeRegion(large, owner.ID), true
	}
	return Region{}, false
}

// maxLargeSearch is how many large blocks are listed to place one address.
const maxLargeSearch = 2048

// mayBeListed reports whether a large block is on a domain's lists, or those
// are too long to tell.
func (r *Heap) mayBeListed(large core.Addr, domains []*threads.Domain) bool {
	listed := r.someLarge.Value(func() []core.Addr {
		var listed []core.Addr
		m := r.Peek()
		for _, d := range domains {
			for head := range m.Array(d.SharedHeap+heapLarge, 2, repr.WordSize) {
				for a := range m.List(m.Addr(head), largeNext) {
					listed = append(listed, a)
					if len(listed) > maxLargeSearch {
						return listed
					}
				}
			}
		}
		slices.Sort(listed)
		return listed
	})
	_, found := slices.BinarySearch(listed, large)
	return found || len(listed) > maxLargeSearch
}
