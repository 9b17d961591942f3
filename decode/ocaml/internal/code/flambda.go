package code

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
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
	if s, ok := r.Lookup(r.unitSymbol(u.Name, "entry")); ok {
		return s, true
	}
	return r.Lookup("caml" + u.Name + ".entry") // as it is recovered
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

// BareFlow analyses a function's code without its source.
func (r *Index) BareFlow(s core.Symbol) *flow.Flow {
	return flow.Analyse(flow.Function{
		Arch: r.Process().Arch(), Entry: s.Addr, Code: r.Code(s),
		Callee: r.Callee, CallsItself: func(core.Addr) bool { return false }, Constant: r.Constants(s.Module),
	})
}

// appliedName returns the name of the function that s ends by calling, if it makes no other call.
// Flambda gives that name to the function that it makes for a partial application.
func (r *Index) appliedName(s core.Symbol) string {
	calls := slices.DeleteFunc(r.BareFlow(s).Calls, func(c *flow.Call) bool { return c.SlowPath })
	if len(calls) != 1 || calls[0].Return != 0 || r.CodeKind(calls[0].Target) != OCaml {
		return ""
	}
	if applied := repr.ParseSymbol(r.SymbolName(calls[0].Target)); applied.Unit != "" {
		return applied.Name
	}
	return ""
}
