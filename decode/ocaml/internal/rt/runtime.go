// Package rt finds an OCaml runtime, and ties together the packages that read it.
// Each of those builds on the one before: cmem, bytecode, code, threads, gcheap.
//
// A [Program] is what never changes, and a [Runtime] is one stop of it. Both
// read things on first use and keep them, and are safe for concurrent use.
package rt

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// A Program is an OCaml executable and its libraries, as one process loaded them.
type Program struct {
	modules []*core.Module
	build   *cmem.Build
	code    *code.Program
}

// A Runtime is the OCaml runtime of one stopped process.
type Runtime struct {
	*gcheap.Heap
	Program *Program
}

// RunsIn reports whether p is a stop of the program: a later one of the same
// process, which has loaded and unloaded nothing since.
func (prog *Program) RunsIn(p *core.Process) bool { return slices.Equal(prog.modules, p.Modules()) }

// At returns the runtime at a stop of the program. It reads nothing.
func (prog *Program) At(p *core.Process) *Runtime {
	stacks := &threads.Stacks{Index: prog.code.At(prog.build.At(p))}
	return &Runtime{Heap: &gcheap.Heap{Stacks: stacks}, Program: prog}
}
