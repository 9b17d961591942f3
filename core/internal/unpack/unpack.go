// Package unpack takes a core out of its compression, or out of an apport report.
package unpack

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"

	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

// ToFile unpacks a core of up to limit bytes into a file that has no name, so
// that nothing is left behind however the program ends. A stream that breaks off
// gives a truncated core, and damage says so.
func ToFile(ctx context.Context, r io.Reader, limit uint64) (f *os.File, damage string, err error) {
	r, done, err := unwrap(r)
	if err != nil {
		return nil, "", err
	}
	defer done()
	f, err = arena.ScratchFile("")
	if err != nil {
		return nil, "", fmt.Errorf("cannot unpack it: %w; set TMPDIR to a folder that you can write", err)
	}
	damage, err = copyCore(ctx, f, r, limit)
	if err != nil {
		return nil, "", errors.Join(err, f.Close())
	}
	return f, damage, nil
}

// unwrap strips layers of compression, known by their first bytes, until it
// finds an ELF file. done frees the decoders.
func unwrap(r io.Reader) (core io.Reader, done func(), err error) {
	const maxLayers = 3
	var decoders []*zstd.Decoder
	done = func() {
		for _, d := range decoders {
			d.Close()
		}
	}
	for layer := 0; err == nil; layer++ {
		in := bufio.NewReaderSize(r, 1<<16)
		var head []byte
		head, err = in.Peek(512)
		if len(head) > 0 || errors.Is(err, io.EOF) {
			err = nil
		}
		has := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
		switch {
		case err != nil:
		case layer > maxLayers:
			err = fmt.Errorf("it has more than the limit of %d layers of compression; take some off first", maxLayers)
		case has(elf.ELFMAG):
			return in, done, nil
		case has("ProblemType:"):
			r, err = newApportReader(in)
		case has("\x1f\x8b"):
			r, err = gzip.NewReader(in)
		case has("\xfd7zXZ\x00"):
			r, err = xz.NewReader(in)
		case has("\x04\x22\x4d\x18"), has("\x02\x21\x4c\x18"):
			r = lz4.NewReader(in)
		case has("\x28\xb5\x2f\xfd"), has("\x50\x2a\x4d\x18"):
			var d *zstd.Decoder
			d, err = zstd.NewReader(in, zstd.WithDecoderMaxWindow(1<<31))
			if err == nil {
				r, decoders = d, append(decoders, d)
			}
		default:
			done()
			return nil, nil, notACore(head)
		}
	}
	done()
	return nil, nil, fmt.Errorf("cannot unpack it: %w", err)
}

// notACore says what a file is instead, from its first bytes.
func notACore(head []byte) error {
	switch text := string(head); {
	case text == "":
		return errors.New("an empty file, not a core; if the kernel wrote it, check ulimit -c and the free disk space")
	case strings.HasPrefix(text, "\xcf\xfa\xed\xfe"), strings.HasPrefix(text, "MDMP"):
		return errors.New("a Mach-O file or a minidump; only Linux ELF cores are supported")
	case strings.HasPrefix(text, "PK\x03\x04"), string(raw.Clip(head, 257, 5)) == "ustar":
		return errors.New("an archive; extract the core from it first")
	}
	return errors.New("not a core file: it is not ELF, nor ELF compressed with zstd, lz4, xz or gzip")
}

// copyCore copies r to f, leaving holes for zeroes.
func copyCore(ctx context.Context, f *os.File, r io.Reader, limit uint64) (damage string, err error) {
	buf := make([]byte, 1<<20)
	n, readErr := fill(r, buf)
	h, err := elfimage.ParseHeaders(buf[:n])
	switch {
	case err == nil:
		const maxTrailer = 16 << 20 // gcore's section headers follow the segments
		r = io.LimitReader(r, int64(min(h.Size(), limit))+maxTrailer)
	case h.Arch == 0 && n >= elfimage.HeaderSize:
		return "", err
	}
	var size uint64
	for {
		if max(h.Size(), size+uint64(n)) > limit {
			return "", fmt.Errorf("it unpacks to more than the limit of %d bytes; raise that with --max-unpacked", limit)
		}
		if err := cmp.Or(ctx.Err(), writeSparse(f, buf[:n], int64(size))); err != nil {
			return "", err
		}
		size += uint64(n)
		if readErr != nil {
			break
		}
		n, readErr = fill(r, buf)
	}
	if errors.Is(readErr, io.ErrUnexpectedEOF) {
		damage = "the compressed file is cut short"
	} else if !errors.Is(readErr, io.EOF) {
		damage = fmt.Sprintf("the compressed file is damaged, so that any of its memory may be wrong: %v", readErr)
	}
	return damage, f.Truncate(int64(size))
}

// fill is io.ReadFull, but keeps a clean end apart from an unexpected one.
func fill(r io.Reader, buf []byte) (n int, err error) {
	for n < len(buf) && err == nil {
		var more int
		more, err = r.Read(buf[n:])
		n += more
	}
	return n, err
}

func writeSparse(f *os.File, data []byte, off int64) error {
	for start := 0; start < len(data); {
		end := start
		for end < len(data) && !raw.IsZero(data[end:min(end+machine.PageSize, len(data))]) {
			end = min(end+machine.PageSize, len(data))
		}
		if _, err := f.WriteAt(data[start:end], off+int64(start)); err != nil {
			return fmt.Errorf("cannot unpack it in %s: %w; set TMPDIR to a folder with room", os.TempDir(), cause(err))
		}
		start = end + machine.PageSize
	}
	return nil
}

// cause strips from an error the name of a file that the user never chose.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
