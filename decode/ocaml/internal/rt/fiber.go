package rt

import (
	"fmt"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// Offsets in OCaml 5's stack_info and stack_handler.
const (
	stackSP      = 0
	stackHandler = 16

	handlerParent = 24
)

// WalkFiber is [Runtime.Walk] for the fibers that a continuation holds. One
// that has been resumed has no frames.
func (r *Runtime) WalkFiber(cont core.Addr, visit func(*Frame) bool) error {
	stack, err := r.contStack(cont)
	if err != nil || stack == 0 {
		return err
	}
	w, ok := r.stacks.walkers.Get().(*stackWalker)
	if !ok {
		w = new(stackWalker)
	}
	defer r.stacks.walkers.Put(w)
	*w = stackWalker{r: r, visit: visit}
	if r.bytecode {
		w.bytecodeFibers(stack)
	} else {
		w.chunks(w.enterFiber(stack))
	}
	return w.doubt
}

// FiberRoots calls visit with each slot of the fibers that a continuation holds.
func (r *Runtime) FiberRoots(cont core.Addr, visit func(Slot) bool) error {
	return r.WalkFiber(cont, func(f *Frame) bool { return r.eachSlot(f, visit) })
}

// FiberBytes returns the size of the stacks that a continuation holds, which
// lie outside the heap.
func (r *Runtime) FiberBytes(cont core.Addr) int64 {
	const handlerSize, largest = 32, 1 << 40
	stack, _ := r.contStack(cont)
	var size int64
	var check loopCheck
	for m := r.peek(); stack != 0 && !check.repeats(stack); {
		handler := m.addr(stack + stackHandler)
		parent := m.addr(handler + handlerParent)
		if m.err != nil || handler-stack > largest {
			break
		}
		size, stack = size+int64(handler-stack)+handlerSize, parent
	}
	return size
}

// IsParked reports whether a continuation has not been resumed yet.
func (r *Runtime) IsParked(cont core.Addr) bool {
	stack, _ := r.contStack(cont)
	return stack != 0
}

// contStack returns the first stack_info of a continuation, or 0 once it is resumed.
func (r *Runtime) contStack(cont core.Addr) (core.Addr, error) {
	w, err := r.proc.Word(cont)
	if err == nil && !repr.Word(w).IsInt() {
		err = fmt.Errorf("the continuation at %v is damaged", cont)
	}
	if err != nil {
		return 0, err
	}
	return core.Addr(w - 1), nil
}

// enterFiber returns the chunk at the top of a suspended fiber.
func (w *stackWalker) enterFiber(stack core.Addr) chunk {
	c := w.chunkAt(w.r.peek().addr(stack+stackSP), 0)
	if c.sp == 0 {
		w.doubtf("the fiber at %v is missing or damaged", stack)
	}
	return c
}

// startsFiber tells the two boundaries of OCaml 5 apart: that of caml_runstack
// follows that of caml_start_program in the assembly code.
func (w *stackWalker) startsFiber(d *descriptor) bool {
	start, _ := w.r.stacks.runstack.get(func() (core.Addr, error) { return w.r.symbol("caml_runstack") })
	return start != 0 && d.pc > start
}

// leaveFiber visits the glue frame in w.frame, the outermost of its fiber, and
// returns the chunk at the top of the parent.
func (w *stackWalker) leaveFiber() chunk {
	f := &w.frame
	f.Kind, f.CFA, f.Handler = GlueCode, f.SP+boundarySize, f.SP+boundarySize
	if !w.emit() {
		return chunk{}
	}
	if parent := w.parent(f.Handler); parent != 0 {
		return w.enterFiber(parent)
	}
	return chunk{}
}

// parent returns the stack_info of the fiber that started or resumed the one
// with this handler, or 0.
func (w *stackWalker) parent(handler core.Addr) core.Addr {
	parent, err := w.r.proc.Word(handler + handlerParent)
	entry := w.lastEntry
	w.lastEntry = 0
	switch {
	case err != nil:
		w.doubtf("%w", err)
	case w.fibers.repeats(handler):
		w.doubtf("the fibers at %v form a loop", handler)
	case parent == 0 && w.running:
		if parent := w.hiddenParent(entry); parent != 0 {
			return parent
		}
		w.doubtf("the running fiber was being detached from its parent")
	default:
		return core.Addr(parent)
	}
	return 0
}

// hiddenParent finds the parent of a fiber that is in a callback. So that no
// effect crosses C frames, caml_callback moves the link to the parent into a
// continuation, which is its last local root.
func (w *stackWalker) hiddenParent(entry core.Addr) core.Addr {
	const firstTable = 24
	if entry == 0 && strings.HasPrefix(w.r.symbolName(w.regs.PC), "caml_callback") {
		if stack := w.parentInHand(); stack != 0 {
			return stack
		}
	}
	m := w.r.peek()
	for block := range m.list(w.saved.LocalRoots, 0) {
		if block >= entry {
			return w.r.stackIn(m.addr(m.addr(block + firstTable)))
		}
	}
	return 0
}

// parentInHand finds that continuation in the few instructions before it becomes
// a root and after it stops being one.
func (w *stackWalker) parentInHand() core.Addr {
	const frameWords = 16
	for _, word := range w.regs.GP {
		if stack := w.r.stackIn(core.Addr(word)); stack != 0 {
			return stack
		}
	}
	for i := range core.Addr(frameWords) {
		if stack := w.r.stackIn(w.r.peek().addr(w.regs.SP + i*wordSize)); stack != 0 {
			return stack
		}
	}
	return 0
}

// stackIn returns the fiber in cont, or 0 if that is no continuation.
func (r *Runtime) stackIn(cont core.Addr) core.Addr {
	h := repr.Header(r.peek().word(cont - wordSize))
	if cont%wordSize != 0 || h.Tag() != repr.ContTag || !r.reader.Possible(h) {
		return 0
	}
	stack, _ := r.contStack(cont)
	return stack
}

// A loopCheck notices, by Brent's method, that a sequence has come round.
type loopCheck struct {
	landmark core.Addr
	steps    int
}

func (c *loopCheck) repeats(a core.Addr) bool {
	if a == c.landmark {
		return true
	}
	if c.steps++; c.steps&(c.steps-1) == 0 {
		c.landmark = a
	}
	return false
}
