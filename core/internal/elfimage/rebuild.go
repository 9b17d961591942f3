package elfimage

import (
	"debug/elf"
	"slices"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

// A Reader returns the n bytes at an address of a process.
type Reader func(a machine.Addr, n int) ([]byte, error)

// Rebuild makes an ELF file for a loaded module whose own is gone, or returns nil
// if the process lacks any of its segments. It has what the dynamic linker and
// exception handling need at run time, which is what stripping leaves: exported
// symbols and call-frame information.
func Rebuild(h *Headers, bias machine.Addr, read Reader) []byte {
	image := loadedBytes(h, bias, read)
	if len(image) < machine.PageSize {
		return nil
	}
	r := rebuilder{headers: h, bias: bias, image: image, sections: []section{{}}}
	for prog := range h.Segments(elf.PT_LOAD) {
		r.addSegment(prog)
	}
	r.addSymbols(h.Dynamic(bias, read))
	r.addFrames()
	return buildImage(h.Header64, image, r.sections)
}

// Dynamic returns a module's dynamic section as it is in memory.
func (h *Headers) Dynamic(bias machine.Addr, read Reader) map[elf.DynTag]uint64 {
	prog, _ := h.Segment(elf.PT_DYNAMIC)
	data, _ := read(bias+machine.Addr(prog.Vaddr), int(min(prog.Filesz, 1<<16)))
	tags := map[elf.DynTag]uint64{}
	for ; raw.WordAt(data, 0) != 0; data = raw.Clip(data, 16, uint64(len(data))) {
		tags[elf.DynTag(raw.WordAt(data, 0))] = raw.WordAt(data, 8)
	}
	return tags
}

// loadedBytes lays a module's segments out as in its file, or returns nil.
func loadedBytes(h *Headers, bias machine.Addr, read Reader) []byte {
	var image []byte
	for prog := range h.Segments(elf.PT_LOAD) {
		const maxPadding = 4 << 20
		data, err := read(bias+machine.Addr(prog.Vaddr), int(prog.Filesz))
		if err != nil || prog.Off-uint64(len(image)) > maxPadding {
			return nil
		}
		image = append(append(image, make([]byte, int(prog.Off)-len(image))...), data...)
	}
	return image
}

// A rebuilder recovers sections from program headers.
type rebuilder struct {
	headers  *Headers
	bias     machine.Addr
	image    []byte
	sections []section // the null one, one for each segment, then the rest
	loads    []elf.Prog64
}

func (r *rebuilder) addSegment(prog elf.Prog64) {
	s := elf.SectionHeader{Name: ".rodata", Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Addr: prog.Vaddr, Offset: prog.Off, FileSize: prog.Filesz}
	switch {
	case PermOf(prog)&machine.Exec != 0:
		s.Name, s.Flags = ".text", s.Flags|elf.SHF_EXECINSTR
	case PermOf(prog)&machine.Write != 0:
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
	return prog.Off + addr - prog.Vaddr, raw.Clip(raw.Clip(r.image, prog.Off, prog.Filesz), addr-prog.Vaddr, prog.Filesz)
}

// add appends a section, and returns its contents.
func (r *rebuilder) add(name string, kind elf.SectionType, addr, size uint64, link int) []byte {
	off, data := r.from(addr)
	data = raw.Clip(data, 0, size)
	r.sections = append(r.sections, section{SectionHeader: elf.SectionHeader{
		Name: name, Type: kind, Flags: elf.SHF_ALLOC, Addr: addr, Offset: off, FileSize: uint64(len(data)), Link: uint32(link),
	}})
	return data
}

func (r *rebuilder) addSymbols(tags map[elf.DynTag]uint64) {
	addr := func(tag elf.DynTag) uint64 {
		if a := machine.Addr(tags[tag]); a >= r.bias+machine.Addr(r.loads[0].Vaddr-r.loads[0].Off) { // glibc relocates these entries, and musl does not
			return uint64(a - r.bias)
		}
		return tags[tag]
	}
	_, hash := r.from(addr(elf.DT_HASH))
	_, gnuHash := r.from(addr(elf.DT_GNU_HASH))
	count := max(raw.WordAt(hash, 0)>>32, gnuHashCount(gnuHash))
	r.add(".rela.dyn", elf.SHT_RELA, addr(elf.DT_RELA), tags[elf.DT_RELASZ], 0)
	r.add(".rela.plt", elf.SHT_RELA, addr(elf.DT_JMPREL), tags[elf.DT_PLTRELSZ], 0)
	r.add(".dynstr", elf.SHT_STRTAB, addr(elf.DT_STRTAB), tags[elf.DT_STRSZ], 0)
	symbols := r.add(".dynsym", elf.SHT_DYNSYM, addr(elf.DT_SYMTAB), count*elf.Sym64Size, len(r.sections)-1)
	for ; len(symbols) >= elf.Sym64Size; symbols = symbols[elf.Sym64Size:] {
		if n := elf.SectionIndex(le.Uint16(symbols[6:])); n != elf.SHN_UNDEF && n < elf.SHN_LORESERVE {
			le.PutUint16(symbols[6:], uint16(r.segmentOf(raw.WordAt(symbols, 8))+1))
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
	for buckets := raw.Clip(table, off, size); len(buckets) >= 4; buckets = buckets[4:] {
		last = max(last, uint64(le.Uint32(buckets)))
	}
	if last < first {
		return first
	}
	for chain := raw.Clip(table, off+size+4*(last-first), uint64(len(table))); len(chain) >= 4 && chain[0]&1 == 0; chain = chain[4:] {
		last++
	}
	return last + 1
}

func (r *rebuilder) addFrames() {
	const pcRelative32 = 0x1b // how every linker points at .eh_frame
	prog, _ := r.headers.Segment(elf.PT_GNU_EH_FRAME)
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
