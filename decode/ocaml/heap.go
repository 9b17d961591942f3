package ocaml

import (
	"context"
	"fmt"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/graph"
	"github.com/camlscope/camlscope/decode/ocaml/internal/offheap"
	"github.com/camlscope/camlscope/decode/value"
)

// analysis is what a Target keeps about its heap. Its names come from the types
// known when they were first needed.
type analysis struct {
	graph      *graph.Graph
	accountant *offheap.Accountant
	heap       *heap.Analysis
}

// Heap marks what is reachable, and keeps the result. A live process is first
// copied and released, so that it does not wait for the analysis.
func (t *Target) Heap(ctx context.Context) (*heap.Analysis, error) {
	if t.heap != nil {
		return t.heap, nil
	}
	g, err := t.newGraph(ctx)
	if err != nil {
		return nil, err
	}
	accountant := offheap.New(g, t.rt)
	a, err := heap.Analyze(ctx, accountant, t.proc.Observer())
	if err != nil {
		return nil, err
	}
	a.Missing = append(a.Missing, g.Missing()...)
	g.Marked(a)
	t.analysis = analysis{g, accountant, a}
	return a, nil
}

func (t *Target) newGraph(ctx context.Context) (*graph.Graph, error) {
	if err := t.proc.Release(ctx); err != nil {
		return nil, err
	}
	resolve := func(name string) core.Addr {
		ref, err := t.resolve(strings.Split(name, "."))
		if err != nil {
			return 0
		}
		return ref.Word.Addr()
	}
	return graph.New(t.rt, graph.Names{
		Scope: t.names(), Closures: t.program.closures, Locals: t.program.locals, Lifted: t.program.lifted, Resolve: resolve,
	}), nil
}

// Size measures what is reachable from the value of an expression. Blocks and
// Bytes count as Obj.reachable_words does in the target's release, so they
// include static data from OCaml 5 on. Unlike it, Size looks into continuations.
func (t *Target) Size(ctx context.Context, expr string, o value.Options) (heap.Totals, error) {
	o.Raw = true // a type would not change the answer
	ref, err := t.eval(expr, o)
	if err != nil || ref.Flat || ref.Word.IsInt() {
		return heap.Totals{}, err
	}
	if v := t.decoder(value.Options{Raw: true}).Decode(ref); v.Kind == value.Invalid {
		return heap.Totals{}, fmt.Errorf("%s is not a value: %s", expr, v.Reason)
	}
	g, err := t.newGraph(ctx)
	if err != nil {
		return heap.Totals{}, err
	}
	totals, err := heap.MeasureCharged(ctx, g, ref.Word.Addr(), t.Heap, t.proc.Observer())
	totals.Missing = append(totals.Missing, g.Missing()...)
	if t.rt.AtLeast(5, 0) {
		totals.Blocks += totals.StaticBlocks
		totals.Bytes += totals.StaticBytes
		totals.StaticBlocks, totals.StaticBytes = 0, 0
	}
	return totals, err
}

// DuplicateStrings returns the reachable strings of which there are several
// copies, the most wasteful first.
func (t *Target) DuplicateStrings(ctx context.Context) ([]heap.Duplicate, error) {
	a, err := t.Heap(ctx)
	if err != nil {
		return nil, err
	}
	return a.Duplicates(ctx, graph.Text)
}
