package ocaml

import (
	"context"

	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/internal/account"
)

// Memory divides the resident size of the process, inside and outside the heap.
// If the heap cannot be analysed, it says why and accounts for the rest.
func (t *Target) Memory(ctx context.Context) (info.Memory, error) {
	_, heapErr := t.Heap(ctx)
	if heapErr == nil {
		return t.graph.Report(ctx)
	}
	r, err := account.Process(ctx, t.proc)
	r.Missing = append(r.Missing, "the OCaml heap counts as C's memory, or as unexplained: "+heapErr.Error())
	return r, err
}
