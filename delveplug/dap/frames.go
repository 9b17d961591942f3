package dap

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-delve/delve/service/api"
	protocol "github.com/google/go-dap"

	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/delveplug"
	"github.com/camlscope/camlscope/delveplug/internal/debugger"
	"github.com/camlscope/camlscope/internal/debuginfo"
)

// A frame is one that the editor has a number for.
type frame struct{ thread, n int }

// sourceOf returns nil for a file that the editor could not open.
func (s *session) sourceOf(path string) *protocol.Source {
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	source := &protocol.Source{Name: filepath.Base(path), Path: path}
	if s.usesURIs {
		source.Path = (&url.URL{Scheme: "file", Path: path}).String()
	}
	return source
}

// pathOf returns the file that the editor means.
func (s *session) pathOf(source protocol.Source) string {
	if uri, err := url.Parse(source.Path); s.usesURIs && err == nil && uri.Scheme == "file" {
		return uri.Path
	}
	return source.Path
}

func (s *session) stackTrace(args protocol.StackTraceArguments) (response, error) {
	const most = 10_000 // for an editor that asks for all of a stack that has overflowed
	if _, err := s.debugger.SwitchThread(args.ThreadId); err != nil {
		return response{}, err
	}
	start, levels := max(args.StartFrame, 0), args.Levels
	if levels <= 0 || levels > most {
		levels = most
	}
	// The total is exact up to a depth that is quick to walk. Past that, it tells the editor to offer more.
	const counted = 1000
	all, err := s.debugger.Stacktrace(-1, max(start+levels, counted), 0, 0, nil)
	if err != nil {
		return response{}, err
	}
	frames := all[min(start, len(all)):min(start+levels, len(all))]
	body := protocol.StackTraceResponseBody{StackFrames: []protocol.StackFrame{}, TotalFrames: len(all)}
	for i, f := range frames {
		s.frames = append(s.frames, frame{args.ThreadId, start + i})
		body.StackFrames = append(body.StackFrames, s.stackFrame(len(s.frames), f))
	}
	return response{message: &protocol.StackTraceResponse{Body: body}}, nil
}

func (s *session) stackFrame(id int, f api.Stackframe) protocol.StackFrame {
	if f.Err != "" {
		return protocol.StackFrame{Id: id, Name: f.Err, PresentationHint: "label"}
	}
	out := protocol.StackFrame{Id: id, Name: f.Function.Name(), Source: s.sourceOf(f.File), InstructionPointerReference: fmt.Sprintf("%#x", f.PC)}
	if out.Source != nil {
		out.Line, out.Column = f.Line-1+s.firstLine, s.firstColumn
		return out
	}
	out.PresentationHint = "subtle"
	if f.Line > 0 {
		out.Name += fmt.Sprintf(" (%s:%d)", filepath.Base(f.File), f.Line)
	}
	return out
}

// frame returns the frame with an id. Without one, it is the top frame of the selected thread.
func (s *session) frame(id int) (frame, error) {
	if id > 0 && id <= len(s.frames) {
		return s.frames[id-1], nil
	}
	if id != 0 {
		return frame{}, fmt.Errorf("there is no frame %d at this stop", id)
	}
	state, err := s.debugger.GetState()
	if err != nil {
		return frame{}, err
	}
	return frame{thread: state.CurrentThread.ID}, nil
}

func (s *session) scopes(args protocol.ScopesArguments) (response, error) {
	f, err := s.frame(args.FrameId)
	if err != nil {
		return response{}, err
	}
	scope := func(name, hint string, list func() ([]debuginfo.Variable, error)) protocol.Scope {
		return protocol.Scope{Name: name, PresentationHint: hint, VariablesReference: s.refer(s.named(f, list), origin{frame: f})}
	}
	scopes := []protocol.Scope{
		scope("Arguments", "arguments", func() ([]debuginfo.Variable, error) { return s.debugger.Arguments(f.thread, f.n), nil }),
		scope("Locals", "locals", func() ([]debuginfo.Variable, error) { return s.locals(f), nil }),
	}
	if stop, err := s.debugger.Stop(); err == nil && stop.Target != nil {
		if ours, err := s.debugger.Frame(f.thread, f.n); err == nil && ours.Unit() != "" {
			scopes = append(scopes, scope("Globals", "", func() ([]debuginfo.Variable, error) { return globals(stop.Target, ours.Unit()) }))
		}
		all := scope("Modules", "", func() ([]debuginfo.Variable, error) { return modules(stop), nil })
		all.Expensive = true
		scopes = append(scopes, all)
	}
	return response{message: &protocol.ScopesResponse{Body: protocol.ScopesResponseBody{Scopes: scopes}}}, nil
}

// locals puts first the exception that a top frame raises, or the result that it has been given.
func (s *session) locals(f frame) []debuginfo.Variable {
	list := s.debugger.Locals(f.thread, f.n)
	if event := s.debugger.Event(f.thread); f.n == 0 && event.Kind != "" {
		return append([]debuginfo.Variable{{Name: "(" + event.Kind + ")", Value: event.Value}}, list...)
	}
	return list
}

// globals returns the top-level values of a unit.
func globals(t *decode.Target, unit string) ([]debuginfo.Variable, error) {
	all, err := t.Globals(func(name string) bool { return name == unit })
	var list []debuginfo.Variable
	for _, g := range all {
		list = append(list, debuginfo.Variable{Name: g.Path, Type: g.Type, Value: g.Value})
	}
	return list, err
}

// modules returns every unit.
func modules(stop *debugger.Stop) (list []debuginfo.Variable) {
	for _, name := range stop.Target.Complete("") {
		if v, err := stop.Program.Evaluate(name, value.Options{}); err == nil {
			list = append(list, v)
		}
	}
	return list
}

func (s *session) evaluate(args protocol.EvaluateArguments) (response, error) {
	f, err := s.frame(args.FrameId)
	if err != nil {
		return response{}, err
	}
	expr := strings.TrimSpace(args.Expression)
	if word, line, _ := strings.Cut(expr, " "); word == "ocaml" && args.Context != "hover" {
		return s.command(f, line)
	}
	v, err := s.debugger.Expression(f.thread, f.n, expr)
	if err != nil {
		return response{}, err
	}
	shown := s.variable(expr, origin{f, expr}, v.Type, v.Value)
	if args.Context == "repl" || args.Context == "clipboard" {
		shown.Value = v.Value.String()
	}
	if args.Context != "clipboard" {
		shown.Value += debugger.Caveat(v)
	}
	return response{message: &protocol.EvaluateResponse{Body: protocol.EvaluateResponseBody{
		Result: shown.Value, Type: shown.Type, VariablesReference: shown.VariablesReference,
		NamedVariables: shown.NamedVariables, IndexedVariables: shown.IndexedVariables,
	}}}, nil
}

// command runs a line that follows the word ocaml in the console.
func (s *session) command(f frame, line string) (response, error) {
	stop, err := s.debugger.Select(f.thread, f.n)
	if err != nil {
		return response{}, err
	}
	var out boundedText
	at := delveplug.Stop{Process: stop.Process, Target: stop.Target, Thread: f.thread}
	if err := s.config.Commands.Run(s.ctx, at, line, &out, outputWriter{s, "console"}); err != nil {
		return response{}, err
	}
	return response{message: &protocol.EvaluateResponse{Body: protocol.EvaluateResponseBody{Result: strings.TrimSuffix(out.text.String(), "\n")}}}, nil
}

// A boundedText refuses to grow past what an editor's console can take.
type boundedText struct{ text bytes.Buffer }

func (t *boundedText) Write(b []byte) (int, error) {
	if t.text.Len()+len(b) > 1<<20 {
		return 0, errors.New("the output is over 1 MB, too much for the console; ask for less, or run `ocaml dump -o FILE` and use the command line")
	}
	return t.text.Write(b)
}
