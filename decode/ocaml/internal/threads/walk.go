package threads

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/internal/cycle"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// Walk calls visit with each frame of a thread, innermost first, until it
// returns false. An error says why frames are missing or in doubt; the walk
// goes on past damage where it can.
func (r *Stacks) Walk(t Thread, visit func(*Frame) bool) error {
	w := &stackWalker{r: r, visit: visit, running: true, regs: t.Regs}
	if t.Systhread != nil {
		w.saved = t.Systhread.Saved
	}
	switch {
	case r.Bytecode():
		w.bytecodeThread(t)
	case t.ID == 0:
		w.chunks(w.savedChunk())
	default:
		w.nativeThread(r.Unwinder().Top(t.Thread))
	}
	return w.problem
}

// AppendPCs appends a thread's frames, innermost first, without naming them.
func (r *Stacks) AppendPCs(pcs []code.PC, t Thread) ([]code.PC, error) {
	err := r.Walk(t, func(f *Frame) bool {
		pcs = append(pcs, f.Code())
		return true
	})
	return pcs, err
}

// A stackWalker follows one stack. A native stack alternates between runs of C
// frames, which call-frame information describes, and chunks of OCaml frames,
// which the frame tables describe. Each chunk ends at a boundary that leads
// both to the C frames that entered it and to the chunk beyond them, so a C
// frame that cannot be unwound costs only the rest of its run.
type stackWalker struct {
	r       *Stacks
	saved   Saved
	running bool      // a thread's stack, not a continuation's
	regs    core.Regs // of that thread
	visit   func(*Frame) bool

	frame   Frame
	stopped bool
	problem error // the first thing that went wrong

	lastEntry core.Addr // on the system stack: where C last entered this fiber
	lastSP    core.Addr
	descents  int
	fibers    cycle.Check[core.Addr]
}

// emit shows w.frame to the visitor, and reports whether to go on.
func (w *stackWalker) emit() bool {
	w.stopped = w.stopped || !w.visit(&w.frame)
	return !w.stopped
}

func (w *stackWalker) warnf(format string, args ...any) {
	if w.problem == nil || errors.As(w.problem, new(foreignError)) {
		w.problem = fmt.Errorf(format, args...)
	}
}

// CostsRoots reports whether the error of a walk may have hidden OCaml frames.
func CostsRoots(err error) bool { return err != nil && !errors.As(err, new(foreignError)) }

// A foreignError has cost a walk only C frames, and so no roots.
type foreignError struct{ error }

func (w *stackWalker) loseCFrames(err error) {
	if w.problem == nil && err != nil {
		w.problem = foreignError{err}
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
	w.lastSP = sp
	if w.descents > maxDescents {
		w.warnf("the frames near %v form a loop", sp)
		w.stopped = true
	}
	return !w.stopped
}

// A chunk is the start of a run of OCaml frames. The zero chunk is none.
type chunk struct{ pc, sp, gcRegs core.Addr }

func (w *stackWalker) nativeThread(top unwind.Frame) {
	c, lost := w.foreignFrames(top, w.saved.GCRegs)
	if lost {
		c = w.savedChunk()
		if c.sp != 0 {
			w.warnf("%s; the frames after it are where the thread last left OCaml code", w.problem.Error())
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
	if w.r.Multicore() {
		return w.chunkAt(w.r.Peek().Addr(w.saved.CurrentStack+stackSP), w.saved.GCRegs)
	}
	return chunk{w.saved.LastReturn, w.saved.BottomOfStack, w.saved.GCRegs}
}

// chunkAt returns the chunk that OCaml 5 left with sp as its stack pointer.
// There lies the return address, or a frame pointer and then that address.
func (w *stackWalker) chunkAt(sp, gcRegs core.Addr) chunk {
	for _, at := range [...]core.Addr{sp, sp + repr.WordSize} {
		if pc, err := w.r.Process().Word(at); err == nil && w.r.DescriptorAt(core.Addr(pc)) != nil {
			return chunk{core.Addr(pc), at + repr.WordSize, gcRegs}
		}
	}
	return chunk{}
}

// foreignFrames visits the frames from f up to the first that has a
// descriptor, and returns the chunk that starts there. It is lost if it could
// reach neither that nor the outermost frame.
func (w *stackWalker) foreignFrames(f unwind.Frame, gcRegs core.Addr) (c chunk, lost bool) {
	for top := true; f.Interrupted || w.r.DescriptorAt(f.PC) == nil; top = false {
		kind := w.r.CodeKind(f.Site())
		if kind == code.C && !w.progress(f.SP) {
			return chunk{}, false
		}
		caller, err := w.r.Unwinder().Step(&f)
		if kind != code.C {
			caller, err = w.stepUnmapped(&f, kind, caller)
		}
		// Glue that has not called C yet has the values of its caller in registers.
		unmapped := kind == code.OCaml || kind == code.Glue && f.Interrupted && top
		if unmapped {
			gcRegs = 0
		}
		w.frame = Frame{Frame: f, Kind: kind, unmapped: unmapped}
		if !w.emit() || errors.Is(err, unwind.ErrOutermost) {
			return chunk{}, false
		}
		if err != nil {
			w.loseCFrames(err)
			return chunk{}, true
		}
		f = caller
	}
	return chunk{f.PC, f.SP, gcRegs}, false
}

// chunk visits the OCaml frames from c, through parent fibers, up to the
// boundary with C. It returns the C frame there, and the next chunk.
func (w *stackWalker) chunk(c chunk) (entry unwind.Frame, next chunk) {
	var d *code.Descriptor
	w.frame = Frame{}
	for c.sp != 0 {
		if d == nil || d.PC != c.pc { // deep stacks repeat themselves
			d = w.r.DescriptorAt(c.pc)
		}
		if d == nil || d.Size() == 0 {
			if _, err := w.r.FrametableAt(c.pc - 1); err != nil {
				w.warnf("%w", err)
			}
			w.warnf("the stack is damaged at %v: %v is not a return address", c.sp-repr.WordSize, c.pc)
			c = w.search(c.sp)
			continue
		}
		f := &w.frame
		f.PC, f.SP, f.CFA = c.pc, c.sp, c.sp.Add(d.Size())
		f.Kind, f.Handler, f.descriptor, f.gcRegs = code.OCaml, 0, d, c.gcRegs
		switch {
		case !d.Boundary():
			pc, err := w.r.Process().Word(f.CFA - repr.WordSize)
			if err != nil {
				w.warnf("%w", err)
			}
			c = chunk{pc: core.Addr(pc), sp: f.CFA}
			if !w.emit() || err != nil {
				return unwind.Frame{}, chunk{}
			}
		case w.r.StartsFiber(d):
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
	m, f := w.r.Peek(), &w.frame
	link := f.SP + boundaryLink
	if w.r.Multicore() {
		link = m.Addr(link)
		next = w.chunkAt(f.SP+boundarySize, m.Addr(f.SP+boundaryGCRegs))
	} else {
		next = chunk{sp: m.Addr(link), pc: m.Addr(link + 8), gcRegs: m.Addr(link + 16)}
	}
	entry = w.r.entryCaller(m, link)
	f.Kind, f.CFA, w.lastEntry = code.Glue, entry.SP, link
	if m.Err != nil {
		w.warnf("the link back to C at %v: %w", f.SP, m.Err)
	}
	if !w.emit() || m.Err != nil || !w.progress(link) {
		return unwind.Frame{}, chunk{}
	}
	return entry, next
}

// entryCaller returns the C frame that entered OCaml, from the registers that
// caml_start_program saved above its link. Its call-frame information leaves
// most of them out on arm64.
func (r *Stacks) entryCaller(m *cmem.Peeker, link core.Addr) unwind.Frame {
	const ra = -1
	saved, size, sp, order := link+24, int64(56), 7, []int{15, 14, 13, 12, 6, 3, ra}
	switch {
	case r.Process().Arch() == core.ARM64:
		saved, size, sp, order = link+32, 160, 31, []int{29, ra, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28}
	case !r.Multicore():
		saved += 2 * repr.WordSize // padding
	}
	f := unwind.Frame{SP: saved.Add(size)}
	for i, n := range order {
		if v := m.Word(saved.Add(int64(i) * repr.WordSize)); n == ra {
			f.PC = core.Addr(v)
		} else {
			f.Regs.Set(n, v)
		}
	}
	f.Regs.Set(sp, uint64(f.SP))
	return f
}
