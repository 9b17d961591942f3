package heap

import (
	"context"
	"fmt"

	"github.com/camlscope/camlscope/core"
)

// A Tree is the dominator tree of a heap. One block dominates another if every
// path from the roots to the other passes through it, and it retains the bytes
// of all that it dominates: what would be freed with it. A Tree is safe for
// concurrent use.
type Tree struct {
	a *Analysis
	*links
	joinDominator []node
	joinOwners    []uint32
	owners        []owners
	children      lists
	weights       []weight

	// The folded view is built as it is explored, under a.mu.
	root  *entry
	queue []node // scratch
}

const treeTask = "Computing retained sizes"

// Tree returns the dominator tree.
func (a *Analysis) Tree(ctx context.Context) (*Tree, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.tree != nil {
		return a.tree, nil
	}
	if total := a.Bytes + a.ExternalBytes; total < 0 || total > maxRetained {
		return nil, fmt.Errorf("the heap holds %d bytes, and retained sizes go up to 4 TiB; heap and why still work", total)
	}
	l, err := a.linked(ctx)
	if err != nil {
		return nil, err
	}
	t := &Tree{a: a, links: l, queue: newArray[node](int(a.nodes))}
	if err := t.build(ctx); err != nil {
		a.links = nil // its skeleton is spent
		return nil, err
	}
	t.root = t.foldTop()
	a.tree = t
	return t, nil
}

func (t *Tree) build(ctx context.Context) error {
	s := t.skeleton
	t.skeleton = nil
	var search depthFirst
	stages := []func(){
		func() {
			together(func() { search = s.search(ctx) }, func() { t.joinOwners, t.owners = s.findOwners(ctx) })
			discard(s.successors.start, s.successors.items)
		},
		func() { t.joinDominator = s.dominators(ctx, search) },
		func() { together(t.adopt, func() { t.weighNodes(ctx) }) },
		func() { t.accumulate(ctx) },
	}
	steps := int64(len(stages))
	defer t.a.observer.Step(treeTask, steps, steps)
	for i, stage := range stages {
		t.a.observer.Step(treeTask, int64(i), steps)
		if stage(); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func (t *Tree) dominator(v node) node {
	if t.isJoin(v) {
		return t.joinDominator[t.joinRank(v)]
	}
	return t.parent[v]
}

// slotInDominator returns where v's dominator refers to it.
func (t *Tree) slotInDominator(v node) slot {
	if !t.isJoin(v) {
		return t.slots[v]
	}
	rank := t.joinRank(v)
	for i, from := range t.referrers.of(rank) {
		if from == t.joinDominator[rank] {
			return t.referrers.slots[t.referrers.start[rank]+uint32(i)]
		}
	}
	return noSlot
}

// adopt lists the children of each node.
func (t *Tree) adopt() {
	t.children = buildLists(int(t.a.nodes), false, func(b *listBuilder) {
		for v := top + 1; v < t.a.nodes; v++ {
			b.add(t.dominator(v), v, noSlot)
		}
	})
}

// Retained returns the bytes, external ones included, that would be freed with
// the block at addr. It returns false if no reachable block is there.
func (t *Tree) Retained(addr core.Addr) (int64, bool) {
	v, ok := t.a.node(addr)
	if !ok {
		return 0, false
	}
	return t.weights[v].bytes(), true
}
