package stress

import (
	"slices"

	"github.com/camlscope/camlscope/core"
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
		tr.report(verify.NoLock, a.addr, func(w *findingWriter) { w.withoutLock(verb + " through " + w.pointerInto(p)) })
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
	tr.report(verify.Overrun, a.addr, func(w *findingWriter) { w.overrun(a.through, block, verb, a.addr-block.Addr) })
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
		return toBlock(word, "a field of "+through.origin)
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
		return toBlock(word, "a value read from a root")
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
		tr.report(verify.MissingBarrier, slot, func(w *findingWriter) { w.missingBarrier(block, slot, "") })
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
