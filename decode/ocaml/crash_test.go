package ocaml_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/fixture"
)

// firstFinding runs a program until it crashes, and returns what verify says first.
func firstFinding(t *testing.T, exe fixture.Executable, args ...string) verify.Finding {
	t.Helper()
	cmd := exec.Command(exe.Path, args...)
	cmd.Dir = t.TempDir() // where the kernel may leave a core
	outcome, err := core.Run(cmd, nil, core.Options{})
	if err != nil || outcome.Crash == nil {
		t.Fatal(outcome, err)
	}
	defer outcome.Crash.Close()
	crashed, err := ocaml.New(outcome.Crash)
	if err != nil {
		t.Fatal(err)
	}
	report, err := crashed.Verify(t.Context())
	if err != nil || len(report.Findings) == 0 {
		t.Fatalf("%s: %+v, %v", args, report, err)
	}
	return report.Findings[0]
}

func wantFinding(t *testing.T, f verify.Finding, kind verify.Kind, says ...string) {
	t.Helper()
	if f.Severity != verify.Error || f.Kind != kind || slices.ContainsFunc(says, func(s string) bool { return !strings.Contains(fmt.Sprint(f), s) }) {
		t.Errorf("want an error of kind %s that says %q, got %+v", kind, says, f)
	}
}

func TestTheCrashingThreadGivesTheCause(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		exe := c.Build(t, fixture.Program{Sources: []string{"crash/causes_stubs.c", "crash/causes.ml"}, Flags: []string{"-cclib", "-lpthread"}, Strip: true})
		wantFinding(t, firstFinding(t, exe, "closure"), verify.Dangling, "timer_fire", "is stale", "malloc's memory", "offset 8")
		if c.AtLeast(5, 0) { // OCaml 4 runs on until another thread meets the damage
			wantFinding(t, firstFinding(t, exe, "unlocked"), verify.NoLock, "fetch_unlocked", "caml_failwith")
			wantFinding(t, firstFinding(t, exe, "thread"), verify.UnregisteredThread, "caml_callback")
		}
	})
}

func TestAProgramWithNoStubsIsNotBlamedForThem(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		program := fixture.Program{Sources: []string{"crash/unsafe.ml"}}
		exe := c.Build(t, program)
		magic, marshal := firstFinding(t, exe, "magic"), firstFinding(t, exe, "marshal")
		wantFinding(t, magic, verify.TypeMismatch, "account.owner has the type string, but is the integer 2")
		wantFinding(t, marshal, verify.WildPointer, "just past the end of the block")
		if c.AtLeast(5, 0) { // OCaml 4 has by then reused the pair's place
			wantFinding(t, marshal, verify.WildPointer, "A pair was read as a triple")
		}
		program.NoDebug, program.Strip = true, true
		untyped := firstFinding(t, c.Build(t, program), "magic")
		wantFinding(t, untyped, verify.TypeMismatch, "has an integer where", "no C stubs")
		if text := fmt.Sprint(magic, marshal, untyped); strings.Contains(text, "C code") || strings.Contains(text, "each stub") {
			t.Errorf("C is blamed: %s", text)
		}
	})
}

func TestStacksShowWhoKeepsTheWorldFromStopping(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		if !c.AtLeast(5, 0) {
			return
		}
		p := c.Build(t, fixture.Program{Sources: []string{"crash/world_stubs.c", "crash/world.ml"}, Strip: true}).Start(t)
		// The program cannot say when it is stuck, so look until it is.
		var waiting, late []stack.Thread
		for tries := 0; len(waiting) != 2 || len(late) != 1 || !strings.Contains(waiting[0].Wait.For, "in wait_for_reply"); tries++ {
			target, err := ocaml.Open(t.Context(), p.Target(), core.Options{})
			if err != nil {
				t.Fatal(err)
			}
			report, err := target.Stacks(t.Context(), stack.Options{NoFibers: true})
			if closeErr := target.Close(); err != nil || closeErr != nil {
				t.Fatal(err, closeErr)
			}
			waiting = slices.DeleteFunc(slices.Clone(report.Threads), func(t stack.Thread) bool { return t.Wait == nil })
			late = slices.DeleteFunc(report.Threads, func(t stack.Thread) bool { return !strings.Contains(t.State, "from stopping the world") })
			if tries == 1000 {
				t.Fatalf("waiting: %+v\nlate: %+v", waiting, late)
			}
			time.Sleep(10 * time.Millisecond)
		}
		for _, thread := range waiting {
			if thread.Wait.Thread != late[0].ID || !strings.Contains(thread.Wait.For, "stop the world") {
				t.Errorf("thread %d waits for %+v, and thread %d is late", thread.ID, thread.Wait, late[0].ID)
			}
		}
	})
}
