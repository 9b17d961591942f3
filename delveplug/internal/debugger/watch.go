package debugger

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/delveplug/internal/server"
	"github.com/camlscope/camlscope/internal/debuginfo"
	"github.com/camlscope/camlscope/internal/x86"
)

// A watch is a breakpoint on a field of a block, which the collector may move. The
// processor watches the field, and also the block's header: the collector writes to
// that when it moves or frees the block.
type watch struct {
	debuginfo.Field
	word uint64 // what the field held when last seen
	kind api.WatchType
	// isIdentity says that only the block is followed, and none of its fields.
	isIdentity bool
	isLost     bool
}

func (w *watch) header() core.Addr { return w.Block.Addr.Add(-8) }

func (w *watch) watchpoints() (list []server.Watchpoint) {
	if !w.isLost && !w.Block.IsStatic {
		list = append(list, server.Watchpoint{Addr: uint64(w.header()), Kind: api.WatchWrite})
	}
	if !w.isLost && !w.isIdentity {
		list = append(list, server.Watchpoint{Addr: uint64(w.Addr()), Kind: w.kind})
	}
	return list
}

// watches returns those in force: the user's, and that of a step.
func (d *Debugger) watches() (list []*watch) {
	for _, b := range d.breakpoints {
		if b.watch != nil { // one that is disabled must still follow its block
			list = append(list, b.watch)
		}
	}
	if d.followed != nil {
		list = append(list, d.followed)
	}
	return list
}

// watchpoints returns what the processor must watch while the process runs.
func (d *Debugger) watchpoints(more ...*watch) (list []server.Watchpoint) {
	for _, w := range append(d.watches(), more...) {
		for _, point := range w.watchpoints() {
			if !slices.ContainsFunc(list, func(other server.Watchpoint) bool { return other.Addr == point.Addr }) {
				list = append(list, point)
			}
		}
	}
	return list
}

// Watch sets a breakpoint on the mutable field or the ref that an expression names in frame n of a thread.
func (d *Debugger) Watch(thread, n int, expr string, kind api.WatchType) (*api.Breakpoint, error) {
	field, err := d.Field(thread, n, expr)
	if err != nil {
		return nil, err
	}
	return d.WatchField(field, expr, kind)
}

// Field returns the mutable field that an expression names in frame n of a thread. It is good until the process runs.
func (d *Debugger) Field(thread, n int, expr string) (debuginfo.Field, error) {
	stop, err := d.Select(thread, n)
	switch {
	case err != nil:
		return debuginfo.Field{}, err
	case d.dead:
		return debuginfo.Field{}, errors.New("a core cannot run, so nothing in it can be watched")
	case stop.Program == nil:
		return debuginfo.Field{}, errNoOCaml
	case !d.canWatch:
		return debuginfo.Field{}, errors.New("a stock dlv cannot watch OCaml values; start the server with `camlscope dlv --headless`")
	}
	return stop.Program.Field(expr, value.Options{Thread: thread})
}

// WatchField is Watch, for what Field has returned for expr.
func (d *Debugger) WatchField(field debuginfo.Field, expr string, kind api.WatchType) (*api.Breakpoint, error) {
	w := &watch{Field: field, kind: kind}
	var err error
	w.word, err = d.stop.Process.Word(field.Addr())
	if err != nil {
		return nil, err
	}
	if len(d.watchpoints(w)) > server.DebugRegisters {
		return nil, fmt.Errorf("the processor can watch only %d words, and a field takes one more to follow its block; clear another watchpoint first", server.DebugRegisters)
	}
	b := &breakpoint{watch: w}
	b.ID, b.WatchExpr, b.WatchType, b.Addr, b.Addrs = d.nextID(), expr, kind, uint64(field.Addr()), []uint64{uint64(field.Addr())}
	d.breakpoints, d.lastID = append(d.breakpoints, b), b.ID
	return b.copy(), nil
}

// checkWatches handles a thread that has touched a watched word, and reports whether it stops.
func (m *runCommand) checkWatches(th *api.Thread) (stops bool, err error) {
	stop, err := m.Stop()
	if err != nil {
		return false, err
	}
	addr, collects := core.Addr(th.Breakpoint.Addr), stop.Program.Collects(th.ID)
	var moving []*watch
	for _, w := range m.watches() {
		switch {
		case w.isLost:
		case addr == w.header():
			fate := stop.Program.Fate(w.Block, th.ID)
			w.isLost = fate == debuginfo.Freed
			if fate == debuginfo.Forwarded {
				moving = append(moving, w)
			}
		case addr == w.Addr() && collects: // it points to a block that has moved
			w.word, _ = stop.Process.Word(addr) // it has just been written
		case addr == w.Addr() && !w.isIdentity:
			stops = m.noteAccess(w, th) || stops
		}
	}
	if len(moving) > 0 {
		m.moving = append(m.moving, move{th.ID, moving})
	}
	return m.dropLost(th.ID, "its block is no longer reachable, and has been collected") || stops, nil
}

// A move is a thread's promotion of watched blocks, which it is in the middle of.
type move struct {
	thread  int
	watches []*watch
}

// finishMoves lets each thread write where its block has gone, and watches it there.
func (m *runCommand) finishMoves() error {
	const instructions = 8 // between the stores to the header and to the first field
	moves, hits, selected := m.moving, m.hits, m.state.CurrentThread.ID
	m.moving = nil
	for _, move := range moves {
		err := m.selectThread(move.thread)
		for i := 0; i < instructions && err == nil; i++ {
			err = m.stepOne()
		}
		if err != nil {
			return err
		}
		stop, err := m.Stop()
		if err != nil {
			return err
		}
		for _, w := range move.watches {
			copied, _ := stop.Process.Word(w.Block.Addr) // its header has just been read
			b := stop.Program.Block(core.Addr(copied))
			w.isLost = b.Tag != w.Block.Tag || b.Size != w.Block.Size || b.IsYoung
			w.Block = b
			w.word, _ = stop.Process.Word(w.Addr()) // if the collector has yet to fill it, that is seen too
		}
	}
	m.hits = hits
	return m.selectThread(selected)
}

// dropLost deletes the user's watches whose blocks are gone, and reports whether there were any.
func (m *runCommand) dropLost(thread int, why string) (stops bool) {
	m.breakpoints = slices.DeleteFunc(m.breakpoints, func(b *breakpoint) bool {
		if b.watch == nil || !b.watch.isLost {
			return false
		}
		m.config.Options.Observer.Notef("watchpoint %d on %s is cleared: %s", b.ID, value.Safe(b.WatchExpr), why)
		return true
	})
	if m.followed != nil && m.followed.isLost && m.awaitsFollowed {
		m.record(thread, &hit{info: &api.BreakpointInfo{}})
		m.config.Options.Observer.Notef("the rest of the function will never run: its promise was rejected or dropped")
		return true
	}
	return false
}

// noteAccess records the hit of the watchpoint on w, and reports whether it stops the thread.
func (m *runCommand) noteAccess(w *watch, th *api.Thread) bool {
	b, old := m.find(func(b *breakpoint) bool { return b.watch == w }), w.word
	w.word, _ = m.stop.Process.Word(w.Addr()) // it has just been touched
	if b.Disabled {
		return false
	}
	m.leaveRuntime(th.ID)
	program := m.ocaml()
	h, err := m.try(b, th)
	if h == nil || err != nil || program == nil {
		return false
	}
	now := program.Decode(w.Field, w.word).Value
	if h.Kind == "" {
		h.Event = Event{Kind: "new", Value: now}
	}
	h.Old, h.Writer = program.Decode(w.Field, old).Value, m.writer(th.ID)
	by := value.Value{Text: DescribeFrame(h.Writer)}
	h.info.Variables = slices.Insert(h.info.Variables, 0, labelled("old", h.Old), labelled("new", now), labelled("by", by))
	if shown := m.hits[th.ID]; shown != nil {
		h.thread = shown.thread
	}
	h.breakpoint.File, h.breakpoint.Line, h.atLine = h.Writer.File, h.Writer.Line, h.Writer.Line > 0
	m.record(th.ID, h)
	return true
}

// leaveRuntime shows a thread that is in one of the runtime's routines for assignment
// as it will be when that returns. The registers that a call does not keep mean nothing then.
func (m *runCommand) leaveRuntime(thread int) {
	frames := m.physicalFrames(thread, 2)
	if len(frames) < 2 || !slices.Contains([]string{"caml_modify", "caml_initialize"}, frames[0].Function) || m.stop.Process.Arch() != core.AMD64 {
		return
	}
	t, _ := m.stop.thread(thread)
	for n := range x86.Registers {
		if word, ok := frames[1].Register(n); ok {
			t.Regs.GP[n] = word
		}
	}
	t.Regs.PC, t.Regs.SP, t.Regs.GP[x86.RIP] = frames[1].PC, core.Addr(t.Regs.GP[x86.RSP]), uint64(frames[1].PC)
	if frames[1].Lang == stack.OCaml {
		m.record(thread, &hit{thread: &t})
		m.invalidate()
	}
}

// writer returns the innermost code outside the runtime of a thread that has just made an access.
func (m *runCommand) writer(thread int) stack.Frame {
	frames := m.physicalFrames(thread, farthest)
	if len(frames) == 0 {
		return stack.Frame{}
	}
	i := max(0, slices.IndexFunc(frames, func(f debuginfo.Frame) bool {
		return f.Lang == stack.OCaml || f.Lang == stack.C && !inRuntime(f.File) && !strings.HasPrefix(f.Function, "caml_")
	}))
	return m.stop.Program.Source(frames[i].PC - 1) // the processor stops after the instruction
}

// DescribeFrame returns a function and its line, as in "Shop.sell (shop.ml:12)".
func DescribeFrame(f stack.Frame) string {
	if f.Line == 0 {
		return value.Safe(f.Function)
	}
	return value.Safe(fmt.Sprintf("%s (%s:%d)", f.Function, path.Base(f.File), f.Line))
}
