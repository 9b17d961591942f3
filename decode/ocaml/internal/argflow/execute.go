package argflow

import (
	"maps"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
)

// dwarf returns the DWARF number of the general register that r is part of.
func dwarf(r x86asm.Reg) (int64, bool) {
	numbers := [...]int64{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15} // in the processor's order
	switch {
	case r >= x86asm.AX && r <= x86asm.R15:
		return numbers[(r-x86asm.AX)%16], true
	case r >= x86asm.AL && r <= x86asm.BH:
		return numbers[(r-x86asm.AL)%4], true
	case r >= x86asm.SPB && r <= x86asm.R15B:
		return numbers[r-x86asm.SPB+4], true
	}
	return 0, false
}

// place returns the place that an operand names, if it is one that can hold an argument.
func (s *state) place(arg x86asm.Arg) (Place, bool) {
	switch arg := arg.(type) {
	case x86asm.Reg:
		n, ok := dwarf(arg)
		return Place{Register, n}, ok
	case x86asm.Mem:
		offset := int64(int32(arg.Disp))
		if arg.Base == x86asm.RSP && !s.away {
			return Place{Stack, s.sp + offset}, arg.Index == 0
		}
		return Place{Domain, offset}, arg.Base == x86asm.R14 && arg.Index == 0
	}
	return Place{}, false
}

func (s *state) forget(gone func(Place) bool) {
	maps.DeleteFunc(s.copies, func(p Place, _ Copy) bool { return gone(p) })
}

func (s *state) overwrite(args ...x86asm.Arg) {
	for _, arg := range args {
		if p, ok := s.place(arg); ok {
			delete(s.copies, p)
		}
	}
}

// execute applies an instruction that does not branch. The next one is at next.
func (s *state) execute(inst x86asm.Inst, next core.Addr) {
	dst, src := inst.Args[0], inst.Args[1]
	if dst == x86asm.RSP {
		s.setStackPointer(inst)
		return
	}
	switch inst.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.UCOMISD, x86asm.COMISD, x86asm.NOP:
	case x86asm.MOV:
		s.move(dst, src, inst.DataSize == 64)
	case x86asm.LEA:
		if mem, ok := src.(x86asm.Mem); ok && mem.Base == x86asm.RIP {
			s.label = next.Add(int64(int32(mem.Disp)))
		}
		s.overwrite(dst)
	case x86asm.PUSH:
		if dst == x86asm.R11 && s.label != 0 && !s.away {
			s.traps = append(s.traps, trap{s.label, s.sp})
		}
		s.grow(8)
		s.overwrite(x86asm.Mem{Base: x86asm.RSP})
	case x86asm.POP:
		s.overwrite(dst)
		s.grow(-8)
	case x86asm.IDIV, x86asm.DIV, x86asm.MUL, x86asm.CQO, x86asm.CDQ, x86asm.CDQE, x86asm.CMPXCHG:
		s.overwrite(dst, x86asm.RAX, x86asm.RDX)
	case x86asm.IMUL:
		if s.overwrite(dst); src == nil {
			s.overwrite(x86asm.RAX, x86asm.RDX)
		}
	case x86asm.XCHG, x86asm.XADD:
		s.overwrite(dst, src)
	default:
		s.overwrite(dst)
	}
}

func (s *state) move(dst, src x86asm.Arg, wholeWord bool) {
	from, known := s.place(src)
	c, held := s.copies[from]
	s.overwrite(dst)
	if to, ok := s.place(dst); ok && known && held && wholeWord && to.Kind != Domain {
		s.copies[to] = c
	}
}

func (s *state) setStackPointer(inst x86asm.Inst) {
	n, isConstant := inst.Args[1].(x86asm.Imm)
	switch {
	case inst.Op == x86asm.CMP:
	case inst.Op == x86asm.SUB && isConstant:
		s.grow(int64(n))
	case inst.Op == x86asm.ADD && isConstant:
		s.grow(-int64(n))
	default:
		// Around a call of C, OCaml 5 keeps its own stack pointer in rbx.
		s.away = inst.Args[1] != x86asm.RBX
	}
}

// grow makes the frame n bytes larger, and drops what that leaves beyond its end.
func (s *state) grow(n int64) {
	if s.away {
		return
	}
	s.sp -= n
	s.forget(func(p Place) bool { return p.Kind == Stack && p.N < s.sp })
	s.traps = slices.DeleteFunc(s.traps, func(t trap) bool { return t.sp <= s.sp })
}

func (s *state) call(c Call) {
	s.forget(func(p Place) bool {
		return p.Kind == Domain && !c.KeepsDomain || p.Kind == Register && !slices.Contains(c.Keeps, int(p.N))
	})
	if !c.Collects {
		return
	}
	for p, held := range s.copies {
		live := p.Kind == Register && slices.Contains(c.LiveRegisters, int(p.N)) || p.Kind == Stack && slices.Contains(c.LiveOffsets, p.N-s.sp)
		s.copies[p] = Copy{held.Arg, held.Stale || !live}
	}
}
