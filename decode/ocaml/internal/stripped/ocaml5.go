package stripped

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// findState5 finds the variables of OCaml 5, and reports whether its first domain is there.
func (s *search) findState5() bool {
	rt := s.runtime
	if !s.findDomains() {
		return false
	}
	s.need("caml_global_heap_state", filter(rt.saying("Mark Ephemeron").callees().variables(), s.holdsColours))
	slice := s.function("major_collection_slice", rt.saying("Major slice ["))
	s.need("caml_gc_phase", filter(both(slice.variables(), rt.saying("Initial stack limit").variables()), func(a core.Addr) bool {
		const phases = 4
		return uint(s.Peek().Int32(a)) < phases
	}))
	s.need("caml_major_cycles_completed", s.printedAs("major_collections: "))
	if s.AtLeast(5, 1) {
		s.need("caml_minor_collections_count", s.printedAs("minor_collections: "))
	}

	// A minor collection has three hooks, and shares one with the major collector.
	promote := rt.saying("Minor collection of domain %d starting")
	s.function("caml_empty_minor_heap_promote", without(promote, rt.saying("running stw empty_minor_heap_promote")...)) // unless inlined
	s.scanHook = s.need("caml_scan_roots_hook", both(promote.hooks(), without(rt, promote...).hooks()))
	request := rt.saying("requesting stw empty_minor_heap")
	counts := func(f *function) bool { return len(f.variables) > 0 }
	once := request.where(counts) // if the request is inlined in it
	if once == nil {
		once = rt.calling(request).where(counts)
	}
	once = s.function("caml_empty_minor_heaps_once", once)
	s.function(s.Release.RequestMinorGC, without(request, once...))
	stop := s.function("caml_try_run_on_all_domains_with_spin_work", rt.saying("requesting STW"))
	poll := s.function("caml_poll_gc_work", rt.calling(once).calling(rt.calling(slice)).calling(add(stop, rt.calling(stop)...)))
	// caml_alloc_small_dispatch calls it, and another of its callers too.
	s.function("caml_handle_gc_interrupt", both(rt.calling(poll), rt.calling(poll).callees()))
	s.function("caml_compact_heap", rt.saying("Compacting heap start"))

	s.findOrphans()
	return true
}

// findDomains goes by the function that reserves the minor heaps, and by the first domain's.
func (s *search) findDomains() bool {
	reserve := s.runtime.saying("Not enough heap memory to reserve minor heap").variables()
	record := func(a core.Addr) core.Addr { return a }
	candidates := s.runtime.variables() // the code may mention only members of the array
	if s.Release.TablesMoved {
		record, candidates = s.word, reserve
	}
	table := s.variable("all_domains", filter(candidates, func(a core.Addr) bool { return threads.IsFirstDomain(s.Memory, record(a)) }))
	m := s.Peek()
	state := m.Addr(record(table).Add(s.Release.Domain.State))
	young := extent{m.Field(state, release.YoungStart), m.Field(state, release.YoungEnd)}
	if table == 0 || m.Err != nil || young.start == 0 {
		return false
	}
	// The first record has the bounds of its own minor heap.
	first := extent{record(table), record(table).Add(s.Release.Domain.Size)}
	reserve = filter(without(reserve, table), func(a core.Addr) bool { return !s.pointsIntoModule(a) && !first.contains(a) })
	start := s.variable("caml_minor_heaps_start", filter(reserve, func(a core.Addr) bool { return s.word(a) == young.start }))
	// Each domain has an equal share of the reservation.
	var ends, sizes addrs
	for _, size := range reserve {
		for _, end := range reserve {
			share, whole := s.word(size)*repr.WordSize, s.word(end)-young.start
			if share >= young.end-young.start && whole >= share && whole%share == 0 && whole/share <= threads.MaxDomains {
				ends, sizes = add(ends, end), add(sizes, size)
			}
		}
	}
	return start != 0 && s.variable("caml_minor_heaps_end", ends) != 0 && s.variable("caml_minor_heap_max_wsz", sizes) != 0
}

// holdsColours reports whether the three words at a are the three colours, in any order.
func (s *search) holdsColours(a core.Addr) bool {
	words := addrs{s.word(a), s.word(a + repr.WordSize), s.word(a + 2*repr.WordSize)}
	slices.Sort(words)
	return slices.Equal(words, addrs{0, 1 << 8, 2 << 8})
}

// findOrphans finds the functions that lead to what finished domains leave behind.
func (s *search) findOrphans() {
	rt := s.runtime
	// This one takes the lock that starts pool_freelist, and passes on the statistics in it.
	cycle := rt.saying("Cycling heap")
	locks := add(cycle, cycle.callees()...).firstArguments()
	stats := rt.where(func(f *function) bool {
		return len(f.variables) == 2 && slices.Contains(locks, slices.Min(f.variables)) &&
			slices.Max(f.variables) == slices.Min(f.variables).Add(s.MutexSize()+repr.WordSize)
	})
	// These two are called as a domain ends, and take one lock.
	ending := rt.saying("Domain terminating").callees()
	ephemerons := ending.calling(rt.saying("Mark Ephemeron"))
	finalisers := without(ending, ephemerons...).where(func(f *function) bool {
		return len(both(functions{f}.firstArguments(), ephemerons.firstArguments())) > 0
	})
	for name, found := range map[string]functions{
		"caml_accum_orphan_heap_stats": stats, s.Release.OrphanEphemerons: ephemerons, s.Release.OrphanFinalisers: finalisers,
	} {
		// No domain can have ended in a program whose linker dropped the code for it.
		if s.function(name, found) == nil && (ending != nil || name == "caml_accum_orphan_heap_stats") {
			s.missing = append(s.missing, name)
		}
	}
	slices.Sort(s.missing)
}
