package rt

import (
	"context"
	"fmt"
	"iter"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A RootKind says what holds a root.
type RootKind uint8

// The kinds of root, those that make the best names first.
const (
	GlobalRoot    RootKind = iota // a unit's top-level value
	NamedRoot                     // given to Callback.register
	CGlobalRoot                   // given to caml_register_global_root
	StackRoot                     // a slot or register of an OCaml frame, or a fiber's handler
	LocalRoot                     // given to CAMLparam or CAMLlocal
	FinaliserRoot                 // a function given to Gc.finalise, or a value awaiting one
	RuntimeRoot                   // held by the runtime for itself
)

// String returns a phrase for the kind, such as "C global root".
func (k RootKind) String() string {
	return [...]string{"global", "named value", "C global root", "stack", "C local root", "finaliser", "runtime"}[k]
}

// A Root is a word that the collector starts from.
type Root struct {
	Kind  RootKind
	Name  string
	Slot  core.Addr // where it is stored; 0 for a register
	Value repr.Word

	// A GlobalRoot is field Index of the module block of Unit, or that block
	// itself if Index is WholeUnit. Unit is "" if it has no such place.
	Unit  string
	Index int

	// Conservative marks a word that may or may not be a value.
	Conservative bool

	// Generational marks a C global root that minor collections pass over,
	// because it held an old value when the runtime last heard of it.
	Generational bool
}

// WholeUnit is the Index of a root that is a module block, as in bytecode.
const WholeUnit = -1

// A RootSet is the roots of a process. Those that hold integers are left out.
type RootSet struct {
	Roots   []Root
	Missing []string // which roots could not be listed, and why

	// Unreadable are C global roots whose slots are not there to be read, and
	// the heads of broken lists of local roots.
	Unreadable []Root
}

// add appends root with the value at its slot.
func (s *RootSet) add(m *peeker, root Root) {
	if root.Value = repr.Word(m.word(root.Slot)); m.err == nil && !root.Value.IsInt() {
		s.Roots = append(s.Roots, root)
	}
}

// note records the failure of m, if any, and clears it.
func (s *RootSet) note(m *peeker, what string) {
	if m.err != nil {
		s.Missing = append(s.Missing, fmt.Sprintf("%s: %v", what, m.err))
		m.err = nil
	}
}

// Roots returns the roots, globals first. What parked fibers hold is reached
// through their continuations, and is not a root.
func (r *Runtime) Roots(ctx context.Context) (RootSet, error) {
	domains, err := r.Domains()
	if err != nil {
		return RootSet{}, err
	}
	var set RootSet
	if r.bytecode {
		r.bytecodeGlobals(&set)
	} else {
		r.nativeGlobals(&set)
	}
	r.cGlobalRoots(&set, domains)
	r.stackRoots(ctx, &set)
	for _, d := range domains {
		r.threadRoots(&set, d)
	}
	r.finaliserRoots(&set, domains)
	r.noteHiddenRoots(&set, domains)
	return set, ctx.Err()
}

// fields yields the slots of the block at a.
func (m *peeker) fields(a core.Addr) iter.Seq[core.Addr] {
	return m.array(a, uint64(repr.Header(m.word(a-wordSize)).Wosize()), wordSize)
}

func (r *Runtime) nativeGlobals(set *RootSet) {
	units, err := r.Units()
	m := &peeker{r: r, err: err}
	set.note(m, "global values")
	for _, u := range units {
		for slot := range m.fields(u.Block) {
			i := int(slot-u.Block) / wordSize
			set.add(m, Root{Kind: GlobalRoot, Name: fmt.Sprintf("%s.(%d)", u.Name, i), Slot: slot, Unit: u.Name, Index: i})
		}
		// Flambda gives each computed value a static block of its own.
		for block := range m.table(u.gcRoots) {
			if block == u.Block {
				continue
			}
			for slot := range m.fields(block) {
				set.add(m, Root{Kind: GlobalRoot, Name: r.hiddenName(block, slot), Slot: slot})
			}
		}
		set.note(m, "global values of "+u.Name)
	}
}

// hiddenName returns an expression for a slot of a static block.
func (r *Runtime) hiddenName(block, slot core.Addr) string {
	if s, ok := r.proc.SymbolAt(block); ok && s.Addr == block {
		return fmt.Sprintf("%s.(%d)", s.Name, (slot-block)/wordSize)
	}
	return "*" + slot.String()
}

func (r *Runtime) bytecodeGlobals(set *RootSet) {
	// Without the file the same values are roots, under poorer names.
	units, _ := r.Units()
	names := map[int]string{}
	for _, u := range units {
		names[u.slot] = u.Name
	}
	m := r.peek()
	globals := m.global("caml_global_data")
	var unnamed RootSet
	for slot := range m.fields(globals) {
		i := int(slot-globals) / wordSize
		if name, ok := names[i]; ok {
			set.add(m, Root{Kind: GlobalRoot, Name: name, Slot: slot, Unit: name, Index: WholeUnit})
		} else {
			unnamed.add(m, Root{Kind: GlobalRoot, Name: fmt.Sprintf("%v.(%d)", globals, i), Slot: slot})
		}
	}
	set.Roots = append(set.Roots, unnamed.Roots...)
	set.add(m, Root{Kind: RuntimeRoot, Name: "the bytecode's table of globals", Slot: m.symbol("caml_global_data")})
	set.note(m, "global values")
}

// threadRoots adds what the threads of a domain hold outside their stacks.
func (r *Runtime) threadRoots(set *RootSet, d *Domain) {
	threads, err := r.Systhreads(d)
	m := &peeker{r: r, err: err}
	set.note(m, "some threads")
	for _, t := range threads {
		name := r.threadName(d, t)
		if m.localRoots(set, t.LocalRoots, "a C local root of "+name); m.err != nil {
			set.Unreadable = append(set.Unreadable, Root{Kind: LocalRoot, Name: "the C local roots of " + name, Slot: t.LocalRoots})
		}
		if t.Addr != 0 {
			set.add(m, Root{Kind: RuntimeRoot, Name: "the handle of " + name, Slot: t.Addr + threadDescr})
			set.add(m, Root{Kind: RuntimeRoot, Name: "the last exception of " + name, Slot: t.Addr.Add(r.threadLastException())})
		}
		set.note(m, "C local roots of "+name)
	}
}

func (r *Runtime) threadName(d *Domain, t Systhread) string {
	switch {
	case t.Addr != 0:
		return fmt.Sprintf("Thread %d", t.ID)
	case d.ID != 0:
		return fmt.Sprintf("domain %d", d.ID)
	}
	return "the main thread"
}

// localRoots follows a list of caml__roots_block.
func (m *peeker) localRoots(set *RootSet, first core.Addr, name string) {
	const tableCount, itemCount, tables, maxTables = 8, 16, 24, 5
	for block := range m.list(first, 0) {
		if m.word(block+tableCount) > maxTables {
			m.failf("%v is not a block of roots", block)
		}
		for table := range m.array(block+tables, m.word(block+tableCount), wordSize) {
			for slot := range m.array(m.addr(table), m.word(block+itemCount), wordSize) {
				if m.word(slot) != 0 {
					set.add(m, Root{Kind: LocalRoot, Name: name, Slot: slot})
				}
			}
		}
	}
}

// noteHiddenRoots says which roots are in structures private to their owner.
func (r *Runtime) noteHiddenRoots(set *RootSet, domains []*Domain) {
	// The Thread library's hook has no symbol once stripped, but lies near.
	const threadLibrarySize = 32 << 10
	if hook := r.peek().global("caml_scan_roots_hook"); hook != 0 {
		self, err := r.symbol("caml_thread_self")
		if err != nil || max(hook, self)-min(hook, self) > threadLibrarySize {
			set.Missing = append(set.Missing, fmt.Sprintf("those of a library that set caml_scan_roots_hook (to %v)", hook))
		}
	}
	if r.sampling(domains[0]) {
		set.Missing = append(set.Missing, "those of Gc.Memprof, which is sampling")
	}
}

// sampling reports whether Gc.Memprof is waiting for an allocation.
func (r *Runtime) sampling(d *Domain) bool {
	var trigger core.Addr
	switch {
	case r.AtLeast(5, 3):
		trigger = r.peek().field(d.State, stateMemprofTrigger)
	case r.AtLeast(4, 11) && !r.multicore():
		trigger = r.peek().global("caml_memprof_young_trigger")
	}
	return trigger > d.YoungStart
}
