package heap

import (
	"iter"
	"runtime"
	"slices"
	"unsafe"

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

// A Fetched is what lies at an address.
type Fetched struct {
	// Index is that of the reachable block, or -1 if there is none.
	Index int
	// Words has the header and then the words of a block that [Headers] describes, and is nil for any other.
	Words []uint64
}

// Fetch reads the blocks at some addresses, and starts loading their elements of a table that
// [Analysis.NewTable] made. It takes each step for a batch, so that the cache misses overlap.
func (a *Analysis) Fetch(found []Fetched, addrs []uint64, table []uint32) {
	var targets [markBatch]target
	var memory [markBatch]*uint64
	marked := &a.marked
	for batch := range slices.Chunk(addrs, markBatch) {
		for i, t := range a.space.locate(&targets, batch) {
			memory[i] = nil
			if t.region != nil {
				memory[i] = &t.region.words[t.region.index(t.addr)]
			}
		}
		prefetch.Blocks(memory[:len(batch)])
		for i, t := range targets[:len(batch)] {
			found[i] = Fetched{Index: -1}
			if t.addr%8 == 0 && marked.has(t.position) {
				found[i].Index = int(marked.rank(t.position))
				prefetch.Word(unsafe.Pointer(&table[found[i].Index]))
			}
		}
		for i, t := range targets[:len(batch)] {
			if found[i].Index < 0 {
				continue
			}
			if block, contents := t.region.plain(t.region.index(t.addr)); contents != AskScan {
				found[i].Words = block
			}
		}
		found = found[len(batch):]
	}
	runtime.KeepAlive(a)
}
