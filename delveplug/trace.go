package delveplug

import (
	"context"
	"errors"
	"strings"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/delveplug/internal/debugger"
)

// A TraceEvent is the start or the end of a traced call.
type TraceEvent struct {
	// Kind is "call", "return" or "raise"; or "error" if the condition could not be tested.
	Kind     string `json:"kind"`
	Thread   int    `json:"thread"`
	Function string `json:"function"`
	// Values holds the arguments of a call, or else the result or the exception.
	Values []TracedValue `json:"values"`
}

// A TracedValue is a value on one line, which may be cut short.
type TracedValue struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Text string `json:"text"`
}

// Trace tells report of each call of the functions at which a condition holds, and of its
// end. The condition may be empty. It goes on until the process exits, ctx is done or
// report returns false. Then a process that was attached to runs on.
func Trace(ctx context.Context, c Config, functions []string, condition string, report func(TraceEvent) bool) (err error) {
	d, err := debugger.Start(ctx, c.debugger())
	if err != nil {
		return err
	}
	defer releaseOnSignal(d)()
	defer func() { err = errors.Join(err, d.Close()) }()
	for _, function := range functions {
		if err := setTracepoint(d, function, condition); err != nil {
			return err
		}
	}
	c.Options.Observer.Notef("tracing %s", strings.Join(functions, ", "))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		states := d.Continue()
		stop := context.AfterFunc(ctx, d.HaltForGood)
		var last *api.DebuggerState
		for last = range states {
			if event, ok := traceEvent(last); ok && ctx.Err() == nil && !report(event) {
				cancel()
			}
		}
		stop()
		switch {
		case last.Exited || ctx.Err() != nil:
			return nil
		case last.Err != nil:
			return last.Err
		}
	}
}

func setTracepoint(d *debugger.Debugger, function, condition string) error {
	locs, spec, err := d.FindLocation(api.EvalScope{GoroutineID: -1}, function, true, nil)
	for i := 0; i < len(locs) && err == nil; i++ {
		want := &api.Breakpoint{Addr: locs[i].PC, Addrs: locs[i].PCs, Tracepoint: true, Cond: condition, LoadArgs: &api.LoadConfig{}}
		_, err = d.CreateBreakpointWithExpr(want, spec, nil, false)
	}
	return err
}

func traceEvent(state *api.DebuggerState) (TraceEvent, bool) {
	th := state.CurrentThread
	if state.Err != nil || th == nil || th.Breakpoint == nil {
		return TraceEvent{}, false
	}
	e := TraceEvent{Kind: "call", Thread: th.ID, Function: th.Function.Name(), Values: []TracedValue{}}
	values := th.ReturnValues
	switch {
	case th.Breakpoint.TraceReturn && len(values) == 1 && values[0].Name == "exception":
		e.Kind = "raise"
	case th.Breakpoint.TraceReturn:
		e.Kind = "return"
	case th.BreakpointInfo == nil:
		return e, false
	case !th.Breakpoint.Tracepoint:
		e.Kind, values = "error", th.BreakpointInfo.Variables
	default:
		values = th.BreakpointInfo.Arguments
	}
	for _, v := range values {
		text := strings.TrimPrefix(strings.TrimPrefix(v.Value, v.Name+" = "), "raises ") // those are for the terminal
		e.Values = append(e.Values, TracedValue{v.Name, v.Type, text})
	}
	return e, true
}
