//go:build linux && amd64

package debugger

import (
	"testing"

	"github.com/go-delve/delve/service/api"
	delve "github.com/go-delve/delve/service/debugger"

	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/internal/fixture"
)

// Delve waits for any child of this process, so no test here may run in parallel.

func TestTheHeapAnalysisIsKeptUntilTheProcessRuns(t *testing.T) {
	exe := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"delve/flow.ml"}})
	d, err := Start(t.Context(), Config{Server: delve.Config{Backend: "default"}, Args: []string{exe.Path}})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	defer d.Close()
	_, err = d.CreateBreakpointWithExpr(&api.Breakpoint{}, "Flow.churn", nil, false)
	must(err)
	thread := (<-d.Continue()).CurrentThread.ID
	analysis := func(frame int) *heap.Analysis {
		stop, err := d.Select(thread, frame)
		must(err)
		a, err := stop.Target.Heap(t.Context())
		must(err)
		return a
	}

	first := analysis(0)
	_, err = d.EvalVariable(api.EvalScope{GoroutineID: -1, Frame: 1}, "kept", api.LoadConfig{})
	must(err)
	if analysis(1) != first {
		t.Error("the heap was analysed twice at one stop")
	}
	_, err = d.StepInstruction(false)
	must(err)
	if analysis(0) == first {
		t.Error("the analysis outlived its stop")
	}
}
