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

// A frontier holds the pointers that a marker has yet to follow. It gives them
// out in waves, each roughly in order of address: following them as they come
// would miss the TLB every time, which costs more than all the rest of marking.
type frontier struct {
	store     *arena.Store
	waveSize  int // about two pointers for each page of the heap
	zoneShift int

	stack  []uint64
	wave   []uint64 // what is left of buffer
	buffer []uint64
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

// advance makes a wave of the newest pointers, which keeps the stack short. It
// returns false if there are none.
func (f *frontier) advance() bool {
	n := len(f.stack)
	if n < minSorted {
		f.wave, f.buffer, f.stack = f.stack, f.stack, f.buffer[:0]
		return n > 0
	}
	f.sort(f.stack[max(0, n-f.waveSize):])
	f.stack = f.stack[:n-len(f.wave)]
	return true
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
