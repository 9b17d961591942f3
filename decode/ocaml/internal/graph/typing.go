package graph

import (
	"context"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
	"github.com/camlscope/camlscope/decode/value"
)

// Marked tells g of the analysis that was made of it. Until then no type is reconstructed.
func (g *Graph) Marked(a *heap.Analysis) { g.analysis = a }

// Typing returns the types of the reachable blocks, which it reconstructs the first time.
func (g *Graph) Typing(ctx context.Context) (*typing.Typing, error) {
	g.typed.Lock()
	defer g.typed.Unlock()
	if g.typed.result != nil {
		return g.typed.result, nil
	}
	g.nameGlobals()
	g.nameAllDeferred()
	sources := g.typeSources()
	sources.Observer, sources.Stacks = g.rt.Process().Observer(), newFrameTypes(g, isOCaml)
	sources.Roots = append(sources.Roots, g.globals...)
	t, err := typing.Reconstruct(ctx, g.analysis, sources)
	if err == nil {
		g.typed.result = t
		g.noteGaps(t)
	}
	return t, err
}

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

// typeSources returns what every reconstruction starts from. Its roots are the pinned addresses.
func (g *Graph) typeSources() typing.Sources {
	s := typing.Sources{Reader: g.reader, Scope: g.names.Scope, Closures: g.names.Closures}
	for _, pin := range g.names.Scope.Env().Pins() {
		s.Roots = append(s.Roots, typing.Root{Addr: core.Addr(pin.Addr), Type: pin.Type})
	}
	return s
}

// Typed returns the types of the reachable blocks if they have been reconstructed, or else nil.
func (g *Graph) Typed() *typing.Typing {
	g.typed.Lock()
	defer g.typed.Unlock()
	return g.typed.result
}

// typeAt returns the type of a block, given the one that its path has for it. A path of plain
// data from a global knows all there is, so that many heaps need no reconstruction to be named.
func (g *Graph) typeAt(a core.Addr, carried *types.Type) (t *types.Type, guess bool) {
	isEnough := carried != nil && g.shape(a, carried) != nil && carried.IsGround()
	if isEnough || g.analysis == nil || !g.named.Load() || !g.inHeap(a) {
		return carried, false
	}
	if g.economising.Load() && g.analysis.Len() >= largeHeap && g.Typed() == nil {
		return carried, false
	}
	all, err := g.Typing(context.Background()) // a description cannot be interrupted
	if err != nil {
		return carried, false
	}
	t, guess = all.Of(a)
	if t == nil || guess && carried != nil {
		return carried, false
	}
	return t, guess
}

// Contradicts implements [heap.Narrator].
func (g *Graph) Contradicts(a core.Addr, t heap.Type) bool {
	typ := g.pathTypes.value(int(t)).typ
	b, err := g.reader.Block(a)
	if typ == nil || err != nil {
		return false
	}
	_, fits := typ.ShapeOf(g.reader, b)
	return !fits
}

// largeHeap is the number of blocks from which a pass over all of them is noticed.
const largeHeap = 1 << 20

// Economise implements [heap.Narrator].
func (g *Graph) Economise(on bool) (was bool) { return g.economising.Swap(on) }
