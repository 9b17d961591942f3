package stripped

import (
	"slices"
	"strconv"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/internal/x86"
)

// count returns how many of f's instructions pass a test.
func (f *function) count(test func(x86.Inst) bool) (n int) {
	for inst := range f.instructions {
		if test(inst) {
			n++
		}
	}
	return n
}

// findGlue names the runtime's assembly routines, each by what it does: a linker may
// drop any that the program does not use. It returns the callbacks, or none on failure.
func (s *search) findGlue() (callbacks functions) {
	// The startup code registers the bounds of the assembly code, as it does those of the units.
	pointers := s.runtime.using(s.codeSegments.start).pointers()
	below := filter(pointers, func(a core.Addr) bool { return a < s.systemCalls[0] })
	above := filter(pointers, func(a core.Addr) bool { return a > s.systemCalls[0] })
	if below == nil || above == nil {
		return nil
	}
	bounds := extent{slices.Max(below), slices.Min(above)}
	s.symbols = append(s.symbols,
		core.Symbol{Name: "caml_system__code_begin", Addr: bounds.start, Size: 1, Kind: core.Func},
		core.Symbol{Name: "caml_system__code_end", Addr: bounds.end, Size: 1, Kind: core.Func})
	glue := s.within(bounds)
	start := s.function("caml_start_program", s.holding(s.systemCalls[0]))
	if start == nil {
		return nil
	}
	runstack := s.function("caml_runstack", s.holding(s.systemCalls[1:]...))
	before, after := s.within(extent{bounds.start, start[0].start}), s.within(extent{start[0].end, bounds.end})

	raise := s.function("caml_raise_exn", first(after))
	s.function("caml_stash_backtrace", without(raise.callees(), glue...))
	s.function("caml_reraise_exn", after.calling(raise).where(func(f *function) bool { return f.startsWith(x86asm.TEST) }))
	callbacks = after.calling(start)
	takeState := after.where(func(f *function) bool { return f.count(loadsStateRegister) > 0 })
	s.function("caml_raise_exception", first(without(takeState, callbacks...)))
	for _, f := range callbacks {
		// Those for more than one argument go through caml_apply2 and caml_apply3.
		arity := ""
		for _, apply := range s.holding(f.pointers...) {
			arity = apply.appliedArity()
		}
		s.name(f, "caml_callback%s_asm", arity)
		// caml_callbackN_exn may call them all.
		callers := s.runtime.calling(functions{f})
		s.function("caml_callback"+arity+"_exn", without(callers, callers.calling(without(callbacks, f))...))
	}
	s.function("caml_ml_array_bound_error", without(after, runstack...).where(func(f *function) bool {
		return len(f.pointers) == 1 && len(f.calls) == 1 && f.count(func(x86.Inst) bool { return true }) <= 4 && !slices.Contains(callbacks, f)
	}))

	// Two routines save every register. One of them may raise Stack_overflow.
	saving := before.where(func(f *function) bool {
		return f.count(func(i x86.Inst) bool { return i.Op == x86asm.MOVSD_XMM }) >= 16
	})
	grow := s.function("caml_call_realloc_stack", saving.calling(raise))
	collect := s.function("caml_call_gc", without(saving, grow...))
	s.function("caml_garbage_collection", without(collect.callees(), glue...))
	for _, f := range before.calling(collect) {
		s.name(f, "caml_alloc%s", f.allocatedWords())
	}
	s.function("caml_c_call", first(without(before, saving...).where(func(f *function) bool {
		return f.count(func(i x86.Inst) bool {
			return (i.Op == x86asm.CALL || i.Op == x86asm.JMP) && i.Args[0] == x86asm.RAX
		}) > 0
	})))
	return callbacks
}

func loadsStateRegister(i x86.Inst) bool {
	return i.Op == x86asm.MOV && i.Args[0] == x86asm.R14 && i.Args[1] == x86asm.RDI
}

// startsWith reports whether op is f's first instruction after any that set up a frame pointer.
func (f *function) startsWith(op x86asm.Op) bool {
	for inst := range f.instructions {
		if inst.Args[0] != x86asm.RBP && inst.Op != x86asm.NOP {
			return inst.Op == op
		}
	}
	return false
}

// allocatedWords returns the suffix of caml_alloc1, 2, 3 or N.
func (f *function) allocatedWords() string {
	for inst := range f.instructions {
		if bytes, ok := inst.Args[1].(x86asm.Imm); ok && inst.Op == x86asm.SUB && inst.Args[0] == x86asm.R15 {
			return strconv.Itoa(int(bytes)/repr.WordSize - 1)
		}
	}
	return "N"
}
