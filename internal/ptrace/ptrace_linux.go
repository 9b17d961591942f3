package ptrace

import (
	"debug/elf"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/machine"
)

// OnTracerThread runs f on a thread of its own. The kernel takes ptrace requests
// only from the thread that attached, and lets every tracee go when that thread
// ends. Go never ends the main thread, so that one will not do.
func OnTracerThread(f func()) {
	started := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			OnTracerThread(f)
			runtime.UnlockOSThread()
			close(started)
			return
		}
		close(started)
		f()
	}()
	<-started
}

// Request makes a request whose argument is a number.
func Request(request, tid, arg int) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, uintptr(arg), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// RequestAt makes a request whose argument is a pointer, and reports whether it succeeded.
func RequestAt(request, tid int, addr uintptr, data unsafe.Pointer) bool {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), addr, uintptr(data), 0, 0)
	return errno == 0
}

// Siginfo returns why a tracee is stopped, or nil if it is not.
func Siginfo(tid int) []byte {
	info := make([]byte, machine.SiginfoSize)
	if !RequestAt(unix.PTRACE_GETSIGINFO, tid, 0, unsafe.Pointer(&info[0])) {
		return nil
	}
	return info
}

// regset returns one set of a stopped tracee's registers, or nil.
func regset(tid int, kind elf.NType) []byte {
	buf := make([]byte, 1024)
	vec := unix.Iovec{Base: &buf[0]}
	vec.SetLen(len(buf))
	if !RequestAt(unix.PTRACE_GETREGSET, tid, uintptr(kind), unsafe.Pointer(&vec)) {
		return nil
	}
	return buf[:vec.Len]
}

// ReadThread reads a stopped tracee. The signal that it is about to receive is
// zero for none.
func ReadThread(tid, signal int) machine.Thread {
	s := machine.ThreadState{General: regset(tid, elf.NT_PRSTATUS), Float: regset(tid, elf.NT_FPREGSET), TLS: regset(tid, machine.NTARMTLS)}
	if signal != 0 {
		s.Siginfo = Siginfo(tid)
	}
	return machine.NewThread(tid, machine.HostArch(), s, signal)
}

// Start runs cmd as a seized tracee, the only kind for which job control works.
// A child can only ask for the older kind, so it is let go, stopped, before its
// first instruction, and seized anew with the PTRACE_O options.
func Start(cmd *exec.Cmd, options int) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Ptrace = true
	if err := cmd.Start(); err != nil {
		return err
	}
	pid := cmd.Process.Pid
	_, _, err := Wait(pid, 0)
	if err == nil {
		err = Request(unix.PTRACE_DETACH, pid, int(unix.SIGSTOP))
	}
	if err == nil {
		_, _, err = Wait(pid, unix.WUNTRACED)
	}
	if err == nil {
		err = Request(unix.PTRACE_SEIZE, pid, options)
	}
	if err == nil {
		return unix.Kill(pid, unix.SIGCONT)
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	return fmt.Errorf("cannot supervise %s: %w", cmd.Path, err)
}

// Wait waits for a child or tracee of this thread alone.
func Wait(pid, flags int) (tid int, status unix.WaitStatus, err error) {
	for {
		tid, err = unix.Wait4(pid, &status, flags|unix.WALL|unix.WNOTHREAD, nil)
		if !errors.Is(err, unix.EINTR) {
			return tid, status, err
		}
	}
}
