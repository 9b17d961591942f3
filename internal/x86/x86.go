// Package x86 says what an amd64 instruction reads and writes, and runs the
// commonest ones on a copy of the registers.
package x86

import (
	"bytes"
	"iter"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/internal/machine"
)

// The general registers, by DWARF number.
const (
	RAX = iota
	RDX
	RCX
	RBX
	RSI
	RDI
	RBP
	RSP
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
	Registers // how many there are
)

// RIP is the DWARF number of the program counter.
const RIP = 16

// The System V calling convention.
var (
	Arguments   = [...]int{RDI, RSI, RDX, RCX, R8, R9}
	CalleeSaved = [...]int{RBX, RBP, R12, R13, R14, R15}
	CallerSaved = [...]int{RAX, RDX, RCX, RSI, RDI, R8, R9, R10, R11}
)

// A CPU is the general registers of a thread.
type CPU struct {
	Regs  [Registers]uint64
	PC    machine.Addr
	Flags uint64
	TLS   machine.Addr // fs_base
}

// Reg returns a register as an address.
func (c *CPU) Reg(n int) machine.Addr { return machine.Addr(c.Regs[n]) }

// SP returns the stack pointer.
func (c *CPU) SP() machine.Addr { return c.Reg(RSP) }

// An Inst is an instruction at an address.
type Inst struct {
	x86asm.Inst
	PC machine.Addr
}

// MaxLength is the length of the longest instruction.
const MaxLength = 15

// Decode reads the instruction that code, which is loaded at pc, starts with.
func Decode(pc machine.Addr, code []byte) (Inst, bool) {
	const endbr64 = "\xf3\x0f\x1e\xfa" // which x86asm does not know
	if bytes.HasPrefix(code, []byte(endbr64)) {
		return Inst{x86asm.Inst{Op: x86asm.NOP, Len: len(endbr64)}, pc}, true
	}
	inst, err := x86asm.Decode(code, 64)
	return Inst{inst, pc}, err == nil && inst.Op != 0
}

// Instructions yields those of code, which is loaded at pc, up to anything that is no instruction.
func Instructions(pc machine.Addr, code []byte) iter.Seq[Inst] {
	return func(yield func(Inst) bool) {
		for at := 0; at < len(code); {
			inst, ok := Decode(pc.Add(int64(at)), code[at:])
			if !ok || !yield(inst) {
				return
			}
			at += inst.Len
		}
	}
}

// Next returns the address of the instruction that follows.
func (i *Inst) Next() machine.Addr { return i.PC.Add(int64(i.Len)) }

// Target returns where a direct call or jump goes, or 0.
func (i *Inst) Target() machine.Addr {
	if offset, ok := i.Args[0].(x86asm.Rel); ok {
		return i.Next().Add(int64(offset))
	}
	return 0
}

// IsBranch reports whether the instruction is a conditional jump.
func (i *Inst) IsBranch() bool {
	return i.Target() != 0 && i.Op != x86asm.JMP && i.Op != x86asm.CALL
}

// FallsThrough reports whether the instruction that follows can run next, or after a call.
func (i *Inst) FallsThrough() bool {
	return i.Op != x86asm.JMP && i.Op != x86asm.RET && i.Op != x86asm.UD2 && i.Op != x86asm.HLT
}

// Repeats reports whether the instruction has a REP prefix that it obeys.
func (i *Inst) Repeats() bool {
	switch i.Op {
	case x86asm.MOVSB, x86asm.MOVSW, x86asm.MOVSD, x86asm.MOVSQ, x86asm.STOSB, x86asm.STOSW, x86asm.STOSD, x86asm.STOSQ,
		x86asm.CMPSB, x86asm.SCASB:
		return i.hasPrefix(x86asm.PrefixREP) || i.hasPrefix(x86asm.PrefixREPN)
	}
	return false
}

// ReadsString reports whether a string instruction reads where RSI points.
func (i *Inst) ReadsString() bool {
	return slices.Contains([]x86asm.Op{x86asm.MOVSB, x86asm.MOVSW, x86asm.MOVSD, x86asm.MOVSQ, x86asm.CMPSB}, i.Op)
}

// IsVex reports whether the instruction has a VEX or EVEX prefix, as those of AVX do.
func (i *Inst) IsVex() bool {
	const vex3, vex2, evex = 0xc4, 0xc5, 0x62
	return i.hasPrefix(vex3) || i.hasPrefix(vex2) || i.hasPrefix(evex)
}

func (i *Inst) hasPrefix(want x86asm.Prefix) bool {
	return slices.ContainsFunc(i.Prefix[:], func(p x86asm.Prefix) bool { return p&0xff == want })
}

// General returns the DWARF number of the general register that r is or is part
// of, and r's size in bytes. The size is 0 for any other register.
func General(r x86asm.Reg) (n, size int) {
	order := [...]int{RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15}
	switch {
	case x86asm.AL <= r && r <= x86asm.BL:
		return order[r-x86asm.AL], 1
	case x86asm.AH <= r && r <= x86asm.R15B:
		return order[r-x86asm.AH], 1
	case x86asm.AX <= r && r <= x86asm.R15W:
		return order[r-x86asm.AX], 2
	case x86asm.EAX <= r && r <= x86asm.R15L:
		return order[r-x86asm.EAX], 4
	case x86asm.RAX <= r && r <= x86asm.R15:
		return order[r-x86asm.RAX], 8
	}
	return 0, 0
}

// Vectors is how many vector registers there are.
const Vectors = 32

// Vector returns the number of a vector register of any width.
func Vector(r x86asm.Reg) (n int, ok bool) {
	return int(r-x86asm.X0) % Vectors, x86asm.X0 <= r && r <= x86asm.Z31
}

// Address returns the address of a memory operand of inst.
func (c *CPU) Address(inst *Inst, m x86asm.Mem) machine.Addr {
	disp := m.Disp
	if disp>>32 == 0 && (m.Base != 0 || m.Index != 0 || m.Segment != 0) {
		disp = int64(int32(disp)) // x86asm does not extend its sign
	}
	a := machine.Addr(disp)
	if base, size := General(m.Base); size != 0 {
		a += c.Reg(base)
	}
	if index, size := General(m.Index); size != 0 {
		a += c.Reg(index) * machine.Addr(m.Scale)
	}
	if m.Base == x86asm.RIP {
		a += inst.Next()
	}
	if m.Segment == x86asm.FS && inst.Op != x86asm.LEA {
		a += c.TLS
	}
	return a
}

// WritesFirst reports whether the instruction changes its first operand.
func (i *Inst) WritesFirst() bool {
	switch i.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.PUSH, x86asm.CALL, x86asm.JMP, x86asm.NOP, x86asm.MUL, x86asm.DIV, x86asm.IDIV,
		x86asm.UCOMISD, x86asm.UCOMISS, x86asm.COMISD, x86asm.COMISS, x86asm.PTEST, x86asm.CMPSB, x86asm.SCASB,
		x86asm.FLD, x86asm.FILD, x86asm.FADD, x86asm.FSUB, x86asm.FSUBR, x86asm.FMUL, x86asm.FDIV, x86asm.FDIVR, x86asm.FLDCW, x86asm.LDMXCSR:
		return false
	case x86asm.IMUL:
		return i.Args[1] != nil
	}
	return true
}

// Accesses reports whether the instruction touches the memory that its operand names.
func (i *Inst) Accesses() bool {
	switch i.Op {
	case x86asm.LEA, x86asm.NOP, x86asm.PREFETCHNTA, x86asm.PREFETCHT0, x86asm.PREFETCHT1, x86asm.PREFETCHT2, x86asm.PREFETCHW:
		return false
	}
	return true
}
