package heap

import (
	"context"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// settle marks the data of each ephemeron whose holder and keys are marked.
// The others wait on one unmarked block each, which keeps a chain of them linear.
func (w *marker) settle(ctx context.Context, roots Roots) (live []Ephemeron) {
	waiting := map[core.Addr][]Ephemeron{}
	try := func(e Ephemeron) {
		for len(e.Keys) > 0 && w.alive(e.Keys[0]) {
			e.Keys = e.Keys[1:]
		}
		switch {
		case !w.alive(e.Holder):
			waiting[e.Holder] = append(waiting[e.Holder], e)
		case len(e.Keys) > 0:
			waiting[e.Keys[0]] = append(waiting[e.Keys[0]], e)
		case isPointer(uint64(e.Data)):
			live = append(live, e)
			w.push([]uint64{uint64(e.Data)})
		}
	}
	for _, e := range roots.Ephemerons {
		if w.space.region(e.Holder, w.space.position(e.Holder)) != nil {
			try(e)
		}
	}
	w.onMark = func(a core.Addr) {
		for _, e := range waiting[a] {
			try(e)
		}
	}
	w.idle.Store(0) // the other markers have gone
	for {
		for w.drain(ctx); len(w.spare) > 0 && w.err == nil; w.drain(ctx) {
			w.refill()
		}
		holders := w.takeWeak()
		if len(holders) == 0 || roots.EphemeronsOf == nil || w.err != nil {
			return live
		}
		for _, holder := range holders {
			for _, e := range roots.EphemeronsOf(holder) {
				try(e)
			}
		}
	}
}

// takeWeak returns the weak blocks that have been marked since the last call, in order.
func (m *marking) takeWeak() (holders []core.Addr) {
	for _, w := range m.markers {
		holders = append(holders, w.weak...)
		w.weak = nil
	}
	slices.Sort(holders)
	return holders
}

// alive reports whether a is marked, or is beyond the collector's reach.
func (m *marking) alive(a core.Addr) bool {
	position := m.space.position(a)
	r := m.space.region(a, position)
	return r == nil || r.static || m.marked.has(position)
}
