package cflow

import (
	"bytes"
	"encoding/binary"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/x86"
)

var amd64 = machine{sp: x86.RSP, calleeSaved: x86.CalleeSaved[:], longest: x86.MaxLength, decode: decodeAMD64, mayStoreAt: mayStoreAMD64}

// whole returns a register of 64 bits. Any other gets the number -1.
func whole(r x86asm.Reg) operand {
	if n, size := x86.General(r); size == 8 {
		return operand{register: n}
	}
	return operand{register: -1}
}

func inMemory(m x86asm.Mem) operand {
	return operand{register: whole(m.Base).register, memory: true, offset: int64(int32(m.Disp))}
}

func mayStoreAMD64(code []byte, offset int64) bool {
	return offset == int64(int8(offset)) || bytes.Contains(code, binary.LittleEndian.AppendUint32(nil, uint32(offset)))
}

func decodeAMD64(code []byte, pc core.Addr) (instruction, bool) {
	x, known := x86.Decode(pc, code)
	inst := instruction{length: x.Len}
	assigns := false // its first operand, without reading it
	switch x.Op {
	case x86asm.RET, x86asm.LEAVE:
		return instruction{returns: true}, false
	case x86asm.UD2, x86asm.HLT:
		return inst, false
	case x86asm.POP:
		register, _ := x.Args[0].(x86asm.Reg)
		assigns, inst.spStep = true, 8
		inst.restores = slices.Contains(x86.CalleeSaved[:], whole(register).register)
	case x86asm.PUSH:
		// It reads nothing here: a call that never returns may be followed by another function's prologue.
		inst.spStep = -8
		return inst, true
	case x86asm.MOV, x86asm.LEA, x86asm.MOVZX, x86asm.MOVSXD, x86asm.MOVAPS, x86asm.MOVUPS:
		assigns = true
	case x86asm.XOR:
		if x.Args[0] == x.Args[1] {
			assigns, x.Args[1] = true, nil
		}
	case x86asm.ADD, x86asm.SUB:
		if amount, ok := x.Args[1].(x86asm.Imm); ok && x.Args[0] == x86asm.RSP {
			inst.spStep = int64(amount)
		}
		if x.Op == x86asm.SUB {
			inst.spStep = -inst.spStep
		}
	case x86asm.JMP:
		inst.last = true
	}
	for i, arg := range x.Args {
		inst.addAMD64(x.Op, arg, assigns && i == 0)
	}
	if x.Op != x86asm.CALL {
		inst.target = x.Target()
	}
	// Of an instruction that it does not know, x86asm gives the prefix alone. The rest may decode.
	return inst, known || x.Prefix[0] != 0
}

func (inst *instruction) addAMD64(op x86asm.Op, arg x86asm.Arg, assigned bool) {
	switch arg := arg.(type) {
	case x86asm.Reg:
		if !assigned {
			inst.reads = append(inst.reads, whole(arg))
			return
		}
		if x86asm.EAX <= arg && arg <= x86asm.R15L { // which clears the upper half too
			arg += x86asm.RAX - x86asm.EAX
		}
		inst.writes = append(inst.writes, whole(arg))
	case x86asm.Mem:
		inst.reads = append(inst.reads, whole(arg.Base))
		switch {
		case assigned:
			inst.writes = append(inst.writes, inMemory(arg))
		case op != x86asm.LEA && arg.Index == 0:
			inst.reads = append(inst.reads, inMemory(arg))
		}
	}
}
