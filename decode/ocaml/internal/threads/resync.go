package threads

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// stepUnmapped returns the caller of f, a frame of OCaml or glue code that has
// no descriptor, and corrects f.CFA. Call-frame information gave the caller in
// cfi, but it is wrong in places: in the stubs that call the collector or grow
// the stack, while an exception is raised, and while stacks are switched.
// So each answer has to agree with the frame tables.
func (w *stackWalker) stepUnmapped(f *unwind.Frame, kind code.Kind, cfi unwind.Frame) (unwind.Frame, error) {
	if kind == code.Glue && w.glueMayReturnTo(f, cfi.PC) {
		return cfi, nil
	}
	c := w.callerChunk(f, chunk{pc: cfi.PC, sp: cfi.SP})
	if c.sp == 0 {
		f.CFA = f.SP
		return unwind.Frame{}, fmt.Errorf("the caller of %v was not found", f.PC)
	}
	f.CFA = c.sp
	return unwind.Frame{PC: c.pc, SP: c.sp}, nil
}

// glueMayReturnTo reports whether glue code is expected to have a caller at pc
// that has no descriptor.
func (w *stackWalker) glueMayReturnTo(f *unwind.Frame, pc core.Addr) bool {
	switch w.r.SymbolName(f.Site()) {
	case "caml_call_realloc_stack":
		return w.r.CodeKind(pc) == code.OCaml
	case "caml_start_program", "caml_callback_asm", "caml_callback2_asm", "caml_callback3_asm",
		"caml_callback_exn", "caml_callback2_exn", "caml_callback3_exn", "caml_raise_exception":
		m, ok := w.r.Process().MappingAt(pc)
		return ok && m.Perm&core.Exec != 0 && w.r.CodeKind(pc) == code.C
	}
	return false
}

// callerChunk tries each way to the caller of f, the most certain first.
func (w *stackWalker) callerChunk(f *unwind.Frame, cfi chunk) chunk {
	var guesses []chunk
	if f.Interrupted {
		guesses = append(guesses, w.afterCall(f, f.PC.Add(w.r.CallSize())))
	}
	if !w.growsStack(f) {
		guesses = append(guesses, cfi)
	}
	if f.Interrupted {
		guesses = append(guesses, w.afterCall(f, f.PC))
	}
	if w.r.Process().Arch() == core.ARM64 {
		// A noalloc call pushes two words unannounced, and a prologue announces x30 too early.
		guesses = append(guesses, w.returningTo(cfi.sp+2*repr.WordSize))
		if link, ok := w.r.Register(f, "", "x30"); ok {
			guesses = append(guesses, chunk{pc: link, sp: f.CFA}, chunk{pc: link, sp: f.SP})
		}
	}
	for _, c := range guesses {
		if w.agrees(c) {
			return c
		}
	}
	return w.search(w.ocamlSP(f))
}

// afterCall returns the caller of f if pc is the return address of a direct
// call, whose descriptor then gives the size of f.
func (w *stackWalker) afterCall(f *unwind.Frame, pc core.Addr) chunk {
	const amd64Call = 0xe8
	d := w.r.DescriptorAt(pc)
	if d == nil || d.Boundary() {
		return chunk{}
	}
	if w.r.Process().Arch() == core.AMD64 && byte(w.r.Peek().Word(pc.Add(-w.r.CallSize()))) != amd64Call {
		return chunk{}
	}
	return w.returningTo(f.SP.Add(d.Size()))
}

// growsStack reports whether f is in the stub that OCaml 5 runs when a fiber
// is too small. The stub comes last in its function, and is described as if the
// frame were there, though it runs before the prologue.
func (w *stackWalker) growsStack(f *unwind.Frame) bool {
	if !w.r.Multicore() {
		return false
	}
	const longestStub = 24
	grow, _ := w.r.Symbol("caml_call_realloc_stack")
	m := w.r.Peek()
	// The return address of that call has no descriptor, and only the stub follows a function's last one.
	for pc := f.PC - longestStub/2; pc <= f.PC+longestStub/2; pc++ {
		if w.r.callTarget(m, pc) == grow {
			return len(w.r.Descriptors(min(pc, f.PC)-1, max(pc, f.PC))) == 0
		}
	}
	return false
}

// callTarget returns what the instruction before pc calls, if it is a direct call.
func (r *Stacks) callTarget(m *cmem.Peeker, pc core.Addr) core.Addr {
	operand := m.Int32(pc - 4)
	if r.Process().Arch() == core.ARM64 {
		return (pc - 4).Add(int64(int32(operand<<6) >> 4))
	}
	return pc.Add(int64(operand))
}

// returningTo returns the chunk whose stack pointer is sp.
func (w *stackWalker) returningTo(sp core.Addr) chunk {
	pc, _ := w.r.Process().Word(sp - repr.WordSize)
	return chunk{pc: core.Addr(pc), sp: sp}
}

// agrees reports whether the frame tables lead on from c, for a few frames or
// to a boundary. A return address left over from an earlier call seldom does.
func (w *stackWalker) agrees(c chunk) bool {
	const enough = 3
	for range enough {
		d := w.r.DescriptorAt(c.pc)
		if d == nil {
			return false
		}
		if d.Boundary() {
			return w.r.CodeKind(w.r.Peek().Addr(c.sp+boundaryTrapHandler)) == code.Glue
		}
		c = w.returningTo(c.sp.Add(d.Size()))
	}
	return true
}

// search looks up the stack from sp for a return address that the frame tables agree with.
func (w *stackWalker) search(sp core.Addr) chunk {
	for a := sp; a < sp+maxUnmapped; a += repr.WordSize {
		if c := w.returningTo(a + repr.WordSize); w.agrees(c) {
			return c
		}
	}
	return chunk{}
}

// ocamlSP returns an address in use near the top of the stack of OCaml frames. When OCaml 5
// borrows the system stack to record a backtrace, amd64 keeps the top in a register. Otherwise the
// result is the innermost trap frame.
func (w *stackWalker) ocamlSP(f *unwind.Frame) core.Addr {
	if !w.r.Multicore() || f.SP != w.saved.CStack {
		return f.SP
	}
	if trap, ok := w.r.Register(f, "", "x26"); ok {
		return trap
	}
	keeper := "r13"
	if !w.r.AtLeast(5, 2) {
		keeper = "r10"
	}
	if sp, ok := w.r.Register(f, keeper, ""); ok && w.r.SymbolName(f.Site()) == "caml_raise_exn" {
		return sp
	}
	return w.saved.Trap
}
