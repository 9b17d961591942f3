package rt

import (
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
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
	heapOwner     = 1048
	heapStats     = 1056

	// pool_freelist, counted from the end of its mutex, has two sets and one.
	orphanSpare     = 0
	orphanStats     = 8
	orphanPools     = 72
	orphanPoolLists = 2 * sizeClasses
	orphanLarge     = 584

	pageSize = 4096
)

func (r *Runtime) listSharedHeap(heap *heapMap, domains []*Domain) {
	for _, d := range domains {
		owner := fmt.Sprintf("domain %d", d.ID)
		r.listPools(heap, d.sharedHeap, heapPoolLists, d.ID, owner)
		r.listLarge(heap, d.sharedHeap+heapLarge, d.ID, owner)
		r.listLarge(heap, d.sharedHeap+heapLarge+wordSize, d.ID, owner)
	}
	const finished = "finished domains"
	orphans := r.orphanHeap()
	if orphans == 0 {
		heap.missing = append(heap.missing, "the heap of "+finished+": pool_freelist was not found")
		return
	}
	r.listPools(heap, orphans+orphanPools, orphanPoolLists, NoDomain, finished)
	r.listLarge(heap, orphans+orphanLarge, NoDomain, finished)
	m := r.peek() // spare pools hold nothing, so a broken list of them loses nothing
	for pool := range m.list(m.addr(orphans+orphanSpare), poolNext) {
		heap.regions = append(heap.regions, Region{Kind: PoolRegion, Start: pool, End: pool + poolSize, Domain: NoDomain})
	}
}

// orphanHeap returns the address that follows the mutex of pool_freelist, or 0.
func (r *Runtime) orphanHeap() core.Addr {
	// The function takes the lock, and passes on the address of the statistics.
	freelist := r.static("pool_freelist", "caml_accum_orphan_heap_stats", func(a core.Addr, all []core.Addr) int {
		return scoreIf(slices.Contains(all, a.Add(r.mutexSize()+orphanStats)))
	})
	if freelist == 0 {
		return 0
	}
	return freelist.Add(r.mutexSize())
}

// listPools adds the pools on count lists, whose heads lie in a row.
func (r *Runtime) listPools(heap *heapMap, heads core.Addr, count int, domain int, owner string) {
	m := r.peek()
	for i := range count {
		for pool := range m.list(m.addr(heads.Add(int64(i)*wordSize)), poolNext) {
			if pool%pageSize != 0 || !r.mapped(pool, pool+poolSize) {
				m.failf("%v is not a pool", pool)
				break
			}
			heap.regions = append(heap.regions, r.poolRegion(pool, i%sizeClasses, domain))
		}
		heap.note(m, "pools of "+owner)
	}
}

func (r *Runtime) poolRegion(pool core.Addr, class, domain int) Region {
	slot := r.rel.slotWords[class]
	waste := (poolSize - poolHeader) % (slot * wordSize)
	g := Region{Kind: PoolRegion, Start: pool + poolHeader, End: pool + poolSize, Slot: int(slot), Domain: domain}
	if r.rel.wasteFirst {
		g.Start = g.Start.Add(waste)
	} else {
		g.End = g.End.Add(-waste)
	}
	return g
}

// OnFreeList reports whether the slot whose header is at a is one that its pool
// knows to be free, or the list is too damaged to tell.
func (r *Runtime) OnFreeList(pool Region, a core.Addr) bool {
	m := r.peek()
	for free := range m.list(m.addr(pool.Start&^(pageSize-1)+poolFree), wordSize) {
		if free == a {
			return true
		}
	}
	return m.err != nil
}

// listLarge adds the large blocks on the list whose head is stored at head.
func (r *Runtime) listLarge(heap *heapMap, head core.Addr, domain int, owner string) {
	m := r.peek()
	for large := range m.list(m.addr(head), largeNext) {
		heap.regions = append(heap.regions, r.largeRegion(large, domain))
	}
	heap.note(m, "large blocks of "+owner)
}

// largeRegion returns the region of a large block. Only its header gives its
// size, so one with a damaged header is taken to have a single field.
func (r *Runtime) largeRegion(large core.Addr, domain int) Region {
	start := large + largeHeader
	wosize := repr.Header(r.peek().word(start)).Wosize()
	g := Region{Kind: LargeRegion, Start: start, End: start.Add(int64(wosize+1) * wordSize), Domain: domain}
	if int64(wosize) < r.rel.slotWords[sizeClasses-1] || !r.mapped(g.Start, g.End) {
		g.End = start + 2*wordSize
	}
	return g
}

// ownerAt returns the domain whose state the word at a points to, or nil. Pools
// and large blocks begin so, and the heap has no other reason to hold that
// address. They can thus be found without listing them all, which would touch
// a page of each and take far longer than printing a value does.
func (r *Runtime) ownerAt(a core.Addr, domains []*Domain) *Domain {
	state := r.peek().addr(a)
	if i := slices.IndexFunc(domains, func(d *Domain) bool { return d.State == state }); i >= 0 {
		return domains[i]
	}
	return nil
}

// guessPool finds the pool around a, if a domain owns it.
func (r *Runtime) guessPool(a core.Addr, domains []*Domain) (Region, bool) {
	for pool := a &^ (pageSize - 1); a-pool < poolSize; pool -= pageSize {
		owner := r.ownerAt(pool+poolOwner, domains)
		if owner == nil {
			continue
		}
		m := r.peek()
		class, next, free := m.int32(pool+poolClass), m.addr(pool+poolNext), m.addr(pool+poolFree)
		if uint(class) < sizeClasses && next%pageSize == 0 && (free == 0 || free-pool < poolSize) {
			g := r.poolRegion(pool, class, owner.ID)
			return g, g.Contains(a)
		}
	}
	return Region{}, false
}

// guessLarge finds the large block that a points to. A freed one may keep its
// owner, so the lists have the last word as long as they are short.
func (r *Runtime) guessLarge(a core.Addr, domains []*Domain) (Region, bool) {
	large := a - wordSize - largeHeader
	if owner := r.ownerAt(large+largeOwner, domains); owner != nil && r.mayBeListed(large, domains) {
		return r.largeRegion(large, owner.ID), true
	}
	return Region{}, false
}

// maxLargeSearch is how many large blocks are listed to place one address.
const maxLargeSearch = 2048

// mayBeListed reports whether a large block is on a domain's lists, or those
// are too long to tell.
func (r *Runtime) mayBeListed(large core.Addr, domains []*Domain) bool {
	listed, _ := r.someLarge.get(func() ([]core.Addr, error) {
		var listed []core.Addr
		m := r.peek()
		for _, d := range domains {
			for head := range m.array(d.sharedHeap+heapLarge, 2, wordSize) {
				for a := range m.list(m.addr(head), largeNext) {
					if listed = append(listed, a); len(listed) > maxLargeSearch {
						return listed, nil
					}
				}
			}
		}
		slices.Sort(listed)
		return listed, nil
	})
	_, found := slices.BinarySearch(listed, large)
	return found || len(listed) > maxLargeSearch
}
