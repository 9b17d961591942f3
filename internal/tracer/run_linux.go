package tracer

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/procfs"
	"github.com/camlscope/camlscope/internal/ptrace"
)

// A tracer follows a program from one thread of ours, as ptrace demands.
type tracer struct {
	Options
	pid     int
	threads map[int]*Thread
	// early has the first stop of each thread whose parent has yet to announce it.
	early   map[int]unix.WaitStatus
	unborn  map[int]func(*Thread) // what to do at the first stop of a thread
	killing bool
	ended   bool // the program has, and what is left is being let go
	outcome Outcome
}

// Run starts cmd and follows it until it ends. The program behaves as it would
// alone: it gets every signal, and those that it handles are not crashes.
func Run(cmd *exec.Cmd, o Options) (Outcome, error) {
	tr := &tracer{Options: o, threads: map[int]*Thread{}, early: map[int]unix.WaitStatus{}, unborn: map[int]func(*Thread){}}
	started, ended := make(chan error), make(chan error)
	ptrace.OnTracerThread(func() {
		err := ptrace.Start(cmd, o.events())
		started <- err
		if err == nil {
			ended <- tr.follow(cmd.Process.Pid)
		}
	})
	if err := <-started; err != nil {
		return Outcome{}, err
	}
	for {
		select {
		case signal := <-o.Forward:
			_ = cmd.Process.Signal(signal) // it may just have ended
		case err := <-ended:
			_ = cmd.Wait() // the status is taken; this finishes copying its output
			return tr.outcome, err
		}
	}
}

func (o Options) events() int {
	events := unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEEXEC
	if o.Children {
		events |= unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_EXITKILL
	}
	if o.Exit != nil {
		events |= unix.PTRACE_O_TRACEEXIT
	}
	return events
}

func (tr *tracer) follow(pid int) error {
	tr.pid = pid
	tr.add(pid, pid, &space{})
	tr.unborn[pid] = tr.exec
	for len(tr.threads) > 0 {
		tid, status, err := ptrace.Wait(-1, 0)
		if err != nil && tr.ended {
			return nil
		}
		if err != nil {
			return fmt.Errorf("lost track of process %d: %w", pid, err)
		}
		tr.handle(tid, status)
	}
	return nil
}

func (tr *tracer) add(tid, pid int, s *space) {
	s.threads++
	tr.threads[tid] = &Thread{ID: tid, PID: pid, tracer: tr, space: s}
}

func (tr *tracer) remove(t *Thread) {
	delete(tr.threads, t.ID)
	t.space.leave()
}

func (s *space) leave() {
	s.threads--
	if s.threads == 0 && s.debugger != nil {
		s.debugger.Close()
	}
}

func (tr *tracer) handle(tid int, status unix.WaitStatus) {
	t, known := tr.threads[tid]
	switch {
	case !known:
		tr.early[tid] = status
		if status.Stopped() && tr.killing { // its parent may never announce it
			_ = unix.Kill(tid, unix.SIGKILL)
		}
	case status.Stopped():
		tr.stopped(t, status.StopSignal(), int(status>>16))
	default:
		tr.remove(t)
		if tid == tr.pid && !tr.ended {
			tr.finish(status)
		}
	}
}

// finish records how the program ended, and asks what it left behind to stop.
func (tr *tracer) finish(status unix.WaitStatus) {
	tr.ended, tr.outcome.Status = true, status.ExitStatus()
	if status.Signaled() {
		tr.outcome.Status = 128 + int(status.Signal())
		if tr.outcome.Signal == nil {
			tr.outcome.Signal = machine.NewSignal(int(status.Signal()), nil)
		}
	}
	for _, t := range tr.threads {
		if ptrace.Request(unix.PTRACE_INTERRUPT, t.ID, 0) != nil || procfs.IsGone(t.ID) {
			tr.remove(t)
		}
	}
}

func (tr *tracer) stopped(t *Thread, signal unix.Signal, event int) {
	if first, ok := tr.unborn[t.ID]; ok {
		delete(tr.unborn, t.ID)
		first(t)
	}
	paused := event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP
	if event != 0 {
		tr.event(t, event)
		signal = 0
	}
	switch {
	case event == unix.PTRACE_EVENT_EXIT:
		t.proceed(0)
	case tr.killing:
		_ = unix.Kill(t.PID, unix.SIGKILL)
	case t.space.crashed:
		// Time has passed for this thread, and it might exit before its process dies.
	case tr.ended && !trapPending(t.ID):
		t.detach(signal)
		tr.remove(t)
	case paused: // by job control
		t.loaded = false
		_ = ptrace.Request(unix.PTRACE_LISTEN, t.ID, 0)
	case signal == unix.SIGTRAP && t.trapped():
	case signal == 0:
		t.proceed(0)
	default:
		tr.deliver(t, signal)
	}
}

// trapPending reports whether a thread has yet to take the SIGTRAP of a breakpoint or step.
func trapPending(tid int) bool {
	pending, _ := strconv.ParseUint(procfs.Status(tid, "SigPnd"), 16, 64)
	return pending&(1<<(unix.SIGTRAP-1)) != 0
}

func (tr *tracer) event(t *Thread, event int) {
	message, _ := unix.PtraceGetEventMsg(t.ID)
	switch event {
	case unix.PTRACE_EVENT_CLONE, unix.PTRACE_EVENT_VFORK, unix.PTRACE_EVENT_FORK:
		tr.adopt(t, int(message), event)
	case unix.PTRACE_EVENT_EXEC:
		if former, ok := tr.threads[int(message)]; ok && former != t {
			tr.remove(former) // it has taken the main thread's id
		}
		tr.exec(t)
	case unix.PTRACE_EVENT_EXIT:
		if status := unix.WaitStatus(message); status.Exited() {
			tr.Exit(t, status.ExitStatus(), t.fault)
		}
	}
}

// adopt follows a thread or process that parent has started.
func (tr *tracer) adopt(parent *Thread, tid, event int) {
	switch event {
	case unix.PTRACE_EVENT_CLONE:
		tr.add(tid, parent.PID, parent.space)
	case unix.PTRACE_EVENT_VFORK:
		tr.add(tid, tid, parent.space)
	default:
		tr.add(tid, tid, parent.space.fork())
		if parent.space.threads > 1 {
			tr.unborn[tid] = (*Thread).rewriteBreakpoints
		}
	}
	if status, ok := tr.early[tid]; ok {
		delete(tr.early, tid)
		tr.handle(tid, status)
	}
}

func (t *Thread) rewriteBreakpoints() {
	for a, b := range t.space.breakpoints {
		t.writeBreakpoint(a, b)
	}
}

// exec gives t the empty space of a new program.
func (tr *tracer) exec(t *Thread) {
	t.space.leave()
	*t = Thread{ID: t.ID, PID: t.PID, tracer: tr, space: &space{threads: 1, breakpoints: map[machine.Addr]breakpoint{}}}
	if tr.Exec != nil && !tr.ended {
		t.space.debugger = tr.Exec(t)
	}
}

// faults are the signals that an instruction can raise.
var faults = []unix.Signal{unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS}

// deliver passes on a signal of the program's own.
func (tr *tracer) deliver(t *Thread, signal unix.Signal) {
	if t.stepFrom != 0 && !slices.Contains(faults, signal) {
		t.blockSignals() // so the kernel queues this one again
		t.proceed(signal)
		return
	}
	t.endStep()
	ptrace.RestartCall(t.ID) // a signal that is ignored wakes only a traced thread
	if culprit, fatal := t.crashOf(signal); fatal {
		if t.PID == tr.pid {
			tr.outcome.Signal = culprit.Signal
		}
		if tr.Crash != nil {
			tr.Crash(t, culprit)
		}
		t.space.crashed = !tr.sharesSpace(t)
	}
	t.proceed(signal)
}

// sharesSpace reports whether another process runs in t's memory, as the parent of a vfork does.
func (tr *tracer) sharesSpace(t *Thread) bool {
	for _, other := range tr.threads {
		if other.space == t.space && other.PID != t.PID {
			return true
		}
	}
	return false
}
