package lang

import (
	"context"
	"slices"

	"github.com/camlscope/camlscope/core"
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
