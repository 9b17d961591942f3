package debugger

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/delveplug/internal/server"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// After a let* or a >>=, the next line of a function is the start of another: the
// continuation. With Lwt that runs later, perhaps after other tasks have run the same
// code. So a step follows the closure that its own frame builds, as a watch follows a block.

// A continuationWait is a step's wait for one of a function's continuations.
type continuationWait struct {
	*stepper
	all     []debuginfo.Continuation
	awaited *debuginfo.Continuation // whose closure the frame has built, or nil
}

// addresses returns where the step must look.
func (c *continuationWait) addresses() (list []core.Addr) {
	for _, k := range c.all {
		list = append(list, k.Entry)
		if k.Built != 0 {
			list = append(list, k.Built)
		}
	}
	return list
}

// noteBuilt starts to follow a closure, if the frame that is being stepped has just built one.
func (c *continuationWait) noteBuilt(pc core.Addr, top debuginfo.Frame) {
	i := slices.IndexFunc(c.all, func(k debuginfo.Continuation) bool { return k.Built == pc })
	if i < 0 {
		return
	}
	c.awaited, c.followed = &c.all[i], nil
	if closure, ok := top.Closure(); ok && c.canWatch {
		w := &watch{Field: debuginfo.Field{Block: c.code().Block(closure)}, isIdentity: true}
		if len(c.watchpoints(w)) <= server.DebugRegisters {
			c.followed = w
		}
	}
}

// isEntered reports whether the thread is at the start of the continuation of the frame that was stepped.
func (c *continuationWait) isEntered() bool {
	pc := c.pc(c.thread)
	i := slices.IndexFunc(c.all, func(k debuginfo.Continuation) bool { return k.Entry == pc })
	switch {
	case i < 0:
		return false
	case c.all[i].Built == 0:
		return true // it captures nothing, so one call of it is as good as another
	case c.awaited != &c.all[i]:
		return false
	}
	top, err := c.top()
	if err != nil || c.followed == nil {
		return true
	}
	closure, ok := top.Closure()
	return !ok || closure == c.followed.Block.Addr
}

// isPending reports whether a continuation may still be called, once its function has returned.
func (c *continuationWait) isPending(callee debuginfo.Frame) bool {
	isDeferred := c.awaited != nil && c.awaited.IsDeferred
	if c.awaited == nil { // it may have a static closure
		isDeferred = slices.ContainsFunc(c.all, func(k debuginfo.Continuation) bool {
			return k.Built == 0 && k.IsDeferred && k.Line == callee.Line
		})
	}
	top, err := c.top()
	return isDeferred && err == nil && !top.IsRejected(callee)
}

// await runs until the continuation starts.
func (c *continuationWait) await() error {
	c.awaitsFollowed = true
	return c.runTo(&goal{c.thread, c.addresses(), c.isEntered})
}

// arrive goes on from the start of a continuation, if that is still on the line that was stepped.
func (c *continuationWait) arrive(line int) error {
	c.followed, c.awaitsFollowed = nil, false
	if c.code().Source(c.pc(c.thread)).Line == line {
		return c.finishLine(line)
	}
	return nil
}
