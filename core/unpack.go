package core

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
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

// OpenReader opens the core or snapshot that r holds, compressed or not.
func OpenReader(ctx context.Context, r io.Reader, o Options) (*Process, error) {
	return newProcess(o, func(p *Process) error { return p.explain(p.loadStream(ctx, r)) })
}

func (p *Process) openCore(ctx context.Context, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	p.files.beside = filepath.Dir(path)
	if err := p.explain(p.loadFile(ctx, f)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// explain puts before an error what is known to be missing: the likely cause.
func (p *Process) explain(err error) error {
	if err != nil && len(p.partial) > 0 {
		return fmt.Errorf("%s, and %w", p.partial[0], err)
	}
	return err
}

func (p *Process) loadFile(ctx context.Context, f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return errors.New("a folder, not a core file")
	}
	magic := make([]byte, len(elf.ELFMAG))
	if _, err := f.ReadAt(magic, 0); err == nil && string(magic) == elf.ELFMAG {
		return p.loadCore(f)
	}
	progress := &progressReader{r: f, total: info.Size(), observer: p.opts.Observer}
	defer progress.finish()
	return p.loadStream(ctx, progress)
}

// loadStream unpacks a core into a file that has no name, so that nothing is
// left behind however the program ends.
func (p *Process) loadStream(ctx context.Context, r io.Reader) error {
	r, done, err := unwrap(r)
	if err != nil {
		return err
	}
	defer done()
	f, err := os.CreateTemp("", "camlscope-")
	if err != nil {
		return fmt.Errorf("cannot unpack it: %w; set TMPDIR to a folder that you can write", err)
	}
	defer f.Close()
	if err := os.Remove(f.Name()); err != nil {
		return err
	}
	if err := p.unpack(ctx, f, r); err != nil {
		return err
	}
	return p.loadCore(f)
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
		has := func(magic string) bool { return layer < maxLayers && bytes.HasPrefix(head, []byte(magic)) }
		switch {
		case err != nil:
		case bytes.HasPrefix(head, []byte(elf.ELFMAG)):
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
			if d, err = zstd.NewReader(in, zstd.WithDecoderMaxWindow(1<<31)); err == nil {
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
	case strings.HasPrefix(text, "PK\x03\x04"), string(clip(head, 257, 5)) == "ustar":
		return errors.New("an archive; extract the core from it first")
	}
	return errors.New("not a core file: it is not ELF, nor ELF compressed with zstd, lz4, xz or gzip")
}

// unpack copies r to f, leaving holes for zeroes. A stream that breaks off
// gives a truncated core.
func (p *Process) unpack(ctx context.Context, f *os.File, r io.Reader) error {
	limit := uint64(cmp.Or(p.opts.MaxUnpacked, DefaultMaxUnpacked))
	buf := make([]byte, 1<<20)
	n, readErr := fill(r, buf)
	h, err := parseHeaders(buf[:n])
	switch {
	case err == nil:
		const maxTrailer = 16 << 20 // gcore's section headers follow the segments
		r = io.LimitReader(r, int64(min(h.size(), limit))+maxTrailer)
	case h.arch == 0 && n >= headerSize:
		return err
	}
	var size uint64
	for {
		if max(h.size(), size+uint64(n)) > limit {
			return fmt.Errorf("it unpacks to more than the limit of %d bytes; raise that with --max-unpacked", limit)
		}
		if err := cmp.Or(ctx.Err(), writeSparse(f, buf[:n], int64(size))); err != nil {
			return err
		}
		if size += uint64(n); readErr != nil {
			break
		}
		n, readErr = fill(r, buf)
	}
	if errors.Is(readErr, io.ErrUnexpectedEOF) {
		p.markPartial("the compressed file is cut short")
	} else if !errors.Is(readErr, io.EOF) {
		p.markPartial("the compressed file is damaged, so that any of its memory may be wrong: %v", readErr)
	}
	return f.Truncate(int64(size))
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
		for end < len(data) && !isZero(data[end:min(end+pageSize, len(data))]) {
			end = min(end+pageSize, len(data))
		}
		if _, err := f.WriteAt(data[start:end], off+int64(start)); err != nil {
			return fmt.Errorf("cannot unpack it in %s: %w; set TMPDIR to a folder with room", os.TempDir(), cause(err))
		}
		start = end + pageSize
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

func isZero(b []byte) bool { return len(b) == 0 || b[0] == 0 && bytes.Equal(b[1:], b[:len(b)-1]) }

// A progressReader reports how much of a file has been unpacked.
type progressReader struct {
	r           io.Reader
	done, total int64
	observer    Observer
}

func (r *progressReader) Read(b []byte) (int, error) {
	n, err := r.r.Read(b)
	if r.done += int64(n); n > 0 && r.done <= r.total {
		r.observer.Step("unpacking", r.done, r.total)
	}
	return n, err
}

func (r *progressReader) finish() {
	if r.done < r.total {
		r.observer.Step("unpacking", r.total, r.total)
	}
}
