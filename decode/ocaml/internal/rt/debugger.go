package rt

import (
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/argflow"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// Inherit gives r what an earlier stop of the same process has read about its
// code. The two must have the same modules.
func (r *Runtime) Inherit(earlier *Runtime) {
	_, _ = r.stacks.unwinder.get(func() (*unwind.Unwinder, error) { return earlier.Unwinder().Later(r.proc), nil })
	if code := earlier.stacks.code.value; code != nil {
		_, _ = r.stacks.code.get(func() (*codeMap, error) { return code, nil })
	}
}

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
func (r *Runtime) Depth(t Thread, a core.Addr) debuginfo.Depth {
	const stackID = 48
	var check loopCheck
	m := r.peek()
	for stack := t.running().CurrentStack; stack != 0 && m.err == nil && !check.repeats(stack); {
		handler := m.addr(stack + stackHandler)
		if stack < a && a <= handler {
			return debuginfo.Depth{OnFiber: true, Fiber: int64(m.word(stack + stackID)), Bytes: int64(handler - a)}
		}
		stack = m.addr(handler + handlerParent)
	}
	return debuginfo.Depth{Bytes: -int64(a)}
}

// Handlers returns the code of t's innermost exception handlers.
func (r *Runtime) Handlers(t Thread) []core.Addr {
	const most, x26, r14 = 256, 26, 14
	trap := t.running().Trap
	if r.CodeKind(t.Regs.PC) == OCamlCode {
		if r.proc.Arch() == core.ARM64 {
			trap = core.Addr(t.Regs.GP[x26])
		} else if !r.AtLeast(4, 10) {
			trap = core.Addr(t.Regs.GP[r14])
		}
	}
	var handlers []core.Addr
	for m := r.peek(); trap != 0 && len(handlers) < most; trap = m.addr(trap) {
		// A breakpoint anywhere but in code would damage the process.
		handler := m.addr(trap + wordSize)
		if m.err != nil || r.CodeKind(handler) == CCode {
			break
		}
		handlers = append(handlers, handler)
	}
	return handlers
}

// ArgumentPlaces returns where the first n arguments of a function arrive. On
// arm64 it knows only those that come in registers.
func (r *Runtime) ArgumentPlaces(n int) []argflow.Place {
	const amd64Registers, arm64Registers, inDomain = 10, 16, 64
	var places []argflow.Place
	for i := range int64(n) {
		extra := i - amd64Registers
		switch first := r.extraParams(); {
		case r.proc.Arch() == core.ARM64 && i >= arm64Registers:
			return places
		case r.proc.Arch() == core.ARM64 || extra < 0:
			places = append(places, argflow.Place{Kind: argflow.Register, N: int64(r.dwarfRegister(i))})
		case first == 0:
			places = append(places, argflow.Place{Kind: argflow.Stack, N: extra * wordSize})
		case extra < inDomain:
			places = append(places, argflow.Place{Kind: argflow.Domain, N: first + extra*wordSize})
		default:
			places = append(places, argflow.Place{Kind: argflow.Stack, N: (extra - inDomain) * wordSize})
		}
	}
	return places
}

// extraParams returns the offset in the domain state of the arguments that do
// not fit in registers, or 0 for a release that passes them on the stack.
func (r *Runtime) extraParams() int64 {
	index := map[[2]int]int64{{4, 14}: 52, {5, 0}: 58, {5, 1}: 57, {5, 2}: 59, {5, 3}: 60, {5, 4}: 64}
	return wordSize * index[[2]int{r.reader.Major, r.reader.Minor}]
}

// Callee describes, for amd64, the call of target that returns to ret.
func (r *Runtime) Callee(ret, target core.Addr) argflow.Call {
	const rbx, rbp, r12, r13 = 3, 6, 12, 13
	site, mapped := r.CallSite(ret)
	call := argflow.Call{Collects: mapped, LiveRegisters: site.Registers, LiveOffsets: site.Offsets}
	switch name := r.symbolName(target); {
	case name == "caml_raise_exn", name == "caml_reraise_exn", name == "caml_ml_array_bound_error":
		call.NoReturn = true
	case r.IsSlowPath(target), strings.HasPrefix(name, "caml_alloc") && r.CodeKind(target) == GlueCode:
		for _, p := range r.ArgumentPlaces(10) {
			call.Keeps = append(call.Keeps, int(p.N))
		}
		call.Keeps, call.KeepsDomain = append(call.Keeps, rbp), name == "caml_call_realloc_stack"
		if !r.AtLeast(4, 11) {
			call.Keeps = call.Keeps[1:] // allocation clobbers rax
		}
	case !mapped: // a C function that does not allocate
		call.Keeps = []int{rbx, rbp, r12, r13}
	}
	return call
}

// IsSlowPath reports whether target is a routine that compiled code calls only
// now and then, out of line: to collect, to grow the stack, or to fail a bounds check.
func (r *Runtime) IsSlowPath(target core.Addr) bool {
	name := r.symbolName(target)
	return strings.HasPrefix(name, "caml_call_gc") || name == "caml_call_realloc_stack" || name == "caml_ml_array_bound_error"
}
