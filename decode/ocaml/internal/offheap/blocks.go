package offheap

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/account"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/graph"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// listed returns the owner for a use whose memory Scan has put in the dominator tree.
func (x *Accountant) listed(part *account.Part, name string) account.Owner {
	o := x.owner(part, name)
	x.ledger.Holding(o).Listed = true
	return o
}

// assignBuffers assigns the buffers that Scan knows for certain.
func (x *Accountant) assignBuffers(handles []core.Addr) {
	var b heap.Block
	for _, addr := range handles {
		if !x.heap.Scan(&b, addr) || b.Buffer == nil {
			continue
		}
		if graph.Tag(&b) == repr.ContTag {
			for start, end := range x.rt.FiberStacks(b.Buffer.Addr) {
				x.ledger.Assign(x.listed(fiberStacks, "stack of a parked fiber"), account.Range{Start: start, End: end})
			}
			continue
		}
		c, ok := x.rt.Reader().CustomAt(addr)
		switch {
		case !ok:
		case c.ID == repr.ChannelID:
			x.assignChannel(x.listed(channels, ""), b.Buffer.Addr)
		default:
			x.assignBigarray(x.listed(bigarrays, ""), c)
		}
	}
}

// assignBigarray assigns a buffer that the runtime will free, or a file that it will unmap.
func (x *Accountant) assignBigarray(o account.Owner, c repr.Custom) {
	a, err := x.rt.Reader().Bigarray(c)
	if err != nil || !a.Managed && !a.Mapped || a.Data == 0 {
		return
	}
	if a.Proxy != 0 {
		x.ledger.Assign(o, account.Span(a.Proxy, repr.WordSize))
	}
	switch {
	case !a.Mapped:
		x.ledger.Assign(o, account.Span(a.Data, a.Bytes()))
	case x.ledger.Holding(o).Listed:
		m, _ := x.rt.Process().MappingAt(a.Data)
		x.ledger.Assign(x.listed(x.ledger.FilePart(m), ""), account.Span(a.Data, a.Bytes()))
	}
}

// assignChannel assigns a struct channel with its buffer and its name. It returns false if that has an owner.
func (x *Accountant) assignChannel(o account.Owner, channel core.Addr) bool {
	parts := x.rt.ChannelParts(channel)
	if !x.ledger.Assign(o, account.Span(channel, repr.WordSize)) {
		return false
	}
	for _, p := range parts {
		x.ledger.Assign(o, account.Span(p.Addr, p.Bytes))
	}
	return true
}

// blockOwner returns a new owner that stands for a reachable block.
func (x *Accountant) blockOwner(addr core.Addr, name string) account.Owner {
	o := x.ledger.NewOwner(account.Holding{Part: heldByValues, Name: name, Sharing: true})
	x.blocks[o] = addr
	return o
}

// referHandles starts the trace from each reachable custom or abstract block.
func (x *Accountant) referHandles(handles []core.Addr) {
	var b heap.Block
	names := map[uint16]string{}
	for _, addr := range handles {
		if !x.heap.Scan(&b, addr) || !b.Handle {
			continue
		}
		words := b.Words[b.Index:][:b.Size/repr.WordSize-1]
		if !slices.ContainsFunc(words, x.ledger.IsContested) {
			continue
		}
		if names[b.Shape] == "" {
			names[b.Shape] = "malloc chunk of an abstract block"
			if c, ok := x.rt.Reader().CustomAt(addr); ok {
				names[b.Shape] = "malloc chunk of " + c.ID
			}
		}
		o := x.blockOwner(addr, names[b.Shape])
		for _, word := range words {
			x.ledger.Refer(o, account.LiveBlock, word)
		}
	}
}

// referGarbage starts the trace from each unreachable custom block whose finaliser has yet to run.
func (x *Accountant) referGarbage(ctx context.Context) {
	const smallestCustom = 3 // words: a header, the operations and a pointer
	for _, region := range x.regions {
		if region.Kind == gcheap.PoolRegion && region.Slot < smallestCustom || ctx.Err() != nil {
			continue
		}
		for b := range x.rt.Blocks(region) {
			if b.Header.Tag() != repr.CustomTag || b.State != gcheap.Allocated && b.State != gcheap.Garbage {
				continue
			}
			if _, reachable := x.heap.Index(b.Addr); !reachable {
				x.referDead(b.Addr)
			}
		}
	}
}

func (x *Accountant) referDead(addr core.Addr) {
	c, ok := x.rt.Reader().CustomAt(addr)
	if !ok || c.Finaliser == 0 {
		return
	}
	switch {
	case c.IsBigarray():
		x.assignBigarray(x.owner(heldByGarbage, "Bigarray buffer"), c)
	case c.ID == repr.ChannelID:
		x.assignChannel(x.owner(heldByGarbage, "part of a channel"), x.rt.Peek().Addr(c.Data()))
	default:
		o := x.owner(heldByGarbage, "malloc chunk of "+c.ID)
		x.ledger.ReferRange(o, account.DeadBlock, account.Span(c.Data(), int64(c.Wosize()-1)*repr.WordSize))
	}
}

// traceBarePointers searches every field for the chunks that still have no owner.
// Bindings also keep pointers as they are in OCaml 4, with the lowest bit set, as
// integers, and in an int64. It returns false if there was too little to search for.
func (x *Accountant) traceBarePointers(ctx context.Context) (searched bool, err error) {
	if !x.isWorthSweeping(x.ledger.Unowned()) {
		return false, nil
	}
	var mu sync.Mutex
	found := map[core.Addr][]uint64{}
	err = x.heap.Each(ctx, "Looking for pointers to C memory", func(b *heap.Block) {
		words := b.Fields
		if b.Size > 0 && graph.Tag(b) == repr.CustomTag {
			words = b.Words[b.Index:][:b.Size/repr.WordSize-1]
		}
		for _, word := range words {
			pointer := word &^ 1
			if word&1 != 0 && !x.ledger.IsUnowned(pointer) {
				pointer = word >> 1
			}
			if x.ledger.IsUnowned(pointer) {
				mu.Lock()
				found[b.Addr] = append(found[b.Addr], pointer)
				mu.Unlock()
			}
		}
	})
	if err != nil {
		return false, err
	}
	for _, addr := range slices.Sorted(maps.Keys(found)) {
		o := x.blockOwner(addr, "malloc chunk behind a bare pointer")
		for _, pointer := range found[addr] {
			x.ledger.Refer(o, account.LiveBlock, pointer)
		}
	}
	return true, x.ledger.Trace(ctx)
}
