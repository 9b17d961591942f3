package graph

import (
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// The names of the buffers that every program may have.
const (
	ChannelBuffer  = "channel buffer"
	BigarrayBuffer = "Bigarray buffer"
)

// A custom is what the custom blocks with one table of operations have in common.
type custom struct {
	id       string
	shape    uint16
	bigarray bool
	number   bool // it holds no pointer
	damaged  bool
}

func blockOf(b *heap.Block) repr.Block { return repr.Block{Addr: b.Addr, Header: header(b)} }

func (g *Graph) custom(b *heap.Block) custom {
	return g.customs.get(core.Addr(b.Words[b.Index]), func() custom {
		c, err := g.reader.Custom(blockOf(b))
		shape := uint16(repr.CustomTag)<<8 | uint16(min(g.customIDs.number(c.ID), largeShape-2))
		number := c.ID == repr.Int32ID || c.ID == repr.Int64ID || c.ID == repr.ZarithID
		return custom{id: c.ID, shape: shape, bigarray: c.IsBigarray(), number: number, damaged: err != nil}
	})
}

func (g *Graph) scanCustom(b *heap.Block) {
	c := g.custom(b)
	b.Shape = c.shape
	switch {
	case c.damaged:
		b.Size, b.Damaged = 0, true
	case c.bigarray:
		if a, err := g.reader.Bigarray(repr.Custom{Block: blockOf(b)}); err == nil {
			b.Buffer = g.bigarrayBuffer(a)
			b.Handle = b.Buffer == nil
		}
	case c.id == repr.ChannelID:
		ch, err := g.reader.Channel(repr.Custom{Block: blockOf(b)})
		if err != nil {
			return
		}
		if ch.FD == -1 && g.rt.AtLeast(5, 2) { // closing it has freed its buffer
			b.Handle = true
			return
		}
		b.Buffer = &heap.Buffer{Addr: ch.Addr, Bytes: ch.Bytes, Name: ChannelBuffer}
	case !c.number:
		b.Handle = holdsAddress(b.Words[b.Index+1 : b.Index+header(b).Wosize()])
	}
}

// holdsAddress reports whether any of some words is in the range of a process's addresses.
func holdsAddress(words []uint64) bool {
	const lowest, limit = 1 << 16, 1 << 48
	return slices.ContainsFunc(words, func(w uint64) bool { return w >= lowest && w < limit })
}

// bigarrayBuffer returns the memory that is freed with the last view of an
// array. There is none if C code lent it.
func (g *Graph) bigarrayBuffer(a repr.Bigarray) *heap.Buffer {
	const proxyData, proxySize = 8, 16
	if !a.Managed && !a.Mapped || a.Data == 0 {
		return nil
	}
	b := &heap.Buffer{Addr: a.Data, Bytes: a.Bytes(), Name: BigarrayBuffer}
	if a.Mapped {
		b.Name = "mapped file"
	}
	if a.Proxy == 0 {
		return b
	}
	base, err := g.reader.Word(a.Proxy + proxyData)
	if err != nil || core.Addr(base) > a.Data {
		return nil
	}
	b.Addr = core.Addr(base)
	if size, err := g.reader.Word(a.Proxy + proxySize); err == nil && int64(size) >= b.Bytes && size > 0 {
		b.Bytes = int64(size) // always kept for a mapped file, and by later releases
		return b
	}
	b.Bytes += int64(a.Data - b.Addr)
	if usable, rounding := g.mallocSize(b.Addr); usable < b.Bytes || usable-b.Bytes >= rounding {
		b.Bytes, b.Estimate = max(b.Bytes, usable), true
	}
	return b
}

// mallocSize returns the usable size of one of glibc's allocations, and the
// unit to which its size was rounded up. It returns zeros if the word before a
// cannot be a chunk header.
func (g *Graph) mallocSize(a core.Addr) (usable, rounding int64) {
	const flags, isMapped, page, minChunk = 7, 2, 4096, 32
	head, err := g.reader.Word(a - repr.WordSize)
	usable, rounding = int64(head&^flags)-repr.WordSize, minChunk
	if head&isMapped != 0 {
		usable, rounding = usable-repr.WordSize, page+minChunk
	}
	if _, ok := g.reader.MappingAt(a.Add(usable - 1)); err != nil || usable <= 0 || !ok {
		return 0, 0
	}
	return usable, rounding
}

// scanFiber makes what a continuation's stacks hold its fields.
func (g *Graph) scanFiber(b *heap.Block) {
	err := g.rt.FiberRoots(b.Addr, func(s threads.Slot) bool {
		if !s.Value.IsInt() && (!s.Conservative || g.isValue(s.Value)) {
			b.Fields = append(b.Fields, uint64(s.Value))
		}
		return true
	})
	if err != nil {
		g.brokenFiber.CompareAndSwap(nil, new(fmt.Sprintf("cannot walk the stack of a continuation, at %v: %v", b.Addr, err)))
	}
	if bytes := g.rt.FiberBytes(b.Addr); bytes > 0 {
		b.Buffer = &heap.Buffer{Addr: core.Addr(b.Words[b.Index] - 1), Bytes: bytes, Name: "fiber stack"}
	}
}

// Missing says what scanning has failed to follow so far.
func (g *Graph) Missing() []string {
	if reason := g.brokenFiber.Load(); reason != nil {
		return []string{*reason}
	}
	return nil
}
