// Package dap lets an editor debug OCaml programs through the Debug Adapter
// Protocol. Delve's own adapter cannot, since it knows only goroutines.
package dap

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	protocol "github.com/google/go-dap"

	"github.com/camlscope/camlscope/delveplug"
	"github.com/camlscope/camlscope/delveplug/internal/debugger"
)

// Serve holds one session with an editor, until that disconnects, its input
// ends or ctx is done. Then a process that was launched is killed, and one that
// was attached to runs on. The editor names the target; of c, only Options,
// Types and Commands are used.
func Serve(ctx context.Context, in io.Reader, out io.Writer, c delveplug.Config) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &session{ctx: ctx, config: c, out: out, firstLine: 1, firstColumn: 1, breakpoints: map[string][]int{}, watches: map[string]int{}}
	s.config.Options.Observer.Note = func(text string) { s.output("console", "note: "+text+"\n") }
	s.config.Options.Observer.Progress = nil
	err := s.serve(read(ctx, in))
	if s.plain != nil {
		s.endPlain(true)
	}
	if s.debugger != nil {
		s.halt()
		err = errors.Join(err, s.debugger.Close())
	}
	for _, pipe := range s.pipes {
		_ = pipe.Close() // it was only read
	}
	return err
}

// A session is for the goroutine that serves it, but anything may send.
type session struct {
	ctx    context.Context
	config delveplug.Config

	sending sync.Mutex
	out     io.Writer
	seq     int

	firstLine, firstColumn int  // what the editor calls the first of each
	usesURIs               bool // in place of paths
	over                   bool

	debugger    *debugger.Debugger // nil until launch or attach
	plain       *exec.Cmd          // in its place, a program that was launched with noDebug
	stopOnEntry bool
	outputs     sync.WaitGroup // copy the program's output
	pipes       []*os.File     // that it comes through
	running     <-chan outcome // of the command in progress; nil while the process is stopped
	pid         int
	threads     []int // their ids, in order

	breakpoints map[string][]int // ids, by the request that set them
	watches     map[string]int   // ids, by the editor's for the data
	logs        sync.Map         // each logpoint's message, by id

	// What the editor has been given numbers for, until the process runs.
	frames     []frame
	containers []container
	fields     []watchable
}

// incoming is a message from the editor, or why there is none.
type incoming struct {
	message protocol.Message
	err     error
}

// A disconnectRequest tells false from absent, which the protocol's decoder does not.
type disconnectRequest struct {
	protocol.Request
	Arguments struct {
		TerminateDebuggee *bool `json:"terminateDebuggee"`
	} `json:"arguments"`
}

func read(ctx context.Context, in io.Reader) <-chan incoming {
	messages := make(chan incoming)
	go func() {
		for r := bufio.NewReader(in); ; {
			message, err := readMessage(r)
			select {
			case messages <- incoming{message, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return messages
}

func readMessage(r *bufio.Reader) (protocol.Message, error) {
	content, err := protocol.ReadBaseMessage(r)
	if err != nil {
		return nil, err
	}
	message, err := protocol.DecodeProtocolMessage(content)
	if err != nil {
		return message, err
	}
	switch request := message.(type) {
	case *protocol.InitializeRequest:
		// These are the protocol's defaults, which the decoder does not know.
		request.Arguments.LinesStartAt1, request.Arguments.ColumnsStartAt1 = true, true
		err = json.Unmarshal(content, request)
	case *protocol.DisconnectRequest:
		message = &disconnectRequest{}
		err = json.Unmarshal(content, message)
	}
	return message, err
}

func (s *session) serve(messages <-chan incoming) error {
	ticker := time.NewTicker(threadPoll)
	defer ticker.Stop()
	for !s.over {
		var poll <-chan time.Time
		if s.running != nil {
			poll = ticker.C
		}
		select {
		case <-s.ctx.Done():
			return nil
		case o := <-s.running:
			s.announce(o)
		case <-poll:
			s.pollThreads()
		case in := <-messages:
			var unknown *protocol.DecodeProtocolMessageFieldError
			switch request, isRequest := in.message.(protocol.RequestMessage); {
			case errors.As(in.err, &unknown):
				s.reply(&protocol.Request{ProtocolMessage: protocol.ProtocolMessage{Seq: unknown.Seq}, Command: unknown.FieldValue}, nil, in.err)
			case errors.Is(in.err, io.EOF), errors.Is(in.err, io.ErrUnexpectedEOF):
				return nil
			case in.err != nil && !isRequest:
				return fmt.Errorf("reading from the editor: %w", in.err)
			case in.err != nil:
				s.reply(request.GetRequest(), nil, in.err)
			case isRequest:
				s.handle(request)
			}
		}
	}
	return nil
}

// A response is the answer to a request, and what to do once that is sent.
type response struct {
	message protocol.ResponseMessage // nil if it has no body
	then    func()
}

func (s *session) handle(request protocol.RequestMessage) {
	r, err := s.dispatch(request)
	s.reply(request.GetRequest(), r.message, err)
	if r.then != nil {
		r.then()
	}
}

// dispatch answers the requests that can come at any time.
func (s *session) dispatch(request protocol.RequestMessage) (response, error) {
	switch r := request.(type) {
	case *protocol.InitializeRequest:
		return s.initialize(r.Arguments), nil
	case *protocol.LaunchRequest:
		return s.start(r.Arguments, false)
	case *protocol.AttachRequest:
		return s.start(r.Arguments, true)
	case *disconnectRequest:
		return s.disconnect(r.Arguments.TerminateDebuggee)
	case *protocol.ThreadsRequest:
		return s.listThreads(), nil
	}
	if s.plain != nil {
		return s.dispatchPlain(request)
	}
	if s.debugger == nil {
		return response{}, errors.New("there is no program yet: launch or attach first")
	}
	switch r := request.(type) {
	case *protocol.PauseRequest:
		return response{then: s.pause}, nil
	case *protocol.SetBreakpointsRequest:
		return s.whileStopped(func() protocol.ResponseMessage { return s.setLineBreakpoints(r.Arguments) }), nil
	case *protocol.SetFunctionBreakpointsRequest:
		return s.whileStopped(func() protocol.ResponseMessage { return s.setFunctionBreakpoints(r.Arguments) }), nil
	case *protocol.SetExceptionBreakpointsRequest:
		return s.whileStopped(func() protocol.ResponseMessage { return s.setExceptionBreakpoints(r.Arguments) }), nil
	case *protocol.SetDataBreakpointsRequest:
		return s.whileStopped(func() protocol.ResponseMessage { return s.setDataBreakpoints(r.Arguments) }), nil
	}
	if s.running != nil {
		return response{}, errors.New("the program is running: pause it first")
	}
	return s.dispatchStopped(request)
}

func (s *session) dispatchStopped(request protocol.RequestMessage) (response, error) {
	switch r := request.(type) {
	case *protocol.ConfigurationDoneRequest:
		return response{then: s.begin}, nil
	case *protocol.ContinueRequest:
		return s.resume()
	case *protocol.NextRequest:
		return s.step(r.Arguments.ThreadId, r.Arguments.Granularity, s.debugger.Next, true)
	case *protocol.StepInRequest:
		return s.step(r.Arguments.ThreadId, r.Arguments.Granularity, s.debugger.Step, false)
	case *protocol.StepOutRequest:
		return s.step(r.Arguments.ThreadId, "", s.debugger.StepOut, false)
	case *protocol.StackTraceRequest:
		return s.stackTrace(r.Arguments)
	case *protocol.ScopesRequest:
		return s.scopes(r.Arguments)
	case *protocol.VariablesRequest:
		return s.variables(r.Arguments)
	case *protocol.EvaluateRequest:
		return s.evaluate(r.Arguments)
	case *protocol.DataBreakpointInfoRequest:
		return s.dataBreakpointInfo(r.Arguments)
	case *protocol.ExceptionInfoRequest:
		return s.exceptionInfo(r.Arguments)
	}
	return response{}, fmt.Errorf("camlscope does not support the request %s", request.GetRequest().Command)
}

func (s *session) reply(request *protocol.Request, message protocol.ResponseMessage, err error) {
	switch {
	case err != nil:
		// The format has variables in braces, and so do OCaml's records.
		body := &protocol.ErrorMessage{Id: 1, Format: "{reason}", Variables: map[string]string{"reason": err.Error()}}
		body.ShowUser = request.Command == "launch" || request.Command == "attach"
		message = &protocol.ErrorResponse{Response: protocol.Response{Message: err.Error()}, Body: protocol.ErrorResponseBody{Error: body}}
	case message == nil:
		message = &protocol.Response{}
	}
	r := message.GetResponse()
	r.Type, r.RequestSeq, r.Command, r.Success = "response", request.Seq, request.Command, err == nil
	s.send(&r.ProtocolMessage, message)
}

func (s *session) event(name string, message protocol.EventMessage) {
	e := message.GetEvent()
	e.Type, e.Event = "event", name
	s.send(&e.ProtocolMessage, message)
}

func (s *session) send(header *protocol.ProtocolMessage, message protocol.Message) {
	s.sending.Lock()
	defer s.sending.Unlock()
	s.seq++
	header.Seq = s.seq
	_ = protocol.WriteProtocolMessage(s.out, message) // if the editor has gone, its input ends too
}

func (s *session) output(category, text string) {
	s.event("output", &protocol.OutputEvent{Body: protocol.OutputEventBody{Category: category, Output: text}})
}
