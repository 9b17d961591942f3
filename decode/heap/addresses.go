package heap

import (
	"iter"

	"github.com/camlscope/camlscope/core"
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
