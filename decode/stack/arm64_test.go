package stack_test

import (
	"os"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

// stored returns a snapshot of an arm64 kernel's core, and what its program printed.
func stored(t *testing.T, name string) (snapshot string, p *fixture.Process) {
	t.Helper()
	base := fixture.Path("stack/" + name + "-arm64")
	facts, err := os.ReadFile(base + ".txt")
	must(t, err)
	return base + ".zst", &fixture.Process{Lines: strings.Split(string(facts), "\n")}
}

func TestARM64(t *testing.T) {
	for _, version := range []string{"4.13", "5.3"} {
		t.Run(version, func(t *testing.T) {
			c := fixture.Compiler{Version: version}
			snapshot, p := stored(t, "stored-"+version)
			inspect(t, snapshot, stack.Options{}, func(target *decode.Target, report stack.Report) {
				if arch := target.Process().Arch(); arch != core.ARM64 {
					t.Fatalf("the architecture is %v", arch)
				}
				main := threadIn(t, report, "stub_ready")
				checkTrace(t, c, "handler", main.Trace, oracle(t, p, "handler"))
				checkOrder(t, main.Trace, "stub_handler", "signal", "stub_signal", "stored.ml", "stub_call", "stored.ml", "main", "_start")
				checkTrace(t, c, "sleeper", threadIn(t, report, "stub_sleep").Trace, oracle(t, p, "sleeper"))
				checkHelpers(t, report, 2)
				if len(report.Locks) != 1 || report.Locks[0].Thread != main.ID {
					t.Errorf("the locks are %v, want the runtime lock held by %d", report.Locks, main.ID)
				}
				checkStoredHeap(t, target, p)
			})
		})
	}
}

func checkStoredHeap(t *testing.T, target *decode.Target, p *fixture.Process) {
	t.Helper()
	v, err := target.Value("Stored.(0).(7)", value.Options{})
	must(t, err)
	if want := `("7", 1.75, 7L)`; v.String() != want {
		t.Errorf("an element is %v, want %s", v, want)
	}
	size, err := target.Size(t.Context(), "Stored.(0)", value.Options{})
	must(t, err)
	if want := 8 * p.Int(t, "words"); size.Bytes != want {
		t.Errorf("the table has %d bytes, want %d", size.Bytes, want)
	}
	if path := holder(t, target, "held by a blocked thread"); !strings.Contains(path, "stored.ml:13") {
		t.Errorf("the blocked thread's string is held by %q", path)
	}
	analysis, err := target.Heap(t.Context())
	must(t, err)
	if len(analysis.Missing) > 0 {
		t.Errorf("the heap is incomplete: %v", analysis.Missing)
	}
}

func TestARM64Fibers(t *testing.T) {
	snapshot, p := stored(t, "fibers-5.3")
	checkFibers(t, fixture.Compiler{Version: "5.3"}, p, stacks(t, snapshot), throughCallback(t, p), "stub_block", "stub_call", "fiber", "fiber", "main")
}
