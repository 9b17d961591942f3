package server

import (
	"errors"

	"github.com/go-delve/delve/pkg/proc/linutil"
	"github.com/go-delve/delve/pkg/version"
	delveservice "github.com/go-delve/delve/service"
	"github.com/go-delve/delve/service/api"
	"github.com/go-delve/delve/service/rpc2"
)

// A service is the API as one client sees it: each exported method is a request.
type service struct {
	*rpc2.RPCServer
	server *Server

	planted  bool // the process holds this client's breakpoint called Planted
	detached bool
}

func (s *Server) newService() *service { return &service{RPCServer: s.methods, server: s} }

const apiVersion = 2

func (s *service) GetVersion(_ api.GetVersionIn, out *api.GetVersionOut) error {
	out.DelveVersion, out.APIVersion = version.DelveVersion.String(), apiVersion
	return s.server.debugger.GetVersion(out)
}

func (s *service) SetApiVersion(in api.SetAPIVersionIn, _ *api.SetAPIVersionOut) error { //nolint:revive // the request's name
	if in.APIVersion != apiVersion {
		return errors.New("only version 2 of the API is served")
	}
	return nil
}

func (s *service) CreateBreakpoint(in rpc2.CreateBreakpointIn, out *rpc2.CreateBreakpointOut) error {
	err := s.RPCServer.CreateBreakpoint(in, out)
	if err == nil && in.Breakpoint.Name == Planted {
		s.planted = true
		s.server.attachFilter(out.Breakpoint.ID)
	}
	return err
}

func (s *service) ClearBreakpoint(in rpc2.ClearBreakpointIn, out *rpc2.ClearBreakpointOut) error {
	s.planted = s.planted && in.Name != Planted
	return s.RPCServer.ClearBreakpoint(in, out)
}

func (s *service) Detach(in rpc2.DetachIn, out *rpc2.DetachOut) error {
	s.detached = true
	return s.RPCServer.Detach(in, out)
}

// Leave is Detach, except that a process that was started runs on. Delve would kill that.
func (s *service) Leave(struct{}, *struct{}) error {
	group, unlock := s.server.debugger.LockTargetGroup()
	defer unlock()
	s.detached = true
	if alive, _ := group.Valid(); !alive {
		return nil
	}
	return group.Detach(false)
}

// Command runs the target. At each stop Delve reads the list of shared
// libraries, through the thread that caused the previous stop. If that has ended
// since, which a thread of Go hardly does, Delve can never stop the process
// again. So the list is hidden while the process runs, and read afterwards.
func (s *service) Command(in api.DebuggerCommand, reply delveservice.RPCCallback) {
	switch in.Name {
	case api.Halt, api.SwitchThread, api.SwitchGoroutine, api.StepInstruction:
		s.RPCServer.Command(in, reply)
	default:
		s.RPCServer.Command(in, hookedReply{reply, s.server.hideLibraries()})
	}
}

// hideLibraries leaves a Go program alone, since its plugins must be seen as they load.
func (s *Server) hideLibraries() (restore func()) {
	group, unlock := s.debugger.LockTargetGroup()
	defer unlock()
	target := group.Selected
	if len(target.BinInfo().LookupFunc()["runtime.main"]) > 0 {
		return func() {}
	}
	dynamic := &target.BinInfo().ElfDynamicSection
	addr := dynamic.Addr
	dynamic.Addr = 0
	return func() {
		_, unlock := s.debugger.LockTargetGroup()
		defer unlock()
		dynamic.Addr = max(dynamic.Addr, addr) // another client may have hidden it first
		if alive, _ := target.Valid(); alive {
			_ = linutil.ElfUpdateSharedObjects(target) // Delve then knows fewer C symbols
		}
	}
}

// A hookedReply is a reply with something to do before it is sent.
type hookedReply struct {
	delveservice.RPCCallback
	first func()
}

func (p hookedReply) Return(out any, err error) {
	p.first()
	p.RPCCallback.Return(out, err)
}
