package sample

import (
	"syscall"
	"unsafe"
)

// Go keeps both of these, with these types, for programs that call them.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// ppoll waits for n descriptors, or for as long as timeout says, which it counts down.
//
// It tells Go that the call will block. Otherwise Go's monitor thread wakes some fifty
// times to see whether it has, and that costs more than the sample that follows.
// The stack must not grow before exitsyscall.
//
//go:nosplit
//go:norace
func ppoll(fds unsafe.Pointer, n int, timeout *syscall.Timespec) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PPOLL, uintptr(fds), uintptr(n), uintptr(unsafe.Pointer(timeout)), 0, 0, 0)
	exitsyscall()
	return errno
}
