package debugger

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/delveplug/internal/server"
)

// filter is a [server.Filter]. It lets the process run on past a false condition, and
// past an exception that is not wanted. If in any doubt it stops, and the command decides.
// The command's goroutine is waiting for the server meanwhile.
func (d *Debugger) filter(hit server.Hit) (stop bool) {
	m := d.current.Load()
	if m == nil || !d.local || d.stop == nil || d.stop.Program == nil || slices.Contains(m.unfiltered, uint64(hit.PC)) {
		return true
	}
	here := slices.DeleteFunc(slices.Clone(d.breakpoints), func(b *breakpoint) bool { return b.Disabled || !slices.Contains(b.Addrs, uint64(hit.PC)) })
	if len(here) == 0 || slices.ContainsFunc(here, func(b *breakpoint) bool { return b.cond == nil && b.catch == nil }) {
		return true
	}
	threads, err := hit.Threads()
	if err != nil {
		return true
	}
	defer d.invalidate()
	if d.borrow(threads, hit) != nil {
		return true
	}
	r := d.raiseRoutine(hit.PC)
	if r == nil {
		return slices.ContainsFunc(here, func(b *breakpoint) bool { return d.mayHold(b, hit.Thread) })
	}
	raising := &threads[slices.IndexFunc(threads, func(t core.Thread) bool { return t.ID == hit.Thread })]
	if !r.fromC && beforeCall(d.stop.Process, raising) && d.borrow(threads, hit) != nil {
		return true
	}
	return slices.ContainsFunc(here, func(b *breakpoint) bool { return b.catch == nil || d.wants(b.catch, r, hit.Thread) })
}

// borrow makes a hit the current stop.
func (d *Debugger) borrow(threads []core.Thread, hit server.Hit) (err error) {
	if p := d.stop.Process; p.Advance(threads) {
		d.stop = d.config.newStop(p, d.stop)
	} else {
		d.stop, err = d.config.Borrow(core.Borrowed{PID: p.PID(), Threads: threads}, d.stop)
	}
	if err != nil {
		return err
	}
	if d.stop.Program == nil {
		return errNoOCaml
	}
	d.stop.Program.UseFloats(hit.Float)
	return nil
}

// mayHold reports whether b's condition is anything but false.
func (d *Debugger) mayHold(b *breakpoint, thread int) bool {
	d.stand(thread, b)
	top, err := d.Frame(thread, 0)
	if err != nil || top.Lang != stack.OCaml {
		return true
	}
	d.stop.Program.Select(top, nil)
	holds, err := b.cond.Holds(func(expr string) (value.Value, error) {
		v, err := d.stop.Program.Evaluate(expr, value.Options{Thread: thread})
		return v.Value, err
	})
	return holds || err != nil
}
