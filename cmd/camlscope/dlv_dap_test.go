//go:build linux && amd64

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-dap"

	"github.com/camlscope/camlscope/internal/fixture"
)

// An editor talks to `camlscope dlv dap` on its standard input and output.
type editor struct {
	t       *testing.T
	adapter *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
	seq     int
	events  []dap.Message // not yet awaited
	console string

	thread int
	frames []dap.StackFrame
}

// openEditor starts a session with a launch or attach request. Arguments are JSON, as a format.
func openEditor(t *testing.T, request, format string, args ...any) *editor {
	t.Helper()
	return startEditor(t, `{"adapterID": "test"}`, request, format, args...)
}

// startEditor is openEditor, with the arguments of the first request too.
func startEditor(t *testing.T, initialize, request, format string, args ...any) *editor {
	t.Helper()
	e := &editor{t: t, adapter: debuggerCommand(t, "camlscope", "dlv", "dap")}
	e.in, _ = e.adapter.StdinPipe()
	out, _ := e.adapter.StdoutPipe()
	if err := e.adapter.Start(); err != nil {
		t.Fatal(err)
	}
	e.out = bufio.NewReader(out)
	t.Cleanup(e.close)
	e.ask("initialize", "%s", initialize)
	e.ask(request, format, args...)
	event[*dap.InitializedEvent](e)
	return e
}

// close drops the connection, without a word.
func (e *editor) close() {
	if e.in.Close() == nil {
		if err := e.adapter.Wait(); err != nil {
			e.t.Errorf("the adapter: %v", err)
		}
	}
}

func (e *editor) read() dap.Message {
	e.t.Helper()
	message, err := dap.ReadProtocolMessage(e.out)
	if err != nil {
		e.t.Fatalf("%v; the console has %q", err, e.console)
	}
	if output, ok := message.(*dap.OutputEvent); ok {
		e.console += output.Body.Output
	}
	return message
}

func (e *editor) try(command, format string, args ...any) dap.ResponseMessage {
	e.t.Helper()
	e.seq++
	request := fmt.Sprintf(`{"seq": %d, "type": "request", "command": %q, "arguments": %s}`, e.seq, command, fmt.Sprintf(format, args...))
	if err := dap.WriteBaseMessage(e.in, json.RawMessage(request)); err != nil {
		e.t.Fatal(err)
	}
	for {
		message := e.read()
		if response, ok := message.(dap.ResponseMessage); ok {
			return response
		}
		e.events = append(e.events, message)
	}
}

func (e *editor) ask(command, format string, args ...any) dap.ResponseMessage {
	e.t.Helper()
	response := e.try(command, format, args...)
	if r := response.GetResponse(); !r.Success || r.RequestSeq != e.seq {
		e.t.Fatalf("%s: %+v", command, r)
	}
	return response
}

func event[E dap.Message](e *editor) E {
	e.t.Helper()
	for {
		if len(e.events) == 0 {
			e.events = append(e.events, e.read())
		}
		message := e.events[0]
		e.events = e.events[1:]
		if found, ok := message.(E); ok {
			return found
		}
		if _, ok := message.(*dap.TerminatedEvent); ok {
			e.t.Fatalf("the session ended; the console has %q", e.console)
		}
	}
}

// run sends a request about the current thread, and checks the stop that follows.
func (e *editor) run(command, reason string) dap.StoppedEventBody {
	e.t.Helper()
	e.ask(command, `{"threadId": %d}`, e.thread)
	stop := event[*dap.StoppedEvent](e).Body
	e.equal("reason", stop.Reason, reason)
	e.thread = stop.ThreadId
	e.frames = e.ask("stackTrace", `{"threadId": %d}`, e.thread).(*dap.StackTraceResponse).Body.StackFrames
	return stop
}

func (e *editor) equal(what, got, want string) {
	e.t.Helper()
	if got != want {
		e.t.Fatalf("%s: got %s, want %s", what, got, want)
	}
}

func (e *editor) at(want string) {
	e.t.Helper()
	top := e.frames[0]
	e.equal("top frame", fmt.Sprintf("%s %s:%d", top.Name, top.Source.Name, top.Line), want)
}

func (e *editor) children(reference, start, count int) (list []dap.Variable, text string) {
	e.t.Helper()
	list = e.ask("variables", `{"variablesReference": %d, "start": %d, "count": %d}`, reference, start, count).(*dap.VariablesResponse).Body.Variables
	for _, v := range list {
		text += v.Name + " = " + v.Value + "; "
	}
	return list, strings.TrimSuffix(text, "; ")
}

func (e *editor) scope(name string) ([]dap.Variable, string) {
	e.t.Helper()
	scopes := e.ask("scopes", `{"frameId": %d}`, e.frames[0].Id).(*dap.ScopesResponse).Body.Scopes
	return e.children(scopes[slices.IndexFunc(scopes, func(s dap.Scope) bool { return s.Name == name })].VariablesReference, 0, 0)
}

func (e *editor) evaluate(expr string) string {
	e.t.Helper()
	return e.ask("evaluate", `{"expression": %q, "frameId": %d, "context": "repl"}`, expr, e.frames[0].Id).(*dap.EvaluateResponse).Body.Result
}

func (e *editor) contains(what, got, want string) {
	e.t.Helper()
	if !strings.Contains(got, want) {
		e.t.Fatalf("%s: want %q in %q", what, want, got)
	}
}

func TestDAPLaunch(t *testing.T) {
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		e := openEditor(t, "launch", `{"program": %q}`, till.Path)
		set := e.ask("setBreakpoints", `{"source": {"path": %q}, "breakpoints": [
			{"line": 16, "condition": "order.count = 3"}, {"line": 999}, {"line": 11, "logMessage": "pricing {item}"}]}`,
			till.Path+".ml").(*dap.SetBreakpointsResponse).Body.Breakpoints
		if !set[0].Verified || set[1].Verified || set[1].Message == "" {
			t.Fatalf("breakpoints: %+v", set)
		}
		e.ask("setFunctionBreakpoints", `{"breakpoints": [{"name": "Till.Drawer.close"}, {"name": "till_apply"}]}`)
		e.ask("setExceptionBreakpoints", `{"filters": [], "filterOptions": [{"filterId": "raised", "condition": "Sold_out"}]}`)

		e.equal("exception", e.run("configurationDone", "exception").Text, `Till.Sold_out "pie"`)
		e.at("Till.price till.ml:12")
		e.equal("id", e.ask("exceptionInfo", `{"threadId": %d}`, e.thread).(*dap.ExceptionInfoResponse).Body.ExceptionId, "Till.Sold_out")
		e.contains("console", e.console, `pricing "pie"`)

		e.run("continue", "breakpoint")
		e.at("Till.handle till.ml:16")
		args, text := e.scope("Arguments")
		e.equal("arguments", text+" : "+args[0].Type, `order = {item = "cake"; count = 3} : Till.order`)
		fields, text := e.children(args[0].VariablesReference, 0, 0)
		e.equal("fields", text, `item = "cake"; count = 3`)
		e.equal("a field's expression", e.evaluate(fields[1].EvaluateName), "3")
		_, text = e.scope("Globals")
		e.contains("globals", text, "Till.takings = {contents = 3}")
		_, text = e.scope("Modules")
		e.contains("modules", text, "Stdlib.List = ")
		e.contains("a command", e.evaluate("ocaml explain order"), "cake")
		e.contains("an error", e.try("evaluate", `{"expression": "Nothing"}`).GetResponse().Message, "Nothing")
		e.contains("an unknown request", e.try("frobnicate", `{}`).GetResponse().Message, "frobnicate")

		e.run("next", "step")
		e.at("Till.handle till.ml:17")
		e.run("stepOut", "step")
		_, text = e.scope("Locals")
		e.contains("locals", text, "(result) = Some 15")

		e.run("continue", "function breakpoint")
		args, _ = e.scope("Arguments")
		_, text = e.children(args[0].VariablesReference, 998, 5)
		e.equal("a page", fmt.Sprint(args[0].IndexedVariables, " ", text), "1000 [998] = 996004; [999] = 998001")
		page, _ := e.children(args[0].VariablesReference, 0, 0)
		_, text = e.children(page[len(page)-1].VariablesReference, 0, 1)
		e.equal("more", text, "[200] = 40000")

		e.run("continue", "function breakpoint")
		args, _ = e.scope("Arguments")
		_, text = e.children(args[1].VariablesReference, 0, 0)
		e.equal("a value in C", text, `item = "tea"; count = 4`)
		e.run("stepIn", "step")

		e.ask("continue", `{"threadId": %d}`, e.thread)
		e.equal("exit status", fmt.Sprint(event[*dap.ExitedEvent](e).Body.ExitCode), "0")
		e.contains("output", e.console, "tea: 12\n")
		event[*dap.TerminatedEvent](e)
		e.ask("disconnect", `{}`)
	})
}

func TestDAPThreads(t *testing.T) {
	withBothRuntimes(t, func(t *testing.T, c fixture.Compiler, _ fixture.Executable) {
		exe := c.Build(t, fixture.Program{Sources: []string{"delve/workers.ml"}, Libraries: []string{"unix", "threads"}})
		e := openEditor(t, "launch", `{"program": %q, "stopOnEntry": true}`, exe.Path)
		e.ask("setFunctionBreakpoints", `{"breakpoints": [{"name": "work", "hitCondition": "2"}]}`)
		main := e.run("configurationDone", "entry").ThreadId
		worker := e.run("continue", "function breakpoint").ThreadId
		e.equal("job", e.evaluate("job"), `"second"`)
		threads := e.ask("threads", `{}`).(*dap.ThreadsResponse).Body.Threads
		for _, id := range []int{main, worker} {
			if main == worker || !slices.ContainsFunc(threads, func(th dap.Thread) bool { return th.Id == id }) {
				t.Fatalf("want %d and %d among %v", main, worker, threads)
			}
		}
		frames := e.ask("stackTrace", `{"threadId": %d}`, main).(*dap.StackTraceResponse).Body.StackFrames
		e.frames = slices.DeleteFunc(frames, func(f dap.StackFrame) bool { return f.Name != "Workers" })
		e.at("Workers workers.ml:10")
		_, text := e.scope("Globals")
		e.contains("globals", text, "Workers.finished = {contents = 1}")
	})
}

func TestDAPAttachConnectAndCore(t *testing.T) {
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		p := till.Start(t, "wait")
		serve := func(e *editor) {
			e.ask("configurationDone", `{}`)
			e.ask("setFunctionBreakpoints", `{"breakpoints": [{"name": "Till.handle"}]}`) // while it runs
			threads := e.ask("threads", `{}`).(*dap.ThreadsResponse).Body.Threads
			e.equal("thread", fmt.Sprint(threads[0].Id), p.Target())
			e.run("pause", "pause")
			p.Send(t, "")
			e.run("continue", "function breakpoint")
			e.equal("order", e.evaluate("order"), `{item = "cake"; count = 7}`)
			e.ask("continue", `{"threadId": %d}`, e.thread)
			e.close() // with the breakpoint in the process
			runsOn(t, p)
		}
		serve(openEditor(t, "attach", `{"processId": %q}`, p.Target()))
		p = till.Start(t, "wait")
		server := debuggerCommand(t, "camlscope", "dlv", "attach", p.Target(), "--headless")
		serve(openEditor(t, "attach", `{"connect": %q}`, awaitAddress(t, server)))

		e := openEditor(t, "launch", `{"core": %q}`, till.Start(t, "wait").KernelCore(t))
		e.equal("signal", e.run("configurationDone", "exception").Text, "SIGABRT")
		if !slices.ContainsFunc(e.frames, func(f dap.StackFrame) bool { return f.Source != nil && f.Source.Name == "till.ml" }) {
			t.Errorf("no frame is in till.ml: %+v", e.frames)
		}
		e.equal("prices", e.evaluate("Till.prices"), `[("tea", 3); ("cake", 5)]`)
		e.contains("continue", e.try("continue", `{}`).GetResponse().Message, "cannot run")
	})
}

func TestDAPWithMicrosoftsClient(t *testing.T) {
	modules := fixture.NodeModules(t, "@vscode/debugadapter-testsupport")
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		_, port, _ := net.SplitHostPort(awaitAddress(t, debuggerCommand(t, "camlscope", "dlv", "dap", "--listen", "127.0.0.1:0")))
		node := debuggerCommand(t, fixture.Need(t, "node"), fixture.Path("delve/client.js"), till.Path, till.Path+".ml", "16")
		node.Env = append(node.Env, "PORT="+port, "NODE_PATH="+modules)
		const want = "Till.handle order = {item = \"tea\"; count = 1}\norder.item = \"tea\"\norder.count = 1\n"
		if out, err := node.CombinedOutput(); err != nil || string(out) != want {
			t.Errorf("%v\n%s", err, out)
		}
	})
}
