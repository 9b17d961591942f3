package flow

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/camlscope/camlscope/core"
)

// Registers of arm64, by the jobs that ocamlopt gives them. Number 31 is the stack
// pointer in some instructions, and zero in the others.
const scratchARM, trapARM, heapARM, domainARM, framePointerARM, linkARM, spARM = 16, 26, 27, 28, 29, 30, 31

var arm64 = machine{
	decode: decodeARM64,
	sp:     Place{Register, spARM}, heap: Place{Register, heapARM}, domain: Place{Register, domainARM},
}

// decodeARM64 reads the fields of each instruction itself, since arm64asm keeps most operands private.
func decodeARM64(fn *Function) []instruction {
	code := make([]instruction, len(fn.Code)/4)
	word := func(i int) uint32 {
		if i < 0 || i >= len(code) {
			return 0
		}
		return binary.LittleEndian.Uint32(fn.Code[4*i:])
	}
	const adrMask, adrScratch, opcodeB = 0x9f00001f, 0x10000000 | scratchARM, 5
	for i := range code {
		pc := fn.Entry.Add(int64(4 * i))
		code[i] = instruction{pc: pc, next: pc + 4}
		a := a64{word(i), &code[i]}
		a.translate()
		switch {
		case a.control == jump && a.target == 0 && word(i-2)&adrMask == adrScratch && a.field(5, 5) == scratchARM:
			a.control = switchTo // into the branches that follow
			for j := i + 1; word(j)>>26 == opcodeB; j++ {
				a.cases = append(a.cases, fn.Entry.Add(int64(4*j)))
			}
		case a.control == pushTrap && word(i-1)&adrMask == adrScratch:
			a.target = core.Addr(code[i-1].assignments[0].src.n)
		}
	}
	return code
}

// An a64 is an instruction on its way from its encoding to our form.
type a64 struct {
	bits uint32
	*instruction
}

func (a a64) is(mask, want uint32) bool { return a.bits&mask == want }

func (a a64) field(low, width int) int64 { return int64(a.bits>>low) & (1<<width - 1) }

func (a a64) signed(low, width int) int64 { return a.field(low, width) << (64 - width) >> (64 - width) }

// orSP returns the register whose number starts at a bit.
func (a a64) orSP(low int) *operand { return in(Register, a.field(low, 5)) }

// orZero is orSP where register 31 reads as zero, and drops what is written to it.
func (a a64) orZero(low int) *operand {
	if a.field(low, 5) == spARM {
		return constant(0)
	}
	return a.orSP(low)
}

func (a a64) float(low int) *operand { return in(FloatRegister, a.field(low, 5)) }

func (a a64) translate() {
	switch {
	case a.is(0x1c000000, 0x14000000):
		a.transfer()
	case a.is(0x0a000000, 0x08000000):
		a.access()
	case a.is(0x1c000000, 0x10000000):
		a.withImmediate()
	case a.is(0x0e000000, 0x0a000000):
		a.withRegisters()
	case a.is(0x0e000000, 0x0e000000):
		a.floating()
	}
}

// transfer translates branches, and barriers, which do nothing here.
func (a a64) transfer() {
	switch {
	case a.is(0xfc000000, 0x14000000):
		a.control, a.target = jump, a.pc.Add(4*a.signed(0, 26))
	case a.is(0xfc000000, 0x94000000):
		a.control, a.target = call, a.pc.Add(4*a.signed(0, 26))
	case a.is(0xff000010, 0x54000000), a.is(0x7e000000, 0x34000000):
		const lower = 3
		a.control, a.target = branch, a.pc.Add(4*a.signed(5, 19))
		a.prologue = a.is(0xff00001f, 0x54000000|lower)
	case a.is(0x7e000000, 0x36000000):
		a.control, a.target = branch, a.pc.Add(4*a.signed(5, 14))
	case a.is(0xfffffc1f, 0xd61f0000):
		a.control = jump
	case a.is(0xfffffc1f, 0xd63f0000):
		a.control = call
	case a.is(0xfffffc1f, 0xd65f0000):
		a.control = leave
	}
}

// access translates loads and stores.
func (a a64) access() {
	const postIndex, preIndex = 1, 3
	base, size, isLoad := a.orSP(5), int64(1)<<a.field(30, 2), a.field(22, 2) != 0
	var offset *operand
	var indexing int64
	registers := []int{0}
	switch {
	case a.is(0x3b000000, 0x39000000):
		offset = constant(a.field(10, 12) * size)
	case a.is(0x3b200000, 0x38000000):
		offset, indexing = constant(a.signed(12, 9)), a.field(10, 2)
	case a.is(0x3b200c00, 0x38200800):
		offset = compute(ShiftLeft, a.orZero(16), constant(a.field(12, 1)*a.field(30, 2)))
	case a.is(0xfe000000, 0xa8000000): // a pair
		size, isLoad, registers = wordSize, a.field(22, 1) == 1, []int{0, 10}
		offset, indexing = constant(a.signed(15, 7)*wordSize), a.field(23, 2)
	case a.is(0x3ffffc00, 0x08dffc00): // ldar
		offset = constant(0)
	default:
		a.assign(a.orZero(0), nil)
		a.assign(a.float(0), nil)
		return
	}
	address := compute(Add, base, offset)
	if indexing == postIndex || indexing == preIndex {
		a.assign(base, address)
	}
	if indexing == postIndex {
		address = base
	}
	for i, low := range registers {
		a.move(low, plus(address, int64(i)*size), size, isLoad)
	}
	first, from, isGeneral := a.field(0, 5), a.field(5, 5), a.field(26, 1) == 0
	switch {
	case isGeneral && first == trapARM && from == spARM && isLoad:
		a.control = popTrap
	case isGeneral && first == trapARM && from == spARM:
		a.control = pushTrap
	case isGeneral && isLoad:
		a.prologue = first == scratchARM && from == domainARM && a.field(10, 12) > 1 // not the limit of the minor heap
	case isGeneral:
		a.prologue = from == spARM && (first == linkARM || first == framePointerARM)
	}
}

// move loads or stores the register whose number starts at a bit.
func (a a64) move(low int, address *operand, size int64, isLoad bool) {
	reg, cell := a.orZero(low), memory(address, size)
	if a.field(26, 1) == 1 {
		reg = a.float(low)
		if size == wordSize {
			cell = floatMemory(address)
		}
	}
	switch {
	case !isLoad:
		a.assign(cell, reg)
	case size < wordSize && a.field(23, 1) == 1 && a.is(0x38000000, 0x38000000):
		a.assign(reg, signExtended(cell, size))
	default:
		a.assign(reg, cell)
	}
}

// narrowed returns result, or nil if the instruction works on 32 bits.
func (a a64) narrowed(result *operand) *operand {
	if a.field(31, 1) == 0 {
		return nil
	}
	return result
}

var armLogic = [...]Op{And, Or, Xor, And}

func (a a64) withImmediate() {
	switch {
	case a.is(0x9f000000, 0x10000000): // adr
		a.assign(a.orZero(0), constant(int64(a.pc)+a.signed(5, 19)<<2+a.field(29, 2)))
	case a.is(0x9f000000, 0x90000000): // adrp
		a.assign(a.orZero(0), constant(int64(a.pc)&^0xfff+(a.signed(5, 19)<<2+a.field(29, 2))<<12))
	case a.is(0x1f800000, 0x11000000):
		a.addOrSubtract(a.orSP(0), a.orSP(5), constant(a.field(10, 12)<<(12*a.field(22, 1))))
		to, from := a.field(0, 5), a.field(5, 5)
		a.prologue = to == from && (to == scratchARM || to == spARM && a.field(30, 1) == 1) || to == framePointerARM
		if to == spARM && from == trapARM {
			a.control = raise
		}
	case a.is(0x1f800000, 0x12000000):
		a.assign(a.orZero(0), a.narrowed(compute(armLogic[a.field(29, 2)], a.orZero(5), constant(a.bitmask()))))
	case a.is(0x1f800000, 0x12800000):
		a.assign(a.orZero(0), a.narrowed(a.wideMove()))
	case a.is(0x9f800000, 0x93000000) && a.field(29, 2) != 1:
		a.assign(a.orZero(0), a.bitfield())
	default:
		a.assign(a.orZero(0), nil)
	}
}

func (a a64) addOrSubtract(dst, x, y *operand) {
	op := [...]Op{Add, Sub}[a.field(30, 1)]
	if setsFlags := a.field(29, 1) == 1; setsFlags {
		dst = a.orZero(0)
		if op == Add { // cmn
			a.compare(x, compute(Sub, constant(0), y))
		} else {
			a.compare(x, y)
		}
	}
	a.assign(dst, a.narrowed(compute(op, x, y)))
}

// bitmask decodes the constant of a logical instruction: a run of ones, rotated and repeated.
func (a a64) bitmask() int64 {
	size := 1 << max(bits.Len64(uint64(a.field(22, 1)<<6|^a.field(10, 6)&63))-1, 1)
	ones, rotation := int(a.field(10, 6))&(size-1)+1, int(a.field(16, 6))
	var pattern uint64
	for at := 0; at < 64; at += size {
		pattern |= (1<<ones - 1) << at
	}
	return int64(bits.RotateLeft64(pattern, -rotation))
}

func (a a64) wideMove() *operand {
	const inverted, keeping = 0, 3
	shift := 16 * a.field(21, 2)
	part := a.field(5, 16) << shift
	switch a.field(29, 2) {
	case inverted:
		return constant(^part)
	case keeping:
		return compute(Or, compute(And, a.orZero(0), constant(^(0xffff<<shift))), constant(part))
	}
	return constant(part)
}

// bitfield translates sbfm and ubfm, of which the shifts by a constant are special cases.
func (a a64) bitfield() *operand {
	right := [...]Op{ShiftRightSigned, ShiftRight}[a.field(30, 1)]
	rotation, top := a.field(16, 6), a.field(10, 6)
	raised := compute(ShiftLeft, a.orZero(5), constant(63-top))
	if top >= rotation {
		return compute(right, raised, constant(63-top+rotation))
	}
	return compute(right, raised, constant(rotation-top-1))
}

// armOutcomes holds what cset gives, by the condition in its encoding, which is the opposite one.
var armOutcomes = map[int64]*operand{
	0: outcome(Equal, false, true), 1: outcome(Equal, false, false),
	10: outcome(Less, false, false), 11: outcome(Less, false, true),
	12: outcome(Less, true, true), 13: outcome(Less, true, false),
}

var armBinary = map[int64]Op{3: Div, 8: ShiftLeft, 9: ShiftRight, 10: ShiftRightSigned}

func (a a64) withRegisters() {
	dst, x, y := a.orZero(0), a.orZero(5), a.orZero(16)
	shifted := y
	if amount := a.field(10, 6); amount != 0 {
		shifted = compute([...]Op{ShiftLeft, ShiftRight, ShiftRightSigned, Opaque}[a.field(22, 2)], y, constant(amount))
	}
	switch {
	case a.is(0xffe0ffe0, 0xaa0003e0): // mov
		a.assign(dst, y)
	case a.is(0x1f200000, 0x0a000000):
		a.assign(dst, a.narrowed(compute(armLogic[a.field(29, 2)], x, shifted)))
	case a.is(0x1f200000, 0x0b000000):
		a.addOrSubtract(dst, x, shifted)
	case a.is(0x1f200000, 0x0b200000): // with the stack pointer
		a.prologue = a.field(29, 1) == 1
		a.addOrSubtract(a.orSP(0), a.orSP(5), nil)
	case a.is(0xffe00000, 0x9b000000): // madd and msub
		a.assign(dst, compute([...]Op{Add, Sub}[a.field(15, 1)], a.orZero(10), compute(Mul, x, y)))
	case a.is(0xffe0fc00, 0x9b407c00):
		a.assign(dst, compute(MulHigh, x, y))
	case a.is(0xffe00000, 0x9ac00000):
		a.assign(dst, compute(armBinary[a.field(10, 6)], x, y))
	case a.is(0xffff0fe0, 0x9a9f07e0):
		a.assign(dst, armOutcomes[a.field(12, 4)])
	default:
		a.assign(dst, nil)
	}
}

var armFloatBinary = map[int64]Op{0: FloatMul, 1: FloatDiv, 2: FloatAdd, 3: FloatSub}

func (a a64) floating() {
	dst, x, y := a.float(0), a.float(5), a.float(16)
	switch {
	case a.is(0xfffffc00, 0x1e604000): // fmov
		a.assign(dst, x)
	case a.is(0xfffffc00, 0x1e614000): // fneg
		a.assign(dst, compute(Xor, x, constant(math.MinInt64)))
	case a.is(0xfffffc00, 0x1e60c000): // fabs
		a.assign(dst, compute(And, x, constant(math.MaxInt64)))
	case a.is(0xfffffc00, 0x1e61c000):
		a.assign(dst, unary(SquareRoot, x))
	case a.is(0xffe00c00, 0x1e600800):
		a.assign(dst, compute(armFloatBinary[a.field(12, 4)], x, y))
	case a.is(0xffe00000, 0x1f400000): // fmadd and fmsub, as the source has them
		a.assign(dst, compute([...]Op{FloatAdd, FloatSub}[a.field(15, 1)], a.float(10), compute(FloatMul, x, y)))
	case a.is(0xffe01fe0, 0x1e601000): // fmov of a sign, 3 bits of exponent and 4 of fraction
		exponent := 1024 + a.signed(17, 3)
		a.assign(dst, constant(a.field(20, 1)<<63|exponent<<52|a.field(13, 4)<<48))
	case a.is(0xffffffe0, 0x9e6703e0):
		a.assign(dst, constant(0))
	case a.is(0xfffffc00, 0x9e620000):
		a.assign(dst, unary(ToFloat, a.orZero(5)))
	case a.is(0xfffffc00, 0x9e780000):
		a.assign(a.orZero(0), unary(ToInt, x))
	case a.is(0xff20fc07, 0x1e202000): // fcmp
		a.compare(nil, nil)
	case a.is(0x7f20fc00, 0x1e200000): // a conversion, either way
		a.assign(a.orZero(0), nil)
		a.assign(dst, nil)
	default:
		a.assign(dst, nil)
	}
}
