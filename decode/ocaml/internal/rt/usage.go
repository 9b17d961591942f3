package rt

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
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
func (r *Runtime) Usage() (Usage, error) {
	var u Usage
	domains, err := r.Domains()
	if err != nil {
		return u, err
	}
	for _, d := range domains {
		u.Minor += int64(d.YoungEnd - d.YoungStart)
	}
	u.Static = totalSize(r.staticData())
	m := r.peek()
	if r.multicore() {
		m.sharedHeapUsage(&u, domains)
	} else {
		heap, _ := r.majorHeap()
		u.MajorFree = int64(m.global("caml_fl_cur_wsz")) * wordSize
		u.MajorUsed = totalSize(heap.regions) - u.MajorFree
		u.MinorCollections = int64(m.field(domains[0].State, stateMinorCount))
		u.MajorCollections = int64(m.field(domains[0].State, stateMajorCount))
	}
	if m.err != nil {
		return u, fmt.Errorf("reading the collector's statistics: %w", m.err)
	}
	return u, nil
}

func totalSize(regions []Region) (bytes int64) {
	for _, g := range regions {
		bytes += int64(g.End - g.Start)
	}
	return bytes
}

func (m *peeker) sharedHeapUsage(u *Usage, domains []*Domain) {
	add := func(stats core.Addr) {
		bytes := func(offset core.Addr) int64 { return int64(m.word(stats+offset)) * wordSize }
		u.MajorUsed += bytes(statPoolLiveWords) + bytes(statLargeWords)
		u.MajorFree += bytes(statPoolWords) - bytes(statPoolLiveWords)
	}
	for _, d := range domains {
		add(d.sharedHeap + heapStats)
	}
	if orphans := m.r.orphanHeap(); orphans != 0 {
		add(orphans + orphanStats)
		for range m.r.peek().list(m.addr(orphans+orphanSpare), poolNext) {
			u.MajorFree += poolSize
		}
	}
	u.MajorCollections = int64(m.global("caml_major_cycles_completed"))
	if m.r.AtLeast(5, 1) {
		u.MinorCollections = int64(m.global("caml_minor_collections_count"))
		return
	}
	for _, d := range domains {
		u.MinorCollections += int64(m.field(d.State, stateMinorCount))
	}
}
