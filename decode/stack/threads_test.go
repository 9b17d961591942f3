package stack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestStacksEqualTheRuntimes(t *testing.T) {
	stops := []struct {
		key, state string
		order      []string
	}{
		{"blocked", "in C", []string{"stub_block", "stops.ml"}},
		{"callback", "in C", []string{"stub_block", "stops.ml", "stub_call", "stops.ml", "list.ml", "stub_call", "stops.ml"}},
		{"noalloc", "in a noalloc call", []string{"stub_noalloc", "stops.ml"}},
		{"handler", "in a signal handler", []string{"stub_handler", "signal", "stub_signal", "stops.ml"}},
		{"collector", "in a minor collection", []string{"stub_finalise", "caml_gc_minor", "stops.ml"}},
		{"finaliser", "in C", []string{"stub_block", "stops.ml", "caml_gc_full_major", "stops.ml"}},
	}
	eachBackend(t, 4, func(t *testing.T, c fixture.Compiler, bytecode bool) {
		p := c.Build(t, program(bytecode, "stubs.c", "oracle.ml", "stops.ml")).Start(t)
		sleeper := oracle(t, p, "sleeper")
		// The tick thread is known by its frames, which it lacks until it first runs.
		await(t, p.PID, func(r stack.Report) bool {
			return slices.ContainsFunc(r.Threads, func(t stack.Thread) bool { return t.Idle })
		})
		for i, stop := range stops {
			if i > 0 {
				p.Next(t)
			}
			report := stacks(t, p.Target())
			thread, want := threadIn(t, report, "stub_ready"), oracle(t, p, stop.key)
			if stop.key == "noalloc" && bytecode {
				stop.state = "in C" // the interpreter treats all primitives alike
			}
			if stop.key == "collector" && strings.HasPrefix(c.Version, "5.0.") {
				stop.state, stop.order = "in a major collection", stop.order[:1] // it finalises nothing sooner
			}
			checkTrace(t, c, stop.key, thread.Trace, want)
			checkOrder(t, thread.Trace, append(slices.Clip(stop.order), "main")...)
			if thread.State != stop.state || thread.ID != p.PID || !strings.HasSuffix(thread.Role, "systhread 0") {
				t.Errorf("%s: thread %d (%s) is %q, want the main thread %q", stop.key, thread.ID, thread.Role, thread.State, stop.state)
			}
			checkTrace(t, c, "sleeper", threadIn(t, report, "stub_sleep").Trace, sleeper)
			checkHelpers(t, report, 2)
			held := slices.ContainsFunc(report.Locks, func(l stack.Lock) bool { return l.Thread == p.PID })
			if released := stop.order[0] == "stub_block"; released == held && c.AtLeast(4, 10) {
				t.Errorf("%s: locks are %v", stop.key, report.Locks)
			}
		}
	})
}

// checkHelpers checks that all threads but the program's own are idle helpers.
func checkHelpers(t *testing.T, report stack.Report, own int) {
	t.Helper()
	var active []string
	for _, thread := range report.Threads {
		if !thread.Idle {
			active = append(active, thread.Role+show(thread.Trace))
		}
	}
	if len(active) != own || len(report.Threads) == own {
		t.Errorf("of %d threads, want %d at work, got %s", len(report.Threads), own, strings.Join(active, "\n"))
	}
}

func TestValues(t *testing.T) {
	eachBackend(t, 4, func(t *testing.T, c fixture.Compiler, bytecode bool) {
		p := c.Build(t, program(bytecode, "stubs.c", "oracle.ml", "stops.ml")).Start(t)
		inspect(t, p.Target(), stack.Options{Values: true}, func(_ *decode.Target, report stack.Report) {
			var held []string
			for _, f := range threadIn(t, report, "stub_ready").Frames {
				for _, slot := range f.Values {
					if text := slot.Value.String(); strings.HasPrefix(text, `"held`) {
						held = append(held, fmt.Sprint(f.Line, " ", text))
					}
				}
			}
			want := []string{`21 "held by frame 0"`, `21 "held by frame 1"`, `21 "held by frame 2"`, `21 "held by frame 3"`}
			if c.IsFlambda() && !bytecode { // it inlines the first call of the recursion, whose slots are then its caller's
				want[3] = `48 "held by frame 3"`
			}
			if !slices.Equal(held, want) {
				t.Errorf("frames hold %q, want %q", held, want)
			}
		})
	})
}

func TestDeadlock(t *testing.T) {
	eachBackend(t, 4, func(t *testing.T, c fixture.Compiler, bytecode bool) {
		p := c.Build(t, program(bytecode, "deadlock.ml")).Start(t)
		var report stack.Report
		settled := func() bool {
			report = stacks(t, p.Target())
			return report.Deadlocks != nil && report.Threads[0].Wait != nil && report.Threads[0].Wait.Thread != 0
		}
		for deadline := time.Now().Add(10 * time.Second); !settled() && time.Now().Before(deadline); {
			time.Sleep(20 * time.Millisecond)
		}
		checkHelpers(t, report, 3)
		var workers [3]stack.Thread // by systhread
		for _, thread := range report.Threads {
			if _, n, ok := strings.Cut(thread.Role, "systhread "); ok && thread.Wait != nil {
				workers[n[0]-'0'] = thread
			}
		}
		save, spend := workers[1].ID, workers[2].ID
		if want := []int{min(save, spend), max(save, spend)}; len(report.Deadlocks) != 1 || !slices.Equal(report.Deadlocks[0], want) {
			t.Fatalf("deadlocks are %v, want %v", report.Deadlocks, want)
		}
		for i, want := range []stack.Wait{
			{For: fmt.Sprintf("thread %d to end", save), Thread: save},
			{For: "mutex Deadlock.savings", Thread: spend},
			{For: "mutex Deadlock.checking", Thread: save},
		} {
			got := workers[i].Wait
			if got != nil && bytecode && strings.HasPrefix(got.For, "mutex 0x") {
				want.For = got.For // a unit of bytecode has no globals until it has run to its end
			}
			if got == nil || *got != want {
				t.Errorf("systhread %d waits for %v, want %v", i, got, want)
			}
		}
	})
}

func TestCrashInDeepRecursion(t *testing.T) {
	eachBackend(t, 4, func(t *testing.T, c fixture.Compiler, bytecode bool) {
		p := c.Build(t, program(bytecode, "stubs.c", "crash.ml")).Launch(t)
		thread := stacks(t, p.AwaitCore(t)).Threads[0]
		if thread.Signal != "SIGSEGV" || thread.Fault == nil || *thread.Fault != 0x48 || thread.ID == p.PID {
			t.Errorf("the first thread is %d, with %s at %v", thread.ID, thread.Signal, thread.Fault)
		}
		checkOrder(t, thread.Trace, "stub_crash", "crash.ml", "thread.ml")
		folded, calls := thread.Folded(), 0
		for _, f := range folded {
			if f.File == "crash.ml" && f.Line < 7 {
				calls++
			}
			if f.Fold != nil {
				calls += f.Fold.Frames
			}
		}
		if calls != 100_001 || len(folded) > 24 {
			t.Errorf("%d lines account for %d calls, want one screen and 100001:%s", len(folded), calls, show(thread.Trace))
		}
	})
}
