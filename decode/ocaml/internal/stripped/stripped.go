// Package stripped recovers the symbols of a native OCaml program that has none:
// one linked statically, or into a C host without -Wl,-E, and then stripped.
//
// What it finds is added to the module's symbols, so that no other package needs
// to know. [AddTables] finds the linker's tables by their structure, which is
// enough to tell the release. [AddRest] then names OCaml functions by the frame
// tables, and finds the runtime's variables through the code that uses them.
// Whatever is ambiguous is left out: a missing symbol is reported where it is
// needed, and a wrong one would not be.
package stripped

import (
	"errors"
	"fmt"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// lastFound is recovered only once the runtime has started.
const lastFound = "caml_globals_inited"

// AddTables looks for OCaml's tables in each module, and reports whether it found them.
func AddTables(p *core.Process) bool {
	for _, module := range p.Modules() {
		if t := findTables(p, module); t != nil {
			module.AddSymbols(t.symbols()...)
			return true
		}
	}
	return false
}

// SystemCalls returns how many calls of OCaml code the runtime's assembly code has, or 0.
func SystemCalls(p *core.Process) int {
	tables, _ := p.Lookup("caml_frametable")
	system, _ := p.Word(tables.Addr + repr.WordSize)
	count, _ := p.Word(core.Addr(system))
	return int(count)
}

// Incomplete reports whether a native program still needs [AddRest].
func Incomplete(p *core.Process) bool {
	_, ok := p.Lookup(lastFound)
	return !ok
}

const advice = "; name an unstripped copy of the executable with --exe"

// AddRest recovers the functions and the runtime's variables. It fails, and adds
// nothing, if the runtime has not started: its variables are known by what they hold.
func AddRest(r *code.Index) error {
	p := r.Process()
	switch {
	case p.Arch() != core.AMD64:
		return errors.New("this OCaml program has no symbols, which can be recovered only on amd64" + advice)
	case !r.AtLeast(4, 13):
		return errors.New("this OCaml program has no symbols, which can be recovered only from OCaml 4.13 on" + advice)
	}
	table, _ := p.Lookup("caml_globals_map")
	t := readTables(p, table.Module, table.Addr)
	if t == nil {
		return errors.New("the tables of this OCaml program are damaged")
	}
	s := &search{Index: r, tables: t, listing: newListing(r, t)}
	if !s.findRuntime() {
		return errors.New("this OCaml program has no symbols, and the state of its runtime was not found: " +
			"it had not started yet, or is a fork" + advice)
	}
	s.nameOCamlFunctions()
	t.module.AddSymbols(s.symbols...)
	if len(s.missing) > 0 {
		p.Observer().Notef("the executable has no symbols, and these parts of the runtime were not found: %s%s",
			strings.Join(s.missing, ", "), advice)
	}
	return nil
}

// A search holds the code of one module, and what has been found in it.
type search struct {
	*code.Index
	*tables
	*listing

	runtime  functions // the C functions near the assembly code
	scanHook core.Addr // caml_scan_roots_hook

	symbols []core.Symbol
	missing []string
}

// variable names the one address in found. With none or several, it returns 0.
func (s *search) variable(name string, found addrs) core.Addr {
	if len(found) != 1 {
		return 0
	}
	s.symbols = append(s.symbols, core.Symbol{Name: name, Addr: found[0], Size: 8, Kind: core.Data})
	return found[0]
}

// need is variable for one whose absence the user should hear of.
func (s *search) need(name string, found addrs) core.Addr {
	if len(found) != 1 {
		s.missing = append(s.missing, name)
	}
	return s.variable(name, found)
}

// function names the one function in found, and returns it. With none or several, it returns none.
func (s *search) function(name string, found functions) functions {
	if len(found) != 1 {
		return nil
	}
	s.name(found[0], "%s", name)
	return found
}

func (s *search) name(f *function, format string, args ...any) {
	s.symbols = append(s.symbols, core.Symbol{Name: fmt.Sprintf(format, args...), Addr: f.start, Size: uint64(f.end - f.start), Kind: core.Func})
}
