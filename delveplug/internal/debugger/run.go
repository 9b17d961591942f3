package debugger

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/go-delve/delve/service/api"
	"github.com/go-delve/delve/service/rpc2"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/delveplug/internal/server"
)

// A runCommand is one that lets the process run.
type runCommand struct {
	*Debugger
	// trace hears of each stop at a tracepoint, after which the process runs on.
	trace func(*api.DebuggerState)
	// state is the server's latest.
	state *api.DebuggerState

	// unfiltered holds the addresses at which the process must stop, whatever the conditions there.
	unfiltered []uint64
	moving     []move
	// awaitsFollowed says that the command must end if the closure that it follows is freed.
	awaitsFollowed bool

	halted atomic.Bool // it must end
	halts  haltState
	done   chan struct{}
}

// A goal is where a command stops if nothing stops it first.
type goal struct {
	thread int
	addrs  []core.Addr
	// reached says whether it counts that the thread is at one of addrs.
	reached func() bool
}

// errStopped ends a command early: at a breakpoint, at Ctrl-C, or because the process ended.
var errStopped = errors.New("stopped")

// move runs a command, and leaves no breakpoint of ours in the process.
func (d *Debugger) move(trace func(*api.DebuggerState), how func(*runCommand) error) (*api.DebuggerState, error) {
	if d.dead {
		return nil, errors.New("a core cannot run")
	}
	d.running.Lock()
	defer d.running.Unlock()
	m := &runCommand{Debugger: d, trace: trace, done: make(chan struct{})}
	d.current.Store(m)
	defer close(m.done)
	defer d.current.Store(nil)
	if d.released.Load() || d.ending.Load() {
		m.halted.Store(true)
	}
	var err error
	m.state, err = d.RPCClient.GetState()
	if err != nil {
		return nil, err
	}
	err = how(m)
	if errors.Is(err, errStopped) {
		err = nil
	}
	d.followed = nil
	if m.state.Exited {
		d.forgetPlanted()
		d.noteDeath(m.state.ExitStatus)
		return m.state, nil
	}
	if err := errors.Join(err, m.plant(nil, nil)); err != nil {
		return nil, err
	}
	return d.described(m.state, nil)
}

// Continue runs to the next breakpoint. The channel gets a state for each
// tracepoint on the way, and then the last.
func (d *Debugger) Continue() <-chan *api.DebuggerState {
	states := make(chan *api.DebuggerState)
	go func() {
		defer close(states)
		state, err := d.move(func(s *api.DebuggerState) { states <- s }, func(m *runCommand) error { return m.runTo(nil) })
		switch {
		case err != nil:
			state = &api.DebuggerState{Err: err}
		case state.Exited:
			state.Err = fmt.Errorf("Process %d has exited with status %d", state.Pid, state.ExitStatus) //nolint:staticcheck // Starlark looks for Delve's words
		}
		states <- state
	}()
	return states
}

// DirectionCongruentContinue is Continue: a live process runs only forwards.
func (d *Debugger) DirectionCongruentContinue() <-chan *api.DebuggerState { return d.Continue() }

// runTo lets all threads run until g, which may be nil, is reached.
func (m *runCommand) runTo(g *goal) error {
	if err := m.stepOff(g); err != nil {
		return err
	}
	return m.runWith(g, m.resume)
}

// runWith is runTo, where first is the command that sets the process going.
func (m *runCommand) runWith(g *goal, first func() error) error {
	for resume := first; ; resume = m.resume {
		if m.halted.Load() {
			return errStopped
		}
		var watched []server.Watchpoint
		if m.compaction == nil {
			watched = m.watchpoints()
		}
		m.unfiltered = m.ownAddresses(g)
		if err := m.plant(m.addresses(g), watched); err != nil {
			return err
		}
		m.hits = nil
		m.invalidate()
		if err := resume(); err != nil {
			return err
		}
		ours, err := m.checkBreakpoints()
		if err != nil {
			return err
		}
		if g != nil && slices.Contains(g.addrs, m.pc(g.thread)) && g.reached() {
			return m.selectThread(g.thread)
		}
		if !ours {
			return errStopped
		}
	}
}

// resume lets the process run until the server sees a reason to stop it.
func (m *runCommand) resume() error {
	return m.run(func() (last *api.DebuggerState, _ error) {
		for last = range m.RPCClient.Continue() {
			if m.trace != nil && onlyTraces(last) {
				m.trace(last)
			}
		}
		return last, last.Err
	})
}

// onlyTraces reports whether Delve's client runs on by itself from a state.
func onlyTraces(state *api.DebuggerState) (traces bool) {
	for _, th := range state.Threads {
		if b := th.Breakpoint; b != nil {
			traces = b.Tracepoint || b.TraceReturn
			if !traces {
				break
			}
		}
	}
	return traces
}

// took records the outcome of a command to the server.
func (m *runCommand) took(state *api.DebuggerState, err error) error {
	if state != nil && state.Exited {
		m.state = state
		return errStopped
	}
	if err == nil {
		m.state = state
	}
	return err
}

// stepOne runs one instruction of the selected thread.
func (m *runCommand) stepOne() error {
	if err := m.plant(nil, nil); err != nil {
		return err
	}
	m.hits = nil
	m.invalidate()
	return m.run(func() (*api.DebuggerState, error) { return m.command(api.StepInstruction) })
}

// stepWatching is stepOne, and ends the command if the instruction changes a watched field.
func (m *runCommand) stepWatching() error {
	if err := m.stepOne(); err != nil || len(m.watches()) == 0 {
		return err
	}
	stop, err := m.Stop()
	if err != nil || stop.Program.Collects(m.state.CurrentThread.ID) {
		return err
	}
	for _, w := range m.watches() {
		word, err := stop.Process.Word(w.Addr())
		if err == nil && !w.isIdentity && word != w.word && m.noteAccess(w, m.state.CurrentThread) {
			return errStopped
		}
	}
	return nil
}

// command is quicker than the client's methods, which also poll for events.
func (d *Debugger) command(name string) (*api.DebuggerState, error) {
	var out rpc2.CommandOut
	err := d.RPCClient.CallAPI("Command", api.DebuggerCommand{Name: name}, &out)
	return &out.State, err
}

// stepOff moves on each thread that would at once hit the breakpoint it stands
// at. The server does that only for breakpoints that it has held all along.
func (m *runCommand) stepOff(g *goal) error {
	addrs, selected, hits := m.addresses(g), m.state.CurrentThread.ID, m.hits
	for _, th := range m.state.Threads {
		if !slices.Contains(addrs, th.PC) || th.ID != selected && hits[th.ID] == nil {
			continue
		}
		if err := m.selectThread(th.ID); err != nil {
			return err
		}
		if err := m.stepWatching(); err != nil {
			return err
		}
	}
	return m.selectThread(selected)
}

func (m *runCommand) selectThread(id int) error {
	if m.state.CurrentThread.ID == id {
		return nil
	}
	return m.took(m.RPCClient.SwitchThread(id))
}

// pc returns where a thread really is, or 0 if it has ended.
func (m *runCommand) pc(thread int) core.Addr {
	for _, th := range m.state.Threads {
		if th.ID == thread {
			return core.Addr(th.PC)
		}
	}
	return 0
}

// addresses returns everywhere that the process must stop on its way to g.
func (d *Debugger) addresses(g *goal) []uint64 {
	addrs := d.ownAddresses(g)
	for _, b := range d.breakpoints {
		if !b.Disabled && b.watch == nil {
			addrs = append(addrs, b.Addrs...)
		}
	}
	slices.Sort(addrs)
	return slices.Compact(addrs)
}

// ownAddresses returns those of the addresses that are not the user's breakpoints.
func (d *Debugger) ownAddresses(g *goal) []uint64 {
	addrs := append(d.faultHandlers(), d.compactionPoints()...)
	for _, call := range d.returns {
		addrs = append(addrs, uint64(call.caller.PC))
		if call.handler != 0 {
			addrs = append(addrs, uint64(call.handler))
		}
	}
	if g != nil {
		for _, a := range g.addrs {
			addrs = append(addrs, uint64(a))
		}
	}
	return addrs
}

// plant makes the server stop at addrs and on the watchpoints, and at nothing else of ours.
func (d *Debugger) plant(addrs []uint64, watched []server.Watchpoint) error {
	if !slices.Equal(watched, d.watched) {
		if err := d.watch(watched); err != nil {
			return fmt.Errorf("setting watchpoints: %w", err)
		}
		d.watched = watched
	}
	if slices.Equal(addrs, d.planted) {
		return nil
	}
	if len(d.planted) > 0 {
		if _, err := d.RPCClient.ClearBreakpointByName(server.Planted); err != nil {
			return err
		}
		d.planted = nil
	}
	if len(addrs) == 0 {
		return nil
	}
	// Left to the server, the id would use up one of the user's.
	if _, err := d.CreateBreakpoint(&api.Breakpoint{ID: d.nextID(), Name: server.Planted, Addrs: addrs}); err != nil {
		return fmt.Errorf("setting breakpoints: %w", err)
	}
	d.planted = addrs
	return nil
}

func (d *Debugger) watch(words []server.Watchpoint) error {
	return d.RPCClient.CallAPI("Watch", server.WatchIn{Words: words}, &struct{}{})
}

// forgetPlanted is for a process that has ended with our breakpoints in it.
func (d *Debugger) forgetPlanted() {
	d.watched = nil
	_ = d.plant(nil, nil) // if the server cannot clear them, a restart drops them
	d.planted, d.returns, d.hits, d.compaction = nil, nil, nil, nil
}

// delegate runs a command of Delve's own, during which our breakpoints still work.
func (m *runCommand) delegate(command func() (*api.DebuggerState, error)) error {
	first := func() error { return m.run(command) }
	if slices.Contains(m.addresses(nil), m.state.CurrentThread.PC) {
		m.hits = nil
		m.invalidate()
		return first()
	}
	return m.runWith(nil, first)
}

// Call is Delve's.
func (d *Debugger) Call(goroutine int64, expr string, unsafe bool) (*api.DebuggerState, error) {
	return d.move(nil, func(m *runCommand) error {
		return m.delegate(func() (*api.DebuggerState, error) { return d.RPCClient.Call(goroutine, expr, unsafe) })
	})
}
