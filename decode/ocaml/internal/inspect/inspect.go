// Package inspect implements [debuginfo.Program]. It gives a debugger the functions,
// lines and frames of a program, and resolves names as OCaml does.
package inspect

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/locals"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/scope"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// A Target is the parts of a stopped process that a [Program] reads.
type Target struct {
	Process *core.Process
	Runtime *rt.Runtime
	Scope   func() *scope.Scope
	Locals  *locals.Index
	Decoder func(value.Options) *view.Decoder
	Eval    func(expr string, o value.Options) (view.Ref, error)
}

// A Program is a Target as a debugger sees it.
type Program struct {
	Target
	*Code

	selected *frame // nil unless it is one of OCaml
	foreign  func(name string) (debuginfo.Foreign, bool)
	floats   func(thread, n int) (uint64, bool)
}

// Code is what has been worked out about a program's functions. All its stops share it.
type Code struct {
	functions map[core.Addr]*function // by entry
	listed    []stack.Frame           // the result of Functions
	own       map[string]bool         // by unit
	externals map[string]*types.Type  // by their C function
}

// NewCode returns a Code that knows nothing yet.
func NewCode() *Code { return &Code{functions: map[core.Addr]*function{}, own: map[string]bool{}} }

// At returns the program at the stop t.
func (c *Code) At(t Target) *Program { return &Program{Target: t, Code: c} }
