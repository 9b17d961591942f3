package core

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A supervisor follows a program from its tracer thread.
type supervisor struct {
	pid  int
	opts Options
	// faults holds each thread as it was at its last fault that a handler took.
	faults  map[int]Thread
	crashed bool
	outcome Outcome
	err     error
}

func supervise(cmd *exec.Cmd, forward <-chan os.Signal, o Options) (Outcome, error) {
	s := supervisor{opts: o, faults: map[int]Thread{}}
	started, ended := make(chan error), make(chan struct{})
	onTracerThread(func() {
		defer close(ended)
		err := s.start(cmd)
		if started <- err; err == nil {
			s.follow()
		}
	})
	if err := <-started; err != nil {
		return Outcome{}, err
	}
	for {
		select {
		case signal := <-forward:
			_ = cmd.Process.Signal(signal) // it may just have ended
		case <-ended:
			_ = cmd.Wait() // the status is taken; this finishes copying its output
			return s.outcome, s.err
		}
	}
}

// start runs cmd as a seized tracee, the only kind for which job control works.
// A child can only ask for the older kind, so it is let go, stopped, before its
// first instruction, and seized anew.
func (s *supervisor) start(cmd *exec.Cmd) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Ptrace = true
	if err := cmd.Start(); err != nil {
		return err
	}
	s.pid = cmd.Process.Pid
	_, _, err := wait(s.pid, 0)
	if err == nil {
		err = ptrace(unix.PTRACE_DETACH, s.pid, int(unix.SIGSTOP))
	}
	if err == nil {
		_, _, err = wait(s.pid, unix.WUNTRACED)
	}
	if err == nil {
		err = ptrace(unix.PTRACE_SEIZE, s.pid, unix.PTRACE_O_TRACECLONE)
	}
	if err == nil {
		return unix.Kill(s.pid, unix.SIGCONT)
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	return fmt.Errorf("cannot supervise %s: %w", cmd.Path, err)
}

// wait waits for a child or tracee of this thread alone.
func wait(pid, flags int) (tid int, status unix.WaitStatus, err error) {
	for {
		tid, err = unix.Wait4(pid, &status, flags|unix.WALL|unix.WNOTHREAD, nil)
		if !errors.Is(err, unix.EINTR) {
			return tid, status, err
		}
	}
}

func (s *supervisor) follow() {
	for {
		tid, status, err := wait(-1, 0)
		switch {
		case err != nil:
			s.err = fmt.Errorf("lost track of process %d: %w", s.pid, err)
			return
		case status.Stopped():
			s.stopped(tid, status)
		case tid != s.pid:
			delete(s.faults, tid)
		case status.Signaled():
			s.outcome.Status = 128 + int(status.Signal())
			if s.outcome.Signal == nil {
				s.outcome.Signal = newSignal(int(status.Signal()), nil)
			}
			return
		default:
			s.outcome.Status = status.ExitStatus()
			return
		}
	}
}

// stopped sends a thread on its way. Requests fail only if it was killed.
func (s *supervisor) stopped(tid int, status unix.WaitStatus) {
	signal, event := status.StopSignal(), int(status>>16)
	switch {
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		_ = ptrace(unix.PTRACE_LISTEN, tid, 0) // job control stopped it
	case event != 0:
		_ = ptrace(unix.PTRACE_CONT, tid, 0)
	case !s.crashed && dumpsCore(signal) && s.crashes(tid, signal):
	default:
		_ = ptrace(unix.PTRACE_CONT, tid, int(signal))
	}
}

func dumpsCore(signal unix.Signal) bool {
	return slices.Contains([]unix.Signal{
		unix.SIGQUIT, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS,
		unix.SIGFPE, unix.SIGSEGV, unix.SIGXCPU, unix.SIGXFSZ, unix.SIGSYS,
	}, signal)
}

// crashes reports whether the signal that a thread is about to receive ends the
// program. If so it copies the process, and lets it die.
func (s *supervisor) crashes(tid int, signal unix.Signal) bool {
	t := readThread(tid)
	t.state.siginfo = siginfo(tid)
	t.Signal = newSignal(int(signal), t.state.siginfo)
	if isHandled(tid, signal) || procStatus(tid, "Tgid") != strconv.Itoa(s.pid) {
		if t.Signal.Fault {
			s.faults[tid] = t
		}
		return false
	}
	if fault, ok := s.faults[tid]; ok && reraises(t, fault) {
		t = fault
	}
	h := hold{pid: s.pid}
	defer h.release()
	s.crashed, s.outcome.Signal = true, t.Signal
	s.outcome.Crash, s.err = newProcess(s.opts, func(p *Process) error { return p.copyCrash(&h, t) })
	h.deliver(tid, signal)
	return true
}

// deliver lets one thread take its fatal signal while the others are held. Time
// has passed for them, and one might otherwise exit before the program dies.
func (h *hold) deliver(tid int, signal unix.Signal) {
	_ = ptrace(unix.PTRACE_DETACH, tid, int(signal))
	isHeld := func(tid int) bool { return siginfo(tid) != nil }
	for deadline := time.Now().Add(patience); slices.ContainsFunc(h.stopped, isHeld) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

func isHandled(tid int, signal unix.Signal) bool {
	caught, _ := strconv.ParseUint(procStatus(tid, "SigCgt"), 16, 64)
	ignored, _ := strconv.ParseUint(procStatus(tid, "SigIgn"), 16, 64)
	return (caught|ignored)&(1<<(signal-1)) != 0
}

// reraises reports whether t's signal is its handler giving up on an earlier
// fault. The thread is then back at the fault, or still above the signal frame,
// which holds the stack pointer and the program counter side by side.
func reraises(t, fault Thread) bool {
	if t.Signal.Fault || t.Signal.Number != fault.Signal.Number {
		return false
	}
	if t.Regs.PC == fault.Regs.PC && t.Regs.SP == fault.Regs.SP {
		return true
	}
	stack := make([]byte, 64<<10)
	n, _ := processMemory(t.ID).ReadAt(stack, int64(t.Regs.SP))
	return bytes.Contains(stack[:n], le.AppendUint64(le.AppendUint64(nil, uint64(fault.Regs.SP)), uint64(fault.Regs.PC)))
}

func (p *Process) copyCrash(h *hold, culprit Thread) error {
	ctx := context.Background() // there is no second chance, so nothing cancels this
	if err := h.stop(ctx); err != nil {
		return err
	}
	if err := h.describe(p); err != nil {
		return err
	}
	p.threads = slices.DeleteFunc(p.threads, func(t Thread) bool { return t.ID == culprit.ID })
	p.threads = slices.Insert(p.threads, 0, culprit)
	if err := p.loadLive(func() {}); err != nil {
		return err
	}
	return p.Release(ctx)
}
