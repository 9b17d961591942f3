package lang

import (
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
)

// LiveWords returns the registers and slots of a native frame that its function
// reads after the call in progress, before it assigns them. It follows the
// machine code, so it knows of none on arm64, nor in a frame that is not in a call.
func LiveWords(p *core.Process, f *unwind.Frame) []CWord {
	if p.Arch() != core.AMD64 || f.Interrupted {
		return nil
	}
	s := liveSearch{proc: p, frame: f, seen: map[core.Addr]bool{}, paths: []codePath{{pc: f.PC, sp: f.SP}}}
	const mostInstructions = 1 << 12
	for len(s.paths) > 0 && len(s.seen) < mostInstructions {
		next := s.paths[len(s.paths)-1]
		s.paths = s.paths[:len(s.paths)-1]
		s.step(next)
	}
	return s.live
}

type liveSearch struct {
	proc  *core.Process
	frame *unwind.Frame
	seen  map[core.Addr]bool
	paths []codePath
	live  []CWord
}

// A codePath is one way through the code after the call.
type codePath struct {
	pc, sp    core.Addr
	registers []x86asm.Reg // assigned on the way
	slots     []core.Addr  // likewise
}

var calleeSaved = []x86asm.Reg{x86asm.RBX, x86asm.RBP, x86asm.R12, x86asm.R13, x86asm.R14, x86asm.R15}

// step reads one instruction, and queues those that may follow it.
func (s *liveSearch) step(at codePath) {
	const longest = 15
	code, _ := s.proc.Bytes(at.pc, longest) // Decode refuses none
	inst, err := x86asm.Decode(code, 64)
	if err != nil || s.seen[at.pc] {
		return
	}
	s.seen[at.pc] = true
	assigns := inst.Op == x86asm.MOV || inst.Op == x86asm.LEA || inst.Op == x86asm.POP || inst.Op == x86asm.MOVZX ||
		inst.Op == x86asm.MOVSXD || inst.Op == x86asm.MOVAPS || inst.Op == x86asm.MOVUPS || inst.Op == x86asm.XOR && inst.Args[0] == inst.Args[1]
	// A call that never returns may be followed by another function, which starts by pushing registers.
	for i := 0; i < len(inst.Args) && inst.Op != x86asm.PUSH; i++ {
		s.read(&at, inst.Op, inst.Args[i], assigns && (i == 0 || inst.Op == x86asm.XOR))
	}
	if assigns {
		s.assign(&at, inst.Args[0])
	}
	at.pc += core.Addr(inst.Len)
	amount, immediate := inst.Args[1].(x86asm.Imm)
	switch onSP := inst.Args[0] == x86asm.RSP; {
	case inst.Op == x86asm.RET, inst.Op == x86asm.LEAVE, inst.Op == x86asm.UD2, inst.Op == x86asm.HLT, inst.Op == x86asm.POP:
		return // what an epilogue restores is the caller's
	case inst.Op == x86asm.PUSH:
		at.sp -= 8
	case onSP && immediate && inst.Op == x86asm.SUB:
		at.sp = at.sp.Add(-int64(amount))
	case onSP && immediate && inst.Op == x86asm.ADD:
		at.sp = at.sp.Add(int64(amount))
	}
	if offset, ok := inst.Args[0].(x86asm.Rel); ok && inst.Op != x86asm.CALL {
		jump := at
		jump.pc = at.pc.Add(int64(offset))
		s.paths = append(s.paths, jump)
	}
	if inst.Op != x86asm.JMP {
		s.paths = append(s.paths, at)
	}
}

func (s *liveSearch) read(at *codePath, op x86asm.Op, arg x86asm.Arg, assigned bool) {
	switch arg := arg.(type) {
	case x86asm.Reg:
		if w, ok := s.register(at, arg); ok && !assigned {
			s.add(CWord{Value: w})
		}
	case x86asm.Mem:
		s.read(at, op, arg.Base, false)
		slot, ok := s.slot(at, arg)
		if !ok || assigned || op == x86asm.LEA || arg.Index != 0 || slices.Contains(at.slots, slot) {
			return
		}
		if w, err := s.proc.Word(slot); err == nil {
			s.add(CWord{w, slot})
		}
	}
}

func (s *liveSearch) assign(at *codePath, arg x86asm.Arg) {
	switch arg := arg.(type) {
	case x86asm.Reg:
		if x86asm.EAX <= arg && arg <= x86asm.R15L { // which clears the upper half too
			arg += x86asm.RAX - x86asm.EAX
		}
		at.registers = append(slices.Clip(at.registers), arg)
	case x86asm.Mem:
		if slot, ok := s.slot(at, arg); ok {
			at.slots = append(slices.Clip(at.slots), slot)
		}
	}
}

// register returns what a register held at the call, if it still does.
func (s *liveSearch) register(at *codePath, reg x86asm.Reg) (uint64, bool) {
	if !slices.Contains(calleeSaved, reg) || slices.Contains(at.registers, reg) {
		return 0, false
	}
	n, _ := core.AMD64.Register(strings.ToLower(reg.String()))
	return s.frame.Regs.Get(n)
}

// slot returns the address of an operand that lies in the frame.
func (s *liveSearch) slot(at *codePath, m x86asm.Mem) (core.Addr, bool) {
	base := at.sp
	if m.Base != x86asm.RSP {
		w, _ := s.register(at, m.Base)
		base = core.Addr(w)
	}
	slot := base.Add(int64(int32(m.Disp)))
	return slot, s.frame.SP <= slot && slot < s.frame.CFA && slot%8 == 0
}

func (s *liveSearch) add(w CWord) {
	if !slices.Contains(s.live, w) {
		s.live = append(s.live, w)
	}
}
