package graph

import (
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// valuesAt returns the roots that a word of an interrupted frame stands for: none
// if it is no value, and otherwise as a rule itself.
//
// But it may point to a block that is being filled in, whose other fields hold
// whatever was there before. The values in such a block then take its place.
func (g *Graph) valuesAt(w repr.Word) []repr.Word {
	if !g.isValue(w) {
		return nil
	}
	var values []repr.Word
	whole := true
	fresh := []repr.Word{w} // at most a few hundred words lie that near the allocation pointer
	for i := 0; i < len(fresh); i++ {
		b, err := g.reader.Block(fresh[i].Addr())
		if err != nil || !g.isFresh(fresh[i]) || !b.Tag().Scanned() || b.Tag() == repr.InfixTag {
			values = append(values, fresh[i])
			continue
		}
		first := 0
		if b.Tag() == repr.ClosureTag {
			first, _ = g.reader.EnvStart(b) // without it, the code pointer shows the block unfinished
		}
		for f := first; f < b.Wosize(); f++ {
			field, _ := g.reader.Field(b, f)
			switch {
			case field.IsInt() || slices.Contains(fresh, field):
			case g.isValue(field) || g.isStatic(field):
				fresh = append(fresh, field)
			default:
				whole = false
			}
		}
	}
	if whole {
		return []repr.Word{w}
	}
	return values
}

func (g *Graph) isFresh(w repr.Word) bool {
	return slices.ContainsFunc(g.minor, func(r gcheap.Region) bool { return r.Contains(w.Addr()) && r.Unsettled(w.Addr()) })
}

func (g *Graph) isStatic(w repr.Word) bool {
	p := g.rt.Locate(w.Addr())
	return p.Value && p.State == gcheap.Static
}
