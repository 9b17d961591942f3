package graph

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
	"github.com/camlscope/camlscope/decode/value"
)

// noteGaps says which missing type files leave the most bytes untyped, if that is a fair share of the heap.
func (g *Graph) noteGaps(t *typing.Typing) {
	const mostNotes, leastShare = 3, 20
	costs := t.Costs()
	for _, c := range costs[:min(len(costs), mostNotes)] {
		if err := g.names.Scope.Lack(c.Unit); err != nil && c.Bytes*leastShare >= g.analysis.Bytes {
			g.rt.Process().Observer().Notef("%s stays untyped because %v", value.Bytes(c.Bytes), err)
		}
	}
}
