package ocaml

import (
	"context"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
)

// A Root is a reference from outside the heap, which keeps a block alive.
type Root struct {
	// Name is an expression for a global, such as "Server.cache". Any other root is
	// described within angle brackets.
	Name string
	Addr core.Addr
}

// Roots returns the globals, stack slots and registered values that point into the heap,
// and says which could not be recovered. Like [Target.Heap], it releases a live process.
func (t *Target) Roots(ctx context.Context) (roots []Root, missing []string, err error) {
	if err := t.proc.Release(ctx); err != nil {
		return nil, nil, err
	}
	g := heapSource{t}.Graph()
	if _, err := g.Memory(ctx); err != nil {
		return nil, nil, err
	}
	found, err := g.Roots(ctx)
	if err != nil {
		return nil, nil, err
	}
	found.Name()
	for _, r := range found.Strong {
		if place := t.rt.Locate(r.Addr); place.Value && place.State == gcheap.Allocated {
			roots = append(roots, Root{r.Name, r.Addr})
		}
	}
	return roots, found.Missing, nil
}
