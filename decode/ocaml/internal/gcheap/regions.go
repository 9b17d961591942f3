// Package gcheap reads the collector's heaps: their regions, blocks and roots.
package gcheap

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// A Heap is the collector's memory at one stop. It reads each thing on first use.
type Heap struct {
	*threads.Stacks
	statics    cmem.Once[[]Region]
	young      cmem.Once[[]Region]
	heap       cmem.Once[*heapMap]
	someLarge  cmem.Once[[]core.Addr]
	ephemerons cmem.Once[Ephemerons]
	liveness   cmem.Once[liveness]
	copies     cmem.Once[Copies]
	locator    locator
}

// A RegionKind says how a region is divided into blocks.
type RegionKind uint8

// The kinds of region.
const (
	NoRegion     RegionKind = iota
	MinorRegion             // the allocated part of a minor heap: blocks end to end
	ChunkRegion             // a chunk of the 4.x major heap: blocks end to end
	PoolRegion              // a 5.x pool: slots of one size, or none if it is spare
	LargeRegion             // one 5.x block that is too large for a pool
	StaticRegion            // a unit's data, which cannot be walked
)

// String returns a phrase for the kind, such as "minor heap".
func (k RegionKind) String() string {
	return [...]string{"no region", "minor heap", "major heap chunk", "major heap pool", "large major block", "static data"}[k]
}

// A Region is a range of memory that holds OCaml blocks. Start is the address
// of its first header.
type Region struct {
	Kind       RegionKind
	Start, End core.Addr
	Slot       int // of a pool: the words in each slot, header included
	Domain     int // the owner's id, or NoDomain

	// Allocating marks a minor heap whose thread may be stopped between
	// reserving blocks and writing them.
	Allocating bool
}

// Unsettled reports whether a lies so close to an allocation in progress that
// the headers around it may be left over from before the last collection. The
// last of those can reach one block past what was reserved.
func (g Region) Unsettled(a core.Addr) bool {
	return g.Allocating && a-g.Start <= 2*(maxYoungWosize+1)*repr.WordSize
}

// NoDomain is the owner of static data, of spare pools, and of what a finished
// domain left behind.
const NoDomain = -1

// Contains reports whether a lies in the region.
func (g Region) Contains(a core.Addr) bool { return g.Start <= a && a < g.End }

// Major reports whether the region is part of the major heap.
func (g Region) Major() bool {
	return g.Kind == ChunkRegion || g.Kind == PoolRegion || g.Kind == LargeRegion
}

// A heapMap is the major heap: its regions by address, and why some are absent.
type heapMap struct {
	regions []Region
	missing Gaps
}

// Gaps says what could not be listed, and why.
type Gaps []string

func (g *Gaps) add(what string, err error) {
	if err != nil {
		*g = append(*g, fmt.Sprintf("%s: %v", what, err))
	}
}

// take adds the failure of m, if any, and clears it.
func (g *Gaps) take(m *cmem.Peeker, what string) {
	g.add(what, m.Err)
	m.Err = nil
}

// Regions returns every region, in order of address and without overlap.
// [Heap.MissingRegions] says what could not be listed.
func (r *Heap) Regions() ([]Region, error) {
	heap, err := r.majorHeap()
	if err != nil {
		return nil, err
	}
	return disjoint(slices.Concat(heap.regions, r.minorHeaps(), r.staticData())), nil
}

// MissingRegions says which parts of the heap Regions lacks, and why.
func (r *Heap) MissingRegions() []string {
	heap, err := r.majorHeap()
	if err != nil {
		return []string{err.Error()}
	}
	return heap.missing
}

func (r *Heap) majorHeap() (*heapMap, error) {
	return r.heap.Get(func() (*heapMap, error) {
		domains, err := r.Domains()
		if err != nil {
			return nil, err
		}
		heap := &heapMap{}
		if r.Multicore() {
			r.listSharedHeap(heap, domains)
		} else {
			r.listChunks(heap)
		}
		heap.regions = disjoint(heap.regions)
		return heap, nil
	})
}

// disjoint sorts regions and drops the empty ones and any that overlaps the
// one before: a pool is on two lists while the runtime moves it.
func disjoint(regions []Region) []Region {
	slices.SortFunc(regions, func(a, b Region) int { return cmp.Compare(a.Start, b.Start) })
	var end core.Addr
	return slices.DeleteFunc(regions, func(g Region) bool {
		if g.Start < end || g.Start >= g.End {
			return true
		}
		end = g.End
		return false
	})
}

// regionAt finds a among disjoint regions.
func regionAt(regions []Region, a core.Addr) (Region, bool) {
	i, _ := slices.BinarySearchFunc(regions, a+1, func(g Region, a core.Addr) int { return cmp.Compare(g.End, a) })
	if i < len(regions) && regions[i].Contains(a) {
		return regions[i], true
	}
	return Region{}, false
}

// listChunks follows the 4.x list of chunks. Each has its head just below it.
func (r *Heap) listChunks(heap *heapMap) {
	m := r.Peek()
	size, next := chunkSize-r.Release.ChunkHead, chunkNext-r.Release.ChunkHead
	for chunk := range m.List(m.Global("caml_heap_start"), next) {
		end := chunk + m.Addr(chunk.Add(size))
		if (chunk|end)%repr.WordSize != 0 || !r.Reader().Mapped(chunk, end) {
			m.Failf("the chunk at %v has a damaged head", chunk)
			break
		}
		heap.regions = append(heap.regions, Region{Kind: ChunkRegion, Start: chunk, End: end})
	}
	heap.missing.take(m, "the rest of the major heap")
}

// minorHeaps returns the allocated part of each domain's minor heap, in the
// order of Domains.
func (r *Heap) minorHeaps() []Region {
	return r.young.Value(func() []Region {
		domains, _ := r.Domains()
		var regions []Region
		for _, d := range domains {
			ptr, exact := r.YoungPtr(d)
			g := Region{Kind: MinorRegion, Start: d.YoungEnd, End: d.YoungEnd, Domain: d.ID, Allocating: !exact}
			if ptr%repr.WordSize == 0 && r.Reader().Mapped(d.YoungStart, d.YoungEnd) {
				// An allocation that does not fit leaves the pointer below the heap.
				g.Start = min(max(ptr, d.YoungStart), d.YoungEnd)
			}
			regions = append(regions, g)
		}
		return regions
	})
}

// staticData returns the data segments of all units, and the 4.x atoms.
func (r *Heap) staticData() []Region {
	return r.statics.Value(func() []Region {
		var regions []Region
		// A segment ends with a padding word, so that an atom can point to it.
		add := func(begin, end core.Addr) {
			if begin != 0 && r.Reader().Mapped(begin, end) {
				regions = append(regions, Region{Kind: StaticRegion, Start: begin, End: end + repr.WordSize, Domain: NoDomain})
			}
		}
		for begin, end := range r.DataSegments {
			add(begin, end)
		}
		// Without its file, a plugin's data is known only by the mapping that holds it.
		tables, _ := r.namelessTables()
		for _, table := range tables {
			mapping, _ := r.Process().MappingAt(table)
			add(mapping.Start, mapping.End-repr.WordSize)
		}
		if atoms, ok := r.Lookup("caml_atom_table"); ok {
			if atoms.Size == repr.WordSize { // a pointer, after 4.09.0
				atoms.Addr = r.Peek().Addr(atoms.Addr)
			}
			add(atoms.Addr, atoms.Addr+256*repr.WordSize)
		}
		return disjoint(regions)
	})
}
