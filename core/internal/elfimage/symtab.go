package elfimage

import (
	"bytes"
	"cmp"
	"debug/elf"
	"hash/maphash"
	"iter"
	"math/bits"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/camlscope/camlscope/internal/raw"
)

// scansBeforeIndex is about how many scans of a table cost as much as indexing
// it. A short command never pays for an index, and a long one pays twice at most.
const scansBeforeIndex = 16

// A SymbolTable reads an ELF symbol table in place. Symbols are known by their
// index; symbol 0 is always undefined, and stands for none.
type SymbolTable struct {
	Kind     elf.SectionType
	sections []*elf.Section
	entries  []byte
	names    []byte

	nameScans, addrScans atomic.Int64
	nameOnce, addrOnce   sync.Once
	seed                 maphash.Seed
	byName               []uint32 // open addressing
	byAddr               []addrEntry
}

// A Symbol is a name that a file defines.
type Symbol struct {
	Name        string
	Value, Size uint64
	// Type is STT_FUNC, STT_OBJECT or STT_TLS. A label takes it from its section.
	Type elf.SymType
}

type addrEntry struct {
	addr  uint64
	index uint32
}

// NewSymbolTable returns the table of one type in an ELF file. It may be empty.
func NewSymbolTable(image []byte, kind elf.SectionType) *SymbolTable {
	f, err := Parse(image)
	if err != nil {
		return &SymbolTable{}
	}
	t := &SymbolTable{Kind: kind, sections: f.Sections}
	if s := f.SectionByType(kind); s != nil && int(s.Link) < len(f.Sections) {
		t.entries, _ = SectionData(image, s)
		t.names, _ = SectionData(image, f.Sections[s.Link])
	}
	return t
}

// Index makes the indexes now, which look-ups otherwise put off.
func (t *SymbolTable) Index() {
	t.nameScans.Store(scansBeforeIndex)
	t.addrScans.Store(scansBeforeIndex)
	t.nameOnce.Do(t.indexNames)
	t.addrOnce.Do(t.indexAddresses)
}

// Len returns the number of entries, some of which define nothing.
func (t *SymbolTable) Len() int { return len(t.entries) / elf.Sym64Size }

func (t *SymbolTable) nameOff(i int) uint64 { return uint64(le.Uint32(t.entries[i*elf.Sym64Size:])) }
func (t *SymbolTable) info(i int) byte      { return t.entries[i*elf.Sym64Size+4] }
func (t *SymbolTable) section(i int) int    { return int(le.Uint16(t.entries[i*elf.Sym64Size+6:])) }
func (t *SymbolTable) value(i int) uint64   { return le.Uint64(t.entries[i*elf.Sym64Size+8:]) }
func (t *SymbolTable) size(i int) uint64    { return le.Uint64(t.entries[i*elf.Sym64Size+16:]) }

// name returns a symbol's name without its version.
func (t *SymbolTable) name(i int) []byte {
	name := raw.CString(raw.Clip(t.names, t.nameOff(i), uint64(len(t.names))))
	if n := bytes.IndexByte(name, '@'); n >= 0 {
		return name[:n]
	}
	return name
}

// defines reports whether entry i names code or data of the module.
func (t *SymbolTable) defines(i int) bool {
	kind, section, off := elf.ST_TYPE(t.info(i)), t.section(i), t.nameOff(i)
	if i == 0 || off == 0 || off >= uint64(len(t.names)) || section == 0 || section >= len(t.sections) {
		return false
	}
	if kind == elf.STT_NOTYPE {
		return t.names[off] != '$' // arm64 marks code and data with $x and $d
	}
	return kind != elf.STT_SECTION && kind != elf.STT_FILE
}

// hasAddress reports whether entry i has an address in memory.
func (t *SymbolTable) hasAddress(i int) bool {
	return t.defines(i) && elf.ST_TYPE(t.info(i)) != elf.STT_TLS
}

func (t *SymbolTable) symbol(i int) Symbol {
	s := Symbol{Name: string(t.name(i)), Value: t.value(i), Size: t.size(i), Type: elf.STT_OBJECT}
	switch kind := elf.ST_TYPE(t.info(i)); {
	case kind == elf.STT_TLS:
		s.Type = kind
	case kind != elf.STT_OBJECT && t.sections[t.section(i)].Flags&elf.SHF_EXECINSTR != 0:
		s.Type = elf.STT_FUNC
	}
	return s
}

// isNamed tests the cheapest thing first: it runs on every entry in a scan.
func (t *SymbolTable) isNamed(i int, name string) bool {
	off := t.nameOff(i)
	end := off + uint64(len(name))
	return end < uint64(len(t.names)) && (t.names[end] == 0 || t.names[end] == '@') && string(t.names[off:end]) == name
}

// Lookup returns the last symbol of a name: ELF puts globals after locals.
func (t *SymbolTable) Lookup(name string) (Symbol, bool) {
	if t.nameScans.Add(1) <= scansBeforeIndex {
		for i := t.Len() - 1; i > 0; i-- {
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

func (t *SymbolTable) indexNames() {
	t.seed, t.byName = maphash.MakeSeed(), make([]uint32, 2<<bits.Len(uint(t.Len())))
	for i := range t.Len() {
		if t.defines(i) {
			*t.nameSlot(t.name(i)) = uint32(i)
		}
	}
}

// nameSlot returns the slot of byName that holds name, or the one that would.
func (t *SymbolTable) nameSlot(name []byte) *uint32 {
	for h := maphash.Bytes(t.seed, name); ; h++ {
		slot := &t.byName[h&uint64(len(t.byName)-1)]
		if *slot == 0 || bytes.Equal(t.name(int(*slot)), name) {
			return slot
		}
	}
}

// At returns the symbol that covers an address of the file.
func (t *SymbolTable) At(addr uint64) (Symbol, bool) {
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
func (t *SymbolTable) lastBefore(addr uint64) int {
	var best addrEntry
	if t.addrScans.Add(1) <= scansBeforeIndex {
		for i := range t.Len() {
			s := addrEntry{t.value(i), uint32(i)}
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

func (t *SymbolTable) indexAddresses() {
	t.byAddr = make([]addrEntry, 0, t.Len())
	for i := range t.Len() {
		if t.hasAddress(i) {
			t.byAddr = append(t.byAddr, addrEntry{t.value(i), uint32(i)})
		}
	}
	slices.SortFunc(t.byAddr, t.compare)
}

// compare orders symbols by address, and the aliases of one address by merit:
// last comes one with a size, that is exported, with the shortest name.
func (t *SymbolTable) compare(a, b addrEntry) int {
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

// All yields the symbols that the table defines, in order.
func (t *SymbolTable) All() iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		for i := range t.Len() {
			if t.defines(i) && !yield(t.symbol(i)) {
				return
			}
		}
	}
}

// With returns a table that also defines symbols. They win over the file's own.
func (t *SymbolTable) With(symbols []Symbol) *SymbolTable {
	// A file may have no sections. The last one here stands in for them.
	sections := slices.Concat(t.sections, []*elf.Section{{}, {SectionHeader: elf.SectionHeader{Flags: elf.SHF_EXECINSTR}}})
	entries := slices.Clone(t.entries[:t.Len()*elf.Sym64Size])
	if len(entries) == 0 {
		entries = make([]byte, elf.Sym64Size)
	}
	names := slices.Concat(t.names, []byte{0})
	for _, s := range symbols {
		section := slices.IndexFunc(t.sections, func(in *elf.Section) bool {
			return in.Flags&elf.SHF_ALLOC != 0 && in.Flags&elf.SHF_TLS == 0 && s.Value-in.Addr < in.Size
		})
		if section <= 0 {
			section = len(sections) - 1
		}
		entries = Encode(entries, elf.Sym64{
			Name: uint32(len(names)), Info: elf.ST_INFO(elf.STB_GLOBAL, s.Type), Shndx: uint16(section), Value: s.Value, Size: s.Size,
		})
		names = append(append(names, s.Name...), 0)
	}
	return &SymbolTable{Kind: t.Kind, sections: sections, entries: entries, names: names}
}
