package ocaml

import (
	"context"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/graph"
	"github.com/camlscope/camlscope/decode/ocaml/internal/offheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
	"github.com/camlscope/camlscope/decode/value"
)

// analysis is what a Target keeps about its heap. Its names come from the types
// known when they were first needed.
type analysis struct {
	analyzer lang.HeapAnalyzer
	graph    *offheap.Accountant // nil until the heap has been marked
	// quickTyping is [Target.typeIfQuick], tried once.
	quickTyping func() *typing.Typing
}

func (t *Target) forgetHeap() {
	t.analysis = analysis{analyzer: lang.NewAnalyzer(t.proc, heapSource{t}), quickTyping: sync.OnceValue(t.typeIfQuick)}
}

// Heap marks what is reachable, and keeps the result. A live process is first
// copied and released, so that it does not wait for the analysis.
func (t *Target) Heap(ctx context.Context) (*heap.Analysis, error) { return t.analyzer.Heap(ctx) }

// Size measures what is reachable from the value of an expression. Blocks and
// Bytes count as Obj.reachable_words does in the target's release, so they
// include static data from OCaml 5 on. Unlike it, Size looks into continuations.
func (t *Target) Size(ctx context.Context, expr string, o value.Options) (heap.Totals, error) {
	totals, err := t.analyzer.Size(ctx, expr, o)
	if t.rt.AtLeast(5, 0) {
		totals.Blocks += totals.StaticBlocks
		totals.Bytes += totals.StaticBytes
		totals.StaticBlocks, totals.StaticBytes = 0, 0
	}
	return totals, err
}

// Find returns the blocks that match a query, listing the largest up to limit,
// or all if that is zero.
func (t *Target) Find(ctx context.Context, q heap.Query, limit int) (heap.Matches, error) {
	return t.analyzer.Find(ctx, q, limit)
}

// DuplicateStrings returns the reachable strings of which there are several
// copies, the most wasteful first.
func (t *Target) DuplicateStrings(ctx context.Context) ([]heap.Duplicate, error) {
	return t.analyzer.DuplicateStrings(ctx)
}

// heapSource keeps the methods of [lang.HeapSource] out of the Target's own.
type heapSource struct{ *Target }

func (s heapSource) Text(b *heap.Block) []byte { return graph.Text(b) }

func (s heapSource) Start(expr string, o value.Options) (value.Value, error) {
	o.Raw = true // a type would not change the block
	ref, err := s.eval(expr, o)
	if err != nil || ref.Flat || ref.Word.IsInt() {
		return value.Integer(0), err
	}
	v := s.decoder(value.Options{Raw: true}).Decode(ref)
	v.Addr = ref.Word.Addr()
	return v, nil
}

func (s heapSource) Graph() lang.Graph {
	resolve := func(name string) core.Addr {
		ref, err := s.resolve(strings.Split(name, "."))
		if err != nil {
			return 0
		}
		return ref.Word.Addr()
	}
	g := graph.New(s.rt, graph.Names{
		Scope: s.names(), Closures: s.program.closures, Locals: s.program.locals, Lifted: s.program.lifted, Resolve: resolve,
	})
	return keptGraph{offheap.New(g, s.rt), s.Target}
}

// A keptGraph becomes its target's once it has been marked.
type keptGraph struct {
	*offheap.Accountant
	target *Target
}

func (g keptGraph) Marked(a *heap.Analysis) {
	g.Accountant.Marked(a)
	g.target.graph, g.target.bindings = g.Accountant, bindings{}
}
