package lang

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/value"
)

// Objects is a heap whose objects carry their own types.
type Objects interface {
	heap.Runtime
	// Class says what a scanned block is. It is called from several goroutines at once.
	Class(b *heap.Block) Class
}

// A Class is what searches and groupings ask about an object.
type Class struct {
	// Tag is the runtime's number for the object's kind.
	Tag int
	// Key is equal only for objects whose descriptions have the same name.
	Key     uint64
	Closure bool
	// Text is the contents of a string, and nil for anything else.
	Text []byte
}

// NewAnalyzer returns the analyzer of a runtime's objects.
func NewAnalyzer(p *core.Process, r Runtime, objects Objects) HeapAnalyzer {
	return &analyzer{proc: p, runtime: r, Objects: objects}
}

type analyzer struct {
	Objects
	proc     *core.Process
	runtime  Runtime
	analysis *heap.Analysis
}

// Memory adds the process's limit to what the objects say.
func (a *analyzer) Memory(ctx context.Context) (heap.Memory, error) {
	m, err := a.Objects.Memory(ctx)
	m.MaxMemory = a.proc.MaxMemory()
	return m, err
}

func (a *analyzer) Heap(ctx context.Context) (*heap.Analysis, error) {
	if a.analysis != nil {
		return a.analysis, nil
	}
	if err := a.proc.Release(ctx); err != nil {
		return nil, err
	}
	analysis, err := heap.Analyze(ctx, a, a.proc.Observer())
	if err == nil {
		a.analysis = analysis
	}
	return analysis, err
}

func (a *analyzer) Size(ctx context.Context, expr string, o value.Options) (heap.Totals, error) {
	if err := a.proc.Release(ctx); err != nil {
		return heap.Totals{}, err
	}
	v, err := a.runtime.Value(expr, o)
	switch {
	case err != nil:
		return heap.Totals{}, err
	case v.Kind == value.Invalid:
		return heap.Totals{}, fmt.Errorf("%s is no value: %s", expr, v.Reason)
	case v.Kind == "":
		return heap.Totals{}, fmt.Errorf("%s stands for several values; choose one, as in %[1]s.(0)", expr)
	case v.Addr == 0:
		return heap.Totals{}, nil
	}
	return heap.Measure(ctx, a, v.Addr, a.proc.Observer())
}

func (a *analyzer) Find(ctx context.Context, q heap.Query, limit int) (heap.Matches, error) {
	if q.Custom != "" {
		return heap.Matches{}, errors.New("only OCaml has custom blocks; search by string, tag, type, closure or size")
	}
	if q.Garbage {
		return heap.Matches{}, fmt.Errorf("only OCaml's garbage can be searched, not %s's", a.runtime.Name())
	}
	analysis, err := a.Heap(ctx)
	if err != nil {
		return heap.Matches{}, err
	}
	read := func(expr string) (value.Value, error) { return a.runtime.Value(expr, value.Options{}) }
	filter, err := query.NewFilter(cmp.Or(q.Where, "true"), read)
	if err != nil {
		return heap.Matches{}, err
	}
	passes := func(b *heap.Block) bool {
		return filter.Match(func(steps []query.Step) (value.Value, error) {
			v, err := read(b.Addr.String())
			if err != nil {
				return v, err
			}
			return query.Follow(v, steps, nil)
		})
	}
	var names sync.Map // by Class.Key
	name := func(c Class, b *heap.Block) string {
		known, ok := names.Load(c.Key)
		if !ok {
			known, _ = names.LoadOrStore(c.Key, a.Describe(b.Addr, 0).Name)
		}
		return known.(string)
	}
	found, err := analysis.Find(ctx, func(b *heap.Block) bool {
		c := a.Class(b)
		return b.Size >= q.MinSize &&
			(q.Tag == nil || *q.Tag == c.Tag) &&
			(q.Text == nil || c.Text != nil && bytes.Contains(c.Text, []byte(*q.Text))) &&
			(q.Closure == "" || c.Closure && strings.Contains(name(c, b), q.Closure)) &&
			(q.Type == "" || q.Type == name(c, b)) &&
			(q.Where == "" || passes(b))
	}, limit)
	if err == nil {
		_, err = filter.Outcome() // where values carry their own types, it fails on many as a matter of course
	}
	return found, err
}

func (a *analyzer) DuplicateStrings(ctx context.Context) ([]heap.Duplicate, error) {
	analysis, err := a.Heap(ctx)
	if err != nil {
		return nil, err
	}
	return analysis.Duplicates(ctx, func(b *heap.Block) []byte { return a.Class(b).Text })
}

// Grouping adds "type" and "closure", which both go by the name in a description.
func (a *analyzer) Grouping(_ context.Context, _ *heap.Analysis, by string) (heap.Grouping, error) {
	if by != "type" && by != "closure" {
		return heap.Grouping{}, fmt.Errorf("a heap cannot be grouped by %s; choose kind, shape, closure or type", by)
	}
	return heap.Grouping{
		Key: func(b *heap.Block) (uint64, bool) {
			c := a.Class(b)
			return c.Key, by == "type" || c.Closure
		},
		Name: func(_ uint64, example core.Addr) string {
			name := a.Describe(example, 0).Name
			if by == "closure" {
				return strings.TrimPrefix(name, "closure ")
			}
			return name
		},
	}, nil
}
