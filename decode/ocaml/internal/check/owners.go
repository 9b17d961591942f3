package check

import (
	"debug/elf"
	"path"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
)

// owners tells the C code and data of stubs from those of the runtime, of the
// libraries that come with it, and of the system.
type owners struct {
	rt      *rt.Runtime
	runtime *core.Module   // the one that holds the runtime
	modules []*core.Module // those that may hold stubs
}

func newOwners(r *rt.Runtime) owners {
	alloc, _ := r.Lookup("caml_alloc_small")
	o := owners{rt: r, runtime: alloc.Module}
	for _, module := range r.Process().Modules() {
		linked := module == r.Process().Executable() || module == o.runtime
		if linked && !strings.HasPrefix(path.Base(module.Path), "ocamlrun") || !linked && ImportsRuntime(module) {
			o.modules = append(o.modules, module)
		}
	}
	return o
}

// stubAt returns the name of the function at pc if it may be a stub, or else "".
func (o owners) stubAt(pc core.Addr) string {
	if !o.inStub(pc) {
		return ""
	}
	return o.rt.Unwinder().Function(pc)
}

// inStub reports whether the function at pc, which may have no name, may be a stub.
func (o owners) inStub(pc core.Addr) bool {
	name, module := o.rt.Unwinder().Function(pc), o.rt.Process().ModuleAt(pc)
	if !slices.Contains(o.modules, module) || name == "_start" ||
		anyHasPrefix([]string{name}, "unix_", "caml_unix_", "caml_thread_", "caml_mutex_", "caml_condition_", "caml_wait_signal", "st_") {
		return false
	}
	_, text, ok := module.Section(".text")
	return !ok || module != o.runtime || pc < RuntimeStart(o.rt.Process(), text, pc+1)
}

// variableUsers returns, by address, a stub that uses each variable of a module.
func (o owners) variableUsers(module *core.Module) map[core.Addr]string {
	users := map[core.Addr]string{}
	for f := range module.Symbols() {
		if f.Kind == core.Func && o.rt.CodeKind(f.Addr) == code.C && o.stubAt(f.Addr) != "" {
			for _, a := range o.rt.Variables(f) {
				users[a] = f.Name
			}
		}
	}
	return users
}

// ImportsRuntime reports whether a library, other than OCaml's own, calls the runtime.
func ImportsRuntime(module *core.Module) bool {
	file, err := module.ELF()
	if err != nil || slices.Contains([]string{"dllthreads.so", "dllunix.so", "dllunixbyt.so", "dllcamlstr.so", "dllcamlstrbyt.so"}, path.Base(module.Path)) {
		return false
	}
	imports, _ := file.DynamicSymbols()
	return slices.ContainsFunc(imports, func(sym elf.Symbol) bool { return strings.HasPrefix(sym.Name, "caml_") })
}

// RuntimeStart returns about where the runtime's part of a section begins. The
// linker puts the runtime after the program and its libraries.
func RuntimeStart(proc *core.Process, start, end core.Addr) core.Addr {
	// These start the object files that can come first, which depends on the release and on what the program calls.
	for _, name := range []string{
		"caml_startup_aux", "caml_main", "caml_raise", "caml_interprete", "caml_alloc_small", "caml_modify", "caml_init_domain",
		"caml_init_frame_descriptors", "caml_init_stack", "caml_alloc", "caml_setup_afl", "caml_reset_afl_instrumentation",
		"caml_init_atom_table", "caml_addrmap_contains", "caml_array_length", "caml_record_backtraces", "caml_ba_hash", "caml_ba_compare",
		"caml_BLAKE2Init", "caml_init_callbacks", "caml_callback_exn", "caml_set_action_pending", "caml_gc_message", "caml_compare",
		"caml_stack_usage_hook", "caml_globals_inited", "caml_use_huge_pages", "caml_all_opened_channels", "caml_global_data",
		"caml_init_percent_free", "caml_atom_table", "caml_ephe_none", "caml_enter_blocking_section_hook", "caml_minor_heaps_end",
	} {
		if sym, ok := proc.Lookup(name); ok && start <= sym.Addr {
			end = min(end, sym.Addr)
		}
	}
	return end
}
