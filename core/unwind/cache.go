package unwind

import (
	"slices"
	"sync"

	"github.com/camlscope/camlscope/core"
)

// A cache holds what has been read from the files of one set of modules. The
// unwinders of every stop that has those modules share it.
type cache struct {
	modules []*core.Module

	mu      sync.Mutex
	tables  map[*core.Module]*table
	rows    map[core.Addr]*row
	sources map[*core.Module][]unitSpan
}

// maxRows bounds the cache for a sampler, which may in time see every instruction.
const maxRows = 1 << 12

func newCache(modules []*core.Module) *cache {
	return &cache{
		modules: modules,
		tables:  map[*core.Module]*table{},
		rows:    map[core.Addr]*row{},
		sources: map[*core.Module][]unitSpan{},
	}
}

// Later is [Unwinder.At].
//
// Deprecated: Use At, as for the other things that outlast a stop.
func (u *Unwinder) Later(p *core.Process) *Unwinder { return u.At(p) }

// At returns an Unwinder for p, which is u's process at a later stop. It
// keeps all that u has read of the modules that the two share.
func (u *Unwinder) At(p *core.Process) *Unwinder {
	if slices.Equal(u.modules, p.Modules()) {
		return &Unwinder{proc: p, abi: u.abi, cache: u.cache}
	}
	later := New(p)
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, m := range p.Modules() {
		// Entries are filled in on use, so two locks cannot share one: it moves.
		if index, ok := u.sources[m]; ok {
			later.sources[m] = index
			delete(u.sources, m)
		}
	}
	return later
}
