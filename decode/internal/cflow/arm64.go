package cflow

import (
	"encoding/binary"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// Number 31 is the stack pointer in some instructions, and zero in the others.
const linkARM, spARM, zeroARM = 30, 31, 31

var (
	calleeSavedARM = []int{19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29}
	arm64          = machine{sp: spARM, calleeSaved: calleeSavedARM, longest: 4, decode: decodeARM64, mayStoreAt: mayStoreARM64}
)

// An a64 is an instruction being decoded. Its fields are read here, since arm64asm keeps most operands private.
type a64 struct {
	bits uint32
	instruction
}

// Where the numbers of registers start.
const rd, rn, rt2, rm = 0, 5, 10, 16

func (a *a64) is(mask, want uint32) bool { return a.bits&mask == want }
func (a *a64) bit(n int) bool            { return a.bits>>n&1 != 0 }
func (a *a64) field(low, width int) int  { return int(a.bits>>low) & (1<<width - 1) }

func (a *a64) signed(low, width int) int64 {
	return int64(a.field(low, width)) << (64 - width) >> (64 - width)
}

// read notes a register, if all its 64 bits are read.
func (a *a64) read(at int, wide bool) {
	if wide {
		a.reads = append(a.reads, operand{register: a.field(at, 5)})
	}
}

func (a *a64) write(at int) { a.writes = append(a.writes, operand{register: a.field(at, 5)}) }

func mayStoreARM64(code []byte, offset int64) bool {
	const reachOfOthers = 512 // stores of pairs, and at offsets in bytes
	for word := range slices.Chunk(code[:len(code)&^3], 4) {
		if binary.LittleEndian.Uint32(word)>>10 == 0xf9000000>>10|uint32(offset/8) {
			return true
		}
	}
	return offset <= reachOfOthers
}

func decodeARM64(code []byte, pc core.Addr) (instruction, bool) {
	if len(code) < 4 {
		return instruction{}, false
	}
	a := a64{binary.LittleEndian.Uint32(code), instruction{length: 4}}
	wide := a.bit(31)
	switch {
	case a.is(0x1e000000, 0): // undefined, as padding is
		return instruction{}, false
	case a.is(0x1c000000, 0x14000000):
		a.transfer(pc)
	case a.is(0x0a000000, 0x08000000):
		a.access()
	case a.is(0x1f000000, 0x10000000), a.is(0x1f800000, 0x12800000): // adr, and mov of a constant
		a.write(rd)
	case a.is(0x1c000000, 0x10000000): // with an immediate
		a.read(rn, wide)
		a.write(rd)
		a.resizes = a.field(rd, 5) == spARM && !a.bit(29)
	case a.is(0x1fe00000, 0x1a400000): // ccmp
		a.read(rn, wide)
		a.read(rm, wide && !a.bit(11))
	case a.is(0x0e000000, 0x0a000000): // with registers
		a.read(rn, wide && a.field(rn, 5) != zeroARM)
		a.read(rm, wide && a.field(rm, 5) != zeroARM && !a.is(0x5fe00000, 0x5ac00000))
		a.write(rd)
		a.resizes = a.is(0x3fe0001f, 0x0b200000|spARM)
	case a.is(0xfffffc00, 0x9e670000), a.is(0xffefec00, 0x4e080c00): // fmov, dup and ins, from a general register
		a.read(rn, true)
	case a.is(0x5f20fc00, 0x1e200000) && a.field(16, 3) != 2 && a.field(16, 3) != 3 && a.field(16, 3) != 7, // fmov and fcvt, to one
		a.is(0xbfe0ec00, 0x0e002c00): // smov and umov
		a.write(rd)
	}
	return a.instruction, true
}

func (a *a64) transfer(pc core.Addr) {
	switch {
	case a.is(0xfc000000, 0x14000000): // b
		a.target, a.last = pc.Add(4*a.signed(0, 26)), true
	case a.is(0xff000000, 0x54000000): // b.cond
		a.target = pc.Add(4 * a.signed(5, 19))
	case a.is(0x7e000000, 0x34000000): // cbz and cbnz
		a.target = pc.Add(4 * a.signed(5, 19))
		a.read(rd, a.bit(31))
	case a.is(0x7e000000, 0x36000000): // tbz and tbnz
		a.target = pc.Add(4 * a.signed(5, 14))
	case a.is(0xfe000000, 0xd6000000): // br, blr and ret
		a.read(rn, true)
		a.last, a.returns = !a.is(0x00e00000, 0x00200000), a.is(0x00e00000, 0x00400000)
	case a.is(0xffe00000, 0xd4200000): // brk
		a.last = true
	case a.is(0xfff00000, 0xd5300000): // mrs
		a.write(rd)
	}
}

// access decodes loads and stores.
func (a *a64) access() {
	vector := a.bit(26)
	if a.is(0x3b000000, 0x18000000) { // relative to the program counter
		if !vector {
			a.write(rd)
		}
		return
	}
	a.read(rn, true)
	size, loads, movesBase := 1<<a.field(30, 2), a.field(22, 2) != 0, false
	if vector && a.bit(23) {
		size, loads = 16, a.bit(22)
	}
	switch {
	case a.is(0x3a000000, 0x28000000): // a pair
		size = 4 << a.field(31, 1)
		if vector {
			size = 4 << a.field(30, 2)
		}
		movesBase = a.bit(23)
		offset := a.signed(15, 7) * int64(size)
		a.move(rd, offset, size, a.bit(22), !movesBase)
		a.move(rt2, offset+int64(size), size, a.bit(22), !movesBase)
	case a.is(0x3b000000, 0x39000000): // at a scaled offset
		a.move(rd, int64(a.field(10, 12)*size), size, loads, true)
	case a.is(0x3b200000, 0x38000000): // at an offset in bytes
		movesBase = a.bit(10)
		a.move(rd, a.signed(12, 9), size, loads, !movesBase)
	case a.is(0x3b200000, 0x38200000): // indexed by a register, or atomic
		a.move(rd, 0, size, loads || a.field(10, 2) != 2, false)
	default: // exclusive, or of several vectors
		a.move(rd, 0, size, a.bit(22), false)
	}
	if movesBase {
		a.write(rn)
		a.resizes = a.field(rn, 5) == spARM
	}
}

// move notes the load or the store of one register. Its offset means nothing unless placed is set.
func (a *a64) move(at int, offset int64, size int, loads, placed bool) {
	var words []operand
	for i := 0; placed && i < size; i += 8 {
		words = append(words, operand{register: a.field(rn, 5), memory: true, offset: offset + int64(i)})
	}
	register, general := a.field(at, 5), !a.bit(26)
	isSaved := register == linkARM || slices.Contains(calleeSavedARM, register)
	switch {
	case !loads:
		a.read(at, general && size == 8 && register != zeroARM && (placed || a.field(rn, 5) != spARM)) // which leaves out a prologue
		a.writes = append(a.writes, words...)
	case general && isSaved && size == 8 && placed:
		a.copies = append(a.copies, load{register, words[0]})
	default:
		if size >= 8 && (general || size > 8) { // a lone float is no pointer, and may be the caller's
			a.reads = append(a.reads, words...)
		}
		if general {
			a.write(at)
		}
	}
}
