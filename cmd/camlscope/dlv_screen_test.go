//go:build linux && amd64

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/fixture"
)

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
			s.unread += string(buf[:n])
			if err != nil {
				s.t.Fatalf("waiting for %q: %v; the screen has\n%s", text, err, s.unread)
			}
		}
		_, s.unread, _ = strings.Cut(s.unread, text)
	}
}

// procStatus returns a field of /proc/pid/status, or "" if the process has gone.
func procStatus(pid int, field string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(line)
}

// resume types continue, and waits until the process has been scheduled.
func (s *screen) resume(pid int) {
	s.t.Helper()
	switches := func() string {
		return procStatus(pid, "voluntary_ctxt_switches") + " " + procStatus(pid, "nonvoluntary_ctxt_switches")
	}
	before := switches()
	s.press("continue\r")
	await(s.t, "the process to run", func() bool { return switches() != before })
}

func TestDlvInARealTerminal(t *testing.T) {
	interrupts := 10
	if fixture.Long() {
		interrupts = 1000
	}
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		s := openScreen(t, "exec", till.Path, "--", "spin")
		s.press("continue\r")
		s.expect("ready")
		s.press("\x03")
		s.expect("received SIGINT", dlvPrompt)
		s.press("stack\r")
		s.expect("Till", dlvPrompt)
		s.press("quit\r")
		if err := s.cmd.Wait(); err != nil {
			t.Fatal(err)
		}

		p := till.Start(t, "spin")
		s = openScreen(t, "attach", p.Target())
		s.press("break Till.are\t")
		s.expect("break Till.area")
		s.press(" if width = 5\r")
		s.expect("Breakpoint 1 set", dlvPrompt)
		// Ctrl-C races with the stops at which the condition is found false.
		for range interrupts {
			s.resume(p.PID)
			s.press("\x03")
			s.expect("received SIGINT", "> ", dlvPrompt)
		}
		s.press("ocaml print Till.prices\r")
		s.expect(`[("tea", 3); ("cake", 5)]`, dlvPrompt)

		// The terminal closes while the breakpoint is in the process.
		s.resume(p.PID)
		_ = s.master.Close()
		_ = s.cmd.Wait() // it ends by the hang-up
		// Each turn of its loop counts, and would die at a breakpoint.
		turns := func() string { return fixture.Run(t, ".", "camlscope", "print", p.Target(), "Till.turns") }
		for range 2 {
			before := turns()
			await(t, "the process to run on", func() bool { return turns() != before })
		}
	})
}
