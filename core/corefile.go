package core

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
)

// A segment is a mapping and what a core holds of it.
type segment struct {
	Mapping
	dumped uint64 // bytes that the core should hold, from Start on
	data   []byte // those that it does
}

func (p *Process) openCore(_ context.Context, path string) error {
	data, err := p.arena.mapPath(path)
	if err == nil {
		err = p.loadCore(data)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (p *Process) loadCore(data []byte) error {
	h, err := parseHeaders(data)
	if err != nil {
		return err
	}
	if elf.Type(h.Type) != elf.ET_CORE {
		return errors.New("not a core file")
	}
	p.arch = h.arch
	segments := coreSegments(&h, data, p.readNotes(&h, data))
	for _, s := range segments {
		p.mappings = append(p.mappings, s.Mapping)
	}
	p.setMemory(p.coreRegions(segments, false))
	if err := p.findModules(); err != nil {
		return err
	}
	p.setMemory(p.coreRegions(segments, true))
	return nil
}

// coreSegments joins a core's PT_LOAD headers with its list of mapped files.
// gcore writes no header for a mapping that it leaves out.
func coreSegments(h *elfHeaders, data []byte, files []Mapping) []segment {
	var segments []segment
	loads := map[Addr]int{}
	for prog := range h.segments(elf.PT_LOAD) {
		start, dumped := Addr(prog.Vaddr), min(prog.Filesz, prog.Memsz)
		loads[start] = len(segments)
		m := Mapping{Start: start, End: start + Addr(prog.Memsz), Perm: Perm(prog.Flags) & (Read | Write | Exec)}
		segments = append(segments, segment{m, dumped, clip(data, prog.Off, dumped)})
	}
	for _, f := range files {
		if i, ok := loads[f.Start]; ok {
			s := &segments[i]
			s.File, s.Offset, s.End = f.File, f.Offset, max(s.End, f.End)
		} else {
			f.Perm = Read
			segments = append(segments, segment{Mapping: f})
		}
	}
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

func (p *Process) coreRegions(segments []segment, files bool) []region {
	var regions []region
	for i, s := range segments {
		at := s.Start + Addr(len(s.data))
		if at > s.Start {
			regions = append(regions, region{start: s.Start, end: at, data: s.data})
		}
		if m := p.ModuleAt(at); files && m != nil && s.File != "" && at < s.End {
			if data := clip(m.image, s.Offset+uint64(at-s.Start), uint64(s.End-at)); len(data) > 0 {
				regions = append(regions, region{start: at, end: at + Addr(len(data)), data: data})
				at += Addr(len(data))
			}
			if s.dumped == 0 {
				p.mappings[i].Perm |= m.permAt(s.Start) & Exec
			}
		}
		if at < s.End {
			regions = append(regions, region{start: at, end: s.End, missing: "is not in the core"})
		}
	}
	return regions
}
