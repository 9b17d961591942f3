package stress

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/check"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/internal/stubs"
	"github.com/camlscope/camlscope/internal/x86"
)

// A program is the code of an executable and its libraries, and how much of it
// has been checked. A process shares it with those that it forks.
type program struct {
	layout *layout
	// functions has, in order, the C functions that are neither the runtime's nor the system's.
	functions []function
	// callees has the runtime's functions, and the entries of procedure linkage tables.
	callees map[core.Addr]callee
	imports map[core.Addr]callee // by slot of a global offset table

	covered  map[core.Addr]*x86.Inst // every instruction that a trace has run
	branches map[core.Addr]*branch   // by target, the jumps that none has taken
	keptAt   map[core.Addr]bool      // the instructions that have left a pointer in C's memory
	reported map[faultKey]bool
	epochs   epoch
}

// A function is a C function that a trace may follow.
type function struct {
	start, end core.Addr
	name       string // "" if it was stripped

	// binding says that it is a stub, or leads to the runtime by direct calls.
	binding bool
	units   []string    // that declare it as external
	stub    *stubs.Stub // nil if it is not a stub, or not selected
	keeps   bool        // a call of it has put a pointer in C's memory
	skipped bool        // by the options

	watched int // how many more of its calls are looked at
	forced  int // how many of those are traced even if they look like earlier ones
	seen    map[callShape]bool

	cases []core.Addr // nil until a jump table is met in it
}

// A callee is where a call out of the traced code ends up.
type callee struct {
	name string
	addr core.Addr
}

// watchedCalls is how many calls of a function are looked at for a new caller
// or new kinds of argument. A look costs about a tenth of a trace.
const watchedCalls = 50

func (p *process) readProgram(r *rt.Runtime) (*program, error) {
	layout, err := readLayout(r)
	if err != nil {
		return nil, err
	}
	prog := &program{
		layout: layout, callees: map[core.Addr]callee{}, imports: map[core.Addr]callee{},
		covered: map[core.Addr]*x86.Inst{}, branches: map[core.Addr]*branch{}, keptAt: map[core.Addr]bool{}, reported: map[faultKey]bool{},
	}
	externals, err := check.Externals(r)
	if err != nil {
		return nil, err
	}
	modules := bindingModules(r, externals)
	for _, module := range modules {
		prog.listFunctions(r, module)
	}
	for _, module := range modules {
		prog.listImports(r.Process(), module)
	}
	prog.markBindings(r.Process())
	p.selectFunctions(prog, externals)
	return prog, nil
}

// bindingModules returns, in order of address, the modules that hold the runtime or a stub, or use the runtime.
func bindingModules(r *rt.Runtime, externals map[core.Addr][]code.Unit) []*core.Module {
	proc := r.Process()
	alloc, _ := proc.Lookup("caml_alloc_small")
	chosen := map[*core.Module]bool{alloc.Module: true}
	for a := range externals {
		chosen[proc.ModuleAt(a)] = !lang.IsSystem(proc, a)
	}
	modules := slices.DeleteFunc(slices.Clone(proc.Modules()), func(m *core.Module) bool { return !chosen[m] && !check.ImportsRuntime(m) })
	slices.SortFunc(modules, func(a, b *core.Module) int { return cmp.Compare(a.Bias, b.Bias) })
	return modules
}

// listFunctions adds the C functions of a module. Call-frame information gives
// the bounds of those that have lost their names.
func (prog *program) listFunctions(r *rt.Runtime, module *core.Module) {
	text, start, _ := module.Section(".text")
	end := start + core.Addr(len(text))
	isC := func(a core.Addr) bool { return start <= a && a < end && r.CodeKind(a) == code.C }
	var starts []core.Addr
	for a := range r.Unwinder().Extents(module) {
		starts = append(starts, a)
	}
	names := map[core.Addr]string{}
	for s := range module.Symbols() {
		if s.Kind == core.Func && s.Size != 0 && isC(s.Addr) {
			starts, names[s.Addr] = append(starts, s.Addr), s.Name
		}
	}
	slices.Sort(starts)
	starts = append(slices.Compact(starts), end)
	var all []function
	for i, a := range starts[:len(starts)-1] {
		if isC(a) {
			all = append(all, function{start: a, end: min(starts[i+1], end), name: names[a]})
		}
	}
	own, runtime := splitRuntime(all, check.RuntimeStart(r.Process(), start, end))
	prog.functions = append(prog.functions, own...)
	for _, f := range runtime {
		prog.callees[f.start] = callee{f.name, f.start}
	}
}

// splitRuntime takes out the functions from runtimeStart on, and those of the
// Thread library, which switches the runtime's state by hand.
func splitRuntime(all []function, runtimeStart core.Addr) (own, runtime []function) {
	n := sort.Search(len(all), func(i int) bool { return all[i].start >= runtimeStart })
	own, runtime = slices.Clone(all[:n]), all[n:]
	first := slices.IndexFunc(own, func(f function) bool { return f.name == "caml_thread_self" })
	if first < 0 {
		return own, runtime
	}
	inLibrary := func(f function) bool {
		return f.name == "" || slices.ContainsFunc(threadLibrary, func(prefix string) bool { return strings.HasPrefix(f.name, prefix) })
	}
	last := first
	for first > 0 && inLibrary(own[first-1]) {
		first--
	}
	for i := last; i < len(own) && inLibrary(own[i]); i++ {
		if own[i].name != "" { // statics come before their callers, so later ones are another file's
			last = i
		}
	}
	runtime = append(runtime, own[first:last+1]...)
	return slices.Delete(own, first, last+1), runtime
}

// threadLibrary has the starts of the names in systhreads.
var threadLibrary = []string{
	"caml_thread", "caml_c_thread_", "caml_mutex_", "caml_condition_", "caml_wait_signal", "caml_io_mutex_", "caml_set_current_thread_name",
	"st_", "thread_", "sync_", "create_tick_thread", "save_runtime_state", "restore_runtime_state", "memprof_ctx_iter",
}

// functionAt returns the function that holds pc, or nil.
func (prog *program) functionAt(pc core.Addr) *function {
	i := sort.Search(len(prog.functions), func(i int) bool { return prog.functions[i].end > pc })
	if i == len(prog.functions) || pc < prog.functions[i].start {
		return nil
	}
	return &prog.functions[i]
}

// markBindings finds the functions that lead to the runtime. It looks for the
// bytes of a call without decoding: a false match only adds a breakpoint.
func (prog *program) markBindings(proc *core.Process) {
	const call, jump, indirect, viaSlot, jumpViaSlot = 0xe8, 0xe9, 0xff, 0x15, 0x25
	callers := map[*function][]*function{}
	var level []*function
	for i := range prog.functions {
		f := &prog.functions[i]
		text, _ := proc.Bytes(f.start, int(f.end-f.start))
		for at := 1; at+4 <= len(text); at++ {
			opcode := text[at-1]
			direct := opcode == call || opcode == jump
			if !direct && (at < 2 || text[at-2] != indirect || opcode != viaSlot && opcode != jumpViaSlot) {
				continue
			}
			operand := f.start.Add(int64(at) + 4 + int64(int32(binary.LittleEndian.Uint32(text[at:]))))
			to := prog.imports[operand]
			if direct {
				to = prog.calleeAt(operand)
			}
			if effectOf(to.name) != 0 {
				level = append(level, f)
			} else if g := prog.functionAt(to.addr); g != nil && g != f {
				callers[g] = append(callers[g], f)
			}
		}
	}
	// Further up lies the bulk of a C library that has the binding's hooks linked in.
	const mostLevels = 4
	for range mostLevels {
		var next []*function
		for _, f := range level {
			if !f.binding {
				f.binding, next = true, append(next, callers[f]...)
			}
		}
		level = next
	}
}

// calleeAt says where a call of the address a ends up.
func (prog *program) calleeAt(a core.Addr) callee {
	if known, ok := prog.callees[a]; ok {
		return known
	}
	if f := prog.functionAt(a); f != nil && f.start == a {
		return callee{f.name, a}
	}
	return callee{addr: a}
}
