// Package bytecode reads the program that the interpreter runs: its file, its
// units and its debug events.
package bytecode

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
)

// ErrNoSection reports that a bytecode program lacks a section.
var ErrNoSection = errors.New("the bytecode has no such section")

// A Program keeps the bytecode file from one stop to the next, once one has read it.
type Program struct{ file atomic.Pointer[file] }

// A file is what the linker wrote.
type file struct {
	sections   map[string][]byte
	units      cmem.Once[[]Unit]
	unitEnds   cmem.Once[[]unitEnd]
	debugUnits cmem.Once[[]*debugUnit]
}

// An Image is the loaded bytecode at one stop. In a native program it is empty.
type Image struct {
	*cmem.Memory
	program *Program
	opened  cmem.Once[*file]
	loaded  cmem.Once[[]fragment]
}

// At returns the program as it is loaded in m.
func (p *Program) At(m *cmem.Memory) *Image { return &Image{Memory: m, program: p} }

// file leaves a failure with the stop: a later one may find the program loaded.
func (r *Image) file() (*file, error) {
	return r.opened.Get(func() (*file, error) {
		if f := r.program.file.Load(); f != nil {
			return f, nil
		}
		f, err := r.readFile()
		r.program.file.Store(f)
		return f, err
	})
}

// BytecodeFile returns the name under which the interpreter opened its
// program, or "" for native code.
func (r *Image) BytecodeFile() string {
	if !r.Bytecode() {
		return ""
	}
	m := r.Peek()
	var name core.Addr
	if r.Multicore() {
		name = m.Addr(m.Global("caml_params"))
	} else {
		name = m.Global("caml_exe_name")
	}
	path, _ := r.Process().CString(name, cmem.MaxPath)
	return path
}

// BytecodeSection returns a section of the bytecode file, such as "DBUG".
func (r *Image) BytecodeSection(name string) ([]byte, error) {
	f, err := r.file()
	if err != nil {
		return nil, err
	}
	section, ok := f.sections[name]
	if !ok {
		return nil, fmt.Errorf("%w: %s", ErrNoSection, name)
	}
	return section, nil
}

func (r *Image) readFile() (*file, error) {
	if _, embedded := r.embeddedSections(); embedded || !r.Bytecode() {
		return &file{}, nil
	}
	path := r.BytecodeFile()
	if path == "" {
		return nil, errors.New("the interpreter had not loaded its program yet")
	}
	data, err := r.Process().ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the bytecode program: %w", err)
	}
	sections, err := splitSections(data)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	if size, err := r.Global("caml_code_size"); err == nil && size != 0 && int(size) != len(sections["CODE"]) {
		return nil, fmt.Errorf("%q is not the program that the process ran: it has been rebuilt since", path)
	}
	return &file{sections: sections}, nil
}

// splitSections reads the table at the end of a bytecode file.
func splitSections(file []byte) (map[string][]byte, error) {
	const trailerSize, entrySize = 16, 8
	if len(file) < trailerSize || !bytes.HasPrefix(file[len(file)-12:], []byte(magicPrefix)) {
		return nil, ErrNotBytecode
	}
	errDamaged := errors.New("its table of sections is damaged")
	body := file[:len(file)-trailerSize]
	count := int(binary.BigEndian.Uint32(file[len(body):]))
	if count > len(body)/entrySize {
		return nil, errDamaged
	}
	body, table := body[:len(body)-count*entrySize], body[len(body)-count*entrySize:]
	sections := map[string][]byte{}
	for i := count - 1; i >= 0; i-- {
		entry := table[i*entrySize:]
		start := len(body) - int(binary.BigEndian.Uint32(entry[4:]))
		if start < 0 {
			return nil, errDamaged
		}
		body, sections[string(entry[:4])] = body[:start], body[start:]
	}
	return sections, nil
}

// embeddedSections returns the (name, value) pairs that stand in for sections
// where the bytecode is compiled into C data, as by -output-complete-exe.
func (r *Image) embeddedSections() ([]marshal.Value, bool) {
	m := r.Peek()
	var table, size core.Addr
	if r.Multicore() {
		params := m.Global("caml_params")
		table, size = m.Addr(params+8), m.Addr(params+16)
	} else {
		table, size = m.Global("caml_section_table"), m.Global("caml_section_table_size")
	}
	if table == 0 {
		return nil, false
	}
	v := m.Unmarshal(table, uint64(size))
	if v.Field(0).Field(0).Text() == "SYMB" && v.Field(1).Field(0).Text() == "CRCS" {
		return []marshal.Value{v.Field(0), v.Field(1)}, true // an array, from 5.2
	}
	return slices.Collect(v.List()), true
}

// marshalledSection decodes SYMB or CRCS.
func (r *Image) marshalledSection(name string) (marshal.Value, error) {
	pairs, _ := r.embeddedSections()
	for _, pair := range pairs {
		if pair.Field(0).Text() == name {
			return pair.Field(1), nil
		}
	}
	data, err := r.BytecodeSection(name)
	if err != nil {
		return marshal.Value{}, err
	}
	v, _, err := marshal.Decode(data)
	if err != nil {
		return v, fmt.Errorf("section %s of the bytecode: %w", name, err)
	}
	return v, nil
}

// A Unit is a compilation unit of the bytecode.
type Unit struct {
	Name      string
	Interface string // the digest of its .cmi; "" if unknown
	Slot      int    // its index in caml_global_data
}

// BytecodeUnits returns the units in the order of their slots.
func (r *Image) BytecodeUnits() ([]Unit, error) {
	f, err := r.file()
	if err != nil {
		return nil, err
	}
	return f.units.Get(r.readUnits)
}

// readUnits reads SYMB, the map from names to slots.
func (r *Image) readUnits() ([]Unit, error) {
	symbols, err := r.marshalledSection("SYMB")
	if err != nil {
		return nil, err
	}
	crcs, _ := r.marshalledSection("CRCS") // optional: without it digests are unknown
	return parseUnits(symbols, crcs, r.AtLeast(5, 2)), nil
}

func parseUnits(symbols, crcs marshal.Value, from52 bool) []Unit {
	interfaces := Digests(crcs)
	unitTag := 2 // Ident.Global
	if from52 {
		unitTag = 0 // Symtable.Global.Glob_compunit
	}
	var units []Unit
	seen := map[marshal.Value]bool{}
	for todo := []marshal.Value{symbols.Field(1)}; len(todo) > 0; {
		node := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if !node.IsBlock() || seen[node] {
			continue
		}
		seen[node] = true
		todo = append(todo, node.Field(0), node.Field(3))
		if key := node.Field(1); key.Tag() == unitTag {
			name := key.Field(0).Text()
			units = append(units, Unit{Name: name, Interface: interfaces[name], Slot: node.Field(2).Int()})
		}
	}
	slices.SortFunc(units, func(a, b Unit) int { return cmp.Compare(a.Slot, b.Slot) })
	return units
}

// Digests turns a list of (unit, digest option) into a map.
func Digests(list marshal.Value) map[string]string {
	byUnit := map[string]string{}
	for entry := range list.List() {
		byUnit[entry.Field(0).Text()] = entry.Field(1).Field(0).Text()
	}
	return byUnit
}
