// Package elfimage reads ELF files and their symbols in place, and builds reduced
// or recovered copies of them.
package elfimage

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

var le = binary.LittleEndian

// debug/elf wants a whole file. These functions also read the start of one,
// which is all that a truncated core has, or that a core has of a library.

// Sizes of ELF structures.
const (
	HeaderSize  = 64
	ProgSize    = 56
	SectionSize = 64
	// ManyProgs in e_phnum says that the count is in the first section header.
	ManyProgs = 0xffff
)

var errNotELF = errors.New("not an ELF file")

// Headers are the file header and the program headers of an ELF file.
type Headers struct {
	elf.Header64
	Arch  machine.Arch
	Progs []elf.Prog64
}

// ParseHeaders reads the headers at the start of data.
func ParseHeaders(data []byte) (Headers, error) {
	var h Headers
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return h, errNotELF
	}
	if _, err := binary.Decode(data, le, &h.Header64); err != nil {
		return h, fmt.Errorf("truncated within its ELF header, at %d bytes", len(data))
	}
	var err error
	h.Arch, err = archOf(h.Header64)
	if err != nil {
		return h, err
	}
	count := uint64(h.Phnum)
	if first, ok := raw.Slice(data, h.Shoff, SectionSize); count == ManyProgs && ok {
		count = uint64(le.Uint32(first[44:]))
	}
	table, ok := raw.Slice(data, h.Phoff, count*ProgSize)
	if !ok {
		return h, fmt.Errorf("truncated within its program headers: expected at least %d bytes, found %d", h.Phoff+count*ProgSize, len(data))
	}
	h.Progs = make([]elf.Prog64, count)
	_, err = binary.Decode(table, le, h.Progs)
	return h, err
}

func archOf(h elf.Header64) (machine.Arch, error) {
	cpu, kind := elf.Machine(h.Machine), ""
	switch {
	case elf.Data(h.Ident[elf.EI_DATA]) == elf.ELFDATA2MSB:
		cpu, kind = cpu<<8|cpu>>8, "big-endian "
	case elf.Class(h.Ident[elf.EI_CLASS]) != elf.ELFCLASS64:
		kind = "32-bit "
	case cpu == elf.EM_X86_64:
		return machine.AMD64, nil
	case cpu == elf.EM_AARCH64:
		return machine.ARM64, nil
	}
	name := strings.ToLower(strings.TrimPrefix(cpu.String(), "EM_"))
	return 0, fmt.Errorf("made for another architecture (%s%s); only amd64 and arm64 are supported", kind, name)
}

// Size returns the least size of a file that holds all the segments.
func (h *Headers) Size() (size uint64) {
	for _, prog := range h.Progs {
		if prog.Filesz > 0 {
			size = max(size, prog.Off+prog.Filesz)
		}
	}
	return size
}

// Segments yields the program headers of one type.
func (h *Headers) Segments(t elf.ProgType) iter.Seq[elf.Prog64] {
	return func(yield func(elf.Prog64) bool) {
		for _, prog := range h.Progs {
			if elf.ProgType(prog.Type) == t && !yield(prog) {
				return
			}
		}
	}
}

// Segment returns the first program header of a type.
func (h *Headers) Segment(t elf.ProgType) (elf.Prog64, bool) {
	for prog := range h.Segments(t) {
		return prog, true
	}
	return elf.Prog64{}, false
}

// A Note is an entry of a PT_NOTE segment.
type Note struct {
	Name string
	Kind elf.NType
	Desc []byte
}

// Notes yields the notes of the file in data, as far as they are intact.
func (h *Headers) Notes(data []byte) iter.Seq[Note] {
	return func(yield func(Note) bool) {
		for prog := range h.Segments(elf.PT_NOTE) {
			for rest := raw.Clip(data, prog.Off, prog.Filesz); len(rest) >= 12; {
				nameSize, descSize := uint64(le.Uint32(rest)), uint64(le.Uint32(rest[4:]))
				descOff := 12 + raw.AlignUp(nameSize, 4)
				desc, ok := raw.Slice(rest, descOff, descSize)
				if !ok {
					break
				}
				name := raw.CString(raw.Clip(rest, 12, nameSize))
				if !yield(Note{Name: string(name), Kind: elf.NType(le.Uint32(rest[8:])), Desc: desc}) {
					return
				}
				rest = raw.Clip(rest, descOff+raw.AlignUp(descSize, 4), uint64(len(rest)))
			}
		}
	}
}

// BuildID returns the GNU build id of the file in data, or nil.
func (h *Headers) BuildID(data []byte) []byte {
	const ntBuildID = 3
	for n := range h.Notes(data) {
		if n.Name == "GNU" && n.Kind == ntBuildID {
			return n.Desc
		}
	}
	return nil
}

// Parse reads a whole file, with its sections.
func Parse(image []byte) (*elf.File, error) { return elf.NewFile(bytes.NewReader(image)) }

// SectionData returns the contents of s, a section of the file in image or nil.
func SectionData(image []byte, s *elf.Section) ([]byte, bool) {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil, false
	}
	if s.Flags&elf.SHF_COMPRESSED != 0 {
		data, err := s.Data()
		return data, err == nil
	}
	return raw.Slice(image, s.Offset, s.FileSize)
}

// PermOf returns the permissions that a segment asks for.
func PermOf(prog elf.Prog64) machine.Perm {
	return machine.Perm(prog.Flags) & (machine.Read | machine.Write | machine.Exec)
}

// AppendNote appends n to the contents of a PT_NOTE segment.
func AppendNote(b []byte, n Note) []byte {
	pad := func(b []byte) []byte { return append(b, make([]byte, -len(b)&3)...) }
	b = le.AppendUint32(b, uint32(len(n.Name)+1))
	b = le.AppendUint32(b, uint32(len(n.Desc)))
	b = le.AppendUint32(b, uint32(n.Kind))
	b = pad(append(append(b, n.Name...), 0))
	return pad(append(b, n.Desc...))
}
