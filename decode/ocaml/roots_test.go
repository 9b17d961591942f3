package ocaml_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/internal/fixture"
)

func openTarget(t *testing.T, target string) *ocaml.Target {
	t.Helper()
	opened, err := ocaml.Open(t.Context(), target, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { opened.Close() })
	return opened
}

// wantAllLive compares a target with what its program's Gc.stat found live.
func wantAllLive(t *testing.T, p *fixture.Process, target string) {
	t.Helper()
	const slack = 4000 // it has allocated a little since, and dropped a little
	c := analyse(t, target)
	c.about("reachable bytes", c.Bytes, p.Int(t, "live")-slack, 2*slack)
}

func TestRootsOfAPluginWhoseFileIsGone(t *testing.T) {
	for _, name := range []string{"4.13", "5.3"} {
		t.Run(name, func(t *testing.T) {
			c, dir := fixture.Named(t, name), t.TempDir()
			fixture.Run(t, dir, "cp", fixture.Path("roots/plugin.ml"), ".")
			fixture.Run(t, dir, c.Tool("ocamlopt"), "-shared", "plugin.ml", "-o", "plugin.cmxs")
			plugin := filepath.Join(dir, "plugin.cmxs")
			loader := fixture.Program{Sources: []string{"roots/counted.ml", "roots/loader.ml"}, Libraries: []string{"dynlink"}, Strip: true}
			exe := c.Build(t, loader)
			p := exe.Start(t, plugin)
			dumped := p.KernelCore(t)
			wantAllLive(t, p, dumped)
			if err := os.Remove(plugin); err != nil {
				t.Fatal(err)
			}
			wantAllLive(t, p, dumped)
			if report := verifyTarget(t, dumped); len(report.Findings) > 0 {
				t.Errorf("verify finds %+v", report)
			}
		})
	}
}

func TestRootsOfMemprof(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		if !c.AtLeast(4, 11) || c.AtLeast(5, 0) && !c.AtLeast(5, 3) {
			return
		}
		exe := c.Build(t, fixture.Program{Sources: []string{"roots/counted.ml", "roots/tracked.ml"}, Libraries: []string{"unix", "threads"}, Strip: true})
		for _, mode := range []string{"sample", "stop", "thread"} {
			t.Run(mode, func(t *testing.T) {
				p := exe.Start(t, mode)
				wantAllLive(t, p, p.Target())
			})
		}
	})
}

func TestHookBehindTheThreadLibrarysMakesTotalsIncomplete(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		sources := []string{"roots/hook_stubs.c", "roots/counted.ml", "roots/hook.ml"}
		p := c.Build(t, fixture.Program{Sources: sources, Libraries: []string{"unix", "threads"}, Strip: true}).Start(t)
		a, err := openTarget(t, p.Target()).Heap(t.Context())
		if err != nil || !strings.Contains(fmt.Sprint(a.Missing), "caml_scan_roots_hook") {
			t.Errorf("%v; %d of %d bytes are reachable, and missing are %q", err, a.Bytes, p.Int(t, "live"), a.Missing)
		}
	})
}
