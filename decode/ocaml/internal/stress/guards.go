package stress

import (
	"bytes"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

// A guard is a copy of the words that an overrun of a block would change first.
type guard struct {
	block   repr.Block
	padding []byte // of a string
	after   core.Addr
	fields  []byte // of a small block of values
}

// guardBlock returns a guard for a block, or nil. The write that it is for is
// either seen, and known to lie within the block, or unseen.
func (tr *trace) guardBlock(a core.Addr, unseen bool) *guard {
	const mostFields = 256
	if a == 0 || tr.lock == released {
		return nil
	}
	g := &guard{block: repr.Block{Addr: a, Header: tr.heap.header(a)}}
	g.after = tr.t.Word(g.block.End())
	switch tag := g.block.Tag(); {
	case tag == repr.StringTag && !tr.rawStrings:
		if n, err := repr.Padding(repr.Word(tr.t.Word(g.block.End() - wordSize))); err == nil {
			g.padding, _ = liveMemory{tr.t}.Bytes(g.block.End()-core.Addr(n), n)
		}
	case unseen && tag < repr.ClosureTag && g.block.Wosize() <= mostFields:
		g.fields, _ = liveMemory{tr.t}.Bytes(a, g.block.Wosize()*wordSize)
	case tag == repr.InfixTag:
		return nil
	}
	return g
}

// checkGuard reports a change to the end of a block, made by callee or else by the last instruction.
func (tr *trace) checkGuard(g *guard, callee string) {
	if g == nil || tr.heap.header(g.block.Addr).Wosize() != g.block.Wosize() {
		return
	}
	memory, block := liveMemory{tr.t}, &pointer{addr: g.block.Addr, block: g.block.Addr}
	padding, _ := memory.Bytes(g.block.End()-core.Addr(len(g.padding)), len(g.padding))
	if !bytes.Equal(padding, g.padding) || tr.neighbourChanged(g) {
		tr.report(verify.Overrun, g.block.End(), func(w *findingWriter) { w.pastTheEnd(block, g, callee) })
		return
	}
	fields, _ := memory.Bytes(g.block.Addr, len(g.fields))
	for at := 0; at < len(fields); at += wordSize {
		word := core.Addr(raw.WordAt(fields, at))
		if word != core.Addr(raw.WordAt(g.fields, at)) && tr.heap.isBlock(word) && !tr.mayAssign(g.block.Addr, word) {
			slot := g.block.Addr + core.Addr(at)
			tr.report(verify.MissingBarrier, slot, func(w *findingWriter) { w.missingBarrier(block, slot, callee) })
			return
		}
	}
}

// neighbourChanged reports whether the word after a block has changed in a way that no allocator explains.
func (tr *trace) neighbourChanged(g *guard) bool {
	const colour = 0x300
	now := tr.t.Word(g.block.End())
	atPage := g.block.End()%machine.PageSize == 0
	if (now^g.after)&^colour == 0 || atPage && tr.layout.multicore() { // another domain's pool may start there
		return false
	}
	// A chunk of OCaml 4, or a large block of OCaml 5, may end at the size of malloc's next chunk.
	const smallestChunk, largestChunk = 32, 1 << 40
	large := tr.layout.multicore() && int64(g.block.Wosize()) >= slices.Max(tr.layout.SlotWords) && !tr.heap.isYoung(g.block.Addr)
	return !large && !atPage || now < smallestChunk || now > largestChunk || now&8 != 0
}
