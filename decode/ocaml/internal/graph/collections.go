package graph

import (
	"fmt"

	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/libs"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// libs returns a reader that checks only the first few entries of a collection, since a description must not cost a walk.
func (g *Graph) libs() *libs.Reader {
	const enough = 4
	return &libs.Reader{Reader: g.reader, Budget: enough}
}

// describeOrdinary describes a constructor's block, as a collection if it keeps the invariants of one.
func (g *Graph) describeOrdinary(b repr.Block) heap.Description {
	d := heap.Description{Kind: "block", Shape: fmt.Sprintf("tag %d, %s", b.Tag(), sized(b.Wosize(), "field"))}
	d.Name = value.Count(b.Wosize()) + "-field block"
	if b.Tag() != 0 {
		d.Name += fmt.Sprintf(" with tag %d", b.Tag())
		return d
	}
	c, isKnown := g.libs().Guess(b)
	switch {
	case b.Wosize() > longestRecord:
		d.Name, d.Elements = "array", int64(b.Wosize())
	case isKnown && c.Links != 0 && c.Len != 1: // a lone node is too little evidence
		d.Name, d.Chain, d.Links = c.Name, c.Name, c.Links
	case isKnown && c.Links == 0:
		d.Name = c.Name
		countEntries(&d, c)
	case g.isList(b):
		d.Chain, d.Links = "list", 1<<1
	default:
		return d
	}
	d.Guess = true
	return d
}

// countEntries gives a description the length of a collection that is not made of blocks like itself.
func countEntries(d *heap.Description, c libs.Contents) {
	d.Levels = c.Levels
	if c.Levels > 0 {
		d.Elements = int64(max(c.Len, 0))
	}
}

// countTyped replaces a guess at a collection by what its type says.
func (g *Graph) countTyped(d *heap.Description, b repr.Block, t *types.Type) {
	if d.Guess && t.Layout().Form != types.Unknown {
		d.Elements, d.Levels = 0, 0
	}
	if descriptor, _, _ := libs.For(t); descriptor != nil {
		if c, ok := descriptor.Read(g.libs(), b); ok {
			countEntries(d, c)
		}
	}
}

// isList checks for two or more pairs, each the tail of the last, that end in [] or go on.
func (g *Graph) isList(b repr.Block) bool {
	l := g.libs().MeasureList(repr.Word(b.Addr), nil)
	return l.Cells > 1 && l.End != libs.BadEnd
}
