package core

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/camlscope/camlscope/internal/outfile"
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
	l, err := p.planSnapshot(ctx)
	if err != nil {
		return err
	}
	write := l.write
	if strings.HasSuffix(path, ".zst") {
		write = l.compress
	}
	return outfile.Write(path, func(w io.Writer) error { return write(ctx, w, p.opts.Observer) })
}

// A layout is a snapshot ready to be written.
type layout struct {
	head, notes []byte
	segments    []segment
	size        uint64
}

func (l *layout) write(ctx context.Context, w io.Writer, o Observer) error {
	out := &progressWriter{ctx: ctx, w: bufio.NewWriterSize(w, 1<<16), total: int64(l.size), observer: o}
	out.write(l.head)
	out.write(l.notes)
	for _, s := range l.segments {
		out.write(make([]byte, s.offset-uint64(out.done)))
		out.write(s.data)
	}
	if out.err != nil {
		return out.err
	}
	return out.w.Flush()
}

func (l *layout) compress(ctx context.Context, w io.Writer, o Observer) error {
	level := zstd.SpeedDefault
	if l.size < 16<<20 {
		level = zstd.SpeedBetterCompression // a small one gets passed around, and this costs little
	}
	z, err := zstd.NewWriter(w, zstd.WithEncoderLevel(level))
	if err != nil {
		return err
	}
	return cmp.Or(l.write(ctx, z, o), z.Close())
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
