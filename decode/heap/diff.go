package heap

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// A Change is the growth of what one path retains.
type Change struct {
	// Path has no array indices, so that it means the same in both heaps.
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
}

// A pairing is the entries of two trees that have one pattern.
type pairing struct {
	entries [2][]*entry
	wrapper [2]bool
	Change
}

// Diff returns the paths whose retained size differs between two heaps, most
// growth first and each after its parent's equal. It goes by paths, not
// addresses. It leaves out changes under a thousandth of all that changed, and
// the blocks on the way from a root that merely lead to one other block.
func Diff(ctx context.Context, before, after *Tree) ([]Change, error) {
	trees := [2]*Tree{before, after}
	queue, err := pairChildren(ctx, trees, &pairing{entries: [2][]*entry{{before.root}, {after.root}}})
	if err != nil {
		return nil, err
	}
	var churn int64
	for _, p := range queue {
		churn += max(p.Delta, -p.Delta)
	}
	changes := []Change{}
	index := map[string]int{}
	for ; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		if max(p.Delta, -p.Delta) <= churn/1000 {
			continue
		}
		children, err := pairChildren(ctx, trees, p)
		if err != nil {
			return nil, err
		}
		queue = append(queue, children...)
		if p.Parent != "" && (p.wrapper[0] || p.Old == 0) && (p.wrapper[1] || p.New == 0) {
			for _, c := range children {
				c.Parent = p.Parent
			}
			continue
		}
		// A block that a stack shares in only one heap is at a different depth in each.
		if i, ok := index[p.Path]; ok && (p.Old == 0 || p.New == 0) && (changes[i].Old == 0) != (p.Old == 0) {
			changes[i].absorb(p.Change)
		} else if !ok {
			index[p.Path] = len(changes)
			changes = append(changes, p.Change)
		}
	}
	changes = slices.DeleteFunc(changes, func(c Change) bool { return c.Delta == 0 })
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(b.Delta, a.Delta) })
	return changes, nil
}

func (c *Change) absorb(o Change) {
	c.Delta, c.Old, c.New = c.Delta+o.Delta, c.Old+o.Old, c.New+o.New
	c.OldCount, c.NewCount = c.OldCount+o.OldCount, c.NewCount+o.NewCount
}

// pairChildren describes a pairing and returns those of its children, by path.
func pairChildren(ctx context.Context, trees [2]*Tree, parent *pairing) ([]*pairing, error) {
	pairs := map[string]*pairing{}
	for side, t := range trees {
		if err := t.pair(ctx, side, parent, pairs); err != nil {
			return nil, err
		}
	}
	for _, p := range pairs {
		p.Delta = p.New - p.Old
	}
	return slices.SortedFunc(maps.Values(pairs), func(a, b *pairing) int { return cmp.Compare(a.Path, b.Path) }), nil
}

func (t *Tree) pair(ctx context.Context, side int, parent *pairing, pairs map[string]*pairing) error {
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	for i, e := range parent.entries[side] {
		if e != t.root {
			x, err := t.export(ctx, e)
			if err != nil {
				return err
			}
			if i == 0 {
				parent.Name, parent.wrapper[side] = x.Name, x.wrapper
			}
			*[]*int64{&parent.OldCount, &parent.NewCount}[side] += cmp.Or(x.Elements, x.Count)
		}
		for _, c := range e.children {
			t.name(c)
			if pairs[c.pattern] == nil {
				pairs[c.pattern] = &pairing{Change: Change{Path: c.pattern, Parent: parent.Path}}
			}
			p := pairs[c.pattern]
			p.entries[side] = append(p.entries[side], c)
			*[]*int64{&p.Old, &p.New}[side] += c.retained
		}
	}
	return nil
}
