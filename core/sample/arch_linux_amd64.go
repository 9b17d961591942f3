package sample

import (
	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/core"
)

// registerMask selects ax, bx, cx, dx, si, di, bp, sp and ip, then r8 to r15.
const registerMask = 0xff01ff

// setRegister stores the ith of the registers that registerMask selects.
func setRegister(r *core.Regs, i int, v uint64) {
	const sp, ip = 7, 16
	dwarf := [...]int{0, 3, 2, 1, 4, 5, 6, sp, ip, 8, 9, 10, 11, 12, 13, 14, 15}
	r.GP[dwarf[i]] = v
	r.PC, r.SP = core.Addr(r.GP[ip]), core.Addr(r.GP[sp])
}

// olderSyscalls names the blocking calls that newer architectures lack.
var olderSyscalls = map[int]string{
	unix.SYS_POLL: "poll", unix.SYS_SELECT: "select", unix.SYS_EPOLL_WAIT: "epoll_wait",
	unix.SYS_PAUSE: "pause", unix.SYS_OPEN: "open", unix.SYS_VFORK: "vfork",
}
