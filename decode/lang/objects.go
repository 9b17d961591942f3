package lang

import (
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

// Damaged describes an object that cannot be read.
func Damaged() heap.Description {
	return heap.Description{Kind: "damaged", Shape: "damaged", Name: "damaged object"}
}

// NewObjectAnalyzer returns the analyzer of a heap of such objects.
func NewObjectAnalyzer(p *core.Process, r Runtime, objects Objects) HeapAnalyzer {
	return NewAnalyzer(p, &objectHeap{p, r, objects})
}

// An objectHeap is both a [HeapSource] and its [Graph].
type objectHeap struct {
	proc *core.Process
	Runtime
	Objects
}

func (h *objectHeap) Graph() Graph              { return h }
func (h *objectHeap) Missing() []string         { return nil }
func (h *objectHeap) Marked(*heap.Analysis)     {}
func (h *objectHeap) Text(b *heap.Block) []byte { return h.Class(b).Text }

func (h *objectHeap) Start(expr string, o value.Options) (value.Value, error) {
	return h.Value(expr, o)
}

// Memory adds the process's limit to what the objects say.
func (h *objectHeap) Memory(ctx context.Context) (heap.Memory, error) {
	m, err := h.Objects.Memory(ctx)
	m.MaxMemory = h.proc.MaxMemory()
	return m, err
}

func (h *objectHeap) Search(_ context.Context, _ *heap.Analysis, q heap.Query, filter *query.Filter) (Search, error) {
	if q.Custom != "" {
		return Search{}, errors.New("only OCaml has custom blocks; search by string, tag, type, closure or size")
	}
	var names sync.Map // by Class.Key
	name := func(c Class, b *heap.Block) string {
		known, ok := names.Load(c.Key)
		if !ok {
			known, _ = names.LoadOrStore(c.Key, h.Describe(b.Addr, 0).Name)
		}
		return known.(string)
	}
	search := Search{Match: func(b *heap.Block) bool {
		c := h.Class(b)
		return (q.Tag == nil || *q.Tag == c.Tag) &&
			(q.Closure == "" || c.Closure && strings.Contains(name(c, b), q.Closure)) &&
			(q.Type == "" || q.Type == name(c, b)) &&
			(filter == nil || h.passes(filter, b.Addr))
	}}
	if model, ok := h.Objects.(Model); ok {
		search.Allocated = model.Allocated
	}
	return search, nil
}

func (h *objectHeap) passes(filter *query.Filter, addr core.Addr) bool {
	return filter.Match(func(steps []query.Step) (value.Value, error) {
		v, err := h.Value(addr.String(), value.Options{})
		if err != nil {
			return v, err
		}
		return query.Follow(v, steps, nil)
	})
}

// Grouping adds "type" and "closure", which both go by the name in a description.
func (h *objectHeap) Grouping(_ context.Context, _ *heap.Analysis, by string) (heap.Grouping, error) {
	if by != "type" && by != "closure" {
		return heap.Grouping{}, fmt.Errorf("a heap cannot be grouped by %s; choose kind, shape, closure or type", by)
	}
	return heap.Grouping{
		Key: func(b *heap.Block) (uint64, bool) {
			c := h.Class(b)
			return c.Key, by == "type" || c.Closure
		},
		Name: func(_ uint64, example core.Addr) string {
			name := h.Describe(example, 0).Name
			if by == "closure" {
				return strings.TrimPrefix(name, "closure ")
			}
			return name
		},
	}, nil
}
