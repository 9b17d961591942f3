package stress

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/check"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/verify"
)

// redZone is how far below the stack pointer a function may keep its variables.
const redZone = 128

// callerFrames is how far above a trace's frames it takes memory for its callers' stack.
const callerFrames = 1 << 16

// onStack reports whether a lies in the frames of the trace or, close by, in those of its callers.
func (tr *trace) onStack(a core.Addr) bool {
	return a >= tr.step.before.SP()-redZone-wordSize && a < tr.frames[0].cfa+callerFrames
}

// checkAccess checks a load or store through a pointer into the heap.
func (tr *trace) checkAccess(a access) {
	p, verb := a.through, "reads"
	if a.writes {
		verb = "writes"
	}
	// Further off, the pointer is only a term in an address that lies elsewhere.
	const reach = 1 << 12
	size := core.Addr(tr.heap.header(p.block).Wosize()) * wordSize
	inside := p.block == 0 || a.addr+reach-p.block < size+2*reach
	switch {
	case p.isStale() && (inside || !tr.blocksMixed && tr.heap.moves(a.addr)):
		tr.reportStale(p, verb+" through it")
	case !inside:
	case tr.lock == released:
		tr.report(verify.NoLock, a.addr, func(w *wording) { w.withoutLock(verb + " through " + w.pointerInto(p)) })
	case p.block == 0:
	case !tr.checkBounds(a, verb):
	case a.writes && a.addr+core.Addr(a.size) > p.block+size-wordSize && a.addr >= p.block:
		tr.step.guard = tr.guardBlock(p.block, false)
	}
}

// checkBounds reports whether an access ends within its block.
func (tr *trace) checkBounds(a access, verb string) bool {
	block := repr.Block{Addr: a.through.block, Header: tr.heap.header(a.through.block)}
	if a.writes {
		tr.written, tr.lastWrite = block.Addr, tr.step
	}
	if tr.blocksMixed || block.Tag() == repr.InfixTag || a.addr+core.Addr(a.size) <= block.End() {
		return true
	}
	tr.report(verify.Overrun, a.addr, func(w *wording) { w.overrun(a.through, block, verb, a.addr-block.Addr) })
	return false
}

// load returns what is known of the word at a, which is read through the given pointer or nil.
func (tr *trace) load(a core.Addr, through *pointer) *pointer {
	word := tr.t.Word(a)
	if p := tr.slots[a]; p != nil && p.addr == word {
		return p
	}
	if through != nil && tr.holdsValues(through) && a >= through.block {
		if !tr.heap.isBlock(word) {
			return nil
		}
		return &pointer{addr: word, block: word, origin: "a field of " + through.origin}
	}
	if tr.heap.inState(a) || through != nil && a < through.block {
		return nil
	}
	if p := tr.loadKept(a, word, through != nil); p != nil || through != nil || word%wordSize != 0 {
		return p
	}
	constant := contains(tr.layout.static, word)
	switch {
	case !constant && !tr.heap.moves(word):
		return nil
	case tr.isRoot(a) && tr.heap.isBlock(word):
		return &pointer{addr: word, block: word, origin: "a value read from a root"}
	case constant:
		return nil
	}
	return &pointer{addr: word, origin: "a word of C's memory"}
}

func (tr *trace) isRoot(slot core.Addr) bool {
	switch {
	case tr.registered[slot]:
		return true
	case !tr.onStack(slot):
		return tr.heap.isGlobalRoot(slot)
	case tr.lock == released:
		return tr.call.roots[slot]
	}
	return tr.localRoots()[slot]
}

// localRoots returns those in and near the trace's frames. The thread must hold the lock.
func (tr *trace) localRoots() map[core.Addr]bool {
	return tr.heap.localRoots(tr.frames[0].cfa + callerFrames)
}

// holdsValues reports whether p is known to point into a block whose fields the collector scans.
func (tr *trace) holdsValues(p *pointer) bool {
	return p.block != 0 && tr.heap.header(p.block).Tag().Scanned()
}

// store takes in a store that has just been made.
func (tr *trace) store(step *step, to access) {
	tr.overwrite(to.addr, to.size)
	if to.through != nil {
		tr.fill(to.addr, to.size)
	}
	for at := 0; at+wordSize <= to.size && len(step.sources) > 0; at += wordSize {
		slot := to.addr + core.Addr(at)
		p := tr.result(step.inst.Op, step.sources, tr.t.Word(slot))
		switch {
		case p == nil || tr.heap.inState(slot):
		case to.through == nil && tr.onStack(slot):
			tr.slots[slot] = p
		case to.through != nil && tr.holdsValues(to.through):
			tr.checkField(to.through, slot, p)
		case p.isStale() && tr.isRoot(slot):
			tr.reportStale(p, "stores it in a root")
		case to.through == nil || to.through.block != 0:
			tr.keep(p, slot, to.through != nil)
		}
	}
}

// checkField checks the store of p into a field by plain assignment.
func (tr *trace) checkField(block *pointer, slot core.Addr, p *pointer) {
	tr.noteStored(p.addr)
	switch {
	case block.isStale():
	case p.isStale():
		tr.reportStale(p, "stores it in a block")
	case !tr.mayAssign(block.block, p.addr):
		tr.report(verify.MissingBarrier, slot, func(w *wording) { w.missingBarrier(block, slot, "") })
	}
}

// mayAssign reports whether a value can be put in a block with no write barrier.
// That the block is young by chance does not count: it must be known to be.
func (tr *trace) mayAssign(block, value core.Addr) bool {
	if slices.Contains(tr.major, block) {
		return !tr.heap.isYoung(value)
	}
	return block-wordSize == tr.heap.field(release.YoungPtr) && (tr.collected != nil || !tr.whole)
}

// checkModify checks a call of caml_modify or caml_initialize.
func (tr *trace) checkModify(field core.Addr, block, value *pointer, word core.Addr) {
	tr.fill(field, wordSize)
	tr.noteStored(word)
	if block != nil && block.block != 0 && !block.isStale() {
		tr.checkBounds(access{addr: field, size: wordSize, through: block, writes: true}, "writes")
	}
	if value != nil && block != nil && block.block != 0 && !tr.holdsValues(block) {
		tr.keep(value, field, true)
	}
}

// An unfilledBlock has fields that its allocator left unset.
type unfilledBlock struct {
	addr      core.Addr
	unset     []bool
	stored    bool // in another block
	allocator string
	site      core.Addr
}

func (tr *trace) noteAllocation(block core.Addr, call *outgoing) {
	const largest = 1 << 12 // a loop over more is not traced to its end
	header := tr.heap.header(block)
	if !tr.heap.isYoung(block) {
		tr.major = append(tr.major, block)
	}
	if header.Tag() == repr.StringTag && (call.effect&leavesUnset != 0 || call.callee == "caml_alloc") {
		tr.rawStrings = true
	}
	if call.effect&leavesUnset != 0 && header.Tag() < repr.ClosureTag && header.Wosize() <= largest {
		unset := slices.Repeat([]bool{true}, header.Wosize())
		tr.unfilled = append(tr.unfilled, &unfilledBlock{addr: block, unset: unset, allocator: call.callee, site: tr.step.inst.PC})
	}
}

func (tr *trace) fill(a core.Addr, size int) {
	for _, b := range tr.unfilled {
		for at := a; at < a+core.Addr(size); at += wordSize {
			if i := (at - b.addr) / wordSize; i < core.Addr(len(b.unset)) {
				b.unset[i] = false
			}
		}
	}
}

func (tr *trace) noteStored(word core.Addr) {
	for _, b := range tr.unfilled {
		b.stored = b.stored || b.addr == word
	}
}

// checkFilled reports whether every field is set in the new blocks that the collector could reach from here on.
func (tr *trace) checkFilled(reachable func(block core.Addr) bool, when string) bool {
	filled := true
	for _, b := range tr.unfilled {
		if field := slices.Index(b.unset, true); field >= 0 && (b.stored || reachable(b.addr)) {
			tr.report(verify.Unfilled, b.addr, func(w *wording) { w.unfilled(b, field, when) })
			filled = false
		}
	}
	tr.unfilled = nil
	return filled
}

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
		tr.report(verify.Overrun, g.block.End(), func(w *wording) { w.pastTheEnd(block, g, callee) })
		return
	}
	fields, _ := memory.Bytes(g.block.Addr, len(g.fields))
	for at := 0; at < len(fields); at += wordSize {
		word := core.Addr(binary.LittleEndian.Uint64(fields[at:]))
		if !bytes.Equal(fields[at:at+wordSize], g.fields[at:at+wordSize]) && tr.heap.isBlock(word) && !tr.mayAssign(g.block.Addr, word) {
			slot := g.block.Addr + core.Addr(at)
			tr.report(verify.MissingBarrier, slot, func(w *wording) { w.missingBarrier(block, slot, callee) })
			return
		}
	}
}

// neighbourChanged reports whether the word after a block has changed in a way that no allocator explains.
func (tr *trace) neighbourChanged(g *guard) bool {
	const colour, pageSize = 0x300, 4096
	now := tr.t.Word(g.block.End())
	atPage := g.block.End()%pageSize == 0
	if (now^g.after)&^colour == 0 || atPage && tr.layout.multicore() { // another domain's pool may start there
		return false
	}
	// A chunk of OCaml 4, or a large block of OCaml 5, may end at the size of malloc's next chunk.
	const smallestChunk, largestChunk = 32, 1 << 40
	large := tr.layout.multicore() && int64(g.block.Wosize()) >= slices.Max(tr.layout.SlotWords) && !tr.heap.isYoung(g.block.Addr)
	return !large && !atPage || now < smallestChunk || now > largestChunk || now&8 != 0
}

// checkResult compares a stub's result with the type in its declaration. It looks
// only into blocks that the call made: OCaml code is free with Obj.magic.
func (tr *trace) checkResult(word core.Addr) {
	if tr.stub == nil {
		return
	}
	youngPtr := tr.heap.field(release.YoungPtr)
	made := func(a core.Addr) bool {
		return a == word && tr.collected != nil || slices.Contains(tr.major, a) || !tr.calledBack && youngPtr < a && a < tr.youngStart
	}
	comparer := check.Comparer{Reader: tr.heap.reader(), BoxesFloatArrays: tr.layout.boxesFloats, Enter: made}
	var mismatch check.Mismatch
	declared := tr.declarations(tr.t, tr.stub)
	for _, external := range declared {
		found, bad := comparer.Contradiction(repr.Word(word), external.Result)
		if !bad {
			return
		}
		mismatch = found
	}
	if len(declared) > 0 {
		tr.report(verify.TypeMismatch, word, func(w *wording) { w.wrongResult(declared[len(declared)-1], mismatch) })
	}
}
