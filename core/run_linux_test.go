package core_test

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/camlscope/camlscope/core"
)

func TestRunStopsOnlyForFatalSignals(t *testing.T) {
	s := build(t)
	for _, c := range []struct {
		mode   string
		status int
		crash  string
	}{
		{"exit", 7, ""},
		{"recover", 0, ""},
		{"abort", 134, "sent"},
		{"recover, then raise", 139, "sent"},
		{"fault", 139, "fault"},
		{"reraise", 139, "fault"},
		{"reraise at once", 139, "fault"},
	} {
		t.Run(c.mode, func(t *testing.T) {
			var out strings.Builder
			cmd := exec.Command("/bin/sh", "-c", `ulimit -c 0; exec "$@"`, "sh", s.exe, c.mode)
			cmd.Stdout = &out
			outcome := must(core.Run(cmd, nil, core.Options{}))(t)
			if outcome.Status != c.status || (outcome.Crash != nil) != (c.crash != "") || !strings.Contains(out.String(), "counted") {
				t.Fatalf("%+v, having printed %q", outcome, out.String())
			}
			p := outcome.Crash
			if p == nil {
				return
			}
			defer p.Close()
			wantWord(t, p, lookup(t, p, "changed").Addr, 42)
			if c.crash == "fault" {
				wantFault(t, p)
			} else if got := p.Threads()[0].Signal; got.Fault || got.Number != c.status-128 {
				t.Errorf("signal %+v", got)
			}
		})
	}
}

func TestRunKeepsJobControlAndForwardsSignals(t *testing.T) {
	cmd := exec.Command(build(t).exe, "churn")
	must(cmd.StdinPipe())(t)
	out := must(cmd.StdoutPipe())(t)
	forward, ended := make(chan os.Signal), make(chan core.Outcome)
	go func() {
		outcome, err := core.Run(cmd, forward, core.Options{})
		if err != nil {
			t.Error(err)
		}
		ended <- outcome
	}()
	must(bufio.NewReader(out).ReadString('\n'))(t)
	forward <- syscall.SIGSTOP
	eventually(t, "it stopped", func() bool { return strings.Trim(states(cmd.Process.Pid), "tT") == "" })
	forward <- syscall.SIGCONT
	eventually(t, "it ran again", func() bool { return strings.Contains(states(cmd.Process.Pid), "S") })
	forward <- syscall.SIGTERM
	if outcome := <-ended; outcome.Status != 143 || outcome.Signal.Name != "SIGTERM" || outcome.Crash != nil {
		t.Errorf("%+v", outcome)
	}
}

func TestRunReportsAProgramThatCannotStart(t *testing.T) {
	_, err := core.Run(exec.Command("/no/such/program"), nil, core.Options{})
	wantError(t, err, "/no/such/program", "no such file")
}
