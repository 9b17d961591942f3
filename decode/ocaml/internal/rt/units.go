package rt

import (
	"errors"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A Unit is a compilation unit that is linked into the program.
type Unit struct {
	Name        string       // as the compiler knows it: Server, Mylib__Server
	Block       core.Addr    // its module block; 0 in bytecode until Initialised
	Interface   string       // the digest of its .cmi, as raw bytes; "" if unknown
	Initialised bool         // its top level has run to the end
	Plugin      *core.Module // the .cmxs that holds it, if Dynlink loaded it

	gcRoots core.Addr // native: the table of its blocks whose fields are roots
	slot    int       // bytecode: its index in caml_global_data
}

// Units returns the units in link order, those of plugins last.
func (r *Runtime) Units() ([]Unit, error) {
	return r.units.get(func() ([]Unit, error) {
		if r.bytecode {
			return r.bytecodeUnits()
		}
		units, err := r.linkedUnits()
		if err != nil {
			return nil, fmt.Errorf("reading the table of linked units: %w", err)
		}
		for _, plugin := range r.Plugins() {
			units = append(units, r.pluginUnits(plugin)...)
		}
		return units, nil
	})
}

// linkedUnits pairs caml_globals with the names in caml_globals_map.
func (r *Runtime) linkedUnits() ([]Unit, error) {
	m := r.peek()
	tables := slices.Collect(m.table(m.symbol("caml_globals")))
	initialising := int(m.global("caml_globals_inited"))
	globalsMap := m.marshalled(m.symbol("caml_globals_map"))
	if m.err != nil {
		return nil, m.err
	}
	var units []Unit
	for entry := range globalsMap.List() {
		units = appendDefined(units, entry.Field(0).Text(), entry.Field(1).Field(0).Text(), entry.Field(3))
	}
	if len(units) != len(tables) {
		return nil, errors.New("caml_globals and caml_globals_map disagree")
	}
	for i := range units {
		u := &units[i]
		u.gcRoots, u.Initialised = tables[i], i < initialising
		// With flambda the module block need not be the first root, or one at all.
		if s, ok := r.proc.Lookup("caml" + u.Name); ok {
			u.Block = s.Addr
		} else {
			u.Block = r.peek().addr(u.gcRoots)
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
		}
		units = append(units, u)
	}
	return units
}

// marshalled decodes the OCaml string at a.
func (m *peeker) marshalled(a core.Addr) marshal.Value {
	size := repr.Header(m.word(a - wordSize)).Wosize()
	return m.unmarshal(a, uint64(size)*wordSize)
}

func (m *peeker) unmarshal(a core.Addr, size uint64) (v marshal.Value) {
	var data []byte
	if m.err == nil {
		data, m.err = m.r.proc.Bytes(a, int(min(size, marshal.MaxSize)))
	}
	if m.err == nil {
		v, _, m.err = marshal.Decode(data)
	}
	return v
}

// Plugins returns the native plugins that Dynlink has loaded.
func (r *Runtime) Plugins() []*core.Module {
	if r.bytecode || !r.exports("caml_natdynlink_open") {
		return nil
	}
	var plugins []*core.Module
	for _, module := range r.proc.Modules() {
		if _, ok := module.Lookup(pluginHeader); ok {
			plugins = append(plugins, module)
		}
	}
	return plugins
}

const pluginHeader = "caml_plugin_header"

// pluginUnits reads the units that a plugin's header lists.
func (r *Runtime) pluginUnits(plugin *core.Module) []Unit {
	header, _ := plugin.Lookup(pluginHeader)
	var units []Unit
	for entry := range r.peek().marshalled(header.Addr).Field(1).List() {
		name := entry.Field(0).Text()
		units = appendDefined(units, name, digests(entry.Field(2))[name], entry.Field(4))
	}
	for i := range units {
		u := &units[i]
		block, _ := plugin.Lookup("caml" + u.Name)
		roots, _ := plugin.Lookup(r.unitSymbol(u.Name, "gc_roots"))
		u.Block, u.gcRoots, u.Plugin, u.Initialised = block.Addr, roots.Addr, plugin, true
	}
	return units
}

// unitSymbol returns the name of one of the symbols that each unit has.
func (r *Runtime) unitSymbol(unit, name string) string {
	separator := "__"
	if r.AtLeast(5, 1) {
		separator = "."
	}
	return "caml" + unit + separator + name
}

// digests turns a list of (unit, digest option) into a map.
func digests(list marshal.Value) map[string]string {
	byUnit := map[string]string{}
	for entry := range list.List() {
		byUnit[entry.Field(0).Text()] = entry.Field(1).Field(0).Text()
	}
	return byUnit
}
