package heap

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestMain(m *testing.M) { fixture.SeededMain(m) }

func (f *fake) balanced(depth int) core.Addr {
	if depth == 0 {
		return 0
	}
	return f.block(record, f.balanced(depth-1), f.leaf(64), f.balanced(depth-1))
}

// hashtable has n buckets of three cells, with what element gives in them.
func (f *fake) hashtable(n int, element func(int) core.Addr) core.Addr {
	buckets := make([]core.Addr, n)
	for i := range buckets {
		buckets[i] = f.list(3, func(j int) core.Addr { return element(3*i + j) })
	}
	return f.block(table, f.block(record, buckets...))
}

func TestFolding(t *testing.T) {
	for name, test := range map[string]struct {
		build func(f *fake)
		want  []string
	}{
		"list behind a reference": {
			func(f *fake) { f.root("L", f.block(record, f.list(1000, func(int) core.Addr { return f.leaf(64) }))) },
			[]string{"L 96024: 1 record of 0", "L.(0) 96000: 1 chain of 1000", "L.(0).(…).(0) 64000: 1000 text of 0"},
		},
		"list of pairs, which look like its cells": {
			func(f *fake) {
				f.root("L", f.list(100, func(int) core.Addr { return f.block(record, f.leaf(64), 0) }))
			},
			[]string{"L 12800: 1 chain of 100", "L.(…).(0) 9600: 100 record of 0", "L.(…).(0).(0) 6400: 100 text of 0"},
		},
		"tree": {
			func(f *fake) { f.root("T", f.balanced(10)) },
			[]string{"T 106392: 1 chain of 1023", "T.(…).(1) 65472: 1023 text of 0"},
		},
		"table with one large element": {
			func(f *fake) {
				f.root("H", f.hashtable(64, func(i int) core.Addr { return f.leaf(map[bool]int{true: 80000, false: 16}[i == 53]) }))
			},
			[]string{"H 89752: 1 table of 192", "H.(0).(17).(0) 80000: 1 text of 0", "H.(0).(…).(0) 3056: 191 text of 0"},
		},
		"chain through three kinds of block": {
			func(f *fake) {
				var next core.Addr
				for range 100 {
					next = f.block(record, f.block(record, 0, 0, f.block(record, 0, next)))
				}
				f.root("C", next)
			},
			[]string{"C 9600: 1 chain of 100"},
		},
		"elements of two lists": {
			func(f *fake) {
				var elements []core.Addr
				f.root("A", f.list(100, func(int) core.Addr { elements = append(elements, f.leaf(800)); return elements[len(elements)-1] }))
				f.root("B", f.list(100, func(i int) core.Addr { return elements[i] }))
			},
			[]string{"shared by A and B 80000: 0  of 0", "shared: A.(…) 80000: 100 text of 0", "A 3200: 1 chain of 100", "B 3200: 1 chain of 100"},
		},
		"global that a stack holds too": {
			func(f *fake) {
				big := f.leaf(800)
				f.roots.Strong = []Root{{Name: "stack", Addr: big, Rank: 1}, {Name: "G", Addr: f.block(record, big)}}
			},
			[]string{"G.(0) 800: 1 text of 0", "G 24: 1 record of 0"},
		},
		"static data": {
			func(f *fake) {
				constant := f.leaf(800)
				f.static = len(f.words)
				f.root("G", f.block(record, constant, constant))
			},
			[]string{"G 32: 1 record of 0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := new(fake)
			test.build(f)
			got := f.top(t)
			slices.Sort(got)
			slices.Sort(test.want)
			if !slices.Equal(got, test.want) {
				t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(test.want, "\n"))
			}
		})
	}
}

// A list whose elements are also in an array makes plain Semi-NCA quadratic,
// and a recursive algorithm overflow. It is also large enough to be marked in parallel.
func TestLongSharedList(t *testing.T) {
	const n = 200_000
	f := new(fake)
	elements := make([]core.Addr, n)
	list := f.list(n, func(i int) core.Addr { elements[i] = f.leaf(16); return elements[i] })
	rand.New(rand.NewPCG(1, 2)).Shuffle(n, func(i, j int) { elements[i], elements[j] = elements[j], elements[i] })
	owner := f.block(record, list, f.block(record, elements...))
	f.root("R", owner)
	tree := f.tree(t)
	all, _ := tree.Retained(owner)
	cells, _ := tree.Retained(list)
	if all != int64(8*len(f.words)) || cells != 32*n || tree.a.Blocks != 2*n+2 {
		t.Errorf("%d blocks, of which the owner retains %d bytes and the list %d", tree.a.Blocks, all, cells)
	}
	why, err := tree.a.Why(t.Context(), fakeBase+16, 0) // the last cell
	want := []string{"R×1", ".(0)×1", fmt.Sprint(".(1)×", n-1)}
	if err != nil || !slices.EqualFunc(why.Paths[0].Hops, want, func(h Hop, s string) bool { return fmt.Sprint(h.Step, "×", h.Times) == s }) {
		t.Errorf("got %+v, %v", why.Paths, err)
	}
}

func TestEphemeronChain(t *testing.T) {
	f := new(fake)
	holder, key := f.leaf(16), f.leaf(16)
	f.root("table", holder)
	f.root("key", key)
	for range 1000 { // each key is the data of the one before, and they are listed last first
		data := f.leaf(16)
		f.roots.Ephemerons = slices.Insert(f.roots.Ephemerons, 0, Ephemeron{holder, data, []core.Addr{key}})
		key = data
	}
	f.roots.Ephemerons = append(f.roots.Ephemerons,
		Ephemeron{holder, f.leaf(8000), []core.Addr{key, f.leaf(16)}},
		Ephemeron{f.leaf(16), f.leaf(8000), []core.Addr{key}})
	tree := f.tree(t)
	if got, _ := tree.Retained(holder); got != 16*1001 || tree.a.Bytes != 16*1002 {
		t.Errorf("the table retains %d of %d bytes", got, tree.a.Bytes)
	}
}

func TestDamageIsReported(t *testing.T) {
	f := new(fake)
	broken := f.leaf(16)
	f.at(broken)[0] = 1 << 40
	f.root("R", f.block(record, broken, 0x1000, f.leaf(80)))
	a := f.analyze(t)
	if missing := strings.Join(a.Missing, "\n"); a.Bytes != 120 || !strings.Contains(missing, broken.String()) || !strings.Contains(missing, "0x1000") {
		t.Errorf("%d bytes, missing:\n%s", a.Bytes, missing)
	}
}

func TestOverlappingBlocksAreRefused(t *testing.T) {
	const n = 100_000
	f := new(fake)
	var starts []core.Addr
	for i := range n { // every word claims to start a block that reaches to the end
		f.words = append(f.words, uint64(2*(n-i)-1))
		starts = append(starts, fakeBase+core.Addr(8*i))
	}
	f.root("R", f.block(record, starts...))
	if _, err := Analyze(t.Context(), f, core.Observer{}); err == nil || !strings.Contains(err.Error(), "overlap") {
		t.Errorf("got %v", err)
	}
}

func growing(n, offset int) *fake {
	f := new(fake)
	f.leaf(offset)
	f.root("Steady", f.balanced(5))
	f.root("Cache", f.hashtable(n, func(int) core.Addr { return f.leaf(800) }))
	return f
}

func TestDiffCountsOnlyTheBlocksThatARowNames(t *testing.T) {
	// The large record is an entry of its own, at the same step as the texts.
	mixed := func(buckets int) *Tree {
		f := new(fake)
		f.root("H", f.hashtable(buckets, func(i int) core.Addr {
			if i == 53 {
				return f.block(record, f.leaf(60_000), 0, 0)
			}
			return f.leaf(800)
		}))
		return f.tree(t)
	}
	changes, err := Diff(t.Context(), mixed(40), mixed(100))
	i := slices.IndexFunc(changes, func(c Change) bool { return c.Name == "text" })
	if err != nil || i < 0 || changes[i].OldCount != 119 || changes[i].NewCount != 299 {
		t.Errorf("got %+v, %v", changes, err)
	}
}

func TestDiff(t *testing.T) {
	later := growing(100, 8000).tree(t)
	changes, err := Diff(t.Context(), growing(40, 16).tree(t), later)
	want := []Change{
		{Path: "Cache", Delta: 60 * (8 + 3*832), Old: 100200, New: 250440, Name: "table", OldCount: 120, NewCount: 300},
		{Path: "Cache.(0).(…).(0)", Delta: 180 * 800, Old: 96000, New: 240000, Name: "text", OldCount: 120, NewCount: 300, Parent: "Cache"},
	}
	largest, _ := later.Top(t.Context(), 10) // without it, no address matches
	for _, e := range largest {
		if i := slices.IndexFunc(want, func(c Change) bool { return c.Name == e.Name }); i >= 0 && want[i].Addr == 0 {
			want[i].Addr = e.Addr
		}
	}
	if err != nil || !slices.Equal(changes, want) {
		t.Errorf("got %+v, %v", changes, err)
	}
}

func TestProfilesMerge(t *testing.T) {
	var profiles []*profile.Profile
	var total int64
	for _, n := range []int{40, 100} {
		tree := growing(n, 8*n).tree(t)
		total += tree.a.Bytes
		var file bytes.Buffer
		if err := tree.WriteProfile(t.Context(), &file); err != nil {
			t.Fatal(err)
		}
		p, err := profile.Parse(&file)
		if err != nil {
			t.Fatal(err)
		}
		profiles = append(profiles, p)
	}
	merged, err := profile.Merge(profiles)
	if err != nil {
		t.Fatal(err)
	}
	stacks := map[string]int64{}
	for _, s := range merged.Sample {
		total -= s.Value[0]
		stack := ""
		for _, l := range slices.Backward(s.Location) {
			stack += "/" + l.Line[0].Function.Name
		}
		stacks[stack] = s.Value[0]
	}
	if total != 0 || stacks["/Cache/Cache.(0).(…).(0)"] != 420*800 {
		t.Errorf("%d bytes are not in %v", total, stacks)
	}
}

func TestSuspectIsWhereMemoryPilesUp(t *testing.T) {
	f := new(fake)
	f.root("Small", f.leaf(80))
	f.root("State", f.block(record, f.leaf(80), f.block(record, f.hashtable(100, func(int) core.Addr { return f.leaf(800) }))))
	suspects, err := f.tree(t).Suspects(t.Context())
	if err != nil || len(suspects) != 1 || suspects[0].Path != "State.(1).(0)" || suspects[0].Contents[0].Count != 300 {
		t.Errorf("got %+v, %v", suspects, err)
	}
}

func TestDuplicates(t *testing.T) {
	f := new(fake)
	f.root("R", f.list(1000, func(i int) core.Addr { return f.block(text, core.Addr(2*max(i, 9)+1)) }))
	found, err := f.analyze(t).Duplicates(t.Context(), func(b *Block) []byte {
		if b.Shape>>8 != text {
			return nil
		}
		return wordBytes(b.Fields)
	})
	if want := []Duplicate{{fakeBase, 10, 9 * 24, wordBytes([]uint64{19})}}; err != nil || !reflect.DeepEqual(found, want) {
		t.Errorf("got %+v, %v", found, err)
	}
}
