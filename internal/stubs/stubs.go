// Package stubs is what "run --stress" asks of a runtime, and what it gets back.
// It is internal because a check sets breakpoints, and no exported API writes to a target.
package stubs

import (
	"path"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/tracer"
)

// A Checker watches the calls into C of the programs that a tracer follows.
type Checker interface {
	// Exec is for [tracer.Options].
	Exec(t *tracer.Thread) tracer.Debugger
	// Report returns what was seen. The caller closes its Snapshot.
	Report() Report
}

// DefaultCalls is the default of [Options.Calls].
const DefaultCalls = 3

// Options says what to check.
type Options struct {
	// Only and Skip are shell patterns for the name of a C function, or of the
	// module that declares it. An empty Only means all.
	Only, Skip []string
	// Calls is how many calls of each stub are checked even if they are all alike.
	Calls int
	// KeepGoing lets the program run on after a finding.
	KeepGoing bool
	// Open says how the programs' files are found.
	Open core.Options
}

// Selects reports whether a function that goes by any of the names is to be checked.
func (o Options) Selects(names ...string) bool {
	matches := func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			ok, _ := path.Match(pattern, name) // a malformed pattern matches nothing
			return ok
		})
	}
	return (len(o.Only) == 0 || slices.ContainsFunc(o.Only, matches)) && !slices.ContainsFunc(o.Skip, matches)
}

// A Report is the result of one run.
type Report struct {
	Findings []Finding `json:"findings"`
	// Stubs has those that the options select, by module and name.
	Stubs []Stub `json:"stubs"`
	// Programs has the executables that were watched.
	Programs []string `json:"programs"`
	// Skipped says what could not be checked, and why.
	Skipped []string `json:"skipped,omitempty"`
	// Snapshot is a copy of the process at the first finding, or nil.
	Snapshot *core.Process `json:"-"`
}

// A Finding is a fault that C code was about to commit, or just had.
type Finding struct {
	verify.Finding
	// Stub is the function that OCaml called. It is "" on a thread that C started.
	Stub string `json:"stub,omitempty"`
	// Function, File and Line are the place to mend. The last two need -g.
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	// Variable is the C variable at fault. It needs -g.
	Variable string `json:"variable,omitempty"`
	// Caller is the OCaml code that called Stub.
	Caller *stack.Frame `json:"caller,omitempty"`
	// Frames is the innermost part of the thread's stack.
	Frames     []stack.Frame `json:"frames"`
	Executable string        `json:"executable"`
}

// A Stub is a C function that an OCaml module declares as external.
type Stub struct {
	Name   string `json:"name"`
	Module string `json:"module"`
	Ran    bool   `json:"ran"`
	// Checked counts the calls that were checked, whole or from a new branch on.
	Checked int `json:"checked"`
	// Installed marks a stub of a library that is not the project's own.
	Installed bool `json:"installed,omitempty"`
}
