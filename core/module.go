package core

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"sync"
)

// A Module is an ELF file loaded in the process: the executable, a shared
// library or the kernel's vDSO.
type Module struct {
	// Path is the file's path in the target.
	Path string
	// Bias turns an address in the file into one in the process.
	Bias Addr

	start, end Addr
	headers    elfHeaders
	image      []byte // the file; nil if it was not found

	elf     func() (*elf.File, error)
	dwarf   func() (*dwarf.Data, error)
	symbols func() *symbolTable
}

// newModule describes a file whose first byte is mapped at base.
func newModule(path string, base Addr, h elfHeaders) *Module {
	first, _ := h.segment(elf.PT_LOAD)
	m := &Module{Path: path, Bias: base - Addr(first.Vaddr-first.Off), start: base, end: base, headers: h}
	for prog := range h.segments(elf.PT_LOAD) {
		m.end = max(m.end, m.Bias+Addr(prog.Vaddr+prog.Memsz))
	}
	m.elf = sync.OnceValues(func() (*elf.File, error) { return elf.NewFile(bytes.NewReader(m.image)) })
	m.dwarf = sync.OnceValues(m.loadDWARF)
	m.symbols = sync.OnceValue(m.loadSymbols)
	return m
}

// ELF returns the module's file.
func (m *Module) ELF() (*elf.File, error) { return m.elf() }

// DWARF returns the module's debugging information. Add Bias to its addresses.
func (m *Module) DWARF() (*dwarf.Data, error) { return m.dwarf() }

func (m *Module) loadDWARF() (*dwarf.Data, error) {
	f, err := m.ELF()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.Path, err)
	}
	return f.DWARF()
}

// Section returns the contents of a section as they are in the file, and its
// address in the process, which is zero for a section that is not loaded.
func (m *Module) Section(name string) ([]byte, Addr, bool) {
	f, err := m.ELF()
	if err != nil {
		return nil, 0, false
	}
	s := f.Section(name)
	data, ok := sectionData(m.image, s)
	if !ok || s.Flags&elf.SHF_ALLOC == 0 {
		return data, 0, ok
	}
	return data, m.Bias + Addr(s.Addr), true
}

// sectionData returns the contents of s, a section of the file in image or nil.
func sectionData(image []byte, s *elf.Section) ([]byte, bool) {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil, false
	}
	if s.Flags&elf.SHF_COMPRESSED != 0 {
		data, err := s.Data()
		return data, err == nil
	}
	return slice(image, s.Offset, s.FileSize)
}

// permAt returns the permissions that the file asks for at a.
func (m *Module) permAt(a Addr) Perm {
	for prog := range m.headers.segments(elf.PT_LOAD) {
		if a < m.Bias+Addr(prog.Vaddr+prog.Memsz) {
			return Perm(prog.Flags) & (Read | Write | Exec)
		}
	}
	return Read
}

func (m *Module) loadSymbols() *symbolTable {
	f, err := m.ELF()
	if err != nil {
		return &symbolTable{}
	}
	if t := newSymbolTable(m, f, m.image, elf.SHT_SYMTAB); t.len() > 0 {
		return t
	}
	return newSymbolTable(m, f, m.image, elf.SHT_DYNSYM)
}
