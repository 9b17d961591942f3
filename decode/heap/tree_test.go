package heap

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/camlscope/camlscope/core"
)

// randomHeap mixes chains, which make deep trees, with edges to anywhere.
func randomHeap(t *rapid.T) (f *fake, blocks []core.Addr) {
	f = &fake{buffers: map[core.Addr]*Buffer{}}
	for range rapid.IntRange(1, 60).Draw(t, "blocks") {
		blocks = append(blocks, f.block(record, make([]core.Addr, rapid.IntRange(0, 3).Draw(t, "fields"))...))
	}
	anyBlock := rapid.SampledFrom(blocks)
	for i, b := range blocks {
		for j := range f.fields(b) {
			if j == 0 && i+1 < len(blocks) && rapid.IntRange(0, 4).Draw(t, "chain") < 4 {
				f.fields(b)[j] = uint64(blocks[i+1])
			} else if rapid.Bool().Draw(t, "pointer") {
				f.fields(b)[j] = uint64(anyBlock.Draw(t, "target"))
			}
		}
		if n := rapid.IntRange(0, 30).Draw(t, "buffer"); n > 27 {
			f.buffers[b] = &Buffer{Addr: core.Addr(n), Bytes: int64(n) << 20, Name: "buffer"}
		}
	}
	for i := range rapid.IntRange(1, 4).Draw(t, "roots") {
		f.root(fmt.Sprint("R", i), anyBlock.Draw(t, "root"))
	}
	return f, blocks
}

// distances is the oracle: a plain search from some blocks that avoids one.
func (f *fake) distances(avoid core.Addr, from ...Root) map[core.Addr]int {
	distance := map[core.Addr]int{}
	var queue []core.Addr
	visit := func(a core.Addr, d int) {
		if _, seen := distance[a]; !seen && a != 0 && a != avoid {
			distance[a] = d
			queue = append(queue, a)
		}
	}
	for _, r := range from {
		visit(r.Addr, 0)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, field := range f.fields(queue[0]) {
			visit(core.Addr(field), distance[queue[0]]+1)
		}
	}
	return distance
}

func (f *fake) bytes(blocks map[core.Addr]int) (sum int64) {
	seen := map[core.Addr]bool{}
	for a := range blocks {
		sum += int64(len(f.fields(a))+2) * 8
		if b := f.buffers[a]; b != nil && !seen[b.Addr] {
			seen[b.Addr] = true
			sum += b.Bytes
		}
	}
	return sum
}

func TestDominatorsMatchTheDefinition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, blocks := randomHeap(t)
		tree := f.tree(t)
		all := f.distances(0, f.roots.Strong...)
		if got := tree.a.Bytes + tree.a.ExternalBytes; got != f.bytes(all) {
			t.Fatalf("%d bytes reachable, want %d", got, f.bytes(all))
		}
		dominates := map[[2]core.Addr]bool{}
		for _, b := range blocks {
			rest := f.distances(b, f.roots.Strong...)
			if got, _ := tree.Retained(b); got != f.bytes(all)-f.bytes(rest) {
				t.Fatalf("%v retains %d, but removing it frees %d", b, got, f.bytes(all)-f.bytes(rest))
			}
			for c := range all {
				if _, ok := rest[c]; !ok {
					dominates[[2]core.Addr{b, c}] = true
				}
			}
		}
		for c := range all {
			for v, _ := tree.a.node(c); v >= tree.a.firstBlock; v = tree.dominator(v) {
				pair := [2]core.Addr{tree.a.address(v), c}
				if !dominates[pair] {
					t.Fatalf("%v does not dominate %v", pair[0], c)
				}
				delete(dominates, pair)
			}
		}
		if len(dominates) > 0 {
			t.Fatalf("dominators missed: %v", dominates)
		}
	})
}

// follow evaluates a path that was not shortened.
func (f *fake) follow(path string) core.Addr {
	parts := strings.Split(strings.TrimPrefix(path, "shared: "), ".")
	i, _ := strconv.Atoi(parts[0][1:])
	a := f.roots.Strong[i].Addr
	for _, step := range parts[1:] {
		i, _ := strconv.Atoi(strings.Trim(step, "()"))
		a = core.Addr(f.fields(a)[i])
	}
	return a
}

func TestPathsAreShortestAndLeadThere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, _ := randomHeap(t)
		a := f.analyze(t)
		reachable := f.distances(0, f.roots.Strong...)
		for b, distance := range reachable {
			if distance > maxSteps {
				continue
			}
			path, err := a.Path(t.Context(), b)
			if err != nil || f.follow(path) != b || strings.Count(path, ".") != distance {
				t.Fatalf("path to %v at distance %d: %s, %v", b, distance, path, err)
			}
			why, err := a.Why(t.Context(), b, 0)
			if err != nil {
				t.Fatal(err)
			}
			var referrers, wanted []core.Addr
			for _, m := range why.Referrers.List {
				referrers = append(referrers, m.Addr)
			}
			for from := range reachable {
				if slices.Contains(f.fields(from), uint64(b)) {
					wanted = append(wanted, from)
				}
			}
			slices.Sort(referrers)
			slices.Sort(wanted)
			if !slices.Equal(referrers, wanted) || why.Referrers.Blocks != int64(len(wanted)) {
				t.Fatalf("%v has the %d referrers %v, want %v", b, why.Referrers.Blocks, referrers, wanted)
			}
			steps := map[string]int{}
			for _, p := range why.Paths {
				steps[p.Hops[0].Step] = p.Steps
			}
			for _, r := range f.roots.Strong {
				want, reaches := f.distances(0, r)[b]
				if got, found := steps[r.Name]; got != want || found != reaches {
					t.Fatalf("from %s to %v: %d steps (%v), want %d (%v)", r.Name, b, got, found, want, reaches)
				}
			}
		}
	})
}

func TestFoldingLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, _ := randomHeap(t)
		tree := f.tree(t)
		entries, err := tree.Top(t.Context(), 0)
		if err != nil {
			t.Fatal(err)
		}
		var sum int64
		for i, e := range entries {
			sum += e.Self
			if e.Self < 0 || i > 0 && e.Retained > entries[i-1].Retained {
				t.Fatalf("entry %d is out of order, or smaller than its children: %+v", i, e)
			}
			if e.Count > 0 && !strings.Contains(e.Path, "…") {
				if retained, _ := tree.Retained(f.follow(e.Path)); retained != e.Retained {
					t.Fatalf("%+v, but that block retains %d", e, retained)
				}
			}
			if children, err := tree.Children(t.Context(), e.ID, 0); err != nil || len(children) != e.Children {
				t.Fatalf("%+v has %d children: %v", e, len(children), err)
			}
		}
		if want := f.bytes(f.distances(0, f.roots.Strong...)); sum != want {
			t.Fatalf("entries add up to %d of %d bytes", sum, want)
		}
	})
}

func TestCancelledStageCanBeRunAgain(t *testing.T) {
	f := new(fake)
	f.root("R0", f.list(1000, func(int) core.Addr { return f.leaf(16) }))
	for stop := 1; ; stop++ {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		calls := 0
		observer := core.Observer{Progress: func(string, int64, int64) {
			calls++
			if calls == stop {
				cancel()
			}
		}}
		a := f.analyze(t)
		a.observer = observer
		if _, err := a.Tree(ctx); err == nil {
			if stop < 5 {
				t.Fatalf("only %d chances to stop", stop)
			}
			return
		} else if !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		if tree, err := a.Tree(t.Context()); err != nil || tree.root.retained != 48000 {
			t.Fatalf("after stopping at report %d: %v", stop, err)
		}
	}
}

func TestTooManyBlocks(t *testing.T) {
	err := new(Analysis).number(maxNodes)
	if err == nil || !strings.Contains(err.Error(), "at most 4294967293") {
		t.Errorf("got %v", err)
	}
}
