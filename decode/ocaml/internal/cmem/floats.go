package cmem

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/x86"
)

// BoxesFloatArrays reports whether the compiler was configured with
// --disable-flat-float-array. The runtime then reads an element of an array
// without first testing its tag.
func (r *Memory) BoxesFloatArrays() bool {
	get, _ := r.Lookup("caml_array_unsafe_get")
	code, err := r.proc.Bytes(get.Addr, int(min(get.Size, maxFunction)))
	if err != nil || len(code) == 0 {
		return false
	}
	if r.proc.Arch() == core.ARM64 {
		const conditionalBranch = 0x54
		for ; len(code) >= 4; code = code[4:] {
			if binary.LittleEndian.Uint32(code)>>24 == conditionalBranch {
				return false
			}
		}
		return true
	}
	for inst := range x86.Instructions(get.Addr, code) {
		if inst.Op == x86asm.JE || inst.Op == x86asm.JNE {
			return false
		}
		code = code[inst.Len:]
	}
	return len(code) == 0
}
