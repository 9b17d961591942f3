package unwind

import (
	"maps"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// Later returns an Unwinder for p, which is u's process at a later stop. It
// keeps the line tables of the modules that the two share.
func (u *Unwinder) Later(p *core.Process) *Unwinder {
	u.mu.Lock()
	defer u.mu.Unlock()
	later := New(p)
	maps.Copy(later.sources, u.sources)
	maps.DeleteFunc(later.sources, func(m *core.Module, _ *sourceIndex) bool { return !slices.Contains(p.Modules(), m) })
	return later
}
