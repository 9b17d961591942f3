// Package inspect implements [debuginfo.Program]. OCaml's debug information has
// only lines, so variables are pieced together from the frame tables, the .cmt
// files and the machine code.
package inspect

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/scope"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
)

// A Target is the parts of a stopped process that a [Program] reads.
type Target struct {
	Process *core.Process
	Runtime *rt.Runtime
	Scope   func() *scope.Scope
	Decoder func(value.Options) *view.Decoder
	Eval    func(expr string, o value.Options) (view.Ref, error)
}

// A Program is a Target as a debugger sees it.
type Program struct {
	Target

	// These are about code, so they hold from one stop to the next.
	functions map[core.Addr]*function // by entry
	listed    []stack.Frame           // the result of Functions

	selected *frame // nil unless it is one of OCaml
	foreign  func(name string) (uint64, bool)
}

// New returns the program in t.
func New(t Target) *Program { return &Program{Target: t, functions: map[core.Addr]*function{}} }

// Inherit takes over what an earlier stop, which may be nil, has worked out about the code.
func (p *Program) Inherit(earlier *Program) {
	same := func(a, b *core.Module) bool { return a.Path == b.Path && a.Bias == b.Bias }
	if earlier == nil || !slices.EqualFunc(p.Process.Modules(), earlier.Process.Modules(), same) { // it has loaded a plugin
		return
	}
	p.Runtime.Inherit(earlier.Runtime)
	p.functions, p.listed = earlier.functions, earlier.listed
}
