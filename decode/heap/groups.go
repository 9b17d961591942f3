package heap

import (
	"context"
	"fmt"
)

// Groups returns the reachable blocks of the heap grouped by "kind", "shape" or
// whatever else the runtime offers as a [Grouper], largest first.
func (a *Analysis) Groups(ctx context.Context, by string) ([]Group, error) {
	if by == "kind" || by == "shape" {
		return a.groupShapes(by), nil
	}
	g, counters, err := a.countKeys(ctx, by)
	groups := groupSet{}
	for i := range counters {
		for key, t := range counters[i].all {
			groups.add(g.Name(key, t.example), *t)
		}
	}
	return groups.sorted(), err
}

// countKeys counts the heap's blocks by the keys of the runtime's grouping, with a counter for each worker.
func (a *Analysis) countKeys(ctx context.Context, by string) (Grouping, []counter, error) {
	grouper, ok := a.rt.(Grouper)
	if !ok {
		return Grouping{}, nil, fmt.Errorf("this runtime's blocks cannot be grouped by %s; use kind or shape", by)
	}
	g, err := grouper.Grouping(ctx, a, by)
	if err != nil {
		return g, nil, err
	}
	counters := make([]counter, workers())
	err = a.sweep(ctx, "Grouping by "+by, func(worker int, _ node, b *Block) {
		if b.Size == 0 || b.Static {
			return
		}
		if key, ok := g.Key(b); ok {
			counters[worker].of(key).add(tally{1, b.Size, b.Addr})
		}
	})
	return g, counters, err
}

// groupShapes needs only the counts that marking made.
func (a *Analysis) groupShapes(by string) []Group {
	groups := groupSet{}
	for i := range a.shapes {
		if t := a.shapes[i]; t.blocks > 0 {
			d := a.rt.Describe(t.example, 0)
			if by == "kind" {
				groups.add(d.Kind, t)
			} else {
				groups.add(d.Shape, t)
			}
		}
	}
	return groups.sorted()
}

// A counter is a map of tallies behind a cache, since neighbouring blocks
// mostly fall in the same few groups.
type counter struct {
	all    map[uint64]*tally
	recent [64]struct {
		key uint64
		*tally
	}
}

func (c *counter) of(key uint64) *tally {
	e := &c.recent[key*0x9e3779b97f4a7c15>>58]
	if e.key != key || e.tally == nil {
		if c.all == nil {
			c.all = map[uint64]*tally{}
		}
		if c.all[key] == nil {
			c.all[key] = new(tally)
		}
		e.key, e.tally = key, c.all[key]
	}
	return e.tally
}
