package debugger

import (
	"slices"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// A tracedCall is a call of a traced function that has not returned yet.
type tracedCall struct {
	breakpoint     *breakpoint
	thread         int
	callee, caller debuginfo.Frame
}

// maxTracedCalls bounds the calls awaited at once: one that raises never returns.
const maxTracedCalls = 10_000

func (d *Debugger) awaitReturn(b *breakpoint, thread int) {
	if frames := d.physicalFrames(thread, 2); len(frames) == 2 && len(d.returns) < maxTracedCalls && d.isOnFunction(b) {
		d.returns = append(d.returns, tracedCall{b, thread, frames[0], frames[1]})
	}
}

// traceReturns reports the traced calls that return where th now stands, and
// forgets those that an exception has ended.
func (m *motion) traceReturns(th *api.Thread) {
	if len(m.returns) == 0 {
		return
	}
	top := m.physicalFrames(th.ID, 1)
	for i := len(m.returns) - 1; i >= 0 && len(top) > 0; i-- {
		call := m.returns[i]
		if call.thread != th.ID || top[0].Within(call.caller) {
			continue
		}
		if uint64(call.caller.PC) == th.PC && !call.caller.Within(top[0]) {
			h := m.result(call.callee, top[0])
			h.breakpoint, h.function = &api.Breakpoint{ID: call.breakpoint.ID, TraceReturn: true}, call.breakpoint.FunctionName
			h.returned[0].Value = value.Summary(h.Value, briefBytes)
			m.report(th, h)
		}
		m.returns = slices.Delete(m.returns, i, i+1)
	}
}
