package core

import (
	"debug/elf"
	"slices"
)

// rebuildImage makes an ELF file for a module whose own is gone, if the target
// holds all its segments. It has what the dynamic linker and exception handling
// need at run time, which is what stripping leaves: exported symbols and
// call-frame information.
func (p *Process) rebuildImage(m *Module) bool {
	image := p.loadedBytes(m)
	if len(image) < pageSize {
		return false
	}
	r := rebuilder{m: m, image: image, sections: []section{{}}}
	for prog := range m.headers.segments(elf.PT_LOAD) {
		r.addSegment(prog)
	}
	r.addSymbols(p.dynamic(m))
	r.addFrames()
	m.image, m.whole, m.derived = buildImage(m.headers.Header64, image, r.sections), true, true
	return true
}

// loadedBytes lays a module's segments out as in its file, or returns nil.
func (p *Process) loadedBytes(m *Module) []byte {
	var image []byte
	for prog := range m.headers.segments(elf.PT_LOAD) {
		const maxPadding = 4 << 20
		data, err := p.Bytes(m.Bias+Addr(prog.Vaddr), int(prog.Filesz))
		if err != nil || prog.Off-uint64(len(image)) > maxPadding {
			return nil
		}
		image = append(append(image, make([]byte, int(prog.Off)-len(image))...), data...)
	}
	return image
}

// A rebuilder recovers sections from program headers.
type rebuilder struct {
	m        *Module
	image    []byte
	sections []section // the null one, one for each segment, then the rest
	loads    []elf.Prog64
}

func (r *rebuilder) addSegment(prog elf.Prog64) {
	s := elf.SectionHeader{Name: ".rodata", Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Addr: prog.Vaddr, Offset: prog.Off, FileSize: prog.Filesz}
	switch {
	case permOf(prog)&Exec != 0:
		s.Name, s.Flags = ".text", s.Flags|elf.SHF_EXECINSTR
	case permOf(prog)&Write != 0:
		s.Name, s.Flags = ".data", s.Flags|elf.SHF_WRITE
	}
	r.sections, r.loads = append(r.sections, section{SectionHeader: s}), append(r.loads, prog)
}

// segmentOf returns the index in loads of the segment that holds addr, or -1.
func (r *rebuilder) segmentOf(addr uint64) int {
	return slices.IndexFunc(r.loads, func(prog elf.Prog64) bool { return addr-prog.Vaddr <= prog.Memsz })
}

// from returns the offset of addr, and the bytes from there to its segment's end.
func (r *rebuilder) from(addr uint64) (uint64, []byte) {
	i := r.segmentOf(addr)
	if i < 0 || addr == 0 {
		return 0, nil
	}
	prog := r.loads[i]
	return prog.Off + addr - prog.Vaddr, clip(clip(r.image, prog.Off, prog.Filesz), addr-prog.Vaddr, prog.Filesz)
}

// add appends a section, and returns its contents.
func (r *rebuilder) add(name string, kind elf.SectionType, addr, size uint64, link int) []byte {
	off, data := r.from(addr)
	data = clip(data, 0, size)
	r.sections = append(r.sections, section{SectionHeader: elf.SectionHeader{
		Name: name, Type: kind, Flags: elf.SHF_ALLOC, Addr: addr, Offset: off, FileSize: uint64(len(data)), Link: uint32(link),
	}})
	return data
}

func (r *rebuilder) addSymbols(tags map[elf.DynTag]uint64) {
	addr := func(tag elf.DynTag) uint64 {
		if a := Addr(tags[tag]); a >= r.m.start { // glibc relocates these entries, and musl does not
			return uint64(a - r.m.Bias)
		}
		return tags[tag]
	}
	_, hash := r.from(addr(elf.DT_HASH))
	_, gnuHash := r.from(addr(elf.DT_GNU_HASH))
	count := max(wordAt(hash, 0)>>32, gnuHashCount(gnuHash))
	r.add(".rela.dyn", elf.SHT_RELA, addr(elf.DT_RELA), tags[elf.DT_RELASZ], 0)
	r.add(".rela.plt", elf.SHT_RELA, addr(elf.DT_JMPREL), tags[elf.DT_PLTRELSZ], 0)
	r.add(".dynstr", elf.SHT_STRTAB, addr(elf.DT_STRTAB), tags[elf.DT_STRSZ], 0)
	symbols := r.add(".dynsym", elf.SHT_DYNSYM, addr(elf.DT_SYMTAB), count*elf.Sym64Size, len(r.sections)-1)
	for ; len(symbols) >= elf.Sym64Size; symbols = symbols[elf.Sym64Size:] {
		if n := elf.SectionIndex(le.Uint16(symbols[6:])); n != elf.SHN_UNDEF && n < elf.SHN_LORESERVE {
			le.PutUint16(symbols[6:], uint16(r.segmentOf(wordAt(symbols, 8))+1))
		}
	}
}

// gnuHashCount returns the number of symbols that a DT_GNU_HASH table covers:
// up to the end of the chain that starts last.
func gnuHashCount(table []byte) uint64 {
	if len(table) < 16 {
		return 0
	}
	size, first := 4*uint64(le.Uint32(table)), uint64(le.Uint32(table[4:]))
	off := 16 + 8*uint64(le.Uint32(table[8:]))
	var last uint64
	for buckets := clip(table, off, size); len(buckets) >= 4; buckets = buckets[4:] {
		last = max(last, uint64(le.Uint32(buckets)))
	}
	if last < first {
		return first
	}
	for chain := clip(table, off+size+4*(last-first), uint64(len(table))); len(chain) >= 4 && chain[0]&1 == 0; chain = chain[4:] {
		last++
	}
	return last + 1
}

func (r *rebuilder) addFrames() {
	const pcRelative32 = 0x1b // how every linker points at .eh_frame
	prog, _ := r.m.headers.segment(elf.PT_GNU_EH_FRAME)
	header := r.add(".eh_frame_hdr", elf.SHT_PROGBITS, prog.Vaddr, prog.Filesz, 0)
	if len(header) < 8 || header[1] != pcRelative32 {
		return
	}
	addr := prog.Vaddr + 4 + uint64(int32(le.Uint32(header[4:])))
	_, frames := r.from(addr)
	var size uint64
	for size+4 <= uint64(len(frames)) && le.Uint32(frames[size:]) != 0 {
		size += 4 + uint64(le.Uint32(frames[size:]))
	}
	r.add(".eh_frame", elf.SHT_PROGBITS, addr, size, 0)
}
