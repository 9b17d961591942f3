package core

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

// A Module is an ELF file loaded in the process: the executable, a shared
// library or the kernel's vDSO.
type Module struct {
	// Path is the file's path in the target.
	Path string
	// Bias turns an address in the file into one in the process.
	Bias Addr

	start, end Addr
	headers    elfimage.Headers
	image      []byte // an ELF file; nil if none was found
	// whole says that image has the segments, at their offsets in the file.
	whole bool
	// derived says that image was made from the file or from memory, and so
	// cannot stand for the first contents of the writable segments.
	derived bool
	// lost says why there is no image, as in "is missing".
	lost string

	elf         func() (*elf.File, error)
	dwarf       func() (*dwarf.Data, error)
	debug       func() []byte // the separate debug file, or nil
	fileSymbols func() *elfimage.SymbolTable
	// extended replaces fileSymbols once AddSymbols was called.
	extended atomic.Pointer[elfimage.SymbolTable]
}

// newModule describes a file whose first byte is mapped at base.
func newModule(path string, base Addr, h elfimage.Headers) *Module {
	first, _ := h.Segment(elf.PT_LOAD)
	m := &Module{Path: path, Bias: base - Addr(first.Vaddr-first.Off), start: base, end: base, headers: h}
	for prog := range h.Segments(elf.PT_LOAD) {
		m.end = max(m.end, m.Bias+Addr(prog.Vaddr+prog.Memsz))
	}
	m.elf = sync.OnceValues(m.loadELF)
	m.debug = func() []byte { return nil }
	m.dwarf = sync.OnceValues(m.loadDWARF)
	m.fileSymbols = sync.OnceValue(m.loadSymbols)
	return m
}

// IsPlatform reports whether m is the C library or one of its kin, such as libm or the dynamic linker.
func (m *Module) IsPlatform() bool {
	name, _, isLibrary := strings.Cut(filepath.Base(m.Path), ".so")
	stem := strings.TrimRight(name, "-.0123456789") // glibc had its version there until 2.34
	stems := []string{"ld", "libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++"}
	prefixes := []string{"ld-linux", "ld-musl-", "libc.musl-"} // the architecture follows
	return isLibrary && (slices.Contains(stems, stem) || slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) }))
}

// ELF returns the module's file.
func (m *Module) ELF() (*elf.File, error) { return m.elf() }

func (m *Module) loadELF() (*elf.File, error) {
	if m.image == nil {
		return nil, fmt.Errorf("%s %s", m.Path, m.lost)
	}
	f, err := elfimage.Parse(m.image)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.Path, err)
	}
	return f, nil
}

// DWARF returns the module's debugging information, from its file or from a
// separate debug file. Add Bias to its addresses.
func (m *Module) DWARF() (*dwarf.Data, error) { return m.dwarf() }

func (m *Module) loadDWARF() (*dwarf.Data, error) {
	f, err := m.ELF()
	if err != nil {
		return nil, err
	}
	if !hasDWARF(f) {
		f, err = elfimage.Parse(m.debug())
	}
	if err != nil || !hasDWARF(f) {
		return nil, fmt.Errorf("%s has no debugging information", m.Path)
	}
	// A snapshot empties the sections that it does not carry, and debug/elf fails on those.
	present := *f
	present.Sections = slices.Clone(f.Sections)
	for i, s := range present.Sections {
		if s.Type == elf.SHT_NOBITS {
			present.Sections[i] = new(elf.Section)
		}
	}
	return present.DWARF()
}

func hasDWARF(f *elf.File) bool {
	return slices.ContainsFunc(f.Sections, func(s *elf.Section) bool {
		return s.Type != elf.SHT_NOBITS && (s.Name == ".debug_info" || s.Name == ".zdebug_info")
	})
}

// Section returns the contents of a section as they are in the file, and its
// address in the process, which is zero for a section that is not loaded.
func (m *Module) Section(name string) ([]byte, Addr, bool) {
	f, err := m.ELF()
	if err != nil {
		return nil, 0, false
	}
	s := f.Section(name)
	data, ok := elfimage.SectionData(m.image, s)
	if !ok || s.Flags&elf.SHF_ALLOC == 0 {
		return data, 0, ok
	}
	return data, m.Bias + Addr(s.Addr), true
}

// mappings returns the mappings of its file that loading m makes.
func (m *Module) mappings() []Mapping {
	var mappings []Mapping
	for prog := range m.headers.Segments(elf.PT_LOAD) {
		slack := prog.Vaddr % machine.PageSize
		mappings = append(mappings, Mapping{
			Start:  m.Bias + Addr(prog.Vaddr-slack),
			End:    m.Bias + Addr(raw.AlignUp(prog.Vaddr+prog.Filesz, machine.PageSize)),
			Perm:   elfimage.PermOf(prog),
			File:   m.Path,
			Offset: prog.Off - slack,
		})
	}
	return mappings
}

// permAt returns the permissions that the file asks for at a.
func (m *Module) permAt(a Addr) Perm {
	for _, mapping := range slices.Backward(m.mappings()) {
		if mapping.Contains(a) {
			return mapping.Perm
		}
	}
	return 0
}

// original returns what the module's file has for one of its mappings.
func (m *Module) original(mapping Mapping) []byte {
	if m == nil || !m.whole || mapping.File != m.Path || m.derived && m.permAt(mapping.Start)&Write != 0 {
		return nil
	}
	return raw.Clip(m.image, mapping.Offset, mapping.Size())
}

func (m *Module) symbols() *elfimage.SymbolTable {
	if t := m.extended.Load(); t != nil {
		return t
	}
	return m.fileSymbols()
}

// loadSymbols takes the fullest table that there is.
func (m *Module) loadSymbols() *elfimage.SymbolTable {
	if t := elfimage.NewSymbolTable(m.image, elf.SHT_SYMTAB); t.Len() > 0 {
		return t
	}
	if t := elfimage.NewSymbolTable(m.debug(), elf.SHT_SYMTAB); t.Len() > 0 {
		return t
	}
	return elfimage.NewSymbolTable(m.image, elf.SHT_DYNSYM)
}
