package code

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// Flambda reports whether flambda compiled the program. It gives each value that a
// unit computes a root of its own, where otherwise the module block is the only one.
func (r *Index) Flambda() bool {
	if r.Bytecode() {
		return false
	}
	units, _ := r.program.units.Get(r.nativeUnits) // without them, nothing is asked of the answer
	i := slices.IndexFunc(units, func(u Unit) bool { return u.Name == "Stdlib" })
	return i >= 0 && r.Peek().Addr(units[i].GCRoots+repr.WordSize) != 0
}

// Entry returns the function that runs a unit's top level.
func (r *Index) Entry(u Unit) (core.Symbol, bool) {
	if s, ok := r.Process().Lookup(r.unitSymbol(u.Name, "entry")); ok {
		return s, true
	}
	return r.Process().Lookup("caml" + u.Name + ".entry") // as it is recovered
}

// StaticSlots returns the fields of the blocks that flambda gave to a unit's values.
func (r *Index) StaticSlots(u Unit) (slots []core.Addr) {
	m := r.Peek()
	for block := range m.Table(u.GCRoots) {
		if block != u.Block {
			slots = slices.AppendSeq(slots, m.Fields(block))
		}
	}
	return slots
}
