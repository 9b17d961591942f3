package gcheap

import (
	"fmt"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// A root is on both generational lists while it moves, and young must come first.
var globalRootLists = []string{"caml_global_roots", "caml_global_roots_young", "caml_global_roots_old"}

func (r *Heap) rootCells(m *cmem.Peeker, list string) iter.Seq[core.Addr] {
	return m.List(m.Addr(m.Symbol(list).Add(r.Release.RootFirst)), r.Release.RootNext)
}

// GlobalRootCells returns the cells of the lists of registered roots, which the runtime has from malloc.
func (r *Heap) GlobalRootCells() (cells []core.Addr) {
	for _, list := range globalRootLists {
		cells = slices.AppendSeq(cells, r.rootCells(r.Peek(), list)) // Roots reports a broken list
	}
	return cells
}

// cGlobalRoots adds the three lists of registered roots.
func (r *Heap) cGlobalRoots(set *RootSet, domains []*threads.Domain) {
	known := r.knownGlobalRoots(domains)
	seen := map[core.Addr]bool{}
	m := r.Peek()
	for _, list := range globalRootLists {
		for cell := range r.rootCells(m, list) {
			slot := m.Addr(cell)
			if seen[slot] {
				continue
			}
			seen[slot] = true
			root, ok := known[slot]
			if !ok {
				root = Root{Kind: CGlobalRoot, Name: r.cGlobalName(slot)}
			}
			root.Slot, root.Generational = slot, list == "caml_global_roots_old"
			one := r.Peek() // a root in freed memory spoils only itself
			set.add(one, root)
			if one.Err != nil {
				set.Unreadable = append(set.Unreadable, root)
			}
			set.Missing.take(one, root.Name)
		}
		set.Missing.take(m, "some C global roots")
	}
}

// knownGlobalRoots returns, by slot, the roots that the runtime registers.
func (r *Heap) knownGlobalRoots(domains []*threads.Domain) map[core.Addr]Root {
	known := map[core.Addr]Root{}
	for slot, name := range r.namedValues() {
		known[slot] = Root{Kind: NamedRoot, Name: fmt.Sprintf("named value %q", name)}
	}
	for _, d := range domains {
		of := fmt.Sprintf(" of domain %d", d.ID)
		if !r.Multicore() {
			of = ""
		}
		known[r.Peek().Slot(d.State, release.LastException)] = Root{Kind: RuntimeRoot, Name: "the last exception" + of}
		if r.Multicore() {
			known[r.Peek().Slot(d.State, release.DLSRoot)] = Root{Kind: RuntimeRoot, Name: "Domain.DLS" + of}
		}
	}
	if slot, err := r.Symbol("caml_signal_handlers"); err == nil {
		known[slot] = Root{Kind: RuntimeRoot, Name: "the signal handlers"}
	}
	return known
}

// cGlobalName names a root after the C variable that holds it, if it has one.
func (r *Heap) cGlobalName(slot core.Addr) string {
	s, ok := r.Process().SymbolAt(slot)
	switch {
	case !ok || uint64(slot-s.Addr) >= s.Size:
		return "C global root at " + slot.String()
	case slot == s.Addr:
		return "C global root " + core.Demangle(s.Name)
	}
	return fmt.Sprintf("C global root %s+%d", core.Demangle(s.Name), slot-s.Addr)
}

// namedValues returns the names given to Callback.register, by slot.
func (r *Heap) namedValues() map[core.Addr]string {
	// Read from a little before its start, the table shows only some names.
	return r.readNamedValues(r.Static("named_value_table", "caml_named_value", func(a core.Addr, _ []core.Addr) int {
		return len(r.readNamedValues(a))
	}))
}

// readNamedValues returns nil unless a hash table of named values is at table.
func (r *Heap) readNamedValues(table core.Addr) map[core.Addr]string {
	const buckets, next, name, maxName = 13, 8, 16, 1024
	names := map[core.Addr]string{}
	m := r.Peek()
	for bucket := range m.Array(table, buckets, repr.WordSize) {
		for node := range m.List(m.Addr(bucket), next) {
			text, err := r.Process().CString(node+name, maxName)
			if err != nil || !utf8.ValidString(text) {
				return nil
			}
			names[node] = text
		}
	}
	if m.Err != nil {
		return nil
	}
	return names
}
