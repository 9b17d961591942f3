package ocaml_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/fixture"
)

// A heapCase is a fixture's heap, which must be complete.
type heapCase struct {
	*testing.T
	target *ocaml.Target
	*heap.Analysis
}

func analyse(t *testing.T, target string) heapCase {
	t.Helper()
	c := heapCase{T: t}
	var err error
	c.target, err = ocaml.Open(t.Context(), target, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.target.Close() })
	c.Analysis, err = c.target.Heap(t.Context())
	if err != nil || len(c.Missing) > 0 {
		t.Fatalf("%v, or incomplete: %+v", err, c.Analysis)
	}
	return c
}

func (c heapCase) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c heapCase) strings(part string) heap.Matches {
	c.Helper()
	found, err := c.target.Find(c.Context(), heap.Query{Text: &part, MinSize: int64(len(part)) + 24}, 1)
	c.check(err)
	return found
}

func (c heapCase) top() []heap.Entry {
	c.Helper()
	tree, err := c.Tree(c.Context())
	c.check(err)
	entries, err := tree.Top(c.Context(), 0)
	c.check(err)
	return entries
}

// entry returns the largest entry whose path starts as given.
func (c heapCase) entry(prefix string) heap.Entry {
	c.Helper()
	entries := c.top()
	i := slices.IndexFunc(entries, func(e heap.Entry) bool { return strings.HasPrefix(e.Path, prefix) })
	if i < 0 {
		c.Fatalf("no entry %s in %+v", prefix, entries[:10])
	}
	return entries[i]
}

func (c heapCase) about(what string, got, want, slack int64) {
	c.Helper()
	if got < want || got > want+slack {
		c.Errorf("%s: %d, want from %d to %d", what, got, want, want+slack)
	}
}

func TestSizeIsReachableWords(t *testing.T) {
	fixture.Each(t, func(t *testing.T, compiler fixture.Compiler) {
		for _, bytecode := range slices.Compact([]bool{false, compiler.HasBytecode()}) {
			p := compiler.Build(t, fixture.Program{Sources: []string{"heap/sizes.mli", "heap/sizes.ml"}, Bytecode: bytecode}).Start(t)
			c := analyse(t, p.Target())
			values := "Sizes.(0)"
			if compiler.IsFlambda() { // the unit's block is empty until its top level ends
				values = "Sizes.values"
			}
			if bytecode { // the unit has no block until then
				values = sizesArray(c, len(p.Facts("size")))
			}
			for i, fact := range p.Facts("size") {
				got, err := c.target.Size(t.Context(), fmt.Sprintf("%s.(%d)", values, i), value.Options{})
				if err != nil || len(got.Missing) > 0 || fmt.Sprint(i, got.Bytes/8) != fact {
					t.Errorf("bytecode %v: got %+v, %v; the runtime says %s", bytecode, got, err, fact)
				}
			}
			p.Next(t)
			// The program has allocated a little since it counted, and dropped a little.
			c.about("reachable bytes", analyse(t, p.Target()).Bytes, 8*p.Int(t, "live")-1000, 2000)
		}
	})
}

func sizesArray(c heapCase, length int) string {
	found, err := c.Find(c.Context(), func(b *heap.Block) bool {
		return len(b.Fields) == length && slices.ContainsFunc(b.Fields, func(w uint64) bool {
			var field heap.Block
			return c.Scan(&field, core.Addr(w)) && len(field.Fields) == 5000
		})
	}, 1)
	c.check(err)
	return found.List[0].Addr.String()
}

func TestWhoHoldsWhat(t *testing.T) {
	waiters := int64(20_000)
	if fixture.Long() {
		waiters = 1_000_000
	}
	fixture.Each(t, func(t *testing.T, compiler fixture.Compiler) {
		p := compiler.Build(t, fixture.Program{Sources: []string{"heap/holders.ml"}}).Start(t, fmt.Sprint(waiters))
		c := analyse(t, p.Target())
		c.checkWaiters(waiters)

		views := c.entry("Holders.views.")
		c.about("the buffer behind the views", views.Retained, 30_000_000, 4096)
		c.about("its views", int64(views.Views), 3, 0)
		matrix, err := c.target.Size(t.Context(), "Holders.matrix", value.Options{})
		c.check(err)
		c.about("a matrix's buffer", matrix.ExternalBytes, 500*500*8, 0)
		c.about("all external memory", c.ExternalBytes, views.Retained+matrix.ExternalBytes+3*65536, 0)

		c.about("a string with two holders", c.entry("shared by Holders.left and Holders.right").Retained, 1_000_000, 32)
		c.about("one of them", c.entry("Holders.left").Retained, 16, 0)
		c.about("an ephemeron table", c.entry("Holders.notes").Retained, 400_000, 1000)
		for name, root := range map[string]string{"finaliser": "finalis", "on-stack": "wait (", "weakly": "", "dead-key": ""} {
			var holder string
			for _, found := range c.strings(name + "..").List {
				why, err := c.Why(t.Context(), found.Addr, 1)
				c.check(err)
				holder = why.Paths[0].Hops[0].Step
			}
			if (holder == "") != (root == "") || !strings.Contains(holder, root) {
				t.Errorf("%s is held by %q, want %q", name, holder, root)
			}
		}
		c.checkPaths()
	})
}

func (c heapCase) checkWaiters(waiters int64) {
	closures := c.entry("Holders.shutdown.waiters.(…)")
	for _, e := range c.top() {
		if strings.HasPrefix(e.Path, "Holders.shutdown") && strings.HasPrefix(e.Name, "closure") {
			closures = e
		}
	}
	if !strings.Contains(closures.Name, "holders.ml:14") || closures.Count != waiters+1 {
		c.Errorf("the waiters are %+v", closures)
	}
	groups, err := c.Groups(c.Context(), "closure")
	c.check(err)
	if !strings.Contains(groups[0].Name, "holders.ml:14") || groups[0].Blocks != waiters+1 {
		c.Errorf("most closures are %+v", groups[0])
	}
	text := "oldest."
	found, err := c.target.Find(c.Context(), heap.Query{Text: &text}, 0)
	c.check(err)
	why, err := c.Why(c.Context(), found.List[0].Addr, 0)
	c.check(err)
	if path := why.Paths[0]; int64(path.Steps) < waiters || len(path.Hops) > 8 || path.Hops[0].Step != "Holders.shutdown" {
		c.Errorf("the path to the oldest waiter is %+v", path)
	}
}

// checkPaths evaluates every path that claims to be an expression.
func (c heapCase) checkPaths() {
	c.Helper()
	all, err := c.target.Find(c.Context(), heap.Query{}, 300)
	c.check(err)
	for _, e := range c.top() {
		if e.Count == 1 {
			all.List = append(all.List, heap.Match{Addr: e.Addr, Path: strings.TrimPrefix(e.Path, "shared: ")})
		}
	}
	checked := 0
	for _, m := range all.List {
		if m.Path == "" || strings.ContainsAny(m.Path, "…<") {
			continue
		}
		checked++
		v, err := c.target.Value(m.Path, value.Options{Raw: true})
		// An infix pointer leads a few words into its closure.
		if err != nil || v.Addr != m.Addr && (v.Kind != value.Closure || v.Addr-m.Addr > 64) {
			c.Errorf("%s is at %v, not %v: %v", m.Path, v.Addr, m.Addr, err)
		}
	}
	if checked < 10 {
		c.Errorf("only %d paths could be checked", checked)
	}
}

func TestParkedFibersAreLive(t *testing.T) {
	fixture.Each(t, func(t *testing.T, compiler fixture.Compiler) {
		if !compiler.AtLeast(5, 0) {
			return
		}
		for _, bytecode := range slices.Compact([]bool{false, compiler.HasBytecode()}) {
			p := compiler.Build(t, fixture.Program{Sources: []string{"heap/parked.ml"}, Bytecode: bytecode}).Start(t)
			c := analyse(t, p.Target())
			buffers := c.strings("fiber-")
			c.about("buffers", buffers.Blocks, 100, 0)
			stacks := c.External[slices.IndexFunc(c.External, func(g heap.Group) bool { return g.Name == "fiber stack" })]
			c.about("stacks", stacks.Blocks, 100, 0)
			queue := c.top()[0]
			c.about("what the queue retains", queue.Retained, buffers.Bytes+stacks.Bytes, 20_000)
			if !bytecode && (queue.Path != "Parked.waiting" || queue.Elements != 100) {
				t.Errorf("the largest entry is %+v", queue)
			}
		}
	})
}

func TestTypesAreCarriedDown(t *testing.T) {
	fixture.Each(t, func(t *testing.T, compiler fixture.Compiler) {
		p := compiler.Build(t, fixture.Program{Sources: []string{"heap/leaky.ml"}}).Start(t)
		c := analyse(t, p.Target())
		sessions := c.entry("Leaky.sessions")
		c.about("retained", sessions.Retained, p.Int(t, "sessions"), 0)
		c.about("bindings", sessions.Elements, 1000, 0)
		c.about("replies", c.entry("Leaky.sessions.data.(…).data.reply").Count, 1000, 0)
		c.about("routes", c.entry("Leaky.routes").Elements, 500, 0)
		groups, err := c.Groups(t.Context(), "type")
		c.check(err)
		if !slices.Contains(groups, heap.Group{Name: "Leaky.session", Blocks: 1000, Bytes: 32_000}) {
			t.Errorf("no thousand sessions in %v", groups)
		}
		found, err := c.target.Find(t.Context(), heap.Query{Type: "session"}, 1)
		c.check(err)
		c.about("sessions found", found.Blocks, 1000, 0)
		c.checkPaths()
	})
}
