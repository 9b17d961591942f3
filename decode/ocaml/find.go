package ocaml

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
)

func (h heapSource) Search(ctx context.Context, a *heap.Analysis, q heap.Query, filter *query.Filter) (lang.Search, error) {
	s := &search{Target: h.Target, d: h.decoder(value.Options{}), filter: filter, admitted: map[*types.Type]bool{}}
	if q.Garbage {
		s.d = h.garbageDecoder(value.Options{})
	}
	return lang.Search{Match: s.match, Allocated: h.allocated}, s.prepare(ctx, a, q)
}

// A search is the tests of one query.
type search struct {
	*Target
	d      *view.Decoder
	blocks func(*heap.Block) bool
	// typeOf is nil if neither the filter nor fits needs it.
	typeOf func(core.Addr) *types.Type
	// fits says that a block must have the shape of its type, which is only presumed.
	fits   bool
	filter *query.Filter

	mu       sync.Mutex // a decoder is for one goroutine at a time
	admitted map[*types.Type]bool
}

func (s *search) prepare(ctx context.Context, a *heap.Analysis, q heap.Query) (err error) {
	s.typeOf = func(core.Addr) *types.Type { return nil }
	switch {
	case q.Garbage && q.Type != "" && !strings.HasPrefix(q.Type, heap.Untyped):
		typ, err := s.names().Env().Parse(q.Type)
		if err != nil {
			return fmt.Errorf("in the type, %w", err)
		}
		s.proc.Observer().Remarkf("nothing gives garbage a type, so these blocks are only known to have the shape of %v", typ)
		q.Type, s.fits, s.typeOf = "", true, func(core.Addr) *types.Type { return typ }
	case !q.Garbage && q.Where != "":
		all, err := s.typing(ctx)
		if err != nil {
			return err
		}
		s.typeOf = func(a core.Addr) *types.Type {
			typ, guess := all.Of(a)
			if guess && !strings.HasSuffix(q.Type, "?") {
				return nil
			}
			return typ
		}
	}
	s.blocks, err = s.graph.Matcher(ctx, a, q)
	return err
}

func (s *search) match(b *heap.Block) bool {
	if !s.blocks(b) {
		return false
	}
	if s.filter == nil && !s.fits {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	ref := view.Ref{Word: repr.Word(b.Addr), Type: s.typeOf(b.Addr)}
	if s.fits && !s.d.Fits(ref) {
		return false
	}
	return s.filter == nil || s.admits(ref.Type) && s.filter.Match(func(steps []query.Step) (value.Value, error) { return s.part(ref, steps) })
}

func (s *search) admits(t *types.Type) bool {
	admitted, known := s.admitted[t]
	if !known {
		admitted = s.filter.Admits(view.Static(t))
		s.admitted[t] = admitted
	}
	return admitted
}

// errUntyped is cheaper than the decoder's own error, which an untyped heap would have made for every block.
var errUntyped = errors.New("a block of unknown type has no named fields; select them by position, as in .(0)")

func (s *search) part(ref view.Ref, steps []query.Step) (_ value.Value, err error) {
	if ref.Type == nil && len(steps) > 0 && steps[0].Name != "" && !s.d.IsFunction(ref) {
		return value.Value{}, errUntyped
	}
	for _, step := range steps {
		if step.Kind == query.Cast {
			ref, err = s.follow(ref, step, 0)
		} else {
			ref, err = s.d.Follow(ref, step)
		}
		if err != nil {
			return value.Value{}, err
		}
	}
	return s.d.Decode(ref), nil
}

// allocated yields the blocks that the collector has not freed, whether or not it has found them dead.
func (t *Target) allocated(yield func(core.Addr) bool) {
	regions, _ := t.rt.Regions() // the analysis has reported any fault
	for _, region := range regions {
		for b := range t.rt.Blocks(region) {
			if (b.State == gcheap.Allocated || b.State == gcheap.Garbage) && !yield(b.Addr) {
				return
			}
		}
	}
}

// garbageDecoder returns a decoder that also reads the blocks that have been found dead, and not yet swept.
func (t *Target) garbageDecoder(o value.Options) *view.Decoder {
	d, lenient := t.decoder(o), newPlaces(t.rt)
	lenient.readsGarbage = true
	d.Runtime = lenient
	return d
}
