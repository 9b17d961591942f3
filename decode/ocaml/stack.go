package ocaml

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/tasks"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
)

// Stacks returns what every thread and parked fiber is doing. Damage to one
// stack is reported with that stack.
func (t *Target) Stacks(ctx context.Context, o stack.Options) (stack.Report, error) {
	if err := t.rt.Supported(); err != nil {
		return stack.Report{}, err
	}
	tr := t.newTracer(o.Values)
	report := stack.Report{Threads: []stack.Thread{}, Fibers: []stack.Fibers{}}
	all, err := t.rt.Threads()
	if err != nil {
		report.Missing = append(report.Missing, "which threads run OCaml: "+err.Error())
	}
	if t.rt.Bytecode() {
		if err := t.rt.DebugEvents(); err != nil {
			report.Missing = append(report.Missing, "the names and lines of OCaml frames: "+err.Error())
		}
	}
	status := t.newStatusReader()
	for _, thread := range sortedThreads(all, t.proc.PID()) {
		out := stack.NewThread(thread.Thread)
		out.Trace = tr.trace(ctx, func(visit func(*threads.Frame) bool) error { return t.rt.Walk(thread, visit) })
		if thread.ID != 0 || len(out.Frames) > 0 {
			status.read(thread, &out)
			out.EventLoop = tasks.EventLoop(out.Frames)
			report.Threads = append(report.Threads, out)
		}
	}
	report.Locks, report.Deadlocks = status.locks, stack.Deadlocks(report.Threads)
	if !o.NoFibers && t.rt.AtLeast(5, 0) {
		if err := tr.addFibers(ctx, &report); err != nil {
			report.Missing = append(report.Missing, "parked fibers: "+err.Error())
		}
	}
	return report, ctx.Err()
}

// sortedThreads orders threads by ID, but keeps one that took a fatal signal first.
// IDs wrap around, so they count from the main thread's.
func sortedThreads(all []threads.Thread, pid int) []threads.Thread {
	sorted := slices.Clone(all)
	rest := sorted
	if len(rest) > 0 && rest[0].Signal != nil {
		rest = rest[1:]
	}
	slices.SortStableFunc(rest, func(a, b threads.Thread) int { return cmp.Compare(uint32(a.ID-pid), uint32(b.ID-pid)) })
	return sorted
}

// A tracer turns the runtime's frames into those of a report.
type tracer struct {
	*Target
	values    bool                        // frames show what they hold
	described map[core.Addr][]stack.Frame // by call site
	running   map[core.Addr]bool          // the handlers of the fibers walked so far
}

func (t *Target) newTracer(values bool) *tracer {
	return &tracer{Target: t, values: values, described: map[core.Addr][]stack.Frame{}, running: map[core.Addr]bool{}}
}

// pollEvery is how many frames or blocks pass between looks at the context.
const pollEvery = 1 << 16

func (tr *tracer) trace(ctx context.Context, walk func(visit func(*threads.Frame) bool) error) stack.Trace {
	var b stack.Builder
	var trace stack.Trace
	count := 0
	err := walk(func(f *threads.Frame) bool {
		if f.Handler != 0 {
			tr.running[f.Handler] = true
		}
		if f.PC != 0 || f.Kind != code.Bytecode { // the interpreter's stack may hold values and no call
			b.Add(f.PC, func() []stack.Frame { return tr.describe(f) })
		}
		count++
		return count%pollEvery != 0 || ctx.Err() == nil
	})
	trace.Frames = b.Frames()
	if err != nil {
		trace.Incomplete = err.Error()
	}
	return trace
}

func (tr *tracer) describe(f *threads.Frame) []stack.Frame {
	frames, ok := tr.described[f.Site()]
	if !ok {
		frames = tr.callSite(f)
		tr.described[f.Site()] = frames
	}
	frames = slices.Clone(frames)
	own := &frames[len(frames)-1]
	if f.Handler != 0 {
		own.Mark = stack.FiberStart
	}
	if tr.values && f.Kind != code.Glue {
		own.Values = tr.frameValues(f)
		for i := range frames {
			frames[i].Variables = tr.variables(f, len(frames)-1-i)
		}
	}
	return frames
}

func (t *Target) callSite(f *threads.Frame) []stack.Frame {
	frames := t.rt.Describe(&f.Frame, f.Kind, t.rt.Locations(f))
	if f.Kind == code.Bytecode {
		frames[0].Module, frames[0].Offset = "", 0
		if offset, ok := t.rt.BytecodeOffset(f.PC); ok {
			frames[0].Module, frames[0].Offset = "bytecode", offset
		}
	}
	return frames
}

// frameValues decodes what a frame holds. Of the words of a frame without a
// descriptor, it keeps those that point at the start of a block.
func (tr *tracer) frameValues(f *threads.Frame) []stack.Slot {
	site := tr.program.locals.SiteOf(f)
	var slots []stack.Slot
	var refs []view.Ref
	for s := range tr.rt.Slots(f) {
		if s.Conservative && (s.Value.IsInt() || !tr.rt.Locate(s.Value.Addr()).Value) || !f.Holds(s) {
			continue
		}
		place := fmt.Sprintf("sp+%d", s.Addr-f.SP)
		if s.Register >= 0 {
			place = tr.rt.RegisterName(s.Register)
		}
		known := site.Of(f, s)
		slots = append(slots, stack.Slot{Place: place, Word: s.Value.Addr(), Unsure: s.Conservative, Name: known.Name})
		refs = append(refs, view.Ref{Word: s.Value, Type: known.Type})
	}
	decoder := tr.solvingDecoder(value.Options{})
	decoder.Solve(refs)
	for i, ref := range refs {
		slots[i].Value, slots[i].Type = decoder.Decode(ref), typeText(ref)
	}
	return slots
}

// variableWidth bounds the text of a variable, in bytes.
const variableWidth = 200

// variables returns those of the call that is inlined level deep in a frame.
func (tr *tracer) variables(f *threads.Frame, level int) (list []stack.Variable) {
	for _, v := range tr.inspector().Held(f, level) {
		list = append(list, stack.Variable{
			Name: v.Name, Type: v.Type, Text: value.Summary(v.Value, variableWidth), Shadowed: v.Shadowed, Guesses: v.Guesses(), Value: v.Value,
		})
	}
	return list
}
