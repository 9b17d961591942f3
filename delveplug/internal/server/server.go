// Package server serves Delve's JSON-RPC API for one target. It stands in for
// Delve's own server, which keeps its debugger out of reach, and with it the
// means to survive the end of a thread: see [service.Command].
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"

	delveservice "github.com/go-delve/delve/service"
	"github.com/go-delve/delve/service/api"
	delve "github.com/go-delve/delve/service/debugger"
	"github.com/go-delve/delve/service/rpc2"
)

// Planted names the one breakpoint that holds the addresses of all the OCaml
// breakpoints of a client. It means nothing once that client has gone.
const Planted = "camlscope"

// A Server holds a target.
type Server struct {
	debugger *delve.Debugger
	methods  *rpc2.RPCServer
	shared   bool
	filter   Filter

	detached context.Context // done when a client has let go of the target
	detach   context.CancelFunc
}

// New starts a program, or attaches to one, or opens a core, as c says. A
// shared server takes any number of clients, and outlives them.
func New(c delve.Config, args []string, shared bool) (*Server, error) {
	if c.WorkingDir != "" { // or else the program is blamed
		if _, err := os.Stat(c.WorkingDir); err != nil {
			return nil, fmt.Errorf("the working folder: %w", err)
		}
	}
	debugger, err := delve.New(&c, args)
	if err != nil && strings.HasSuffix(err.Error(), api.ErrNotExecutable.Error()) {
		return nil, fmt.Errorf("%w: Delve runs native executables, and neither scripts nor bytecode", err)
	}
	if err != nil {
		return nil, err
	}
	s := &Server{debugger: debugger, shared: shared}
	s.methods = rpc2.NewServer(&delveservice.Config{Debugger: c, AcceptMulti: shared}, debugger)
	s.detached, s.detach = context.WithCancel(context.Background())
	return s, nil
}

// Connect returns a connection to s for a client within this process.
func (s *Server) Connect() net.Conn {
	ours, theirs := net.Pipe()
	go s.serve(ours)
	return theirs
}

// Serve takes clients until one ends the session or ctx is done. Then a process
// that was started is killed, and one that was attached to runs on.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.detached, cancel)()
	var clients sync.WaitGroup
	err := s.accept(ctx, listener, &clients)
	cancel()
	s.halt() // a request may be waiting for that
	clients.Wait()
	if s.detached.Err() != nil {
		return err
	}
	s.halt()
	return errors.Join(err, s.debugger.Detach(false)) // Delve kills what it started
}

// accept returns when no further client is wanted.
func (s *Server) accept(ctx context.Context, listener net.Listener, clients *sync.WaitGroup) error {
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })() // which ends Accept
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		serve := func() {
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })() // which ends its reads
			s.serve(conn)
		}
		if !s.shared {
			_ = listener.Close() // so that a second client is refused
			serve()
			return nil
		}
		clients.Go(serve)
	}
}

// Resume lets the target run, with no client waiting for it.
func (s *Server) Resume() {
	c := newCall(nil, func(any, error) {})
	go s.newService().Command(api.DebuggerCommand{Name: api.Continue}, c)
	<-c.SetupDoneChan()
}

// halt stops the target if it is running.
func (s *Server) halt() {
	if !s.debugger.IsRunning() {
		return
	}
	for _, name := range append([]string{api.Halt}, AfterHalt()...) {
		_, _ = s.debugger.Command(&api.DebuggerCommand{Name: name}, nil, nil, nil) // it fails only if the process has ended
	}
}

// AfterHalt returns the commands that must follow a halt. A halt is a SIGTRAP.
// If the process stops for another reason first, the signal stays pending, and
// would end the next run early or kill the process once it is detached. A second
// halt makes sure that exactly one is pending, and a step then ends at that
// signal, before any instruction.
func AfterHalt() []string { return []string{api.Halt, api.StepInstruction} }

// forgetClient is for one that was lost while the process ran with its breakpoints.
func (s *Server) forgetClient() {
	s.halt()
	if b := s.debugger.FindBreakpointByName(Planted); b != nil {
		_, _ = s.debugger.ClearBreakpoint(b) // it fails only if the process has ended
	}
	_ = s.watch(nil) // likewise
	s.Resume()
}
