package debugger

import (
	"errors"
	"fmt"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
)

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
	switch m := stop.Process.ModuleAt(pc); {
	case m == nil || entry(m) != pc:
		return nil
	case m == exe: // it is linked statically
		d.handleFaults()
		return nil
	}
	start := &goal{thread: state.CurrentThread.ID, addrs: []core.Addr{entry(exe)}, reached: func() bool { return true }}
	state, err = d.move(nil, func(m *runCommand) error { return m.runTo(start) })
	if err == nil && state.Exited {
		return fmt.Errorf("%s exited with status %d before it started; is a shared library missing?", exe.Path, state.ExitStatus)
	}
	if err == nil {
		d.handleFaults()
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
	d.signalHandler, d.compaction = 0, nil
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
