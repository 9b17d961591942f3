package core

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"encoding/json"
	"fmt"
	"sort"
)

// Holes are cut at multiples of granule from a mapping's start, and the pieces
// are aligned to it, so that they can be mapped on hosts with 16 KiB pages too.
const granule = 16 << 10

func (p *Process) planSnapshot(ctx context.Context) (*layout, error) {
	s := &snapshot{manifest: manifest{Version: snapshotVersion, Partial: p.partial}}
	for _, t := range p.threads {
		s.Threads = append(s.Threads, t.Name)
	}
	p.carryFiles(s)
	pieces, err := p.carryMemory(ctx, s)
	if err != nil {
		return nil, err
	}
	manifest, err := json.Marshal(s.manifest)
	if err != nil {
		return nil, err
	}
	notes := appendNote(p.kernelNotes(), note{snapshotOwner, ntManifest, manifest})
	for _, blob := range s.blobs {
		notes = appendNote(notes, note{snapshotOwner, ntBlob, blob})
	}
	return layOut(p.arch, notes, pieces), nil
}

// carryMemory lists the mappings in s, and returns their segments.
func (p *Process) carryMemory(ctx context.Context, s *snapshot) ([]segment, error) {
	contents := make([][]byte, len(p.mappings))
	var total uint64
	for i, m := range p.mappings {
		data, missing := p.contents(m)
		contents[i], total = data, total+uint64(len(data))
		s.Mappings = append(s.Mappings, manifestMapping{uint64(m.Start), m.Size(), m.Perm, uint64(len(data)), missing})
	}
	for _, e := range p.untouched {
		total -= uint64(e.end - e.start)
	}
	var pieces []segment
	minHole, holes := max(4*granule, total/maxHoles), 0
	for i, m := range p.mappings {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		cut := p.cutHoles(m, contents[i], minHole, maxHoles-holes)
		pieces, holes = append(pieces, cut...), holes+len(cut)-1
	}
	return pieces, nil
}

// contents returns what a snapshot must hold of a mapping, from its start, and
// why the rest will be missing if no module supplies it.
func (p *Process) contents(m Mapping) (data []byte, missing string) {
	memory, end := p.memory.Load(), m.Start
	for end < m.End && missing == "" {
		switch r := memory.find(end); {
		case r == nil:
			missing = notMapped
		case r.data != nil:
			end = min(r.end, m.End)
		default:
			missing = cmp.Or(r.missing, "is not in the snapshot; it maps "+m.File)
		}
	}
	data, _ = p.Bytes(m.Start, int(end-m.Start))
	module := p.ModuleAt(m.Start)
	if original := module.original(m); module != nil && module.permAt(m.Start)&Write == 0 && original != nil && bytes.HasPrefix(data, original) {
		if !module.isCarriedWhole() {
			missing = fmt.Sprintf("belongs to %s, whose code and constants a snapshot leaves out", module.Path)
		}
		if m.Offset > 0 {
			return nil, missing
		}
		return clip(data, 0, pageSize), missing // other debuggers find the build id there
	}
	return data, missing
}

// cutHoles splits a mapping, of which data is the start, into segments that each
// end in zeroes which they leave out. It makes at most limit cuts.
func (p *Process) cutHoles(m Mapping, data []byte, minHole uint64, limit int) []segment {
	size := uint64(len(data))
	if size < m.Size() || m.File != "" && p.ModuleAt(m.Start) != nil {
		return []segment{{Mapping: m, data: data}} // a debugger would fill a hole from the file
	}
	var pieces []segment
	var from uint64
	for off := uint64(0); off < size && len(pieces) < limit; {
		end := p.skipZeroes(m.Start, data, off)
		if end-off >= minHole {
			piece := Mapping{Start: m.Start + Addr(from), End: m.Start + Addr(end), Perm: m.Perm}
			pieces, from = append(pieces, segment{Mapping: piece, data: data[from:off]}), end
		}
		off = end + granule
	}
	if from < size {
		pieces = append(pieces, segment{Mapping: Mapping{Start: m.Start + Addr(from), End: m.End, Perm: m.Perm}, data: data[from:]})
	}
	return pieces
}

// skipZeroes returns the offset of the first granule, from off on, that holds
// anything. It does not touch what is known to be untouched.
func (p *Process) skipZeroes(start Addr, data []byte, off uint64) uint64 {
	for size := uint64(len(data)); off < size; {
		at := start + Addr(off)
		i := sort.Search(len(p.untouched), func(i int) bool { return p.untouched[i].end > at })
		switch {
		case i < len(p.untouched) && p.untouched[i].start <= at && p.untouched[i].end-at >= granule:
			off += uint64(p.untouched[i].end-at) &^ (granule - 1)
		case isZero(clip(data, off, granule)):
			off += granule
		default:
			return off
		}
	}
	return uint64(len(data))
}

// layOut gives each segment its offset, after the headers and the notes.
func layOut(arch Arch, notes []byte, pieces []segment) *layout {
	count := uint64(len(pieces)) + 1
	h := elf.Header64{
		Type: uint16(elf.ET_CORE), Machine: uint16(arch.machine()), Version: uint32(elf.EV_CURRENT),
		Phoff: headerSize, Ehsize: headerSize, Phentsize: progSize, Phnum: uint16(min(count, manyProgs)),
	}
	copy(h.Ident[:], elf.ELFMAG+"\x02\x01\x01") // 64-bit, little-endian, version 1
	var extension []byte
	if count >= manyProgs {
		h.Shoff, h.Shentsize, h.Shnum = headerSize+count*progSize, sectionSize, 1
		extension = encode(nil, elf.Section64{Size: 1, Info: uint32(count)})
	}
	size := headerSize + count*progSize + uint64(len(extension))
	head := encode(encode(nil, h), elf.Prog64{Type: uint32(elf.PT_NOTE), Off: size, Filesz: uint64(len(notes)), Align: 4})
	size += uint64(len(notes))
	for i := range pieces {
		s := &pieces[i]
		if len(s.data) >= 4*granule {
			size = alignUp(size, granule)
		}
		s.offset = alignUp(size, pageSize)
		size = s.offset + uint64(len(s.data))
		head = encode(head, elf.Prog64{
			Type: uint32(elf.PT_LOAD), Flags: uint32(s.Perm), Off: s.offset,
			Vaddr: uint64(s.Start), Filesz: uint64(len(s.data)), Memsz: s.Size(), Align: 1,
		})
	}
	return &layout{append(head, extension...), notes, pieces, size}
}
