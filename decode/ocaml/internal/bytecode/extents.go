package bytecode

import (
	"encoding/binary"
	"slices"
	"sort"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A unitEnd is the offset in the code at which a unit stores its block, which it does last.
type unitEnd struct {
	offset core.Addr
	name   string
}

// unitLocation names the unit that holds pc, for code that has no debug events.
func (r *Image) unitLocation(pc core.Addr) unwind.Location {
	f, err := r.file()
	offset, linked := r.BytecodeOffset(pc)
	if err != nil || !linked {
		return unwind.Location{}
	}
	ends := f.unitEnds.Value(func() []unitEnd {
		units, _ := r.BytecodeUnits() // without them, no code has a name
		return findUnitEnds(f.sections["CODE"], units)
	})
	if i := sort.Search(len(ends), func(i int) bool { return ends[i].offset >= offset }); i < len(ends) {
		return unwind.Location{Function: ends[i].name + "." + repr.Unnamed}
	}
	return unwind.Location{}
}

// The instructions that have operands, by number, from instruct.h.
var (
	oneOperand = []uint32{
		8, 18, 19, 20, 25, 30, 31, 32, 37, 38, 39, 40, 42, 48, 52, 53, 54, 57, 59, 61, 63, 64, 65, 66, 71, 72,
		77, 78, 84, 85, 86, 89, 93, 94, 95, 96, 97, 103, 108, 127, 128, 151, 152,
	}
	twoOperands = []uint32{36, 43, 55, 56, 62, 98, 131, 132, 133, 134, 135, 136, 139, 140, 141}
)

// leaving has the instructions after which another function may start: tail calls, RETURN, BRANCH,
// SWITCH, STOP and those that raise.
var leaving = []uint32{36, 37, 38, 39, 40, 84, 87, 91, 143, 146, 147, 151, 152}

// instructionAt returns the opcode at an offset, the word after it, and the size of the instruction.
func instructionAt(code []byte, at int) (op uint32, operand, size int) {
	const opClosureRec, opSwitch = 44, 87
	op, operand = binary.LittleEndian.Uint32(code[at:]), int(binary.LittleEndian.Uint32(code[at+OpcodeSize:]))
	operands := 0
	switch {
	case op == opClosureRec: // two counts, and a label for each function
		operands = 2 + operand
	case op == opSwitch: // two counts in one word, and a label for each case
		operands = 1 + operand&0xffff + operand>>16
	case slices.Contains(oneOperand, op):
		operands = 1
	case slices.Contains(twoOperands, op):
		operands = 2
	}
	return op, operand, (1 + operands) * OpcodeSize
}

func findUnitEnds(code []byte, units []Unit) (ends []unitEnd) {
	const opSetGlobal = 57
	for at := 0; at+2*OpcodeSize <= len(code); {
		op, operand, size := instructionAt(code, at)
		if op == opSetGlobal {
			if i, ok := slices.BinarySearchFunc(units, operand, func(u Unit, slot int) int { return u.Slot - slot }); ok {
				ends = append(ends, unitEnd{core.Addr(at), units[i].Name})
			}
		}
		at += size
	}
	return ends
}
