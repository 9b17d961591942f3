package rt

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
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
				if last = len(native); first < 0 {
					first = last
				}
			}
			native = append(native, f)
			w.loseForeign(err)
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
		if w.frame = (Frame{Frame: f, unmapped: running}); !w.emit() {
			return
		}
	}
	w.vmFrames(&s, false)
}

func (r *Runtime) isInterpreter(f *unwind.Frame) bool {
	name := r.symbolName(f.Site())
	return name == "caml_bytecode_interpreter" || name == "caml_interprete" && !r.AtLeast(5, 3)
}

func (r *Runtime) savedVMStack(saved *Saved) vmStack {
	if !r.multicore() {
		return vmStack{sp: saved.SP, high: saved.StackHigh}
	}
	return r.vmFiber(saved.CurrentStack)
}

// couldHold reports whether sp may be a later stack pointer of s.
func (s vmStack) couldHold(r *Runtime, sp core.Addr) bool {
	m, ok := r.proc.MappingAt(s.high - wordSize)
	return ok && m.Start <= sp && sp <= s.high
}

func (r *Runtime) vmFiber(stack core.Addr) vmStack {
	m := r.peek()
	return vmStack{sp: m.addr(stack + stackSP), high: m.addr(stack + stackHandler)}
}

func (w *stackWalker) bytecodeFibers(stack core.Addr) {
	s := w.r.vmFiber(stack)
	w.vmFrames(&s, false)
}

// maxVMStack is above the size that the interpreter lets a stack grow to.
const maxVMStack = 1 << 36

// takeRegisters starts s from the interpreter's registers if the saved stack
// pointer is stale, as it is except during a primitive or a collection. With
// GCC, the interpreter's source says which registers those are.
func (w *stackWalker) takeRegisters(s *vmStack, f *unwind.Frame) bool {
	sp, _ := w.r.register(f, "r14", "x20")
	pc, _ := w.r.register(f, "r15", "x19")
	if !s.couldHold(w.r, sp) || !w.r.isBytecode(pc) {
		if f.Interrupted && s.high != 0 {
			w.doubtf("the interpreter's registers were not found, so the OCaml frames may be out of date")
		}
		return false
	}
	if !f.Interrupted && w.r.savedAt(s.sp, pc) {
		return false
	}
	if !f.Interrupted && !w.r.AtLeast(4, 10) && sp-s.sp <= 2*wordSize {
		sp = s.sp // these releases save the stack pointer, but no code pointer
	}
	s.sp, s.pc = sp, pc
	return true
}

// savedAt reports whether the state that the interpreter saved at sp is that of
// the instruction at pc. The C compiler may keep either register a step behind.
func (r *Runtime) savedAt(sp, pc core.Addr) bool {
	const step = 2 * opcodeSize
	for i := range core.Addr(3) {
		if saved := r.peek().addr(sp + (i+1)*wordSize); saved+step-pc <= 2*step {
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
			w.doubtf("the interpreter's stack pointer %v is outside its stack", s.sp)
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
	m, top := w.r.peek(), s.sp
	w.frame = Frame{Kind: ByteCode, stackHigh: s.high}
	f := &w.frame
	f.PC, f.SP, f.Interrupted = s.pc, top, s.pc != 0
	s.pc = 0
	for ; s.sp < s.high && !w.stopped; s.sp += wordSize {
		word := m.addr(s.sp)
		switch {
		case m.err != nil:
			w.doubtf("%w", m.err)
			s.sp = s.high - wordSize
		case w.r.isBytecode(word):
			// The state saved for a primitive or a collection ends with a bare code pointer.
			bare := f.PC == 0 && s.sp > top && s.sp < top+returnWords*wordSize
			if !bare && w.r.isTrapLink(s.sp+wordSize, m.addr(s.sp+wordSize), s.high) {
				continue
			}
			if f.CFA = s.sp; f.PC != 0 {
				w.emit()
				f.SP = s.sp
			}
			f.PC, f.Interrupted = word, false
		case w.r.isCallbackReturn(s.sp, word):
			s.sp += returnWords * wordSize
			if !w.r.AtLeast(5, 3) {
				s.sp += wordSize // the closure
			}
			f.CFA = s.sp
			w.emit()
			return false
		}
	}
	if f.CFA = s.high; w.r.multicore() && !repr.Word(m.word(s.high)).IsInt() {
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
func (r *Runtime) isTrapLink(a, word, high core.Addr) bool {
	return repr.Word(word).IsInt() || !r.AtLeast(4, 12) && a < word && word <= high
}

// isCallbackReturn reports whether the word at a is the return address that
// caml_callbackN_exn pushes, into a few instructions that the runtime owns.
func (r *Runtime) isCallbackReturn(a, word core.Addr) bool {
	const unit = 1
	if word%opcodeSize != 0 {
		return false
	}
	m := r.peek()
	if m.word(a+wordSize) != unit || m.word(a+2*wordSize) != unit {
		return false
	}
	if !r.AtLeast(5, 3) { // ACC n+3; APPLY n; then POP 1
		return m.int32(word-3*opcodeSize) == m.int32(word-opcodeSize)+3 && m.int32(word+opcodeSize) == 1
	}
	// The only values among the runtime's variables are atoms.
	const atomHeader = 0x300
	return r.proc.ModuleAt(word) != nil && m.word(word-wordSize)&^0xff != atomHeader
}

// isControlWord reports whether the word at a on the interpreter's stack is no value.
func (r *Runtime) isControlWord(a, word, high core.Addr) bool {
	if repr.Word(word).IsInt() {
		return false
	}
	return r.isBytecode(word) || r.isCallbackReturn(a, word) || r.isTrapLink(a, word, high)
}
