package heap

import (
	"context"
	"math/bits"
	"sync/atomic"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/prefetch"
	"github.com/camlscope/camlscope/internal/mapped"
)

// Each calls visit for every reachable block, static ones included, from
// several goroutines at once. The task names the work in progress reports.
func (a *Analysis) Each(ctx context.Context, task string, visit func(*Block)) error {
	return a.sweep(ctx, task, func(_ int, b *Block) { visit(b) })
}

// sweep calls visit for every reachable block, from several goroutines that
// it tells apart by a number below workers(). Each gets rising addresses.
func (a *Analysis) sweep(ctx context.Context, task string, visit func(worker int, b *Block)) error {
	return a.eachSection(ctx, task, func(worker, section int) {
		for c := a.cursorAt(section); c.next(); {
			visit(worker, &c.Block)
		}
	})
}

// eachSection shares the sections of the mark bitmap among the workers.
func (a *Analysis) eachSection(ctx context.Context, task string, work func(worker, section int)) error {
	return a.share(ctx, task, int64(a.marked.sections()), work)
}

// share divides the numbered parts of a job among the workers. With no task, it reports no progress.
func (a *Analysis) share(ctx context.Context, task string, parts int64, work func(worker, part int)) error {
	observer := a.observer
	if task == "" {
		observer = core.Observer{}
	}
	defer observer.Step(task, parts, parts)
	var next atomic.Int64
	return mapped.Catch(func() error {
		parallel(func(worker int) {
			for i := next.Add(1) - 1; i < parts && ctx.Err() == nil; i = next.Add(1) - 1 {
				if worker == 0 {
					observer.Step(task, i, parts)
				}
				work(worker, int(i))
			}
		})
		return ctx.Err()
	})
}

// A cursor goes through the reachable blocks of one section.
type cursor struct {
	Block
	node node

	a         *Analysis
	region    *region
	word, end int       // indexes into the mark bitmap
	bits      uint64    // what is left of that word
	base      core.Addr // of its first bit
}

// firstOf returns the first node of a section, or of the buffers if that is past the last.
func (a *Analysis) firstOf(section int) node {
	if section == a.marked.sections() {
		return a.firstBuffer
	}
	return a.firstBlock + a.marked.ranks[section*sectionWords]
}

func (a *Analysis) cursorAt(section int) *cursor {
	first := section * sectionWords
	return &cursor{
		a: a, region: new(region), node: a.firstOf(section) - 1,
		word: first - 1, end: min(first+sectionWords, len(a.marked.words)),
	}
}

// next scans the next block, or returns false if there is none.
func (c *cursor) next() bool {
	for c.bits == 0 {
		c.word++
		if c.word == c.end {
			return false
		}
		c.bits = c.a.marked.words[c.word]
		if c.bits != 0 {
			c.base = c.a.space.address(uint64(c.word) * 64)
			c.fetchAhead()
		}
	}
	addr := c.base + core.Addr(bits.TrailingZeros64(c.bits))*8
	c.bits &= c.bits - 1
	if !c.region.contains(addr) {
		c.region = c.a.space.region(addr, c.a.space.position(addr))
	}
	c.region.scan(c.a.rt, &c.Block, addr)
	c.node++
	return true
}

// fetchAhead prefetches the memory of a later word of the bitmap, since the processor
// does not fetch into the next page by itself.
func (c *cursor) fetchAhead() {
	const distance, words = 512, 64
	if ahead := uint64(c.region.index(c.base)) + distance; ahead < uint64(max(0, len(c.region.words)-words)) {
		prefetch.Range(c.region.words[ahead:][:words])
	}
}
