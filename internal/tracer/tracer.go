// Package tracer starts a program and follows it: its threads, what it execs,
// and if asked the processes that it starts. It knows no language.
//
// It is the only package that writes to a target, for breakpoints and steps. It
// cannot attach, so it only ever writes to what it started.
package tracer

import (
	"os"

	"github.com/camlscope/camlscope/internal/machine"
)

// Options says what to follow, and whom to tell. The functions may be nil. They
// all run on one goroutine, while the thread that they are given is stopped.
type Options struct {
	// Children follows the processes that the program starts. They die with the
	// tracer; those that outlive the program are let go.
	Children bool
	// Forward has signals to send to the program.
	Forward <-chan os.Signal

	// Exec is called before the first instruction of each program. Its result,
	// which may be nil, hears of that program's breakpoints.
	Exec func(t *Thread) Debugger
	// Crash is called when a signal that dumps core is about to end a process.
	// The culprit is the thread as it was at the fault.
	Crash func(t *Thread, culprit machine.Thread)
	// Exit is called as each thread of a process that exits with a status ends.
	// Its memory is still there. If a signal handler has taken a fault of the
	// thread's, fault is the thread as it was at the last one.
	Exit func(t *Thread, status int, fault *machine.Thread)
}

// A Debugger sets the breakpoints of one address space. A thread runs on when
// a method returns, unless [Thread.Step] was called.
type Debugger interface {
	// Breakpoint is called with t about to run the instruction under a breakpoint.
	Breakpoint(t *Thread)
	// Stepped is called when t has run one instruction. If that faults, it is not.
	Stepped(t *Thread)
	// Fork returns the debugger of a copy of the process, which has the same breakpoints.
	Fork() Debugger
	// Close is called when no thread is left.
	Close()
}

// An Outcome is how the program ended.
type Outcome struct {
	// Status is its exit status or, as in a shell, 128 plus the number of the
	// signal that killed it.
	Status int
	// Signal is the signal that killed it, if one did.
	Signal *machine.Signal
}
