package threads

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/cycle"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// running returns the state in force for a thread that is in OCaml code or has called C.
func (t Thread) running() Saved {
	switch {
	case t.Systhread != nil:
		return t.Systhread.Saved
	case t.Domain != nil:
		return t.Domain.Saved
	}
	return Saved{}
}

// Depth places an address on one of t's stacks.
func (r *Stacks) Depth(t Thread, a core.Addr) debuginfo.Depth {
	const stackID = 48
	var check cycle.Check[core.Addr]
	m := r.Peek()
	for stack := t.running().CurrentStack; stack != 0 && m.Err == nil && !check.Repeats(stack); {
		handler := m.Addr(stack + stackHandler)
		if stack < a && a <= handler {
			return debuginfo.Depth{OnFiber: true, Fiber: int64(m.Word(stack + stackID)), Bytes: int64(handler - a)}
		}
		stack = m.Addr(handler + handlerParent)
	}
	return debuginfo.Depth{Bytes: -int64(a)}
}

// Handlers returns the code of t's innermost exception handlers.
func (r *Stacks) Handlers(t Thread) []core.Addr {
	const most, x26, r14 = 256, 26, 14
	trap := t.running().Trap
	if r.CodeKind(t.Regs.PC) == code.OCaml {
		if r.Process().Arch() == core.ARM64 {
			trap = core.Addr(t.Regs.GP[x26])
		} else if !r.AtLeast(4, 10) {
			trap = core.Addr(t.Regs.GP[r14])
		}
	}
	var handlers []core.Addr
	for m := r.Peek(); trap != 0 && len(handlers) < most; trap = m.Addr(trap) {
		// A breakpoint anywhere but in code would damage the process.
		handler := m.Addr(trap + repr.WordSize)
		if m.Err != nil || r.CodeKind(handler) == code.C {
			break
		}
		handlers = append(handlers, handler)
	}
	return handlers
}
