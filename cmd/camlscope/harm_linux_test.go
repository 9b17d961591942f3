package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/camlscope/camlscope/internal/fixture"
)

// A backgroundRun is camlscope running in the background.
type backgroundRun struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader // standard output and error
}

func startInBackground(t *testing.T, args ...string) backgroundRun {
	cmd := exec.Command("camlscope", args...)
	in, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		cmd.Stderr = cmd.Stdout
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	})
	return backgroundRun{cmd, in, bufio.NewReader(out)}
}

// awaitState waits until a process's state is one of some letters.
func awaitState(t *testing.T, pid int, letters string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(letters, stateOf(pid)); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("process %d is in state %s, want one of %s", pid, stateOf(pid), letters)
		}
	}
}

func stateOf(pid int) string {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	_, rest, _ := strings.Cut(string(stat), ") ")
	return (rest + "?")[:1]
}

// blockedPrint starts a print that stays blocked, on a pipe that nobody writes
// to, after it has stopped its target. It returns once that has happened.
func blockedPrint(t *testing.T, target *fixture.Process) (run backgroundRun, unblock func()) {
	hints := filepath.Join(t.TempDir(), "slow.h")
	if err := syscall.Mkfifo(hints, 0o600); err != nil {
		t.Fatal(err)
	}
	run = startInBackground(t, "print", target.Target(), "Assorted.(3).(0)", "--raw", "--header", hints)
	pipe, err := os.OpenFile(hints, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pipe.Close() })
	return run, func() { pipe.Close() }
}

var assortedProgram = fixture.Program{Sources: []string{"core/assorted.ml", "core/waiting.ml"}, Libraries: []string{"unix", "threads"}}

func TestSlowCommandLetsItsTargetRunOn(t *testing.T) {
	target := fixture.Named(t, "5.3").Build(t, assortedProgram).Start(t)
	want := fixture.Run(t, "", "camlscope", "print", target.Target(), "Assorted.(3).(0)", "--raw")
	run, unblock := blockedPrint(t, target)
	awaitState(t, target.PID, "SR")
	if err := syscall.Kill(target.PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	awaitState(t, target.PID, "Z")
	unblock()
	if got, _ := io.ReadAll(run.out); string(got) != want {
		t.Errorf("from the copy it printed %q, want %q", got, want)
	}
}

func TestSuspendedCommandLetsItsTargetGoFirst(t *testing.T) {
	target := fixture.Named(t, "5.3").Build(t, assortedProgram).Start(t)
	run, unblock := blockedPrint(t, target)
	if err := run.Process.Signal(syscall.SIGTSTP); err != nil {
		t.Fatal(err)
	}
	awaitState(t, run.Process.Pid, "T")
	if state := stateOf(target.PID); state == "t" {
		t.Error("the target is still stopped")
	}
	unblock()
	if err := run.Process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	out, _ := io.ReadAll(run.out)
	if err := run.Wait(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestCoreTruncatedWhileOpen(t *testing.T) {
	unpacked := func() string {
		path := filepath.Join(t.TempDir(), "core")
		fixture.Run(t, "", "camlscope", "dump", fixture.Path("values/kinds-4.14.zst"), "-o", path)
		return path
	}
	truncate := func(path string) {
		if err := os.Truncate(path, 0); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		damage func(path string)
		want   string
	}{
		"in place": {truncate, "truncated or changed while it was open"},
		"under another name": {func(path string) {
			if err := os.Rename(path, path+".old"); err != nil {
				t.Fatal(err)
			}
			truncate(path + ".old")
		}, "can no longer be read"},
	} {
		t.Run("shell, "+name, func(t *testing.T) {
			core := unpacked()
			shell := startInBackground(t, "shell", core)
			_, _ = io.WriteString(shell.in, "no-such-command\n") // which fails before it reads the core
			_, _ = shell.out.ReadString('\n')
			c.damage(core)
			_, _ = io.WriteString(shell.in, "heap\nverify\nstack\n")
			shell.in.Close()
			out, _ := io.ReadAll(shell.out)
			_ = shell.Wait()
			if shell.ProcessState.ExitCode() != 1 || strings.Count(string(out), c.want) != 3 {
				t.Errorf("%v: %.2000s", shell.ProcessState, out)
			}
		})
		t.Run("web, "+name, func(t *testing.T) {
			core := unpacked()
			url, _ := startInBackground(t, "web", core).out.ReadString('\n')
			c.damage(core)
			for _, route := range []string{"api/report/heap", "api/tree"} {
				response, err := http.Get(strings.TrimSpace(url) + route)
				if err != nil {
					t.Fatal(err)
				}
				body, _ := io.ReadAll(response.Body)
				response.Body.Close()
				if !strings.Contains(string(body), c.want) {
					t.Errorf("%s gives %.200s", route, body)
				}
			}
		})
	}
}
