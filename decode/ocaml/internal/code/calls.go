package code

import (
	"encoding/binary"

	"github.com/camlscope/camlscope/core"
)

// CallSize returns the length of a direct call instruction.
func (r *Index) CallSize() int64 {
	if r.Process().Arch() == core.ARM64 {
		return 4
	}
	return 5
}

// A CallSite describes a native frame at the moment of a call.
type CallSite struct {
	Size      int64   // of the frame, return address included
	Offsets   []int64 // from the stack pointer, of the slots that hold values
	Registers []int   // that hold values, by DWARF number; only at calls of the collector
}

// CallSite returns what the frame tables say of a return address.
func (r *Index) CallSite(pc core.Addr) (CallSite, bool) {
	d := r.DescriptorAt(pc)
	if d == nil || d.Boundary() {
		return CallSite{}, false
	}
	site := CallSite{Size: d.Size()}
	for live := r.LiveLocations(d); len(live) > 0; live = live[2:] {
		if location := int64(binary.LittleEndian.Uint16(live)); location&1 == 0 {
			site.Offsets = append(site.Offsets, location)
		} else {
			site.Registers = append(site.Registers, r.DwarfRegister(location>>1))
		}
	}
	return site, true
}

// LiveLocations returns two bytes for each value in the frame: an even offset, or
// twice the number of a register plus one.
func (r *Index) LiveLocations(d *Descriptor) []byte {
	if d.live == 0 {
		return nil
	}
	locations, _ := r.Process().Bytes(d.at+descriptorHead, 2*int(d.live)) // a table that parsed has them
	return locations
}

// DwarfRegister translates the compiler's number for a register.
func (r *Index) DwarfRegister(n int64) int {
	if r.Process().Arch() == core.ARM64 {
		if n >= 16 {
			n += 3 // x16 to x18 are not allocated
		}
		return int(n)
	}
	// rax rbx rdi rsi rdx rcx r8 r9 r12 r13 r10 r11 rbp
	order := [...]int{0, 3, 5, 4, 1, 2, 8, 9, 12, 13, 10, 11, 6}
	return order[min(n, int64(len(order)-1))]
}
