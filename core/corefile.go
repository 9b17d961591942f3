package core

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"
	"sort"
)

// Reasons for which a core lacks an address.
const (
	cutOff      = "lies past the end of the truncated core"
	filteredOut = "was left out of the core by coredump_filter"
	neverDumped = "is not in the core: it was never touched, or was left out by coredump_filter or madvise"
	noAccess    = "is reserved, with no access allowed"
)

// A segment is a mapping and what a core holds of it.
type segment struct {
	Mapping
	offset uint64 // in the core
	dumped uint64 // bytes that the core should hold, from Start on
	data   []byte // those that it does
}

// loadCore reads the uncompressed core in f.
func (p *Process) loadCore(f *os.File) error {
	data, err := p.arena.mapFile(f)
	if err != nil {
		return err
	}
	h, err := parseHeaders(data)
	if err != nil {
		return err
	}
	if elf.Type(h.Type) != elf.ET_CORE {
		return errors.New("an executable or a library, not a core file; give a core of the program, or its process id")
	}
	p.arch = h.arch
	if h.size() > uint64(len(data)) {
		p.partial = slices.Insert(p.partial, 0, fmt.Sprintf("the core is truncated: expected %d bytes, found %d", h.size(), len(data)))
	}
	files, loads := p.readNotes(&h, data), coreSegments(&h, data)
	if snap, err := readSnapshot(&h, data); err != nil {
		return err
	} else if snap != nil {
		return p.loadSnapshot(snap, f, loads, files)
	}
	return p.loadSegments(loads, files)
}

// loadSegments builds the address space in two steps: what the core has tells
// which files are the right ones, and those supply the rest.
func (p *Process) loadSegments(loads []segment, files []Mapping) error {
	segments := withFiles(loads, files)
	p.setSegments(segments, false)
	p.readStartup()
	inExe := p.auxv.get(atPhdr)
	if m, _ := p.MappingAt(inExe); m.File == "" {
		path, base, err := p.guessExecutable()
		if err == nil {
			files, err = p.linkedFiles(path, base)
		}
		if err != nil {
			return err
		}
		segments, inExe = withFiles(loads, files), base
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

// coreSegments returns a core's PT_LOAD segments, in order.
func coreSegments(h *elfHeaders, data []byte) []segment {
	var segments []segment
	for prog := range h.segments(elf.PT_LOAD) {
		m := Mapping{Start: Addr(prog.Vaddr), End: Addr(prog.Vaddr + prog.Memsz), Perm: permOf(prog)}
		dumped := min(prog.Filesz, prog.Memsz)
		segments = append(segments, segment{m, prog.Off, dumped, clip(data, prog.Off, dumped)})
	}
	return disjoint(segments)
}

// disjoint sorts segments, and drops those that damage made empty or overlap.
func disjoint(segments []segment) []segment {
	slices.SortStableFunc(segments, func(a, b segment) int { return cmp.Compare(a.Start, b.Start) })
	var end Addr
	return slices.DeleteFunc(segments, func(s segment) bool {
		damaged := s.End <= s.Start || s.Start < end
		if !damaged {
			end = s.End
		}
		return damaged
	})
}

// withFiles names the file of each segment, and adds the parts of files that
// have no segment: gcore writes none for what it leaves out.
func withFiles(loads []segment, files []Mapping) []segment {
	var mapped []segment
	for _, f := range files {
		mapped = append(mapped, segment{Mapping: f})
	}
	segments := slices.Clone(loads)
	for _, f := range disjoint(mapped) {
		at := f.Start
		fill := func(end Addr) {
			if at < end {
				segments = append(segments, segment{Mapping: Mapping{at, end, f.Perm | Read, f.File, f.Offset + uint64(at-f.Start)}})
			}
		}
		for i := sort.Search(len(loads), func(i int) bool { return loads[i].End > at }); i < len(loads) && loads[i].Start < f.End; i++ {
			s := &segments[i]
			if s.Start >= f.Start {
				fill(s.Start)
				s.File, s.Offset = f.File, f.Offset+uint64(s.Start-f.Start)
			}
			at = s.End
		}
		fill(f.End)
	}
	return disjoint(segments)
}

// lacksPrivateMemory reports whether the core was written without the memory
// that every process has changed: its stacks and the executable's data.
func lacksPrivateMemory(segments []segment) bool {
	return !slices.ContainsFunc(segments, func(s segment) bool {
		return s.dumped > 0 && s.File == "" && s.Perm&Write != 0
	})
}

// setSegments makes segments the address space. Modules found so far supply
// what the process cannot have changed.
func (p *Process) setSegments(segments []segment, filtered bool) {
	var regions []region
	p.mappings = nil
	for _, s := range segments {
		var original []byte
		m := p.ModuleAt(s.Start)
		if m != nil && s.File != "" {
			// A core has every page that was written to, unless it was filtered.
			perm := m.permAt(s.Start)
			if perm&Write == 0 || s.dumped == 0 && !filtered {
				original = m.original(s.Mapping)
			}
			if s.dumped == 0 && s.Perm != 0 {
				s.Perm |= perm & Exec
			}
		}
		p.mappings = append(p.mappings, s.Mapping)
		regions = appendRegions(regions, s.Mapping, s.absence(m, filtered), s.data, original)
	}
	p.setMemory(regions)
}

// absence says why the core lacks the rest of s, which lies in module m or none.
func (s segment) absence(m *Module, filtered bool) string {
	switch {
	case s.Perm == 0:
		return noAccess
	case uint64(len(s.data)) < s.dumped:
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
