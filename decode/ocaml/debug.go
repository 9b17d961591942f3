package ocaml

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/inspect"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// Debug readies a new target for package delveplug. The result's type is
// internal, and may change. If earlier is not nil, it is the same process at its
// previous stop, not yet closed, and t takes over what that knows of code and types.
func (t *Target) Debug(earlier *Target) debuginfo.Program {
	t.debug = inspect.New(inspect.Target{Process: t.proc, Runtime: t.rt, Scope: t.names, Decoder: t.decoder, Eval: t.eval})
	if earlier != nil {
		if t.scope = earlier.scope; t.scope != nil {
			t.scope.Rebind(t.rt)
		}
		t.debug.Inherit(earlier.debug)
	}
	return t.debug
}
