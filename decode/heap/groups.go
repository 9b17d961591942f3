package heap

import (
	"context"
	"fmt"
)

// Groups returns the reachable blocks of the heap grouped by "kind", "shape" or
// whatever else the runtime offers as a [Grouper], largest first.
func (a *Analysis) Groups(ctx context.Context, by string) ([]Group, error) {
	groups := groupSet{}
	_, err := a.eachKey(ctx, by, func(_ uint64, name string, t tally) { groups.add(name, t) })
	return groups.sorted(), err
}

// InGroup returns a test for the blocks that [Analysis.Groups] counts under a name.
func (a *Analysis) InGroup(ctx context.Context, by, name string) (func(*Block) bool, error) {
	members := map[uint64]bool{}
	keyOf, err := a.eachKey(ctx, by, func(key uint64, group string, _ tally) { members[key] = group == name })
	return func(b *Block) bool {
		key, ok := keyOf(b)
		return ok && !b.Static && members[key]
	}, err
}

// eachKey counts the heap's blocks by the keys of a grouping, and may visit a key more than once.
// It returns the function that gives a block's key.
func (a *Analysis) eachKey(ctx context.Context, by string, visit func(key uint64, group string, t tally)) (func(*Block) (uint64, bool), error) {
	if by == "kind" || by == "shape" { // marking has counted these
		for shape := range a.shapes {
			if t := a.shapes[shape]; t.blocks > 0 {
				d := a.rt.Describe(t.example, 0)
				visit(uint64(shape), map[string]string{"kind": d.Kind, "shape": d.Shape}[by], t)
			}
		}
		return func(b *Block) (uint64, bool) { return uint64(b.Shape), true }, nil
	}
	grouper, ok := a.rt.(Grouper)
	if !ok {
		return nil, fmt.Errorf("this runtime's blocks cannot be grouped by %s; use kind or shape", by)
	}
	g, err := grouper.Grouping(ctx, a, by)
	if err != nil {
		return nil, err
	}
	counters := make([]counter, workers())
	err = a.sweep(ctx, "Grouping by "+by, func(worker int, b *Block) {
		if b.Size == 0 || b.Static {
			return
		}
		if key, ok := g.Key(b); ok {
			counters[worker].of(key).add(tally{1, b.Size, b.Addr})
		}
	})
	for i := range counters {
		for key, t := range counters[i].all {
			visit(key, g.Name(key, t.example), *t)
		}
	}
	return g.Key, err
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
