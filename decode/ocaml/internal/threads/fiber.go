package threads

import (
	"fmt"
	"iter"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/cycle"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// Offsets in OCaml 5's stack_info and stack_handler.
const (
	stackSP      = 0
	stackTrap    = 8
	stackHandler = 16

	handlerParent = 24
	handlerSize   = 32
)

// WalkFiber is [Stacks.Walk] for the fibers that a continuation holds. One
// that has been resumed has no frames.
func (r *Stacks) WalkFiber(cont core.Addr, visit func(*Frame) bool) error {
	stack, err := r.contStack(cont)
	if err != nil || stack == 0 {
		return err
	}
	return r.WalkStack(stack, visit)
}

// WalkStack is [Stacks.Walk] for a suspended fiber, given by its stack_info, and its parents.
func (r *Stacks) WalkStack(stack core.Addr, visit func(*Frame) bool) error {
	w, ok := r.walkers.Get().(*stackWalker)
	if !ok {
		w = new(stackWalker)
	}
	defer r.walkers.Put(w)
	*w = stackWalker{r: r, visit: visit}
	if r.Bytecode() {
		s := r.vmFiber(stack)
		w.vmFrames(&s, false)
	} else {
		w.chunks(w.enterFiber(stack))
	}
	return w.problem
}

// FiberRoots calls visit with each slot of the fibers that a continuation holds.
func (r *Stacks) FiberRoots(cont core.Addr, visit func(Slot) bool) error {
	return r.WalkFiber(cont, func(f *Frame) bool { return r.EachSlot(f, visit) })
}

// FiberBytes returns the size of the stacks that a continuation holds, which
// lie outside the heap.
func (r *Stacks) FiberBytes(cont core.Addr) int64 {
	var size int64
	for start, end := range r.FiberStacks(r.FirstStack(cont)) {
		size += int64(end - start)
	}
	return size
}

// FiberStacks yields where a fiber's stack starts and ends, and then those of its parents.
func (r *Stacks) FiberStacks(stack core.Addr) iter.Seq2[core.Addr, core.Addr] {
	const largest = 1 << 40
	return func(yield func(start, end core.Addr) bool) {
		var check cycle.Check[core.Addr]
		for m := r.Peek(); stack != 0 && !check.Repeats(stack); {
			handler := m.Addr(stack + stackHandler)
			parent := m.Addr(handler + handlerParent)
			if m.Err != nil || handler-stack > largest || !yield(stack, handler+handlerSize) {
				return
			}
			stack = parent
		}
	}
}

// FirstStack returns the first stack_info of a continuation, or 0 if it is resumed or damaged.
func (r *Stacks) FirstStack(cont core.Addr) core.Addr {
	stack, _ := r.contStack(cont)
	return stack
}

// StackIn reports whether an allocation of some size at a has the form of a fiber's stack,
// and whether that is suspended. The runtime keeps stacks whose fibers have ended for reuse.
func (r *Stacks) StackIn(a core.Addr, size int64) (isStack, suspended bool) {
	const slack = 48 // what alignment and malloc add
	m := r.Peek()
	handler, end := m.Addr(a+stackHandler), a.Add(size)
	if handler%(2*repr.WordSize) != 0 || end-handler < handlerSize || end-handler > handlerSize+slack || handler <= a+stackHandler {
		return false, false
	}
	within := func(p core.Addr) bool { return p > a && p <= handler }
	if !within(m.Addr(a + stackSP)) {
		return false, false
	}
	// In an ended fiber, the field for the innermost trap links the stacks that are kept.
	// The interpreter leaves that field empty while a fiber runs.
	trap := m.Addr(a + stackTrap)
	return true, within(trap) || r.Bytecode() && trap == 0
}

// IsParked reports whether a continuation has not been resumed yet.
func (r *Stacks) IsParked(cont core.Addr) bool { return r.FirstStack(cont) != 0 }

// contStack returns the first stack_info of a continuation, or 0 once it is resumed.
func (r *Stacks) contStack(cont core.Addr) (core.Addr, error) {
	w, err := r.Process().Word(cont)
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
	c := w.chunkAt(w.r.Peek().Addr(stack+stackSP), 0)
	if c.sp == 0 {
		w.warnf("the fiber at %v is missing or damaged", stack)
	}
	return c
}

// leaveFiber visits the glue frame in w.frame, the outermost of its fiber, and
// returns the chunk at the top of the parent.
func (w *stackWalker) leaveFiber() chunk {
	f := &w.frame
	f.Kind, f.CFA, f.Handler = code.Glue, f.SP+boundarySize, f.SP+boundarySize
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
	parent, err := w.r.Process().Word(handler + handlerParent)
	entry := w.lastEntry
	w.lastEntry = 0
	switch {
	case err != nil:
		w.warnf("%w", err)
	case w.fibers.Repeats(handler):
		w.warnf("the fibers at %v form a loop", handler)
	case parent == 0 && w.running:
		if parent := w.hiddenParent(entry); parent != 0 {
			return parent
		}
		w.warnf("the running fiber was being detached from its parent")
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
	if entry == 0 && strings.HasPrefix(w.r.SymbolName(w.regs.PC), "caml_callback") {
		if stack := w.unrootedParent(); stack != 0 {
			return stack
		}
	}
	m := w.r.Peek()
	for block := range m.List(w.saved.LocalRoots, 0) {
		if block >= entry {
			return w.r.stackIn(m.Addr(m.Addr(block + firstTable)))
		}
	}
	return 0
}

// unrootedParent finds that continuation in the few instructions before it becomes
// a root and after it stops being one.
func (w *stackWalker) unrootedParent() core.Addr {
	const frameWords = 16
	for _, word := range w.regs.GP {
		if stack := w.r.stackIn(core.Addr(word)); stack != 0 {
			return stack
		}
	}
	for i := range core.Addr(frameWords) {
		if stack := w.r.stackIn(w.r.Peek().Addr(w.regs.SP + i*repr.WordSize)); stack != 0 {
			return stack
		}
	}
	return 0
}

// stackIn returns the fiber in cont, or 0 if that is no continuation.
func (r *Stacks) stackIn(cont core.Addr) core.Addr {
	h := repr.Header(r.Peek().Word(cont - repr.WordSize))
	if cont%repr.WordSize != 0 || h.Tag() != repr.ContTag || !r.Reader().Possible(h) {
		return 0
	}
	return r.FirstStack(cont)
}
