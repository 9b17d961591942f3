package threads

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
)

// Filling reports whether C code may have been filling in a block that a root leads to, as
// Marshal and Array.make do. The fields that it has not written hold what was there before.
//
// Such a block hangs from the code's own local roots, and is whole before any collection.
func (r *Stacks) Filling() bool {
	all, _ := r.Threads() // what is lost is among the missing roots
	return slices.ContainsFunc(all, func(t Thread) bool {
		crashed := t.Signal != nil && t.Signal.Fault
		if t.ID == 0 || crashed || t.Domain == nil || t.HasYielded() {
			return false
		}
		s := r.StatusOf(t)
		hasRoots := func(f Frame) bool {
			return f.Kind == code.C && f.SP <= t.Domain.LocalRoots && t.Domain.LocalRoots < f.CFA
		}
		return slices.ContainsFunc(s.Frames, hasRoots) && r.CollectionOf(s) == NoCollection && !r.stopsTheWorld(s) && r.RunsC(t, s)
	})
}

// RunsC reports whether a thread is in the middle of C code. The system calls that
// get memory do not count as waiting.
func (r *Stacks) RunsC(t Thread, s Status) bool {
	if s.Activity == InOCaml && !r.Bytecode() {
		return false
	}
	return !r.inSystemCall(t.Regs) ||
		r.callsPrefix(s, "caml_alloc_shr", "caml_shared_try_alloc", "caml_realloc_", "caml_stat_", "caml_modify", "caml_initialize")
}

// inSystemCall allows for the kernel stepping back over a call that it will restart.
func (r *Stacks) inSystemCall(regs core.Regs) bool {
	if r.Process().Arch() == core.ARM64 {
		return r.atSyscall(regs.PC)
	}
	// A snapshot lacks the C library's code, but syscall leaves its return address in rcx.
	const dwarfRCX = 2
	next := core.Addr(regs.GP[dwarfRCX])
	return next == regs.PC || next == regs.PC+2
}
