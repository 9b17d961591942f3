// Package code knows a program's code: its units, who wrote each address, the frame
// tables, and positions in the source.
package code

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/bytecode"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A Program keeps what is known of the code from one stop to the next. Each part
// is read on first use, through whichever stop asks.
type Program struct {
	bytecode bytecode.Program
	unwinder *unwind.Unwinder
	units    cmem.Once[[]Unit]
	ranges   cmem.Once[*codeMap]
	runstack cmem.Once[core.Addr]
}

// NewProgram returns the code of p's program. It reads nothing yet.
func NewProgram(p *core.Process) *Program { return &Program{unwinder: unwind.New(p)} }

// An Index is a Program at one stop.
type Index struct {
	*bytecode.Image
	program  *Program
	unwinder cmem.Once[*unwind.Unwinder]
	units    cmem.Once[[]Unit]
}

// At returns the program as it is loaded in m.
func (p *Program) At(m *cmem.Memory) *Index { return &Index{Image: p.bytecode.At(m), program: p} }

// Unwinder returns the reader of the process's native frames.
func (r *Index) Unwinder() *unwind.Unwinder {
	return r.unwinder.Value(func() *unwind.Unwinder { return r.program.unwinder.At(r.Process()) })
}

// A Kind says who wrote the code at an address.
type Kind uint8

// The kinds of code.
const (
	C        Kind = iota // anything foreign, the runtime's C included
	Glue                 // the runtime's assembly, which switches between C and OCaml
	OCaml                // written by ocamlopt
	Bytecode             // written by ocamlc
)

// A codeRange is the machine code of one unit, with its frame table.
type codeRange struct {
	start, end   core.Addr
	kind         Kind
	tables       []core.Addr
	descriptors  cmem.Once[Frametable]
	closureSites cmem.Once[map[core.Addr]closureSite] // by entry point
}

// A codeMap divides the address space by who wrote the code.
type codeMap struct {
	ranges []*codeRange // in address order
	rest   codeRange
}

func (c *codeMap) at(pc core.Addr) *codeRange {
	i := sort.Search(len(c.ranges), func(i int) bool { return c.ranges[i].start > pc })
	if i == 0 || pc >= c.ranges[i-1].end {
		return &c.rest
	}
	return c.ranges[i-1]
}

// CodeKind classifies the machine code at pc.
func (r *Index) CodeKind(pc core.Addr) Kind { return r.codeAt(pc).kind }

func (r *Index) codeAt(pc core.Addr) *codeRange { return r.codeMap().at(pc) }

func (r *Index) codeMap() *codeMap {
	return r.program.ranges.Value(func() *codeMap {
		m := &codeMap{}
		if !r.Bytecode() {
			m.ranges = r.codeRanges()
			r.assignTables(m)
		}
		return m
	})
}

func (r *Index) codeRanges() []*codeRange {
	m := r.Peek()
	bounds := slices.Collect(m.Table(m.Symbol("caml_code_segments")))
	var ranges []*codeRange
	add := func(start, end core.Addr, kind Kind) {
		if start != 0 && start < end {
			ranges = append(ranges, &codeRange{start: start, end: end, kind: kind})
		}
	}
	for i := 0; i+1 < len(bounds); i += 2 {
		add(bounds[i], bounds[i+1], OCaml)
	}
	ends := r.pluginSymbols("code_end")
	for i, start := range r.pluginSymbols("code_begin") {
		if i < len(ends) {
			add(start, ends[i], OCaml)
		}
	}
	add(r.systemSymbol("code_begin"), r.systemSymbol("code_end"), Glue)
	slices.SortFunc(ranges, func(a, b *codeRange) int { return cmp.Compare(a.start, b.start) })
	return ranges
}

// assignTables gives each frame table to the range that holds its first call.
func (r *Index) assignTables(code *codeMap) {
	m := r.Peek()
	tables := slices.AppendSeq(r.pluginSymbols("frametable"), m.Table(m.Symbol("caml_frametable")))
	for _, table := range tables {
		if m := r.Peek(); m.Word(table) != 0 {
			owner := code.at(m.Addr(table+repr.WordSize) - 1)
			owner.tables = append(owner.tables, table)
		}
	}
	// With -function-sections, a linker may take any function out of its unit.
	if code.rest.tables != nil {
		code.rest.tables = tables
	}
}

// systemSymbol returns a symbol of the assembly code, or 0. Its separator did
// not change in step with that of units.
func (r *Index) systemSymbol(name string) core.Addr {
	plain, _ := r.Symbol("caml_system__" + name)
	dotted, _ := r.Symbol("caml_system." + name)
	return cmp.Or(plain, dotted)
}

// pluginSymbols returns, in address order, the symbols that the units of
// plugins have under a name such as "frametable".
func (r *Index) pluginSymbols(name string) []core.Addr {
	suffix := strings.TrimPrefix(r.unitSymbol("", name), "caml")
	var found []core.Addr
	for _, plugin := range r.Plugins() {
		for s := range plugin.Symbols() {
			if strings.HasPrefix(s.Name, "caml") && strings.HasSuffix(s.Name, suffix) {
				found = append(found, s.Addr)
			}
		}
	}
	slices.Sort(found)
	return found
}

// SymbolName returns the symbol of the function at pc, or "".
func (r *Index) SymbolName(pc core.Addr) string { return r.Unwinder().Function(pc) }
