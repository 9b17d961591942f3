package lang

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/stack"
)

// A Frame is a native frame, in its place in a thread.
type Frame struct {
	unwind.Frame
	Thread *core.Thread // the same pointer for all the frames of one unwinding
	Index  int          // 0 is the innermost
	callee *Frame
}

// MaxFrames is where the unwinding of a very deep stack is cut short.
const MaxFrames = 1 << 16

// Unwind returns at most limit frames of t, innermost first, and reports whether they reach its start.
func Unwind(u *unwind.Unwinder, t core.Thread, limit int) (frames []*Frame, whole bool) {
	var last *Frame
	for f, err := range u.Frames(t) {
		last = &Frame{Frame: f, Thread: &t, Index: len(frames), callee: last}
		frames = append(frames, last)
		if err != nil || len(frames) == limit {
			return frames, false
		}
	}
	return frames, true
}

// Frames unwinds each thread of p in turn. A stack that is damaged or very deep is cut short.
func Frames(p *core.Process) (all []*Frame) {
	u := unwind.New(p)
	for _, t := range p.Threads() {
		frames, _ := Unwind(u, t, MaxFrames)
		all = append(all, frames...)
	}
	return all
}

// Encloses reports whether f lies further out than inner, on the same thread.
func (f *Frame) Encloses(inner *Frame) bool { return f.Thread == inner.Thread && f.Index > inner.Index }

// In returns the thread of f in a report, and where f stands in it. The calls
// inlined into f come before it. It returns nil if the report lacks the frame.
func (f *Frame) In(report *stack.Report) (*stack.Thread, int) {
	earlier := 0
	for inner := f.callee; inner != nil; inner = inner.callee {
		if inner.PC == f.PC {
			earlier++
		}
	}
	for n := range report.Threads {
		shown := &report.Threads[n]
		for at := 0; at < len(shown.Frames) && shown.ID == f.Thread.ID; at++ {
			if g := shown.Frames[at]; g.PC != f.PC || g.Inlined || g.Lang != stack.C {
				continue
			}
			if earlier == 0 {
				return shown, at
			}
			earlier--
		}
	}
	return nil, 0
}

// Splice puts an interpreter's frames into a report, as called by f. It returns
// the thread there, or nil if the report lacks f.
func (f *Frame) Splice(report *stack.Report, trace stack.Trace) *stack.Thread {
	shown, at := f.In(report)
	if shown == nil {
		return nil
	}
	for at > 0 && shown.Frames[at-1].Inlined {
		at--
	}
	shown.Frames = slices.Insert(shown.Frames, at, trace.Frames...)
	shown.Incomplete = cmp.Or(shown.Incomplete, trace.Incomplete)
	return shown
}
