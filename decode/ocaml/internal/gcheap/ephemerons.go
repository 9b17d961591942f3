package gcheap

import (
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// The fields of an ephemeron. A weak array is one that never has data.
const (
	EphemeronData     = 1 // live only while the ephemeron and all its keys are
	EphemeronFirstKey = 2
)

// Ephemerons lists the blocks of tag Abstract that are ephemerons or weak
// arrays. Some may be dead.
type Ephemerons struct {
	Blocks []core.Addr // in order of address
	empty  []repr.Word
}

// Contains reports whether the block at a is an ephemeron.
func (e Ephemerons) Contains(a core.Addr) bool {
	_, found := slices.BinarySearch(e.Blocks, a)
	return found
}

// Empty reports whether w, a key or the data, stands for no value.
func (e Ephemerons) Empty(w repr.Word) bool { return slices.Contains(e.empty, w) }

// Ephemerons follows the collector's lists. If one is broken, it returns what
// it found, and an error.
func (r *Heap) Ephemerons() (Ephemerons, error) {
	return r.ephemerons.Get(func() (Ephemerons, error) {
		var e Ephemerons
		domains, err := r.Domains()
		if err != nil {
			return e, err
		}
		for _, name := range []string{"caml_ephe_none", "caml_ephe_locked"} {
			if w, err := r.Global(name); err == nil {
				e.empty = append(e.empty, repr.Word(w))
			}
		}
		m := r.Peek()
		for _, first := range r.ephemeronLists(m, domains) {
			e.Blocks = slices.AppendSeq(e.Blocks, m.List(first, 0))
		}
		slices.Sort(e.Blocks)
		e.Blocks = slices.Compact(e.Blocks)
		if m.Err != nil {
			return e, fmt.Errorf("listing weak arrays and ephemerons: %w", m.Err)
		}
		return e, nil
	})
}

func (r *Heap) ephemeronLists(m *cmem.Peeker, domains []*threads.Domain) []core.Addr {
	if !r.Multicore() {
		return []core.Addr{m.Global("caml_ephe_list_head")}
	}
	lists := []core.Addr{r.orphanedWork(r.Release.OrphanEphemerons, func(a core.Addr) bool {
		return repr.Header(r.Peek().Word(a-repr.WordSize)).Tag() == repr.AbstractTag
	})}
	for _, d := range domains {
		info := m.Field(d.State, release.EpheInfo)
		lists = append(lists, m.Addr(info), m.Addr(info+repr.WordSize)) // todo and live
	}
	return lists
}
