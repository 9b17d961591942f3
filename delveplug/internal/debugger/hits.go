package debugger

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/delveplug/internal/server"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// A hit is the reason that a thread stopped, where the server does not know it.
type hit struct {
	breakpoint *api.Breakpoint // nil after a step
	info       *api.BreakpointInfo
	returned   []api.Variable
	function   string // that returned, if it is not the one that the thread is in
	atLine     bool   // the breakpoint is on a line
	Event

	// thread, if set, is how the thread stood just before: at the raise or the
	// faulting instruction, and not inside the runtime's routine for it.
	thread *core.Thread
}

// An Event is what happened to a thread, beyond its being at a breakpoint.
type Event struct {
	// Kind is "exception", "signal", "result", "error", or "new" for the value of a
	// watched field; or "" if nothing did.
	Kind string
	// Value can be read until the process runs.
	Value value.Value

	// IsUncaught says that the exception ends the program. If a handler has passed it
	// on, Origin is where it was first raised.
	IsUncaught bool
	Origin     []stack.Frame
	// Old is what the watched field held before Writer assigned to it.
	Old    value.Value
	Writer stack.Frame
}

// Event returns what happened to a thread at this stop.
func (d *Debugger) Event(thread int) Event {
	if h := d.hits[thread]; h != nil {
		return h.Event
	}
	if stop, err := d.Stop(); err == nil {
		if t, _ := stop.thread(thread); t.Signal != nil {
			return Event{Kind: "signal", Value: value.Value{Text: t.Signal.Name}}
		}
	}
	return Event{}
}

// withLine gives a thread's top frame the line of the breakpoint that it has
// hit. That differs in code inlined from elsewhere, which counts as its caller's line.
func (d *Debugger) withLine(thread int, top stack.Frame) stack.Frame {
	if h := d.hits[thread]; h != nil && h.atLine {
		top.File, top.Line = h.breakpoint.File, h.breakpoint.Line
	}
	return top
}

func (d *Debugger) record(thread int, h *hit) {
	if d.hits == nil {
		d.hits = map[int]*hit{}
	}
	d.hits[thread] = h
}

// checkBreakpoints decides what a stop of the server means. It returns
// errStopped if the user should see it, and otherwise whether it was of our making.
func (m *runCommand) checkBreakpoints() (ours bool, err error) {
	stopper := 0
	for _, th := range m.state.Threads {
		if th.Breakpoint != nil && !server.IsPlanted(th.Breakpoint) && !th.Breakpoint.Tracepoint && !th.Breakpoint.TraceReturn {
			stopper = th.ID
		}
		check := m.checkThread
		switch {
		case server.IsPlanted(th.Breakpoint) && th.Breakpoint.WatchExpr != "":
			check = m.checkWatches
		case th.Breakpoint == nil || !slices.Contains(m.planted, th.PC):
			continue
		}
		ours = true
		stops, err := check(th)
		if err != nil {
			return false, err
		}
		if stops && (stopper == 0 || th.ID == m.state.CurrentThread.ID) {
			stopper = th.ID
		}
	}
	if err := m.finishMoves(); err != nil {
		return false, err
	}
	if stopper == 0 {
		return ours, nil
	}
	if err := m.selectThread(stopper); err != nil {
		return false, err
	}
	return ours, errStopped
}

// checkThread tries each of our breakpoints at the thread's address, and reports whether one stops it.
func (m *runCommand) checkThread(th *api.Thread) (bool, error) {
	if slices.Contains(m.faultHandlers(), th.PC) {
		return m.checkFault(th.ID)
	}
	if slices.Contains(m.compactionPoints(), th.PC) {
		m.checkCompaction(th)
	}
	m.traceReturns(th)
	var stopping *hit
	var at *breakpoint
	for _, b := range m.breakpoints {
		if b.Disabled || b.watch != nil || !slices.Contains(b.Addrs, th.PC) {
			continue
		}
		m.stand(th.ID, b)
		h, err := m.try(b, th)
		switch {
		case err != nil:
			return false, err
		case h == nil:
		case b.Tracepoint && h.Kind != "error":
			m.report(th, h)
			m.awaitReturn(b, th.ID)
		case stopping == nil:
			stopping, at, h.breakpoint.Tracepoint = h, b, false
		}
	}
	m.stand(th.ID, at)
	if stopping != nil {
		m.record(th.ID, stopping)
	}
	return stopping != nil, nil
}

// report shows a hit that does not stop the process.
func (m *runCommand) report(th *api.Thread, h *hit) {
	if m.trace == nil {
		return
	}
	shown := *th
	m.record(th.ID, h)
	m.describe(&shown)
	delete(m.hits, th.ID)
	m.trace(&api.DebuggerState{Pid: m.state.Pid, CurrentThread: &shown, Threads: []*api.Thread{&shown}})
}

// try returns the hit of b by a thread, or nil if b's conditions do not hold.
func (m *runCommand) try(b *breakpoint, th *api.Thread) (*hit, error) {
	h := &hit{info: &api.BreakpointInfo{}}
	if b.catch != nil {
		if caught, err := m.catch(b.catch, th, h); !caught || err != nil {
			return nil, err
		}
	}
	if b.Cond != "" {
		holds, err := m.test(b, th.ID)
		if err != nil {
			// As in Delve, a condition that cannot be tested stops the process.
			h.Event = Event{Kind: "error", Value: value.Value{Text: value.Safe(fmt.Sprintf("in the condition %s: %v", b.Cond, err))}}
		} else if !holds {
			return nil, nil
		}
	}
	b.TotalHitCount++
	if h.Kind != "error" && b.hitCond != nil && !b.hitCond(b.TotalHitCount) {
		return nil, nil
	}
	h.breakpoint = b.copy()
	h.atLine = b.isOnLine()
	m.collect(h, th.ID)
	return h, nil
}

// test evaluates b's condition in the language of the thread's top frame.
func (m *runCommand) test(b *breakpoint, thread int) (bool, error) {
	if top, err := m.Frame(thread, 0); err == nil && top.Lang == stack.C {
		if v, _, err := m.foreign(thread, 0, b.Cond); err == nil && v.Kind == reflect.Bool {
			return v.Value == "true", nil
		}
	}
	if b.cond == nil {
		return false, errors.New("it is neither a condition on OCaml values nor a boolean in C")
	}
	return b.cond.Holds(func(expr string) (value.Value, error) {
		v, err := m.Expression(thread, 0, expr)
		return v.Value, err
	})
}

// collect gathers what `trace` and `on` have asked to see.
func (d *Debugger) collect(h *hit, thread int) {
	b, info := h.breakpoint, h.info
	if h.Kind != "" {
		info.Variables = append(info.Variables, labelled(h.Kind, h.Value))
	}
	for i, f := range h.Origin {
		name := map[bool]string{true: "first raised at", false: "called from"}[i == 0]
		info.Variables = append(info.Variables, labelled(name, value.Value{Text: DescribeFrame(f)}))
	}
	for _, expr := range b.Variables {
		v, err := d.Expression(thread, 0, expr)
		if err != nil {
			v.Value = value.Value{Text: value.Safe("error: " + err.Error())}
		}
		v.Name = expr
		info.Variables = append(info.Variables, variable(v, false))
	}
	if b.Stacktrace > 0 {
		info.Stacktrace = d.stackframes(thread, b.Stacktrace, nil)
	}
	if b.LoadLocals != nil {
		info.Locals = variables(d.Locals(thread, 0), *b.LoadLocals)
	}
	if b.LoadArgs != nil {
		info.Arguments = variables(d.Arguments(thread, 0), *b.LoadArgs)
		for i := range info.Arguments {
			a := &info.Arguments[i]
			a.Flags |= api.VariableArgument
			if brief(*b.LoadArgs) { // the terminal then shows no names
				a.Value = a.Name + " = " + a.Value
			}
		}
	}
}

func labelled(name string, v value.Value) api.Variable {
	return variable(debuginfo.Variable{Name: name, Value: v}, false)
}

// result is the hit of a thread that has just returned from callee into top.
func (d *Debugger) result(callee, top debuginfo.Frame) *hit {
	v := top.Result(callee)
	return &hit{Event: Event{Kind: "result", Value: v.Value}, returned: []api.Variable{variable(v, false)}}
}
