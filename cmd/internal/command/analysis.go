package command

import (
	"context"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/value"
)

// analysis returns the reachable blocks of the target, for the command named.
func (s *Session) analysis(ctx context.Context, command string) (*heap.Analysis, error) {
	runtime, err := runtimeAs[interface {
		Heap(context.Context) (*heap.Analysis, error)
	}](s, command)
	if err != nil {
		return nil, err
	}
	return runtime.Heap(ctx)
}

// dominators is analysis with the dominator tree.
func (s *Session) dominators(ctx context.Context, command string) (*heap.Analysis, *heap.Tree, error) {
	a, err := s.analysis(ctx, command)
	if err != nil {
		return nil, nil, err
	}
	tree, err := a.Tree(ctx)
	return a, tree, err
}

// completeness is the part of a report that says whether it saw the whole heap.
type completeness struct {
	Complete bool     `json:"complete"`
	Missing  []string `json:"missing,omitempty"`
}

func completenessOf(missing ...[]string) completeness {
	all := slices.Concat(missing...)
	return completeness{len(all) == 0, all}
}

func (c completeness) warn(p *Page) {
	for _, reason := range c.Missing {
		p.Notef("incomplete: %s", reason)
	}
}

// reachable is the part of a report that gives totals.
type reachable struct {
	Blocks        int64 `json:"blocks"`
	Bytes         int64 `json:"bytes"`
	ExternalBytes int64 `json:"external_bytes"`
	completeness
}

func reachableOf(t heap.Totals) reachable {
	return reachable{t.Blocks, t.Bytes, t.ExternalBytes, completenessOf(t.Missing)}
}

func (r reachable) total() int64 { return r.Bytes + r.ExternalBytes }

func (r reachable) String() string {
	s := fmt.Sprintf("%s in %s", value.Bytes(r.Bytes), value.Plural(r.Blocks, "block"))
	if r.ExternalBytes > 0 {
		s += fmt.Sprintf(", and %s outside the heap", value.Bytes(r.ExternalBytes))
	}
	if !r.Complete {
		s = "at least " + s
	}
	return s
}

// share writes part as a percentage of whole, never rounded to all or nothing.
func share(part, whole int64) string {
	percent := 100 * float64(part) / float64(max(whole, 1))
	switch {
	case 0 < part && percent < 1:
		return "<1%"
	case part < whole && percent > 99:
		return "99%"
	}
	return fmt.Sprintf("%.0f%%", percent)
}

// firstOf returns the start of a list, as --limit asks.
func firstOf[T any](list []T, limit int) []T {
	if limit > 0 && len(list) > limit {
		return list[:limit]
	}
	return list
}
