package gcheap

import (
	"context"
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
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
	Missing Gaps

	// Unreadable are C global roots whose slots are not there to be read, and
	// the heads of broken lists of local roots.
	Unreadable []Root

	// Repeats has, for some indexes into Roots, the values of more roots in frames of the same call.
	// Only [Heap.CompactRoots] uses it.
	Repeats map[int][]uint64
}

// add appends root with the value at its slot.
func (s *RootSet) add(m *cmem.Peeker, root Root) {
	root.Value = repr.Word(m.Word(root.Slot))
	if m.Err == nil && !root.Value.IsInt() {
		s.Roots = append(s.Roots, root)
	}
}

// Roots returns the roots, globals first. What parked fibers hold is reached
// through their continuations, and is not a root.
func (r *Heap) Roots(ctx context.Context) (RootSet, error) { return r.roots(ctx, RootSet{}) }

// CompactRoots is Roots, except that it keeps only the values of most roots in a deep recursion.
func (r *Heap) CompactRoots(ctx context.Context) (RootSet, error) {
	return r.roots(ctx, RootSet{Repeats: map[int][]uint64{}})
}

func (r *Heap) roots(ctx context.Context, set RootSet) (RootSet, error) {
	domains, err := r.Domains()
	if err != nil {
		return RootSet{}, err
	}
	if r.Bytecode() {
		r.bytecodeGlobals(&set)
	} else {
		r.nativeGlobals(&set)
		r.namelessGlobals(&set)
	}
	r.cGlobalRoots(&set, domains)
	r.stackRoots(ctx, &set)
	for _, d := range domains {
		r.threadRoots(&set, d)
	}
	r.finaliserRoots(&set, domains)
	r.memprofRoots(&set, domains)
	r.noteHooks(&set)
	return set, ctx.Err()
}

func (r *Heap) nativeGlobals(set *RootSet) {
	units, err := r.Units()
	set.Missing.add("global values", err)
	m := r.Peek()
	for _, u := range units {
		for slot := range m.Fields(u.Block) {
			i := int(slot-u.Block) / repr.WordSize
			set.add(m, Root{Kind: GlobalRoot, Name: fmt.Sprintf("%s.(%d)", u.Name, i), Slot: slot, Unit: u.Name, Index: i})
		}
		// Flambda gives each computed value a static block of its own.
		for block := range m.Table(u.GCRoots) {
			if block == u.Block {
				continue
			}
			for slot := range m.Fields(block) {
				set.add(m, Root{Kind: GlobalRoot, Name: r.hiddenName(block, slot), Slot: slot})
			}
		}
		set.Missing.take(m, "global values of "+u.Name)
	}
}

// hiddenName returns an expression for a slot of a static block.
func (r *Heap) hiddenName(block, slot core.Addr) string {
	if s, ok := r.Process().SymbolAt(block); ok && s.Addr == block {
		return fmt.Sprintf("%s.(%d)", s.Name, (slot-block)/repr.WordSize)
	}
	return "*" + slot.String()
}

func (r *Heap) bytecodeGlobals(set *RootSet) {
	// Without the file the same values are roots, under poorer names.
	units, _ := r.Units()
	names := map[int]string{}
	for _, u := range units {
		names[u.Slot] = u.Name
	}
	m := r.Peek()
	globals := m.Global("caml_global_data")
	var unnamed RootSet
	for slot := range m.Fields(globals) {
		i := int(slot-globals) / repr.WordSize
		if name, ok := names[i]; ok {
			set.add(m, Root{Kind: GlobalRoot, Name: name, Slot: slot, Unit: name, Index: WholeUnit})
		} else {
			unnamed.add(m, Root{Kind: GlobalRoot, Name: fmt.Sprintf("%v.(%d)", globals, i), Slot: slot})
		}
	}
	set.Roots = append(set.Roots, unnamed.Roots...)
	set.add(m, Root{Kind: RuntimeRoot, Name: "the bytecode's table of globals", Slot: m.Symbol("caml_global_data")})
	set.Missing.take(m, "global values")
}

// threadRoots adds what the threads of a domain hold outside their stacks.
func (r *Heap) threadRoots(set *RootSet, d *threads.Domain) {
	all, err := r.Systhreads(d)
	set.Missing.add("some threads", err)
	m := r.Peek()
	for _, t := range all {
		name := r.threadName(d, t)
		r.localRoots(m, set, t.LocalRoots, "a C local root of "+name)
		if m.Err != nil && !r.Lacks(m.Err) {
			set.Unreadable = append(set.Unreadable, Root{Kind: LocalRoot, Name: "the C local roots of " + name, Slot: t.LocalRoots})
		}
		if t.Addr != 0 {
			handle, lastException := r.ThreadRoots(t)
			set.add(m, Root{Kind: RuntimeRoot, Name: "the handle of " + name, Slot: handle})
			set.add(m, Root{Kind: RuntimeRoot, Name: "the last exception of " + name, Slot: lastException})
		}
		set.Missing.take(m, "C local roots of "+name)
	}
}

func (r *Heap) threadName(d *threads.Domain, t threads.Systhread) string {
	switch {
	case t.Addr != 0:
		return fmt.Sprintf("Thread %d", t.ID)
	case d.ID != 0:
		return fmt.Sprintf("domain %d", d.ID)
	}
	return "the main thread"
}

// localRoots follows a list of caml__roots_block.
func (r *Heap) localRoots(m *cmem.Peeker, set *RootSet, first core.Addr, name string) {
	const tableCount, itemCount, tables, maxTables = 8, 16, 24, 5
	for block := range m.List(first, 0) {
		if m.Word(block+tableCount) > maxTables {
			m.Failf("%v is not a block of roots", block)
		}
		for table := range m.Array(block+tables, m.Word(block+tableCount), repr.WordSize) {
			for slot := range m.Array(m.Addr(table), m.Word(block+itemCount), repr.WordSize) {
				if m.Word(slot) != 0 {
					set.add(m, Root{Kind: LocalRoot, Name: name, Slot: slot})
				}
			}
		}
	}
}

// Lacks reports whether err is about memory that the process could read, and that
// the target does not hold. That is no fault of the program.
func (r *Heap) Lacks(err error) bool {
	missing, ok := errors.AsType[*core.MemoryError](err)
	if !ok {
		return false
	}
	mapping, _ := r.Process().MappingAt(missing.Addr)
	_, unreadable := r.Process().Bytes(missing.Addr, 1)
	return mapping.Perm&core.Read != 0 && unreadable != nil
}
