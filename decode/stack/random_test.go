package stack_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/fixture"
)

// TestRandomStops interrupts busy programs. Wherever that catches a thread,
// its stack must lead through its worker to its entry point.
func TestRandomStops(t *testing.T) {
	eachBackend(t, 4, func(t *testing.T, c fixture.Compiler, bytecode bool) {
		source, stops := "busy_threads.ml", 10
		if c.AtLeast(5, 0) {
			source = "busy_domains.ml"
		}
		switch {
		case fixture.Long():
			stops = 1000
		case c.Name == "5.3" && !bytecode:
			stops = 200
		}
		p := c.Build(t, program(bytecode, "stubs.c", "work.ml", source)).Start(t)
		random := rand.New(rand.NewPCG(1, 2))
		states, unsure := map[string]int{}, 0
		for range stops {
			time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
			inspect(t, p.Target(), stack.Options{NoFibers: true}, func(_ *decode.Target, report stack.Report) {
				workers := 0
				for _, thread := range report.Threads {
					if strings.Contains(thread.Role, "backup") || strings.Contains(thread.Role, "tick") {
						continue
					}
					workers++
					states[thread.State]++
					if bytecode && strings.Contains(thread.Incomplete, "registers were not found") {
						unsure++ // the interpreter is starting or catching an exception, and the report says so
						continue
					}
					checkEntry(t, thread, source, thread.ID == p.PID)
				}
				if workers != 3 {
					t.Errorf("%d threads are at work, want 3", workers)
				}
			})
		}
		if unsure > 2+stops/20 {
			t.Errorf("%d stacks of %d are in doubt", unsure, 3*stops)
		}
		t.Log(states)
	})
}

// A callback unlinks its fiber's parent a few instructions before it roots it.
func TestStopsAroundACallback(t *testing.T) {
	p := fixture.Named(t, "5.3").Build(t, program(false, "stubs.c", "calling.ml")).Start(t)
	for range 100 {
		time.Sleep(100 * time.Microsecond)
		inspect(t, p.Target(), stack.Options{NoFibers: true}, func(_ *decode.Target, report stack.Report) {
			var calls []string
			for _, f := range report.Threads[0].Frames {
				if f.Lang == stack.OCaml && f.Function != "Calling.nothing" {
					calls = append(calls, f.Function)
				}
			}
			if got := strings.Join(calls, " "); got != "Calling.inner Calling.middle Calling.outer Calling" {
				t.Errorf("stopped in %s, the calls are %s", report.Threads[0].Frames[0].Function, got)
			}
		})
	}
}

func checkEntry(t *testing.T, thread stack.Thread, source string, main bool) {
	t.Helper()
	if main {
		checkOrder(t, thread.Trace, source, "main", "_start")
	} else if last := thread.Frames[len(thread.Frames)-1]; !strings.HasPrefix(last.Module, "libc.") {
		t.Errorf("the stack does not end in the C library:%s", show(thread.Trace))
	}
	if thread.Incomplete != "" || !slices.ContainsFunc(thread.Frames, func(f stack.Frame) bool { return f.File == source }) {
		t.Errorf("the stack does not reach %s:%s", source, show(thread.Trace))
	}
}
