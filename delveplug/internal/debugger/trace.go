package debugger

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// A tracedCall is a call of a traced function that has not returned yet.
type tracedCall struct {
	breakpoint     *breakpoint
	thread         int
	callee, caller debuginfo.Frame
	handler        core.Addr // where an exception that ends it goes, or 0
}

// maxTracedCalls bounds the calls awaited at once: a loop of tail calls has no end of them.
const maxTracedCalls = 10_000

func (d *Debugger) awaitReturn(b *breakpoint, thread int) {
	if frames := d.physicalFrames(thread, 2); len(frames) == 2 && len(d.returns) < maxTracedCalls && d.isOnFunction(b) {
		d.returns = append(d.returns, tracedCall{b, thread, frames[0], frames[1], cmp.Or(frames[0].Handlers()...)})
	}
}

// traceReturns reports the traced calls that return or raise to where th now stands.
func (m *runCommand) traceReturns(th *api.Thread) {
	if len(m.returns) == 0 {
		return
	}
	top := m.physicalFrames(th.ID, 1)
	for i := len(m.returns) - 1; i >= 0 && len(top) > 0; i-- {
		call := m.returns[i]
		if call.thread != th.ID || top[0].Within(call.caller) {
			continue
		}
		var h *hit
		switch {
		case uint64(call.caller.PC) == th.PC && !call.caller.Within(top[0]):
			h = m.result(call.callee, top[0])
			h.returned[0].Value = value.Summary(h.Value, briefBytes) + Caveat(debuginfo.Variable{Value: h.Value})
		case uint64(call.handler) == th.PC:
			exn, _ := m.exception(th.ID, false) // a word always has a value
			raised := api.Variable{Name: "exception", Type: "exn", Kind: reflect.Func, Value: "raises " + value.Summary(exn, briefBytes)}
			h = &hit{returned: []api.Variable{raised}}
		}
		if h != nil {
			h.breakpoint, h.function = &api.Breakpoint{ID: call.breakpoint.ID, TraceReturn: true}, call.breakpoint.FunctionName
			m.report(th, h)
		}
		m.returns = slices.Delete(m.returns, i, i+1)
	}
}
