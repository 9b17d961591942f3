package command

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/internal/fixture"
)

// TestBusyProgramsGiveWholeTotalsAndNoErrors stops healthy programs at any instruction.
func TestBusyProgramsGiveWholeTotalsAndNoErrors(t *testing.T) {
	const ballast = 4_000_000
	runs := 3
	if fixture.Long() {
		runs = 250
	}
	for _, c := range []struct{ compiler, kind string }{{"4.14", "threads"}, {"5.3", "threads"}, {"5.3", "domains"}, {"5.4", "domains"}} {
		t.Run(c.compiler+"-"+c.kind, func(t *testing.T) {
			program := fixture.Program{
				Sources:   []string{"faults/ballast.ml", "faults/ballast_" + c.kind + ".ml", "faults/chores.ml", "faults/busy_" + c.kind + ".ml"},
				Libraries: []string{"unix", "threads"}, Strip: true,
			}
			pid := fixture.Named(t, c.compiler).Build(t, program).Start(t).Target()
			incomplete := 0
			for range runs {
				var heap struct {
					Bytes    int64
					Complete bool
					Missing  []string
				}
				got := answerOf("heap", pid, "--json", "--by", "shape")
				err := json.Unmarshal([]byte(got.stdout), &heap)
				switch {
				case got.status == 0 && err == nil && heap.Complete && heap.Bytes >= ballast:
				case len(heap.Missing) > 0 || strings.Contains(got.stderr, "stopped in a compaction"):
					incomplete++ // on a loaded machine, no stop may be a good one
					t.Logf("incomplete: %q %s", heap.Missing, got.stderr)
				case strings.Contains(got.stderr, "it has exited"):
					t.Fatalf("the program died; the kernel's log says where:\n%s", got.stderr)
				default:
					t.Errorf("heap gives %+v, %v\n%s", heap, err, got.stderr)
				}
				if got := answerOf("verify", pid); got.status != 0 {
					t.Errorf("verify exits with %d:\n%s%s", got.status, got.stdout, got.stderr)
				}
			}
			t.Logf("%d of %d totals said that they were incomplete", incomplete, runs)
			if incomplete > 0 && fixture.Long() {
				t.Error("some totals were incomplete; is the machine idle?")
			}
		})
	}
}
