package core

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/core/internal/snapshot"
)

// Reasons for which a core lacks an address.
const (
	cutOff      = "lies past the end of the truncated core"
	filteredOut = "was left out of the core by coredump_filter"
	neverDumped = "is not in the core: it was never touched, or was left out by coredump_filter or madvise"
	noAccess    = "is reserved, with no access allowed"
)

// loadCore reads the uncompressed core in f.
func (p *Process) loadCore(f *os.File) error {
	data, err := p.arena.MapFile(f)
	if err != nil {
		return err
	}
	h, err := elfimage.ParseHeaders(data)
	if err != nil {
		return err
	}
	if elf.Type(h.Type) != elf.ET_CORE {
		return errors.New("an executable or a library, not a core file; give a core of the program, or its process id")
	}
	p.arch = h.Arch
	if h.Size() > uint64(len(data)) {
		p.partial = slices.Insert(p.partial, 0, fmt.Sprintf("the core is truncated: expected %d bytes, found %d", h.Size(), len(data)))
	}
	notes, loads := corefile.ReadNotes(&h, data), corefile.Segments(&h, data)
	p.pid, p.args, p.auxv, p.threads = notes.PID, notes.Args, notes.Auxv, notes.Threads
	snap, err := snapshot.Parse(&h, data)
	if err != nil {
		return err
	}
	if snap != nil {
		return p.loadSnapshot(snap, f, loads, notes.Files)
	}
	return p.loadSegments(loads, notes.Files)
}

// loadSegments builds the address space in two steps: what the core has tells
// which files are the right ones, and those supply the rest.
func (p *Process) loadSegments(loads []corefile.Segment, files []Mapping) error {
	segments := corefile.WithFiles(loads, files)
	p.setSegments(segments, false)
	p.readStartup()
	inExe := p.auxv.Get(corefile.AtPhdr)
	if m, _ := p.MappingAt(inExe); m.File == "" {
		path, base, err := p.guessExecutable()
		if err == nil {
			files, err = p.linkedFiles(path, base)
		}
		if err != nil {
			return err
		}
		segments, inExe = corefile.WithFiles(loads, files), base
		p.setSegments(segments, false)
	}
	if err := p.findModules(inExe); err != nil {
		return err
	}
	filtered := lacksPrivateMemory(segments)
	if filtered {
		p.markPartial("coredump_filter left the process's private memory out of the core; set bit 0 of /proc/PID/coredump_filter")
	}
	p.setSegments(segments, filtered)
	return nil
}

// lacksPrivateMemory reports whether the core was written without the memory
// that every process has changed: its stacks and the executable's data.
func lacksPrivateMemory(segments []corefile.Segment) bool {
	return !slices.ContainsFunc(segments, func(s corefile.Segment) bool {
		return s.Dumped > 0 && s.File == "" && s.Perm&Write != 0
	})
}

// setSegments makes segments the address space. Modules found so far supply
// what the process cannot have changed.
func (p *Process) setSegments(segments []corefile.Segment, filtered bool) {
	var regions []region
	p.mappings = nil
	for _, s := range segments {
		var original []byte
		m := p.ModuleAt(s.Start)
		if m != nil && s.File != "" {
			// A core has every page that was written to, unless it was filtered.
			perm := m.permAt(s.Start)
			if perm&Write == 0 || s.Dumped == 0 && !filtered {
				original = m.original(s.Mapping)
			}
			if s.Dumped == 0 && s.Perm != 0 {
				s.Perm |= perm & Exec
			}
		}
		p.mappings = append(p.mappings, s.Mapping)
		regions = appendRegions(regions, s.Mapping, absence(s, m, filtered), s.Data, original)
	}
	p.setMemory(regions)
}

// absence says why the core lacks the rest of s, which lies in module m or none.
func absence(s corefile.Segment, m *Module, filtered bool) string {
	switch {
	case s.Perm == 0:
		return noAccess
	case uint64(len(s.Data)) < s.Dumped:
		return cutOff
	case m != nil && m.lost != "" && s.File != "":
		return fmt.Sprintf("belongs to %s, which %s", m.Path, m.lost)
	case m == nil && s.File != "":
		return fmt.Sprintf("%s; it maps %s", filteredOut, s.File)
	case filtered:
		return filteredOut
	}
	return neverDumped
}

// appendRegions covers a mapping. Each layer holds it from its start, and
// supplies what those before it do not reach. The rest is missing for a reason.
func appendRegions(regions []region, m Mapping, reason string, layers ...[]byte) []region {
	at := m.Start
	for _, data := range layers {
		if end := m.Start + Addr(len(data)); end > at {
			regions = append(regions, region{start: at, end: end, data: data[at-m.Start:]})
			at = end
		}
	}
	if at < m.End {
		regions = append(regions, region{start: at, end: m.End, missing: reason})
	}
	return regions
}
