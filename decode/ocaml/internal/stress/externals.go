package stress

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmi"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/internal/stubs"
	"github.com/camlscope/camlscope/internal/tracer"
)

// selectFunctions marks the stubs, and decides which functions get a breakpoint.
func (p *process) selectFunctions(prog *program, externals map[core.Addr][]code.Unit) {
	options := p.checker.options
	watched, forced := max(watchedCalls, options.Calls), options.Calls
	// A test suite may start one program hundreds of times. New branches are still traced.
	const thoroughRuns = 3
	p.checker.runs[p.file]++
	if p.checker.runs[p.file] > thoroughRuns && options.Calls == stubs.DefaultCalls {
		watched, forced = 1, 1
	}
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
			f.watched, f.forced = watched, forced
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
	units, _ := p.latest.Units()                    // which were read with the externals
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
