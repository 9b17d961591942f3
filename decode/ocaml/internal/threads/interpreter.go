package threads

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/bytecode"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A vmStack is what is left to walk of one stack of the interpreter. It holds
// values, and among them the return addresses that mark off its frames.
type vmStack struct {
	sp, high core.Addr
	pc       core.Addr // if the interpreter is running: the code that owns the top
}

// bytecodeThread visits the C frames of a thread, and before each activation
// of the interpreter the OCaml frames that it runs.
func (w *stackWalker) bytecodeThread(t Thread) {
	var native []unwind.Frame
	first, last := -1, -1
	if t.ID != 0 {
		for f, err := range w.r.Unwinder().Frames(t.Thread) {
			if w.r.isInterpreter(&f) {
				last = len(native)
				if first < 0 {
					first = last
				}
			}
			native = append(native, f)
			w.loseCFrames(err)
		}
	}
	s := w.r.savedVMStack(&w.saved)
	for i, f := range native {
		running := false
		if w.r.isInterpreter(&f) {
			running = i == first && w.takeRegisters(&s, &f)
			w.vmFrames(&s, i != last)
			w.lastEntry = f.SP
		}
		w.frame = Frame{Frame: f, unmapped: running}
		if !w.emit() {
			return
		}
	}
	w.vmFrames(&s, false)
}

func (r *Stacks) isInterpreter(f *unwind.Frame) bool {
	name := r.functionOf(f)
	return name == "caml_bytecode_interpreter" || name == "caml_interprete" && !r.AtLeast(5, 3)
}

func (r *Stacks) savedVMStack(saved *Saved) vmStack {
	if !r.Multicore() {
		return vmStack{sp: saved.SP, high: saved.StackHigh}
	}
	return r.vmFiber(saved.CurrentStack)
}

// couldHold reports whether sp may be a later stack pointer of s.
func (s vmStack) couldHold(r *Stacks, sp core.Addr) bool {
	m, ok := r.Process().MappingAt(s.high - repr.WordSize)
	return ok && m.Start <= sp && sp <= s.high
}

func (r *Stacks) vmFiber(stack core.Addr) vmStack {
	m := r.Peek()
	return vmStack{sp: m.Addr(stack + stackSP), high: m.Addr(stack + stackHandler)}
}

// maxVMStack is above the size that the interpreter lets a stack grow to.
const maxVMStack = 1 << 36

// takeRegisters starts s from the interpreter's registers if the saved stack
// pointer is stale, as it is except during a primitive or a collection. With
// GCC, the interpreter's source says which registers those are.
func (w *stackWalker) takeRegisters(s *vmStack, f *unwind.Frame) bool {
	sp, _ := w.r.Register(f, "r14", "x20")
	pc, _ := w.r.Register(f, "r15", "x19")
	if !s.couldHold(w.r, sp) || !w.r.IsBytecode(pc) {
		if f.Interrupted && s.high != 0 {
			w.warnf("the interpreter's registers were not found, so the OCaml frames may be out of date")
		}
		return false
	}
	if !f.Interrupted && w.r.savedAt(s.sp, pc) {
		return false
	}
	if !f.Interrupted && !w.r.AtLeast(4, 10) && sp-s.sp <= 2*repr.WordSize {
		sp = s.sp // these releases save the stack pointer, but no code pointer
	}
	s.sp, s.pc = sp, pc
	return true
}

// savedAt reports whether the state that the interpreter saved at sp is that of
// the instruction at pc. The C compiler may keep either register a step behind.
func (r *Stacks) savedAt(sp, pc core.Addr) bool {
	const step = 2 * bytecode.OpcodeSize
	for i := range core.Addr(3) {
		if saved := r.Peek().Addr(sp + (i+1)*repr.WordSize); saved+step-pc <= 2*step {
			return true
		}
	}
	return false
}

// vmFrames visits the frames of s and of its parent fibers; if toCallback,
// only as far as a call from C.
func (w *stackWalker) vmFrames(s *vmStack, toCallback bool) {
	for s.sp != 0 && !w.stopped {
		if s.high-s.sp > maxVMStack {
			w.warnf("the interpreter's stack pointer %v is outside its stack", s.sp)
			break
		}
		switch atEnd := w.vmChunk(s); {
		case !atEnd && toCallback:
			return
		case atEnd && w.frame.Handler == 0:
			*s = vmStack{}
		case atEnd:
			*s = w.r.vmFiber(w.parent(s.high))
		}
	}
}

// vmChunk visits frames up to the end of the stack, or to a call from C.
// A frame runs from its own code pointer to the next one.
func (w *stackWalker) vmChunk(s *vmStack) (atEnd bool) {
	const returnWords = 3 // code pointer, environment, extra arguments
	m, top := w.r.Peek(), s.sp
	w.frame = Frame{Kind: code.Bytecode, stackHigh: s.high}
	f := &w.frame
	f.PC, f.SP, f.Interrupted = s.pc, top, s.pc != 0
	s.pc = 0
	for ; s.sp < s.high && !w.stopped; s.sp += repr.WordSize {
		word := m.Addr(s.sp)
		switch {
		case m.Err != nil:
			w.warnf("%w", m.Err)
			s.sp = s.high - repr.WordSize
		case w.r.IsBytecode(word):
			// The state saved for a primitive or a collection ends with a bare code pointer.
			bare := f.PC == 0 && s.sp > top && s.sp < top+returnWords*repr.WordSize
			if !bare && w.r.isTrapLink(s.sp+repr.WordSize, m.Addr(s.sp+repr.WordSize), s.high) {
				continue
			}
			f.CFA = s.sp
			if f.PC != 0 {
				w.emit()
				f.SP = s.sp
			}
			f.PC, f.Interrupted = word, false
		case w.r.isCallbackReturn(s.sp, word):
			s.sp += returnWords * repr.WordSize
			if !w.r.AtLeast(5, 3) {
				s.sp += repr.WordSize // the closure
			}
			f.CFA = s.sp
			w.emit()
			return false
		}
	}
	f.CFA = s.high
	if w.r.Multicore() && !repr.Word(m.Word(s.high)).IsInt() {
		f.Handler = s.high
	}
	if f.PC != 0 || f.SP < f.CFA {
		w.emit()
	}
	return true
}

// isTrapLink reports whether the word at a, which follows a code pointer, links
// trap frames. After a return address comes a closure instead. The link is an
// integer from 4.12, and before that an address further up the stack.
func (r *Stacks) isTrapLink(a, word, high core.Addr) bool {
	return repr.Word(word).IsInt() || !r.AtLeast(4, 12) && a < word && word <= high
}

// isCallbackReturn reports whether the word at a is the return address that
// caml_callbackN_exn pushes, into a few instructions that the runtime owns.
func (r *Stacks) isCallbackReturn(a, word core.Addr) bool {
	const unit = 1
	if word%bytecode.OpcodeSize != 0 {
		return false
	}
	m := r.Peek()
	if m.Word(a+repr.WordSize) != unit || m.Word(a+2*repr.WordSize) != unit {
		return false
	}
	if !r.AtLeast(5, 3) { // ACC n+3; APPLY n; then POP 1
		return m.Int32(word-3*bytecode.OpcodeSize) == m.Int32(word-bytecode.OpcodeSize)+3 && m.Int32(word+bytecode.OpcodeSize) == 1
	}
	// The only values among the runtime's variables are atoms.
	const atomHeader = 0x300
	return r.Process().ModuleAt(word) != nil && m.Word(word-repr.WordSize)&^0xff != atomHeader
}

// isControlWord reports whether the word at a on the interpreter's stack is no value.
func (r *Stacks) isControlWord(a, word, high core.Addr) bool {
	if repr.Word(word).IsInt() {
		return false
	}
	return r.IsBytecode(word) || r.isCallbackReturn(a, word) || r.isTrapLink(a, word, high)
}
