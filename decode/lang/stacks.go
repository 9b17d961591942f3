package lang

import (
	"context"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/stack"
)

// Stacks returns one report for all the runtimes of a process. The first
// [StackWalker] gives the native frames, or else the unwinder does. Each
// [Interpreter] then adds its own.
func Stacks(ctx context.Context, p *core.Process, runtimes []Runtime, o stack.Options) (report stack.Report, err error) {
	var interpreters []Interpreter
	var walker StackWalker
	for _, r := range runtimes {
		if interpreter, ok := r.(Interpreter); ok {
			interpreters = append(interpreters, interpreter)
		} else if walker == nil {
			walker, _ = r.(StackWalker)
		}
	}
	if walker == nil {
		report = stack.Native(p)
	} else {
		report, err = walker.Stacks(ctx, o)
	}
	if err != nil {
		return report, err
	}
	for _, interpreter := range interpreters {
		interpreter.AddFrames(&report, o)
	}
	return report, ctx.Err()
}

// A Thread is a thread with its native frames, innermost first.
type Thread struct {
	core.Thread
	Frames []unwind.Frame
}

// Threads unwinds every thread of p. A stack that is damaged or very deep is cut short.
func Threads(p *core.Process, u *unwind.Unwinder) []Thread {
	const deepest = 1 << 16
	var threads []Thread
	for _, t := range p.Threads() {
		thread := Thread{Thread: t}
		for f := range u.Frames(t) {
			thread.Frames = append(thread.Frames, f)
			if len(thread.Frames) == deepest {
				break
			}
		}
		threads = append(threads, thread)
	}
	return threads
}

// In returns the thread in a report, and where native frame i stands in it. The
// calls inlined into that frame come before it. It returns nil if the report lacks the frame.
func (t Thread) In(report *stack.Report, i int) (*stack.Thread, int) {
	pc, earlier := t.Frames[i].PC, 0
	for _, f := range t.Frames[:i] {
		if f.PC == pc {
			earlier++
		}
	}
	for n := range report.Threads {
		shown := &report.Threads[n]
		for at := 0; at < len(shown.Frames) && shown.ID == t.ID; at++ {
			if f := shown.Frames[at]; f.PC != pc || f.Inlined || f.Lang != stack.C {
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

// Splice puts an interpreter's frames into a report, as called by native frame i
// of t. It returns the thread there, or nil if the report lacks that frame.
func (t Thread) Splice(report *stack.Report, i int, trace stack.Trace) *stack.Thread {
	shown, at := t.In(report, i)
	if shown == nil {
		return nil
	}
	for at > 0 && shown.Frames[at-1].Inlined {
		at--
	}
	shown.Frames = slices.Insert(shown.Frames, at, trace.Frames...)
	if shown.Incomplete == "" {
		shown.Incomplete = trace.Incomplete
	}
	return shown
}

// FiberGroups gathers parked fibers that have equal stacks. The zero value is empty.
type FiberGroups struct {
	groups []stack.Fibers
	index  map[string]int
}

// Add counts a fiber whose stack is identified by key. It calls describe only
// for the first of each group. It returns the group, which is valid until the next call.
func (g *FiberGroups) Add(key []byte, describe func() stack.Fibers) *stack.Fibers {
	i, seen := g.index[string(key)]
	if !seen {
		if g.index == nil {
			g.index = map[string]int{}
		}
		i = len(g.groups)
		g.index[string(key)] = i
		g.groups = append(g.groups, describe())
	}
	g.groups[i].Count++
	return &g.groups[i]
}

// AddTo puts the groups among those of a report, the most common first.
func (g *FiberGroups) AddTo(report *stack.Report) {
	report.Fibers = append(report.Fibers, g.groups...)
	slices.SortStableFunc(report.Fibers, func(a, b stack.Fibers) int { return b.Count - a.Count })
}
