package stripped

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// The rules here and in the files for each family rest on the runtime's source, and
// not on what a C compiler makes of it: the messages that a function prints, its
// calls into other files, which are never inlined, and what its variables hold.

// runtimeReach bounds the distance from the assembly code to the rest of the
// runtime, which is one archive of about 250 kB.
const runtimeReach = 512 << 10

// findRuntime reports whether it found the runtime's state.
func (s *search) findRuntime() bool {
	glue := s.systemCalls[0]
	s.runtime = s.within(extent{glue - min(glue, runtimeReach), glue + runtimeReach})
	s.runtime = filter(s.runtime, func(f *function) bool { return s.CodeKind(f.start) != code.OCaml })
	callbacks := s.findGlue()
	find := s.findState4
	if s.Multicore() {
		find = s.findState5
	}
	if callbacks == nil || s.variable(lastFound, s.mainProgram().variables()) == 0 || !find() {
		return false
	}
	s.findGlobalRoots()
	s.findNamedValues()
	s.variable("caml_ephe_none", filter(s.runtime.saying("Weak.create").variables(), s.pointsIntoModule))
	s.variable("caml_all_opened_channels", filter(s.runtime.saying("[ocaml] channel opened on file").variables(), s.pointsToChannel))
	s.function("caml_fatal_uncaught_exception", s.runtime.saying(uncaughtHandler))
	s.findMajorAllocator()
	s.findThreadLibrary(callbacks)
	return true
}

func (s *search) pointsIntoModule(a core.Addr) bool {
	return s.Process().ModuleAt(s.word(a)) == s.module
}

// pointsToChannel tests for a struct channel, whose position lies in a buffer of 64 KiB.
func (s *search) pointsToChannel(a core.Addr) bool {
	const end, current, size = 16, 24, 64 << 10
	channel := s.word(a)
	return !s.pointsIntoModule(a) && s.word(channel+current) != 0 && s.word(channel+end)-s.word(channel+current) <= size
}

// says reports whether the string at a starts with text.
func (s *search) says(a core.Addr, text string) bool {
	found, _ := s.Process().Bytes(a, len(text))
	return string(found) == text
}

// printedAs returns the variables that caml_gc_message prints with a format.
func (s *search) printedAs(format string) addrs {
	printers := s.runtime.saying(format)
	return both(printers.variables(), printers.fromCalls(func(c call) core.Addr {
		if s.says(c.args[1], format) {
			return c.args[2]
		}
		return 0
	}))
}

// findGlobalRoots finds the three skip lists, which caml_scan_global_roots visits in
// turn. Registering a root takes either the first alone, or the other two.
func (s *search) findGlobalRoots() {
	scanners := s.runtime.using(s.globals.start)
	var plain, young, old addrs
	for _, f := range add(scanners, scanners.callees()...) {
		lists := filter(f.decode().variables, s.isSkipList)
		for ; len(lists) >= 3; lists = lists[1:] {
			usersOfPlain := s.runtime.using(lists[0])
			generational := without(s.runtime.using(lists[1]).using(lists[2]), usersOfPlain...)
			if generational != nil && !slices.ContainsFunc(s.runtime.variables(), extent{lists[0] + 1, lists[0] + skipListLevel}.contains) {
				plain, young, old = add(plain, lists[0]), add(young, lists[1]), add(old, lists[2])
			}
		}
	}
	roots := s.need("caml_global_roots", plain)
	s.need("caml_global_roots_young", young)
	s.need("caml_global_roots_old", old)

	register := s.runtime.using(roots)
	installers := s.runtime.saying("Sys.signal: unavailable signal")
	s.variable("caml_signal_handlers", installers.fromCalls(func(c call) core.Addr {
		if len(both(s.holding(c.target), register)) == 0 {
			return 0
		}
		return c.args[0]
	}))
}

// A skip list is a link for each of 17 levels, then the number of its highest.
const (
	skipListLevels = 17
	skipListLevel  = skipListLevels * repr.WordSize
)

func (s *search) isSkipList(a core.Addr) bool {
	m := s.Peek()
	level := m.Int32(a + skipListLevel)
	for link := range m.Array(a, skipListLevels, repr.WordSize) {
		if cell := m.Addr(link); cell != 0 {
			m.Word(cell)
		}
	}
	return m.Err == nil && uint(level) < skipListLevels
}

const uncaughtHandler = "Printexc.handle_uncaught_exception"

// findNamedValues finds the function that is given the name of a registered value.
func (s *search) findNamedValues() {
	found := s.holding(s.runtime.saying(uncaughtHandler).fromCalls(func(c call) core.Addr {
		if s.says(c.args[0], uncaughtHandler) {
			return c.target
		}
		return 0
	})...)
	if s.function("caml_named_value", found) == nil {
		s.missing = append(s.missing, "caml_named_value")
	}
}

// findMajorAllocator finds the one function that makes both large arrays and large strings.
func (s *search) findMajorAllocator() {
	forArrays := s.runtime.saying("Array.make").callees()
	allocString := without(s.runtime.saying("Bytes.create").callees(), forArrays...)
	shared := both(forArrays, allocString.callees())
	s.function("caml_alloc_shr", without(shared, s.function("caml_bad_caml_state", s.runtime.saying("no domain lock held"))...))
}
