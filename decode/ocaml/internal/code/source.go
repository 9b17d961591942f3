package code

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/stack"
)

// A Location is a place in the source. Function is the definition's name as
// OCaml's own backtraces give it. What is unknown is left zero.
type Location unwind.Location

// Name returns the function's name as it is written in source: Mylib.Server.run
// for dune's Mylib__Server.run.
func (l Location) Name() string {
	unit, _, _ := strings.Cut(l.Function, ".")
	if unit == "" || unit[0] < 'A' || unit[0] > 'Z' {
		return l.Function
	}
	return repr.UnitName(unit) + l.Function[len(unit):]
}

// String returns the location as in "Server.run (server.ml:12)".
func (l Location) String() string {
	if l.File == "" {
		return l.Name()
	}
	return strings.TrimSpace(fmt.Sprintf("%s (%s:%d)", l.Name(), l.File, l.Line))
}

// A PC is what it takes to name a frame after its stack has gone. It is comparable.
type PC struct {
	Addr core.Addr
	Kind Kind
	// Interrupted reports that Addr is the next instruction, not a return address.
	Interrupted bool
}

// LocationsAt describes a frame: first the functions inlined at its call,
// innermost first, and last its own. The result is never empty.
func (r *Index) LocationsAt(pc PC) []Location {
	site := pc.Addr - 1
	if pc.Interrupted {
		site = pc.Addr
	}
	switch pc.Kind {
	case Bytecode:
		if pc.Interrupted {
			return []Location{Location(r.RunningLocation(pc.Addr))}
		}
		return []Location{Location(r.ReturnLocation(pc.Addr))}
	case OCaml:
		var locs []Location
		if d := r.DescriptorAt(pc.Addr); d != nil && !pc.Interrupted {
			locs = r.debugLocations(d)
		}
		if locs == nil {
			return []Location{r.nativeLocation(site)}
		}
		if last := &locs[len(locs)-1]; last.Function == "" { // up to 4.10
			last.Function = r.functionAt(site).Function
		}
		return locs
	case Glue:
		return []Location{{Function: r.SymbolName(site)}}
	}
	var locs []Location
	for _, loc := range r.Unwinder().Source(site) {
		locs = append(locs, Location(loc))
	}
	return locs
}

// Source describes any pointer to code, native or bytecode. For the code of a
// closure that is where the function is defined. Without DWARF, the line is that
// of the nearest call in the function.
func (r *Index) Source(pc core.Addr) Location {
	switch {
	case r.IsBytecode(pc):
		return Location(r.EntryLocation(pc))
	case r.CodeKind(pc) == OCaml:
		return r.definitionOrLocation(pc)
	}
	locs := r.Unwinder().Source(pc)
	return Location(locs[len(locs)-1])
}

// definitionOrLocation is nativeLocation, except that the entry of a function has the
// line of its definition, and not that of whatever code comes first in it.
func (r *Index) definitionOrLocation(pc core.Addr) Location {
	loc := r.nativeLocation(pc)
	s, ok := r.Process().SymbolAt(pc)
	if !ok || s.Addr != pc {
		return loc
	}
	if file, line, ok := r.Unwinder().FirstLine(pc); ok && (loc.File == "" || path.Base(file) == path.Base(loc.File)) {
		loc.File, loc.Line = cmp.Or(loc.File, file), line
		return loc
	}
	site, _ := r.closureSite(pc)
	if p, ok := site.Own(); ok && (loc.File == "" || site.name != "" || r.FunctionSymbol(s).Name == "fun") { // else it is second in a "let rec"
		loc.File, loc.Line = p.File, p.Line
	}
	return loc
}

// nativeLocation describes an instruction of OCaml code that has no debug
// information of its own.
func (r *Index) nativeLocation(pc core.Addr) Location {
	loc := r.functionAt(pc)
	s, ok := r.Process().SymbolAt(pc)
	if !ok {
		return loc
	}
	if loc.File == "" {
		loc.File, loc.Line, _ = r.Unwinder().FirstLine(s.Addr)
	}
	// Code inlined from another unit stands at the last line of the function's own
	// before it. DWARF does not say where it was used, and misplaces its file.
	for _, row := range slices.Backward(r.Unwinder().Lines(s.Addr, pc+1)) {
		if path.Base(row.File) == path.Base(loc.File) && row.Line != 0 {
			loc.Line = row.Line
			break
		}
	}
	return loc
}

// functionAt describes the function around pc by its symbol and its calls:
// with the first line that has one if pc is its entry, or else the line of the
// last call before pc.
func (r *Index) functionAt(pc core.Addr) Location {
	s, ok := r.Process().SymbolAt(pc)
	if !ok {
		return Location{}
	}
	calls := r.callsOf(s)
	var best Location
	for ; len(calls) > 0 && (pc == s.Addr || best.File == "" || calls[0].PC <= pc); calls = calls[1:] {
		loc := r.ownLocation(&calls[0])
		if loc.File != "" && (best.File == "" || pc != s.Addr || loc.Line < best.Line) {
			best = loc
		}
	}
	// Within a function that has no name, the nearest call says what a backtrace would.
	if name := r.definition(s); best.Function == "" || pc == s.Addr || !strings.HasSuffix(name, "."+repr.Unnamed) {
		best.Function = name
	}
	return best
}

func (r *Index) callsOf(s core.Symbol) Frametable {
	return r.Descriptors(s.Addr, s.Addr+core.Addr(s.Size))
}

// ownLocation returns where a call lies in the function that holds its code.
func (r *Index) ownLocation(d *Descriptor) Location {
	if locs := r.debugLocations(d); locs != nil {
		return locs[len(locs)-1]
	}
	return Location{}
}

// definition returns the name that a function's calls give it, or else that of
// its symbol. The allocation of a closure bears the inner function's name, so
// the two names have to agree.
func (r *Index) definition(s core.Symbol) string {
	symbol := r.FunctionSymbol(s)
	if symbol.Unit == "" {
		return s.Name
	}
	name := symbol.String()
	own := name[strings.LastIndexByte(name, '.')+1:]
	calls := r.callsOf(s)
	for i := 0; i < len(calls) && own != "entry" && r.AtLeast(4, 11); i++ {
		defined := r.ownLocation(&calls[i]).Function
		last := strings.Trim(defined[strings.LastIndexAny(defined, ".#")+1:], "()")
		if last != "" && (last == own || "method_"+last == own) {
			return defined
		}
	}
	if own == "fun" {
		return strings.TrimSuffix(name, own) + "(fun)" // as backtraces write an anonymous function
	}
	return name
}

// A Function is a function of native OCaml code.
type Function struct {
	// Name is its definition's, such as Server.Conn.close, if the frame tables
	// have that. Otherwise it comes from the symbol, which leaves out submodules.
	Name   string
	Symbol core.Symbol
}

// Functions returns every native OCaml function that has a symbol, in address order.
func (r *Index) Functions() []Function {
	var functions []Function
	for _, module := range append([]*core.Module{r.Process().Executable()}, r.Plugins()...) {
		for s := range module.Symbols() {
			if _, ok := repr.Demangle(s.Name); ok && s.Kind == core.Func && s.Size != 0 {
				functions = append(functions, Function{Location{Function: r.definition(s)}.Name(), s})
			}
		}
	}
	slices.SortFunc(functions, func(a, b Function) int { return cmp.Compare(a.Symbol.Addr, b.Symbol.Addr) })
	return functions
}

// A Call is a call site whose place in the source the frame tables give.
type Call struct {
	Return    core.Addr  // the address after the call instruction
	Locations []Location // innermost first
}

// Calls returns the call sites in [start, end) of native code, in order. They
// are all that a stripped program knows of lines.
func (r *Index) Calls(start, end core.Addr) []Call {
	var calls []Call
	for _, code := range r.codeMap().ranges {
		if code.end <= start || code.start >= end {
			continue
		}
		table := r.Descriptors(max(start, code.start), min(end, code.end))
		for i := range table {
			if locs := r.debugLocations(&table[i]); locs != nil {
				calls = append(calls, Call{table[i].PC, locs})
			}
		}
	}
	return calls
}

// Describe returns the locations of a frame as a report shows them.
func (r *Index) Describe(f *unwind.Frame, kind Kind, found []Location) []stack.Frame {
	language := stack.C
	// The linker's caml_program, caml_apply2 and their like belong to the runtime.
	if kind == Bytecode || kind == OCaml && !strings.HasPrefix(found[0].Function, "caml_") {
		language = stack.OCaml
	}
	locations := make([]unwind.Location, len(found))
	for i, loc := range found {
		locations[i] = unwind.Location(loc)
	}
	return stack.Describe(r.Process(), f, language, locations)
}
