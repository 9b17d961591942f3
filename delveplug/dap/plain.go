package dap

import (
	"errors"
	"io"
	"os/exec"
	"syscall"

	protocol "github.com/google/go-dap"

	"github.com/camlscope/camlscope/delveplug/internal/debugger"
)

// preparePlain readies a program to run without a debugger. It starts when the editor has sent its configuration.
func (s *session) preparePlain(c debugger.Config) error {
	cmd := exec.Command(c.Args[0], c.Args[1:]...) //nolint:noctx // the editor may let it outlive the session
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Server.WorkingDir, c.Server.Stdout.File, c.Server.Stderr.File
	if _, err := exec.LookPath(cmd.Path); err != nil {
		return err
	}
	s.plain = cmd
	return nil
}

// dispatchPlain answers the requests about such a program. It takes breakpoints, and sets none.
func (s *session) dispatchPlain(request protocol.RequestMessage) (response, error) {
	unset := func(n int) []protocol.Breakpoint {
		list := make([]protocol.Breakpoint, n)
		for i := range list {
			list[i].Message = errNoDebug.Error()
		}
		return list
	}
	switch r := request.(type) {
	case *protocol.ConfigurationDoneRequest:
		return s.startPlain()
	case *protocol.SetBreakpointsRequest:
		return response{message: &protocol.SetBreakpointsResponse{Body: protocol.SetBreakpointsResponseBody{Breakpoints: unset(len(r.Arguments.Breakpoints))}}}, nil
	case *protocol.SetFunctionBreakpointsRequest:
		return response{message: &protocol.SetFunctionBreakpointsResponse{Body: protocol.SetFunctionBreakpointsResponseBody{Breakpoints: unset(len(r.Arguments.Breakpoints))}}}, nil
	case *protocol.SetDataBreakpointsRequest:
		return response{message: &protocol.SetDataBreakpointsResponse{Body: protocol.SetDataBreakpointsResponseBody{Breakpoints: unset(len(r.Arguments.Breakpoints))}}}, nil
	case *protocol.SetExceptionBreakpointsRequest:
		return response{}, nil
	}
	return response{}, errNoDebug
}

var errNoDebug = errors.New("the program runs without debugging")

func (s *session) startPlain() (response, error) {
	cmd := s.plain
	if err := cmd.Start(); err != nil {
		return response{}, err
	}
	for _, output := range []io.Writer{cmd.Stdout, cmd.Stderr} {
		_ = output.(io.Closer).Close() // the program has its own copy
	}
	return response{then: func() {
		go func() {
			_ = cmd.Wait() // the status says how it ended
			status := cmd.ProcessState.ExitCode()
			if how, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && how.Signaled() {
				status = -int(how.Signal())
			}
			s.announceExit(status)
		}()
	}}, nil
}

func (s *session) endPlain(kill bool) {
	switch cmd := s.plain; {
	case cmd.Process == nil:
	case kill:
		_ = cmd.Process.Kill() // it may have ended
	default:
		if err := s.handOverOutput(); err != nil {
			s.output("important", err.Error()+"\n")
		}
	}
	s.plain = nil
}
