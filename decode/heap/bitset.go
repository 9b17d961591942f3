package heap

import (
	"iter"
	"math/bits"
	"sort"
	"sync/atomic"

	"github.com/camlscope/camlscope/internal/arena"
)

// A bitset is a set of small numbers that can also number its own members.
type bitset struct {
	words []uint64
	ranks []uint32 // members before each word; set by count
}

func newBitset(store *arena.Store, n int) bitset {
	return bitset{words: arena.Make[uint64](store, n/64+1)}
}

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
func (s *bitset) count(store *arena.Store) int {
	s.ranks = arena.Make[uint32](store, len(s.words))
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

// A section is the part of a bitmap that one goroutine sweeps at a time: of the mark bitmap, 2 MiB of heap.
const (
	sectionWords     = 1 << 12
	sectionPositions = 64 * sectionWords
)

func (s *bitset) sections() int { return (len(s.words) + sectionWords - 1) / sectionWords }

func (s *bitset) free(store *arena.Store) {
	arena.Free(store, s.words)
	arena.Free(store, s.ranks)
	*s = bitset{}
}
