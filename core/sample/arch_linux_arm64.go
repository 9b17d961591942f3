package sample

import "github.com/camlscope/camlscope/core"

// registerMask selects x0 to x30, sp and pc.
const registerMask = 1<<33 - 1

// setRegister stores the ith of the registers that registerMask selects.
func setRegister(r *core.Regs, i int, v uint64) {
	const sp, pc = 31, 32
	if i == pc {
		r.PC = core.Addr(v)
		return
	}
	r.GP[i] = v
	r.SP = core.Addr(r.GP[sp])
}

// olderSyscalls is empty: arm64 has only the calls that all architectures share.
var olderSyscalls map[int]string
