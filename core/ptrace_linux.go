package core

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func hostArch() Arch {
	if runtime.GOARCH == "arm64" {
		return ARM64
	}
	return AMD64
}

// processMemory reads the memory of the process that has this thread.
type processMemory int

func (tid processMemory) ReadAt(b []byte, addr int64) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	local := unix.Iovec{Base: &b[0]}
	local.SetLen(len(b))
	n, err := unix.ProcessVMReadv(int(tid), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(b)}}, 0)
	switch {
	case errors.Is(err, unix.ESRCH):
		return 0, errExited
	case err != nil:
		return 0, err
	case n < len(b):
		return n, io.ErrUnexpectedEOF
	}
	return n, nil
}

// preferHugePages spares most of the page faults of filling b. It is a hint.
func preferHugePages(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }

// onTracerThread runs f on a thread of its own. The kernel takes ptrace requests
// only from the thread that attached, and lets every tracee go when that thread
// ends. Go never ends the main thread, so that one will not do.
func onTracerThread(f func()) {
	started := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			onTracerThread(f)
			runtime.UnlockOSThread()
			close(started)
			return
		}
		close(started)
		f()
	}()
	<-started
}

// ptrace makes a request whose argument is a number.
func ptrace(request, tid, arg int) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, uintptr(arg), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// siginfo returns why a tracee is stopped, or nil if it is not.
func siginfo(tid int) []byte {
	info := make([]byte, siginfoSize)
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0, uintptr(unsafe.Pointer(&info[0])), 0, 0); errno != 0 {
		return nil
	}
	return info
}

// regset returns one set of a stopped tracee's registers, or nil.
func regset(tid int, kind elf.NType) []byte {
	buf := make([]byte, 1024)
	vec := unix.Iovec{Base: &buf[0]}
	vec.SetLen(len(buf))
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETREGSET, uintptr(tid), uintptr(kind), uintptr(unsafe.Pointer(&vec)), 0, 0); errno != 0 {
		return nil
	}
	return buf[:vec.Len]
}

func readThread(tid int) Thread {
	state := threadState{general: regset(tid, elf.NT_PRSTATUS), float: regset(tid, elf.NT_FPREGSET), tls: regset(tid, ntARMTLS)}
	return Thread{ID: tid, Regs: state.regs(hostArch()), state: state}
}

// A hold keeps every thread of a process stopped.
//
// It sends no signal, and never waits for a tracee: waiting would take from the
// kernel a signal that the thread stopped to receive. So if this program is
// killed at any point, the process runs on with nothing lost.
type hold struct {
	pid     int
	stopped []int
	// stuck threads did not stop in time: they are in an uninterruptible wait.
	stuck []int
}

// patience is how long a thread may take to stop.
const patience = 3 * time.Second

// stop stops threads until no new one appears: only a running thread starts another.
func (h *hold) stop(ctx context.Context) error {
	seen := map[int]bool{}
	for {
		entries, _ := os.ReadDir(procDir(h.pid) + "/task")
		known := len(seen)
		var pending []int
		for _, entry := range entries {
			tid, _ := strconv.Atoi(entry.Name())
			if seen[tid] {
				continue
			}
			seen[tid] = true
			if err := interrupt(tid); err == nil {
				pending = append(pending, tid)
			} else if !isGone(tid) {
				return attachError(h.pid, tid, err)
			}
		}
		if err := h.await(ctx, pending); err != nil {
			return err
		}
		// A listing skips threads when others exit under it, so check the count.
		if count, _ := strconv.Atoi(procStatus(h.pid, "Threads")); len(seen) == known && count <= len(entries) {
			return nil
		}
	}
}

// interrupt asks a thread to stop, attaching to it unless that is done.
func interrupt(tid int) error {
	if ptrace(unix.PTRACE_INTERRUPT, tid, 0) == nil {
		return nil
	}
	if err := ptrace(unix.PTRACE_SEIZE, tid, 0); err != nil {
		return err
	}
	return ptrace(unix.PTRACE_INTERRUPT, tid, 0)
}

func isGone(tid int) bool {
	state := procStatus(tid, "State")
	return state == "" || strings.ContainsAny(state[:1], "ZX")
}

// await returns once each of the threads has stopped, exited or proved stuck.
func (h *hold) await(ctx context.Context, pending []int) error {
	deadline := time.Now().Add(patience)
	for pause := 20 * time.Microsecond; ; pause = min(2*pause, time.Millisecond) {
		pending = slices.DeleteFunc(pending, func(tid int) bool {
			if siginfo(tid) == nil {
				return isGone(tid)
			}
			h.stopped = append(h.stopped, tid)
			return true
		})
		if len(pending) == 0 || time.Now().After(deadline) || ctx.Err() != nil {
			h.stuck = append(h.stuck, pending...)
			return ctx.Err()
		}
		time.Sleep(pause)
	}
}

// release detaches, handing each thread the signal that it stopped to receive.
func (h *hold) release() {
	for _, tid := range slices.Concat(h.stopped, h.stuck) {
		if info := siginfo(tid); info != nil {
			signal := int(le.Uint32(info))
			if isEvent := int32(le.Uint32(info[8:]))>>8 > 0; isEvent {
				signal = 0
			}
			_ = ptrace(unix.PTRACE_DETACH, tid, signal) // it fails only for a thread that was killed
		}
	}
}

// describe gives p the threads that h holds, the main one first.
func (h *hold) describe(p *Process) error {
	p.arch, p.pid = hostArch(), h.pid
	slices.Sort(h.stopped)
	for _, tid := range h.stopped {
		switch t := readThread(tid); {
		case t.state.general == nil:
		case len(t.state.general) != p.arch.generalSize():
			return fmt.Errorf("process %d is 32-bit; only amd64 and arm64 are supported", h.pid)
		case tid == h.pid:
			p.threads = slices.Insert(p.threads, 0, t)
		default:
			p.threads = append(p.threads, t)
		}
	}
	for _, tid := range h.stuck {
		p.markPartial("thread %d did not stop within %v: it is in an uninterruptible wait", tid, patience)
	}
	if len(p.threads) == 0 && len(h.stuck) > 0 {
		return fmt.Errorf("cannot attach to process %d: %s; try again later", h.pid, p.partial[0])
	}
	if len(p.threads) == 0 {
		return fmt.Errorf("cannot attach to process %d: %w", h.pid, errExited)
	}
	return nil
}
