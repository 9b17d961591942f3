package ocaml

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/inspect"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// Debug readies a new target for package delveplug. If earlier is not nil, it is
// the same process at its previous stop, and t takes over what that knows.
//
// Deprecated: The result's type is internal, and may change. For a later stop, use [Target.At].
func (t *Target) Debug(earlier *Target) debuginfo.Program {
	if earlier != nil {
		if next, err := earlier.At(t.proc); err == nil {
			t.program, t.rt = next.program, next.rt
		}
	}
	t.debug = t.inspector()
	return t.debug
}

func (t *Target) inspector() *inspect.Program {
	return t.program.functions.At(inspect.Target{
		Process: t.proc, Runtime: t.rt, Scope: t.names, Locals: t.program.locals, Decoder: t.solvingDecoder, Eval: t.eval,
	})
}
