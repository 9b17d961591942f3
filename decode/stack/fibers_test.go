package stack_test

import (
	"slices"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

func TestFibers(t *testing.T) {
	eachBackend(t, 5, func(t *testing.T, c fixture.Compiler, bytecode bool) {
		p := c.Build(t, program(bytecode, "stubs.c", "oracle.ml", "fibers.ml")).Start(t)
		many, nested := oracle(t, p, "many"), oracle(t, p, "nested")
		check := func(want []string, order ...string) {
			t.Helper()
			report := stacks(t, p.Target())
			thread := threadIn(t, report, "stub_ready")
			checkTrace(t, c, "running", thread.Trace, want)
			checkOrder(t, thread.Trace, order...)
			// One more was resumed, and one was dropped.
			if f := report.Fibers; len(f) != 2 || f[0].Count != 7 || f[1].Count != 2 {
				t.Fatalf("want groups of 7 and 2 fibers, got %+v", f)
			}
			checkTrace(t, c, "many", report.Fibers[0].Trace, many)
			checkTrace(t, c, "nested", report.Fibers[1].Trace, nested)
		}
		check(oracle(t, p, "running"), "stub_block", "fiber", "fiber", "main")

		// Inside a callback the runtime's own backtrace stops at the end of the fiber.
		p.Next(t)
		inner, outer := oracle(t, p, "callback"), oracle(t, p, "around")
		check(slices.Concat(inner[:slices.Index(inner, outer[0])], outer), "stub_block", "stub_call", "fiber", "fiber", "main")
	})
}
