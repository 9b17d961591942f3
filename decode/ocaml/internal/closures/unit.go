package closures

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// Unit returns the unit of the function that starts at entry, as the compiler names it, or "".
// It reads no type file.
func (x *Index) Unit(entry core.Addr) string {
	r := x.runtime()
	if r.Bytecode() {
		e, _ := r.FunctionEvent(entry)
		return e.Unit
	}
	s, _ := r.Process().SymbolAt(entry)
	return repr.ParseSymbol(s.Name).Unit
}
