//go:build linux && amd64

package main

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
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
			t.Parallel()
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
	cmd.Env = append(os.Environ(), "TERM=xterm", "HOME="+cmd.Dir, "XDG_CONFIG_HOME="+cmd.Dir, "DEBUGINFOD_URLS=")
	cmd.WaitDelay = time.Second
	// The C library's debug files, where a machine has them, take a second to load.
	settings := fstest.MapFS{"dlv/config.yml": {Data: []byte(`debug-info-directories: ["/nonexistent"]`)}}
	if err := os.CopyFS(cmd.Dir, settings); err != nil {
		t.Fatal(err)
	}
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
			want = strings.TrimSpace(want)
			var found bool
			if unwanted, negated := strings.CutPrefix(want, "!"); negated {
				found = !strings.Contains(accidental.ReplaceAllString(reply, ""), unwanted)
			} else {
				_, rest, found = strings.Cut(rest, want)
			}
			if !found {
				t.Fatalf("command %d, %s: want %q in\n%s", i+1, commands[i], want, reply)
			}
		}
	}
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
	return strings.TrimSpace(fixture.Run(t, ".", fixture.Need(t, "go"), "tool", "-n", "dlv"))
}

// accidental matches addresses and hashes, in which any short number may occur by chance.
var accidental = regexp.MustCompile(`[0-9a-f]{12,}`)
