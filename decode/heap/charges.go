package heap

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// A Charger is a Runtime that can tell who holds the memory that C code
// allocated, once marking has found which blocks are alive.
type Charger interface {
	// Charge is given the reachable blocks that are handles or have a buffer, in
	// order of address. Of a, it may use the totals, Index, Scan and Each.
	Charge(ctx context.Context, a *Analysis, handles []core.Addr) (Charges, error)
}

// Charges is memory outside the heap, besides the buffers that Scan gives.
type Charges struct {
	Claims []Claim
	// Roots have the addresses of buffers.
	Roots []Root
}

// A Claim is a hold on a buffer.
type Claim struct {
	// Holder is the address of a block or of another buffer. It is zero if a root holds the buffer.
	Holder core.Addr
	*Buffer
}

// merit orders the sizes claimed for one buffer.
func (c Claim) merit() int64 {
	if c.Estimate {
		return c.Bytes + math.MinInt64
	}
	return c.Bytes
}

// sortClaims puts claims in order of buffer, the best first.
func sortClaims(claims []Claim) {
	slices.SortFunc(claims, func(a, b Claim) int {
		return cmp.Or(cmp.Compare(a.Addr, b.Addr), cmp.Compare(b.merit(), a.merit()), cmp.Compare(a.Holder, b.Holder))
	})
}

// buffersOf returns the best of sorted claims for each buffer.
func buffersOf(claims []Claim) []Claim {
	return slices.CompactFunc(slices.Clone(claims), func(a, b Claim) bool { return a.Addr == b.Addr })
}

// countBuffers sets the totals of what lies outside the heap.
func (t *Totals) countBuffers(buffers []Claim) {
	t.ExternalBytes = 0
	external := groupSet{}
	for _, b := range buffers {
		t.ExternalBytes += b.Bytes
		t.Conservative = t.Conservative || b.Conservative
		external.add(b.Name, tally{blocks: max(b.Pieces, 1), bytes: b.Bytes})
	}
	t.External = external.sorted()
}

// charge adds what a Charger finds to an analysis that is otherwise complete.
func (a *Analysis) charge(ctx context.Context, handles []core.Addr) error {
	charger, ok := a.rt.(Charger)
	if !ok {
		return nil
	}
	slices.Sort(handles)
	var err error
	a.charges, err = charger.Charge(ctx, a, handles)
	if err != nil {
		return err
	}
	a.claims = append(a.claims, a.charges.Claims...)
	sortClaims(a.claims)
	a.buffers = buffersOf(a.claims)
	a.countBuffers(a.buffers)
	return a.number(a.Len())
}

// bufferNode returns the node of the buffer at addr.
func (a *Analysis) bufferNode(addr core.Addr) (node, bool) {
	i, ok := slices.BinarySearchFunc(a.buffers, addr, func(b Claim, addr core.Addr) int { return cmp.Compare(b.Addr, addr) })
	return a.firstBuffer + node(i), ok
}

// chargedTo returns the charges that some blocks hold, directly or through other buffers.
func (a *Analysis) chargedTo(blocks []core.Addr) (held []Claim) {
	byHolder := slices.SortedFunc(slices.Values(a.charges.Claims), func(x, y Claim) int { return cmp.Compare(x.Holder, y.Holder) })
	seen := map[core.Addr]bool{}
	for queue := blocks; len(queue) > 0; queue = queue[1:] {
		i, _ := slices.BinarySearchFunc(byHolder, queue[0], func(c Claim, holder core.Addr) int { return cmp.Compare(c.Holder, holder) })
		for ; i < len(byHolder) && byHolder[i].Holder == queue[0]; i++ {
			if c := byHolder[i]; !seen[c.Addr] {
				seen[c.Addr] = true
				held, queue = append(held, c), append(queue, c.Addr)
			}
		}
	}
	return held
}

// describeBuffers says what an entry of buffers is.
func (t *Tree) describeBuffers(e *entry, x *Entry) {
	x.External, x.Views, x.Addr = true, len(t.referrersOf(e.heaviest)), 0
	if holder := t.parent[e.heaviest]; !t.a.isBuffer(holder) {
		x.Addr = t.a.address(holder)
	}
	for _, v := range e.heads {
		if t.a.isBuffer(v) {
			b := t.a.buffers[v-t.a.firstBuffer]
			x.Pieces += b.Pieces
			x.Conservative = x.Conservative || b.Conservative
		}
	}
}
