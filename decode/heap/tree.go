package heap

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/camlscope/camlscope/core"
)

// A weight is all that folding needs to know of a node, in one word so that it
// costs one cache miss: retained bytes, its shape, and its slot in its dominator.
type weight uint64

const (
	bytesBits   = 42
	maxRetained = 1<<bytesBits - 1
	// Holders and buffers take shapes that a runtime is unlikely to use. If it
	// does, the only harm is a worse grouping.
	holderShape, bufferShape = 0xfffe, 0xffff
)

func weigh(bytes int64, shape uint16, at slot) weight {
	return weight(bytes) | weight(shape)<<bytesBits | weight(at)<<(bytesBits+16)
}

func (w weight) bytes() int64  { return int64(w & maxRetained) }
func (w weight) shape() uint16 { return uint16(w >> bytesBits) }
func (w weight) slot() slot    { return slot(w >> (bytesBits + 16)) }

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
	t := &Tree{a: a, links: l}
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
	stages := []func(){
		func() { t.joinOwners, t.owners = s.findOwners(ctx) },
		func() { t.joinDominator = s.dominators(ctx) },
		func() { t.weighNodes(ctx) },
		t.adopt,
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

// weighNodes gives each node its own size.
func (t *Tree) weighNodes(ctx context.Context) {
	a := t.a
	t.weights = newArray[weight](int(a.nodes))
	for v := range a.firstBlock {
		t.weights[v] = weigh(0, holderShape, noSlot)
	}
	for i, b := range a.buffers {
		t.weights[int(a.firstBuffer)+i] = weigh(b.Bytes, bufferShape, noSlot)
	}
	// The only error is the context's, which the caller looks at.
	_ = a.sweep(ctx, "", func(_ int, v node, b *Block) {
		size := b.Size
		if b.Static {
			size = 0
		}
		t.weights[v] = weigh(size, b.Shape, t.slotInDominator(v))
	})
	discard(t.slots, t.referrers.slots)
	t.slots, t.referrers.slots = nil, nil
}

// adopt lists the children of each node.
func (t *Tree) adopt() {
	t.children = buildLists(int(t.a.nodes), false, func(b *listBuilder) {
		for v := top + 1; v < t.a.nodes; v++ {
			b.add(t.dominator(v), v, noSlot)
		}
	})
}

// accumulate adds each node's bytes to its dominator's, from the leaves up.
func (t *Tree) accumulate(ctx context.Context) {
	t.queue = newArray[node](int(t.a.nodes))
	defer discard(t.queue)
	order := append(t.queue[:0], top)
	for i := 0; i < len(order) && !interrupted(ctx, i); i++ {
		t.children.fetchAhead(order[i:])
		for _, c := range t.children.of(order[i]) { // too few for memmove to pay
			order = append(order, c)
		}
	}
	var above [batchSize]node
	for order = order[1:]; len(order) > 0 && ctx.Err() == nil; order = order[:max(0, len(order)-batchSize)] {
		batch := order[max(0, len(order)-batchSize):]
		for i, v := range batch {
			above[i] = t.dominator(v)
		}
		for i, v := range batch {
			prefetch(unsafe.Pointer(&t.weights[v]), unsafe.Pointer(&t.weights[above[i]]))
		}
		for i, v := range slices.Backward(batch) {
			t.weights[above[i]] += t.weights[v] & maxRetained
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
	return t.weights[v].bytes(), true
}
