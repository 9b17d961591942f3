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
	"github.com/camlscope/camlscope/decode/tinyactor"
)

// The types of an OCaml target.
type (
	Target = ocaml.Target
	Global = lang.Global
	Root   = ocaml.Root
)

// ErrNoRuntime is the error for a process that holds no OCaml runtime.
var ErrNoRuntime = ocaml.ErrNoRuntime

// Open opens an OCaml program's core file, or attaches to the process with that
// id, which then stays stopped until Close.
func Open(ctx context.Context, target string, o core.Options) (*Target, error) {
	return ocaml.Open(ctx, target, o)
}

// New finds the OCaml runtime in a process that is open already.
func New(p *core.Process) (*Target, error) { return ocaml.New(p) }

// Detect returns the runtimes in a process, of whatever language. See [lang.Detect].
func Detect(p *core.Process) ([]lang.Runtime, error) {
	for runtime, err := range lang.Detect(p, []lang.Detector{ocaml.Detector(), tinyactor.Detector()}) {
		if err != nil {
			return nil, err
		}
		return []lang.Runtime{runtime}, nil
	}
	return nil, nil
}
