//go:build linux && amd64

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/fixture"
)

// runsOn checks that a till that waits for orders still serves one. A
// breakpoint left in it would kill it.
func runsOn(t *testing.T, p *fixture.Process) {
	t.Helper()
	p.Next(t)
	p.Next(t) // the first may have read an earlier "ready"
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

const waitingTill = `
	(dlv) stack
		Stdlib.input_line
		till.ml:74
	(dlv) print Till.prices
		[("tea", 3); ("cake", 5)]
	(dlv) ocaml info
		native`

func TestDlvAttachAndCore(t *testing.T) {
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		p := till.Start(t, "wait")
		converse(t, waitingTill+"\n(dlv) break handle\n(dlv) break till_apply\n(dlv) quit", "attach", p.Target())
		runsOn(t, p)
		converse(t, waitingTill, "core", p.Gcore(t))
		converse(t, waitingTill+"\n(dlv) continue\nCommand failed: a core cannot run", "core", till.Path, p.KernelCore(t))
	})
}

func TestDlvConnectToStockDelve(t *testing.T) {
	dlv := stockDlv(t)
	headless := func(t *testing.T, args ...string) string {
		t.Helper()
		return awaitAddress(t, debuggerCommand(t, dlv, append([]string{"--headless", "--listen", "127.0.0.1:0"}, args...)...))
	}
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		converse(t, `
			(dlv) break handle
			(dlv) on 1 ocaml print $rax
			(dlv) continue
				("tea", 1)
			(dlv) restart
			(dlv) continue
			(dlv) next
			(dlv) args
				order = {item = "tea"; count = 1}`,
			"connect", headless(t, "exec", till.Path, "-r", "stdout:/dev/null"))

		p := till.Start(t, "wait")
		converse(t, waitingTill+"\n(dlv) break handle", "connect", headless(t, "attach", p.Target()))
		runsOn(t, p)

		// A server with a core is read as one on another machine is: through its API alone.
		converse(t, waitingTill, "connect", headless(t, "core", till.Path, p.KernelCore(t)), "--exe", till.Path)

		converse(t, `
			(dlv) break till.ml:14
			(dlv) continue
			(dlv) ocaml print order
				{item = "tea"; count = 1}
			(dlv) ocaml print Nothing
				Command failed`,
			"bridge", "--", dlv, "--allow-non-terminal-interactive", "exec", till.Path)
	})
}

// The library's tests compare these values with Obj, on a process and on cores.
func TestDlvGivesTheSameAnswers(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		p := c.Build(t, fixture.Program{Sources: []string{"values/kinds_stubs.c", "values/generate.ml"}, Strip: true}).Start(t, "7", "100")
		values, dumped := p.Fact(t, "values"), filepath.Join(t.TempDir(), "dumped")
		lines := [][]string{{"print", values, "--json", "--depth", "0", "--length", "0"}, {"size", values, "--json"}, {"stack", "--json"}}
		var commands []string
		for _, line := range lines {
			commands = append(commands, "ocaml "+strings.Join(line, " "))
		}
		targets := []string{p.Target()}
		if c.Name == "4.14" || c.Name == "5.3" { // with OCaml 5's reserved memory, it is 300 MB
			commands, targets = append(commands, "dump "+dumped), append(targets, dumped)
		}
		replies := typeInto(t, commands, "attach", p.Target())
		for _, target := range targets {
			for i, line := range lines {
				direct := fixture.Run(t, ".", "camlscope", append([]string{line[0], target}, line[1:]...)...)
				if len(direct) < 40 || !strings.HasPrefix(replies[i], direct) {
					t.Errorf("%s of %s:\n%.2000s\nbut in Delve:\n%.2000s", line[0], target, direct, replies[i])
				}
			}
		}
	})
}

func TestDlvGoProgramWithOCamlInside(t *testing.T) {
	c, dir := fixture.Named(t, "4.13"), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(fixture.Path("delve/cgo"))); err != nil {
		t.Fatal(err)
	}
	fixture.Run(t, dir, c.Tool("ocamlopt"), "-g", "-bin-annot", "-output-complete-obj", "-o", "guest_all.o", "guest.ml")
	fixture.Run(t, dir, "ar", "rcs", "libguest.a", "guest_all.o")
	build := exec.CommandContext(t.Context(), fixture.Need(t, "go"), "build", "-gcflags=-N -l", "-o", "host", "main.go")
	build.Dir = dir
	build.Env = append(os.Environ(), "CGO_ENABLED=1", "CGO_CFLAGS=-g -O0 -I"+c.Stdlib(t), "CGO_LDFLAGS="+filepath.Join(dir, "libguest.a")+" -lm -ldl")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%.2000s", err, out)
	}
	converse(t, `
		(dlv) break Guest.describe
		(dlv) trace main.report
		(dlv) break main.go:25
		(dlv) continue
			[Breakpoint 1] Guest.describe()
		(dlv) args
			name = "tea"
		(dlv) stack
			Guest.describe
			caml_callback
			main.go:12
			main.main
		(dlv) continue main.go:13
		(dlv) print described
			("tea", [3; 2])
		(dlv) continue
			main.report(
			main.go:25
		(dlv) print sizes[1:]
			[]int len: 2, cap: 2, [2,3]
		(dlv) print described
			("tea", [3; 2])
		(dlv) ocaml print described.(1)
			[3; 2]
		(dlv) print nothing
			Command failed: could not find symbol value for nothing
		(dlv) continue
			main.report => (3)`,
		"exec", filepath.Join(dir, "host"))
}

// A screen is a pseudo-terminal with `camlscope dlv` running in it.
type screen struct {
	t      *testing.T
	master *os.File
	cmd    *exec.Cmd
	unread string
}

func openScreen(t *testing.T, args ...string) *screen {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	must(err)
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 200, Col: 120}))
	n, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	must(err)
	slave, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", n), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	defer slave.Close()

	s := &screen{t: t, master: os.NewFile(uintptr(fd), "pty"), cmd: debuggerCommand(t, "camlscope", append([]string{"dlv"}, args...)...)}
	s.cmd.Env = append(s.cmd.Env, "TERM=xterm")
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = slave, slave, slave
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(s.cmd.Start())
	t.Cleanup(func() { _ = s.master.Close() }) // a test may have done that
	s.expect(dlvPrompt)
	return s
}

func (s *screen) press(keys string) {
	s.t.Helper()
	if _, err := io.WriteString(s.master, keys); err != nil {
		s.t.Fatal(err)
	}
}

func (s *screen) expect(texts ...string) {
	s.t.Helper()
	if err := s.master.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		s.t.Fatal(err)
	}
	for _, text := range texts {
		for buf := make([]byte, 4096); !strings.Contains(s.unread, text); {
			n, err := s.master.Read(buf)
			if s.unread += string(buf[:n]); err != nil {
				s.t.Fatalf("waiting for %q: %v; the screen has\n%s", text, err, s.unread)
			}
		}
		_, s.unread, _ = strings.Cut(s.unread, text)
	}
}

// hasRun returns a test that a process has used the processor since this call.
func hasRun(pid int) func() bool {
	read := func() string {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/schedstat", pid))
		return string(stat)
	}
	before := read()
	return func() bool { now := read(); return now != before && now != "" }
}

func TestDlvInARealTerminal(t *testing.T) {
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		p := till.Start(t, "spin")
		s := openScreen(t, "attach", p.Target())
		s.press("break Till.are\t")
		s.expect("break Till.area")
		s.press(" if width = 5\r")
		s.expect("Breakpoint 1 set", dlvPrompt)
		// Ctrl-C races with the stops at which the condition is found false.
		for range 5 {
			running := hasRun(p.PID)
			s.press("continue\r")
			await(t, "the process to run", running)
			s.press("\x03")
			s.expect("received SIGINT", "> ", dlvPrompt)
		}
		s.press("ocaml print Till.prices\r")
		s.expect(`[("tea", 3); ("cake", 5)]`, dlvPrompt)

		// The terminal closes while the breakpoint is in the process.
		running := hasRun(p.PID)
		s.press("continue\r")
		await(t, "the process to run", running)
		_ = s.master.Close()
		_ = s.cmd.Wait() // it ends by the hang-up
		time.Sleep(50 * time.Millisecond)
		await(t, "the process to run on", hasRun(p.PID))
		fixture.Run(t, ".", "camlscope", "print", p.Target(), "Till.prices")
	})
}
