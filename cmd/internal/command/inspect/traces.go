package inspect

import (
	"slices"

	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/task"
)

// Traces is a report of threads or of tasks, from which the explorer picks some.
type Traces interface {
	render.Report
	// WithFirst returns the report with one thread or task at the front, if it has that.
	WithFirst(id int) Traces
	// Through returns only the traces that have a frame of a function, and false if none has.
	Through(function string) (Traces, bool)
}

var (
	_ Traces = StackReport{}
	_ Traces = tasksReport{}
)

// toFront returns a copy of a list that starts with its element i.
func toFront[T any](list []T, i int) []T {
	return slices.Concat(list[i:i+1], list[:i], list[i+1:])
}

// WithFirst implements [Traces].
func (r StackReport) WithFirst(id int) Traces {
	i := slices.IndexFunc(r.Threads, func(t stack.Thread) bool { return t.ID == id })
	if i >= 0 && id != 0 {
		r.Threads = toFront(r.Threads, i)
		r.Threads[0].Idle = false
	}
	return r
}

// Through implements [Traces].
func (r StackReport) Through(function string) (Traces, bool) {
	part := StackReport{Report: stack.Report{Locks: r.Locks}, function: function}
	isSought := func(f stack.Frame) bool { return frameName(f) == function }
	for _, t := range r.Threads {
		if slices.ContainsFunc(t.Frames, isSought) {
			t.Idle = false
			part.Threads = append(part.Threads, t)
		}
	}
	for _, f := range r.Fibers {
		if slices.ContainsFunc(f.Frames, isSought) {
			part.Fibers = append(part.Fibers, f)
		}
	}
	return part, part.Threads != nil || part.Fibers != nil
}

// WithFirst implements [Traces].
func (r tasksReport) WithFirst(id int) Traces {
	i := slices.IndexFunc(r.Tasks, func(g task.Group) bool { return g.ID == id })
	if i >= 0 {
		r.Tasks = toFront(r.Tasks, i)
	}
	return r
}

// Through implements [Traces].
func (r tasksReport) Through(function string) (Traces, bool) {
	var groups []task.Group
	for _, g := range r.Tasks {
		isSought := func(f task.Frame) bool { return frameName(f.Frame) == function }
		if !slices.ContainsFunc(g.Frames, isSought) {
			continue
		}
		g.Frames = slices.Clone(g.Frames)
		for i, f := range g.Frames {
			g.Frames[i].Library = f.Library && !isSought(f) // so that it is not folded
		}
		groups = append(groups, g)
	}
	return tasksReport{Report: task.Report{Tasks: groups}, all: groups}, groups != nil
}
