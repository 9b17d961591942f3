package core

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/procfs"
	"github.com/camlscope/camlscope/internal/ptrace"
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
	ptrace.OnTracerThread(func() {
		defer close(ended)
		err := ptrace.Start(cmd, unix.PTRACE_O_TRACECLONE)
		started <- err
		if err == nil {
			s.pid = cmd.Process.Pid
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

func (s *supervisor) follow() {
	for {
		tid, status, err := ptrace.Wait(-1, 0)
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
				s.outcome.Signal = machine.NewSignal(int(status.Signal()), nil)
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
		_ = ptrace.Request(unix.PTRACE_LISTEN, tid, 0) // job control stopped it
	case event != 0:
		_ = ptrace.Request(unix.PTRACE_CONT, tid, 0)
	case !s.crashed && dumpsCore(signal) && s.crashes(tid, signal):
	default:
		ptrace.RestartCall(tid) // a signal that is ignored wakes only a traced thread
		_ = ptrace.Request(unix.PTRACE_CONT, tid, int(signal))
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
	t := ptrace.ReadThread(tid, int(signal))
	if procfs.IsHandled(tid, signal) || procfs.Status(tid, "Tgid") != strconv.Itoa(s.pid) {
		if t.Signal.Fault {
			s.faults[tid] = t
		}
		return false
	}
	if fault, ok := s.faults[tid]; ok && reraises(t, fault) {
		t = fault
	}
	h := ptrace.Hold{PID: s.pid}
	defer h.Release()
	s.crashed, s.outcome.Signal = true, t.Signal
	s.outcome.Crash, s.err = newProcess(s.opts, func(p *Process) error { return p.copyCrash(&h, t) })
	h.Deliver(tid, signal)
	return true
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
	n, _ := procfs.Memory(t.ID).ReadAt(stack, int64(t.Regs.SP))
	return bytes.Contains(stack[:n], le.AppendUint64(le.AppendUint64(nil, uint64(fault.Regs.SP)), uint64(fault.Regs.PC)))
}

func (p *Process) copyCrash(h *ptrace.Hold, culprit Thread) error {
	ctx := context.Background() // there is no second chance, so nothing cancels this
	if err := h.Stop(ctx); err != nil {
		return err
	}
	if err := p.takeThreads(h); err != nil {
		return err
	}
	p.threads = slices.DeleteFunc(p.threads, func(t Thread) bool { return t.ID == culprit.ID })
	p.threads = slices.Insert(p.threads, 0, culprit)
	if err := p.loadLive(func() {}); err != nil {
		return err
	}
	return p.Release(ctx)
}
