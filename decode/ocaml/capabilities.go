package ocaml

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
)

var (
	_ lang.Describer        = (*Target)(nil)
	_ lang.Explainer        = (*Target)(nil)
	_ lang.GlobalLister     = (*Target)(nil)
	_ lang.StackWalker      = (*Target)(nil)
	_ lang.TaskLister       = (*Target)(nil)
	_ lang.Sampled          = (*Target)(nil)
	_ lang.HeapAnalyzer     = (*Target)(nil)
	_ lang.MemoryAccountant = (*Target)(nil)
	_ lang.Verifier         = (*Target)(nil)
	_ lang.Filler           = (*Target)(nil)
	_ lang.Mover            = (*Target)(nil)
	_ lang.Settler          = (*Target)(nil)
	_ lang.Dumper           = (*Target)(nil)
	_ lang.TypeLoader       = (*Target)(nil)
	_ lang.TypeSurveyor     = (*Target)(nil)
	_ lang.SourceReader     = (*Target)(nil)
	_ lang.CReader          = (*Target)(nil)
)

// Detector finds OCaml's runtime. Looking is cheap enough to need no probe.
func Detector() lang.Detector {
	return lang.Detector{
		Name:   "ocaml",
		Probe:  func(*core.Process) bool { return true },
		Open:   func(p *core.Process) (lang.Runtime, error) { return New(p) },
		Absent: ErrNoRuntime,
	}
}
