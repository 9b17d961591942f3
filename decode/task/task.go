// Package task describes the suspended tasks of a process: chains of promises, and
// parked fibers. It knows no runtime: decoders fill in a [Report], and renderers show it.
package task

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
)

// Options says what a report should hold. The zero value is ready to use.
type Options struct {
	// Values adds the variables of each frame.
	Values bool
}

// A Report holds every suspended task of a process.
type Report struct {
	// Tasks has the largest group first.
	Tasks []Group `json:"tasks"`
	// Deadlocks holds the cycles among tasks, as IDs: each waits for the next, and the last for the first.
	Deadlocks [][]int `json:"deadlocks,omitempty"`
	// Libraries names those of the program's libraries that have tasks.
	Libraries []string `json:"libraries"`
	// Missing says what could not be examined.
	Missing []string `json:"missing,omitempty"`
}

// A Group is the tasks that have equal frames and wait for the same kind of thing.
type Group struct {
	// ID counts from 1, in the order of the report.
	ID int `json:"id"`
	// Library is "lwt", "eio" or "effects".
	Library string `json:"library"`
	Count   int    `json:"count"`
	// Addr is the promise or continuation of the one whose values are shown.
	Addr     core.Addr `json:"addr"`
	WaitsFor Wait      `json:"waits_for"`
	// Holds names some of the locks that they hold and that others wait for.
	Holds []string `json:"holds,omitempty"`
	// Switch describes the scope that they run in, if their library has scopes.
	Switch string `json:"switch,omitempty"`

	// NeverWakes says that nothing which can still run is able to end their wait, short of cancelling them.
	NeverWakes bool `json:"never_wakes,omitempty"`
	// Deadlocked says that they are part of a cycle, and Garbage that they are unreachable.
	Deadlocked bool `json:"deadlocked,omitempty"`
	Garbage    bool `json:"garbage,omitempty"`

	// Frames is innermost first. For a chain of promises, it is what will run, in order.
	Frames []Frame `json:"frames"`
	// Incomplete says why frames are missing or in doubt, if they are.
	Incomplete string `json:"incomplete,omitempty"`
}

// A Kind is a plain word for what a task waits for.
type Kind string

// The kinds.
const (
	IO        Kind = "io"
	Timer     Kind = "timer"
	Mutex     Kind = "mutex"
	Condition Kind = "condition"
	Stream    Kind = "stream"
	Mailbox   Kind = "mvar"
	Pool      Kind = "pool"
	Semaphore Kind = "semaphore"
	Channel   Kind = "channel" // its turn to use a buffered channel
	Job       Kind = "job"     // work on another thread
	Process   Kind = "process"
	Promise   Kind = "promise"
	Switch    Kind = "switch"    // the end of the fibers that it has started
	Cancel    Kind = "cancel"    // nothing but its own cancellation
	Scheduler Kind = "scheduler" // it is ready to run, or running
	Queue     Kind = "queue"     // its turn in a queue of some other kind
	Effect    Kind = "effect"    // a handler that has its continuation
)

// A Wait is what the tasks of a group wait for. Where they differ, it describes one of them.
type Wait struct {
	Kind Kind `json:"kind"`
	// Text completes "waits for", as in "mutex ledger".
	Text string `json:"text"`
	// Distinct counts the different things that the group waits for, and Others has the text of a few more.
	Distinct int      `json:"distinct"`
	Others   []string `json:"others,omitempty"`

	// Addr is the promise, lock or the like, and Name what the program calls it.
	Addr core.Addr `json:"addr,omitempty"`
	Name string    `json:"name,omitempty"`
	// FD is the descriptor, and Descriptor the file or socket that it stands for.
	FD         *int   `json:"fd,omitempty"`
	Descriptor string `json:"descriptor,omitempty"`
	// DueSeconds is how long after the stop the first of the timers is due.
	DueSeconds *float64 `json:"due_seconds,omitempty"`

	// Tasks are the IDs of the groups that must act first: those that hold the lock or
	// the resolver, or that compute the promise. Guess says that this is inferred from the source.
	Tasks []int `json:"tasks,omitempty"`
	Guess bool  `json:"guess,omitempty"`
	// Computed says that the promise has no resolver: it is the result of another task.
	Computed bool `json:"computed,omitempty"`
	// HeldBy names a variable or a root from which the wait can be ended.
	HeldBy string `json:"held_by,omitempty"`
}

// A Frame is a call in progress, or a function that will be called.
type Frame struct {
	stack.Frame
	// Library says that the code is not the program's own.
	Library bool `json:"library,omitempty"`
	Role    Role `json:"role,omitempty"`
}

// A Role sets apart a function that does not simply go on with a result.
type Role string

// The roles.
const (
	Handler   Role = "handler"   // runs only on an exception
	Finaliser Role = "finaliser" // runs whatever the outcome
	Callback  Role = "callback"  // the library frame before it has yet to call it
)
