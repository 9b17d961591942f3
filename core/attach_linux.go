package core

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/procfs"
	"github.com/camlscope/camlscope/internal/ptrace"
)

// attach stops a process, given its id or that of one of its threads.
func (p *Process) attach(ctx context.Context, id int) error {
	pid, err := strconv.Atoi(procfs.Status(id, "Tgid"))
	if err != nil {
		return fmt.Errorf("no such process or file: %d", id)
	}
	if pid == os.Getpid() {
		return fmt.Errorf("cannot attach to process %d: it is this one", pid)
	}
	if p.opts.WillRelease {
		p.freeMemory = availableMemory()
		if _, err := p.roomFor(procfs.UsedMemory(id)); err != nil {
			return fmt.Errorf("cannot copy the memory of process %d, so it was not stopped: %w", pid, err)
		}
	}
	p.arch, p.pid = machine.HostArch(), pid
	p.follow(p.opts.Previous)
	if p.inherited == nil {
		p.readProgram(id)
	}
	attached, resumed, done := make(chan error), make(chan struct{}), make(chan struct{})
	ptrace.OnTracerThread(func() {
		defer close(done)
		h := ptrace.Hold{PID: pid}
		defer h.Release()
		err := h.Stop(ctx)
		if err == nil {
			err = p.takeThreads(&h)
		}
		attached <- err
		<-resumed
	})
	resume := sync.OnceFunc(func() {
		close(resumed)
		<-done
	})
	if err := <-attached; err != nil {
		resume()
		return err
	}
	if err := p.loadLive(p.threads[0].ID, resume); err != nil {
		return err
	}
	if p.opts.MaxPause > 0 {
		p.limitPause()
	}
	return nil
}

// readProgram loads the modules of a process that still runs, for its stop to inherit.
// That would otherwise be half of a short stop. What fails here fails again there, and says so then.
func (p *Process) readProgram(tid int) {
	if p.loadLive(tid, func() {}) == nil {
		p.inherited = p.modules
		if p.opts.WillRelease { // work on all of the memory looks up many symbols
			p.exe.symbols().Index()
		}
	}
	p.live.pages.Close()
	p.live, p.mappings, p.modules, p.exe = nil, nil, nil, nil
}

// takeThreads gives p the threads that h holds.
func (p *Process) takeThreads(h *ptrace.Hold) error {
	threads, err := h.Threads()
	if err != nil {
		return err
	}
	p.threads = threads
	for _, tid := range h.Stuck {
		p.markPartial("thread %d did not stop within %v: it is in an uninterruptible wait", tid, ptrace.Patience)
	}
	switch {
	case len(threads) > 0:
		return nil
	case len(h.Stuck) > 0:
		return fmt.Errorf("cannot attach to process %d: %s; try again later", h.PID, p.partial[0])
	}
	return fmt.Errorf("cannot attach to process %d: %w", h.PID, procfs.ErrExited)
}
