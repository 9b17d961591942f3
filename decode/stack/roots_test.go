package stack_test

import (
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/internal/fixture"
)

// holder returns the path to the reachable copy of text in the heap proper.
func holder(t *testing.T, target *decode.Target, text string) string {
	t.Helper()
	found, err := target.Find(t.Context(), heap.Query{Text: &text}, 0)
	must(t, err)
	var paths []string
	for _, m := range found.List {
		paths = append(paths, m.Path)
	}
	return strings.Join(paths, "; ")
}

func TestStacksAreRoots(t *testing.T) {
	eachBackend(t, 4, func(t *testing.T, c fixture.Compiler, bytecode bool) {
		p := c.Build(t, program(bytecode, "stubs.c", "held.ml")).Start(t)
		await(t, p.PID, func(r stack.Report) bool { return r.Threads[0].State == "running OCaml code" })
		inspect(t, p.Target(), stack.Options{}, func(target *decode.Target, _ stack.Report) {
			blocked, running := "blocked (held.ml:8) › text", "spin (held.ml:14) › text"
			if bytecode { // its running frame has no variables, and its caller still has the string
				running = "main (held.ml:18) › text"
			}
			if path := holder(t, target, "blocked thread"); !strings.Contains(path, blocked) {
				t.Errorf("the blocked thread's string is held by %q", path)
			}
			if path := holder(t, target, "running loop"); !strings.Contains(path, running) {
				t.Errorf("the running loop's string is held by %q", path)
			}
		})
	})
}

// What only parked fibers hold is live: nine of them have a buffer of 100 kB each.
func TestFibersAreLive(t *testing.T) {
	eachBackend(t, 5, func(t *testing.T, c fixture.Compiler, bytecode bool) {
		p := c.Build(t, program(bytecode, "stubs.c", "oracle.ml", "fibers.ml")).Start(t)
		inspect(t, p.Target(), stack.Options{}, func(target *decode.Target, _ stack.Report) {
			found, err := target.Find(t.Context(), heap.Query{Text: new("xxxxxxxx")}, 0)
			must(t, err)
			if len(found.List) != 9 {
				t.Errorf("%d buffers are reachable, want 9", len(found.List))
			}
		})
	})
}
