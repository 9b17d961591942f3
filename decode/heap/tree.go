package heap

import (
	"context"
	"fmt"
	"math/bits"
	"runtime"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/mapped"
)

// A Tree is the dominator tree of a heap. One block dominates another if every
// path from the roots to the other passes through it, and it retains the bytes
// of all that it dominates: what would be freed with it. A Tree is safe for
// concurrent use.
type Tree struct {
	a *Analysis
	*links
	joinDominator []node
	ownership
	children lists
	weights  []weight

	// The folded view is built as it is explored, under a.mu.
	root  *entry
	queue []node // scratch
	// detail is the inverse of the share of the heap from which an entry's names are worth any cost.
	detail int64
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
	t := &Tree{a: a, detail: 1000}
	if err := mapped.Catch(func() error { return t.build(ctx) }); err != nil {
		return nil, err
	}
	a.tree = t
	return t, nil
}

func (t *Tree) build(ctx context.Context) error {
	const steps = 3
	a := t.a
	defer a.observer.Step(treeTask, steps, steps)
	dominate := func(g *graph) {
		a.observer.Step(treeTask, 0, steps)
		t.joinDominator, t.ownership = g.dominators(ctx)
	}
	if a.links == nil {
		if err := a.link(ctx, dominate); err != nil {
			return err
		}
	} else {
		dominate(a.links.graph)
	}
	// From here on the links are used up, so that a failure must drop them.
	t.links, a.links = a.links, nil
	t.graph.free()
	t.graph = nil
	for i, stage := range []func(context.Context){t.weighAndAdopt, t.accumulate} {
		a.observer.Step(treeTask, int64(i+1), steps)
		if ctx.Err() == nil {
			stage(ctx)
		}
	}
	if ctx.Err() != nil {
		t.free()
		return ctx.Err()
	}
	t.queue = arena.Make[node](a.store, int(a.nodes))
	t.root = t.foldTop()
	a.links = t.links
	return nil
}

func (t *Tree) free() {
	store := t.a.store
	t.links.free(store)
	t.children.free(store)
	arena.Free(store, t.joinDominator, t.joinOwners)
	arena.Free(store, t.weights)
}

func (t *Tree) dominator(v node) node {
	if t.isJoin(v) {
		return t.joinDominator[t.joinRank(v)]
	}
	return t.parent[v]
}

// adopt lists the children of each node.
func (t *Tree) adopt() {
	children := newLists(t.a.store, int(t.a.nodes))
	t.eachChild(children.count)
	children.allocate(t.a.store)
	t.eachChild(children.add)
	t.children = children
}

// eachChild calls visit with batches of all nodes but the top, in order, each with its dominator.
func (t *Tree) eachChild(visit func([]arc)) {
	var batch [64]arc
	rank := 0
	for i, joins := range t.joins.words {
		parents := t.parent[min(64*i, len(t.parent)):min(64*i+64, len(t.parent))]
		for j, parent := range parents {
			batch[j] = arc{parent, node(64*i + j)}
		}
		for ; joins != 0; joins &= joins - 1 {
			batch[bits.TrailingZeros64(joins)].list = t.joinDominator[rank]
			rank++
		}
		if i == 0 {
			visit(batch[1:len(parents)])
		} else {
			visit(batch[:len(parents)])
		}
	}
}

// Retained returns the bytes, external ones included, that would be freed with
// the block at addr. It returns false if no reachable block is there.
func (t *Tree) Retained(addr core.Addr) (int64, bool) {
	v, ok := t.a.node(addr)
	if !ok {
		return 0, false
	}
	bytes := t.weights[v].bytes()
	runtime.KeepAlive(t)
	return bytes, true
}
