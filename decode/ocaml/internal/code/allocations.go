package code

import (
	"cmp"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/x86"
)

// An Allocation is an instruction of native code that reserves room on the minor
// heap. The compiler combines the blocks of one expression into one.
type Allocation struct {
	Descriptor *Descriptor
	// Words holds the size of each block with its header, lowest address first.
	Words []int64
}

// AllocationBefore returns the last allocation before pc in its function. The
// code that initialises blocks follows their allocation directly. It needs amd64,
// and OCaml 4.11 or later.
func (r *Index) AllocationBefore(pc core.Addr) (a Allocation, ok bool) {
	s, ok := r.Process().SymbolAt(pc - 1)
	if !ok {
		return a, false
	}
	var nearest core.Addr
	calls := r.callsOf(s)
	for i := range calls {
		words := r.allocatedWords(&calls[i])
		if len(words) == 0 {
			continue
		}
		if resume := r.resumption(&calls[i]); nearest < resume && resume < pc {
			nearest, a = resume, Allocation{&calls[i], words}
		}
	}
	return a, nearest != 0
}

// allocatedWords returns nothing for a call that is no allocation, or is only a poll.
func (r *Index) allocatedWords(d *Descriptor) []int64 {
	if d.Boundary() || d.flags&allocates == 0 {
		return nil
	}
	at := d.at.Add(descriptorHead + 2*int64(d.live))
	count, err := r.Process().Bytes(at, 1)
	if err != nil || count[0] == 0 {
		return nil
	}
	lengths, _ := r.Process().Bytes(at+1, int(count[0]))
	words := make([]int64, len(lengths))
	for i, length := range lengths {
		words[i] = int64(length) + 2 // it is stored less one, and without the header
	}
	return words
}

// resumption returns where the code goes on after an allocation. The call of the
// collector lies out of line and jumps back there, except under -compact.
func (r *Index) resumption(d *Descriptor) core.Addr {
	if r.Process().Arch() == core.ARM64 {
		return afterBranch(d.PC, r.Peek().Int32(d.PC))
	}
	const longestJump = 5
	text, _ := r.Process().Bytes(d.PC, longestJump)
	if len(text) < longestJump { // the unit's code ends with a short jump
		text, _ = r.Process().Bytes(d.PC, 2)
	}
	if inst, ok := x86.Decode(d.PC, text); ok && inst.Op == x86asm.JMP {
		return cmp.Or(inst.Target(), d.PC)
	}
	return d.PC
}

// afterBranch returns where an arm64 instruction at pc leads if it is a "b", and otherwise pc.
func afterBranch(pc core.Addr, inst int) core.Addr {
	if uint32(inst)&0xfc000000 != 0x14000000 {
		return pc
	}
	return pc.Add(int64(int32(inst) << 6 >> 4))
}

// BlockLocations describes where one block of an allocation is in the source, as
// [Index.LocationsAt] does a frame. It returns nil if the compiler did not record that.
func (r *Index) BlockLocations(d *Descriptor, block int) []Location {
	return r.debugLocations(d.ofBlock(block))
}

// ofBlock returns d with the debug information of one block of its allocation.
func (d *Descriptor) ofBlock(block int) *Descriptor {
	const referenceSize = 4
	own := *d
	if d.debug != 0 {
		own.debug += uint32(block * referenceSize)
	}
	return &own
}
