package graph

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// largeShape is the size from which blocks of one tag have the same shape.
const largeShape = 255

func header(b *heap.Block) repr.Header { return repr.Header(b.Words[b.Index-1]) }

// Tag returns the tag of a scanned block whose Size is not zero.
func Tag(b *heap.Block) repr.Tag { return repr.Tag(b.Shape >> 8) }

// headers returns what Scan does with records, strings and floats. In bytecode a
// record may be a module, and during a minor collection its fields may be elsewhere.
func (g *Graph) headers() *heap.Headers {
	if g.rt.Bytecode() || g.copies != nil {
		return nil
	}
	var table heap.Headers
	for bits := range table {
		switch h := repr.Header(bits); {
		case h.Colour() == g.freeColour:
		case h.Tag() < repr.ContTag:
			table[bits] = heap.AllFields
		case h.Tag() == repr.StringTag, h.Tag() == repr.DoubleTag, h.Tag() == repr.DoubleArrayTag:
			table[bits] = heap.NoFields
		}
	}
	return &table
}

// Scan implements [heap.Runtime].
func (g *Graph) Scan(b *heap.Block) {
	b.Fields = nil
	if b.Index == 0 {
		b.Damaged = true
		return
	}
	h := header(b)
	tag, size := h.Tag(), h.Wosize()
	if tag == repr.InfixTag || size == 0 && !b.Static {
		g.scanRedirect(b, h)
		return
	}
	if size > len(b.Words)-b.Index || h.Colour() == g.freeColour {
		b.Damaged = true
		return
	}
	b.Size, b.Shape = h.Bytes(), uint16(tag)<<8|uint16(min(size, largeShape))
	fields := b.Words[b.Index : b.Index+size]
	if g.copies != nil {
		fields = g.wholeFields(b.Addr, fields)
	}
	switch {
	case tag < repr.ContTag:
		if !g.modules.mayHave(b) || !g.modules.has(b, fields) {
			b.Fields = fields
		}
	case tag == repr.StringTag || size == 0:
	default:
		g.scanSpecial(b, tag, fields)
	}
}

// wholeFields returns the fields of a block that a minor collection may not have filled in yet.
func (g *Graph) wholeFields(a core.Addr, fields []uint64) []uint64 {
	if second := a + repr.WordSize; len(fields) < 2 || g.copies.Source(second) == second {
		return fields
	}
	whole := make([]uint64, len(fields))
	for i := range whole {
		whole[i], _ = g.reader.Word(a.Add(int64(i) * repr.WordSize)) // the walk has read the original
	}
	return whole
}

// scanRedirect follows a pointer into a closure, or to a young block that a
// collection in progress has moved.
func (g *Graph) scanRedirect(b *heap.Block, h repr.Header) {
	young := func(r gcheap.Region) bool { return r.Contains(b.Addr) }
	switch {
	case h.Tag() == repr.InfixTag && h.Wosize() > 0 && h.Wosize() < b.Index:
		b.Fields = []uint64{uint64(b.Addr) - uint64(h.Wosize())*repr.WordSize}
	case h == 0 && slices.ContainsFunc(g.minor, young):
		b.Fields = b.Words[b.Index : b.Index+1]
	default:
		b.Damaged = true
	}
}

func (g *Graph) scanSpecial(b *heap.Block, tag repr.Tag, fields []uint64) {
	switch {
	case tag == repr.ClosureTag:
		b.Fields = fields[g.envStart(fields):]
	case tag == repr.CustomTag:
		g.scanCustom(b)
	case tag == repr.ContTag && g.hasCont:
		g.scanFiber(b)
	case tag == repr.AbstractTag:
		b.Handle = holdsAddress(fields)
	case tag.Scanned():
		b.Fields = fields
	}
}

// envStart returns where scanning a closure begins. Before 4.12 that is at its
// code pointer, which like any pointer out of the heap leads nowhere.
func (g *Graph) envStart(fields []uint64) int {
	if !g.hasEnv || len(fields) < 2 {
		return 0
	}
	return int(min(fields[1]<<8>>9, uint64(len(fields))))
}
