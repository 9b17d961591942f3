package debugger

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-delve/delve/service/api"
	"github.com/go-delve/delve/service/rpc2"

	"github.com/camlscope/camlscope/core"
)

// plantedName names the one server breakpoint that holds all our addresses.
const plantedName = "camlscope"

// A motion is one command that lets the process run.
type motion struct {
	*Debugger
	// trace hears of each stop at a tracepoint, after which the process runs on.
	trace func(*api.DebuggerState)
	// state is the server's latest.
	state *api.DebuggerState
}

// A goal is where a motion stops if nothing stops it first.
type goal struct {
	thread int
	addrs  []core.Addr
	// reached says whether it counts that the thread is at one of addrs.
	reached func() bool
}

// errStopped ends a motion early: at a breakpoint, at Ctrl-C, or because the process ended.
var errStopped = errors.New("stopped")

// move runs a motion, and leaves no breakpoint of ours in the process.
func (d *Debugger) move(trace func(*api.DebuggerState), how func(*motion) error) (*api.DebuggerState, error) {
	if d.dead {
		return nil, errors.New("a core cannot run")
	}
	d.running.Lock()
	defer d.running.Unlock()
	d.halted.Store(d.released.Load())
	state, err := d.RPCClient.GetState()
	if err != nil {
		return nil, err
	}
	m := &motion{Debugger: d, trace: trace, state: state}
	if err = how(m); errors.Is(err, errStopped) {
		err = nil
	}
	if m.state.Exited {
		d.forgetPlanted()
		d.noteDeath(m.state.ExitStatus)
		return m.state, nil
	}
	if err := errors.Join(err, m.plant(nil), m.swallowHalt()); err != nil {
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
		state, err := d.move(func(s *api.DebuggerState) { states <- s }, func(m *motion) error { return m.runTo(nil) })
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
func (m *motion) runTo(g *goal) error {
	if err := m.stepOff(g); err != nil {
		return err
	}
	return m.runWith(g, m.resume)
}

// runWith is runTo, where first is the command that sets the process going.
func (m *motion) runWith(g *goal, first func() error) error {
	for resume := first; ; resume = m.resume {
		if m.halted.Load() {
			return errStopped
		}
		if err := m.plant(m.addresses(g)); err != nil {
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
func (m *motion) resume() error {
	var last *api.DebuggerState
	for state := range m.RPCClient.Continue() {
		if last != nil && m.trace != nil {
			m.trace(last)
		}
		last = state
	}
	return m.took(last, last.Err)
}

// took records the outcome of a command to the server.
func (m *motion) took(state *api.DebuggerState, err error) error {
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
func (m *motion) stepOne() error {
	if err := m.plant(nil); err != nil {
		return err
	}
	m.hits = nil
	m.invalidate()
	// StepInstruction would also poll for events, which doubles the time.
	var out rpc2.CommandOut
	err := m.RPCClient.CallAPI("Command", api.DebuggerCommand{Name: api.StepInstruction}, &out)
	return m.took(&out.State, err)
}

// stepOff moves on each thread that would at once hit the breakpoint it stands
// at. The server does that only for breakpoints that it has held all along.
func (m *motion) stepOff(g *goal) error {
	addrs, selected, hits := m.addresses(g), m.state.CurrentThread.ID, m.hits
	for _, th := range m.state.Threads {
		if !slices.Contains(addrs, th.PC) || th.ID != selected && hits[th.ID] == nil {
			continue
		}
		if err := m.selectThread(th.ID); err != nil {
			return err
		}
		if err := m.stepOne(); err != nil {
			return err
		}
	}
	return m.selectThread(selected)
}

func (m *motion) selectThread(id int) error {
	if m.state.CurrentThread.ID == id {
		return nil
	}
	return m.took(m.RPCClient.SwitchThread(id))
}

// pc returns where a thread really is, or 0 if it has ended.
func (m *motion) pc(thread int) core.Addr {
	for _, th := range m.state.Threads {
		if th.ID == thread {
			return core.Addr(th.PC)
		}
	}
	return 0
}

// addresses returns everywhere that the process must stop on its way to g.
func (d *Debugger) addresses(g *goal) []uint64 {
	addrs := d.faultHandlers()
	for _, b := range d.breakpoints {
		if !b.Disabled {
			addrs = append(addrs, b.Addrs...)
		}
	}
	for _, call := range d.returns {
		addrs = append(addrs, uint64(call.caller.PC))
	}
	if g != nil {
		for _, a := range g.addrs {
			addrs = append(addrs, uint64(a))
		}
	}
	slices.Sort(addrs)
	return slices.Compact(addrs)
}

// plant makes the server stop at addrs, and at no other address of ours.
func (d *Debugger) plant(addrs []uint64) error {
	if slices.Equal(addrs, d.planted) {
		return nil
	}
	if len(d.planted) > 0 {
		if _, err := d.RPCClient.ClearBreakpointByName(plantedName); err != nil {
			return err
		}
		d.planted = nil
	}
	if len(addrs) == 0 {
		return nil
	}
	// Left to the server, the id would use up one of the user's.
	if _, err := d.RPCClient.CreateBreakpoint(&api.Breakpoint{ID: d.nextID(), Name: plantedName, Addrs: addrs}); err != nil {
		return fmt.Errorf("setting breakpoints: %w", err)
	}
	d.planted = addrs
	return nil
}

// forgetPlanted is for a process that has ended with our breakpoints in it.
func (d *Debugger) forgetPlanted() {
	_ = d.plant(nil) // if the server cannot clear them, a restart drops them
	d.planted, d.returns, d.hits = nil, nil, nil
}

// Halt stops a running process, and returns once it has stopped.
func (d *Debugger) Halt() (*api.DebuggerState, error) {
	d.interrupt()
	defer d.running.Unlock()
	return d.RPCClient.GetState()
}

// interrupt ends the motion in progress, if any, and returns with d.running held.
func (d *Debugger) interrupt() {
	for !d.running.TryLock() {
		d.halted.Store(true)
		// The server halts by sending SIGTRAP, which a stopped process would
		// keep, and die of once detached.
		if state, err := d.GetStateNonBlocking(); err == nil && state.Running {
			_, _ = d.RPCClient.Halt() // the motion reports what went wrong
		}
		time.Sleep(time.Millisecond)
	}
}

// swallowHalt consumes the SIGTRAP of a halt that came just as the process
// stopped for another reason. The step ends at the signal, before any instruction.
func (m *motion) swallowHalt() error {
	if !m.halted.Load() || !m.local || !trapPending(m.state.Pid) {
		return nil
	}
	return m.took(m.RPCClient.StepInstruction(false))
}

// delegate runs a command of Delve's own, during which our breakpoints still work.
func (m *motion) delegate(command func() (*api.DebuggerState, error)) error {
	first := func() error { return m.took(command()) }
	if slices.Contains(m.addresses(nil), m.state.CurrentThread.PC) {
		m.hits = nil
		m.invalidate()
		return first()
	}
	return m.runWith(nil, first)
}

// Call is Delve's.
func (d *Debugger) Call(goroutine int64, expr string, unsafe bool) (*api.DebuggerState, error) {
	return d.move(nil, func(m *motion) error {
		return m.delegate(func() (*api.DebuggerState, error) { return d.RPCClient.Call(goroutine, expr, unsafe) })
	})
}

// runToEntry takes a new process through the dynamic linker. Until then its
// tables are not relocated and its libraries not loaded.
func (d *Debugger) runToEntry() error {
	state, err := d.RPCClient.GetState()
	if err != nil || d.attached {
		return err
	}
	stop, err := d.Stop()
	if err != nil {
		return nil //nolint:nilerr // Delve can still debug it, and `ocaml` gives the reason
	}
	pc, exe := core.Addr(state.CurrentThread.PC), stop.Process.Executable()
	if m := stop.Process.ModuleAt(pc); m == nil || m == exe || entry(m) != pc {
		return nil
	}
	start := &goal{thread: state.CurrentThread.ID, addrs: []core.Addr{entry(exe)}, reached: func() bool { return true }}
	state, err = d.move(nil, func(m *motion) error { return m.runTo(start) })
	if err == nil && state.Exited {
		return fmt.Errorf("%s exited with status %d before it started; is a shared library missing?", exe.Path, state.ExitStatus)
	}
	return err
}

func entry(m *core.Module) core.Addr {
	f, err := m.ELF()
	if err != nil {
		return 0
	}
	return m.Bias + core.Addr(f.Entry)
}

// Restart starts the program again.
func (d *Debugger) Restart(rebuild bool) ([]api.DiscardedBreakpoint, error) {
	return d.RestartFrom(false, "", false, nil, [3]string{}, rebuild)
}

// RestartFrom starts the program again, and finds our breakpoints in it anew:
// it is loaded elsewhere, and may have been rebuilt.
func (d *Debugger) RestartFrom(rerecord bool, pos string, resetArgs bool, args []string, redirects [3]string, rebuild bool) ([]api.DiscardedBreakpoint, error) {
	discarded, err := d.RPCClient.RestartFrom(rerecord, pos, resetArgs, args, redirects, rebuild)
	if err != nil {
		return nil, err
	}
	breakpoints, closeErr := d.breakpoints, d.stop.Close()
	d.breakpoints, d.stop, d.hits, d.returns = nil, nil, nil, nil
	if err := errors.Join(closeErr, d.runToEntry()); err != nil {
		d.breakpoints = breakpoints
		return nil, err
	}
	for _, b := range breakpoints {
		b.TotalHitCount = 0
		if err := d.resolve(b); err != nil {
			discarded = append(discarded, api.DiscardedBreakpoint{Breakpoint: b.copy(), Reason: err.Error()})
		} else {
			d.breakpoints = append(d.breakpoints, b)
		}
	}
	return discarded, nil
}
