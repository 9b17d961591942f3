package stripped

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
)

// findThreadLibrary finds the functions that wait, and the primitives of the unit Thread.
func (s *search) findThreadLibrary(callbacks functions) {
	var primitives functions
	if i := slices.IndexFunc(s.units, func(u unit) bool { return u.name == "Thread" }); i >= 0 {
		own := s.within(s.units[i].code)
		primitives = filter(add(s.holding(own.pointers()...), own.callees()...), func(f *function) bool { return s.CodeKind(f.start) == code.C })
	}
	// The library need not lie near the runtime.
	const reach = 16 << 10
	all := slices.Clone(s.runtime)
	for _, f := range primitives {
		all = add(all, without(s.within(extent{f.start - reach, f.end + reach}), s.runtime...)...)
	}
	s.findWaits(all)
	if primitives == nil {
		return
	}

	initialize := s.function("caml_thread_initialize", primitives.using(s.scanHook))
	// Thread.self is the shortest primitive to use a variable that the library sets up. It may
	// do so in the hook for a new domain, which it calls for the first one.
	setUp := add(slices.Clone(initialize), both(initialize.callees(), s.holding(initialize.pointers()...))...)
	self := without(primitives, initialize...).where(func(f *function) bool {
		return len(f.variables) == 1 && len(both(f.variables, setUp.variables())) == 1
	})
	slices.SortFunc(self, func(a, b *function) int { return cmp.Compare(a.end-a.start, b.end-b.start) })
	if s.function("caml_thread_self", first(self)) == nil {
		s.missing = append(s.missing, "caml_thread_self")
	}
	if !s.Multicore() {
		// Thread.yield reads the count of waiters, which follows the master lock's mutex and flag.
		s.function("caml_thread_yield", without(primitives, initialize...).where(func(f *function) bool {
			return slices.ContainsFunc(f.variables, func(a core.Addr) bool { return slices.Contains(f.variables, a.Add(s.MutexSize()+4)) })
		}))
	}

	// The library starts threads with two functions: one runs OCaml code, and the other ticks.
	creators := add(slices.Clone(primitives), both(primitives.callees(), all)...)
	started := s.holding(creators.fromCalls(func(c call) core.Addr { return c.args[2] })...)
	start := s.function("caml_thread_start", started.calling(all.calling(callbacks)))
	s.function("caml_thread_tick", without(without(started, start...), s.holding(initialize.pointers()...)...))
}

// findWaits names the primitives that block, each of which names itself in its errors.
func (s *search) findWaits(all functions) {
	prefix := "caml_"
	if s.Multicore() {
		prefix = "caml_ml_"
	}
	blocking := slices.Concat(
		s.function(prefix+"mutex_lock", all.saying("Mutex.lock")),
		s.function(prefix+"condition_wait", all.saying("Condition.wait")),
		s.function("caml_thread_join", all.saying("Thread.join")),
	)
	// Around its wait, each calls two functions that do their work through hooks.
	if around := first(blocking).callees().where(func(f *function) bool { return f.hooks != nil }); len(around) == 2 {
		s.name(around[0], "caml_enter_blocking_section")
		s.name(around[1], "caml_leave_blocking_section")
	}
}
