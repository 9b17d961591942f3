package stress

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
)

// mostIdleSteps bounds the steps that repeat earlier ones. A longer loop runs at
// full speed, and its exit starts a new trace if no call has taken it yet.
const mostIdleSteps = 5000

// A loop is one that a trace has left to run by itself, and the block that it was writing to.
type loop struct {
	cfa, youngPtr core.Addr
	guard         *guard
	step          step
}

// leaveLoop ends a trace in a long loop. The trace that starts at the loop's exit checks where it stopped writing.
func (tr *trace) leaveLoop() {
	if g := tr.guardBlock(tr.written, false); g != nil {
		tr.loops[tr.t.ID] = loop{tr.top().cfa, tr.heap.field(release.YoungPtr), g, tr.lastWrite}
	}
}

// checkLoop is for a trace that starts at a branch.
func (tr *trace) checkLoop() {
	l, left := tr.loops[tr.t.ID]
	// With no allocation in between, the block is where it was.
	if left && l.cfa == tr.top().cfa && tr.lock == held && l.youngPtr == tr.heap.field(release.YoungPtr) {
		tr.step = l.step
		tr.checkGuard(l.guard, "")
	}
}
