package ocaml

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/stress"
	"github.com/camlscope/camlscope/internal/stubs"
)

// StubChecker is for "camlscope run --stress". Its types are internal and may
// change, and it is of no use outside this module: the result acts only on a
// process that the internal tracer has started.
func StubChecker(o stubs.Options) stubs.Checker { return stress.New(o) }
