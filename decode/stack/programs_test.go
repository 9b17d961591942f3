package stack_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/fixture"
)

// await returns the first report of a live process that satisfies done.
func await(t *testing.T, pid int, done func(stack.Report) bool) stack.Report {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		report := stacks(t, strconv.Itoa(pid))
		if done(report) {
			return report
		}
		if time.Now().After(deadline) {
			t.Fatalf("the process stays at%s", show(report.Threads[0].Trace))
		}
	}
}

// TestDebiansPrograms stops real, stripped programs as they wait for input.
func TestDebiansPrograms(t *testing.T) {
	for _, p := range []struct {
		command, pipe string
		want          []string
	}{
		{"unison -server", "", []string{"lwt_unix_impl.ml", "main.ml", "main"}},
		{"menhir in.mly", "in.mly", []string{"stdlib.ml", "src/IO.ml", "src/front.ml", "main"}},
		{"dune format-dune-file", "", []string{"stdlib.ml", "bin/main.ml", "main"}},
		{"ocamlopt.opt -c in.ml", "in.ml", []string{"stdlib.ml", "driver/pparse.ml", "driver/optmaindriver.ml", "main"}},
		{"ocaml", "", []string{"toplevel/topcommon.ml", "lexing.ml", "toplevel/toploop.ml", "caml_interprete", "main"}},
	} {
		args := strings.Fields(p.command)
		t.Run(args[0], func(t *testing.T) {
			if _, err := os.Stat("/etc/debian_version"); err != nil {
				t.Skip("the expected frames are those of Debian's builds")
			}
			cmd := exec.Command(fixture.Need(t, "/usr/bin/"+args[0]), args[1:]...)
			cmd.Dir = t.TempDir()
			cmd.Env = []string{"HOME=" + cmd.Dir}
			if p.pipe != "" {
				must(t, syscall.Mkfifo(filepath.Join(cmd.Dir, p.pipe), 0o600))
			}
			_, err := cmd.StdinPipe()
			must(t, err)
			must(t, cmd.Start())
			defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
			time.Sleep(300 * time.Millisecond) // until it has a runtime

			thread := await(t, cmd.Process.Pid, func(r stack.Report) bool {
				return slices.ContainsFunc(r.Threads[0].Frames, func(f stack.Frame) bool {
					return slices.Contains([]string{"caml_read_fd", "caml_sys_open", "unix_select"}, f.Function)
				})
			}).Threads[0]
			checkOrder(t, thread.Trace, p.want...)
			if thread.Incomplete != "" {
				t.Error(thread.Incomplete)
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPlugins(t *testing.T) {
	eachBackend(t, 4, func(t *testing.T, c fixture.Compiler, bytecode bool) {
		if c.Name != "4.13" && c.Name != "5.3" {
			t.Skip("one release of each family is enough")
		}
		host := c.Build(t, fixture.Program{
			Sources: []string{"stack/oracle.ml", "stack/host.ml"}, Libraries: []string{"dynlink"}, Bytecode: bytecode, Strip: !bytecode,
		})
		dir := t.TempDir()
		source, err := os.ReadFile(fixture.Path("stack/plugin.ml"))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, "plugin.ml"), source, 0o644))
		tool, mode, plugin := "ocamlopt", "-shared", filepath.Join(dir, "plugin.cmxs")
		if bytecode {
			tool, mode, plugin = "ocamlc", "-a", filepath.Join(dir, "plugin.cma")
		}
		fixture.Run(t, dir, c.Tool(tool), "-g", "-I", filepath.Dir(host.Path), mode, "plugin.ml", "-o", plugin)

		p := host.Start(t, plugin)
		trace := stacks(t, p.Target()).Threads[0].Trace
		checkOrder(t, trace, "plugin.ml", "plugin.ml", "host.ml", "main")
		// Further out, the backtraces of OCaml 5's interpreter take Dynlink's exception handlers for calls.
		trace.Frames = slices.DeleteFunc(trace.Frames, func(f stack.Frame) bool { return f.File != "plugin.ml" })
		checkTrace(t, c, "plugin", trace, oracle(t, p, "plugin")[:2])
	})
}
