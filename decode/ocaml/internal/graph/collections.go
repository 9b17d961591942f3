package graph

import (
	"fmt"
	"math/bits"

	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// describeOrdinary recognises the standard collections by their first block or
// two, since a description must not cost a walk.
func (g *Graph) describeOrdinary(b repr.Block) heap.Description {
	d := heap.Description{Kind: "block", Shape: fmt.Sprintf("tag %d, %s", b.Tag(), sized(b.Wosize(), "field"))}
	d.Name = value.Count(b.Wosize()) + "-field block"
	if b.Tag() != 0 {
		d.Name += fmt.Sprintf(" with tag %d", b.Tag())
		return d
	}
	switch {
	case b.Wosize() > longestRecord:
		d.Name, d.Elements = "array", int64(b.Wosize())
	case g.isHashtbl(b):
		d.Name, d.Elements, d.Levels = "Hashtbl", g.number(b, 0), 2
	case g.isQueue(b):
		d.Name, d.Elements, d.Levels = "Queue", g.number(b, 0), 1
	case b.Wosize() == 5 && g.isBalanced(b):
		d.Name, d.Chain, d.Links = "Map", "Map", 1<<0|1<<3
	case b.Wosize() == 4 && g.isBalanced(b):
		d.Name, d.Chain, d.Links = "Set", "Set", 1<<0|1<<2
	case g.isList(b):
		d.Chain, d.Links = "list", 1<<1
	default:
		return d
	}
	d.Guess = true
	return d
}

// number returns the integer in a field, or -1.
func (g *Graph) number(b repr.Block, i int) int64 {
	if w, err := g.reader.Field(b, i); err == nil && w.IsInt() {
		return w.Int()
	}
	return -1
}

// sub returns the block of tag 0 in a field, or one of size 0.
func (g *Graph) sub(b repr.Block, i int) repr.Block {
	if w, err := g.reader.Field(b, i); err == nil && !w.IsInt() {
		if sub, err := g.reader.Block(w.Addr()); err == nil && sub.Tag() == 0 {
			return sub
		}
	}
	return repr.Block{}
}

// isHashtbl checks for {size; data; seed; initial_size}. The last is negated during an iteration.
func (g *Graph) isHashtbl(b repr.Block) bool {
	initial, err := g.reader.Field(b, 3)
	buckets := g.sub(b, 1).Wosize()
	return b.Wosize() == 4 && err == nil && initial.IsInt() && g.number(b, 0) >= 0 && g.number(b, 2) >= 0 &&
		buckets >= 16 && bits.OnesCount(uint(buckets)) == 1 && bits.OnesCount64(uint64(max(initial.Int(), -initial.Int()))) == 1
}

// isList checks for two or more pairs, each the tail of the last, that end in [] or go on.
func (g *Graph) isList(b repr.Block) bool {
	const enough = 4
	for cells := 1; b.Wosize() == 2; cells, b = cells+1, g.sub(b, 1) {
		if cells == enough || g.number(b, 1) == 0 {
			return cells > 1
		}
	}
	return false
}

// isQueue checks for {length; first; last}.
func (g *Graph) isQueue(b repr.Block) bool {
	first, last := g.sub(b, 1), g.sub(b, 2)
	return b.Wosize() == 3 && g.number(b, 0) > 1 && first.Wosize() == 2 && last.Wosize() == 2 &&
		g.number(last, 1) == 0 && g.sub(first, 1).Wosize() == 2
}

// isBalanced checks for a node of a Map or Set, with its subtrees first and
// last but one, and its height last.
func (g *Graph) isBalanced(b repr.Block) bool {
	last := b.Wosize() - 1
	height := func(i int) int64 {
		if sub := g.sub(b, i); sub.Wosize() == b.Wosize() {
			return g.number(sub, last)
		} else if g.number(b, i) == 0 {
			return 0
		}
		return -1
	}
	l, r := height(0), height(last-1)
	return min(l, r) >= 0 && max(l, r) > 0 && max(l, r)-min(l, r) <= 2 && g.number(b, last) == max(l, r)+1
}
