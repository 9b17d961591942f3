// Package debugger wraps a Delve client so that it speaks OCaml. The terminal
// and the editor adapter both drive a [Debugger]; whatever concerns Go or C
// alone passes through to Delve unchanged.
//
// Delve cannot name OCaml functions, restore their breakpoints after a restart
// or evaluate their conditions. So OCaml breakpoints live here, and the server
// sees only their addresses, and only while the process runs.
package debugger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/go-delve/delve/service"
	"github.com/go-delve/delve/service/api"
	delve "github.com/go-delve/delve/service/debugger"
	"github.com/go-delve/delve/service/rpc2"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/delveplug/internal/server"
	"github.com/camlscope/camlscope/internal/endpoint"
)

// Config says what to debug: the target of the server at Addr if that is set,
// and otherwise that of a server started in this process.
type Config struct {
	Addr string // host:port or unix:path

	Server delve.Config
	Args   []string // the program, then its arguments

	Options core.Options
	Types   []string // folders of .cmi and .cmt files
}

// A Debugger is a Delve client that knows OCaml. Halt and Release may be called
// from any goroutine; the other methods are for one at a time.
type Debugger struct {
	*rpc2.RPCClient
	// OnTrace, if set, hears of the tracepoints that a step passes.
	OnTrace func(*api.DebuggerState)
	// Substitute, if set, applies the user's rules for the paths of sources.
	Substitute func(path string) string

	config   Config
	attached bool
	local    bool // the process can be read without the server
	dead     bool // the target is a core

	stop    *Stop             // the latest, which is stale once the process has run
	sources map[string]string // where each file was found, or "" if nowhere

	breakpoints []*breakpoint
	lastID      int
	hits        map[int]*hit        // why each thread stopped, by its id
	standing    map[int]*breakpoint // the one that each thread is at
	returns     []tracedCall
	planted     []uint64            // the addresses at which the server holds our breakpoints
	watched     []server.Watchpoint // likewise

	followed      *watch      // the closure that a step waits for, or nil
	compaction    *compaction // nil unless one is in progress
	signalHandler core.Addr   // that we have given the process, or 0
	signalReturn  core.Addr
	canWatch      bool // the server is ours
	sawFault      bool
	hasGo         func() bool // the program has Go code

	running          sync.Mutex                 // held while the process runs
	current          atomic.Pointer[runCommand] // nil while it is stopped
	released, ending atomic.Bool
}

var _ service.Client = (*Debugger)(nil)

// Start returns a debugger whose target is stopped.
func Start(ctx context.Context, c Config) (*Debugger, error) {
	d := &Debugger{config: c, sources: map[string]string{}, standing: map[int]*breakpoint{}}
	d.hasGo = sync.OnceValue(d.findGo)
	connect := d.serve
	if c.Addr != "" {
		connect = d.dial
	}
	conn, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	d.RPCClient = rpc2.NewClientFromConn(conn)
	if err := d.takeOver(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Debugger) dial(ctx context.Context) (net.Conn, error) {
	conn, err := endpoint.Dial(ctx, d.config.Addr)
	if err != nil {
		return nil, fmt.Errorf("%w; start a server with: camlscope dlv exec --headless --listen %s PROGRAM", err, d.config.Addr)
	}
	return conn, nil
}

func (d *Debugger) serve(ctx context.Context) (net.Conn, error) {
	if d.config.Server.CoreFile != "" {
		var err error
		d.stop, err = d.config.OpenCore(ctx)
		if err != nil {
			return nil, err
		}
		d.config.Args = []string{cmp.Or(d.config.executable(), d.stop.Process.Executable().Path)}
	}
	s, err := server.New(d.config.Server, d.config.Args, false)
	if err != nil && d.stop != nil {
		err = fmt.Errorf("%w; Delve needs an uncompressed core and its executable, but `camlscope shell` can open this one", err)
	}
	if err != nil {
		return nil, errors.Join(err, d.stop.Close())
	}
	s.SetFilter(d.filter)
	return s.Connect(), nil
}

// takeOver learns what the server holds, and stops it if it is running.
func (d *Debugger) takeOver() error {
	state, err := d.GetStateNonBlocking()
	if err != nil {
		return fmt.Errorf("the Delve server has no target to debug: %w", err)
	}
	if state.Running {
		if _, err := d.RPCClient.Halt(); err != nil {
			return err
		}
		if err := d.afterHalt(); err != nil {
			return err
		}
	}
	_, _ = d.RPCClient.ClearBreakpointByName(server.Planted) // it is there only if a client was lost
	d.canWatch = d.watch(nil) == nil
	d.attached = d.RPCClient.AttachedToExistingProcess()
	d.dead = d.GetVersion().Backend == "core"
	d.local = !d.dead && (d.config.Addr == "" || d.onThisMachine())
	if d.dead {
		return d.selectFaultingThread()
	}
	return d.runToEntry()
}

func (d *Debugger) selectFaultingThread() error {
	if d.stop == nil || len(d.stop.Process.Threads()) == 0 {
		return nil
	}
	_, err := d.RPCClient.SwitchThread(d.stop.Process.Threads()[0].ID)
	return err
}

// IsLocal reports whether the target is a process on this machine.
func (d *Debugger) IsLocal() bool { return d.local }

// Dead reports whether the target is a core, which cannot run.
func (d *Debugger) Dead() bool { return d.dead }

// AttachedToExistingProcess is always false, so that the terminal does not
// offer to kill a process that it did not start.
func (d *Debugger) AttachedToExistingProcess() bool { return false }

// Detach ends the session. An attached process runs on, whatever kill says.
func (d *Debugger) Detach(kill bool) error { return d.End(kill && !d.attached) }

// End ends the session and the server, and kills even an attached process if told to.
func (d *Debugger) End(kill bool) error {
	return d.leave(func() error { return d.RPCClient.Detach(kill) })
}

// Disconnect leaves the server running.
func (d *Debugger) Disconnect(resume bool) error {
	// The terminal disconnects from a running process to "leave it running".
	resume = resume || d.current.Load() != nil
	return d.leave(func() error { return d.RPCClient.Disconnect(resume) })
}

// Release lets go of the target, unless that is done. A process that was
// attached to runs on. One that was started ends with its server, which
// outlives this client only if it accepts others.
func (d *Debugger) Release() error {
	return d.leave(func() error {
		if d.IsMulticlient() {
			return d.RPCClient.Disconnect(d.attached)
		}
		return d.RPCClient.Detach(!d.attached)
	})
}

// Leave lets go of the target, which runs on even if it was started.
func (d *Debugger) Leave() error {
	return d.leave(func() error {
		if d.IsMulticlient() {
			return d.RPCClient.Disconnect(true)
		}
		if d.RPCClient.CallAPI("Leave", struct{}{}, &struct{}{}) == nil {
			return nil
		}
		return d.RPCClient.Detach(false) // the most that another server can do
	})
}

func (d *Debugger) leave(how func() error) error {
	if d.released.Swap(true) {
		return nil
	}
	d.interrupt()
	d.running.Lock()
	defer d.running.Unlock()
	return how()
}

// Close is Release, and frees the view of the target's memory.
func (d *Debugger) Close() error { return errors.Join(d.Release(), d.stop.Close()) }
