package heap

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/mapped"
)

// largeHeap is a tree of several sections, with more edges of every length and direction.
func largeHeap(seed uint64, sharing int) (f *fake, blocks []core.Addr) {
	const size = 120_000
	random := rand.New(rand.NewPCG(seed, 23))
	f = new(fake)
	for range size {
		blocks = append(blocks, f.block(record, 0, 0, 0, 0))
	}
	link := func(from, to int) bool {
		fields := f.fields(blocks[from])
		i := slices.Index(fields, 0)
		if i >= 0 {
			fields[i] = uint64(blocks[to])
		}
		return i >= 0
	}
	near := func() int { return 1 + random.IntN(1<<random.IntN(16)) }
	for i := 1; i < size; i++ {
		for !link(max(0, i-near()), i) {
			continue
		}
	}
	for range size * sharing / 100 {
		from := random.IntN(size)
		link(from, min(size-1, max(0, from+near()*(random.IntN(3)-1))))
	}
	f.root("R0", blocks[0])
	f.root("R1", blocks[size/2])
	return f, blocks
}

// iterativeDominators is the oracle: Cooper, Harvey and Kennedy's "A Simple, Fast
// Dominance Algorithm". A block that no other dominates gets zero.
func (f *fake) iterativeDominators() map[core.Addr]core.Addr {
	order, referrers := map[core.Addr]int{}, map[core.Addr][]core.Addr{}
	var postorder []core.Addr
	var visit func(from, a core.Addr)
	visit = func(from, a core.Addr) {
		referrers[a] = append(referrers[a], from)
		if len(referrers[a]) > 1 {
			return
		}
		for _, field := range f.fields(a) {
			if field != 0 {
				visit(a, core.Addr(field))
			}
		}
		order[a], postorder = len(postorder), append(postorder, a)
	}
	for _, r := range f.roots.Strong {
		visit(0, r.Addr)
	}
	order[0] = len(postorder)
	dominator := map[core.Addr]core.Addr{0: 0}
	for changed := true; changed; {
		changed = false
		for _, a := range slices.Backward(postorder) {
			known := slices.DeleteFunc(slices.Clone(referrers[a]), func(r core.Addr) bool { _, ok := dominator[r]; return !ok })
			d := known[0]
			for _, r := range known[1:] {
				for r != d {
					if order[r] < order[d] {
						r = dominator[r]
					} else {
						d = dominator[d]
					}
				}
			}
			if old, ok := dominator[a]; !ok || old != d {
				dominator[a], changed = d, true
			}
		}
	}
	return dominator
}

func TestLargeHeapsMatchTheIterativeAlgorithm(t *testing.T) {
	for seed, sharing := range []int{1, 20, 100} {
		f, blocks := largeHeap(uint64(seed), sharing)
		want := f.iterativeDominators()
		retained := map[core.Addr]int64{}
		for _, b := range slices.Backward(blocks) { // those from R0 come after their dominators
			retained[b] += 48
			retained[want[b]] += retained[b]
		}
		for _, f.limit = range []int64{0, 1} { // with the second, every large array is in a file
			tree := f.tree(t)
			for _, b := range blocks {
				v, _ := tree.a.node(b)
				got := tree.a.address(tree.dominator(v))
				if bytes, _ := tree.Retained(b); got != want[b] || bytes != retained[b] {
					t.Fatalf("sharing %d, limit %d: %v has dominator %v and retains %d, want %v and %d", sharing, f.limit, b, got, bytes, want[b], retained[b])
				}
			}
		}
	}
}

func TestOwnersAndSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, _ := randomHeap(t)
		tree := f.tree(t)
		for b := range f.distances(0, f.roots.Strong...) {
			v, _ := tree.a.node(b)
			switch d := tree.dominator(v); {
			case d == top:
				var want []string
				for _, r := range f.roots.Strong {
					if _, reaches := f.distances(0, r)[b]; reaches {
						want = append(want, r.Name)
					}
				}
				if got := tree.holderNames(tree.joinOwners[tree.joinRank(v)]); !slices.Equal(got, cut(want, maxOwners)) {
					t.Fatalf("%v is reached by %v, want %v", b, got, want)
				}
			case d >= tree.a.firstBlock:
				want := noSlot
				if i := slices.Index(f.fields(tree.a.address(d)), uint64(b)); i >= 0 {
					want = slot(i)
				}
				if got := tree.weights[v].slot(); got != want {
					t.Fatalf("%v is in slot %d of its dominator, want %d", b, got, want)
				}
			}
		}
	})
}

func TestRepeatedRootsAreOneHolder(t *testing.T) {
	f := new(fake)
	f.root("frames", f.leaf(16))
	shared := f.leaf(32)
	f.root("global", shared)
	f.roots.Repeats = map[int][]uint64{0: {uint64(shared)}}
	for range 1000 {
		f.roots.Repeats[0] = append(f.roots.Repeats[0], uint64(f.leaf(16)))
	}
	lines := f.top(t)
	if want := "frames 16016: 1 group of roots of 0"; lines[0] != want {
		t.Errorf("got %q, want first %q", lines, want)
	}
	path, err := f.analyze(t).Path(t.Context(), core.Addr(f.roots.Repeats[0][500]))
	if path != "frames" || err != nil {
		t.Errorf("got %q, %v", path, err)
	}
}

// A charged is a fake whose blocks hold chains of buffers.
type charged struct {
	*fake
	charges Charges
}

func (c charged) Charge(context.Context, *Analysis, []core.Addr) (Charges, error) {
	return c.charges, nil
}

func TestChargesJoinTheTree(t *testing.T) {
	f := new(fake)
	left, right := f.leaf(16), f.leaf(16)
	pair := f.block(record, left, right)
	f.root("pair", pair)
	buffer := func(addr core.Addr) *Buffer { return &Buffer{Addr: addr, Bytes: int64(addr), Name: "chunk"} }
	own, common, global := buffer(1000), buffer(20000), buffer(400000)
	rt := charged{f, Charges{
		Claims: []Claim{{left, own}, {own.Addr, common}, {right, common}, {0, global}},
		Roots:  []Root{{Name: "C", Addr: global.Addr}},
	}}
	a, err := Analyze(t.Context(), rt, core.Observer{})
	if err != nil {
		t.Fatal(err)
	}
	tree, err := a.Tree(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var got []int64
	for _, b := range []core.Addr{left, right, pair} {
		bytes, _ := tree.Retained(b)
		got = append(got, bytes)
	}
	got = append(got, tree.root.retained)
	if fmt.Sprint(got) != "[1016 16 21064 421064]" {
		t.Errorf("retained: %v", got)
	}
}

func TestNoRoomIsAnError(t *testing.T) {
	f, _ := largeHeap(0, 20)
	a := f.analyze(t)
	kept := a.store
	a.store = arena.NewStore(1, "/no/such/folder")
	if _, err := a.Tree(t.Context()); !errors.Is(err, arena.ErrNoRoom) || errors.Is(err, mapped.ErrFault) {
		t.Errorf("got %v", err)
	}
	a.store = kept
	if _, err := a.Tree(t.Context()); err != nil {
		t.Errorf("with room again: %v", err)
	}
}
