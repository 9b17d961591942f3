package stress

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/check"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// Each method here words one fault. A message starts with a function's name. It
// has no address, so that it is the same in every process that commits the fault.

func (w *findingWriter) pointerInto(p *pointer) string { return "a pointer into " + w.name(p) }

func (w *findingWriter) heldAcross(p *pointer, use string) {
	s := p.stale
	v, at, named := w.findVariable(&s.callStack, func(v check.Variable) int {
		switch {
		case s.roots[v.Slot]:
			return 0
		case v.Slot == s.slot && v.Slot != 0:
			return 4
		case v.Pointer && v.Word == s.addr: // and not the value that it was taken from, which may have a root
			return 3
		}
		return match(v, s.addr, s.block)
	})
	subject := p.origin
	if named {
		w.Variable, subject = v.Name, v.Name
	} else {
		at = w.liveLocation(&s.callStack)
		w.Variable = w.parameter(s.entry, p.origin)
		subject = cmp.Or(w.Variable, subject)
	}
	inner := v.Pointer || s.addr != s.block
	if inner && !named {
		subject = "a pointer into " + subject
	}
	w.blame(at)
	call := check.CName(s.callee)
	if within := w.locate(s.site()); within.Function != at.Function {
		call += within.after(at)
	}
	w.Message = fmt.Sprintf("%v holds %s with no root across a call of %s, and then %s%s", at, subject, call, use, w.now().after(at))
	switch {
	case s.effect&(releases|acquires) != 0:
		w.Cause = "Once the runtime lock is released, another thread can run the collector, which moves the block."
	case s.effect&allocates != 0:
		w.Cause = "An allocation can run the collector, which moves the block and updates only the roots."
	default:
		w.Cause = "That call can run OCaml code or allocate, so the collector can move the block, and it updates only the roots."
	}
	switch {
	case s.effect&(releases|acquires) != 0 && (inner || w.trace.lock == released):
		w.Fix = "Copy what is needed to C's memory before releasing the lock, or keep the data in a Bigarray."
	case inner:
		w.Fix = "Register the value with CAMLparam or CAMLlocal, and take the pointer from it again after the call."
	case named:
		w.Fix = fmt.Sprintf("Register %s with CAMLparam or CAMLlocal, and leave by CAMLreturn.", v.Name)
	case w.Variable != "":
		w.Fix = fmt.Sprintf("Register %s with CAMLparam, and leave by CAMLreturn. If it has a root, read it only after the call.", w.Variable)
	default:
		w.Fix = "Register it with CAMLparam or CAMLlocal. A temporary in an expression has no root: give each call that allocates a statement of its own."
	}
}

func (w *findingWriter) readLate(p *pointer, callee string) {
	w.Message = fmt.Sprintf("%v passes %s to %s, which allocates before it reads", w.now(), w.pointerInto(p), callee)
	w.Cause = "The allocation can run the collector, which moves the block that is about to be copied."
	w.Fix = "Register the value, allocate with caml_alloc_string and then memcpy from it. To raise, use caml_failwith_value or caml_invalid_argument_value."
}

// keptIn returns words for where a pointer was kept, and sets Variable.
func (w *findingWriter) keptIn(k *keptPointer) string {
	if k.slot == inLibrary {
		v, _, _ := w.findVariable(&k.callStack, func(v check.Variable) int { return match(v, k.word, 0) })
		w.Variable = v.Name
		return "C's memory, by passing it to " + k.callee
	}
	if symbol, ok := w.rt.Process().SymbolAt(k.addr); ok && uint64(k.addr-symbol.Addr) < symbol.Size {
		w.Variable = check.GlobalName(symbol, k.addr)
		return "the C global " + w.Variable
	}
	memory := "malloc's memory"
	if k.slot == inOpaqueBlock {
		memory = "a custom or abstract block"
	} else if w.rt.Process().ModuleAt(k.addr) != nil {
		memory = "a C global"
	}
	for _, v := range w.variables(&k.callStack, k.frames[len(k.frames)-1]) {
		if v.Slot == k.addr {
			w.Variable = v.Name
			return v.Name + ", in " + memory
		}
	}
	return memory
}

func (w *findingWriter) keptWithoutRoot(k *keptPointer, use string) {
	at := w.locate(k.site())
	w.blame(at)
	what := "a value"
	switch {
	case k.closure:
		what = "a closure"
	case k.word != k.pointer.block:
		what = "a pointer into the heap"
	}
	w.Message = fmt.Sprintf("%v keeps %s with no root in %s; later %v %s", at, what, w.keptIn(k), w.now(), use)
	w.Cause = "The collector can move or free the block in between, and does not know of this copy."
	w.Fix = "Keep the value in a C variable or in malloc's memory, and call caml_register_generational_global_root on its address. " +
		"Assign it with caml_modify_generational_global_root, and remove the root before its memory goes."
	if k.word != k.pointer.block {
		w.Fix = "Keep a copy of the data, or use a Bigarray, whose data does not move."
	}
}

func (w *findingWriter) assignedGenerational(k *keptPointer) {
	at := w.locate(k.site())
	w.blame(at)
	w.Message = fmt.Sprintf("%v assigns a young value directly to a generational root, %s", at, w.keptIn(k))
	w.Cause = "The runtime believes that the root still holds an old value, so the next minor collection will not update it."
	w.Fix = "Assign it with caml_modify_generational_global_root."
}

func (w *findingWriter) missingBarrier(block *pointer, slot core.Addr, callee string) {
	how := "with no write barrier"
	if callee != "" {
		how = "through " + callee + ", " + how
	}
	name := w.name(toBlock(block.block, block.origin))
	w.Message = fmt.Sprintf("%v stores a pointer in field %d of %s %s", w.now(), (slot-block.block)/wordSize, name, how)
	w.Cause = "Field(b, i) = v is safe only in a block from the latest small allocation. Any other can be old, and the collector then misses the pointer."
	w.Fix = "Use Store_field or caml_modify, or caml_initialize in a block fresh from caml_alloc_shr."
}

func (w *findingWriter) unfilled(b *unfilledBlock, field int, when string) {
	name, at := w.name(toBlock(b.addr, "the block")), w.locate(b.site)
	w.Message = fmt.Sprintf("%v %s while field %d of %s, from %s%s, is unset", w.now(), when, field, name, b.allocator, at.after(w.now()))
	w.Cause = b.allocator + " leaves the fields as it finds them, and the collector takes them for values."
	w.Fix = "Set every field before anything else allocates, or use caml_alloc and Store_field."
}

func (w *findingWriter) overrun(p *pointer, block repr.Block, verb string, offset core.Addr) {
	name := w.name(toBlock(block.Addr, p.origin))
	if block.Tag().Scanned() {
		w.Message = fmt.Sprintf("%v %s field %d of %s, which has %s", w.now(), verb, offset/wordSize, name, value.Plural(block.Wosize(), "field"))
		w.Fix = "Allocate as many fields as are used, and compare the indices with the OCaml type."
	} else {
		w.Message = fmt.Sprintf("%v %s at byte %d of %s, past the end of its %s", w.now(), verb, offset, name, value.Plural(block.Wosize()*wordSize, "byte"))
		w.Fix = "Check the length against the size allocated. caml_alloc counts words, and caml_alloc_string and caml_alloc_custom count bytes."
	}
	w.Cause = "The next block's header lies there."
}

func (w *findingWriter) pastTheEnd(block *pointer, g *guard, callee string) {
	size := g.block.Wosize()*wordSize - len(g.padding)
	w.Message = fmt.Sprintf("%v writes past the end of %s, which has %s", w.now(), w.name(block), value.Plural(size, "byte"))
	if callee != "" {
		w.Message += ", through " + callee
	}
	w.Cause = "After a block comes the next one's header, and after a string's bytes comes the padding that gives its length."
	w.Fix = "Allocate for the whole length, and write no more than that."
}

func (w *findingWriter) plainReturn() {
	// The function's last instructions belong to its closing brace, and those before them to the return statement.
	at := w.now()
	for _, pc := range slices.Backward(w.trace.recent) {
		if earlier := w.locate(pc); earlier.Function == at.Function && earlier.Line < at.Line {
			at = earlier
			break
		}
	}
	w.blame(at)
	w.Message = fmt.Sprintf("%v returns with its local roots still registered", at)
	w.Cause = "It uses CAMLparam or CAMLlocal and leaves by a plain return, so the collector will read a frame that is gone."
	w.Fix = "Leave by CAMLreturn, CAMLreturnT or CAMLreturn0 on every path."
}

func (w *findingWriter) withoutLock(act string) {
	w.Message = fmt.Sprintf("%v %s without the runtime lock", w.now(), act)
	if g := w.trace.collected; g != nil && g.effect&releases != 0 {
		w.Message += ", which it released" + w.liveLocation(&g.callStack).after(w.now())
	}
	w.Cause, w.Fix = check.CauseNoLock, check.FixNoLock
}

func (w *findingWriter) returnWithoutLock() {
	w.withoutLock("returns to OCaml")
	w.Fix = "Call caml_acquire_runtime_system on every path."
}

func (w *findingWriter) acquiredTwice() {
	w.Message = fmt.Sprintf("%v calls caml_acquire_runtime_system while it holds the runtime lock", w.now())
	w.Cause = "The lock is not recursive, so with threads or domains this waits for ever."
	w.Fix = "Acquire it only after caml_release_runtime_system, or on a thread that C started."
}

func (w *findingWriter) unregistered(callee string) {
	w.Message = fmt.Sprintf("%v calls %s on a thread that the runtime does not know", w.now(), check.CName(callee))
	w.Cause, w.Fix = check.CauseUnregistered, check.FixUnregistered
}

func (w *findingWriter) inNoalloc(callee string, does effect) {
	act := "allocate"
	switch {
	case does&raises != 0:
		act = "raise"
	case does&releases != 0:
		act = "release the runtime lock"
	case does&callsBack != 0:
		act = "run OCaml code"
	}
	w.Message = fmt.Sprintf("%v calls %s, but %s is declared [@@noalloc] and may not %s", w.now(), check.CName(callee), cmp.Or(w.Stub, "the stub"), act)
	w.Cause = "A [@@noalloc] call does not save the allocation pointer or describe the caller's frame to the runtime."
	w.Fix = "Remove [@@noalloc] from the external declaration."
}

func (w *findingWriter) wrongResult(external cmi.External, m check.Mismatch) {
	at := w.locations(w.trace.frames[0].regs.PC)[0]
	w.blame(at)
	w.Message = fmt.Sprintf("%v returns %s, where its type is %v", at, m.Found, m.Type)
	if m.Path != "" {
		w.Message = fmt.Sprintf("%v returns a value in which %s has the type %v, but is %s", at, m.Path, m.Type, m.Found)
	}
	w.Evidence = []string{fmt.Sprintf("it is declared as external %s : %v", external.Name, external.Type)}
	w.Cause = "The stub builds a value that is not of the type in its declaration."
	w.Fix = "Compare its tags, sizes and order of fields with the type. Integers need Val_long, and the floats of an array or an all-float record are unboxed."
}
