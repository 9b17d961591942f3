package gcheap

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// Usage is the runtime's own account of its memory, in bytes, and of its work.
type Usage struct {
	Minor     int64 // all minor heaps, used or not
	MajorUsed int64 // blocks, including garbage not yet swept
	MajorFree int64
	Static    int64

	MinorCollections, MajorCollections int64
}

// The words of a 5.x heap_stats.
const (
	statPoolWords     = 0
	statPoolLiveWords = 16
	statLargeWords    = 40
)

// Usage reads the runtime's counters, without walking the heap.
func (r *Heap) Usage() (Usage, error) {
	var u Usage
	domains, err := r.Domains()
	if err != nil {
		return u, err
	}
	for _, d := range domains {
		u.Minor += int64(d.YoungEnd - d.YoungStart)
	}
	u.Static = totalSize(r.staticData())
	m := r.Peek()
	if r.Multicore() {
		r.sharedHeapUsage(m, &u, domains)
	} else {
		heap, _ := r.majorHeap()
		u.MajorFree = int64(m.Global("caml_fl_cur_wsz")) * repr.WordSize
		u.MajorUsed = totalSize(heap.regions) - u.MajorFree
		u.MinorCollections = int64(m.Field(domains[0].State, release.MinorCount))
		u.MajorCollections = int64(m.Field(domains[0].State, release.MajorCount))
	}
	if m.Err != nil {
		return u, fmt.Errorf("reading the collector's statistics: %w", m.Err)
	}
	return u, nil
}

func totalSize(regions []Region) (bytes int64) {
	for _, g := range regions {
		bytes += int64(g.End - g.Start)
	}
	return bytes
}

func (r *Heap) sharedHeapUsage(m *cmem.Peeker, u *Usage, domains []*threads.Domain) {
	add := func(stats core.Addr) {
		bytes := func(offset core.Addr) int64 { return int64(m.Word(stats+offset)) * repr.WordSize }
		u.MajorUsed += bytes(statPoolLiveWords) + bytes(statLargeWords)
		u.MajorFree += bytes(statPoolWords) - bytes(statPoolLiveWords)
	}
	for _, d := range domains {
		add(d.SharedHeap + heapStats)
	}
	if orphans := r.orphanHeap(); orphans != 0 {
		add(orphans + orphanStats)
		for range r.Peek().List(m.Addr(orphans+orphanSpare), poolNext) {
			u.MajorFree += poolSize
		}
	}
	u.MajorCollections = int64(m.Global("caml_major_cycles_completed"))
	if r.AtLeast(5, 1) {
		u.MinorCollections = int64(m.Global("caml_minor_collections_count"))
		return
	}
	for _, d := range domains {
		u.MinorCollections += int64(m.Field(d.State, release.MinorCount))
	}
}
