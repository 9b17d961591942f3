package heap

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/camlscope/camlscope/core"
)

const (
	pageShift   = 16
	pageWords   = 1 << (pageShift - 3)
	tableShift  = 30
	tablePages  = 1 << (tableShift - pageShift)
	addressBits = 52
)

// A region is a Region seen as words.
type region struct {
	start   core.Addr
	words   []uint64
	headers *Headers
	static  bool
}

func (r *region) end() core.Addr { return r.start + core.Addr(len(r.words))*8 }

func (r *region) contains(a core.Addr) bool { return uint64(a-r.start)/8 < uint64(len(r.words)) }

// A page is 64 KiB of addresses, touched by regions[first:last+1].
type page struct {
	start       core.Addr
	first, last uint32
}

// A space gives every word of the regions a position: a small number, in
// address order, that indexes bitmaps. It is a two-level page table, so a
// look-up costs the same however many regions there are.
type space struct {
	regions []region
	pages   []page   // pages[0] stands for all addresses outside the regions
	tables  []uint32 // page numbers, tablePages at a time; the first table is empty
	top     []uint32 // for each GiB, where its table starts
}

func newSpace(mem Memory) (*space, error) {
	s := &space{pages: make([]page, 1), tables: make([]uint32, tablePages)}
	for _, r := range mem.Regions {
		if n := len(r.Data) / 8; n > 0 {
			// Every supported processor is little-endian and loads unaligned words.
			words := unsafe.Slice((*uint64)(unsafe.Pointer(&r.Data[0])), n)
			headers := mem.Headers
			if headers == nil || r.Static {
				headers = &noHeaders
			}
			s.regions = append(s.regions, region{r.Start, words, headers, r.Static})
		}
	}
	if len(s.regions) == 0 {
		s.regions = make([]region, 1) // for pages[0] to name
	}
	slices.SortFunc(s.regions, func(a, b region) int { return cmp.Compare(a.start, b.start) })
	var end core.Addr
	for _, r := range s.regions {
		if r.start < end || r.start%8 != 0 || r.start>>addressBits != 0 {
			return nil, fmt.Errorf("the heap is damaged: its region at %v is misplaced or overlaps another; run verify", r.start)
		}
		end = r.end()
	}
	s.top = make([]uint32, end>>tableShift+1)
	for i := range s.regions {
		s.enter(uint32(i))
	}
	return s, nil
}

// enter adds a region, which lies above all earlier ones, to the page table.
func (s *space) enter(i uint32) {
	r := &s.regions[i]
	for a := r.start >> pageShift << pageShift; a < r.end(); a += 1 << pageShift {
		if s.top[a>>tableShift] == 0 {
			s.top[a>>tableShift] = uint32(len(s.tables))
			s.tables = append(s.tables, make([]uint32, tablePages)...)
		}
		p := &s.tables[s.top[a>>tableShift]+uint32(a>>pageShift)%tablePages]
		if *p == 0 {
			*p = uint32(len(s.pages))
			s.pages = append(s.pages, page{start: a, first: i})
		}
		s.pages[*p].last = i
	}
}

// positions returns the number of positions.
func (s *space) positions() int { return len(s.pages) * pageWords }

// position returns the position of a. An address outside the regions gets one
// at which no block is ever marked.
func (s *space) position(a core.Addr) uint64 {
	if uint64(a>>tableShift) >= uint64(len(s.top)) {
		return 0
	}
	p := s.tables[s.top[a>>tableShift]+uint32(a>>pageShift)%tablePages]
	return uint64(p)*pageWords + uint64(a/8)%pageWords
}

func (s *space) address(position uint64) core.Addr {
	return s.pages[position/pageWords].start + core.Addr(position%pageWords)*8
}

// firstRegion returns the region that most likely holds a position.
func (s *space) firstRegion(position uint64) *region {
	return &s.regions[s.pages[position/pageWords].first]
}

// region returns the region that holds a, whose position is given, or nil.
func (s *space) region(a core.Addr, position uint64) *region {
	if r := s.firstRegion(position); r.contains(a) {
		return r
	}
	p := &s.pages[position/pageWords]
	lo, hi := p.first, p.last
	for lo < hi {
		if mid := (lo + hi + 1) / 2; s.regions[mid].start <= a {
			lo = mid
		} else {
			hi = mid - 1
		}
	}
	if r := &s.regions[lo]; r.contains(a) {
		return r
	}
	return nil
}

// isPointer reports whether a field may hold the address of a block.
func isPointer(w uint64) bool { return w%8 == 0 && w != 0 }

// index returns where a lies among the words.
func (r *region) index(a core.Addr) int { return int((a - r.start) / 8) }

// scan makes b the block at a.
func (r *region) scan(rt Runtime, b *Block, a core.Addr) {
	b.Addr, b.Words, b.Index, b.Static = a, r.words, r.index(a), r.static
	b.Buffer, b.Handle, b.Weak, b.Damaged = nil, false, false, false
	block, contents := r.plain(b.Index)
	if contents == AskScan {
		b.Size, b.Shape = 0, 0
		rt.Scan(b)
		return
	}
	b.Size, b.Shape, b.Fields = int64(len(block))*8, shapeOf(block[0]), fieldsOf(block, contents)
}
