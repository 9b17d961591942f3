package malloc

import (
	"math"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/raw"
)

// An arenaLayout is the start of a malloc_state, which is all that differs between releases.
type arenaLayout struct {
	top      core.Addr // the offset of that field
	fastBins core.Addr // how many precede it
}

// arenaLayouts are those of glibc 2.27 to 2.42, of 2.43, and of 2.23 to 2.26 and Red Hat's 2.17.
var arenaLayouts = [...]arenaLayout{{top: 96, fastBins: 10}, {top: 8}, {top: 88, fastBins: 10}}

// The rest of a malloc_state, counted from its field top.
const (
	arenaLastBin   = 2032
	arenaNext      = 2064
	arenaSystemMem = 2088
	arenaEnd       = 2104
)

// The other arenas lie in heaps: aligned mappings that start with a heap_info.
const (
	heapAlignment = 64 << 20
	heapArena     = 0
	heapPrevious  = 8
	heapSize      = 16
	maxHeapInfo   = 64
)

// maxArenas is far above the eight for each processor that glibc makes.
const maxArenas = 1 << 16

// dataWords yields the address of each word of libc's initialised data.
func (w *walker) dataWords(yield func(core.Addr) bool) {
	for _, m := range w.mem.proc.Mappings() {
		if m.Perm&core.Write == 0 || m.File == "" || w.mem.proc.ModuleAt(m.Start) != w.libc {
			continue
		}
		for a := m.Start; a < m.End; a += wordSize {
			if !yield(a) {
				return
			}
		}
	}
}

// findMainArena searches libc's data for the arena's last bin. No chunk is ever
// put there, so both its links point to itself.
func (w *walker) findMainArena() bool {
	if w.libc == nil {
		return false
	}
	for a := range w.dataWords {
		if w.mem.addr(a) == a-HeaderSize && w.mem.addr(a+wordSize) == a-HeaderSize && w.followRing(a-arenaLastBin) {
			w.heap.Arenas = len(w.arenas)
			return true
		}
	}
	return false
}

// followRing lists the arenas, given the field top of what may be the main one.
// Where the ring leads tells the layout.
func (w *walker) followRing(top core.Addr) bool {
	first := w.mem.addr(top + arenaNext)
	i := slices.IndexFunc(arenaLayouts[:], func(l arenaLayout) bool {
		second := w.mem.addr(first + l.top + arenaNext)
		return first == top-l.top || w.isOtherArena(first, l) && (second == top-l.top || w.isOtherArena(second, l))
	})
	if i < 0 {
		return false
	}
	w.layout = arenaLayouts[i]
	main := top - w.layout.top
	w.arenas = []core.Addr{main}
	seen := map[core.Addr]bool{}
	for link := top + arenaNext; w.mem.addr(link) != main; {
		a := w.mem.addr(link)
		if seen[a] || len(seen) == maxArenas || !w.isOtherArena(a, w.layout) {
			w.damagef(link, "malloc's ring of arenas leads to %v, which is not the next arena", a)
			w.missingf("malloc's ring of arenas is broken at %v; run verify", link)
			break
		}
		seen[a] = true
		w.arenas = append(w.arenas, a)
		link = a + w.layout.top + arenaNext
	}
	return true
}

func (w *walker) isOtherArena(a core.Addr, l arenaLayout) bool {
	lastBin := a + l.top + arenaLastBin
	return a%heapAlignment <= maxHeapInfo && w.mem.addr(lastBin) == lastBin-HeaderSize
}

// walkMainArena walks the memory that the main arena got from brk. If brk has
// ever failed, the rest is in mappings, which are left to searchMappings.
func (w *walker) walkMainArena(fields core.Addr) {
	top, start := w.mem.addr(fields), w.params.brkBase
	w.unplaced = int64(w.mem.word(fields + arenaSystemMem))
	if start == 0 {
		const flags, noncontiguous = 4, 2
		if w.mem.word(w.arenas[0]+flags)&noncontiguous != 0 {
			return
		}
		topEnd := top + w.mem.addr(top+wordSize)&^sizeFlags
		start = topEnd.Add(-w.unplaced)
	}
	end := start.Add(w.unplaced)
	if top < start || top >= end {
		end = w.mem.mappedEnd(start, math.MaxUint64)
	}
	if !w.mem.mapped(start, end) {
		w.missingf("malloc's main arena claims the memory from %v to %v, which is not mapped", start, end)
		w.unplaced = 0
		return
	}
	s := w.walkSegment(&segment{start: raw.AlignUp(start, HeaderSize), limit: end, top: top})
	// Another caller of sbrk leaves a gap, which the arena counts as its own.
	for s.fenced && top >= s.end && top < end {
		next := w.searchSegment(Range{s.end, top + HeaderSize}, HeaderSize, end)
		if next == nil {
			w.missingf("malloc's main arena goes on somewhere after a gap at %v", s.end)
			break
		}
		s = next
	}
	if s.fenced {
		end = s.end
	}
	w.unplaced -= int64(end - start)
}

// walkHeaps walks the heaps of an arena other than the main one, newest first.
func (w *walker) walkHeaps(arena core.Addr) {
	link := arena + w.layout.top
	top := w.mem.addr(link)
	seen := map[core.Addr]bool{}
	for heap := top &^ (heapAlignment - 1); heap != 0; heap = w.mem.addr(link) {
		size := core.Addr(w.mem.word(heap + heapSize))
		sound := heap%heapAlignment == 0 && w.mem.addr(heap+heapArena) == arena && size >= pageSize && size <= heapAlignment
		if seen[heap] || !sound || !w.mem.mapped(heap, heap+size) {
			w.damagef(link, "a heap of the arena at %v should be at %v, and is not", arena, heap)
			w.missingf("some heaps of malloc's arena at %v cannot be found; run verify", arena)
			return
		}
		seen[heap] = true
		first := heap + arena%heapAlignment // the arena follows the heap_info of its first heap
		if first == arena {
			first += w.layout.top + arenaEnd
		}
		s := &segment{start: heap, limit: heap + size, top: top, inHeap: true}
		s.add(heap, Overhead)
		s.end = raw.AlignUp(first, HeaderSize)
		w.walkSegment(s)
		link = heap + heapPrevious
	}
}

// params is what glibc's malloc_par says. It is zero if that was not found.
type params struct {
	found       bool
	brkBase     core.Addr
	mapped      int64 // chunks that have their own mapping
	mappedBytes int64
}

// findParams searches libc's data for malloc_par. Every release has mmapped_mem,
// its maximum and sbrk_base in a row, and the first chunk lies at sbrk_base.
func (w *walker) findParams() {
	const maxBytes, brkBase = 8, 16
	systemMem := w.mem.word(w.arenas[0] + w.layout.top + arenaSystemMem)
	for a := range w.dataWords {
		bytes, base := w.mem.word(a), w.mem.addr(a+brkBase)
		if base == 0 || bytes%pageSize != 0 || bytes > w.mem.word(a+maxBytes) || w.inMainArena(a+brkBase) {
			continue
		}
		first := w.mem.word(raw.AlignUp(base, HeaderSize) + wordSize)
		if first%HeaderSize != previousInUse || first < minChunk || first > systemMem+previousInUse {
			continue
		}
		// n_mmaps comes earlier: by 20 bytes from glibc 2.35 on, and by 16 before.
		for _, distance := range []core.Addr{20, 16} {
			count := uint64(uint32(w.mem.word(a - distance)))
			if count*pageSize <= bytes && (count == 0) == (bytes == 0) {
				w.params = params{found: true, brkBase: base, mapped: int64(count), mappedBytes: int64(bytes)}
				return
			}
		}
	}
}

func (w *walker) inMainArena(a core.Addr) bool {
	return a >= w.arenas[0] && a < w.arenas[0]+w.layout.top+arenaEnd
}
