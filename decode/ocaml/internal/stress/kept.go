package stress

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/verify"
)

// A keptPointer is a pointer into the heap that C code has put where it outlasts
// a frame. That is no fault in itself: Str leaves its cursors in globals. The
// fault is to take it out and use it once the collector could have run.
type keptPointer struct {
	keptKey
	addr    core.Addr // of the slot when it was assigned
	pointer *pointer
	closure bool
	callee  string // the library function that it was passed to, if it was
	callStack
	span *span
}

type keptKey struct {
	slot core.Addr // or one of the two below
	word core.Addr
}

// Slots whose addresses cannot be known.
const (
	inOpaqueBlock core.Addr = 1 + iota // a custom or abstract block, which moves
	inLibrary                          // wherever a function that is not traced puts its argument
)

// mostKept bounds the pointers that are remembered.
const mostKept = 1 << 16

// keep records the store of p outside the stack and outside a block of values.
func (tr *trace) keep(p *pointer, slot core.Addr, inBlock bool) *keptPointer {
	key := keptKey{slot, p.addr}
	if inBlock {
		key.slot = inOpaqueBlock
	}
	k := &keptPointer{keptKey: key, addr: slot, pointer: p, callStack: tr.here(), span: tr.span}
	k.closure = p.addr == p.block && tr.heap.header(p.block).Tag().IsFunction()
	if len(tr.kept) < mostKept && !tr.registered[slot] {
		tr.kept[key] = k
	}
	if tr.stub != nil {
		tr.stub.keeps = true
	}
	tr.keeps = append(tr.keeps, k)
	return k
}

// handOver records that a library was given a block of values, which it can only
// mean to keep: the contents are of no use to it.
func (tr *trace) handOver(p *pointer, callee string) {
	if p.addr == p.block && tr.holdsValues(p) && !strings.HasPrefix(callee, "caml_") {
		tr.keep(p, inLibrary, false).callee = callee
	}
}

// register notes a global root. The runtime lists a generational one only while it points into the heap.
func (tr *trace) register(slot core.Addr) {
	tr.registered[slot] = true
	delete(tr.kept, keptKey{slot, tr.t.Word(slot)})
}

// loadKept returns the pointer that an earlier store put at slot, or nil.
func (tr *trace) loadKept(slot, word core.Addr, inBlock bool) *pointer {
	key := keptKey{slot, word}
	if inBlock {
		key.slot = inOpaqueBlock
	}
	k := tr.kept[key]
	switch {
	case k == nil, !inBlock && tr.isRoot(slot):
		return nil
	case k.span == tr.span:
		return k.pointer
	case tr.hasRootsHook():
		return nil
	// Otherwise an instruction that was not seen may just have stored the same word again.
	case tr.whole || slices.Contains(tr.keeps, k) || tr.stub != nil && !tr.stub.keeps:
		return &pointer{addr: word, block: k.pointer.block, origin: k.pointer.origin, kept: k}
	}
	return nil
}

// handedBack returns the pointer that a library has returned or passed to a callback, or nil.
func (tr *trace) handedBack(word core.Addr) *pointer { return tr.loadKept(inLibrary, word, false) }

// hasRootsHook reports whether C code scans roots of its own, so that any word may be one.
// The Thread library installs the same hook, but is not among the functions.
func (tr *trace) hasRootsHook() bool {
	if tr.functionAt(tr.t.Word(tr.layout.rootsHook)) == nil {
		return false
	}
	tr.checker.skipf("values that %s keeps in C's memory, since it scans roots through caml_scan_roots_hook", tr.file.path)
	return true
}

// settleKept goes through what a call leaves behind. After the first pointer that
// a store leaves with no root, the next call of every function is traced again.
func (tr *trace) settleKept() {
	for _, k := range tr.keeps {
		inMemory := k.slot > inLibrary
		switch {
		case tr.kept[k.keptKey] != k:
		case inMemory && tr.t.Word(k.slot) != k.word:
			delete(tr.kept, k.keptKey)
		case inMemory && tr.heap.isOldRoot(k.slot) && tr.heap.isYoung(k.word):
			tr.report(verify.BadRoot, k.slot, func(w *wording) { w.assignedGenerational(k) })
		case inMemory && tr.heap.isGlobalRoot(k.slot):
			delete(tr.kept, k.keptKey)
		case !tr.keptAt[k.site()]:
			tr.keptAt[k.site()] = true
			tr.watchAgain()
		}
	}
}

func (tr *trace) watchAgain() {
	for i := range tr.functions {
		if f := &tr.functions[i]; f.binding && !f.skipped {
			f.watched, f.forced = max(f.watched, 2), max(f.forced, 2)
		}
	}
	tr.watchAll(tr.t)
}
