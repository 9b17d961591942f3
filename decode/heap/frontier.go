package heap

import (
	"math/bits"
	"slices"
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
	waveSize  int // about two pointers for each page of the heap
	zoneShift int

	stack  []uint64
	wave   []uint64 // what is left of buffer
	buffer []uint64
}

func newFrontier(heapBytes int64) frontier {
	size := max(int(heapBytes>>11), minSorted)
	return frontier{
		waveSize: size, zoneShift: max(bits.Len64(uint64(heapBytes))-zoneBits, 12),
		// Room that is never used costs nothing, whereas growing leaves garbage.
		stack: make([]uint64, 0, 8*size), buffer: make([]uint64, 0, 8*size),
	}
}

func (f *frontier) push(fields []uint64) {
	stack := f.stack
	for _, field := range fields {
		if isPointer(field) {
			stack = append(stack, field)
		}
	}
	f.stack = stack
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
	wave := f.buffer[:len(pointers)]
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
