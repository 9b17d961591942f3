package ocaml_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/fixture"
)

// ocamlStacks returns a line for each thread that runs OCaml: what it does, and its OCaml frames.
func ocamlStacks(t *testing.T, target *ocaml.Target) (lines []string) {
	t.Helper()
	report := must(target.Stacks(t.Context(), stack.Options{}))(t)
	for _, thread := range report.Threads {
		var frames []string
		for _, f := range thread.Frames {
			if f.Lang == stack.OCaml {
				frames = append(frames, fmt.Sprintf("%s:%d", f.Function, f.Line))
			}
		}
		if frames != nil {
			lines = append(lines, fmt.Sprint(thread.State, thread.Wait, frames))
		}
	}
	return append(lines, report.Missing...)
}

// answers returns what the commands say of a target, less what only C symbols can give.
func answers(t *testing.T, target *ocaml.Target) []string {
	t.Helper()
	lines := ocamlStacks(t, target)
	a := must(target.Heap(t.Context()))(t)
	lines = append(lines, fmt.Sprint(target.Info().Version, a.Blocks, a.Bytes, a.Garbage, a.Missing))
	for _, g := range must(a.Groups(t.Context(), "type"))(t) {
		lines = append(lines, fmt.Sprintf("%s: %d, %d", g.Name, g.Blocks, g.Bytes))
	}
	for _, f := range must(target.Verify(t.Context()))(t).Findings {
		if f.Kind != "bad-malloc" { // the C heap is found by its symbols
			lines = append(lines, fmt.Sprint(f))
		}
	}
	return lines
}

func TestAStrippedProgramAnswersAsItsTwin(t *testing.T) {
	host := fixture.StaticServer
	host.Sources, host.Flags = []string{"static/host.c", "static/server.ml"}, []string{"-ccopt", "-Wl,--no-export-dynamic"}
	for name, program := range map[string]fixture.Program{"static": fixture.StaticServer, "C host": host} {
		t.Run(name, func(t *testing.T) {
			fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
				if !c.AtLeast(4, 13) || name != "static" && c.Name != "4.14" && c.Name != "5.3" {
					return
				}
				twin := c.Build(t, program)
				path := twin.Stripped(t).Start(t).KernelCore(t)
				p := must(core.Open(t.Context(), path, core.Options{}))(t)
				defer p.Close()
				if _, ok := p.Lookup("caml_frametable"); ok {
					t.Fatal("the program has kept its symbols")
				}
				withSymbols := must(ocaml.Open(t.Context(), path, core.Options{Exe: twin.Path}))(t)
				defer withSymbols.Close()
				got, want := answers(t, must(ocaml.New(p))(t)), answers(t, withSymbols)
				for i := range max(len(got), len(want)) {
					if i == len(got) || i == len(want) || got[i] != want[i] {
						t.Fatalf("stripped, it says %q, and its twin %q", got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
					}
				}
			})
		})
	}
}

func TestBytecodeWithoutEventsNamesItsUnits(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		if !c.AtLeast(4, 12) {
			return // the fixture uses Atomic
		}
		// The same code, linked with its events, says which unit each frame is in.
		units := func(noDebug bool) (all []string) {
			program := fixture.StaticServer
			program.Flags, program.Bytecode, program.NoDebug = nil, true, noDebug
			target := openTarget(t, c.Build(t, program).Start(t).Target())
			for _, thread := range must(target.Stacks(t.Context(), stack.Options{}))(t).Threads {
				for _, f := range thread.Frames {
					if unit, _, _ := strings.Cut(f.Function, "."); f.Lang == stack.OCaml {
						all = append(all, unit)
					}
				}
			}
			return slices.Compact(all) // events keep some calls from being tail calls
		}
		if got, want := units(true), units(false); !slices.Equal(got, want) || !slices.Contains(got, "Server") {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestMuslOnAStoredSnapshot(t *testing.T) {
	target := openTarget(t, fixture.Path("static/server-musl.zst"))
	report := must(target.Stacks(t.Context(), stack.Options{}))(t)
	threads := map[string]stack.Thread{} // by the function of Server that each is in
	for _, thread := range report.Threads {
		if i := slices.IndexFunc(thread.Frames, func(f stack.Frame) bool { return strings.HasPrefix(f.Function, "Server.") }); i >= 0 {
			threads[thread.Frames[i].Function] = thread
		} else if !thread.Idle {
			t.Errorf("thread %d is neither the program's nor idle", thread.ID)
		}
	}
	for function, want := range map[string]stack.Wait{
		"Server.checkout": {For: "mutex Server.lock", Thread: threads["Server.serve"].ID},
		"Server.watch":    {For: "a condition"},
		"Server.follow":   {For: fmt.Sprintf("thread %d to end", threads["Server.checkout"].ID), Thread: threads["Server.checkout"].ID},
	} {
		if got := threads[function]; got.Wait == nil || *got.Wait != want || got.Incomplete != "" || !strings.HasPrefix(got.Role, "domain 0") {
			t.Errorf("%s waits for %+v, want %+v: %+v", function, got.Wait, want, got)
		}
	}
	if lines := answers(t, target); !slices.Contains(lines, "Server.session: 200, 4800") {
		t.Errorf("the heap lacks the 200 sessions: %q", lines)
	}
}
