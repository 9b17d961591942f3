package ocaml

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/inspect"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// Debug readies a new target for package delveplug. The result's type is
// internal, and may change. Pass nil for earlier: a target of the previous stop
// still makes t take over what that knows, but [Target.At] does so for less.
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
		Process: t.proc, Runtime: t.rt, Scope: t.names, Locals: t.program.locals, Decoder: t.decoder, Eval: t.eval,
	})
}
