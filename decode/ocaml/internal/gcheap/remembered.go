package gcheap

import (
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// RememberedSet returns, in order, the fields of major blocks that the write
// barrier has recorded since the last minor collection.
func (r *Heap) RememberedSet() ([]core.Addr, error) {
	const tableFill = 24
	domains, err := r.Domains()
	m := r.Peek()
	m.Err = err
	var fields []core.Addr
	for _, d := range domains {
		var table core.Addr
		switch {
		case r.Multicore():
			table = m.Field(d.State, release.MinorTables) // it is the first of them
		case r.AtLeast(4, 10):
			table = m.Field(d.State, release.RefTable)
		default:
			table = m.Slot(d.State, release.RefTable)
		}
		base := m.Addr(table)
		for entry := range m.Array(base, uint64(m.Addr(table+tableFill)-base)/repr.WordSize, repr.WordSize) {
			fields = append(fields, m.Addr(entry))
		}
	}
	if m.Err != nil {
		return nil, fmt.Errorf("reading the remembered set: %w", m.Err)
	}
	slices.Sort(fields)
	return fields, nil
}
