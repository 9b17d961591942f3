package inspect

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/stack"
)

// A function is what has been worked out about one function of native OCaml.
type function struct {
	core.Symbol
	lines              []stack.Frame
	statements, breaks []stack.Frame // nil until they are needed
}

// Source implements [debuginfo.Program].
func (p *Program) Source(pc core.Addr) stack.Frame {
	loc := p.Runtime.Source(pc)
	f := stack.Frame{PC: pc, Function: loc.Name(), File: loc.File, Line: loc.Line}
	switch p.Runtime.CodeKind(pc) {
	case code.C:
		f.Lang = stack.C
	case code.OCaml:
		f.Lang, f.Function = stack.OCaml, p.methodName(pc, p.unwrapped(pc, f.Function))
		if fn := p.functionAt(pc); fn != nil && fn.Addr == pc && len(fn.lines) > 0 && fn.lines[0].PC == pc {
			f.File = p.fullPath(pc, f.File) // the line is that of the definition
		} else if own := p.Statements(pc); len(own) > 0 {
			last := max(sort.Search(len(own), func(i int) bool { return own[i].PC > pc })-1, 0)
			f.File, f.Line = own[last].File, own[last].Line
		}
	default:
	}
	return f
}

// Lines implements [debuginfo.Program].
func (p *Program) Lines(pc core.Addr) []stack.Frame {
	if fn := p.functionAt(pc); fn != nil {
		return fn.lines
	}
	return nil
}

func (p *Program) functionAt(pc core.Addr) *function {
	s, ok := p.Process.SymbolAt(pc)
	if !ok || s.Kind != core.Func {
		return nil
	}
	if p.functions[s.Addr] == nil {
		fn := &function{Symbol: s, lines: p.dwarfLines(s)}
		if fn.lines == nil {
			fn.lines = p.callLines(s)
		}
		p.functions[s.Addr] = fn
	}
	return p.functions[s.Addr]
}

func (p *Program) dwarfLines(s core.Symbol) (lines []stack.Frame) {
	rows := p.Runtime.Unwinder().Lines(s.Addr, s.Addr+core.Addr(s.Size))
	isOCaml, first := p.Runtime.CodeKind(s.Addr) == code.OCaml, 0
	if len(rows) > 0 && rows[0].PC == s.Addr {
		first = rows[0].Line
	}
	home := ""
	if isOCaml {
		definition := p.Runtime.Source(s.Addr)
		home = definition.File
		if first != 0 {
			first = definition.Line
		}
	}
	for i, row := range rows {
		home = cmp.Or(home, row.File)
		// The rows do not say what was inlined, but that is defined elsewhere or earlier.
		inlined := path.Base(row.File) != path.Base(home) || row.Line < first
		if row.Line > 0 && (i == 0 || row.PC != s.Addr) {
			lines = append(lines, stack.Frame{PC: row.PC, File: row.File, Line: row.Line, Inlined: inlined})
		}
	}
	return lines
}

// callLines returns the call instructions of a function, whose lines the frame tables have.
func (p *Program) callLines(s core.Symbol) (lines []stack.Frame) {
	calls := p.Runtime.Calls(s.Addr+1, s.Addr+core.Addr(s.Size)+1)
	if len(calls) == 0 {
		return nil
	}
	starts := map[core.Addr]core.Addr{} // by return address
	for _, c := range p.Runtime.BareFlow(s).Calls {
		if !c.SlowPath {
			starts[c.Return] = c.PC
		}
	}
	for _, call := range calls {
		if pc, ok := starts[call.Return]; ok {
			for i, loc := range call.Locations {
				lines = append(lines, stack.Frame{PC: pc, File: loc.File, Line: loc.Line, Inlined: i < len(call.Locations)-1})
			}
		}
	}
	return lines
}

// Functions implements [debuginfo.Program].
func (p *Program) Functions() []stack.Frame {
	if p.listed != nil {
		return p.listed
	}
	all := p.Runtime.Functions()
	for i, fn := range all {
		if i > 0 && p.wraps(fn, all[i-1]) || i+1 < len(all) && p.wraps(fn, all[i+1]) {
			continue
		}
		if i > 0 && p.wraps(all[i-1], fn) || i+1 < len(all) && p.wraps(all[i+1], fn) {
			fn.Name = strings.TrimSuffix(fn.Name, innerSuffix)
		}
		p.listed = append(p.listed, stack.Frame{Lang: stack.OCaml, Function: fn.Name, PC: fn.Symbol.Addr})
	}
	return p.listed
}

// Start implements [debuginfo.Program].
func (p *Program) Start(pc core.Addr) core.Addr {
	fn := p.functionAt(pc)
	if fn == nil || p.Runtime.CodeKind(pc) != code.OCaml {
		return 0
	}
	return cmp.Or(p.Locals.Function(pc).Flow.Reentry, fn.Addr)
}

// Statements implements [debuginfo.Program].
func (p *Program) Statements(pc core.Addr) []stack.Frame {
	fn := p.functionAt(pc)
	if fn == nil {
		return nil
	}
	if fn.statements != nil {
		return fn.statements
	}
	if analysed := p.Locals.Function(pc); analysed != nil {
		for _, s := range analysed.Statements() {
			fn.statements = append(fn.statements, stack.Frame{PC: s.PC, File: p.fullPath(pc, s.File), Line: s.Line})
		}
	}
	if fn.statements == nil {
		fn.statements = slices.DeleteFunc(slices.Clone(fn.lines), func(l stack.Frame) bool { return l.Inlined })
	}
	return fn.statements
}

// Breaks implements [debuginfo.Program].
func (p *Program) Breaks(pc core.Addr) []stack.Frame {
	fn, analysed := p.functionAt(pc), p.Locals.Function(pc)
	if fn == nil || analysed == nil {
		return nil
	}
	if fn.breaks != nil {
		return fn.breaks
	}
	fn.breaks = firstOfLines(analysed.Flow, p.Statements(pc))
	previous := stack.Frame{}
	for _, l := range fn.lines {
		if analysed.Source != nil && analysed.HasRows() {
			_, l.Inlined = analysed.Inlined(l.PC)
		}
		if l.Inlined && (!previous.Inlined || previous.Line != l.Line) {
			fn.breaks = append(fn.breaks, l)
		}
		previous = l
	}
	return fn.breaks
}

// firstOfLines returns the statements that can be reached before any other of their line.
func firstOfLines(code *flow.Flow, statements []stack.Frame) (first []stack.Frame) {
	lines := map[int]map[core.Addr]stack.Frame{}
	for _, s := range statements {
		if lines[s.Line] == nil {
			lines[s.Line] = map[core.Addr]stack.Frame{}
		}
		lines[s.Line][s.PC] = s
	}
	for _, line := range slices.Sorted(maps.Keys(lines)) {
		// A function that calls itself comes back past its prologue.
		if entry, ok := lines[line][code.Entry]; ok {
			entry.PC = cmp.Or(code.Reentry, entry.PC)
			first = append(first, entry)
			continue
		}
		before := len(first)
		code.Reach(code.Entry, func(pc core.Addr) bool {
			s, ok := lines[line][pc]
			if ok {
				first = append(first, s)
			}
			return !ok
		})
		if len(first) == before { // the code is beyond the analysis
			first = append(first, lines[line][slices.Min(slices.Collect(maps.Keys(lines[line])))])
		}
		slices.SortFunc(first[before:], func(a, b stack.Frame) int { return cmp.Compare(a.PC, b.PC) })
	}
	return first
}

// Suggest implements [debuginfo.Program].
func (p *Program) Suggest(name string, among []string) string {
	var tails []string // as long as name
	for _, full := range among {
		parts := strings.Split(full, ".")
		tails = append(tails, strings.Join(parts[max(len(parts)-1-strings.Count(name, "."), 0):], "."))
	}
	slices.Sort(tails)
	return query.Suggest(name, slices.Values(slices.Compact(tails)))
}

// unwrapped returns the name that the user gave to the function at pc.
func (p *Program) unwrapped(pc core.Addr, name string) string {
	if plain, isInner := strings.CutSuffix(name, innerSuffix); isInner {
		fn := p.functionAt(pc)
		if fn != nil && slices.ContainsFunc(p.Functions(), func(f stack.Frame) bool { return f.PC == fn.Addr && f.Function == plain }) {
			return plain
		}
	}
	return name
}

// innerSuffix ends the name of a function whose default arguments a wrapper has filled in.
const innerSuffix = "_inner"

// wraps reports whether outer only fills in default arguments for inner.
func (p *Program) wraps(outer, inner code.Function) bool {
	if !strings.Contains(inner.Symbol.Name, innerSuffix) {
		return false
	}
	outerName, _ := repr.Demangle(outer.Symbol.Name)
	innerName, _ := repr.Demangle(inner.Symbol.Name)
	// A user may have chosen these two names too, but not for one definition.
	return innerName == outerName+innerSuffix &&
		(!strings.HasSuffix(inner.Name, innerSuffix) || p.Source(outer.Symbol.Addr).Line == p.Source(inner.Symbol.Addr).Line)
}
