package core

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sort"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// Dump writes a snapshot: an ELF core that opens without the executable or its
// libraries. It is compressed if path ends in ".zst". The file appears whole or
// not at all, and only its owner can read it, since it holds whatever secrets
// the process did. A live process is released before anything is written.
func (p *Process) Dump(ctx context.Context, path string) error {
	if p.live != nil && p.live.dir == "" {
		return errors.New("cannot snapshot a process on another machine; run dump there")
	}
	if err := p.Release(ctx); err != nil {
		return err
	}
	err := writeAtomically(path, func(w io.Writer) error {
		if !strings.HasSuffix(path, ".zst") {
			return p.writeSnapshot(ctx, w)
		}
		z, err := zstd.NewWriter(w)
		if err != nil {
			return err
		}
		return cmp.Or(p.writeSnapshot(ctx, z), z.Close())
	})
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, cause(err))
	}
	return nil
}

// writeAtomically replaces the file at path, or what it links to. A device or a
// pipe is written in place.
func writeAtomically(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(f), f.Close())
	}
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".camlscope-")
	if err != nil {
		return err
	}
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err = cmp.Or(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

// Holes are cut at multiples of granule from a mapping's start, and the pieces
// are aligned to it, so that they can be mapped on hosts with 16 KiB pages too.
const granule = 16 << 10

func (p *Process) writeSnapshot(ctx context.Context, w io.Writer) error {
	s := &snapshot{manifest: manifest{Version: snapshotVersion, Partial: p.partial}}
	for _, t := range p.threads {
		s.Threads = append(s.Threads, t.Name)
	}
	p.carryFiles(s)
	pieces, err := p.carryMemory(ctx, s)
	if err != nil {
		return err
	}
	manifest, err := json.Marshal(s.manifest)
	if err != nil {
		return err
	}
	notes := appendNote(p.kernelNotes(), note{snapshotOwner, ntManifest, manifest})
	for _, blob := range s.blobs {
		notes = appendNote(notes, note{snapshotOwner, ntBlob, blob})
	}
	head, size := layOut(p.arch, uint64(len(notes)), pieces)
	out := &progressWriter{ctx: ctx, w: bufio.NewWriterSize(w, 1<<16), total: int64(size), observer: p.opts.Observer}
	out.write(head)
	out.write(notes)
	for _, piece := range pieces {
		out.write(make([]byte, piece.offset-uint64(out.done)))
		out.write(piece.data)
	}
	return cmp.Or(out.err, out.w.Flush())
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
	if m.File != "" && m.Perm&Write == 0 || size < m.Size() || p.ModuleAt(m.Start) != nil && m.File != "" {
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

// layOut gives each segment its offset, after the headers and the notes. It
// returns the headers and the size of the file.
func layOut(arch Arch, notesSize uint64, pieces []segment) (head []byte, size uint64) {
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
	size = headerSize + count*progSize + uint64(len(extension))
	head = encode(encode(nil, h), elf.Prog64{Type: uint32(elf.PT_NOTE), Off: size, Filesz: notesSize, Align: 4})
	size += notesSize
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
	return append(head, extension...), size
}

// A progressWriter writes in steps that can be shown and cancelled, and keeps
// its first error.
type progressWriter struct {
	ctx         context.Context
	w           *bufio.Writer
	done, total int64
	observer    Observer
	err         error
}

func (w *progressWriter) write(data []byte) {
	for len(data) > 0 {
		n := min(len(data), 4<<20)
		if w.err = cmp.Or(w.err, w.ctx.Err()); w.err == nil {
			_, w.err = w.w.Write(data[:n])
		}
		w.done, data = w.done+int64(n), data[n:]
		w.observer.Step("writing the snapshot", w.done, w.total)
	}
}
