package check

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
)

// Externals returns the C functions that OCaml code can call, each with the
// units that declare it. ocamlopt ends a unit's data with their addresses, to
// make the linker keep them, so this needs neither type files nor debug information.
func Externals(r *rt.Runtime) (map[core.Addr][]code.Unit, error) {
	if r.Bytecode() {
		return readPrimitives(r)
	}
	units, err := r.Units()
	if err != nil {
		return nil, err
	}
	externals := map[core.Addr][]code.Unit{}
	for begin, end := range r.DataSegments {
		i := slices.IndexFunc(units, func(u code.Unit) bool { return begin <= u.GCRoots && u.GCRoots <= end })
		if i < 0 {
			continue // the linker's own unit
		}
		begin = (begin + wordSize - 1) &^ (wordSize - 1)
		data, _ := r.Process().Bytes(begin, int(end-begin)&^(wordSize-1))
		for word := range slices.Chunk(data, wordSize) {
			a := wordAt(word, 0).Addr()
			if (a < begin || a > end) && isCCode(r, a) {
				externals[a] = append(externals[a], units[i])
			}
		}
	}
	return externals, nil
}

func isCCode(r *rt.Runtime, a core.Addr) bool {
	mapping, mapped := r.Process().MappingAt(a)
	return mapped && mapping.Perm&core.Exec != 0 && r.CodeKind(a) == code.C
}

// readPrimitives reads the interpreter's table, which does not say who declares what.
func readPrimitives(r *rt.Runtime) (map[core.Addr][]code.Unit, error) {
	const contents = 8 // in a struct ext_table, after its size and capacity
	m := r.Peek()
	table := m.Symbol("caml_prim_table")
	externals := map[core.Addr][]code.Unit{}
	for slot := range m.Array(m.Addr(table+contents), uint64(m.Int32(table)), wordSize) {
		externals[m.Addr(slot)] = nil
	}
	return externals, m.Err
}

// hasStubs reports whether OCaml code can call C that does not come with OCaml
// or the system. If that cannot be told, it may.
func (c *checker) hasStubs() bool {
	externals, err := Externals(c.Runtime)
	for a := range externals {
		name := c.owners.stubAt(a)
		if name != "" && !anyHasPrefix([]string{name}, "re_string_match", "re_partial_match", "re_search_", "re_replacement_text") { // which are Str's
			return true
		}
	}
	return err != nil || len(externals) == 0
}

// clearStubs rewords the causes that blame C code, in a program that has none.
func (c *checker) clearStubs() {
	if len(c.report.Findings) == 0 || c.hasStubs() {
		return
	}
	for i := range c.report.Findings {
		f := &c.report.Findings[i]
		if strings.Contains(f.Cause+f.Fix, "C code") || strings.Contains(f.Cause+f.Fix, "stub") || strings.Contains(f.Fix, "Store_field") {
			f.Cause = "The program has no C stubs, so Obj.magic, Marshal or an unsafe function took a value for something that it is not."
			f.Fix = fixCast
		}
	}
}

const fixCast = "Check the type at each use of Marshal, input_value and Obj.magic, and the indices given to unsafe functions. " +
	"A file that another version of the program wrote may hold other types."
