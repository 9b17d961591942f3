package rt

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
)

// Walk calls visit with each frame of a thread, innermost first, until it
// returns false. An error says why frames are missing or in doubt; the walk
// goes on past damage where it can.
func (r *Runtime) Walk(t Thread, visit func(*Frame) bool) error {
	w := &stackWalker{r: r, visit: visit, running: true, regs: t.Regs}
	if t.Systhread != nil {
		w.saved = t.Systhread.Saved
	}
	switch {
	case r.bytecode:
		w.bytecodeThread(t)
	case t.ID == 0:
		w.chunks(w.savedChunk())
	default:
		w.nativeThread(r.Unwinder().Top(t.Thread))
	}
	return w.doubt
}

// A stackWalker follows one stack. A native stack alternates between runs of C
// frames, which call-frame information describes, and chunks of OCaml frames,
// which the frame tables describe. Each chunk ends at a boundary that leads
// both to the C frames that entered it and to the chunk beyond them, so a C
// frame that cannot be unwound costs only the rest of its run.
type stackWalker struct {
	r       *Runtime
	saved   Saved
	running bool      // a thread's stack, not a continuation's
	regs    core.Regs // of that thread
	visit   func(*Frame) bool

	frame   Frame
	stopped bool
	doubt   error // the first thing that went wrong

	lastEntry core.Addr // on the system stack: where C last entered this fiber
	lastSP    core.Addr
	descents  int
	fibers    loopCheck
}

// emit shows w.frame to the visitor, and reports whether to go on.
func (w *stackWalker) emit() bool {
	w.stopped = w.stopped || !w.visit(&w.frame)
	return !w.stopped
}

func (w *stackWalker) doubtf(format string, args ...any) {
	if w.doubt == nil || errors.As(w.doubt, new(foreignError)) {
		w.doubt = fmt.Errorf(format, args...)
	}
}

// A foreignError has cost a walk only C frames, and so no roots.
type foreignError struct{ error }

func (w *stackWalker) loseForeign(err error) {
	if w.doubt == nil && err != nil {
		w.doubt = foreignError{err}
	}
}

// maxDescents bounds the moves down the system stack, as out of a signal
// handler's own stack. Every other step moves up, so walks end.
const maxDescents = 64

// progress notes that the walk has reached sp on the system stack.
func (w *stackWalker) progress(sp core.Addr) bool {
	if sp <= w.lastSP {
		w.descents++
	}
	if w.lastSP = sp; w.descents > maxDescents {
		w.doubtf("the frames near %v form a loop", sp)
		w.stopped = true
	}
	return !w.stopped
}

// A chunk is the start of a run of OCaml frames. The zero chunk is none.
type chunk struct{ pc, sp, gcRegs core.Addr }

func (w *stackWalker) nativeThread(top unwind.Frame) {
	c, lost := w.foreignFrames(top, w.saved.GCRegs)
	if lost {
		if c = w.savedChunk(); c.sp != 0 {
			w.doubtf("%s; the frames after it are where the thread last left OCaml code", w.doubt.Error())
		}
	}
	for c.sp != 0 && !w.stopped {
		entry, next := w.chunk(c)
		if entry.PC == 0 {
			return
		}
		c, _ = w.foreignFrames(entry, next.gcRegs)
		c = cmp.Or(c, next)
	}
}

// chunks walks the OCaml frames alone, where there are no registers to start from.
func (w *stackWalker) chunks(c chunk) {
	for c.sp != 0 && !w.stopped {
		_, c = w.chunk(c)
	}
}

// savedChunk returns where the thread last left OCaml code.
func (w *stackWalker) savedChunk() chunk {
	if w.r.multicore() {
		return w.chunkAt(w.r.peek().addr(w.saved.CurrentStack+stackSP), w.saved.GCRegs)
	}
	return chunk{w.saved.LastReturn, w.saved.BottomOfStack, w.saved.GCRegs}
}

// chunkAt returns the chunk that OCaml 5 left with sp as its stack pointer.
// There lies the return address, or a frame pointer and then that address.
func (w *stackWalker) chunkAt(sp, gcRegs core.Addr) chunk {
	for _, at := range [...]core.Addr{sp, sp + wordSize} {
		if pc, err := w.r.proc.Word(at); err == nil && w.r.descriptor(core.Addr(pc)) != nil {
			return chunk{core.Addr(pc), at + wordSize, gcRegs}
		}
	}
	return chunk{}
}

// foreignFrames visits the frames from f up to the first that has a
// descriptor, and returns the chunk that starts there. It is lost if it could
// reach neither that nor the outermost frame.
func (w *stackWalker) foreignFrames(f unwind.Frame, gcRegs core.Addr) (c chunk, lost bool) {
	for top := true; f.Interrupted || w.r.descriptor(f.PC) == nil; top = false {
		kind := w.r.CodeKind(f.Site())
		if kind == CCode && !w.progress(f.SP) {
			return chunk{}, false
		}
		caller, err := w.r.Unwinder().Step(&f)
		if kind != CCode {
			caller, err = w.stepUnmapped(&f, kind, caller)
		}
		// Glue that has not called C yet has the values of its caller in registers.
		unmapped := kind == OCamlCode || kind == GlueCode && f.Interrupted && top
		if unmapped {
			gcRegs = 0
		}
		if w.frame = (Frame{Frame: f, Kind: kind, unmapped: unmapped}); !w.emit() || errors.Is(err, unwind.ErrOutermost) {
			return chunk{}, false
		}
		if err != nil {
			w.loseForeign(err)
			return chunk{}, true
		}
		f = caller
	}
	return chunk{f.PC, f.SP, gcRegs}, false
}

// chunk visits the OCaml frames from c, through parent fibers, up to the
// boundary with C. It returns the C frame there, and the next chunk.
func (w *stackWalker) chunk(c chunk) (entry unwind.Frame, next chunk) {
	var d *descriptor
	for w.frame = (Frame{}); c.sp != 0; {
		if d == nil || d.pc != c.pc { // deep stacks repeat themselves
			d = w.r.descriptor(c.pc)
		}
		if d == nil || d.size() == 0 {
			if _, err := w.r.frametableAt(c.pc - 1); err != nil {
				w.doubtf("%w", err)
			}
			w.doubtf("the stack is damaged at %v: %v is not a return address", c.sp-wordSize, c.pc)
			c = w.search(c.sp)
			continue
		}
		f := &w.frame
		f.PC, f.SP, f.CFA = c.pc, c.sp, c.sp.Add(d.size())
		f.Kind, f.Handler, f.descriptor, f.gcRegs = OCamlCode, 0, d, c.gcRegs
		switch {
		case !d.boundary():
			pc, err := w.r.proc.Word(f.CFA - wordSize)
			if err != nil {
				w.doubtf("%w", err)
			}
			if c = (chunk{pc: core.Addr(pc), sp: f.CFA}); !w.emit() || err != nil {
				return unwind.Frame{}, chunk{}
			}
		case w.startsFiber(d):
			c = w.leaveFiber()
		default:
			return w.leaveCallback()
		}
	}
	return unwind.Frame{}, chunk{}
}

// What lies at the stack pointer of a boundary: a trap frame, then these.
const (
	boundaryTrapHandler = 8
	boundaryLink        = 16 // 5.x: the c_stack_link. 4.x: the next chunk's sp, pc and gc_regs
	boundaryGCRegs      = 24 // 5.x
	boundarySize        = 32 // 5.x
)

// leaveCallback visits the glue frame in w.frame, by which C entered OCaml.
func (w *stackWalker) leaveCallback() (entry unwind.Frame, next chunk) {
	m, f := w.r.peek(), &w.frame
	link := f.SP + boundaryLink
	if w.r.multicore() {
		link = m.addr(link)
		next = w.chunkAt(f.SP+boundarySize, m.addr(f.SP+boundaryGCRegs))
	} else {
		next = chunk{sp: m.addr(link), pc: m.addr(link + 8), gcRegs: m.addr(link + 16)}
	}
	entry = m.entryCaller(link)
	f.Kind, f.CFA, w.lastEntry = GlueCode, entry.SP, link
	if m.err != nil {
		w.doubtf("the link back to C at %v: %w", f.SP, m.err)
	}
	if !w.emit() || m.err != nil || !w.progress(link) {
		return unwind.Frame{}, chunk{}
	}
	return entry, next
}

// entryCaller returns the C frame that entered OCaml, from the registers that
// caml_start_program saved above its link. Its call-frame information leaves
// most of them out on arm64.
func (m *peeker) entryCaller(link core.Addr) unwind.Frame {
	const ra = -1
	saved, size, sp, order := link+24, int64(56), 7, []int{15, 14, 13, 12, 6, 3, ra}
	switch {
	case m.r.proc.Arch() == core.ARM64:
		saved, size, sp, order = link+32, 160, 31, []int{29, ra, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28}
	case !m.r.multicore():
		saved += 2 * wordSize // padding
	}
	f := unwind.Frame{SP: saved.Add(size)}
	for i, n := range order {
		if v := m.word(saved.Add(int64(i) * wordSize)); n == ra {
			f.PC = core.Addr(v)
		} else {
			f.Regs.Set(n, v)
		}
	}
	f.Regs.Set(sp, uint64(f.SP))
	return f
}
