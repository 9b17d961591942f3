package core

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/core/internal/snapshot"
	"github.com/camlscope/camlscope/internal/outfile"
)

// Dump writes a snapshot: an ELF core that opens without the executable or its
// libraries. It is compressed if path ends in ".zst". The file appears whole or
// not at all, and only its owner can read it, since it holds whatever secrets
// the process did. A live process is released before anything is written.
func (p *Process) Dump(ctx context.Context, path string) error { return p.DumpWith(ctx, path, nil) }

// DumpWith is like Dump, and also carries files, by name. [Process.ReadFile] gives
// them back from the snapshot.
func (p *Process) DumpWith(ctx context.Context, path string, files map[string][]byte) error {
	if p.live != nil && p.live.pages == nil {
		return errors.New("cannot snapshot a process on another machine; run dump there")
	}
	if err := cmp.Or(p.Release(ctx), p.Err()); err != nil {
		return err
	}
	l, err := p.planSnapshot(ctx, files)
	if err != nil {
		return err
	}
	write := l.Write
	if strings.HasSuffix(path, ".zst") {
		write = l.Compress
	}
	progress := func(done, total int64) { p.opts.Observer.Step("writing the snapshot", done, total) }
	return outfile.Write(path, func(w io.Writer) error { return write(ctx, w, progress) })
}

func (p *Process) planSnapshot(ctx context.Context, files map[string][]byte) (*snapshot.Layout, error) {
	s := &snapshot.Snapshot{Manifest: snapshot.Manifest{Partial: p.partial}}
	for _, t := range p.threads {
		s.Threads = append(s.Threads, t.Name)
	}
	s.Descriptors, s.Clocks = p.system.descriptors(), p.system.clocks
	p.carryFiles(s, files)
	pieces, err := p.carryMemory(ctx, s)
	if err != nil {
		return nil, err
	}
	p.carryResidency(s)
	notes := corefile.Notes{PID: p.pid, Name: filepath.Base(p.exe.Path), Args: p.args, Auxv: p.auxv, Threads: p.threads, Files: p.mappings}
	return s.LayOut(p.arch, notes, pieces)
}

// carryResidency adds to the mappings that s lists.
func (p *Process) carryResidency(s *snapshot.Snapshot) {
	all, pages := p.system.residency()
	if all == nil {
		return
	}
	s.ResidentPages = snapshot.EncodePages(pages)
	for _, r := range all {
		i, ok := slices.BinarySearchFunc(s.Mappings, uint64(r.Start), func(e snapshot.MappingEntry, start uint64) int { return cmp.Compare(e.Start, start) })
		if ok {
			e := &s.Mappings[i]
			e.Name, e.Shared, e.Resident, e.Anonymous, e.Swapped = r.Name, r.Shared, r.Resident, r.Anonymous, r.Swapped
		}
	}
}
