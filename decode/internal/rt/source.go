package rt

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/internal/repr"
)

// A Location is a place in the source. Function is the definition's name as
// OCaml's own backtraces give it. What is unknown is left zero.
type Location unwind.Location

// Name returns the function's name as it is written in source: Mylib.Server.run
// for dune's Mylib__Server.run.
func (l Location) Name() string {
	unit, rest, ok := strings.Cut(l.Function, ".")
	if !ok || unit == "" || unit[0] < 'A' || unit[0] > 'Z' {
		return l.Function
	}
	return repr.UnitName(unit) + "." + rest
}

// String returns the location as in "Server.run (server.ml:12)".
func (l Location) String() string {
	if l.File == "" {
		return l.Name()
	}
	return strings.TrimSpace(fmt.Sprintf("%s (%s:%d)", l.Name(), l.File, l.Line))
}

// Locations describes a frame: first the functions inlined at its call,
// innermost first, and last its own. The result is never empty.
func (r *Runtime) Locations(f *Frame) []Location {
	switch f.Kind {
	case ByteCode:
		return []Location{r.eventLocation(f.PC, !f.Interrupted)}
	case OCamlCode:
		var locs []Location
		if f.descriptor != nil {
			locs = r.debugLocations(f.descriptor)
		}
		if locs == nil {
			return []Location{r.nativeLocation(f.Site())}
		}
		if last := &locs[len(locs)-1]; last.Function == "" { // up to 4.10
			last.Function = r.functionAt(f.Site()).Function
		}
		return locs
	case GlueCode:
		return []Location{{Function: r.symbolName(f.Site())}}
	}
	var locs []Location
	for _, loc := range r.Unwinder().Source(f.Site()) {
		locs = append(locs, Location(loc))
	}
	return locs
}

// Source describes any pointer to code, native or bytecode. For the code of a
// closure that is where the function is defined. Without DWARF, the line is that
// of the nearest call in the function.
func (r *Runtime) Source(pc core.Addr) Location {
	switch {
	case r.isBytecode(pc):
		return r.eventLocation(pc, false)
	case r.CodeKind(pc) == OCamlCode:
		return r.nativeLocation(pc)
	}
	locs := r.Unwinder().Source(pc)
	return Location(locs[len(locs)-1])
}

// nativeLocation describes an instruction of OCaml code that has no debug
// information of its own.
func (r *Runtime) nativeLocation(pc core.Addr) Location {
	loc := r.functionAt(pc)
	if file, line, ok := r.Unwinder().Line(pc); ok {
		switch {
		case loc.File == "":
			loc.File, loc.Line = file, line
		case path.Base(file) == path.Base(loc.File): // else it is inlined from another unit
			loc.Line = line
		}
	}
	return loc
}

// functionAt describes the function around pc by its symbol and its calls:
// with the first line that has one if pc is its entry, or else the line of the
// call nearest to pc.
func (r *Runtime) functionAt(pc core.Addr) Location {
	s, ok := r.proc.SymbolAt(pc)
	if !ok {
		return Location{}
	}
	name, _ := repr.Demangle(s.Name)
	name = cmp.Or(name, s.Name)
	table, _ := r.frametable()
	var best Location
	bestCost := int64(-1)
	calls := table.within(s.Addr, s.Addr+core.Addr(s.Size))
	for i := range calls {
		cost := max(int64(pc-calls[i].pc), int64(calls[i].pc-pc))
		if pc != s.Addr && bestCost >= 0 && cost > bestCost {
			break
		}
		locs := r.debugLocations(&calls[i])
		if locs == nil {
			continue
		}
		loc := locs[len(locs)-1]
		if pc == s.Addr {
			cost = int64(loc.Line)
		}
		if bestCost < 0 || cost < bestCost {
			best, bestCost = loc, cost
		}
	}
	best.Function = cmp.Or(best.Function, name)
	return best
}

// A Function is a function of native OCaml code.
type Function struct {
	// Name is its definition's, such as Server.Conn.close, if the frame tables
	// have that. Otherwise it comes from the symbol, which leaves out submodules.
	Name   string
	Symbol core.Symbol
}

// Functions returns every native OCaml function that has a symbol, in address order.
func (r *Runtime) Functions() []Function {
	table, _ := r.frametable()
	var functions []Function
	for _, module := range append([]*core.Module{r.proc.Executable()}, r.Plugins()...) {
		for s := range module.Symbols() {
			name, ok := repr.Demangle(s.Name)
			if !ok || s.Kind != core.Func || s.Size == 0 {
				continue
			}
			if defined := r.definition(table.within(s.Addr, s.Addr+core.Addr(s.Size))); defined != "" && !strings.HasSuffix(name, ".entry") {
				name = defined
			}
			functions = append(functions, Function{name, s})
		}
	}
	slices.SortFunc(functions, func(a, b Function) int { return cmp.Compare(a.Symbol.Addr, b.Symbol.Addr) })
	return functions
}

// definition returns the name that the first of these calls gives its function.
func (r *Runtime) definition(calls frametable) string {
	for i := range calls {
		if locs := r.debugLocations(&calls[i]); locs != nil {
			return locs[len(locs)-1].Name()
		}
	}
	return ""
}

// A Call is a call site whose place in the source the frame tables give.
type Call struct {
	Return    core.Addr  // the address after the call instruction
	Locations []Location // innermost first
}

// Calls returns the call sites in [start, end) of native code, in order. They
// are all that a stripped program knows of lines.
func (r *Runtime) Calls(start, end core.Addr) []Call {
	table, _ := r.frametable()
	table = table.within(start, end)
	var calls []Call
	for i := range table {
		if locs := r.debugLocations(&table[i]); locs != nil {
			calls = append(calls, Call{table[i].pc, locs})
		}
	}
	return calls
}
