package stripped

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// An extent is the addresses in [start, end).
type extent struct{ start, end core.Addr }

func (e extent) contains(a core.Addr) bool { return e.start <= a && a < e.end }

// A unit is what the linker's tables say of one compilation unit.
type unit struct {
	name       string
	code, data extent
	gcRoots    core.Addr
}

// tables are those of the startup unit, which the linker writes one after another:
// caml_globals, caml_globals_map, caml_data_segments, caml_code_segments and
// caml_frametable. All but the map end with 0.
type tables struct {
	proc   *core.Process
	module *core.Module

	globals, globalsMap, dataSegments, codeSegments, frametables extent

	startup     unit
	units       []unit
	systemCalls []core.Addr // the return addresses in the runtime's assembly code
}

// findTables searches a module's initialised data for the list of units.
func findTables(p *core.Process, module *core.Module) *tables {
	file, err := module.ELF()
	if err != nil {
		return nil
	}
	for _, segment := range file.Progs {
		if segment.Type != elf.PT_LOAD || segment.Flags&elf.PF_W == 0 {
			continue
		}
		start := module.Bias + core.Addr(segment.Vaddr)
		data, _ := p.Bytes(start, int(segment.Filesz)) // what is missing holds no tables
		for offset := range code.UnitLists(data) {
			if t := readTables(p, module, start.Add(int64(offset))); t != nil {
				return t
			}
		}
	}
	return nil
}

// readTables returns nil unless the tables around the list of units agree with it in length.
func readTables(p *core.Process, module *core.Module, globalsMap core.Addr) *tables {
	t := &tables{proc: p, module: module}
	size := repr.Header(t.word(globalsMap-repr.WordSize)).Wosize() * repr.WordSize
	data, _ := p.Bytes(globalsMap, size)
	linked := code.ParseUnitList(data)
	n := len(linked)

	t.globalsMap = extent{globalsMap, globalsMap.Add(int64(size))}
	var roots, datas, codes, frames []core.Addr
	roots, t.globals = t.array(globalsMap.Add(-int64(n+2) * repr.WordSize))
	datas, t.dataSegments = t.array(t.globalsMap.end)
	codes, t.codeSegments = t.array(t.dataSegments.end)
	frames, t.frametables = t.array(t.codeSegments.end)
	if len(codes) == 2*(n+2) {
		codes = codes[2:] // with -function-sections, the first is for functions that a linker moved
	}
	if n == 0 || len(roots) != n || len(datas) != 2*(n+1) || len(codes) != 2*(n+1) || len(frames) != n+2 {
		return nil
	}
	t.startup = unit{code: extent{codes[0], codes[1]}, data: extent{datas[0], datas[1]}}
	for i, u := range linked {
		at := 2 * (i + 1)
		t.units = append(t.units, unit{u.Name, extent{codes[at], codes[at+1]}, extent{datas[at], datas[at+1]}, roots[i]})
	}
	// The assembly code has a descriptor for caml_start_program and, in OCaml 5, for caml_runstack.
	const descriptorSize = 16
	for i := range min(t.word(frames[1]), 2) {
		t.systemCalls = append(t.systemCalls, t.word(frames[1]+repr.WordSize+i*descriptorSize))
	}
	if !t.startup.data.contains(globalsMap) || t.systemCalls == nil {
		return nil
	}
	return t
}

// word returns the word at a, or 0 if there is none.
func (t *tables) word(a core.Addr) core.Addr {
	w, _ := t.proc.Word(a) // missing memory ends a table, whose length is then wrong
	return core.Addr(w)
}

// array reads pointers into the module, up to the first word that is none.
func (t *tables) array(start core.Addr) (words []core.Addr, whole extent) {
	a := start
	for ; t.proc.ModuleAt(t.word(a)) == t.module; a += repr.WordSize {
		words = append(words, t.word(a))
	}
	return words, extent{start, a + repr.WordSize}
}

func dataSymbol(name string, e extent) core.Symbol {
	return core.Symbol{Name: name, Addr: e.start, Size: uint64(e.end - e.start), Kind: core.Data}
}

// symbols returns the tables, the module blocks and the predefined exceptions.
func (t *tables) symbols() []core.Symbol {
	symbols := []core.Symbol{
		dataSymbol("caml_globals", t.globals), dataSymbol("caml_globals_map", t.globalsMap),
		dataSymbol("caml_data_segments", t.dataSegments), dataSymbol("caml_code_segments", t.codeSegments),
		dataSymbol("caml_frametable", t.frametables),
	}
	add := func(name string, block core.Addr) {
		size := max(repr.Header(t.word(block-repr.WordSize)).Wosize(), 1) * repr.WordSize
		symbols = append(symbols, dataSymbol(name, extent{block, block.Add(int64(size))}))
	}
	roots := make([][]core.Addr, len(t.units))
	for i, u := range t.units {
		roots[i], _ = t.array(u.gcRoots)
	}
	flambda := slices.ContainsFunc(roots, func(blocks []core.Addr) bool { return len(blocks) != 1 })
	for i, u := range t.units {
		// After the roots come a 0, and the header of the first constant.
		constant := u.gcRoots.Add(int64(len(roots[i])+2) * repr.WordSize)
		if len(roots[i]) == 0 || flambda && t.isConstantModule(u, constant) {
			add("caml"+u.name, constant)
		} else {
			add("caml"+u.name, roots[i][len(roots[i])-1])
		}
	}
	for a := t.startup.data.start + repr.WordSize; a < t.globals.start; a += repr.WordSize {
		if h := repr.Header(t.word(a - repr.WordSize)); h.Tag() == repr.ObjectTag && h.Wosize() == 2 {
			name, _ := t.proc.CString(t.word(a), 64)
			add("caml_exn_"+name, a)
		}
	}
	return symbols
}

// isConstantModule reports whether a unit's first constant is its module block.
// Flambda puts that block there if all its fields are constants, and otherwise
// last among the roots. Any other constant is kept only if the unit refers to it.
func (t *tables) isConstantModule(u unit, block core.Addr) bool {
	if block >= u.data.end || repr.Header(t.word(block-repr.WordSize)).Tag() != 0 {
		return false
	}
	le := binary.LittleEndian
	data, _ := t.proc.Bytes(u.data.start, int(u.data.end-u.data.start))
	text, _ := t.proc.Bytes(u.code.start, int(u.code.end-u.code.start))
	for i := 0; i+4 <= len(text); i++ {
		operand := le.Uint32(text[i:])
		if core.Addr(operand) == block || u.code.start.Add(int64(i+4)+int64(int32(operand))) == block {
			return false
		}
	}
	return !bytes.Contains(data, le.AppendUint64(nil, uint64(block)))
}
