// Package decode reads a program in a core file or a live process: its values,
// stacks and heap. It needs no debug information and no OCaml installation.
//
// [Open] gives a [Target], and its Value method decodes an expression in it.
package decode

import (
	"context"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml"
)

// Target is the OCaml runtime of a stopped process.
type Target = ocaml.Target

// Global is a top-level value of the program.
type Global = lang.Global

// Root is a value that the collector starts from.
type Root = ocaml.Root

// ErrNoRuntime is the error for a process that holds no OCaml runtime.
var ErrNoRuntime = ocaml.ErrNoRuntime

// Open opens an OCaml program's core file, or attaches to the process with that
// id, which then stays stopped until Close.
func Open(ctx context.Context, target string, o core.Options) (*Target, error) {
	return ocaml.Open(ctx, target, o)
}

// New finds the OCaml runtime in a process that is open already.
func New(p *core.Process) (*Target, error) { return ocaml.New(p) }
