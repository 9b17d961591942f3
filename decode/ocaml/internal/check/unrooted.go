package check

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/cflow"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/verify"
)

// A keptWord is a word in C's memory or registers.
type keptWord struct {
	name string
	slot core.Addr // 0 for a register
	word core.Addr
	raw  bool // it is declared as a C pointer, and not as a value
}

// An unrootedSearch looks for heap pointers that C keeps without a root.
type unrootedSearch struct {
	*checker
	slots []core.Addr // of the registered roots, in order
}

func (c *checker) checkUnrooted() {
	if c.activity.youngUnsure {
		return
	}
	s := unrootedSearch{checker: c}
	for _, root := range c.roots.Roots {
		if registered(root.Kind) || root.Kind == gcheap.RuntimeRoot {
			s.slots = append(s.slots, root.Slot)
		}
	}
	slices.Sort(s.slots)
	all, _ := c.Runtime.Threads()
	for _, t := range all {
		s.searchStack(t)
	}
	for _, module := range c.owners.modules {
		s.searchVariables(module)
	}
}

// uncovered reports whether k holds a pointer that the collector would have to
// update, or has failed to.
func (s *unrootedSearch) uncovered(k keptWord) bool {
	if _, rooted := slices.BinarySearch(s.slots, k.slot); rooted && k.slot != 0 {
		return false
	}
	return s.starts.has(k.word) || k.word%wordSize == 0 && s.isYoung(k.word) && k.word != s.youngStart
}

func (s *unrootedSearch) describe(out *verify.Finding, k keptWord) {
	out.Path, out.Message = k.name, fmt.Sprintf("%s holds %v, and no root covers it", k.name, k.word)
	if b, err := s.reader.Block(k.word); err == nil && s.starts.has(k.word) {
		out.Evidence = []string{"it points to " + s.identify(b)}
	} else {
		out.Evidence = []string{fmt.Sprintf("it is stale already: that is %v", s.Runtime.Locate(k.word))}
	}
}

// searchVariables scans the C globals of a module, but for the runtime's own.
func (s *unrootedSearch) searchVariables(module *core.Module) {
	users := sync.OnceValue(func() map[core.Addr]string { return s.owners.variableUsers(module) })
	for start, end := range lang.VariableSections(module) {
		data, _ := s.proc.Bytes(start, int(end-start))
		runtimeStart := RuntimeStart(s.proc, start, end)
		for i := range len(data) / wordSize {
			k := keptWord{slot: start + core.Addr(i)*wordSize, word: wordAt(data, i).Addr()}
			if s.uncovered(k) && s.Runtime.Locate(k.slot).State == gcheap.Outside {
				s.warnOfVariable(k, k.slot >= runtimeStart, users)
			}
		}
	}
}

func (s *unrootedSearch) warnOfVariable(k keptWord, amongRuntime bool, users func() map[core.Addr]string) {
	sym, named := s.proc.SymbolAt(k.slot)
	origin := sym.Name
	named = named && uint64(k.slot-sym.Addr) < sym.Size
	switch {
	// Old C compilers put a program's own globals after the runtime's, as common symbols.
	case amongRuntime && (!named || strings.HasPrefix(strings.ToLower(sym.Name), "caml") || !s.isExported(sym)):
		return
	case named && slices.Contains([]string{"initial_stack", "re_group", "re_register"}, sym.Name):
		return // Str leaves its cursors in these
	case !named:
		// Only the code that uses it can tell a stub's variable from scratch space like Str's.
		origin = users()[k.slot]
		if origin == "" {
			return
		}
	}
	s.groups.Add(verify.Warning, verify.Unrooted, origin, k.slot, func(out *verify.Finding) {
		k.name = fmt.Sprintf("the C variable at %v that %s uses", k.slot, core.Demangle(origin))
		if named {
			k.name = "the C variable " + GlobalName(sym, k.slot)
		}
		s.describe(out, k)
		out.Cause = "C code keeps a value between calls without telling the collector, which will move or free its block."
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
func (s *unrootedSearch) searchStack(t threads.Thread) {
	if t.Systhread == nil || t.ID == 0 {
		return
	}
	stop := s.Runtime.StatusOf(t)
	names := s.functions(stop)
	exposed := !s.Runtime.RunsC(t, stop) && stop.Activity != threads.InNoalloc && !inPassing(t, names) || hasCrashed(t, names)
	stubs := 0
	// What is lost of a stack is among the missing roots.
	_ = s.Runtime.Walk(t, func(f *threads.Frame) bool {
		if f.Kind != code.C {
			exposed = exposed || f.Kind != code.Glue
		} else if name := s.owners.stubAt(f.Site()); exposed && name != "" {
			stubs++
			s.searchFrame(f, name)
		}
		return stubs < maxStubs
	})
}

// inPassing reports whether a thread keeps the runtime lock over a system call
// that correct stubs make between allocating a result and returning it.
func inPassing(t threads.Thread, functions []string) bool {
	return t.Systhread.Active && slices.ContainsFunc(functions, func(name string) bool {
		return strings.Contains(name, "pthread_sigmask") || strings.Contains(name, "pthread_mutex_")
	})
}

// frameWords returns what a frame without debug information may be keeping. If
// it has registered any root, its other words are taken for dead copies.
func (s *unrootedSearch) frameWords(f *threads.Frame) (words []keptWord) {
	i, _ := slices.BinarySearch(s.slots, f.SP)
	frame := f.Frame
	caller, err := s.Runtime.Unwinder().Step(&frame)
	if err != nil || i < len(s.slots) && s.slots[i] < frame.CFA || s.Runtime.CodeKind(caller.PC) == code.C && !s.Runtime.Bytecode() {
		return nil
	}
	for _, w := range cflow.LiveWords(s.proc, &frame) {
		k := keptWord{name: "a stack slot", slot: w.Slot, word: core.Addr(w.Value)}
		if w.Slot == 0 {
			k.name = "a register"
		}
		words = append(words, k)
	}
	return words
}

func (s *unrootedSearch) searchFrame(f *threads.Frame, function string) {
	var words []keptWord
	variables, described := FrameVariables(s.proc, &f.Frame, s.word)
	for _, v := range variables {
		if v.IsValue || v.Pointer {
			words = append(words, keptWord{name: "the variable " + v.Name, slot: v.Slot, word: v.Word, raw: v.Pointer})
		}
	}
	if !described {
		words = s.frameWords(f)
	}
	for _, k := range words {
		if !s.uncovered(k) {
			continue
		}
		s.groups.Add(verify.Warning, verify.Unrooted, function, cmp.Or(k.slot, f.SP), func(out *verify.Finding) {
			k.name += " in " + core.Demangle(function)
			s.describe(out, k)
			out.Cause = "The stub keeps a value unregistered across a call in which the collector can move its block."
			out.Fix = "Declare it with CAMLparam or CAMLlocal, unless it is not used after the call."
			if k.raw {
				out.Cause = "The stub keeps a pointer to a block's contents across a call in which the collector can move the block."
				out.Fix = "Copy the contents to C's memory before releasing the runtime or calling back, or use a Bigarray."
			}
		})
	}
}
