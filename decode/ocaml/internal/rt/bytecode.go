package rt

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// ErrNoSection reports that a bytecode program lacks a section.
var ErrNoSection = errors.New("the bytecode has no such section")

// A program is the file that the interpreter is running.
type program struct {
	sections map[string][]byte
}

const maxPath = 4096

// BytecodeFile returns the name under which the interpreter opened its
// program, or "" for native code.
func (r *Runtime) BytecodeFile() string {
	if !r.bytecode {
		return ""
	}
	m := r.peek()
	var name core.Addr
	if r.multicore() {
		name = m.addr(m.global("caml_params"))
	} else {
		name = m.global("caml_exe_name")
	}
	path, _ := r.proc.CString(name, maxPath)
	return path
}

// BytecodeSection returns a section of the bytecode file, such as "DBUG".
func (r *Runtime) BytecodeSection(name string) ([]byte, error) {
	p, err := r.program.get(r.readProgram)
	if err != nil {
		return nil, err
	}
	section, ok := p.sections[name]
	if !ok {
		return nil, fmt.Errorf("%w: %s", ErrNoSection, name)
	}
	return section, nil
}

func (r *Runtime) readProgram() (*program, error) {
	if _, embedded := r.embeddedSections(); embedded || !r.bytecode {
		return &program{}, nil
	}
	path := r.BytecodeFile()
	if path == "" {
		return nil, errors.New("the interpreter had not loaded its program yet")
	}
	file, err := r.proc.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the bytecode program: %w", err)
	}
	sections, err := splitSections(file)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	if size, err := r.global("caml_code_size"); err == nil && size != 0 && int(size) != len(sections["CODE"]) {
		return nil, fmt.Errorf("%q is not the program that the process ran: it has been rebuilt since", path)
	}
	return &program{sections}, nil
}

// splitSections reads the table at the end of a bytecode file.
func splitSections(file []byte) (map[string][]byte, error) {
	const trailerSize, entrySize = 16, 8
	if len(file) < trailerSize || !bytes.HasPrefix(file[len(file)-12:], []byte("Caml1999X")) {
		return nil, errors.New("not an OCaml bytecode file")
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
func (r *Runtime) embeddedSections() ([]marshal.Value, bool) {
	m := r.peek()
	var table, size core.Addr
	if r.multicore() {
		params := m.global("caml_params")
		table, size = m.addr(params+8), m.addr(params+16)
	} else {
		table, size = m.global("caml_section_table"), m.global("caml_section_table_size")
	}
	if table == 0 {
		return nil, false
	}
	v := m.unmarshal(table, uint64(size))
	if v.Field(0).Field(0).Text() == "SYMB" && v.Field(1).Field(0).Text() == "CRCS" {
		return []marshal.Value{v.Field(0), v.Field(1)}, true // an array, from 5.2
	}
	return slices.Collect(v.List()), true
}

// marshalledSection decodes SYMB or CRCS.
func (r *Runtime) marshalledSection(name string) (marshal.Value, error) {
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

// bytecodeUnits reads SYMB, the map from names to slots of caml_global_data.
func (r *Runtime) bytecodeUnits() ([]Unit, error) {
	symbols, err := r.marshalledSection("SYMB")
	if err != nil {
		return nil, err
	}
	crcs, _ := r.marshalledSection("CRCS") // optional: without it digests are unknown
	interfaces := digests(crcs)
	globals, err := r.global("caml_global_data")
	if err != nil {
		return nil, err
	}
	unitTag := 2 // Ident.Global
	if r.AtLeast(5, 2) {
		unitTag = 0 // Symtable.Global.Glob_compunit
	}
	var units []Unit
	seen := map[marshal.Value]bool{}
	for todo := []marshal.Value{symbols.Field(1)}; len(todo) > 0; {
		node := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; !node.IsBlock() || seen[node] {
			continue
		}
		seen[node] = true
		todo = append(todo, node.Field(0), node.Field(3))
		if key := node.Field(1); key.Tag() == unitTag {
			u := Unit{Name: key.Field(0).Text(), slot: node.Field(2).Int()}
			u.Interface = interfaces[u.Name]
			if block := r.peek().addr(globals.Add(int64(u.slot) * wordSize)); block != 0 && !repr.Word(block).IsInt() {
				u.Block, u.Initialised = block, true
			}
			units = append(units, u)
		}
	}
	slices.SortFunc(units, func(a, b Unit) int { return cmp.Compare(a.slot, b.slot) })
	return units, nil
}
