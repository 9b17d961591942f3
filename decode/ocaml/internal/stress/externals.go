package stress

import (
	"encoding/binary"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/internal/stubs"
	"github.com/camlscope/camlscope/internal/tracer"
)

// readExternals returns the C functions that OCaml code can call, each with the
// units that declare it. ocamlopt ends a unit's data with their addresses, to
// make the linker keep them, so this needs neither type files nor debug information.
func readExternals(r *rt.Runtime) (map[core.Addr][]code.Unit, error) {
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
			a := core.Addr(binary.LittleEndian.Uint64(word))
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

// selectFunctions marks the stubs, and decides which functions get a breakpoint.
func (p *process) selectFunctions(prog *program, externals map[core.Addr][]code.Unit) {
	options := p.checker.options
	for i := range prog.functions {
		f := &prog.functions[i]
		units, isStub := externals[f.start]
		names := []string{f.name}
		for _, u := range units {
			f.units, names = append(f.units, u.Name), append(names, repr.UnitName(u.Name))
		}
		f.skipped = isStub && !options.Selects(names...)
		if isStub && !f.skipped {
			f.stub = p.stubRecord(f, units)
		}
		f.binding = f.binding || isStub
		if f.binding && !f.skipped {
			f.watched, f.forced = max(watchedCalls, options.Calls), options.Calls
		}
	}
}

func (p *process) stubRecord(f *function, units []code.Unit) *stubs.Stub {
	name := lang.CName(p.latest.Process(), f.start)
	if len(units) == 0 {
		return p.checker.stub("", name)
	}
	record := p.checker.stub(repr.UnitName(units[0].Name), name)
	record.Installed = p.isInstalled(units[0])
	return record
}

// isInstalled reports whether a unit is a library's. If the project's own type
// files are not there to tell by, only OCaml's own libraries are known.
func (p *process) isInstalled(u code.Unit) bool {
	units, _ := p.latest.Units()                    // which readExternals has read
	if p.names().Own(units[max(len(units)-2, 0)]) { // the main module, which Std_exit follows
		return !p.names().Own(u)
	}
	return u.Name == "Unix" || u.Name == "Str"
}

// declarations returns the external declarations of a stub that the type files have.
func (p *process) declarations(t *tracer.Thread, f *function) []cmi.External {
	found, known := p.externals[f]
	if known {
		return found
	}
	if p.latest == nil {
		if _, err := p.read(t, nil); err != nil {
			return nil
		}
	}
	for _, name := range f.units {
		unit, _ := p.names().Unit(cmi.UnitKey(name))
		before := len(found)
		for _, external := range p.names().Externals(unit) {
			if external.Native == f.name {
				found = append(found, external)
			}
		}
		if len(found) == before { // a declaration that is not known may allow any result
			found = nil
			break
		}
	}
	if found == nil && f.stub != nil && !f.stub.Installed && len(f.units) > 0 {
		p.checker.skipf("the results of some stubs of %s against their types, for want of its .cmt file", f.stub.Module)
	}
	p.externals[f] = found
	return found
}
