//go:build linux && amd64

package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

func TestDlvArguments(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		t.Parallel()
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
				Till.greet()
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
			(dlv) print each
				Command failed: each is not bound at this point of Till.handle
			(dlv) print takings
				{contents = 3}
			(dlv) print !Till.takings
				3
			(dlv) print 1000 * !Till.takings + 1
				3001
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
				Command failed: the condition could never hold: Till.order has no field colour
			(dlv) condition 1 order.count / (order.count - order.count) = 1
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
			(dlv) break Till.hadnle
				Command failed
				did you mean Till.handle?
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
				order = {item = "tea"; count = 4}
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

func TestDlvThreadsTailCallsAndInlining(t *testing.T) {
	withBothRuntimes(t, func(t *testing.T, c fixture.Compiler, _ fixture.Executable) {
		const dialogue = `
			(dlv) break work
			(dlv) break Workers.(+!)
			(dlv) break count_down if n = 1
			(dlv) break twice
				Workers.twice is inlined in Workers.entry
				workers.ml:6
			(dlv) break workers.ml:6
			(dlv) continue
			(dlv) continue
			(dlv) args
				job = "second"
			(dlv) continue
				[Breakpoint 5]
				workers.ml:6
			(dlv) continue
				[Breakpoint 2]
			(dlv) continue
				[Breakpoint 3]
			(dlv) args
				n = 1
			(dlv) continue
				has exited with status 0`
		exe := c.Build(t, fixture.Program{Sources: []string{"delve/workers.ml"}, Libraries: []string{"unix", "threads"}})
		converse(t, dialogue, "exec", exe.Path)
		converse(t, dialogue, "connect", awaitAddress(t, debuggerCommand(t, "camlscope", "dlv", "exec", exe.Path, "--headless", "-r", "stdout:/dev/null")))
	})
}

func TestDlvRefusesBadInput(t *testing.T) {
	for args, want := range map[string]string{
		"exec nothing":                 "no such file",
		"exec dlv/config.yml":          "native executables",
		"exec /bin/true --wd nowhere":  "the working folder",
		"exec /bin/true --init nofile": "nofile",
		"attach tea":                   "not a process id",
		"core dlv/config.yml":          "not a core file",
		"connect unix:nothing":         "start a server with",
		"debug":                        "choose exec, attach",
	} {
		out, err := debuggerCommand(t, "camlscope", strings.Fields("dlv "+args)...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("dlv %s: %v; want %q in %s", args, err, want, out)
		}
	}
}

func TestDlvFault(t *testing.T) {
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		converse(t, `
			(dlv) continue
				[SIGSEGV] till_crash()
				SIGSEGV at address 0x8
			(dlv) stack 2
				till_crash
				till.ml:69
			(dlv) continue
				has exited with status -11`,
			"exec", till.Path, "--", "crash")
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

// At every instruction of a function, and from inside its calls, each variable
// either has the value that the program gave it or is said to be gone.
func TestDlvNeverShowsAClobberedArgument(t *testing.T) {
	passed := regexp.MustCompile(`^(kept = "kept"|dropped = "dropped"|number = 42|choice = [012]|floating = 1\.5|pair = \(1, 1\)|` +
		`f = 1|g = 2|h = 3|i = 4|j = 5|extra = "extra"|\w+ = <no longer held>)$`)
	const hashOfText = "430470911"
	bound := regexp.MustCompile(`^(size = 22|countdown = \{contents = 4[012]\}|text = "keptextra"|n = (0|3|` + hashOfText + `)|\(no locals\))$`)
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		t.Parallel()
		const steps = 260
		commands := []string{"continue subject"}
		for range steps {
			commands = append(commands, "stack 0", "args", "locals", "next-instruction")
		}
		commands = append(commands, "restart", "break churn")
		for range 6 {
			commands = append(commands, "continue", "frame 1 stack 1", "frame 1 args", "frame 1 locals")
		}
		replies := typeInto(t, commands, "exec", c.Build(t, fixture.Program{Sources: []string{"delve/flow.ml"}}).Path)
		seen := map[string]int{}
		for i, command := range commands {
			if !strings.Contains(command, "stack") || !strings.Contains(replies[i], "Flow.subject") {
				continue
			}
			for line := range strings.Lines(replies[i+1] + replies[i+2]) {
				line = strings.TrimSpace(line)
				if !passed.MatchString(line) && !bound.MatchString(line) {
					t.Fatalf("%s, at %s", line, replies[i])
				}
				seen[line]++
			}
		}
		for _, want := range []string{`kept = "kept"`, `extra = "extra"`, "j = 5", "choice = 2", "dropped = <no longer held>", `text = "keptextra"`, "size = 22", "countdown = {contents = 40}"} {
			if seen[want] < 10 {
				t.Errorf("too little of %s in %v", want, seen)
			}
		}
	})
}
