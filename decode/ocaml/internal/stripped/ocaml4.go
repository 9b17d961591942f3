package stripped

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// findState4 finds the variables of OCaml 4, and reports whether its heap is there.
func (s *search) findState4() bool {
	rt := s.runtime
	state := s.variable("Caml_state", filter(rt.saying("cannot initialize domain state").variables(), s.pointsToState4))
	initHeap, sweep := rt.saying("cannot allocate initial major heap"), rt.saying("Sweeping %")
	heapStart := s.variable("caml_heap_start", without(both(initHeap.variables(), rt.saying("Growing heap to").variables()), state))
	if state == 0 || heapStart == 0 || s.word(heapStart) == 0 {
		return false
	}
	phase := s.need("caml_gc_phase", without(both(initHeap.variables(), sweep.variables()), state, heapStart))
	// A new major block takes its colour from where the sweeper is.
	allocators := rt.saying("out of memory").using(phase)
	sweepPointer := s.need("caml_gc_sweep_hp", without(both(sweep.variables(), allocators.variables()), state, phase))
	s.variable("caml_percent_free", s.printedAs("Initial space overhead: "))
	s.variable("caml_allocated_words", s.printedAs("allocated_words = "))

	// The free list, which goes by the sweeper too, keeps the count that decides on a compaction.
	compact := s.function("caml_compact_heap", rt.saying("Recompacting heap"))
	freeList := without(rt.using(sweepPointer), rt.using(state)...).variables()
	counters := filter(both(compact.variables(), freeList), func(a core.Addr) bool { return !s.pointsIntoModule(a) })
	s.need("caml_fl_cur_wsz", without(counters, heapStart))

	shared := both(rt.saying("Starting new major GC cycle").variables(), rt.saying("Compacting heap...").variables())
	s.need("caml_ephe_list_head", filter(without(shared, state, heapStart), s.headsEphemerons))
	s.need("caml_atom_table", filter(rt.saying("not enough memory for initial page table").variables(), s.pointsToAtoms))

	scanners := rt.using(s.globals.start)
	s.scanHook = s.need("caml_scan_roots_hook", scanners.hooks())
	s.findFinalisers4(scanners.callees())
	s.need("entries_global", filter(scanners.callees().variables(), func(a core.Addr) bool {
		const leastCapacity = 128 // of Gc.Memprof's table, after its entries
		return s.word(a+repr.WordSize) == leastCapacity && slices.Contains(scanners.callees().variables(), a+3*repr.WordSize)
	}))

	slice := s.function("caml_major_collection_slice", rt.saying("ordered work = "))
	s.function("caml_finish_major_cycle", without(rt.calling(rt.saying("Marking %")), slice...))
	return true
}

func (s *search) pointsToState4(a core.Addr) bool {
	m := s.Peek()
	state := m.Addr(a)
	start, end := m.Field(state, release.YoungAllocStart), m.Field(state, release.YoungAllocEnd)
	m.Word(start)
	return m.Err == nil && start < end
}

func (s *search) headsEphemerons(a core.Addr) bool {
	block := s.word(a)
	return block == 0 || !s.pointsIntoModule(a) && repr.Header(s.word(block-repr.WordSize)).Tag() == repr.AbstractTag
}

func (s *search) pointsToAtoms(a core.Addr) bool {
	const lastTag = 255
	last := repr.Header(s.word(s.word(a) + lastTag*repr.WordSize))
	return last.Tag() == lastTag && last.Wosize() == 0
}

// findFinalisers4 finds caml_final_do_roots among the functions that scan roots. It
// goes through the two sets of finalisers, and then the calls that are due.
func (s *search) findFinalisers4(scanners functions) {
	var due, sets addrs
	for _, f := range scanners {
		shared := both(f.decode().variables, s.runtime.saying("Calling finalisation functions").variables())
		// Of each set it reads the table, which comes first, and the count.
		if read := slices.Sorted(slices.Values(without(f.variables, shared...))); len(shared) == 1 && len(read) == 4 {
			due, sets = shared, both(f.variables, addrs{read[0], read[2]})
		}
	}
	s.need("to_do_hd", due)
	s.need("finalisable_first", first(sets))
	s.need("finalisable_last", first(without(sets, first(sets)...)))
}
