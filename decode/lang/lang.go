// Package lang is the contract between a language's runtime and the commands.
//
// A runtime is a [Runtime] with any of the capabilities below. It claims each by
// a compile-time assertion, and a command that needs one says so when it is absent.
// A released capability never gains a method: a new need is a new interface.
package lang

import (
	"context"

	"github.com/camlscope/camlscope/decode/cstruct"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/task"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
)

// A Runtime reads one language's values in a stopped process. It keeps what it
// has worked out, and is for one goroutine at a time.
type Runtime interface {
	// Name returns the runtime's name as a person writes it, such as "OCaml".
	Name() string
	// Value decodes an expression. An error is about the expression: damage in
	// memory shows within the value.
	Value(expr string, o value.Options) (value.Value, error)
}

// A Describer says what ran, and how its memory divides.
type Describer interface {
	Info() info.Report
}

// An Explainer draws one object with at most limit of its words, 0 meaning all.
type Explainer interface {
	Explain(expr string, o value.Options, limit int) (value.Picture, error)
}

// A Completer returns the expressions that start with prefix, up to their next dot.
type Completer interface {
	Complete(prefix string) []string
}

// A GlobalLister lists the values that have names.
type GlobalLister interface {
	Completer
	// Globals returns the values of the units whose names satisfy want.
	Globals(want func(unit string) bool) ([]Global, error)
	// Installed reports whether a unit belongs to a library, and not to the program's own project.
	Installed(unit string) bool
}

// A Global is a top-level value of a compilation unit.
type Global struct {
	Unit  string // as written in source, such as "Mylib.Server"
	Path  string // an expression for it: "Server.sessions", or "Server.(3)" without type files
	Type  string // "" if unknown
	Value value.Value
	// Unnamed says which file would have given the value a name, if one is missing.
	Unnamed string
}

// A StackWalker says what every thread and parked fiber is doing.
type StackWalker interface {
	Stacks(ctx context.Context, o stack.Options) (stack.Report, error)
}

// An Interpreter keeps its calls apart from the native stack. It adds them to a
// report of native frames, and adds its parked fibers. See [Stacks].
type Interpreter interface {
	AddFrames(report *stack.Report, o stack.Options)
}

// A TaskLister says what every suspended task waits for.
type TaskLister interface {
	// Tasks first copies and releases a live process, so that it does not wait for the analysis.
	Tasks(ctx context.Context, o task.Options) (task.Report, error)
}

// A Sampled runtime can be recorded while it runs.
//
// For that it is detected once, in a process that is never stopped. That process
// lists no usable threads, and reads as it was at the current sample: what has
// been read from its memory is gone at the next one, unless it was copied.
type Sampled interface {
	// Sampler fails if the runtime has not started yet. It is then detected again.
	Sampler() (Sampler, error)
}

// A HeapAnalyzer says what is reachable. Each method first copies and releases a
// live process, so that it does not wait for the analysis.
type HeapAnalyzer interface {
	// Heap marks what is reachable from the roots, and keeps the result.
	Heap(ctx context.Context) (*heap.Analysis, error)
	// Size measures what is reachable from the value of an expression.
	Size(ctx context.Context, expr string, o value.Options) (heap.Totals, error)
	// Find returns the matching blocks, listing the largest up to limit, or all if that is zero.
	Find(ctx context.Context, q heap.Query, limit int) (heap.Matches, error)
	// DuplicateStrings returns the strings that have several copies, the most wasteful first.
	DuplicateStrings(ctx context.Context) ([]heap.Duplicate, error)
}

// A MemoryAccountant divides the resident size of its process, inside and outside
// its heap. It first copies and releases a live process.
type MemoryAccountant interface {
	Memory(ctx context.Context) (info.Memory, error)
}

// A Verifier checks the heap for what faulty C code leaves behind. An error
// means that the checks could not run: faults are in the report.
type Verifier interface {
	Verify(ctx context.Context) (verify.Report, error)
}

// A Settler reports whether the heap was at rest when the process stopped. If
// it was not, another stop of a live process may do better.
type Settler interface {
	Settled() bool
}

// A Mover has a collector that moves blocks, and reports whether it may have been
// doing so. A command that reads the heap of a live process then stops it again later.
type Mover interface {
	Moving() bool
}

// A Filler reports whether C code may have been filling in a block that is reachable already.
// Of the stops that are not settled, those are the ones that can make a total wrong.
type Filler interface {
	Filling() bool
}

// A Dumper writes a snapshot that carries more than [core.Process.Dump] would.
type Dumper interface {
	Dump(ctx context.Context, path string) error
}

// A TypeLoader takes types from a file or folder that the user names.
type TypeLoader interface {
	AddTypes(path string) error
}

// A TypeSurveyor says which type files a program has, and saves them.
type TypeSurveyor interface {
	// TypeFiles finds the files of every unit. Unless bundle is "", it saves them in
	// a file of that name, or in that folder under the program's build id.
	TypeFiles(ctx context.Context, bundle string) (TypeFiles, error)
}

// A SourceReader reads the source that a program was built from.
type SourceReader interface {
	// Source returns the lines of a file, named as in a frame. It returns nil
	// unless the file is at hand and is known to be the one that was compiled.
	Source(file string) []string
}

// A CReader reads C structs that its values lead to, or that hold its values.
type CReader interface {
	// UseHeaders names the declarations to look in before the target's own DWARF.
	UseHeaders(headers ...*cstruct.File)
	// CValue reads the memory that an expression points to as a C type.
	CValue(expr string, t *cstruct.Type, o value.Options) (value.Value, error)
}
