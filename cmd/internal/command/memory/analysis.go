// Package memory holds the commands that say who holds the memory.
package memory

import (
	"context"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// analysis returns the target's runtime and its reachable blocks, for the command named.
func analysis(ctx context.Context, s *cli.Session, command string) (lang.HeapAnalyzer, *heap.Analysis, error) {
	runtime, err := cli.As[lang.HeapAnalyzer](s, command)
	if err != nil {
		return nil, nil, err
	}
	a, err := runtime.Heap(ctx)
	return runtime, a, err
}

// Dominators is analysis with the dominator tree.
func Dominators(ctx context.Context, s *cli.Session, command string) (*heap.Analysis, *heap.Tree, error) {
	_, a, err := analysis(ctx, s, command)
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

func (c completeness) warn(p *render.Page) {
	for _, reason := range c.Missing {
		p.Notef("incomplete: %s", reason)
	}
}

// reachable is the part of a report that gives totals.
type reachable struct {
	Blocks        int64 `json:"blocks"`
	Bytes         int64 `json:"bytes"`
	ExternalBytes int64 `json:"external_bytes"`
	// Conservative says that some of those are a guess at what C's pointers lead to.
	Conservative bool `json:"external_conservative,omitempty"`
	completeness
}

func reachableOf(t heap.Totals) reachable {
	return reachable{t.Blocks, t.Bytes, t.ExternalBytes, t.Conservative, completenessOf(t.Missing)}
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
