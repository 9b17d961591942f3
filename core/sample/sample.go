// Package sample takes samples of a running Linux process: through perf events,
// which do not stop it, or through brief stops of one thread at a time. It never
// writes to the process's memory, and knows no programming language.
package sample

import (
	"errors"
	"time"

	"github.com/camlscope/camlscope/core"
)

// ErrRefused matches the error of a system that does not allow perf events.
var ErrRefused = errors.New("perf events are refused")

// A Sample is one thread at one instant. It is valid until its handler returns.
type Sample struct {
	// Thread has an ID and general registers.
	Thread core.Thread
	// Stack is a copy of the memory from the stack pointer up. It may be empty.
	Stack []byte
	// Weight is the time that the sample stands for. It is zero for a probe's.
	Weight time.Duration
	// InKernel reports that the thread was running in the kernel, as in a system call.
	InKernel bool

	// Probe is the probe that the thread hit, or nil, and Addr is where that was set.
	Probe *Probe
	Addr  core.Addr

	// Blocked reports that the thread was asleep, and Syscall names the system
	// call that it was in, if any.
	Blocked bool
	Syscall string
	// Partial reports that only the program counter and the stack pointer are known.
	Partial bool
	// Repeat reports that the thread has not run since its last sample.
	Repeat bool

	taken time.Duration // on the monotonic clock
	late  bool
	moved func() bool
}

// Late reports whether the thread may have run on since the sample. Memory
// outside Stack may then be of a later instant.
func (s *Sample) Late() bool { return s.late || s.moved != nil && s.moved() }

// Polling says how [Poll] samples.
type Polling struct {
	Period time.Duration
	// Wall samples every thread, which weighs the time that has passed. Otherwise
	// only those that run are sampled, and weigh the processor time that they used.
	Wall bool
	// Guard, if not nil, is called before threads are stopped, and its result once
	// all run again. This program must not be suspended in between.
	Guard func() (done func())
}

// A Handler receives samples, one at a time. It should be quick, since the
// thread waits for it. It may report false for a Partial sample that it cannot
// use, and then gets that sample again with all its registers.
type Handler func(*Sample) (used bool)
