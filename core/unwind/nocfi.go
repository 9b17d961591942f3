package unwind

import (
	"encoding/binary"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/x86"
)

// stepWithoutCFI finds the caller of an amd64 function that has no call-frame
// information, as musl's have none. It follows the code to a return, or else
// searches the stack for the call that entered the function.
func (u *Unwinder) stepWithoutCFI(f *Frame) (Frame, error) {
	if caller, ok := u.followToReturn(f); ok {
		f.CFA = caller.SP
		return caller, nil
	}
	const searched, longestFunction = 512, 4096
	otherCalls := false
	for slot := f.SP; slot < f.SP+searched; slot += 8 {
		pc, _ := u.proc.Word(slot) // the end of the stack holds no return address
		target, ok := u.callBefore(core.Addr(pc))
		if ok && f.PC-target < longestFunction {
			f.CFA = slot + 8
			return Frame{PC: core.Addr(pc), SP: f.CFA}, nil
		}
		_, covered := u.FunctionStart(core.Addr(pc))
		otherCalls = otherCalls || ok && covered
	}
	if otherCalls {
		return Frame{}, errNoEntry
	}
	return Frame{}, ErrOutermost // the code that starts a thread never returns
}

// followToReturn runs through the code after f.PC, taking each branch both ways and
// nearest first. It keeps track only of the stack pointer and of what is popped.
func (u *Unwinder) followToReturn(f *Frame) (Frame, bool) {
	const maxInstructions = 2048
	start := Frame{PC: f.PC, SP: f.SP, Regs: f.Regs}
	start.Regs.known &= u.abi.calleeSaved
	seen := map[core.Addr]bool{}
	for paths := []Frame{start}; len(paths) > 0 && len(seen) < maxInstructions; paths = paths[1:] {
		at := paths[0]
		text, err := u.proc.Bytes(at.PC, x86.MaxLength)
		if err != nil || seen[at.PC] {
			continue
		}
		seen[at.PC] = true
		inst, ok := x86.Decode(at.PC, text)
		if _, covered := u.FunctionStart(at.PC); covered || !ok {
			continue // the code before does not return
		}
		at.PC = inst.Next()
		if inst.Op == x86asm.RET {
			pc, _ := u.proc.Word(at.SP)
			if _, ok := u.callBefore(core.Addr(pc)); ok && at.SP >= f.SP {
				at.PC, at.SP = core.Addr(pc), at.SP+8
				at.Regs.Set(u.abi.sp, uint64(at.SP))
				return at, true
			}
			continue
		}
		if inst.Target() != 0 && inst.Op != x86asm.CALL {
			taken := at
			taken.PC = inst.Target()
			paths = append(paths, taken)
		}
		if u.moveStack(&at, inst) {
			paths = append(paths, at)
		}
	}
	return Frame{}, false
}

// moveStack applies an instruction to f, and reports whether the next one follows it.
func (u *Unwinder) moveStack(f *Frame, inst x86.Inst) bool {
	pop := func(to x86asm.Arg) {
		reg, _ := to.(x86asm.Reg)
		if n, size := x86.General(reg); size == 8 && slices.Contains(x86.CalleeSaved[:], n) {
			v, _ := u.proc.Word(f.SP) // the return address, read next, shows whether the stack is there
			f.Regs.Set(n, v)
		}
		f.SP += 8
	}
	rbp, knowsRBP := f.Regs.Get(x86.RBP)
	amount, constant := inst.Args[1].(x86asm.Imm)
	from, _ := inst.Args[1].(x86asm.Mem)
	switch {
	case !inst.FallsThrough():
		return false
	case inst.Op == x86asm.PUSH:
		f.SP -= 8
	case inst.Op == x86asm.POP:
		pop(inst.Args[0])
	case inst.Op == x86asm.LEAVE && knowsRBP:
		f.SP = core.Addr(rbp)
		pop(x86asm.RBP)
	case inst.Args[0] != x86asm.RSP:
		return inst.Op != x86asm.LEAVE
	case inst.Op == x86asm.ADD && constant:
		f.SP = f.SP.Add(int64(amount))
	case inst.Op == x86asm.SUB && constant:
		f.SP = f.SP.Add(-int64(amount))
	case knowsRBP && (inst.Op == x86asm.LEA && from.Base == x86asm.RBP || inst.Op == x86asm.MOV && inst.Args[1] == x86asm.RBP):
		f.SP = core.Addr(rbp).Add(int64(int32(from.Disp)))
	default:
		return false
	}
	return true
}

// callBefore reports whether a call instruction ends at pc, and its target if it is direct.
func (u *Unwinder) callBefore(pc core.Addr) (target core.Addr, ok bool) {
	const longest, direct = 7, 0xe8
	text, err := u.proc.Bytes(pc-longest, longest)
	if m, mapped := u.proc.MappingAt(pc); err != nil || !mapped || m.Perm&core.Exec == 0 {
		return 0, false
	}
	if text[longest-5] == direct {
		return pc.Add(int64(int32(binary.LittleEndian.Uint32(text[longest-4:])))), true
	}
	for n := 2; n <= longest; n++ {
		if inst, ok := x86.Decode(pc.Add(-int64(n)), text[longest-n:]); ok && inst.Op == x86asm.CALL && inst.Len == n {
			return 0, true
		}
	}
	return 0, false
}
