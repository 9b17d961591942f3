package cli

import (
	"testing"

	"github.com/camlscope/camlscope/decode/lang"
)

// A busyRuntime is never settled, and is filling in a block at its first stops.
type busyRuntime struct {
	lang.Runtime
	fillings int
}

func (*busyRuntime) Settled() bool { return false }

func (r *busyRuntime) Filling() bool {
	r.fillings--
	return r.fillings >= 0
}

func TestSearchPassesOverHalfFilledBlocks(t *testing.T) {
	for _, c := range []struct {
		need            Need
		fillings, stops int
	}{{WholeHeap, 0, 5}, {WholeHeap, 12, 13}, {WholeHeap, 1000, 31}, {SettledHeap, 12, 30}, {FewValues, 12, 1}} {
		s, search := &Session{runtime: &busyRuntime{fillings: c.fillings}}, search{need: c.need}
		stops := 1
		for !search.accepts(s) {
			stops++
		}
		if stops != c.stops {
			t.Errorf("%+v took %d stops", c, stops)
		}
	}
}
