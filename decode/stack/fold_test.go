package stack_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestMain(m *testing.M) { fixture.SeededMain(m) }

// TestFoldingLosesNoCall builds stacks out of loops of calls, some of them
// inlined. However they fold, each function must keep its count of frames.
func TestFoldingLosesNoCall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b stack.Builder
		want := map[string]int{}
		for range rapid.IntRange(0, 4).Draw(t, "loops") {
			sites := rapid.SliceOfN(rapid.IntRange(1, 9), 1, 3).Draw(t, "sites")
			for range rapid.SampledFrom([]int{1, 1, 2, 3, 7, 50, 50, 50, 50, 50, 6000}).Draw(t, "times") {
				for _, site := range sites {
					frames := []stack.Frame{{Function: "inlined", PC: core.Addr(site)}, {Function: fmt.Sprint("f", site), PC: core.Addr(site)}}[site%2:]
					for _, f := range frames {
						want[f.Function]++
					}
					b.Add(core.Addr(site), func() []stack.Frame { return frames })
				}
			}
		}
		trace := stack.Trace{Frames: b.Frames()}
		for _, frames := range [][]stack.Frame{trace.Frames, trace.Folded()} {
			if got := countCalls(frames); !maps.Equal(got, want) {
				t.Fatalf("frames by function are %v, want %v", got, want)
			}
		}
		const distinct = 13 // frames that the nine sites have
		if n := len(trace.Folded()); n > distinct*8 {
			t.Fatalf("%d frames are left after folding", n)
		}
	})
}

func countCalls(frames []stack.Frame) map[string]int {
	counts := map[string]int{}
	for _, f := range frames {
		counts[f.Function]++
		if f.Fold != nil {
			for _, c := range f.Fold.Calls {
				counts[c.Function] += c.Frames
			}
		}
	}
	return counts
}

// TestDeadlocks compares with the definition: a thread is in a cycle if following its waits leads back to it.
func TestDeadlocks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		waits := append([]int{0}, rapid.SliceOfN(rapid.IntRange(0, 8), 8, 8).Draw(t, "waits")...)
		var threads []stack.Thread
		var want, got []int
		for id := 1; id < len(waits); id++ {
			threads = append(threads, stack.Thread{ID: id, Wait: &stack.Wait{Thread: waits[id]}})
			for at, steps := waits[id], 0; steps < len(waits); at, steps = waits[at], steps+1 {
				if at == id {
					want = append(want, id)
					break
				}
			}
		}
		for _, cycle := range stack.Deadlocks(threads) {
			for i, id := range cycle {
				if waits[id] != cycle[(i+1)%len(cycle)] {
					t.Fatalf("%v is no cycle", cycle)
				}
			}
			got = append(got, cycle...)
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Fatalf("deadlocked threads are %v, want %v", got, want)
		}
	})
}
