package lang

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/value"
)

// A HeapSource is the part of a [HeapAnalyzer] that differs between runtimes.
type HeapSource interface {
	Runtime
	// Graph returns the blocks and the roots, for one marking.
	Graph() Graph
	// Start decodes an expression, as far as it takes to tell which block it is.
	Start(expr string, o value.Options) (value.Value, error)
	// Text returns the contents of a string, and nil for any other block.
	Text(b *heap.Block) []byte
	// Search prepares the tests of a query, other than those of size and text.
	// The filter is nil if the query has no condition.
	Search(ctx context.Context, a *heap.Analysis, q heap.Query, filter *query.Filter) (Search, error)
}

// A Graph is a heap to be marked.
type Graph interface {
	heap.Runtime
	// Missing says what scanning has failed to follow.
	Missing() []string
	// Marked is called with the analysis, if the marking started from the roots.
	Marked(a *heap.Analysis)
}

// A Search is a query, prepared.
type Search struct {
	// Match is called from several goroutines at once.
	Match func(*heap.Block) bool
	// Allocated yields the blocks that have not been freed. It is nil if they cannot be listed.
	Allocated iter.Seq[core.Addr]
}

// NewAnalyzer returns the analyzer of a runtime's heap.
func NewAnalyzer(p *core.Process, source HeapSource) HeapAnalyzer {
	return &analyzer{proc: p, source: source}
}

type analyzer struct {
	proc     *core.Process
	source   HeapSource
	analysis *heap.Analysis
}

func (a *analyzer) Heap(ctx context.Context) (*heap.Analysis, error) {
	if a.analysis != nil {
		return a.analysis, nil
	}
	if err := a.proc.Release(ctx); err != nil {
		return nil, err
	}
	graph := a.source.Graph()
	analysis, err := heap.Analyze(ctx, graph, a.proc.Observer())
	if err != nil {
		return nil, err
	}
	analysis.Missing = append(analysis.Missing, graph.Missing()...)
	graph.Marked(analysis)
	a.analysis = analysis
	return analysis, nil
}

func (a *analyzer) Size(ctx context.Context, expr string, o value.Options) (heap.Totals, error) {
	v, err := a.source.Start(expr, o)
	switch {
	case err != nil:
		return heap.Totals{}, err
	case v.Kind == value.Invalid:
		return heap.Totals{}, fmt.Errorf("%s is not a value: %s", expr, v.Reason)
	case v.Kind == "":
		return heap.Totals{}, fmt.Errorf("%s stands for several values; choose one, as in %[1]s.(0)", expr)
	case v.Addr == 0:
		return heap.Totals{}, nil
	}
	if err := a.proc.Release(ctx); err != nil {
		return heap.Totals{}, err
	}
	graph := a.source.Graph()
	totals, err := heap.MeasureCharged(ctx, graph, v.Addr, a.Heap, a.proc.Observer())
	totals.Missing = append(totals.Missing, graph.Missing()...)
	return totals, err
}

func (a *analyzer) Find(ctx context.Context, q heap.Query, limit int) (heap.Matches, error) {
	analysis, err := a.Heap(ctx)
	if err != nil {
		return heap.Matches{}, err
	}
	var filter *query.Filter
	if q.Where != "" {
		filter, err = query.NewFilter(q.Where, func(expr string) (value.Value, error) { return a.source.Value(expr, value.Options{}) })
		if err != nil {
			return heap.Matches{}, err
		}
	}
	search, err := a.source.Search(ctx, analysis, q, filter)
	if err != nil {
		return heap.Matches{}, err
	}
	match := func(b *heap.Block) bool {
		return b.Footprint() >= q.MinSize && (q.Text == nil || a.contains(b, *q.Text)) && search.Match(b)
	}
	var found heap.Matches
	switch {
	case !q.Garbage:
		found, err = analysis.Find(ctx, match, limit)
	case search.Allocated != nil:
		found, err = analysis.FindGarbage(ctx, search.Allocated, match, limit)
	default:
		err = fmt.Errorf("%s's garbage cannot be searched", a.source.Name())
	}
	if err != nil || filter == nil {
		return found, err
	}
	note, err := filter.Outcome()
	// Without a type, most blocks are not what the condition is about.
	if note != "" && q.Type != "" {
		a.proc.Observer().Remarkf("%s", note)
	}
	return found, err
}

// contains reports whether b is a string that has part in it.
func (a *analyzer) contains(b *heap.Block, part string) bool {
	text := a.source.Text(b)
	return text != nil && bytes.Contains(text, []byte(part))
}

func (a *analyzer) DuplicateStrings(ctx context.Context) ([]heap.Duplicate, error) {
	analysis, err := a.Heap(ctx)
	if err != nil {
		return nil, err
	}
	return analysis.Duplicates(ctx, a.source.Text)
}
