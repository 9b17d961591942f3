package debugger

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/delveplug/internal/server"
	"github.com/camlscope/camlscope/internal/debuginfo"
	"github.com/camlscope/camlscope/internal/machine"
)

// A Stop is the target as it stands until it runs again.
type Stop struct {
	Process *core.Process
	// Target and Program are nil if the process has no OCaml runtime.
	Target  *decode.Target
	Program debuginfo.Program

	stale  bool
	stacks map[int]*cachedStack  // by thread
	floats map[int]api.Registers // likewise
}

// Close frees s, which may be nil.
func (s *Stop) Close() error {
	if s == nil {
		return nil
	}
	return s.Process.Close()
}

// Stop returns the target as it is now. What an earlier call returned is valid
// only until the process has run.
func (d *Debugger) Stop() (*Stop, error) {
	if d.stop != nil && !d.stop.stale {
		return d.stop, nil
	}
	state, err := d.RPCClient.GetState()
	if err != nil {
		return nil, err
	}
	borrowed := core.Borrowed{PID: state.Pid}
	borrowed.Threads, err = d.threads(state)
	if err != nil {
		return nil, err
	}
	if !d.local {
		if err := d.describeRemote(&borrowed); err != nil {
			return nil, err
		}
	}
	d.stop, err = d.config.Borrow(borrowed, d.stop)
	if err != nil {
		return nil, err
	}
	if d.stop.Program != nil {
		d.stop.Program.UseFloats(d.floatRegister)
	}
	return d.stop, nil
}

// floatRegister returns the low bits of xmm register n of a thread.
func (d *Debugger) floatRegister(thread, n int) (uint64, bool) {
	const xmm0, digits = 17, 16
	if d.stop.floats[thread] == nil {
		d.stop.floats[thread], _ = d.ListThreadRegisters(thread, true) // without them, such a variable is gone
	}
	for _, r := range d.stop.floats[thread] {
		// Delve describes the whole register in several ways, of which the first is hexadecimal.
		hex, _, _ := strings.Cut(r.Value, "\t")
		if r.DwarfNumber == xmm0+n && len(hex) > digits && d.stop.Process.Arch() == core.AMD64 {
			bits, err := strconv.ParseUint(hex[len(hex)-digits:], 16, 64)
			return bits, err == nil
		}
	}
	return 0, false
}

// Borrow returns the stop that follows previous, which may be nil, and closes
// that. If it fails, it returns previous.
func (c Config) Borrow(b core.Borrowed, previous *Stop) (*Stop, error) {
	if previous != nil {
		b.Previous = previous.Process
	}
	if b.Memory == nil {
		b.Arch = machine.HostArch()
	}
	p, err := core.Borrow(b, c.Options)
	if err != nil {
		return previous, err
	}
	return c.newStop(p, previous), previous.Close()
}

// OpenCore opens a core with our own reader, since Delve's knows no shared libraries.
func (c Config) OpenCore(ctx context.Context) (*Stop, error) {
	c.Options.Exe = c.executable()
	p, err := core.Open(ctx, c.Server.CoreFile, c.Options)
	if err != nil {
		return nil, err
	}
	return c.newStop(p, nil), nil
}

// executable returns the one that the user named, or "".
func (c Config) executable() string {
	if len(c.Args) > 0 {
		return c.Args[0]
	}
	return c.Options.Exe
}

func (c Config) newStop(p *core.Process, previous *Stop) *Stop {
	s := &Stop{Process: p, stacks: map[int]*cachedStack{}, floats: map[int]api.Registers{}}
	known := previous != nil && previous.Target != nil && previous.Process.Executable() == p.Executable()
	if known {
		s.Target, _ = previous.Target.At(p)
	} else {
		s.Target, _ = decode.New(p)
	}
	if s.Target == nil {
		return s // Delve can still debug it, and `ocaml` gives the reason
	}
	s.Program = s.Target.Debug(nil) //nolint:staticcheck // it is deprecated only outside this module
	if known {
		return s
	}
	for _, path := range c.Types {
		if err := s.Target.AddTypes(path); err != nil {
			c.Options.Observer.Notef("reading types: %v", err)
		}
	}
	return s
}

// invalidate says that the process is about to change.
func (d *Debugger) invalidate() {
	if d.stop != nil && !d.dead {
		d.stop.stale = true
		clear(d.standing)
	}
}

// ocaml returns the stopped program if it is OCaml, and otherwise nil.
func (d *Debugger) ocaml() debuginfo.Program {
	s, err := d.Stop()
	if err != nil {
		return nil
	}
	return s.Program
}

// threads reads the registers of every thread.
func (d *Debugger) threads(state *api.DebuggerState) ([]core.Thread, error) {
	threads := make([]core.Thread, 0, len(state.Threads))
	for _, th := range state.Threads {
		if h := d.hits[th.ID]; h != nil && h.thread != nil {
			threads = append(threads, *h.thread)
			continue
		}
		regs, err := d.registers(th.ID)
		if err != nil {
			return nil, err
		}
		threads = append(threads, core.Thread{ID: th.ID, Regs: regs})
	}
	return threads, nil
}

func (d *Debugger) registers(thread int) (core.Regs, error) {
	list, err := d.ListThreadRegisters(thread, false)
	if err != nil {
		return core.Regs{}, fmt.Errorf("reading the registers of thread %d: %w", thread, err)
	}
	return Registers(list), nil
}

// Registers converts Delve's list of registers.
func Registers(list api.Registers) core.Regs {
	var regs core.Regs
	for _, r := range list {
		word, err := strconv.ParseUint(r.Value, 0, 64)
		if err != nil {
			continue // flags, which Delve spells out
		}
		switch strings.ToLower(r.Name) {
		case "rip", "pc":
			regs.PC = core.Addr(word)
		case "rsp", "sp":
			regs.SP = core.Addr(word)
		case "fs_base", "tpidr_el0":
			regs.TLS = core.Addr(word)
		}
		if r.DwarfNumber >= 0 && r.DwarfNumber < len(regs.GP) {
			regs.GP[r.DwarfNumber] = word
		}
	}
	return regs
}

// thread returns the registers of a thread.
func (s *Stop) thread(id int) (core.Thread, bool) {
	for _, t := range s.Process.Threads() {
		if t.ID == id {
			return t, true
		}
	}
	return core.Thread{}, false
}

// GetState is Delve's state, with OCaml's names and our breakpoints.
func (d *Debugger) GetState() (*api.DebuggerState, error) {
	return d.described(d.RPCClient.GetState())
}

// SwitchThread selects a thread.
func (d *Debugger) SwitchThread(id int) (*api.DebuggerState, error) {
	return d.described(d.RPCClient.SwitchThread(id))
}

// ListThreads lists the threads, with OCaml's names.
func (d *Debugger) ListThreads() ([]*api.Thread, error) {
	state, err := d.GetState()
	if err != nil {
		return nil, err
	}
	return state.Threads, nil
}

// described passes on a state and an error, after putting right what Delve
// does not know about each thread.
func (d *Debugger) described(state *api.DebuggerState, err error) (*api.DebuggerState, error) {
	if err != nil || state.Exited || state.CurrentThread == nil {
		return state, err
	}
	for _, th := range state.Threads {
		foreign := !inGo(th)
		d.describe(th)
		if th.ID == state.CurrentThread.ID {
			state.CurrentThread = th
		}
		if g := state.SelectedGoroutine; g != nil && g.ThreadID == th.ID && foreign {
			g.CurrentLoc = api.Location{PC: th.PC, File: th.File, Line: th.Line, Function: th.Function}
		}
	}
	return state, nil
}

func (d *Debugger) describe(th *api.Thread) {
	if server.IsPlanted(th.Breakpoint) {
		th.Breakpoint, th.BreakpointInfo = nil, nil
	}
	h := d.hits[th.ID]
	if h != nil {
		th.Breakpoint, th.BreakpointInfo, th.ReturnValues = h.breakpoint, h.info, h.returned
	}
	program := d.ocaml()
	if program == nil || inGo(th) {
		return
	}
	if t, ok := d.stop.thread(th.ID); ok {
		top := program.Source(t.Regs.PC)
		if top.Lang == stack.OCaml {
			if f, err := d.Frame(th.ID, 0); err == nil && f.Inlined {
				top = f.Frame
			}
		}
		loc := d.location(d.withLine(th.ID, top))
		th.PC, th.File, th.Line, th.Function = loc.PC, loc.File, loc.Line, loc.Function
	}
	if th.File == noFile && th.Function.Name() == "_start" {
		th.File = "" // so that `list` says that there is no source, instead of failing
	}
	if h != nil && h.function != "" {
		th.Function = &api.Function{Name_: h.function}
	}
}

// inGo reports whether a thread is running Go code, as opposed to C or OCaml.
func inGo(th *api.Thread) bool {
	// The C in a cgo preamble is in a .go file too.
	ext := path.Ext(th.File)
	return th.GoroutineID > 0 && (ext == ".go" || ext == ".s" || th.File == "<autogenerated>") && !strings.HasPrefix(th.Function.Name(), "C.")
}

// SetVariable is Delve's.
func (d *Debugger) SetVariable(scope api.EvalScope, symbol, value string) error {
	defer d.invalidate()
	return d.RPCClient.SetVariable(scope, symbol, value)
}

// SetExecutionPoint is Delve's.
func (d *Debugger) SetExecutionPoint(addr uint64) (*api.DebuggerState, error) {
	d.hits = nil
	d.invalidate()
	return d.described(d.RPCClient.SetExecutionPoint(addr))
}

// CallAPI serves Starlark scripts, which may move the process behind our back.
func (d *Debugger) CallAPI(method string, args, reply any) error {
	switch method {
	case "Command", "Restart", "Set":
		d.hits = nil
		d.invalidate()
	}
	return d.RPCClient.CallAPI(method, args, reply)
}

var errNoOCaml = errors.New("this process has no native OCaml code")
