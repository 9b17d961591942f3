package stress

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/x86"
)

// A keptPointer is a pointer into the heap that C code has put where it outlasts
// a frame. That is no fault in itself: Str leaves its cursors in globals. The
// fault is to take it out and use it once the collector could have run.
type keptPointer struct {
	keptKey
	addr     core.Addr // of the slot when it was assigned
	pointer  *pointer
	closure  bool
	inMalloc bool   // and not in a global, so that later calls keep their values elsewhere
	callee   string // the library function that it was passed to, if it was
	callStack
	epoch epoch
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

func keyOf(slot, word core.Addr, inBlock bool) keptKey {
	if inBlock {
		slot = inOpaqueBlock
	}
	return keptKey{slot, word}
}

// mostKept bounds the pointers that are remembered.
const mostKept = 1 << 16

// keep records the store of p outside the stack and outside a block of values.
func (tr *trace) keep(p *pointer, slot core.Addr, inBlock bool) *keptPointer {
	key := keyOf(slot, p.addr, inBlock)
	k := &keptPointer{keptKey: key, addr: slot, pointer: p, callStack: tr.here(), epoch: tr.epoch}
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
	k := tr.kept[keyOf(slot, word, inBlock)]
	if k == nil && slot != inLibrary && !inBlock {
		return tr.loadLikeKept(slot, word)
	}
	switch {
	case k == nil, !inBlock && tr.isRoot(slot):
		return nil
	case k.epoch == tr.epoch:
		return k.pointer
	case tr.hasRootsHook():
		return nil
	// Otherwise an instruction that was not seen may just have stored the same word again.
	case tr.whole || slices.Contains(tr.keeps, k) || tr.stub != nil && !tr.stub.keeps:
		return &pointer{addr: word, block: k.pointer.block, origin: k.pointer.origin, kept: k}
	}
	return nil
}

// loadLikeKept is for a word whose store was not seen, since a later call made it
// or realloc has moved it. If all of this call was seen, the word is older than
// the call, and is put down to a store that left its like with no root.
func (tr *trace) loadLikeKept(slot, word core.Addr) *pointer {
	if len(tr.unrooted) == 0 || !tr.whole || tr.handedOut || word%wordSize != 0 || tr.runtimeScans(slot) || !tr.heap.moves(word) || tr.holdsSound(word) {
		return nil
	}
	i := slices.IndexFunc(tr.unrooted, func(k *keptPointer) bool { return k.slot == slot })
	if i < 0 {
		i = slices.IndexFunc(tr.unrooted, func(k *keptPointer) bool { return k.word == word || k.inMalloc })
	}
	if i < 0 || tr.isRoot(slot) || tr.hasRootsHook() {
		return nil
	}
	return &pointer{addr: word, origin: tr.unrooted[i].pointer.origin, kept: tr.unrooted[i]}
}

// runtimeScans reports whether the collector may find a slot by other means than the global roots.
func (tr *trace) runtimeScans(slot core.Addr) bool {
	const largestStack, mostArguments = 1 << 23, 256
	// A bytecode stub with many arguments gets the address of the interpreter's stack.
	if tr.layout.bytecode && tr.entry != nil && slot-tr.entry.regs.Reg(x86.RDI) < mostArguments*wordSize {
		return true
	}
	return slot-tr.step.before.SP()+redZone < largestStack || contains(tr.layout.static, slot)
}

// holdsSound reports whether the call has a copy of word that is not stale, which memcpy or realloc may have copied.
func (tr *trace) holdsSound(word core.Addr) bool {
	for _, p := range tr.slots {
		if p.addr == word && !p.isStale() {
			return true
		}
	}
	return slices.ContainsFunc(tr.keeps, func(k *keptPointer) bool { return k.word == word && k.epoch == tr.epoch })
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
			tr.report(verify.BadRoot, k.slot, func(w *findingWriter) { w.assignedGenerational(k) })
		case inMemory && tr.heap.isGlobalRoot(k.slot):
			delete(tr.kept, k.keptKey)
		default:
			tr.leaveUnrooted(k)
		}
	}
}

func (tr *trace) leaveUnrooted(k *keptPointer) {
	const mostUnrooted = 256
	if k.slot > inLibrary && k.word == k.pointer.block && len(tr.unrooted) < mostUnrooted {
		k.inMalloc = tr.latest != nil && tr.latest.Process().ModuleAt(k.slot) == nil
		tr.unrooted = append(tr.unrooted, k)
	}
	if tr.keptAt[k.site()] {
		return
	}
	tr.keptAt[k.site()] = true
	for i := range tr.functions {
		if f := &tr.functions[i]; f.binding && !f.skipped {
			f.watched, f.forced = max(f.watched, 2), max(f.forced, 2)
		}
	}
	tr.watchAll(tr.t)
}
