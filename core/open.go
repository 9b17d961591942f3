package core

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/camlscope/camlscope/core/internal/unpack"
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

func (p *Process) loadStream(ctx context.Context, r io.Reader) error {
	f, damage, err := unpack.ToFile(ctx, r, uint64(cmp.Or(p.opts.MaxUnpacked, DefaultMaxUnpacked)))
	if err != nil {
		return err
	}
	defer f.Close()
	if damage != "" {
		p.markPartial("%s", damage)
	}
	return p.loadCore(f)
}

// A progressReader reports how much of a file has been unpacked.
type progressReader struct {
	r           io.Reader
	done, total int64
	observer    Observer
}

func (r *progressReader) Read(b []byte) (int, error) {
	n, err := r.r.Read(b)
	r.done += int64(n)
	if n > 0 && r.done <= r.total {
		r.observer.Step("unpacking", r.done, r.total)
	}
	return n, err
}

func (r *progressReader) finish() {
	if r.done < r.total {
		r.observer.Step("unpacking", r.total, r.total)
	}
}
