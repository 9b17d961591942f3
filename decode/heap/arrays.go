package heap

import (
	"iter"
	"math/bits"
	"sort"
	"sync/atomic"
	"unsafe"
)

// hugePage is the size from which an array is worth a system call.
const hugePage = 2 << 20

type scalar interface {
	~uint8 | ~uint32 | ~uint64
}

// newArray returns n zeroes for random access.
func newArray[T scalar](n int) []T {
	a := make([]T, n)
	if b := bytesOf(a); len(b) >= hugePage {
		useHugePages(b)
	}
	return a
}

// discard gives the memory of arrays back at once, leaving their contents
// undefined. Waiting for the collector would let each stage add to the last.
func discard[T scalar](arrays ...[]T) {
	for _, a := range arrays {
		if b := bytesOf(a); len(b) >= hugePage/8 {
			dropPages(b)
		}
	}
}

func bytesOf[T scalar](a []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(a))), len(a)*int(unsafe.Sizeof(zero)))
}

// A bitset is a set of small numbers that can also number its own members.
type bitset struct {
	words []uint64
	ranks []uint32 // members before each word; set by count
}

func newBitset(n int) bitset { return bitset{words: newArray[uint64](n/64 + 1)} }

func (s *bitset) has(i uint64) bool { return s.words[i/64]>>(i%64)&1 != 0 }

func (s *bitset) add(i uint64) { s.words[i/64] |= 1 << (i % 64) }

// claim adds i and reports whether it was new. It is safe for concurrent use.
func (s *bitset) claim(i uint64) bool {
	w, bit := &s.words[i/64], uint64(1)<<(i%64)
	for {
		old := atomic.LoadUint64(w)
		if old&bit != 0 {
			return false
		}
		if atomic.CompareAndSwapUint64(w, old, old|bit) {
			return true
		}
	}
}

// count returns the number of members, and enables rank and member.
func (s *bitset) count() int {
	s.ranks = newArray[uint32](len(s.words))
	n := 0
	for i, w := range s.words {
		s.ranks[i] = uint32(n)
		n += bits.OnesCount64(w)
	}
	return n
}

// rank returns the number of members below i.
func (s *bitset) rank(i uint64) uint32 {
	return s.ranks[i/64] + uint32(bits.OnesCount64(s.words[i/64]&(1<<(i%64)-1)))
}

// member is the inverse of rank.
func (s *bitset) member(rank uint32) uint64 {
	i := sort.Search(len(s.ranks), func(i int) bool { return s.ranks[i] > rank }) - 1
	w := s.words[i]
	for range rank - s.ranks[i] {
		w &= w - 1
	}
	return uint64(i*64 + bits.TrailingZeros64(w))
}

// between yields the members held in words[lo:hi], in order.
func (s *bitset) between(lo, hi int) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := lo; i < hi; i++ {
			for w := s.words[i]; w != 0; w &= w - 1 {
				if !yield(uint64(i*64 + bits.TrailingZeros64(w))) {
					return
				}
			}
		}
	}
}

func (s *bitset) all() iter.Seq[uint64] { return s.between(0, len(s.words)) }

// A pile is a list that grows without copying, and so without garbage.
type pile[T scalar] struct {
	full [][]T
	last []T
	len  int
}

func (p *pile[T]) add(v T) {
	if len(p.last) == cap(p.last) {
		p.grow()
	}
	p.last = append(p.last, v)
	p.len++
}

func (p *pile[T]) grow() {
	if p.len > 0 {
		p.full = append(p.full, p.last)
	}
	p.last = make([]T, 0, min(p.len+1, 1<<17))
}

func (p *pile[T]) chunks() [][]T { return append(p.full[:len(p.full):len(p.full)], p.last) }

func (p *pile[T]) all() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, chunk := range p.chunks() {
			for _, v := range chunk {
				if !yield(v) {
					return
				}
			}
		}
	}
}

// at returns the i'th element.
func (p *pile[T]) at(i int) T {
	for _, chunk := range p.full {
		if i < len(chunk) {
			return chunk[i]
		}
		i -= len(chunk)
	}
	return p.last[i]
}
