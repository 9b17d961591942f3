package check

import (
	"cmp"
	"debug/elf"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/rt"
	"github.com/camlscope/camlscope/decode/verify"
)

// A holder is a place in C's memory or registers where a word is kept.
type holder struct {
	name string
	slot core.Addr // 0 for a register
	word core.Addr
}

// An unrootedSearch looks for heap pointers that C keeps without a root.
type unrootedSearch struct {
	*checker
	runtime *core.Module // the one that holds the runtime
	slots   []core.Addr  // of the registered roots, in order
	imports map[*core.Module]bool
}

func (c *checker) checkUnrooted() {
	alloc, ok := c.proc.Lookup("caml_alloc_small")
	if !ok || c.moment.youngUnsure {
		return
	}
	s := unrootedSearch{checker: c, runtime: alloc.Module, imports: map[*core.Module]bool{}}
	for _, root := range c.roots.Roots {
		if registered(root.Kind) || root.Kind == rt.RuntimeRoot {
			s.slots = append(s.slots, root.Slot)
		}
	}
	slices.Sort(s.slots)
	threads, _ := c.Runtime.Threads()
	for _, t := range threads {
		s.searchStack(t)
	}
	for _, module := range c.proc.Modules() {
		if s.hasStubs(module) {
			s.searchVariables(module)
		}
	}
}

// uncovered reports whether h holds a pointer that the collector would have to
// update, or has failed to.
func (s *unrootedSearch) uncovered(h holder) bool {
	if _, rooted := slices.BinarySearch(s.slots, h.slot); rooted && h.slot != 0 {
		return false
	}
	return s.starts.has(h.word) || h.word%wordSize == 0 && s.isYoung(h.word) && h.word != s.youngStart
}

func (s *unrootedSearch) describe(out *verify.Finding, h holder) {
	out.Path, out.Message = h.name, fmt.Sprintf("%s holds %v, and no root covers it", h.name, h.word)
	if b, err := s.reader.Block(h.word); err == nil && s.starts.has(h.word) {
		out.Evidence = []string{"it points to " + s.identify(b)}
	} else {
		out.Evidence = []string{fmt.Sprintf("it is stale already: that is %v", s.Runtime.Locate(h.word))}
	}
}

// hasStubs reports whether a module may hold C code that deals in values.
func (s *unrootedSearch) hasStubs(module *core.Module) bool {
	if module == s.proc.Executable() || module == s.runtime {
		return !strings.HasPrefix(path.Base(module.Path), "ocamlrun")
	}
	has, known := s.imports[module]
	if !known {
		has = importsRuntime(module)
		s.imports[module] = has
	}
	return has
}

// importsRuntime reports whether a library, other than OCaml's own, calls the runtime.
func importsRuntime(module *core.Module) bool {
	file, err := module.ELF()
	if err != nil || slices.Contains([]string{"dllthreads.so", "dllunix.so", "dllunixbyt.so"}, path.Base(module.Path)) {
		return false
	}
	imports, _ := file.DynamicSymbols()
	return slices.ContainsFunc(imports, func(sym elf.Symbol) bool { return strings.HasPrefix(sym.Name, "caml_") })
}

// runtimeStart returns about where the runtime's part of a section begins. The
// linker puts the runtime after the program and its libraries.
func (s *unrootedSearch) runtimeStart(start, end core.Addr) core.Addr {
	// These are in the object files that one release or backend puts first.
	for _, name := range []string{
		"caml_startup_aux", "caml_main", "caml_raise", "caml_interprete", "caml_alloc_small", "caml_modify", "caml_init_domain",
		"caml_stack_usage_hook", "caml_globals_inited", "caml_use_huge_pages", "caml_all_opened_channels", "caml_global_data",
		"caml_init_percent_free", "caml_atom_table", "caml_ephe_none", "caml_enter_blocking_section_hook", "caml_minor_heaps_end",
	} {
		if sym, ok := s.runtime.Lookup(name); ok && start <= sym.Addr {
			end = min(end, sym.Addr)
		}
	}
	return end
}

// searchVariables scans the C globals of a module, but for the runtime's own.
func (s *unrootedSearch) searchVariables(module *core.Module) {
	file, err := module.ELF()
	if err != nil {
		return
	}
	for _, section := range file.Sections {
		if section.Name != ".data" && section.Name != ".bss" {
			continue
		}
		start := module.Bias + core.Addr(section.Addr+wordSize-1)&^(wordSize-1)
		end := start + core.Addr(section.Size)&^(wordSize-1)
		data, _ := s.proc.Bytes(start, int(end-start))
		runtimeStart := s.runtimeStart(start, end)
		for i := range len(data) / wordSize {
			h := holder{slot: start + core.Addr(i)*wordSize, word: wordAt(data, i).Addr()}
			if s.uncovered(h) && s.Runtime.Locate(h.slot).State == rt.Outside {
				s.warnOfVariable(module, h, h.slot >= runtimeStart)
			}
		}
	}
}

func (s *unrootedSearch) warnOfVariable(module *core.Module, h holder, amongRuntime bool) {
	sym, named := s.proc.SymbolAt(h.slot)
	named = named && uint64(h.slot-sym.Addr) < sym.Size
	// Old C compilers put a program's own globals after the runtime's, as common symbols.
	if amongRuntime && (!named || strings.HasPrefix(strings.ToLower(sym.Name), "caml") || !s.isExported(sym)) {
		return
	}
	origin := module.Path
	if named {
		origin = sym.Name
	}
	s.groups.Add(verify.Warning, verify.Unrooted, origin, h.slot, func(out *verify.Finding) {
		h.name = fmt.Sprintf("the C variable at %v", h.slot)
		if named {
			h.name = "the C variable " + globalName(sym, h.slot)
		}
		s.describe(out, h)
		out.Cause = "The collector moves and frees blocks without updating a variable that it does not know of."
		out.Fix = "Call caml_register_global_root on its address, unless it is never read again."
	})
}

func (s *unrootedSearch) isExported(sym core.Symbol) bool {
	file, _ := sym.Module.ELF() // which has been read already
	exports, _ := file.DynamicSymbols()
	return slices.ContainsFunc(exports, func(e elf.Symbol) bool { return e.Name == sym.Name })
}

// maxStubs bounds the frames of stubs that are searched on one stack.
const maxStubs = 64

// searchStack looks in the stubs during whose calls the collector can run.
func (s *unrootedSearch) searchStack(t rt.Thread) {
	if t.Systhread == nil || t.ID == 0 {
		return
	}
	stop := s.Runtime.StopOf(t)
	exposed := !s.inRunningC(t, stop, s.functions(stop)) && stop.Activity != rt.InNoalloc || hasCrashed(t, s.functions(stop))
	stubs := 0
	// What is lost of a stack is among the missing roots.
	_ = s.Runtime.Walk(t, func(f *rt.Frame) bool {
		if f.Kind != rt.CCode {
			exposed = exposed || f.Kind != rt.GlueCode
		} else if name := s.stubName(f); exposed && name != "" {
			stubs++
			s.searchFrame(f, name)
		}
		return stubs < maxStubs
	})
}

// stubName returns the name of a frame's function, or "" if it belongs to the
// runtime, to a library that comes with it, or to the system.
func (s *unrootedSearch) stubName(f *rt.Frame) string {
	name, module := s.Runtime.Unwinder().Function(f.Site()), s.proc.ModuleAt(f.Site())
	if module == nil || !s.hasStubs(module) || name == "_start" ||
		anyHasPrefix([]string{name}, "unix_", "caml_unix_", "caml_thread_", "caml_mutex_", "caml_condition_", "caml_wait_signal", "st_") {
		return ""
	}
	if _, text, ok := module.Section(".text"); ok && module == s.runtime && f.Site() >= s.runtimeStart(text, f.Site()+1) {
		return ""
	}
	return name
}

func (s *unrootedSearch) searchFrame(f *rt.Frame, function string) {
	holders, described := s.frameVariables(f)
	if !described {
		holders = s.frameWords(f)
	}
	for _, h := range holders {
		if !s.uncovered(h) {
			continue
		}
		s.groups.Add(verify.Warning, verify.Unrooted, function, cmp.Or(h.slot, f.SP), func(out *verify.Finding) {
			h.name += " in " + core.Demangle(function)
			s.describe(out, h)
			out.Cause = "If the collector runs during this call, it moves the block and leaves this copy stale."
			out.Fix = "Declare it with CAMLparam or CAMLlocal, unless it is not used after the call."
		})
	}
}

// frameWords returns what a frame without debug information may be keeping. If
// it has registered any root, its other words are taken for dead copies.
func (s *unrootedSearch) frameWords(f *rt.Frame) []holder {
	const largestFrame = 256 // above which it is mostly an unwritten buffer
	i, _ := slices.BinarySearch(s.slots, f.SP)
	frame := f.Frame
	caller, err := s.Runtime.Unwinder().Step(&frame)
	if err != nil || frame.Interrupted || i < len(s.slots) && s.slots[i] < frame.CFA || s.Runtime.CodeKind(caller.PC) == rt.CCode && !s.Runtime.Bytecode() {
		return nil
	}
	// The registers that the stub has not touched, or has saved, are its caller's.
	inherited := map[uint64]bool{}
	for _, w := range caller.Regs.All() {
		inherited[w] = true
	}
	var holders []holder
	for _, w := range frame.Regs.All() {
		if !inherited[w] {
			holders = append(holders, holder{name: "a register", word: core.Addr(w)})
		}
	}
	for a := frame.SP; a < frame.CFA && frame.CFA-frame.SP <= largestFrame; a += wordSize {
		if w, _ := s.proc.Word(a); !inherited[w] {
			holders = append(holders, holder{name: "a stack slot", slot: a, word: core.Addr(w)})
		}
	}
	return holders
}
