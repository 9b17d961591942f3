package heap

import (
	"context"
	"iter"

	"github.com/camlscope/camlscope/core"
)

// FindGarbage is [Analysis.Find] among the blocks that are allocated but not reachable.
// Only the runtime can list the allocated ones. No match has a path.
func (a *Analysis) FindGarbage(ctx context.Context, allocated iter.Seq[core.Addr], match func(*Block) bool, limit int) (Matches, error) {
	const pollEvery = 1 << 16
	var f finder
	var b Block
	passed := 0
	for addr := range allocated {
		passed++
		if passed%pollEvery == 0 && ctx.Err() != nil {
			return Matches{}, ctx.Err()
		}
		position := a.space.position(addr)
		region := a.space.region(addr, position)
		if region == nil || a.marked.has(position) {
			continue
		}
		region.scan(a.rt, &b, addr)
		if b.Size > 0 && !b.Damaged && match(&b) {
			f.add(&b, limit)
		}
	}
	return f.matches(ctx, limit, func(t tally) Match {
		return Match{Addr: t.example, Bytes: t.bytes, Name: a.rt.Describe(t.example, 0).Name, Garbage: true}
	})
}
