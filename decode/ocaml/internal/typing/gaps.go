package typing

import (
	"cmp"
	"maps"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A gap is a block where types end for lack of one unit's type files.
type gap struct {
	addr core.Addr
	unit string
}

func (s *solver) addGap(a core.Addr, unit string) {
	if unit != "" && !repr.Word(a).IsInt() {
		s.gaps = append(s.gaps, gap{a, unit})
	}
}

// A Cost is how much stays untyped for lack of one unit's type files.
type Cost struct {
	Unit  string // as the compiler names it
	Bytes int64
}

// Costs returns the units whose missing files leave bytes untyped, the costliest first.
// Each untyped block counts for the nearest place where types end.
func (t *Typing) Costs() []Cost {
	bytes, seen := map[string]int64{}, make([]bool, len(t.blocks))
	untyped := func(i int) bool { return t.blocks[i]&idMask == 0 || t.blocks[i]&guessed != 0 }
	var b heap.Block
	queue := slices.DeleteFunc(slices.Clone(t.gaps), func(g gap) bool {
		i, ok := t.analysis.Index(g.addr)
		if !ok || seen[i] {
			return true
		}
		seen[i] = true
		return false
	})
	for ; len(queue) > 0; queue = queue[1:] {
		g := queue[0]
		t.analysis.Scan(&b, g.addr)
		if i, _ := t.analysis.Index(g.addr); untyped(i) && !b.Static {
			bytes[g.unit] += b.Size
		}
		for _, w := range b.Fields {
			if i, ok := t.analysis.Index(core.Addr(w)); ok && !seen[i] && untyped(i) {
				seen[i], queue = true, append(queue, gap{core.Addr(w), g.unit})
			}
		}
	}
	var costs []Cost
	for _, unit := range slices.Sorted(maps.Keys(bytes)) {
		costs = append(costs, Cost{unit, bytes[unit]})
	}
	slices.SortStableFunc(costs, func(a, b Cost) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return costs
}
