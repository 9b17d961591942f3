package unwind

import (
	"cmp"
	"debug/dwarf"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/dwarfscan"
)

// A Location is a place in a program's source. What is unknown is left zero.
type Location struct {
	Function string
	File     string
	Line     int
}

// Source describes the instruction at pc: first the functions inlined there,
// innermost first, and last the function that holds it. Without DWARF that is
// the demangled symbol alone. The result is never empty.
func (u *Unwinder) Source(pc core.Addr) []Location {
	symbol := u.Function(pc)
	u.mu.Lock()
	defer u.mu.Unlock()
	locs := []Location{{}}
	if unit, at := u.unitAt(pc); unit != nil {
		locs = unit.locations(at)
	}
	// A symbol has the full name of a C++ or Rust function, and the public name of a C one.
	if symbol != "" {
		locs[len(locs)-1].Function = core.Demangle(symbol)
	}
	return locs
}

// Function returns the symbol of the function that holds pc, or "". A label
// without a size counts only inside that function: in a stripped file the
// nearest one may belong to anything.
func (u *Unwinder) Function(pc core.Addr) string {
	s, ok := u.proc.SymbolAt(pc)
	if !ok || s.Kind != core.Func {
		return ""
	}
	if s.Size == 0 {
		if r, err := u.rowAt(pc); err != nil || s.Addr < r.function {
			return ""
		}
	}
	return s.Name
}

// Line returns the file and line that DWARF gives for the instruction at pc.
func (u *Unwinder) Line(pc core.Addr) (file string, line int, ok bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	unit, at := u.unitAt(pc)
	if unit == nil {
		return "", 0, false
	}
	loc := unit.line(at)
	return loc.File, loc.Line, loc.Line != 0
}

// FirstLine is Line, except where DWARF has several rows for pc: it returns the first.
// At the entry of a function that is the function's own, and the last may be inlined code.
func (u *Unwinder) FirstLine(pc core.Addr) (file string, line int, ok bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	unit, at := u.unitAt(pc)
	if unit == nil {
		return "", 0, false
	}
	if row, ok := unit.first[at]; ok {
		return row.file.Name, row.line, row.line != 0
	}
	loc := unit.line(at)
	return loc.File, loc.Line, loc.Line != 0
}

// A Row says that the code from PC to the next row comes from one line.
type Row struct {
	PC   core.Addr
	File string
	Line int
	// Column is as the compiler gave it: OCaml counts from 0, and C from 1.
	Column int
}

// Lines returns the rows that DWARF gives for the function in [start, end).
func (u *Unwinder) Lines(start, end core.Addr) []Row {
	u.mu.Lock()
	defer u.mu.Unlock()
	unit, at := u.unitAt(start)
	if unit == nil {
		return nil
	}
	bias := start - core.Addr(at)
	var rows []Row
	for _, row := range unit.lines[unit.after(at-1):unit.after(uint64(max(start, end)-bias)-1)] {
		if row.file != nil {
			rows = append(rows, Row{bias + core.Addr(row.addr), row.file.Name, row.line, row.column})
		}
	}
	return rows
}

// A unitSpan is a range of code that one compilation unit covers.
type unitSpan struct {
	low, high uint64
	unit      *sourceUnit
}

// A sourceUnit is a compilation unit. Its line table is read on first use.
type sourceUnit struct {
	first map[uint64]lineRow // of the rows at an address that has several
	data  *dwarf.Data
	entry *dwarf.Entry
	files []*dwarf.LineFile
	lines []lineRow // in address order
}

type lineRow struct {
	addr         uint64
	file         *dwarf.LineFile // nil where a sequence ends
	line, column int
}

// unitAt returns the unit that covers pc, and pc as that unit knows it.
func (u *Unwinder) unitAt(pc core.Addr) (*sourceUnit, uint64) {
	m := u.proc.ModuleAt(pc)
	if m == nil {
		return nil, 0
	}
	spans, ok := u.sources[m]
	if !ok {
		spans = indexUnits(m)
		u.sources[m] = spans
	}
	at := uint64(pc - m.Bias)
	i := sort.Search(len(spans), func(i int) bool { return spans[i].low > at })
	if i == 0 || at >= spans[i-1].high {
		return nil, 0
	}
	unit := spans[i-1].unit
	if unit.lines == nil {
		unit.readLines()
	}
	return unit, at
}

// indexUnits indexes what it can: a stack is still useful without source lines.
func indexUnits(m *core.Module) (spans []unitSpan) {
	// Unpacking the C library's DWARF takes longer than all else, and its symbols say enough.
	if strings.HasPrefix(path.Base(m.Path), "libc.so") {
		return nil
	}
	data, err := m.DWARF()
	if err != nil {
		return nil
	}
	for r := data.Reader(); ; r.SkipChildren() {
		entry, err := dwarfscan.Next(r)
		if err != nil || entry == nil {
			break
		}
		unit := &sourceUnit{data: data, entry: entry}
		ranges, _ := data.Ranges(entry)
		for _, span := range ranges {
			spans = append(spans, unitSpan{span[0], span[1], unit})
		}
	}
	slices.SortFunc(spans, func(a, b unitSpan) int { return cmp.Compare(a.low, b.low) })
	return spans
}

// after returns the index of the first row past pc.
func (s *sourceUnit) after(pc uint64) int {
	return sort.Search(len(s.lines), func(i int) bool { return s.lines[i].addr > pc })
}

func (s *sourceUnit) line(pc uint64) Location {
	i := s.after(pc)
	if i == 0 || s.lines[i-1].file == nil {
		return Location{}
	}
	return Location{File: s.lines[i-1].file.Name, Line: s.lines[i-1].line}
}

func (s *sourceUnit) readLines() {
	s.lines, s.first = []lineRow{}, map[uint64]lineRow{}
	r, err := s.data.LineReader(s.entry)
	if err != nil || r == nil {
		return
	}
	for e := (dwarf.LineEntry{}); r.Next(&e) == nil; {
		if last := len(s.lines) - 1; last >= 0 && s.lines[last].addr == e.Address {
			if _, ok := s.first[e.Address]; !ok && s.lines[last].file != nil {
				s.first[e.Address] = s.lines[last]
			}
			s.lines = s.lines[:last] // that row covers no code
		}
		row := lineRow{e.Address, e.File, e.Line, e.Column}
		if e.EndSequence {
			row.file = nil
		}
		s.lines = append(s.lines, row)
	}
	s.files = r.Files()
	sort.Slice(s.lines, func(i, j int) bool { // one sequence may start where another ends
		a, b := s.lines[i], s.lines[j]
		return a.addr < b.addr || a.addr == b.addr && a.file == nil && b.file != nil
	})
}

func (s *sourceUnit) locations(pc uint64) []Location {
	loc := s.line(pc)
	var locs []Location
	for _, e := range slices.Backward(s.functionsAt(pc)) {
		loc.Function = s.name(e)
		locs = append(locs, loc)
		loc = s.callSite(e)
	}
	if locs == nil {
		return []Location{loc}
	}
	return locs
}

// functionsAt returns the entries of the function that covers pc and of those
// inlined into it there, outermost first.
func (s *sourceUnit) functionsAt(pc uint64) []*dwarf.Entry {
	var found []*dwarf.Entry
	r := s.data.Reader()
	r.Seek(s.entry.Offset)
	for depth, floor := 0, 0; ; {
		e, err := r.Next()
		switch {
		case err != nil || e == nil:
			return found
		case e.Tag == 0:
			depth--
		case e.Tag != dwarf.TagSubprogram && e.Tag != dwarf.TagInlinedSubroutine:
		case s.covers(e, pc):
			found, floor = append(found, e), depth
		default:
			r.SkipChildren()
			continue
		}
		if e.Children {
			depth++
		}
		if depth <= floor {
			return found
		}
	}
}

func (s *sourceUnit) covers(e *dwarf.Entry, pc uint64) bool {
	ranges, _ := s.data.Ranges(e)
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= pc && pc < r[1] })
}

// name follows a function's entry to the declaration that names it.
func (s *sourceUnit) name(e *dwarf.Entry) string {
	const maxHops = 4 // concrete instance, abstract instance, definition, declaration
	r := s.data.Reader()
	for range maxHops {
		if name, ok := e.Val(dwarf.AttrLinkageName).(string); ok && core.Demangle(name) != name {
			return core.Demangle(name)
		}
		if name, ok := e.Val(dwarf.AttrName).(string); ok {
			return name
		}
		next, ok := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			next, ok = e.Val(dwarf.AttrSpecification).(dwarf.Offset)
			if !ok {
				break
			}
		}
		r.Seek(next)
		e, _ = r.Next()
		if e == nil {
			break
		}
	}
	return ""
}

// callSite returns the place into which the function of e was inlined.
func (s *sourceUnit) callSite(e *dwarf.Entry) Location {
	file, ok := e.Val(dwarf.AttrCallFile).(int64)
	if !ok || file < 0 || file >= int64(len(s.files)) || s.files[file] == nil {
		return Location{}
	}
	line, _ := e.Val(dwarf.AttrCallLine).(int64)
	return Location{File: s.files[file].Name, Line: int(line)}
}
