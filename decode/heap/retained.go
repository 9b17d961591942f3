package heap

import (
	"context"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/prefetch"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/mapped"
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

// weighAndAdopt finds what folding needs of each node: its weight and its children.
func (t *Tree) weighAndAdopt(ctx context.Context) {
	together(t.adopt, func() { t.weighNodes(ctx) })
}

// weighNodes gives each node its own size, its shape and its slot.
func (t *Tree) weighNodes(ctx context.Context) {
	a := t.a
	t.weights = arena.Make[weight](a.store, int(a.nodes))
	for v := range a.firstBlock {
		t.weights[v] = weigh(0, holderShape, 0)
	}
	for i, b := range a.buffers {
		t.weights[int(a.firstBuffer)+i] = weigh(b.Bytes, bufferShape, 0)
	}
	direct := t.directDominators()
	err := a.eachSection(ctx, "", func(_, section int) {
		for c := a.cursorAt(section); c.next(); {
			if c.Static {
				c.Size = 0
			}
			t.weights[c.node] = weigh(c.Size, c.Shape, 0)
			if direct.has(uint64(c.node)) {
				t.findSlots(c.node, c.Fields)
			}
		}
	})
	if err != nil && ctx.Err() == nil { // the caller looks at the context
		mapped.Abort(err)
	}
	for v, at := range t.slots {
		t.weights[v] |= weigh(0, 0, at)
	}
	direct.free(a.store)
	arena.Free(a.store, t.slots)
	t.slots = nil
}

// directDominators returns the blocks that refer to a join which they dominate. A
// shortest path to that join then ends with their edge. It sets the slots of all other joins.
func (t *Tree) directDominators() bitset {
	direct := newBitset(t.a.store, int(t.a.nodes))
	rank := 0
	for v := range t.joins.all() {
		t.slots[v] = noSlot
		if d := t.joinDominator[rank]; d == t.parent[v] && !t.a.isBuffer(node(v)) {
			direct.add(uint64(d))
			if t.a.isHolder(d) {
				t.slots[v] = anySlot
			}
		}
		rank++
	}
	return direct
}

// findSlots sets the slots of the joins that v dominates among its fields.
func (t *Tree) findSlots(v node, fields []uint64) {
	for i, field := range slices.Backward(fields) {
		if !isPointer(field) {
			continue
		}
		if w, ok := t.a.node(core.Addr(field)); ok && t.isJoin(w) && t.dominator(w) == v {
			t.slots[w] = slotOf(i, len(fields))
		}
	}
}

// accumulate adds each node's bytes to its dominator's, from the leaves up. The
// upper levels of the tree are done last, after the subtrees that hang from them,
// which are shared among the workers.
func (t *Tree) accumulate(ctx context.Context) {
	const shares = 256
	upper, waiting := t.descend(ctx, []node{top}, 0)
	subtrees := upper[waiting:]
	var taken atomic.Int64
	parallel(func(int) {
		var order []node
		for i := int(taken.Add(1)); i <= shares; i = int(taken.Add(1)) {
			roots := subtrees[(i-1)*len(subtrees)/shares : i*len(subtrees)/shares]
			order = t.accumulateBelow(ctx, append(arena.Grow(t.a.store, order[:0], len(roots)), roots...))
		}
		arena.Free(t.a.store, order)
	})
	t.addUp(ctx, upper[1:])
	arena.Free(t.a.store, upper)
}

// wide is how many nodes may wait for their children before a descent is split.
const wide = 1 << 12

// accumulateBelow is accumulate for the subtrees of some nodes. It splits each wide descent
// into narrow ones, so that few nodes are listed at a time. It returns order, for use again.
func (t *Tree) accumulateBelow(ctx context.Context, order []node) []node {
	// A descent has its roots, then what they dominate, and last those that wait. These are indexes into order.
	type descent struct{ roots, below, waiting int }
	stack := []descent{{below: len(order)}}
	order, stack[0].waiting = t.descend(ctx, order, 0)
	for len(stack) > 0 && ctx.Err() == nil {
		d := &stack[len(stack)-1]
		n := min(len(order)-d.waiting, wide/8)
		if n == 0 {
			t.addUp(ctx, order[d.below:])
			order, stack = order[:d.roots], stack[:len(stack)-1]
			continue
		}
		next := descent{roots: len(order), below: len(order) + n}
		order = arena.Grow(t.a.store, order, n)
		order = append(order, order[d.waiting:][:n]...)
		d.waiting += n
		order, next.waiting = t.descend(ctx, order, next.roots)
		stack = append(stack, next)
	}
	return order
}

// descend appends to the nodes from order[first] on those that they dominate, breadth first.
// It stops when that gets wide, and returns the index of the first that waits for its children.
func (t *Tree) descend(ctx context.Context, order []node, first int) (all []node, waiting int) {
	i := first
	for ; i < len(order) && len(order)-i < wide && !interrupted(ctx, i); i++ {
		t.children.fetchAhead(order[i:])
		children := t.children.of(order[i])
		order = arena.Grow(t.a.store, order, len(children))
		for _, c := range children { //nolint:staticcheck // too few for append's memmove to pay
			order = append(order, c)
		}
	}
	return order, i
}

// addUp adds the bytes of some nodes, last first, to their dominators'.
func (t *Tree) addUp(ctx context.Context, order []node) {
	var above [batchSize]node
	for ; len(order) > 0 && ctx.Err() == nil; order = order[:max(0, len(order)-batchSize)] {
		batch := order[max(0, len(order)-batchSize):]
		for i, v := range batch {
			above[i] = t.dominator(v)
		}
		for i, v := range batch {
			prefetch.Words(unsafe.Pointer(&t.weights[v]), unsafe.Pointer(&t.weights[above[i]]))
		}
		for i, v := range slices.Backward(batch) {
			t.weights[above[i]] += t.weights[v] & maxRetained
		}
	}
}
