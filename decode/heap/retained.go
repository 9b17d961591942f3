package heap

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/camlscope/camlscope/decode/internal/prefetch"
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

// accumulate adds each node's bytes to its dominator's, from the leaves up. The
// crown of the tree is done last, after the subtrees that hang from it, which
// are shared among the workers.
func (t *Tree) accumulate(ctx context.Context) {
	const wide, shares = 1 << 12, 64
	crown, subtrees := t.descend(ctx, append(t.queue[:0], top), wide)
	defer discard(t.queue)
	var taken atomic.Int64
	parallel(func(int) {
		room := newArray[node](int(t.a.nodes))
		defer discard(room)
		for i := int(taken.Add(1)); i <= shares; i = int(taken.Add(1)) {
			roots := subtrees[(i-1)*len(subtrees)/shares : i*len(subtrees)/shares]
			order, _ := t.descend(ctx, append(room[:0], roots...), math.MaxInt)
			t.addUp(ctx, order[len(roots):])
		}
	})
	t.addUp(ctx, crown[1:])
}

// descend appends to some nodes those that they dominate, breadth first. It stops
// when width of them wait for their children, and returns those as well.
func (t *Tree) descend(ctx context.Context, order []node, width int) (all, waiting []node) {
	i := 0
	for ; i < len(order) && len(order)-i < width && !interrupted(ctx, i); i++ {
		t.children.fetchAhead(order[i:])
		for _, c := range t.children.of(order[i]) { //nolint:staticcheck // too few for append's memmove to pay
			order = append(order, c)
		}
	}
	return order, order[i:]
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
