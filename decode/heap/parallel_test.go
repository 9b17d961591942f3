package heap

import (
	"runtime"
	"slices"
	"testing"
)

// Go changes GOMAXPROCS when a container's limit does, and so does a recording.
func TestWorkersOutlastAChangeOfGOMAXPROCS(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, change := range [][2]int{{1, 4}, {4, 1}} {
		runtime.GOMAXPROCS(change[0])
		ran := make([]bool, workers())
		runtime.GOMAXPROCS(change[1])
		parallel(func(worker int) {
			if worker >= len(ran) {
				t.Errorf("worker %d ran, with room for %d", worker, len(ran))
				return
			}
			ran[worker] = true
		})
		if slices.Contains(ran, false) {
			t.Errorf("not every worker ran: %v", ran)
		}
	}
}
