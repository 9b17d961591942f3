package elfimage

import (
	"debug/elf"
	"encoding/binary"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

// A section belongs to an ELF file that is being built.
type section struct {
	elf.SectionHeader
	data []byte
}

// Encode appends a fixed-size ELF structure to b.
func Encode[T elf.Header64 | elf.Prog64 | elf.Section64 | elf.Sym64](b []byte, v T) []byte {
	b, _ = binary.Append(b, le, v) // it fails only for other types
	return b
}

// buildImage returns an ELF file made of prefix, which starts with the headers,
// and of sections. Those with data go after the prefix; the others lie in it.
func buildImage(h elf.Header64, prefix []byte, sections []section) []byte {
	room := len(prefix)
	for _, s := range sections {
		room += len(s.data) + len(s.Name) + 2*SectionSize
	}
	image := append(make([]byte, 0, room), prefix...)
	names := []byte("\x00.shstrtab\x00")
	var table []byte
	add := func(data []byte) uint64 {
		off := raw.AlignUp(uint64(len(image)), 8)
		image = append(append(image, make([]byte, int(off)-len(image))...), data...)
		return off
	}
	for _, s := range sections {
		if s.data != nil {
			s.Offset, s.FileSize = add(s.data), uint64(len(s.data))
		}
		table = Encode(table, elf.Section64{
			Name: uint32(len(names)), Type: uint32(s.Type), Flags: uint64(s.Flags), Addr: s.Addr,
			Off: s.Offset, Size: s.FileSize, Link: s.Link, Info: s.Info, Addralign: s.Addralign, Entsize: s.Entsize,
		})
		names = append(append(names, s.Name...), 0)
	}
	table = Encode(table, elf.Section64{Name: 1, Type: uint32(elf.SHT_STRTAB), Off: add(names), Size: uint64(len(names))})
	h.Shoff, h.Shentsize = add(table), SectionSize
	h.Shnum, h.Shstrndx = uint16(len(sections)+1), uint16(len(sections))
	copy(image, Encode(nil, h))
	return image
}

// Reduce returns a copy of an ELF file with its first n bytes, and beyond
// them only the sections that keep accepts. The others stay in the table,
// without contents, because symbols refer to sections by number.
func Reduce(image []byte, n uint64, keep func(*elf.Section) bool) []byte {
	h, herr := ParseHeaders(image)
	f, err := Parse(image)
	if herr != nil || err != nil || len(f.Sections) == 0 {
		return image
	}
	prefix := raw.Clip(image, 0, max(n, machine.PageSize, h.Phoff+uint64(len(h.Progs))*ProgSize))
	sections := make([]section, len(f.Sections))
	for i, s := range f.Sections {
		sections[i].SectionHeader = s.SectionHeader
		if _, inPrefix := raw.Slice(prefix, s.Offset, s.FileSize); inPrefix || s.Type == elf.SHT_NOBITS {
			continue
		}
		if data, ok := raw.Slice(image, s.Offset, s.FileSize); ok && keep(s) {
			sections[i].data = data
		} else {
			sections[i].Type, sections[i].Flags = elf.SHT_NOBITS, s.Flags&^elf.SHF_COMPRESSED
		}
	}
	return buildImage(h.Header64, prefix, sections)
}
