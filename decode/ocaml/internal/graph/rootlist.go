package graph

import (
	"slices"

	"github.com/camlscope/camlscope/decode/heap"
)

// StrongRoots returns the roots of the analysis, and the data of each ephemeron as if it were one.
func (g *Graph) StrongRoots() []heap.Root {
	roots := slices.Clone(g.roots)
	ephemerons, _ := g.ephemerons() // the analysis has reported any fault
	for _, e := range ephemerons {
		roots = append(roots, heap.Root{Name: "<an ephemeron>", Addr: e.Data, Rank: rankRuntime})
	}
	return roots
}

// RootName returns the best name for one of the StrongRoots. It may read type files.
func (g *Graph) RootName(i int) string {
	if i >= len(g.roots) {
		return "<an ephemeron>"
	}
	g.nameGlobals()
	return g.roots[i].Name
}
