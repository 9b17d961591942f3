// Package stack describes what the threads and fibers of a process are doing.
// It knows no runtime: decoders fill in a [Report], and renderers show it.
package stack

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// Options says what a report should hold. The zero value is ready to use.
type Options struct {
	// Values adds the values that each frame keeps alive.
	Values bool
	// NoFibers skips the search for parked fibers, which reads the whole heap.
	NoFibers bool
}

// A Report holds every stack of a process.
type Report struct {
	// Threads starts with the thread that took a fatal signal, if any did.
	Threads []Thread `json:"threads"`
	// Fibers holds the parked fibers, most common stack first.
	Fibers []Fibers `json:"fibers"`
	// Locks holds the runtime's own locks, and the mutexes that threads wait for.
	Locks []Lock `json:"locks,omitempty"`
	// Deadlocks holds the cycles among waiting threads; see [Deadlocks].
	Deadlocks [][]int `json:"deadlocks,omitempty"`
	// Missing says what could not be examined.
	Missing []string `json:"missing,omitempty"`
}

// A Thread is a thread of the operating system.
type Thread struct {
	ID   int    `json:"id"`
	Name string `json:"name,omitempty"`
	// Role is the thread's place in the runtime, as in "domain 1".
	Role string `json:"role,omitempty"`
	// State says what it is doing, as in "running OCaml code".
	State string `json:"state,omitempty"`
	// EventLoop names the library, such as "Lwt", in whose event loop it waits.
	EventLoop string `json:"event_loop,omitempty"`
	// Idle marks a helper thread of the runtime that has nothing to do.
	Idle bool `json:"idle,omitempty"`
	// Signal names the fatal signal that the thread took, and Fault the
	// address whose access raised it.
	Signal string     `json:"signal,omitempty"`
	Fault  *core.Addr `json:"fault_addr,omitempty"`
	Wait   *Wait      `json:"wait,omitempty"`
	Trace
}

// A Lock is a mutex.
type Lock struct {
	Name string `json:"name"`
	// Thread is the ID of its holder, which may have ended, or 0 if it is free.
	Thread int `json:"thread"`
}

// A Wait is what a blocked thread needs before it can go on.
type Wait struct {
	// For completes "waits for", as in "mutex Bank.ledger".
	For string `json:"for"`
	// Thread is the ID of the thread that must act first, or 0 if unknown.
	Thread int `json:"thread,omitempty"`
	// Abandoned reports that that thread has ended.
	Abandoned bool `json:"abandoned,omitempty"`
}

// Fibers is a group of parked fibers with equal stacks.
type Fibers struct {
	Count int `json:"count"`
	// Addr is the continuation of the one whose values are shown.
	Addr core.Addr `json:"addr"`
	// Others holds the continuations of the rest.
	Others []core.Addr `json:"-"`
	// Noun and Example are for a runtime that has its own words for one of
	// them, as in "receiving actor" and "actor 5".
	Noun    string `json:"noun,omitempty"`
	Example string `json:"example,omitempty"`
	Trace
}

// A Trace is one stack.
type Trace struct {
	// Frames is innermost first, and includes inlined calls.
	Frames []Frame `json:"frames"`
	// Incomplete says why frames are missing or in doubt, if they are.
	Incomplete string `json:"incomplete,omitempty"`
}

// Lang is the language of a frame.
type Lang string

// The languages. C stands for all native code that is not the program's OCaml.
const (
	OCaml Lang = "ocaml"
	C     Lang = "c"
)

// A Frame is one call in progress. What is unknown is left zero.
type Frame struct {
	Lang     Lang   `json:"lang"`
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`

	PC core.Addr `json:"pc"`
	// Module is the file that holds the code, and Offset is PC within it.
	Module string    `json:"module,omitempty"`
	Offset core.Addr `json:"offset,omitempty"`
	// Inlined reports that the call was compiled into the next frame.
	Inlined bool `json:"inlined,omitempty"`
	// Mark sets apart a frame that is not an ordinary call.
	Mark Mark `json:"mark,omitempty"`

	Values []Slot `json:"values,omitempty"`
	// Variables are those in scope whose values the frame still has.
	Variables []Variable `json:"variables,omitempty"`
	// Fold stands for frames that were left out after this one.
	Fold *Fold `json:"fold,omitempty"`
}

// A Mark says what is special about a frame.
type Mark string

// The marks.
const (
	SignalHandler Mark = "signal" // the frames before it run in a signal handler
	FiberStart    Mark = "fiber"  // the frames before it run on a fiber of their own
)

// A Slot is a value that a frame keeps alive.
type Slot struct {
	// Place is a register or a stack slot, as in "rax" or "sp+8".
	Place string `json:"place"`
	// Word is what the slot holds. It is a valid expression for the value.
	Word core.Addr `json:"word"`
	// Unsure marks a word that may be left over from earlier work.
	Unsure bool        `json:"unsure,omitempty"`
	Value  value.Value `json:"value"`
	// Name is that of the variable that it holds, and Type is its type. Either may be unknown.
	Name string `json:"name,omitempty"`
	Type string `json:"type,omitempty"`
}

// A Variable is a named value in a frame.
type Variable struct {
	Name string `json:"name"`
	Type string `json:"type"` // empty if it is not known
	// Text is the value on one line, which may be cut short.
	Text string `json:"text"`
	// Shadowed says that a later variable has taken the name.
	Shadowed bool `json:"shadowed,omitempty"`
	// Guesses names the heuristics that shaped Text, where the type does not say all.
	Guesses []string    `json:"guesses,omitempty"`
	Value   value.Value `json:"-"`
}
