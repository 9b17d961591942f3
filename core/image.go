package core

import (
	"debug/elf"
	"encoding/binary"
	"slices"
)

// A section is one of an ELF file in the making.
type section struct {
	elf.SectionHeader
	data []byte
}

// encode appends a fixed-size ELF structure to b.
func encode[T elf.Header64 | elf.Prog64 | elf.Section64](b []byte, v T) []byte {
	b, _ = binary.Append(b, le, v) // it fails only for other types
	return b
}

// buildImage returns an ELF file made of prefix, which starts with the headers,
// and of sections. Those with data go after the prefix; the others lie in it.
func buildImage(h elf.Header64, prefix []byte, sections []section) []byte {
	image := slices.Clone(prefix)
	names := []byte("\x00.shstrtab\x00")
	var table []byte
	place := func(data []byte) uint64 {
		off := alignUp(uint64(len(image)), 8)
		image = append(append(image, make([]byte, int(off)-len(image))...), data...)
		return off
	}
	for _, s := range sections {
		if s.data != nil {
			s.Offset, s.FileSize = place(s.data), uint64(len(s.data))
		}
		table = encode(table, elf.Section64{
			Name: uint32(len(names)), Type: uint32(s.Type), Flags: uint64(s.Flags), Addr: s.Addr,
			Off: s.Offset, Size: s.FileSize, Link: s.Link, Info: s.Info, Addralign: s.Addralign, Entsize: s.Entsize,
		})
		names = append(append(names, s.Name...), 0)
	}
	table = encode(table, elf.Section64{Name: 1, Type: uint32(elf.SHT_STRTAB), Off: place(names), Size: uint64(len(names))})
	h.Shoff, h.Shentsize = place(table), sectionSize
	h.Shnum, h.Shstrndx = uint16(len(sections)+1), uint16(len(sections))
	copy(image, encode(nil, h))
	return image
}

// reduceImage returns a copy of an ELF file with its first n bytes, and beyond
// them only the sections that keep accepts. The others stay in the table,
// without contents, because symbols refer to sections by number.
func reduceImage(image []byte, n uint64, keep func(*elf.Section) bool) []byte {
	h, herr := parseHeaders(image)
	f, err := parseELF(image)
	if herr != nil || err != nil || len(f.Sections) == 0 {
		return image
	}
	prefix := clip(image, 0, max(n, pageSize, h.Phoff+uint64(len(h.progs))*progSize))
	sections := make([]section, len(f.Sections))
	for i, s := range f.Sections {
		sections[i].SectionHeader = s.SectionHeader
		if _, inPrefix := slice(prefix, s.Offset, s.FileSize); inPrefix || s.Type == elf.SHT_NOBITS {
			continue
		}
		if data, ok := slice(image, s.Offset, s.FileSize); ok && keep(s) {
			sections[i].data = data
		} else {
			sections[i].Type, sections[i].Flags = elf.SHT_NOBITS, s.Flags&^elf.SHF_COMPRESSED
		}
	}
	return buildImage(h.Header64, prefix, sections)
}
