package gcheap

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// The structures of finalise.c.
const (
	finalSize  = 24 // function, value, offset
	finalValue = 8

	setTable = 0 // struct finalisable
	setOld   = 8
	setCount = 16
	setSize  = 32

	todoCount = 8
	todoItems = 16

	infoFirst = 0 // the 5.x caml_final_info
	infoLast  = 40
	infoTodo  = 80
	infoNext  = 104
)

func (r *Heap) finaliserRoots(set *RootSet, domains []*threads.Domain) {
	m := r.Peek()
	if !r.Multicore() {
		first, last, todo := r.finaliserStatics()
		if first == 0 || last == 0 || todo == 0 {
			m.Failf("their tables were not found")
		}
		r.finalisers(m, set, first, last, todo)
		set.Missing.take(m, "finalisers")
		return
	}
	add := func(info core.Addr) { r.finalisers(m, set, info+infoFirst, info+infoLast, info+infoTodo) }
	for _, d := range domains {
		add(m.Field(d.State, release.FinalInfo))
		set.Missing.take(m, "finalisers")
	}
	for info := range m.List(r.orphanedFinalisers(), infoNext) {
		add(info)
	}
	set.Missing.take(m, "finalisers of finished domains")
}

// finalisers adds the functions of two sets, whose values are not roots, and
// both halves of the calls that are due.
func (r *Heap) finalisers(m *cmem.Peeker, set *RootSet, first, last, todo core.Addr) {
	for i, name := range []string{"a Gc.finalise function", "a Gc.finalise_last function"} {
		table := []core.Addr{first, last}[i]
		for entry := range m.Array(m.Addr(table+setTable), m.Word(table+setCount), finalSize) {
			set.add(m, Root{Kind: FinaliserRoot, Name: name, Slot: entry})
		}
	}
	for batch := range m.List(m.Addr(todo), 0) {
		for entry := range m.Array(batch+todoItems, uint64(m.Int32(batch+todoCount)), finalSize) {
			set.add(m, Root{Kind: FinaliserRoot, Name: "a finaliser that is due", Slot: entry})
			set.add(m, Root{Kind: FinaliserRoot, Name: "a value that awaits its finaliser", Slot: entry + finalValue})
		}
	}
}

// finaliserStatics finds the three variables of 4.x. Each set is the lowest
// variable that its registering function uses, and the list of calls is what
// else the collector's function uses.
func (r *Heap) finaliserStatics() (first, last, todo core.Addr) {
	lowest := func(a core.Addr, all []core.Addr) int { return cmem.ScoreIf(len(all) > 0 && a == slices.Min(all)) }
	first = r.Static("finalisable_first", "caml_final_register", lowest)
	last = r.Static("finalisable_last", "caml_final_register_called_without_value", lowest)
	todo = r.Static("to_do_hd", "caml_final_do_roots", func(a core.Addr, _ []core.Addr) int {
		return cmem.ScoreIf(a-first >= setSize && a-last >= setSize)
	})
	return first, last, todo
}

// orphanedFinalisers returns the first caml_final_info that finished domains
// have left for another to adopt, or 0.
func (r *Heap) orphanedFinalisers() core.Addr {
	return r.orphanedWork(r.Release.OrphanFinalisers, func(info core.Addr) bool {
		m := r.Peek()
		ordered := func(set core.Addr) bool { return m.Word(set+setOld) <= m.Word(set+setCount) }
		return ordered(info+infoFirst) && ordered(info+infoLast) && m.Err == nil
	})
}

// orphanedWork returns the pointer that a function keeps in orph_structs. The
// other variables that it uses are counters and locks, so finding no pointer
// means that there is no work.
func (r *Heap) orphanedWork(user string, valid func(core.Addr) bool) core.Addr {
	for _, variable := range r.VariablesOf(user) {
		if a := r.Peek().Addr(variable); a != 0 && r.Process().ModuleAt(a) == nil && valid(a) {
			return a
		}
	}
	return 0
}
