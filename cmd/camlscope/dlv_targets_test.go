//go:build linux && amd64

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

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

// A client that is killed cannot take its breakpoints with it.
func TestDlvLostConnection(t *testing.T) {
	dlv := stockDlv(t)
	withBothRuntimes(t, func(t *testing.T, _ fixture.Compiler, till fixture.Executable) {
		p := till.Start(t, "wait")
		lose := func(server ...string) (addr string) {
			addr = awaitAddress(t, debuggerCommand(t, server[0], append(server[1:], "attach", p.Target(), "--headless")...))
			s := openScreen(t, "connect", addr)
			s.press("break handle\r")
			s.expect("Breakpoint 1 set", dlvPrompt)
			s.resume(p.PID)
			_ = s.cmd.Process.Kill()
			_ = s.cmd.Wait() // it was killed
			return addr
		}
		for _, server := range [][]string{{dlv}, {"camlscope", "dlv"}} {
			lose(server...)
			await(t, "the server to let go", func() bool { return procStatus(p.PID, "TracerPid") == "0" })
			runsOn(t, p)
		}
		addr := lose("camlscope", "dlv", "--accept-multiclient")
		runsOn(t, p)
		converse(t, waitingTill+"\n(dlv) quit -c", "connect", addr)
		runsOn(t, p)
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
