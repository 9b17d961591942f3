// Package cflow follows the machine code of C functions, to learn what they do with
// their frames. It needs no symbols and no debug information.
package cflow

import "github.com/camlscope/camlscope/core"

// A machine is an instruction set. Registers go by their DWARF numbers.
type machine struct {
	sp          int
	calleeSaved []int
	longest     int // instruction, in bytes
	decode      func(code []byte, pc core.Addr) (instruction, bool)
	// mayStoreAt is false only if no instruction of the code stores a word at that offset from a register.
	mayStoreAt func(code []byte, offset int64) bool
}

func machineOf(p *core.Process) machine {
	if p.Arch() == core.ARM64 {
		return arm64
	}
	return amd64
}

// An operand is a register, or the word at an offset from one.
type operand struct {
	register int
	memory   bool
	offset   int64
}

// An instruction is what one does to registers, the frame and the flow of control.
type instruction struct {
	length        int
	reads, writes []operand
	// copies are loads that may only restore a register of the caller's. Their
	// slots count as read once those registers are.
	copies []load
	spStep int64 // is added to the stack pointer
	// restores marks an epilogue, after which the stack pointer leads to no slot.
	restores bool
	// resizes marks an epilogue too, or the prologue of the function that follows a call that never returns.
	resizes bool
	returns bool
	target  core.Addr // where it may jump to, or 0
	last    bool      // the next instruction does not follow
}

type load struct {
	register int
	from     operand
}
