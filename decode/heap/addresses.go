package heap

import (
	"iter"
	"runtime"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/prefetch"
)

// Addresses yields the [Analysis.Index] and address of each reachable block, in order.
// It reads none of them.
func (a *Analysis) Addresses() iter.Seq2[int, core.Addr] {
	return func(yield func(int, core.Addr) bool) {
		i := 0
		for position := range a.marked.all() {
			if !yield(i, a.space.address(position)) {
				return
			}
			i++
		}
	}
}

// Indexes is [Analysis.Index] for a batch of addresses, whose cache misses overlap.
// It gives -1 for one that has no reachable block.
func (a *Analysis) Indexes(indexes []int, addrs []uint64) {
	s, marked := a.space, &a.marked
	for i, addr := range addrs {
		position := s.position(core.Addr(addr))
		isBlock := marked.words[position/64] >> (position % 64) & ((addr%8 - 1) >> 63)
		indexes[i] = int(uint64(marked.rank(position)) | (isBlock - 1))
	}
	runtime.KeepAlive(a)
}

// Fetch reads a batch of reachable blocks. For each that [Headers] describes it gives
// the header and then the words, and for any other nil.
func (a *Analysis) Fetch(blocks [][]uint64, addrs []uint64) {
	var regions [markBatch]*region
	var memory [markBatch]*uint64
	for batch := range slices.Chunk(addrs, markBatch) {
		for i, addr := range batch {
			position := a.space.position(core.Addr(addr))
			r := a.space.firstRegion(position)
			if !r.contains(core.Addr(addr)) {
				r = a.space.region(core.Addr(addr), position)
			}
			regions[i], memory[i] = r, &r.words[r.index(core.Addr(addr))]
		}
		prefetch.Blocks(memory[:len(batch)])
		for i, addr := range batch {
			block, contents := regions[i].plain(regions[i].index(core.Addr(addr)))
			if contents == AskScan {
				block = nil
			}
			blocks[i] = block
		}
		blocks = blocks[len(batch):]
	}
}
