package core

import (
	"bytes"
	"cmp"
	"debug/elf"
	"hash/maphash"
	"math/bits"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// scansBeforeIndex is about how many scans of a table cost as much as indexing
// it. A short command never pays for an index, and a long one pays twice at most.
const scansBeforeIndex = 16

// A symbolTable reads an ELF symbol table in place. Symbols are known by their
// index; symbol 0 is always undefined, and stands for none.
type symbolTable struct {
	module   *Module
	kind     elf.SectionType
	sections []*elf.Section
	entries  []byte
	names    []byte

	nameScans, addrScans atomic.Int64
	nameOnce, addrOnce   sync.Once
	seed                 maphash.Seed
	byName               []uint32 // open addressing
	byAddr               []placedSymbol
}

type placedSymbol struct {
	addr  uint64
	index uint32
}

// newSymbolTable returns the table of one type in an ELF file. It may be empty.
func newSymbolTable(m *Module, image []byte, kind elf.SectionType) *symbolTable {
	f, err := parseELF(image)
	if err != nil {
		return &symbolTable{}
	}
	t := &symbolTable{module: m, kind: kind, sections: f.Sections}
	if s := f.SectionByType(kind); s != nil && int(s.Link) < len(f.Sections) {
		t.entries, _ = sectionData(image, s)
		t.names, _ = sectionData(image, f.Sections[s.Link])
	}
	return t
}

func (t *symbolTable) len() int             { return len(t.entries) / elf.Sym64Size }
func (t *symbolTable) nameOff(i int) uint64 { return uint64(le.Uint32(t.entries[i*elf.Sym64Size:])) }
func (t *symbolTable) info(i int) byte      { return t.entries[i*elf.Sym64Size+4] }
func (t *symbolTable) section(i int) int    { return int(le.Uint16(t.entries[i*elf.Sym64Size+6:])) }
func (t *symbolTable) value(i int) uint64   { return le.Uint64(t.entries[i*elf.Sym64Size+8:]) }
func (t *symbolTable) size(i int) uint64    { return le.Uint64(t.entries[i*elf.Sym64Size+16:]) }

// name returns a symbol's name without its version.
func (t *symbolTable) name(i int) []byte {
	name := cString(clip(t.names, t.nameOff(i), uint64(len(t.names))))
	if n := bytes.IndexByte(name, '@'); n >= 0 {
		return name[:n]
	}
	return name
}

// defines reports whether entry i names code or data of the module.
func (t *symbolTable) defines(i int) bool {
	kind, section, off := elf.ST_TYPE(t.info(i)), t.section(i), t.nameOff(i)
	if i == 0 || off == 0 || off >= uint64(len(t.names)) || section == 0 || section >= len(t.sections) {
		return false
	}
	if kind == elf.STT_NOTYPE {
		return t.names[off] != '$' // arm64 marks code and data with $x and $d
	}
	return kind != elf.STT_SECTION && kind != elf.STT_FILE
}

// hasAddress reports whether entry i names a place in memory.
func (t *symbolTable) hasAddress(i int) bool {
	return t.defines(i) && elf.ST_TYPE(t.info(i)) != elf.STT_TLS
}

func (t *symbolTable) symbol(i int) Symbol {
	s := Symbol{Name: string(t.name(i)), Addr: t.module.Bias + Addr(t.value(i)), Size: t.size(i), Kind: Data, Module: t.module}
	switch kind := elf.ST_TYPE(t.info(i)); {
	case kind == elf.STT_TLS:
		s.Kind, s.Addr = TLS, Addr(t.value(i))
	case kind != elf.STT_OBJECT && t.sections[t.section(i)].Flags&elf.SHF_EXECINSTR != 0:
		s.Kind = Func
	}
	return s
}

// isNamed tests the cheapest thing first: it runs on every entry in a scan.
func (t *symbolTable) isNamed(i int, name string) bool {
	off := t.nameOff(i)
	end := off + uint64(len(name))
	return end < uint64(len(t.names)) && (t.names[end] == 0 || t.names[end] == '@') && string(t.names[off:end]) == name
}

// lookup returns the last symbol of a name: ELF puts globals after locals.
func (t *symbolTable) lookup(name string) (Symbol, bool) {
	if t.nameScans.Add(1) <= scansBeforeIndex {
		for i := t.len() - 1; i > 0; i-- {
			if t.isNamed(i, name) && t.defines(i) {
				return t.symbol(i), true
			}
		}
		return Symbol{}, false
	}
	t.nameOnce.Do(t.indexNames)
	if i := *t.nameSlot([]byte(name)); i != 0 {
		return t.symbol(int(i)), true
	}
	return Symbol{}, false
}

func (t *symbolTable) indexNames() {
	t.seed, t.byName = maphash.MakeSeed(), make([]uint32, 2<<bits.Len(uint(t.len())))
	for i := range t.len() {
		if t.defines(i) {
			*t.nameSlot(t.name(i)) = uint32(i)
		}
	}
}

// nameSlot returns the slot of byName that holds name, or the one that would.
func (t *symbolTable) nameSlot(name []byte) *uint32 {
	for h := maphash.Bytes(t.seed, name); ; h++ {
		slot := &t.byName[h&uint64(len(t.byName)-1)]
		if *slot == 0 || bytes.Equal(t.name(int(*slot)), name) {
			return slot
		}
	}
}

// at returns the symbol that covers an address of the file.
func (t *symbolTable) at(addr uint64) (Symbol, bool) {
	i := t.lastBefore(addr)
	if i == 0 {
		return Symbol{}, false
	}
	end := t.value(i) + t.size(i)
	if s := t.sections[t.section(i)]; t.size(i) == 0 {
		end = max(s.Addr+s.Size, t.value(i)+1)
	}
	if addr >= end {
		return Symbol{}, false
	}
	return t.symbol(i), true
}

// lastBefore returns the greatest symbol, by compare, at or before addr.
func (t *symbolTable) lastBefore(addr uint64) int {
	var best placedSymbol
	if t.addrScans.Add(1) <= scansBeforeIndex {
		for i := range t.len() {
			s := placedSymbol{t.value(i), uint32(i)}
			if best.addr <= s.addr && s.addr <= addr && t.hasAddress(i) && (best.index == 0 || t.compare(s, best) > 0) {
				best = s
			}
		}
		return int(best.index)
	}
	t.addrOnce.Do(t.indexAddresses)
	if n := sort.Search(len(t.byAddr), func(i int) bool { return t.byAddr[i].addr > addr }); n > 0 {
		best = t.byAddr[n-1]
	}
	return int(best.index)
}

func (t *symbolTable) indexAddresses() {
	t.byAddr = make([]placedSymbol, 0, t.len())
	for i := range t.len() {
		if t.hasAddress(i) {
			t.byAddr = append(t.byAddr, placedSymbol{t.value(i), uint32(i)})
		}
	}
	slices.SortFunc(t.byAddr, t.compare)
}

// compare orders symbols by address, and the aliases of one address by merit:
// last comes one with a size, that is exported, with the shortest name.
func (t *symbolTable) compare(a, b placedSymbol) int {
	if a.addr != b.addr {
		return cmp.Compare(a.addr, b.addr)
	}
	i, j := int(a.index), int(b.index)
	exported := func(i int) elf.SymBind { return min(elf.ST_BIND(t.info(i)), elf.STB_GLOBAL) }
	return cmp.Or(
		cmp.Compare(min(t.size(i), 1), min(t.size(j), 1)),
		cmp.Compare(exported(i), exported(j)),
		cmp.Compare(len(t.name(j)), len(t.name(i))),
		bytes.Compare(t.name(j), t.name(i)),
	)
}
