package unwind

import (
	"iter"

	"github.com/camlscope/camlscope/core"
)

// Extents yields, in address order, the start and end of each function of m that
// has call-frame information. It needs no symbols.
func (u *Unwinder) Extents(m *core.Module) iter.Seq2[core.Addr, core.Addr] {
	return func(yield func(start, end core.Addr) bool) {
		t := newTable(m)
		n, entry := t.entries()
		for i := range n {
			if f, err := t.fde(entry(i).offset); err == nil && f.start < f.end && !yield(f.start, f.end) {
				return
			}
		}
	}
}
