package rt

import (
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// RememberedSet returns, in order, the fields of major blocks that the write
// barrier has recorded since the last minor collection.
func (r *Runtime) RememberedSet() ([]core.Addr, error) {
	const tableFill = 24
	domains, err := r.Domains()
	m := &peeker{r: r, err: err}
	var fields []core.Addr
	for _, d := range domains {
		var table core.Addr
		switch {
		case r.multicore():
			table = m.field(d.State, stateMinorTables) // it is the first of them
		case r.AtLeast(4, 10):
			table = m.field(d.State, stateRefTable)
		default:
			table = m.slot(d.State, stateRefTable)
		}
		base := m.addr(table)
		for entry := range m.array(base, uint64(m.addr(table+tableFill)-base)/wordSize, wordSize) {
			fields = append(fields, m.addr(entry))
		}
	}
	if m.err != nil {
		return nil, fmt.Errorf("reading the remembered set: %w", m.err)
	}
	slices.Sort(fields)
	return fields, nil
}
