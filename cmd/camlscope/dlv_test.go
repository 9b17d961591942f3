//go:build linux && amd64

package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/camlscope/camlscope/internal/fixture"
)

// Delve waits for any child of its process, so these tests always run it in one of its own.

func tillProgram() fixture.Program {
	return fixture.Program{Sources: []string{"delve/till_stubs.c", "delve/till.ml"}, Flags: []string{"-ccopt", "-O0 -U_FORTIFY_SOURCE"}}
}

// withBothRuntimes runs a test with the till built by OCaml 4 and by OCaml 5.
func withBothRuntimes(t *testing.T, test func(t *testing.T, c fixture.Compiler, till fixture.Executable)) {
	t.Helper()
	for _, name := range []string{"4.14", "5.3"} {
		t.Run(name, func(t *testing.T) {
			c := fixture.Named(t, name)
			test(t, c, c.Build(t, tillProgram()))
		})
	}
}

// debuggerCommand prepares a command that keeps Delve's settings and history away from the user's.
func debuggerCommand(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "TERM=dumb", "HOME="+cmd.Dir, "XDG_CONFIG_HOME="+cmd.Dir, "DEBUGINFOD_URLS=")
	cmd.WaitDelay = time.Second
	return cmd
}

const dlvPrompt = "(dlv) "

// typeInto types commands into `camlscope dlv ARGS`, and returns what each one printed.
func typeInto(t *testing.T, commands []string, args ...string) []string {
	t.Helper()
	cmd := debuggerCommand(t, "camlscope", append([]string{"dlv"}, args...)...)
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	out, err := cmd.CombinedOutput()
	replies := strings.Split(string(out), dlvPrompt)[1:]
	if err != nil || len(replies) < len(commands) {
		t.Fatalf("camlscope dlv %s: %v\n%s", args, err, out)
	}
	return replies
}

// converse plays a dialogue. After each "(dlv) command" come the pieces of text
// that it must print, in order; one that starts with ! must not appear.
func converse(t *testing.T, dialogue string, args ...string) {
	t.Helper()
	var commands []string
	turns := strings.Split(dialogue, dlvPrompt)[1:]
	for _, turn := range turns {
		command, _, _ := strings.Cut(turn, "\n")
		commands = append(commands, command)
	}
	for i, reply := range typeInto(t, commands, args...)[:len(turns)] {
		if strings.Contains(reply, "Command failed") && !strings.Contains(turns[i], "Command failed") {
			t.Fatalf("%s: %s", commands[i], reply)
		}
		rest := reply
		for _, want := range strings.Split(turns[i], "\n")[1:] {
			want, found := strings.TrimSpace(want), true
			if unwanted, negated := strings.CutPrefix(want, "!"); negated {
				found = !strings.Contains(reply, unwanted)
			} else {
				_, rest, found = strings.Cut(rest, want)
			}
			if !found {
				t.Fatalf("command %d, %s: want %q in\n%s", i+1, commands[i], want, reply)
			}
		}
	}
}

func TestDlvArguments(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		converse(t, `
			(dlv) break Till.handle
				till.ml:14
			(dlv) continue
				[Breakpoint 1] Till.handle()
			(dlv) args
				order = {item = "tea"; count = 1}
			(dlv) print order.item
				"tea"
			(dlv) whatis order
				Till.order
			(dlv) ocaml print $rax
				("tea", 1)
			(dlv) ocaml print order.count
				1
			(dlv) clear 1
			(dlv) continue area
			(dlv) args
				width = 3
				height = 4
			(dlv) continue shift
			(dlv) args
				x = 1
				y = 2
				by = 10
			(dlv) continue greet
			(dlv) args
				greeting = "hello"
				name = "Ada"
				title = None
			(dlv) continue many
			(dlv) args
				a = 1
				j = 10
				k = 11.5
				l = "twelve"
			(dlv) continue discount
			(dlv) args
				amount = 200
			(dlv) locals
				reason = "sale"
				rate = 75
			(dlv) continue Till.Drawer.close
			(dlv) print coins.(999)
				998001
			(dlv) continue
				has exited with status 0`,
			"exec", c.Build(t, tillProgram()).Path)
	})
}

func TestDlvStepping(t *testing.T) {
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		converse(t, `
			(dlv) continue till.ml:22
			(dlv) step
				Till.serve.(fun)()
				till.ml:23
			(dlv) step
				till.ml:24
			(dlv) step
				Till.handle()
				=>  14:
			(dlv) next
				till.ml:15
			(dlv) next
				till.ml:16
			(dlv) stepout
				tea: 3
				till.ml:24
				result: Some 3
			(dlv) continue till.ml:15
			(dlv) print order.item
				"pie"
			(dlv) next
				Till.serve.(fun)()
				till.ml:25
			(dlv) break depth if n = 4
			(dlv) continue
			(dlv) next
				till.ml:46
			(dlv) next
				till.ml:47
			(dlv) stepout
				result: 4
			(dlv) stack 1
				Till.depth
				Till.day`,
			"exec", till.Path)
	})
}

func TestDlvBreakpoints(t *testing.T) {
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		converse(t, `
			(dlv) break till.ml:16 if order.count > 2 && order.item = "cake"
			(dlv) on 1 print order.count
			(dlv) on 1 ocaml print order.item
			(dlv) trace price
			(dlv) catch Sold_out
			(dlv) display -a Till.takings
			(dlv) continue
				Till.price(item = "tea")
				Till.price => (3)
				Till.price(item = "pie")
				[Breakpoint 3] Till.price()
				till.ml:12
				exception: Till.Sold_out "pie"
				Till.takings = {contents = 3}
			(dlv) up
				Frame 1
				=>  15:
			(dlv) args
				order = {item = "pie"; count = 2}
			(dlv) ocaml print order.count
				2
			(dlv) continue
				Till.price => (5)
				[Breakpoint 1]
				order.count: 3
				"cake"
			(dlv) restart
				!Discarded
			(dlv) toggle 3
			(dlv) condition 1 order.colour = 2
			(dlv) continue
				error: in the condition
			(dlv) condition -clear 1
			(dlv) condition -hitcount 1 == 3
			(dlv) continue
				cake: 15
				[Breakpoint 1]
			(dlv) stack
				Till.handle
				caml_callback
				till_apply
				Till.day
				main
			(dlv) break Till.nothing
				Command failed: no function Till.nothing
			(dlv) break till.ml:999
				Command failed: till.ml has no code
			(dlv) condition 1 (order
				Command failed
			(dlv) catch lower
				Command failed
				not the name of an exception`,
			"exec", till.Path)
		converse(t, `
			(dlv) break till_apply
			(dlv) continue
			(dlv) args
				function = <fun Till.handle
				order = ("tea", 4)
			(dlv) ocaml print order.(0)
				"tea"`,
			"exec", till.Path)
		converse(t, `
			(dlv) catch -uncaught
			(dlv) continue
				exception: Till.Sold_out "soup"`,
			"exec", till.Path, "--", "uncaught")
	})
}

func TestDlvStrippedWithoutTypes(t *testing.T) {
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		bare := filepath.Join(t.TempDir(), "till")
		fixture.Run(t, ".", fixture.Need(t, "strip"), "-o", bare, till.Path)
		converse(t, `
			(dlv) break Till.handle
			(dlv) break till.ml:18
			(dlv) restart
			(dlv) continue
				[Breakpoint 1] Till.handle()
			(dlv) args
				arg1 = ("tea", 1)
				!arg2
			(dlv) continue
				[Breakpoint 2] Till.handle() till.ml:18
			(dlv) stack
				Till.handle
				till.ml:18
				Stdlib.List.iter
				Till.day
			(dlv) clearall
			(dlv) continue Till.many
			(dlv) args
				arg12 = "twelve"
				!arg13
			(dlv) continue discount
			(dlv) locals
				env1 = "sale"
				env2 = 75
			(dlv) funcs ^Till.h
				Till.handle`,
			"exec", bare)
	})
}

func TestDlvFault(t *testing.T) {
	withBothRuntimes(t, func(t *testing.T, c fixture.Compiler, till fixture.Executable) {
		dialogue := `
			(dlv) continue
				camlscope run
				has exited with status -11`
		if !c.AtLeast(5, 0) {
			dialogue = `
				(dlv) continue
					[SIGSEGV] till_crash()
					SIGSEGV at address 0x8
				(dlv) stack 1
					till_crash
					till.ml:69` + dialogue
		}
		converse(t, dialogue, "exec", till.Path, "--", "crash")
	})
}

func TestDlvFibersAndDomains(t *testing.T) {
	for _, name := range []string{"5.3-fp", "5.4"} {
		t.Run(name, func(t *testing.T) {
			visit := `
				(dlv) continue
					Fibers.worker()
				(dlv) next
					fibers.ml:8
				(dlv) next
					fibers.ml:9
				(dlv) next
					fibers.ml:10
				(dlv) stack
					Fibers.worker
					Fibers.schedule
				(dlv) args
					label = "%s"
				(dlv) stepout
					result: 7`
			exe := fixture.Named(t, name).Build(t, fixture.Program{Sources: []string{"delve/fibers.ml"}})
			converse(t, "(dlv) break worker\n"+fmt.Sprintf(visit, "main")+fmt.Sprintf(visit, "domain")+`
				(dlv) continue
					has exited with status 0`,
				"exec", exe.Path)
		})
	}
}

// At every instruction of a function, and from inside its calls, each argument
// is either what the program passed or said to be gone.
func TestDlvNeverShowsAClobberedArgument(t *testing.T) {
	passed := regexp.MustCompile(`^(kept = "kept"|dropped = "dropped"|number = 42|choice = [012]|floating = 1\.5|pair = \(1, 1\)|` +
		`f = 1|g = 2|h = 3|i = 4|j = 5|extra = "extra"|\w+ = <no longer held>)$`)
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		const steps = 260
		commands := []string{"continue subject"}
		for range steps {
			commands = append(commands, "args", "stack 0", "next-instruction")
		}
		commands = append(commands, "restart", "break churn")
		for range 6 {
			commands = append(commands, "continue", "frame 1 args", "frame 1 stack 1")
		}
		replies := typeInto(t, commands, "exec", c.Build(t, fixture.Program{Sources: []string{"delve/flow.ml"}}).Path)
		seen := map[string]int{}
		for i, command := range commands {
			if !strings.HasSuffix(command, "args") || !strings.Contains(replies[i+1], "Flow.subject") {
				continue
			}
			for line := range strings.Lines(replies[i]) {
				if line = strings.TrimSpace(line); !passed.MatchString(line) {
					t.Fatalf("%s, at%s", line, replies[i+1])
				}
				seen[line]++
			}
		}
		if seen[`kept = "kept"`] < steps/2 || seen["choice = 2"] == 0 || seen["dropped = <no longer held>"] == 0 {
			t.Errorf("too little was followed: %v", seen)
		}
	})
}

// awaitAddress starts a server, and returns the address that it says it listens at.
func awaitAddress(t *testing.T, server *exec.Cmd) string {
	t.Helper()
	out, err := server.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Signal(os.Interrupt) // it may have ended
		_ = server.Wait()
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	_, addr, found := strings.Cut(strings.TrimSpace(line), "listening at: ")
	if !found {
		t.Fatalf("%s said %q: %v", server, line, err)
	}
	return addr
}

// stockDlv builds the release of Delve that go.mod names.
func stockDlv(t *testing.T) string {
	t.Helper()
	path := filepath.Join(toolCache(t), "dlv")
	fixture.Run(t, ".", fixture.Need(t, "go"), "build", "-ldflags=-s -w", "-o", path, "github.com/go-delve/delve/cmd/dlv")
	return path
}

func toolCache(t *testing.T) string {
	t.Helper()
	dir, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "camlscope", "tools")
}
