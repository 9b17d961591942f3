package code

import (
	"slices"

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
