package core

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"strings"
)

// debug/elf wants a whole file. These functions also read the start of one,
// which is all that a truncated core has, or that a core has of a library.

const (
	headerSize  = 64
	progSize    = 56
	sectionSize = 64
	// manyProgs in e_phnum says that the count is in the first section header.
	manyProgs = 0xffff
)

var errNotELF = errors.New("not an ELF file")

// elfHeaders are the file header and the program headers of an ELF file.
type elfHeaders struct {
	elf.Header64
	arch  Arch
	progs []elf.Prog64
}

func parseHeaders(data []byte) (elfHeaders, error) {
	var h elfHeaders
	if !bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		return h, errNotELF
	}
	if _, err := binary.Decode(data, le, &h.Header64); err != nil {
		return h, fmt.Errorf("truncated within its ELF header, at %d bytes", len(data))
	}
	var err error
	if h.arch, err = archOf(h.Header64); err != nil {
		return h, err
	}
	count := uint64(h.Phnum)
	if first, ok := slice(data, h.Shoff, sectionSize); count == manyProgs && ok {
		count = uint64(le.Uint32(first[44:]))
	}
	table, ok := slice(data, h.Phoff, count*progSize)
	if !ok {
		return h, fmt.Errorf("truncated within its program headers: expected at least %d bytes, found %d", h.Phoff+count*progSize, len(data))
	}
	h.progs = make([]elf.Prog64, count)
	_, err = binary.Decode(table, le, h.progs)
	return h, err
}

func archOf(h elf.Header64) (Arch, error) {
	machine, kind := elf.Machine(h.Machine), ""
	switch {
	case elf.Data(h.Ident[elf.EI_DATA]) == elf.ELFDATA2MSB:
		machine, kind = machine<<8|machine>>8, "big-endian "
	case elf.Class(h.Ident[elf.EI_CLASS]) != elf.ELFCLASS64:
		kind = "32-bit "
	case machine == elf.EM_X86_64:
		return AMD64, nil
	case machine == elf.EM_AARCH64:
		return ARM64, nil
	}
	name := strings.ToLower(strings.TrimPrefix(machine.String(), "EM_"))
	return 0, fmt.Errorf("made for another architecture (%s%s); only amd64 and arm64 are supported", kind, name)
}

// size returns the least size of a file that holds all the segments.
func (h *elfHeaders) size() (size uint64) {
	for _, prog := range h.progs {
		if prog.Filesz > 0 {
			size = max(size, prog.Off+prog.Filesz)
		}
	}
	return size
}

// segments yields the program headers of one type.
func (h *elfHeaders) segments(t elf.ProgType) iter.Seq[elf.Prog64] {
	return func(yield func(elf.Prog64) bool) {
		for _, prog := range h.progs {
			if elf.ProgType(prog.Type) == t && !yield(prog) {
				return
			}
		}
	}
}

// segment returns the first program header of a type.
func (h *elfHeaders) segment(t elf.ProgType) (elf.Prog64, bool) {
	for prog := range h.segments(t) {
		return prog, true
	}
	return elf.Prog64{}, false
}

// slice returns the n bytes at offset off of data, if they are all there.
func slice(data []byte, off, n uint64) ([]byte, bool) {
	part := clip(data, off, n)
	return part, uint64(len(part)) == n
}

// clip returns as many of the n bytes at offset off as data has.
func clip(data []byte, off, n uint64) []byte {
	data = data[min(off, uint64(len(data))):]
	return data[:min(n, uint64(len(data)))]
}

// cString returns the bytes of b before its first NUL.
func cString(b []byte) []byte {
	if n := bytes.IndexByte(b, 0); n >= 0 {
		return b[:n]
	}
	return b
}

func alignUp(n, align uint64) uint64 { return (n + align - 1) &^ (align - 1) }

// A note is an entry of a PT_NOTE segment.
type note struct {
	name string
	kind elf.NType
	desc []byte
}

// notes yields the notes of the file in data, as far as they are intact.
func (h *elfHeaders) notes(data []byte) iter.Seq[note] {
	return func(yield func(note) bool) {
		for prog := range h.segments(elf.PT_NOTE) {
			for rest := clip(data, prog.Off, prog.Filesz); len(rest) >= 12; {
				nameSize, descSize := uint64(le.Uint32(rest)), uint64(le.Uint32(rest[4:]))
				descOff := 12 + alignUp(nameSize, 4)
				desc, ok := slice(rest, descOff, descSize)
				if !ok {
					break
				}
				name := cString(clip(rest, 12, nameSize))
				if !yield(note{string(name), elf.NType(le.Uint32(rest[8:])), desc}) {
					return
				}
				rest = clip(rest, descOff+alignUp(descSize, 4), uint64(len(rest)))
			}
		}
	}
}

// buildID returns the GNU build id of the file in data, or nil.
func (h *elfHeaders) buildID(data []byte) []byte {
	const ntBuildID = 3
	for n := range h.notes(data) {
		if n.name == "GNU" && n.kind == ntBuildID {
			return n.desc
		}
	}
	return nil
}
