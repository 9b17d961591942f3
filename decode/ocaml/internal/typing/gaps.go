package typing

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
)

// gaps are the blocks where types end for lack of one unit's type files. A deep stack has millions.
type gaps struct {
	units   []string
	numbers map[string]uint16 // one more than the index into units
	byBlock []uint16          // the number of a unit, by Index; nil until there is a gap
}

// behindGap is set beside the number of a unit, for a block that is no gap but is nearest to one.
const behindGap = 1 << 15

func (s *solver) addGap(a core.Addr, unit string) {
	i, ok := s.analysis.Index(a)
	if !ok || unit == "" || s.checking {
		return
	}
	g := &s.gaps
	if g.byBlock == nil {
		g.byBlock, g.numbers = make([]uint16, len(s.blocks)), map[string]uint16{}
	}
	if g.numbers[unit] == 0 && len(g.units)+1 < behindGap {
		g.units = append(g.units, unit)
		g.numbers[unit] = uint16(len(g.units))
	}
	g.byBlock[i] = cmp.Or(g.byBlock[i], g.numbers[unit])
}

// A Cost is how much stays untyped for lack of one unit's type files.
type Cost struct {
	Unit  string // as the compiler names it
	Bytes int64
}

// Costs returns the units whose missing files leave bytes untyped, the costliest first.
// Each untyped block counts for the nearest place where types end.
func (t *Typing) Costs() []Cost { return t.costs }

func (s *solver) findCosts() (costs []Cost) {
	byBlock := s.gaps.byBlock
	if byBlock == nil {
		return nil
	}
	for _, unit := range s.gaps.units {
		costs = append(costs, Cost{Unit: unit})
	}
	untyped := func(i int) bool { return s.blocks[i]&idMask == 0 || s.blocks[i]&guessed != 0 }
	var queue []core.Addr
	var b heap.Block
	visit := func(i int, a core.Addr) {
		s.analysis.Scan(&b, a)
		if untyped(i) && !b.Static {
			costs[byBlock[i]&^behindGap-1].Bytes += b.Size
		}
		for _, w := range b.Fields {
			if j, ok := s.analysis.Index(core.Addr(w)); ok && byBlock[j] == 0 && untyped(j) {
				byBlock[j], queue = byBlock[i]|behindGap, append(queue, core.Addr(w))
			}
		}
	}
	for i, a := range s.analysis.Addresses() {
		if byBlock[i] != 0 && byBlock[i]&behindGap == 0 {
			visit(i, a)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		i, _ := s.analysis.Index(queue[0]) // it was queued by that
		visit(i, queue[0])
	}
	costs = slices.DeleteFunc(costs, func(c Cost) bool { return c.Bytes == 0 })
	slices.SortFunc(costs, func(a, b Cost) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Unit, b.Unit)) })
	return costs
}
