package snapshot

import (
	"bufio"
	"cmp"
	"context"
	"debug/elf"
	"encoding/json"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

// LayOut gives each segment its offset, after the headers and the notes.
func (s *Snapshot) LayOut(arch machine.Arch, kernel corefile.Notes, pieces []corefile.Segment) (*Layout, error) {
	s.Version = Version
	manifest, err := json.Marshal(s.Manifest)
	if err != nil {
		return nil, err
	}
	notes := elfimage.AppendNote(kernel.Encode(arch), elfimage.Note{Name: owner, Kind: ntManifest, Desc: manifest})
	const mostOverhead = 32 // of one note
	room := 0
	for _, blob := range s.blobs {
		room += len(blob) + mostOverhead
	}
	notes = slices.Grow(notes, room)
	for _, blob := range s.blobs {
		notes = elfimage.AppendNote(notes, elfimage.Note{Name: owner, Kind: ntBlob, Desc: blob})
	}
	count := uint64(len(pieces)) + 1
	h := elf.Header64{
		Type: uint16(elf.ET_CORE), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
		Phoff: elfimage.HeaderSize, Ehsize: elfimage.HeaderSize, Phentsize: elfimage.ProgSize, Phnum: uint16(min(count, elfimage.ManyProgs)),
	}
	if arch == machine.ARM64 {
		h.Machine = uint16(elf.EM_AARCH64)
	}
	copy(h.Ident[:], elf.ELFMAG+"\x02\x01\x01") // 64-bit, little-endian, version 1
	var extension []byte
	if count >= elfimage.ManyProgs {
		h.Shoff, h.Shentsize, h.Shnum = elfimage.HeaderSize+count*elfimage.ProgSize, elfimage.SectionSize, 1
		extension = elfimage.Encode(nil, elf.Section64{Size: 1, Info: uint32(count)})
	}
	size := elfimage.HeaderSize + count*elfimage.ProgSize + uint64(len(extension))
	head := elfimage.Encode(elfimage.Encode(nil, h), elf.Prog64{Type: uint32(elf.PT_NOTE), Off: size, Filesz: uint64(len(notes)), Align: 4})
	size += uint64(len(notes))
	for i := range pieces {
		s := &pieces[i]
		if len(s.Data) >= 4*granule {
			size = raw.AlignUp(size, granule)
		}
		s.FileOffset = raw.AlignUp(size, machine.PageSize)
		size = s.FileOffset + uint64(len(s.Data))
		head = elfimage.Encode(head, elf.Prog64{
			Type: uint32(elf.PT_LOAD), Flags: uint32(s.Perm), Off: s.FileOffset,
			Vaddr: uint64(s.Start), Filesz: uint64(len(s.Data)), Memsz: s.Size(), Align: 1,
		})
	}
	return &Layout{append(head, extension...), notes, pieces, size}, nil
}

// A Layout is a snapshot ready to be written.
type Layout struct {
	head, notes []byte
	segments    []corefile.Segment
	size        uint64
}

// Write writes the snapshot, and reports how many of its bytes are done.
func (l *Layout) Write(ctx context.Context, w io.Writer, progress func(done, total int64)) error {
	out := &progressWriter{ctx: ctx, w: bufio.NewWriterSize(w, 1<<16), total: int64(l.size), progress: progress}
	out.write(l.head)
	out.write(l.notes)
	for _, s := range l.segments {
		out.write(make([]byte, s.FileOffset-uint64(out.done)))
		out.write(s.Data)
	}
	if out.err != nil {
		return out.err
	}
	return out.w.Flush()
}

// Compress is like Write, through zstd.
func (l *Layout) Compress(ctx context.Context, w io.Writer, progress func(done, total int64)) error {
	level := zstd.SpeedDefault
	if l.size < 16<<20 {
		level = zstd.SpeedBetterCompression // a small one gets passed around, and this costs little
	}
	z, err := zstd.NewWriter(w, zstd.WithEncoderLevel(level))
	if err != nil {
		return err
	}
	return cmp.Or(l.Write(ctx, z, progress), z.Close())
}

// A progressWriter writes in steps that can be shown and cancelled, and keeps
// its first error.
type progressWriter struct {
	ctx         context.Context
	w           *bufio.Writer
	done, total int64
	progress    func(done, total int64)
	err         error
}

func (w *progressWriter) write(data []byte) {
	for len(data) > 0 {
		n := min(len(data), 4<<20)
		w.err = cmp.Or(w.err, w.ctx.Err())
		if w.err == nil {
			_, w.err = w.w.Write(data[:n])
		}
		w.done, data = w.done+int64(n), data[n:]
		w.progress(w.done, w.total)
	}
}
