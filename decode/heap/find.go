package heap

import (
	"cmp"
	"context"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// A Query describes the blocks to search for. They must meet every condition
// that is set.
type Query struct {
	// Text is part of a string's contents.
	Text *string
	// Tag is the runtime's number for a kind of block.
	Tag *int
	// Custom is part of the identifier of a foreign block.
	Custom string
	// Closure is part of the name, or the "file:line", of a closure's function.
	Closure string
	// Type is the name of a type.
	Type string
	// MinSize is the least footprint, in bytes.
	MinSize int64
	// Where is a condition on the block's fields, in the grammar of breakpoints.
	Where string
	// Garbage searches the blocks that are unreachable but not yet collected, in place of the reachable ones.
	Garbage bool
}

// A Match is a block that was searched for.
type Match struct {
	Addr core.Addr `json:"addr"`
	// Bytes is the size of the block alone, with its buffer if it has one.
	Bytes int64  `json:"bytes"`
	Name  string `json:"name"`
	// Path is a shortest path from a root. A static block has none.
	Path   string `json:"path,omitempty"`
	Static bool   `json:"static,omitempty"`
	// Garbage says that it is unreachable, and so has no path either.
	Garbage bool `json:"garbage,omitempty"`
}

// Matches is the result of a search.
type Matches struct {
	// Blocks and Bytes count all matches, of which List has the largest.
	Blocks int64   `json:"blocks"`
	Bytes  int64   `json:"bytes"`
	List   []Match `json:"matches"`
}

// Footprint returns the size of b with that of its buffer.
func (b *Block) Footprint() int64 {
	if b.Buffer != nil {
		return b.Size + b.Buffer.Bytes
	}
	return b.Size
}

// A finder keeps the largest matches of one goroutine.
type finder struct {
	total tally
	best  []tally
	floor int64 // a match no larger than this cannot make the list
	_     [64]byte
}

func (f *finder) add(b *Block, limit int) {
	t := tally{1, b.Footprint(), b.Addr}
	f.total.add(t)
	if t.bytes <= f.floor {
		return
	}
	f.best = append(f.best, t)
	if limit > 0 && len(f.best)/2 > limit {
		f.trim(limit)
	}
}

func (f *finder) trim(limit int) {
	slices.SortFunc(f.best, func(a, b tally) int {
		return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.example, b.example))
	})
	if limit > 0 && len(f.best) >= limit {
		f.best, f.floor = f.best[:limit], f.best[limit-1].bytes
	}
}

// matches lists the largest, as describe puts each.
func (f *finder) matches(ctx context.Context, limit int, describe func(tally) Match) (Matches, error) {
	f.trim(limit)
	found := Matches{f.total.blocks, f.total.bytes, []Match{}}
	for i := 0; i < len(f.best) && ctx.Err() == nil; i++ {
		found.List = append(found.List, describe(f.best[i]))
	}
	return found, ctx.Err()
}

// Find returns the reachable blocks that match, listing the largest up to
// limit, or all if that is zero. It calls match from several goroutines at once.
func (a *Analysis) Find(ctx context.Context, match func(*Block) bool, limit int) (Matches, error) {
	finders := make([]finder, workers())
	err := a.sweep(ctx, "Searching the heap", func(worker int, b *Block) {
		if b.Size > 0 && match(b) {
			finders[worker].add(b, limit)
		}
	})
	all := &finders[0]
	for _, f := range finders[1:] {
		all.total.add(f.total)
		all.best = append(all.best, f.best...)
	}
	var l *links
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil && all.total.blocks > 0 {
		l, err = a.linked(ctx)
	}
	if err != nil {
		return Matches{}, err
	}
	return all.matches(ctx, limit, func(t tally) Match { return l.names.match(t.example) })
}

func (n *namer) match(addr core.Addr) Match {
	v, _ := n.a.node(addr)
	t := n.trail(v)
	n.a.Scan(&n.block, addr)
	m := Match{Addr: addr, Bytes: n.block.Footprint(), Name: n.a.describe(v, t.typ).Name, Static: n.block.Static}
	if !m.Static {
		m.Path = t.String()
	}
	return m
}
