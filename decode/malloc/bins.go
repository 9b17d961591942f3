package malloc

import (
	"slices"

	"github.com/camlscope/camlscope/core"
)

// Chunks in a fast bin or a thread's cache look in use to their neighbours, so
// only the lists say that they are free.

// A cacheLayout describes tcache_perthread_struct: counts, and then the heads of lists.
type cacheLayout struct {
	chunkSize int64
	heads     core.Addr // their offset
	bins      core.Addr
}

// cacheLayouts are those of glibc 2.26 to 2.29, 2.30 to 2.41, and from 2.42 on.
var cacheLayouts = [...]cacheLayout{{0x250, 64, 64}, {0x290, 128, 64}, {0x300, 152, 76}}

// smallCacheBins is how many of a cache's bins hold chunks of a single size.
const smallCacheBins = 64

func binSize(bin core.Addr) int64 { return int64(minChunk + bin*HeaderSize) }

func (w *walker) markFastBins() {
	for _, arena := range w.arenas {
		heads := arena + w.layout.top - w.layout.fastBins*wordSize
		for bin := range w.layout.fastBins {
			w.markList(heads+bin*wordSize, HeaderSize, Fast)
		}
	}
}

// markThreadCaches finds each thread's cache among its thread-local variables.
// Those lie next to the thread pointer: below it on amd64, and above it on arm64.
func (w *walker) markThreadCaches() {
	const mostWords = 1 << 14
	step := int64(-wordSize)
	if w.mem.proc.Arch() == core.ARM64 {
		step = wordSize
	}
	for _, t := range w.mem.proc.Threads() {
		if t.Regs.TLS == 0 {
			w.missingf("some freed chunks count as in use: the target does not record the thread pointer of thread %d", t.ID)
			return
		}
		for i := range int64(mostWords) {
			word, ok := w.mem.read(t.Regs.TLS.Add(i * step))
			if !ok || word != 0 && w.markCache(core.Addr(word)) {
				break
			}
		}
	}
}

// markCache marks the chunks of the cache at a, or returns false if none is there.
func (w *walker) markCache(a core.Addr) bool {
	i, ok := w.heap.starting(a)
	if !ok {
		return false
	}
	c := w.heap.Chunk(i)
	// A chunk is a header's worth larger than asked for if the rest was too small to split off.
	n := slices.IndexFunc(cacheLayouts[:], func(l cacheLayout) bool { return c.Size == l.chunkSize || c.Size == l.chunkSize+HeaderSize })
	if n < 0 || c.State != InUse || !w.looksLikeCache(a+cacheLayouts[n].heads) {
		return false
	}
	w.heap.setState(i, Overhead)
	for bin := range cacheLayouts[n].bins {
		w.markList(a+cacheLayouts[n].heads+bin*wordSize, 0, Cached)
	}
	return true
}

// looksLikeCache reports whether most heads that are not empty lead to a chunk
// of their bin's size. An empty cache cannot be told from any other zeroes.
func (w *walker) looksLikeCache(heads core.Addr) bool {
	votes := 0
	for bin := range core.Addr(smallCacheBins) {
		head := w.mem.addr(heads + bin*wordSize)
		i, ok := w.heap.starting(head)
		switch {
		case ok && w.heap.Chunk(i).Size == binSize(bin):
			votes++
		case ok || head%HeaderSize != 0:
			votes--
		}
	}
	return votes > 0
}

// markList gives a state to the chunks of a singly linked list. Adding offset to a link gives a chunk's Addr.
func (w *walker) markList(link, offset core.Addr, state State) {
	for {
		// From glibc 2.32 on, most links are mixed with their own address.
		plain := w.mem.addr(link)
		mixed := plain ^ link>>12
		if plain == 0 || mixed == 0 {
			return
		}
		i, ok := w.heap.starting(mixed + offset)
		if !ok {
			i, ok = w.heap.starting(plain + offset)
		}
		switch {
		case !ok && w.incomplete:
			return
		case !ok:
			w.damagef(link, "a list of freed chunks leads to no chunk: the one at %v was written to after it was freed", link)
			return
		case w.heap.Chunk(i).State != InUse:
			w.damagef(link, "a list of freed chunks leads to the one at %v, which is free already: it was freed twice", w.heap.Chunk(i).Addr)
			return
		}
		w.heap.setState(i, state)
		link = w.heap.Chunk(i).Addr
	}
}
