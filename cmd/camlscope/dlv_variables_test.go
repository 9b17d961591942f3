//go:build linux && amd64

package main

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-dap"

	"github.com/camlscope/camlscope/internal/fixture"
)

var bankProgram = fixture.Program{Sources: []string{"delve/bank_stubs.c", "delve/bank.ml"}}

// withBank runs a test with the bank built by OCaml 4 and by OCaml 5.
func withBank(t *testing.T, test func(t *testing.T, bank string)) {
	t.Helper()
	for _, name := range []string{"4.14", "5.3"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, fixture.Named(t, name).Build(t, bankProgram).Path)
		})
	}
}

func TestDlvNamesFollowScope(t *testing.T) {
	withBank(t, func(t *testing.T, bank string) {
		converse(t, `
			(dlv) break bank.ml:15 if amount = 2
			(dlv) break bank.ml:12 if rate = 1
			(dlv) break bank.ml:16 if amuont = 2
				Command failed
				did you mean amount?
			(dlv) break Bank.pay if account.owner = 3
				Command failed: the condition could never hold
			(dlv) continue
				Bank.fee()
			(dlv) args
				rate = 1
				amount = 100
			(dlv) frame 1 print amount
				1
			(dlv) continue bank.ml:16
			(dlv) args
				(amount) =
			(dlv) print amount
				2
			(dlv) print signgam
				Command failed: signgam is not bound
			(dlv) continue
				[Breakpoint 1] Bank.pay()
				!98
			(dlv) clearall
			(dlv) continue log
				Bank.log()
			(dlv) break /camlBank.*enter/
			(dlv) clearall
			(dlv) continue Euros.enter
			(dlv) args
				amount = 3
			(dlv) break bank_pair
			(dlv) continue
			(dlv) args
				second = 'k'
			(dlv) stepout
			(dlv) ocaml verify
				No errors
			(dlv) continue counter#visit
				Bank.counter#visit()
			(dlv) locals
				visits = 7
				last = ""
			(dlv) print name
				"kim"`,
			"exec", bank)
	})
}

// The C compiler keeps the two in registers that the callee saves, rbp among them.
func TestDlvOuterFrameOfC(t *testing.T) {
	converse(t, `
		(dlv) continue bank_pair
		(dlv) continue caml_alloc_small
		(dlv) frame 1 args
			first = "kim"
			second = 'k'`,
		"exec", fixture.Named(t, "5.3").Build(t, bankProgram).Path)
}

func TestDlvWatchFollowsItsBlock(t *testing.T) {
	withBank(t, func(t *testing.T, bank string) {
		converse(t, `
			(dlv) continue Bank.opened
			(dlv) watch account
				Command failed
				never changes
			(dlv) watch account.balance
			(dlv) watch -w account.owner
			(dlv) continue
				watchpoint on [account.balance]
				old: 50
				new: 48
				by: Bank.pay (bank.ml:16)
			(dlv) continue
				old: "ada"
				new: "bob"
				(bank.ml:52)
			(dlv) continue
				old: "bob"
				new: "eve"
				by: bank_rename (bank_stubs.c:8)
			(dlv) continue
				old: 48
				new: 44`,
			"exec", bank)
	})
}

func TestDlvCatch(t *testing.T) {
	withBank(t, func(t *testing.T, bank string) {
		converse(t, `
			(dlv) catch Overdarwn
				Command failed
				did you mean Overdrawn?
			(dlv) catch -uncaught
			(dlv) continue
				Bank.pay()
				exception: Bank.Overdrawn (-154)
			(dlv) stack 1
				bank.ml:17
				Bank.careful
			(dlv) continue
				has exited with status 2`,
			"exec", bank)
		converse(t, `
			(dlv) catch -uncaught
			(dlv) continue
				exception: Bank.Overdrawn (-154)
				first raised at: Bank.pay (bank.ml:17)`,
			"exec", bank, "--", "tidy")
		converse(t, `
			(dlv) catch -own
			(dlv) continue
				exception: Invalid_argument
			(dlv) continue
				exception: Bank.Overdrawn`,
			"exec", bank)
	})
}

func TestDlvNextGoesOverBinds(t *testing.T) {
	withBank(t, func(t *testing.T, bank string) {
		converse(t, `
			(dlv) continue bank.ml:43
			(dlv) next
				=>  44:
			(dlv) next
				=>  45:
			(dlv) print twice
				2
			(dlv) continue bank.ml:44
			(dlv) next
				Bank.entry()`,
			"exec", bank)
	})
	// The other job gets to each line first.
	converse(t, `
		(dlv) continue main.ml:7
		(dlv) next
			=>   8:
		(dlv) print name
			"slow"
		(dlv) next
			=>   9:
		(dlv) next
			=>  10:
		(dlv) print label
			"slow!"`,
		"exec", fixture.Host(t, "lwt.unix").Dune(t, "delve/tasks", "main.exe", "@check").Path)
}

func TestTrace(t *testing.T) {
	ticker := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"delve/ticker.ml"}, Libraries: []string{"unix"}})
	pid := ticker.Start(t).Target()
	for args, want := range map[string]string{
		"--if n>2&&n<4":   "Ticker.halve (n : int = 3)\nTicker.halve raises Ticker.Odd 3\n",
		"--if n=4":        "Ticker.halve (n : int = 4)\nTicker.halve returns Some 2 : int option\n",
		"--if n=2 --json": `"function":"Ticker.halve","values":[{"name":"result","type":"int option","text":"Some 1"}]}`,
	} {
		out, err := debuggerCommand(t, "camlscope", strings.Fields("trace "+pid+" halve --limit 1 "+args)...).CombinedOutput()
		if err != nil || !strings.Contains(string(out), want) {
			t.Errorf("trace %s: %v; want %q in %s", args, err, want, out)
		}
	}
}

func TestDAPDataBreakpointsAndSettings(t *testing.T) {
	withBank(t, func(t *testing.T, bank string) {
		e := startEditor(t, `{"adapterID": "test", "pathFormat": "uri", "columnsStartAt1": false}`, "launch", `{"program": %q}`, bank)
		e.ask("setBreakpoints", `{"source": {"path": "file://%s.ml"}, "breakpoints": [{"line": 16, "hitCondition": "1"}]}`, bank)
		e.ask("setExceptionBreakpoints", `{"filters": ["uncaught"]}`)
		e.run("configurationDone", "breakpoint")
		e.equal("source", fmt.Sprint(e.frames[0].Source.Path, " ", e.frames[0].Column), "file://"+bank+".ml 0")
		page := e.ask("stackTrace", `{"threadId": %d, "levels": 1}`, e.thread).(*dap.StackTraceResponse).Body
		e.equal("frames", fmt.Sprint(len(page.StackFrames), page.TotalFrames), fmt.Sprint(1, len(e.frames)))
		_, text := e.scope("Locals")
		e.equal("locals", text, "amount = 2")

		args, _ := e.scope("Arguments")
		info := e.ask("dataBreakpointInfo", `{"variablesReference": %d, "name": "owner"}`, args[0].VariablesReference).(*dap.DataBreakpointInfoResponse)
		e.ask("setDataBreakpoints", `{"breakpoints": [{"dataId": %q}]}`, info.Body.DataId)
		e.equal("change", e.run("continue", "data breakpoint").Text, `account.owner: "bob", was "ada"`)
		e.ask("setDataBreakpoints", `{"breakpoints": []}`)
		e.run("continue", "exception")
		e.equal("mode", string(e.ask("exceptionInfo", `{"threadId": %d}`, e.thread).(*dap.ExceptionInfoResponse).Body.BreakMode), "unhandled")

		e = openEditor(t, "launch", `{"program": %q, "noDebug": true}`, bank)
		e.ask("setBreakpoints", `{"source": {"path": "%s.ml"}, "breakpoints": [{"line": 16}]}`, bank)
		e.ask("configurationDone", `{}`)
		e.equal("exit status", fmt.Sprint(event[*dap.ExitedEvent](e).Body.ExitCode), "2")
		e.contains("output", e.console, "300\n")
	})
}

func TestDAPLeavesALaunchedProgramRunning(t *testing.T) {
	ticker := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"delve/ticker.ml"}, Libraries: []string{"unix"}})
	e := openEditor(t, "launch", `{"program": %q}`, ticker.Path)
	e.ask("setFunctionBreakpoints", `{"breakpoints": [{"name": "halve"}]}`)
	pid := e.run("configurationDone", "function breakpoint").ThreadId
	t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGKILL) })
	e.ask("disconnect", `{"terminateDebuggee": false}`)
	e.close()
	out, err := debuggerCommand(t, "camlscope", "trace", strconv.Itoa(pid), "halve", "--limit", "1").CombinedOutput()
	if err != nil || !strings.Contains(string(out), "Ticker.halve (n") {
		t.Errorf("the program does not run on: %v: %s", err, out)
	}
}
