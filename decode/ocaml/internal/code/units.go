package code

import (
	"errors"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/bytecode"
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A Unit is a compilation unit that is linked into the program.
type Unit struct {
	Name        string       // as the compiler knows it: Server, Mylib__Server
	Block       core.Addr    // its module block; 0 in bytecode until Initialised
	Interface   string       // the digest of its .cmi, as raw bytes; "" if unknown
	Pack        string       // the unit that -pack made it a member of, or ""
	Initialised bool         // its top level has run to the end
	Plugin      *core.Module // the .cmxs that holds it, if Dynlink loaded it

	GCRoots core.Addr // native: the table of its blocks whose fields are roots
	Slot    int       // bytecode: its index in caml_global_data
}

// Units returns the units in link order, those of plugins last.
func (r *Index) Units() ([]Unit, error) {
	return r.units.Get(func() ([]Unit, error) {
		if r.Bytecode() {
			return r.bytecodeUnits()
		}
		linked, err := r.program.units.Get(r.nativeUnits)
		units := slices.Clone(linked)
		running := int(r.Peek().Global("caml_globals_inited"))
		for i := range units {
			units[i].Initialised = i < running || units[i].Plugin != nil
		}
		return units, err
	})
}

func (r *Index) bytecodeUnits() ([]Unit, error) {
	linked, err := r.BytecodeUnits()
	if err != nil {
		return nil, err
	}
	globals, err := r.Global("caml_global_data")
	units := make([]Unit, len(linked))
	for i, u := range linked {
		units[i] = Unit{Name: u.Name, Interface: u.Interface, Slot: u.Slot}
		if block := r.Peek().Addr(globals.Add(int64(u.Slot) * repr.WordSize)); block != 0 && !repr.Word(block).IsInt() {
			units[i].Block, units[i].Initialised = block, true
		}
	}
	return units, err
}

func (r *Index) nativeUnits() ([]Unit, error) {
	units, err := r.linkedUnits()
	if err != nil {
		return nil, fmt.Errorf("reading the table of linked units: %w", err)
	}
	for _, plugin := range r.Plugins() {
		units = append(units, r.pluginUnits(plugin)...)
	}
	return units, nil
}

// linkedUnits pairs caml_globals with the names in caml_globals_map.
func (r *Index) linkedUnits() ([]Unit, error) {
	m := r.Peek()
	tables := slices.Collect(m.Table(m.Symbol("caml_globals")))
	units := unitsIn(m.Marshalled(m.Symbol("caml_globals_map")))
	if m.Err != nil {
		return nil, m.Err
	}
	if len(units) != len(tables) {
		return nil, errors.New("caml_globals and caml_globals_map disagree")
	}
	for i := range units {
		u := &units[i]
		u.GCRoots = tables[i]
		// With flambda the module block need not be the first root, or one at all.
		if s, ok := r.Lookup("caml" + u.Name); ok {
			u.Block = s.Addr
		} else {
			u.Block = r.Peek().Addr(u.GCRoots)
		}
	}
	return units, nil
}

// appendDefined adds the units that one .cmx defines: itself, and before it
// its members if it is a pack.
func appendDefined(units []Unit, name, digest string, defines marshal.Value) []Unit {
	for defined := range defines.List() {
		u := Unit{Name: defined.Text()}
		if u.Name == name {
			u.Interface = digest
		} else {
			u.Pack = name
		}
		units = append(units, u)
	}
	return units
}

// Plugins returns the native plugins that Dynlink has loaded.
func (r *Index) Plugins() []*core.Module {
	if r.Bytecode() || !r.Exports("caml_natdynlink_open") {
		return nil
	}
	var plugins []*core.Module
	for _, module := range r.Process().Modules() {
		if module.IsPlatform() {
			continue
		}
		if _, ok := module.Lookup(pluginHeader); ok {
			plugins = append(plugins, module)
		}
	}
	return plugins
}

const pluginHeader = "caml_plugin_header"

// pluginUnits reads the units that a plugin's header lists.
func (r *Index) pluginUnits(plugin *core.Module) []Unit {
	header, _ := plugin.Lookup(pluginHeader)
	var units []Unit
	for entry := range r.Peek().Marshalled(header.Addr).Field(1).List() {
		name := entry.Field(0).Text()
		units = appendDefined(units, name, bytecode.Digests(entry.Field(2))[name], entry.Field(4))
	}
	for i := range units {
		u := &units[i]
		block, _ := plugin.Lookup("caml" + u.Name)
		roots, _ := plugin.Lookup(r.unitSymbol(u.Name, "gc_roots"))
		u.Block, u.GCRoots, u.Plugin = block.Addr, roots.Addr, plugin
	}
	return units
}

// unitSymbol returns the name of one of the symbols that each unit has.
func (r *Index) unitSymbol(unit, name string) string {
	separator := "__"
	if r.AtLeast(5, 1) {
		separator = "."
	}
	return "caml" + unit + separator + name
}

// CodeDigests returns, by unit, the digest with which each linked .cmx file ends.
// It is empty for bytecode.
func (r *Index) CodeDigests() map[string]string {
	m := r.Peek()
	return codeDigests(m.Marshalled(m.Symbol("caml_globals_map")))
}

// DataSegments yields the bounds of each native unit's static data.
func (r *Index) DataSegments(yield func(begin, end core.Addr) bool) {
	m := r.Peek()
	for a := m.Symbol("caml_data_segments"); m.Addr(a) != 0; a += 2 * repr.WordSize {
		if !yield(m.Addr(a), m.Addr(a+repr.WordSize)) {
			return
		}
	}
	for _, plugin := range r.Plugins() {
		for _, u := range r.pluginUnits(plugin) {
			begin, _ := plugin.Lookup(r.unitSymbol(u.Name, "data_begin"))
			end, _ := plugin.Lookup(r.unitSymbol(u.Name, "data_end"))
			if !yield(begin.Addr, end.Addr) {
				return
			}
		}
	}
}
