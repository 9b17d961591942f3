package graph

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/repr"
	"github.com/camlscope/camlscope/decode/internal/rt"
)

// A custom is what the custom blocks with one table of operations have in common.
type custom struct {
	id       string
	shape    uint16
	bigarray bool
	damaged  bool
}

func blockOf(b *heap.Block) repr.Block { return repr.Block{Addr: b.Addr, Header: header(b)} }

func (g *Graph) custom(b *heap.Block) custom {
	return g.customs.get(core.Addr(b.Words[b.Index]), func() custom {
		c, err := g.reader.Custom(blockOf(b))
		shape := uint16(repr.CustomTag)<<8 | uint16(min(g.customIDs.number(c.ID), largeShape-2))
		return custom{c.ID, shape, c.IsBigarray(), err != nil}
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
		}
	case c.id == repr.ChannelID:
		if ch, err := g.reader.Channel(repr.Custom{Block: blockOf(b)}); err == nil {
			b.Buffer = &heap.Buffer{Addr: ch.Addr, Bytes: ch.Bytes, Name: "channel buffer"}
		}
	}
}

// bigarrayBuffer returns the memory that is freed with the last view of an
// array. There is none if C code lent it.
func (g *Graph) bigarrayBuffer(a repr.Bigarray) *heap.Buffer {
	const proxyData, proxySize = 8, 16
	if !a.Managed && !a.Mapped || a.Data == 0 {
		return nil
	}
	b := &heap.Buffer{Addr: a.Data, Bytes: a.Bytes(), Name: "Bigarray buffer"}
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

// A fiber is what a continuation holds.
type fiber struct {
	values []uint64
	stack  *heap.Buffer
	err    error
}

func (g *Graph) readFiber(cont core.Addr) fiber {
	var f fiber
	f.err = g.rt.FiberRoots(cont, func(s rt.Slot) bool {
		if !s.Value.IsInt() && (!s.Conservative || g.isValue(s.Value)) {
			f.values = append(f.values, uint64(s.Value))
		}
		return true
	})
	if bytes := g.rt.FiberBytes(cont); bytes > 0 {
		stack, _ := g.reader.Word(cont) // FiberBytes has read it
		f.stack = &heap.Buffer{Addr: core.Addr(stack - 1), Bytes: bytes, Name: "fiber stack"}
	}
	return f
}

// Missing says what scanning has failed to follow so far.
func (g *Graph) Missing() []string {
	var first core.Addr
	var cause error
	count := 0
	for cont, f := range g.fibers.all {
		if f.err != nil {
			if count++; cause == nil || cont < first {
				first, cause = cont, f.err
			}
		}
	}
	if count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("cannot walk the stacks of some continuations (%d, the first at %v): %v", count, first, cause)}
}
