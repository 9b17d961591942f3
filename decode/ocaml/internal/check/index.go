package check

import (
	"sync/atomic"
	"unsafe"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/prefetch"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
)

const (
	pageShift  = 18
	tableShift = 32
	pageWords  = 1 << pageShift / wordSize
	tablePages = 1 << (tableShift - pageShift)
)

// An index is a set of addresses in the heap: a bit for each word, behind a
// page table, so that a test costs the same however many regions there are.
type index struct {
	tables []*[tablePages]*page
}

type page [pageWords / 64]uint64

func newIndex(regions []gcheap.Region) *index {
	x := &index{}
	for _, g := range regions {
		if g.Kind == gcheap.StaticRegion {
			continue
		}
		for n := g.Start >> pageShift; n <= g.End>>pageShift; n++ {
			for len(x.tables) <= int(n/tablePages) {
				x.tables = append(x.tables, nil)
			}
			if x.tables[n/tablePages] == nil {
				x.tables[n/tablePages] = new([tablePages]*page)
			}
			if p := &x.tables[n/tablePages][n%tablePages]; *p == nil {
				*p = new(page)
			}
		}
	}
	return x
}

// bit returns the word that holds a's bit, or nil if no region is near a.
func (x *index) bit(a core.Addr) (word *uint64, mask uint64) {
	if uint64(a>>tableShift) >= uint64(len(x.tables)) || x.tables[a>>tableShift] == nil {
		return nil, 0
	}
	p := x.tables[a>>tableShift][a>>pageShift%tablePages]
	if p == nil {
		return nil, 0
	}
	i := a / wordSize % pageWords
	return &p[i/64], 1 << (i % 64)
}

// add puts in a, which is in a region. It may run beside other calls of add.
func (x *index) add(a core.Addr) {
	word, mask := x.bit(a)
	atomic.OrUint64(word, mask)
}

// A filler adds rising addresses with one atomic operation for each word of the index.
type filler struct {
	index *index
	last  core.Addr
	bits  uint64
}

func (f *filler) add(a core.Addr) {
	if a/wordSize/64 != f.last/wordSize/64 {
		f.flush()
	}
	f.last, f.bits = a, f.bits|1<<(a/wordSize%64)
}

func (f *filler) flush() {
	if f.bits != 0 {
		word, _ := f.index.bit(f.last)
		atomic.OrUint64(word, f.bits)
		f.bits = 0
	}
}

// lookahead is how many pointers are fetched before the first is tested.
const lookahead = 32

// fetch says that has will soon be asked about a.
func (x *index) fetch(a core.Addr) {
	word, _ := x.bit(a)
	prefetch.Word(unsafe.Pointer(word))
}

func (x *index) has(a core.Addr) bool {
	word, mask := x.bit(a)
	return word != nil && *word&mask != 0 && a%wordSize == 0
}
