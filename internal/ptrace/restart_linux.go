package ptrace

import (
	"debug/elf"
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/machine"
)

// RestartCall has a stopped tracee repeat the system call that the stop broke off.
//
// Linux restarts most calls by itself, but fails epoll_wait, sigtimedwait and
// socket calls that have a timeout with EINTR. This turns that result into the
// kernel's own ERESTARTNOHAND: the call is repeated, with its whole timeout,
// unless a signal handler runs first, which gives EINTR as it should.
//
// It does nothing on arm64, where the kernel has by then forgotten the call.
func RestartCall(tid int) {
	const (
		resultOffset, callOffset = 10 * 8, 15 * 8 // rax and orig_rax in user_regs_struct
		restartNoHandler         = 514
	)
	regs := regset(tid, elf.NT_PRSTATUS)
	if machine.HostArch() != machine.AMD64 || len(regs) != machine.GeneralSize(machine.AMD64) {
		return
	}
	result := int64(binary.LittleEndian.Uint64(regs[resultOffset:]))
	call := int64(binary.LittleEndian.Uint64(regs[callOffset:]))
	// Only close has had its effect when it gives EINTR.
	if result != -int64(unix.EINTR) || call < 0 || call == unix.SYS_CLOSE {
		return
	}
	result = -restartNoHandler
	binary.LittleEndian.PutUint64(regs[resultOffset:], uint64(result))
	vec := unix.Iovec{Base: &regs[0]}
	vec.SetLen(len(regs))
	RequestAt(unix.PTRACE_SETREGSET, tid, uintptr(elf.NT_PRSTATUS), unsafe.Pointer(&vec)) // it fails only for a thread that was killed
}
