package heap

import (
	"math/bits"
	"slices"

	"github.com/camlscope/camlscope/internal/arena"
)

const (
	// zoneBits is the logarithm of the number of zones that a wave is sorted into.
	zoneBits = 11
	// minSorted is the size of the smallest wave that is worth sorting.
	minSorted = 4 << zoneBits
)

// A frontier holds the pointers that a marker has yet to follow. It gives out the
// newest, as blocks that were allocated together lie together. Where they are scattered,
// each would miss the TLB, so it gives them out in waves, each roughly in order of address.
type frontier struct {
	store     *arena.Store
	waveSize  int // about two pointers for each page of the heap
	zoneShift int

	stack  []uint64
	wave   []uint64 // what is left of buffer
	buffer []uint64
	// patience counts the batches until the stack is next tested for being scattered.
	patience int
}

func newFrontier(store *arena.Store, heapBytes int64) frontier {
	return frontier{store: store, waveSize: max(int(heapBytes>>11), minSorted), zoneShift: max(bits.Len64(uint64(heapBytes))-zoneBits, 12)}
}

// push adds the fields that are pointers, and returns their number.
func (f *frontier) push(fields []uint64) int {
	before := len(f.stack)
	stack := arena.Grow(f.store, f.stack, len(fields))[:before+len(fields)]
	n := before
	for _, field := range fields {
		// Storing each field and keeping only some has no branch to mispredict.
		stack[n] = field
		n += pointerCount(field)
	}
	f.stack = stack[:n]
	return n - before
}

// pointerCount is isPointer as 1 or 0.
func pointerCount(w uint64) int { return int((w%8 - 1) & (w | -w) >> 63) }

func countPointers(fields []uint64) (n int) {
	for _, field := range fields {
		n += pointerCount(field)
	}
	return n
}

// next removes a batch of pointers, which is valid until the next push.
func (f *frontier) next() (batch []uint64) {
	if len(f.wave) == 0 && len(f.stack) >= minSorted && f.isScattered() {
		f.sort(f.stack[max(0, len(f.stack)-f.waveSize):])
		f.stack = f.stack[:len(f.stack)-len(f.wave)]
	}
	if n := min(len(f.wave), markBatch); n > 0 {
		batch, f.wave = f.wave[:n], f.wave[n:]
		return batch
	}
	rest := max(0, len(f.stack)-markBatch)
	batch, f.stack = f.stack[rest:], f.stack[:rest]
	return batch
}

// isScattered reports whether most of the newest pointers have a page to themselves.
// After a no, it does not look again for a while.
func (f *frontier) isScattered() bool {
	const sample, wait = 256, 64
	if f.patience > 0 {
		f.patience--
		return false
	}
	var pages [64]uint64
	for _, p := range f.stack[len(f.stack)-sample:] {
		page := p >> 12
		pages[page/64%64] |= 1 << (page % 64)
	}
	distinct := 0
	for _, w := range pages {
		distinct += bits.OnesCount64(w)
	}
	if distinct > sample*3/4 {
		return true
	}
	f.patience = wait
	return false
}

func (f *frontier) sort(pointers []uint64) {
	const zones = 1 << zoneBits
	var next [zones]uint32
	shift := uint(f.zoneShift) % 64
	for _, p := range pointers {
		next[p>>shift%zones]++
	}
	var sum uint32
	for zone, count := range next {
		next[zone], sum = sum, sum+count
	}
	wave := arena.Grow(f.store, f.buffer[:0], len(pointers))[:len(pointers)]
	for _, p := range pointers {
		wave[next[p>>shift%zones]] = p
		next[p>>shift%zones]++
	}
	f.wave, f.buffer = wave, wave
}

// split removes about half of the work, if there is enough to share.
func (f *frontier) split() []uint64 {
	from := &f.wave
	if len(f.stack) > 2*len(f.wave) {
		from = &f.stack
	}
	n := len(*from) - min(len(*from)/2, f.waveSize)
	half := slices.Clone((*from)[n:])
	*from = (*from)[:n]
	return half
}
