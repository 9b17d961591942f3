package heap

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
)

// A Change is the growth of what one path retains.
type Change struct {
	// Path has no array indices. If the value goes by another path in each heap, it is the later.
	Path  string `json:"path"`
	Delta int64  `json:"delta_bytes"`
	Old   int64  `json:"old_bytes"`
	New   int64  `json:"new_bytes"`
	// Name says what is there. OldCount and NewCount count its blocks, or its
	// elements if it is a collection.
	Name     string `json:"name"`
	OldCount int64  `json:"old_count"`
	NewCount int64  `json:"new_count"`
	// Parent is the path of the change that this one is part of.
	Parent string `json:"parent,omitempty"`
	// Addr is that of a block at Path in the later heap, if there is one.
	Addr core.Addr `json:"-"`
}

// The sides of a diff.
const (
	older = iota
	newer
)

// A pairing is the entries of two trees that stand for the same thing.
type pairing struct {
	entries [2][]*entry
	first   [2]Entry // describes the first of them
	parent  *pairing
	Change
}

// A differ pairs the entries of two trees from the top down, by the steps between them.
type differ struct {
	trees [2]*Tree
	moves
}

// Diff returns the paths whose retained size differs between two heaps, most
// growth first and each after its parent's equal. Addresses play no part, and a value
// that only hangs elsewhere in the dominator tree is known by its type and its name.
// Diff leaves out changes under a thousandth of all that changed, and the blocks on the
// way from a root that merely lead to others.
func Diff(ctx context.Context, before, after *Tree) ([]Change, error) {
	const mostPasses = 4
	d := differ{trees: [2]*Tree{before, after}, moves: newMoves()}
	for pass := 1; ; pass++ {
		pairings, err := d.pairAll(ctx)
		if err != nil {
			return nil, err
		}
		if pass == mostPasses || !d.findMoves(pairings) {
			return changesOf(pairings), nil
		}
	}
}

// pairAll returns the pairings that have changed, parents first.
func (d *differ) pairAll(ctx context.Context) (changed []*pairing, err error) {
	queue, err := d.pairChildren(ctx, &pairing{entries: [2][]*entry{{d.trees[older].root}, {d.trees[newer].root}}})
	var churn int64
	for _, p := range queue {
		p.parent, churn = nil, churn+max(p.Delta, -p.Delta)
	}
	for ; len(queue) > 0 && err == nil; queue = queue[1:] {
		p := queue[0]
		size := max(p.Delta, -p.Delta)
		churn = max(churn, size)
		if size <= churn/1000 && !d.leadsToMove(p) {
			continue
		}
		var children []*pairing
		children, err = d.pairChildren(ctx, p)
		queue, changed = append(queue, children...), append(changed, p)
	}
	for _, p := range changed {
		if max(p.Delta, -p.Delta) <= churn/1000 {
			p.Delta = 0
		}
	}
	return changed, err
}

// changesOf lists the pairings that are worth a row.
func changesOf(pairings []*pairing) []Change {
	changes := []Change{}
	index := map[string]int{}
	for _, p := range pairings {
		for up := p.parent; up != nil && p.Parent == ""; up = up.parent {
			if up.isShown() && up.Path != p.Path {
				p.Parent = up.Path
			}
		}
		i, isRepeated := index[p.Path]
		switch {
		case !p.isShown():
		case !isRepeated:
			index[p.Path] = len(changes)
			changes = append(changes, p.Change)
		case !p.isBelow(p.Path): // the closures of one function may be in many places
			changes[i].absorb(p.Change)
		}
	}
	changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Delta == 0 })
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(b.Delta, a.Delta) })
	return changes
}

func (p *pairing) isShown() bool {
	leadsOn := func(side int) bool { return len(p.entries[side]) == 0 || p.first[side].wrapper }
	return p.Delta != 0 && (p.parent == nil || !leadsOn(older) || !leadsOn(newer))
}

func (p *pairing) isBelow(path string) bool {
	return p.parent != nil && (p.parent.Path == path && p.parent.isShown() || p.parent.isBelow(path))
}

func (c *Change) absorb(o Change) {
	c.Delta, c.Old, c.New = c.Delta+o.Delta, c.Old+o.Old, c.New+o.New
	c.OldCount, c.NewCount = c.OldCount+o.OldCount, c.NewCount+o.NewCount
}

// pairChildren describes a pairing and returns those of its children, by path.
func (d *differ) pairChildren(ctx context.Context, parent *pairing) ([]*pairing, error) {
	pairs := map[string]*pairing{}
	for side := range d.trees {
		if err := d.pair(ctx, side, parent, pairs); err != nil {
			return nil, err
		}
	}
	for _, p := range pairs {
		for _, e := range p.entries[newer] {
			p.entries[older] = append(p.entries[older], d.from[e]...)
			p.New, p.Old = p.New+e.retained, p.Old+d.arrived[e]
		}
		for _, e := range p.entries[older] {
			p.Old += e.retained - d.left[e]
		}
		p.Delta = p.New - p.Old
	}
	return slices.SortedFunc(maps.Values(pairs), func(a, b *pairing) int { return cmp.Compare(a.Path, b.Path) }), nil
}

func (d *differ) pair(ctx context.Context, side int, parent *pairing, pairs map[string]*pairing) error {
	t := d.trees[side]
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	for i, e := range parent.entries[side] {
		if e != t.root {
			x, err := t.export(ctx, e)
			if err != nil {
				return err
			}
			if i == 0 {
				parent.Name, parent.first[side] = x.Name, x
			}
			if i == 0 && side == newer {
				parent.Addr = x.Addr
			}
			if x.Name == parent.Name { // the step .(…) may also lead to blocks of other types
				*[]*int64{&parent.OldCount, &parent.NewCount}[side] += cmp.Or(x.Elements, x.Count)
			}
		}
		for _, c := range e.children {
			if side == older && d.to[c] != nil {
				continue
			}
			t.name(c)
			step := strings.TrimPrefix(c.pattern, e.pattern)
			if pairs[step] == nil {
				pairs[step] = &pairing{parent: parent}
			}
			p := pairs[step]
			p.Path, p.entries[side] = c.pattern, append(p.entries[side], c)
		}
	}
	return nil
}
