package rt

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
)

// stackCache holds what reading stacks computes once.
type stackCache struct {
	unwinder   once[*unwind.Unwinder]
	code       once[*codeMap]
	runstack   once[core.Addr]
	fragments  once[[]fragment]
	debugUnits once[[]*debugUnit]
	threads    once[[]Thread]
	threadIDs  once[map[int]int]
	collecting once[Collection]
	walkers    sync.Pool // a program may have millions of fibers
}

// Unwinder returns the reader of the process's native frames.
func (r *Runtime) Unwinder() *unwind.Unwinder {
	u, _ := r.stacks.unwinder.get(func() (*unwind.Unwinder, error) { return unwind.New(r.proc), nil })
	return u
}

// A CodeKind says who wrote the code at an address.
type CodeKind uint8

// The kinds of code.
const (
	CCode     CodeKind = iota // anything foreign, the runtime's C included
	GlueCode                  // the runtime's assembly, which switches between C and OCaml
	OCamlCode                 // written by ocamlopt
	ByteCode                  // written by ocamlc
)

// A codeRange is the machine code of one unit, with its frame table.
type codeRange struct {
	start, end  core.Addr
	kind        CodeKind
	tables      []core.Addr
	descriptors once[frametable]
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
func (r *Runtime) CodeKind(pc core.Addr) CodeKind { return r.codeAt(pc).kind }

func (r *Runtime) codeAt(pc core.Addr) *codeRange { return r.codeMap().at(pc) }

func (r *Runtime) codeMap() *codeMap {
	code, _ := r.stacks.code.get(func() (*codeMap, error) {
		code := &codeMap{}
		if !r.bytecode {
			code.ranges = r.codeRanges()
			r.assignTables(code)
		}
		return code, nil
	})
	return code
}

func (r *Runtime) codeRanges() []*codeRange {
	m := r.peek()
	bounds := slices.Collect(m.table(m.symbol("caml_code_segments")))
	var ranges []*codeRange
	add := func(start, end core.Addr, kind CodeKind) {
		if start != 0 && start < end {
			ranges = append(ranges, &codeRange{start: start, end: end, kind: kind})
		}
	}
	for i := 0; i+1 < len(bounds); i += 2 {
		add(bounds[i], bounds[i+1], OCamlCode)
	}
	ends := r.pluginSymbols("code_end")
	for i, start := range r.pluginSymbols("code_begin") {
		if i < len(ends) {
			add(start, ends[i], OCamlCode)
		}
	}
	add(r.systemSymbol("code_begin"), r.systemSymbol("code_end"), GlueCode)
	slices.SortFunc(ranges, func(a, b *codeRange) int { return cmp.Compare(a.start, b.start) })
	return ranges
}

// assignTables gives each frame table to the range that holds its first call.
func (r *Runtime) assignTables(code *codeMap) {
	m := r.peek()
	tables := slices.AppendSeq(r.pluginSymbols("frametable"), m.table(m.symbol("caml_frametable")))
	for _, table := range tables {
		if m := r.peek(); m.word(table) != 0 {
			owner := code.at(m.addr(table+wordSize) - 1)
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
func (r *Runtime) systemSymbol(name string) core.Addr {
	plain, _ := r.symbol("caml_system__" + name)
	dotted, _ := r.symbol("caml_system." + name)
	return cmp.Or(plain, dotted)
}

// pluginSymbols returns, in address order, the symbols that the units of
// plugins have under a name such as "frametable".
func (r *Runtime) pluginSymbols(name string) []core.Addr {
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

// symbolName returns the symbol of the function at pc, or "".
func (r *Runtime) symbolName(pc core.Addr) string { return r.Unwinder().Function(pc) }

// callSize returns the length of a direct call instruction.
func (r *Runtime) callSize() int64 {
	if r.proc.Arch() == core.ARM64 {
		return 4
	}
	return 5
}

// register returns the value of whichever of two registers the architecture has.
func (r *Runtime) register(f *unwind.Frame, amd64, arm64 string) (core.Addr, bool) {
	name := amd64
	if r.proc.Arch() == core.ARM64 {
		name = arm64
	}
	n, _ := r.proc.Arch().Register(name)
	v, ok := f.Regs.Get(n)
	return core.Addr(v), ok
}
