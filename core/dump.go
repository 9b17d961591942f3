package core

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/core/internal/machine"
	"github.com/camlscope/camlscope/core/internal/raw"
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
	if p.live != nil && p.live.dir == "" {
		return errors.New("cannot snapshot a process on another machine; run dump there")
	}
	if err := p.Release(ctx); err != nil {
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
	p.carryFiles(s, files)
	pieces, err := p.carryMemory(ctx, s)
	if err != nil {
		return nil, err
	}
	notes := corefile.Notes{PID: p.pid, Name: filepath.Base(p.exe.Path), Args: p.args, Auxv: p.auxv, Threads: p.threads, Files: p.mappings}
	return s.LayOut(p.arch, notes, pieces)
}

// carryMemory lists the mappings in s, and returns their segments.
func (p *Process) carryMemory(ctx context.Context, s *snapshot.Snapshot) ([]corefile.Segment, error) {
	contents := make([][]byte, len(p.mappings))
	var total uint64
	for i, m := range p.mappings {
		data, missing := p.contents(m)
		contents[i], total = data, total+uint64(len(data))
		s.Mappings = append(s.Mappings, snapshot.MappingEntry{
			Start: uint64(m.Start), Size: m.Size(), Perm: m.Perm, Present: uint64(len(data)), Missing: missing,
		})
	}
	for _, e := range p.untouched {
		total -= uint64(e.End - e.Start)
	}
	var pieces []corefile.Segment
	minHole, holes := max(snapshot.MinHole, total/snapshot.MaxHoles), 0
	for i, m := range p.mappings {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		cut := []corefile.Segment{{Mapping: m, Data: contents[i]}}
		// Other debuggers would fill a hole in a module from its file.
		if uint64(len(contents[i])) == m.Size() && (m.File == "" || p.ModuleAt(m.Start) == nil) {
			cut = snapshot.CutHoles(m, contents[i], p.untouched, minHole, snapshot.MaxHoles-holes)
		}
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
		return raw.Clip(data, 0, machine.PageSize), missing // other debuggers find the build id there
	}
	return data, missing
}
