package x86

import (
	"encoding/binary"
	"math/bits"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/internal/machine"
)

// Memory is what an instruction reads and writes. Each method reports whether it could.
type Memory interface {
	Read(a machine.Addr, data []byte) bool
	Write(a machine.Addr, data []byte) bool
}

// The bits of the flags register that arithmetic sets, but for the one that serves decimal digits.
const (
	carry    = 1 << 0
	parity   = 1 << 2
	zero     = 1 << 6
	sign     = 1 << 7
	overflow = 1 << 11

	// ArithmeticFlags are those that Execute computes.
	ArithmeticFlags = carry | parity | zero | sign | overflow
)

// Execute runs inst on c. It reports false, having changed nothing, for an
// instruction that it does not know, or whose memory is out of reach.
func Execute(c *CPU, inst *Inst, memory Memory) bool {
	// The linker pads a direct call with an address-size prefix, which does nothing there.
	if inst.hasPrefix(x86asm.PrefixLOCK) || inst.hasPrefix(x86asm.PrefixAddrSize) && (inst.Op != x86asm.CALL || inst.Target() == 0) || inst.hasPrefix(x86asm.PrefixGS) {
		return false
	}
	e := execution{CPU: *c, inst: inst, memory: memory}
	e.PC = inst.Next()
	e.run()
	if !e.failed {
		*c = e.CPU
	}
	return !e.failed
}

// An execution writes to memory last, and not at all once it has failed.
type execution struct {
	CPU
	inst   *Inst
	memory Memory
	failed bool
}

func (e *execution) run() {
	first, second := e.inst.Args[0], e.inst.Args[1]
	switch op := e.inst.Op; op {
	case x86asm.NOP:
	case x86asm.MOV, x86asm.MOVZX:
		e.set(first, e.get(second))
	case x86asm.MOVSX, x86asm.MOVSXD:
		e.set(first, uint64(extend(e.get(second), e.size(second))))
	case x86asm.CDQE:
		e.Regs[RAX] = uint64(int32(e.Regs[RAX]))
	case x86asm.LEA:
		m, ok := second.(x86asm.Mem)
		e.failed = !ok
		e.set(first, uint64(e.Address(e.inst, m)))
	case x86asm.PUSH:
		e.failed = e.inst.DataSize == 16
		e.push(e.get(first))
	case x86asm.POP:
		_, toRegister := first.(x86asm.Reg)
		e.failed = !toRegister || e.inst.DataSize == 16
		e.set(first, e.pop())
	case x86asm.LEAVE:
		e.Regs[RSP] = e.Regs[RBP]
		e.Regs[RBP] = e.pop()
	case x86asm.ADD, x86asm.SUB, x86asm.CMP, x86asm.AND, x86asm.TEST, x86asm.OR, x86asm.XOR:
		result := e.arithmetic(op, e.get(first), e.get(second), e.size(first))
		if e.inst.WritesFirst() {
			e.set(first, result)
		}
	case x86asm.SHL, x86asm.SHR, x86asm.SAR:
		e.set(first, e.shift(op, e.get(first), e.get(second), e.size(first)))
	case x86asm.JMP:
		e.PC = e.destination()
	case x86asm.CALL:
		e.PC = e.destination()
		e.push(uint64(e.inst.Next()))
	case x86asm.RET:
		e.failed = first != nil
		e.PC = machine.Addr(e.pop())
	default:
		e.conditional()
	}
}

func (e *execution) destination() machine.Addr {
	if target := e.inst.Target(); target != 0 {
		return target
	}
	e.failed = e.failed || e.size(e.inst.Args[0]) != 8
	return machine.Addr(e.get(e.inst.Args[0]))
}

// conditional runs the jumps, moves and sets whose opcodes end with a condition.
func (e *execution) conditional() {
	const escape, shortJump, nearJump, move, set = 0x0f, 0x70, 0x0f80, 0x0f40, 0x0f90
	opcode := e.inst.Opcode >> 24
	if opcode == escape {
		opcode = e.inst.Opcode >> 16
	}
	first, holds := e.inst.Args[0], e.condition(opcode&0xf)
	switch family := opcode &^ 0xf; {
	case e.inst.IsVex():
		e.failed = true
	case family == shortJump || family == nearJump:
		if holds {
			e.PC = e.inst.Target()
		}
	case family == move:
		word := e.get(e.inst.Args[1])
		if !holds {
			word = e.get(first)
		}
		e.set(first, word)
	case family == set && holds:
		e.set(first, 1)
	case family == set:
		e.set(first, 0)
	default:
		e.failed = true
	}
}

// condition evaluates a condition code, whose lowest bit negates it.
func (e *execution) condition(code uint32) bool {
	is := func(flag uint64) bool { return e.Flags&flag != 0 }
	less := is(sign) != is(overflow)
	conditions := [...]bool{is(overflow), is(carry), is(zero), is(carry | zero), is(sign), is(parity), less, less || is(zero)}
	return conditions[code>>1] != (code&1 == 1)
}

func (e *execution) arithmetic(op x86asm.Op, a, b uint64, size int) uint64 {
	// At the top of a word, every size carries and overflows alike.
	unused := 64 - 8*size
	a, b = a<<unused, b<<unused
	var result, carried, overflowed uint64
	switch op {
	case x86asm.ADD:
		result, carried = bits.Add64(a, b, 0)
		overflowed = (a ^ result) & (b ^ result) >> 63
	case x86asm.SUB, x86asm.CMP:
		result, carried = bits.Sub64(a, b, 0)
		overflowed = (a ^ b) & (a ^ result) >> 63
	case x86asm.OR:
		result = a | b
	case x86asm.XOR:
		result = a ^ b
	default:
		result = a & b
	}
	e.setFlags(result>>unused, size, carried, overflowed)
	return result >> unused
}

func (e *execution) shift(op x86asm.Op, a, count uint64, size int) uint64 {
	width := uint64(8 * size)
	if size < 4 || count == 0 || count >= width {
		e.failed = true
		return 0
	}
	var result, carried, overflowed uint64
	switch op {
	case x86asm.SHL:
		result, carried = truncate(a<<count, size), a>>(width-count)&1
		overflowed = (a>>(width-1) ^ a>>(width-2)) & 1
	case x86asm.SHR:
		result, carried, overflowed = a>>count, a>>(count-1)&1, a>>(width-1)
	default:
		result, carried = truncate(uint64(extend(a, size)>>count), size), a>>(count-1)&1
	}
	e.setFlags(result, size, carried, overflowed)
	return result
}

func (e *execution) setFlags(result uint64, size int, carried, overflowed uint64) {
	e.Flags = e.Flags&^ArithmeticFlags | carried*carry | overflowed*overflow | result>>(8*size-1)*sign
	if result == 0 {
		e.Flags |= zero
	}
	if bits.OnesCount8(uint8(result))%2 == 0 {
		e.Flags |= parity
	}
}

func truncate(word uint64, size int) uint64 { return word << (64 - 8*size) >> (64 - 8*size) }

func extend(word uint64, size int) int64 { return int64(word<<(64-8*size)) >> (64 - 8*size) }

// size returns the bytes in a register or memory operand. It fails for the rare
// registers: the high bytes, and those that are not general.
func (e *execution) size(arg x86asm.Arg) int {
	size := e.inst.MemBytes
	if r, ok := arg.(x86asm.Reg); ok {
		_, size = General(r)
		e.failed = e.failed || x86asm.AH <= r && r <= x86asm.BH
	}
	if size == 0 || size > 8 {
		e.failed = true
		return 8
	}
	return size
}

func (e *execution) get(arg x86asm.Arg) uint64 {
	switch arg := arg.(type) {
	case x86asm.Imm:
		return uint64(arg)
	case x86asm.Reg:
		n, _ := General(arg)
		return truncate(e.Regs[n], e.size(arg))
	case x86asm.Mem:
		return e.fetch(e.Address(e.inst, arg), e.size(arg))
	}
	e.failed = true
	return 0
}

func (e *execution) set(arg x86asm.Arg, word uint64) {
	size := e.size(arg)
	switch arg := arg.(type) {
	case x86asm.Reg:
		n, _ := General(arg)
		var kept uint64
		if size < 4 { // a wider write clears the rest
			kept = e.Regs[n] ^ truncate(e.Regs[n], size)
		}
		e.Regs[n] = kept | truncate(word, size)
	case x86asm.Mem:
		e.store(e.Address(e.inst, arg), size, word)
	default:
		e.failed = true
	}
}

func (e *execution) push(word uint64) {
	e.Regs[RSP] -= 8
	e.store(e.SP(), 8, word)
}

func (e *execution) pop() uint64 {
	e.Regs[RSP] += 8
	return e.fetch(e.SP()-8, 8)
}

func (e *execution) fetch(a machine.Addr, size int) uint64 {
	var word [8]byte
	e.failed = e.failed || !e.memory.Read(a, word[:size])
	return binary.LittleEndian.Uint64(word[:])
}

func (e *execution) store(a machine.Addr, size int, word uint64) {
	e.failed = e.failed || !e.memory.Write(a, binary.LittleEndian.AppendUint64(nil, word)[:size])
}
