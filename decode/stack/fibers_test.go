package stack_test

import (
	"slices"
	"testing"

	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestFibers(t *testing.T) {
	eachBackend(t, 5, func(t *testing.T, c fixture.Compiler, bytecode bool) {
		p := c.Build(t, program(bytecode, "stubs.c", "oracle.ml", "fibers.ml")).Start(t)
		checkFibers(t, c, p, stacks(t, p.Target()), oracle(t, p, "running"), "stub_block", "fiber", "fiber", "main")
		first := p.Lines
		p.Next(t)
		p.Lines = append(p.Lines, first...)
		checkFibers(t, c, p, stacks(t, p.Target()), throughCallback(t, p), "stub_block", "stub_call", "fiber", "fiber", "main")
		p.Next(t)
		p.Lines = append(p.Lines, first...)
		checkFibers(t, c, p, stacks(t, p.Target()), throughCallback(t, p), "stub_block", "stub_call", "fiber", "main")
	})
}

// throughCallback joins two of the runtime's backtraces, because inside a
// callback it stops at the end of the fiber.
func throughCallback(t *testing.T, p *fixture.Process) []string {
	t.Helper()
	inner, outer := oracle(t, p, "callback"), oracle(t, p, "around")
	return slices.Concat(inner[:slices.Index(inner, outer[0])], outer)
}

func checkFibers(t *testing.T, c fixture.Compiler, p *fixture.Process, report stack.Report, running []string, order ...string) {
	t.Helper()
	thread := threadIn(t, report, "stub_ready")
	checkTrace(t, c, "running", thread.Trace, running)
	checkOrder(t, thread.Trace, order...)
	// One more was resumed, and one was dropped.
	if f := report.Fibers; len(f) != 2 || f[0].Count != 7 || f[1].Count != 2 {
		t.Fatalf("want groups of 7 and 2 fibers, got %+v", f)
	}
	checkTrace(t, c, "many", report.Fibers[0].Trace, oracle(t, p, "many"))
	checkTrace(t, c, "nested", report.Fibers[1].Trace, oracle(t, p, "nested"))
}
