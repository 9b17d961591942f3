package dap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-delve/delve/service/api"
	protocol "github.com/google/go-dap"

	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/delveplug/internal/debugger"
)

// An outcome is how a command ended.
type outcome struct {
	state  *api.DebuggerState
	err    error
	reason string // for the stop, if nothing else causes it
}

// The reasons for a stop that no breakpoint caused.
const paused, stepped = "pause", "step"

func (s *session) move(reason string, command func() (*api.DebuggerState, error)) {
	done := make(chan outcome, 1)
	s.running, s.frames, s.containers, s.fields = done, nil, nil, nil
	go func() {
		state, err := command()
		done <- outcome{state, err, reason}
	}()
}

// begin is called when the editor has set its breakpoints.
func (s *session) begin() {
	if !s.stopOnEntry && !s.debugger.Dead() {
		s.move(paused, s.runOn)
		return
	}
	state, err := s.debugger.GetState()
	s.announce(outcome{state, err, "entry"})
}

func (s *session) runOn() (*api.DebuggerState, error) {
	var last *api.DebuggerState
	for last = range s.debugger.Continue() {
		s.log(last)
	}
	if last.Exited {
		return last, nil
	}
	return last, last.Err
}

var errCore = errors.New("a core cannot run")

func (s *session) resume() (response, error) {
	if s.debugger.Dead() {
		return response{}, errCore
	}
	body := protocol.ContinueResponseBody{AllThreadsContinued: true}
	return response{&protocol.ContinueResponse{Body: body}, func() { s.move(paused, s.runOn) }}, nil
}

func (s *session) step(thread int, granularity protocol.SteppingGranularity, command func() (*api.DebuggerState, error), overCalls bool) (response, error) {
	if s.debugger.Dead() {
		return response{}, errCore
	}
	if granularity == "instruction" {
		command = func() (*api.DebuggerState, error) { return s.debugger.StepInstruction(overCalls) }
	}
	if _, err := s.debugger.SwitchThread(thread); err != nil {
		return response{}, err
	}
	return response{then: func() { s.move(stepped, command) }}, nil
}

// halt ends the command in progress, if there is one, and returns how it ended.
func (s *session) halt() (o outcome, wasRunning bool) {
	for s.running != nil {
		_, _ = s.debugger.Halt() // the command reports what went wrong
		select {
		case o = <-s.running:
			s.running, wasRunning = nil, true
		case <-time.After(10 * time.Millisecond): // it had not started yet
		}
	}
	return o, wasRunning
}

func (s *session) pause() {
	if o, ok := s.halt(); ok {
		o.reason = paused
		s.announce(o)
	}
}

// whileStopped does what needs a stopped process, and then lets a running one run on.
func (s *session) whileStopped(do func() protocol.ResponseMessage) response {
	o, wasRunning := s.halt()
	return response{do(), func() {
		switch {
		case !wasRunning:
		case o.err == nil && !o.state.Exited && o.reason == paused && !stopsAtBreakpoint(o.state):
			s.move(paused, s.runOn)
		default:
			s.announce(o)
		}
	}}
}

func stopsAtBreakpoint(state *api.DebuggerState) bool {
	return slices.ContainsFunc(state.Threads, func(th *api.Thread) bool { return th.Breakpoint != nil && !th.Breakpoint.Tracepoint })
}

// announce tells the editor that the process has stopped or ended.
func (s *session) announce(o outcome) {
	s.running = nil
	if o.err != nil {
		s.output("important", o.err.Error()+"\n")
		o.state, o.err = s.debugger.GetState()
		if o.err != nil {
			s.event("terminated", &protocol.TerminatedEvent{})
			return
		}
	}
	if o.state.Exited {
		s.threads = nil
		s.announceExit(o.state.ExitStatus)
		return
	}
	s.setThreads(threadIDs(o.state))
	th := o.state.CurrentThread
	body := protocol.StoppedEventBody{Reason: o.reason, ThreadId: th.ID, AllThreadsStopped: true}
	if b := th.Breakpoint; b != nil {
		body.Reason, body.HitBreakpointIds = "breakpoint", []int{b.ID}
		if slices.Contains(s.breakpoints[functionsKey], b.ID) {
			body.Reason = "function breakpoint"
		}
	}
	switch event := s.debugger.Event(th.ID); event.Kind {
	case "exception", "signal":
		body.Reason, body.Text = "exception", value.Summary(event.Value, summaryBytes)
	case "new":
		body.Reason = "data breakpoint"
		body.Text = fmt.Sprintf("%s: %s, was %s", th.Breakpoint.WatchExpr, value.Summary(event.Value, summaryBytes), value.Summary(event.Old, summaryBytes))
		s.output("console", body.Text+", by "+debugger.DescribeFrame(event.Writer)+"\n")
	case "error":
		s.output("important", event.Value.Text+"\n")
	}
	s.event("stopped", &protocol.StoppedEvent{Body: body})
}

func (s *session) announceExit(status int) {
	// The program's last words come first, unless a child of it keeps its output open.
	drained := make(chan struct{})
	go func() {
		s.outputs.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(time.Second):
	}
	if status < 0 { // a signal, which a shell would report so
		status = 128 - status
	}
	s.event("exited", &protocol.ExitedEvent{Body: protocol.ExitedEventBody{ExitCode: status}})
	s.event("terminated", &protocol.TerminatedEvent{})
}

func (s *session) exceptionInfo(args protocol.ExceptionInfoArguments) (response, error) {
	event := s.debugger.Event(args.ThreadId)
	if event.Kind != "exception" && event.Kind != "signal" {
		return response{}, fmt.Errorf("thread %d is not stopped at an exception", args.ThreadId)
	}
	body := protocol.ExceptionInfoResponseBody{ExceptionId: cmp.Or(event.Value.Name, event.Kind), Description: event.Value.String(), BreakMode: "always"}
	if event.IsUncaught || event.Kind == "signal" {
		body.BreakMode = "unhandled"
	}
	if len(event.Origin) > 0 {
		body.Details = &protocol.ExceptionDetails{}
		for _, f := range event.Origin {
			body.Details.StackTrace += debugger.DescribeFrame(f) + "\n"
		}
	}
	return response{message: &protocol.ExceptionInfoResponse{Body: body}}, nil
}
