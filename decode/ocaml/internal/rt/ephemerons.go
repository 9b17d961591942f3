package rt

import (
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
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
func (r *Runtime) Ephemerons() (Ephemerons, error) {
	return r.ephemerons.get(func() (Ephemerons, error) {
		var e Ephemerons
		domains, err := r.Domains()
		if err != nil {
			return e, err
		}
		for _, name := range []string{"caml_ephe_none", "caml_ephe_locked"} {
			if w, err := r.global(name); err == nil {
				e.empty = append(e.empty, repr.Word(w))
			}
		}
		m := r.peek()
		for _, first := range m.ephemeronLists(domains) {
			e.Blocks = slices.AppendSeq(e.Blocks, m.list(first, 0))
		}
		slices.Sort(e.Blocks)
		e.Blocks = slices.Compact(e.Blocks)
		if m.err != nil {
			return e, fmt.Errorf("listing weak arrays and ephemerons: %w", m.err)
		}
		return e, nil
	})
}

func (m *peeker) ephemeronLists(domains []*Domain) []core.Addr {
	r := m.r
	if !r.multicore() {
		return []core.Addr{m.global("caml_ephe_list_head")}
	}
	user := "caml_add_to_orphaned_ephe_list"
	if r.AtLeast(5, 2) {
		user = "caml_orphan_ephemerons"
	}
	lists := []core.Addr{r.orphanedWork(user, func(a core.Addr) bool {
		return repr.Header(r.peek().word(a-wordSize)).Tag() == repr.AbstractTag
	})}
	for _, d := range domains {
		info := m.field(d.State, stateEpheInfo)
		lists = append(lists, m.addr(info), m.addr(info+wordSize)) // todo and live
	}
	return lists
}
