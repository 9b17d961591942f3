// Package corefile reads and writes what Linux puts in an ELF core: its segments,
// and the notes on threads and mapped files.
package corefile

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/camlscope/camlscope/core/internal/elfimage"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

var le = binary.LittleEndian

// A Segment is a mapping and what a core holds of it.
type Segment struct {
	machine.Mapping
	FileOffset uint64 // in the core
	Dumped     uint64 // bytes that the core should hold, from Start on
	Data       []byte // those that it does
}

// Segments returns a core's PT_LOAD segments, in order.
func Segments(h *elfimage.Headers, data []byte) []Segment {
	var segments []Segment
	for prog := range h.Segments(elf.PT_LOAD) {
		m := machine.Mapping{Start: machine.Addr(prog.Vaddr), End: machine.Addr(prog.Vaddr + prog.Memsz), Perm: elfimage.PermOf(prog)}
		dumped := min(prog.Filesz, prog.Memsz)
		segments = append(segments, Segment{m, prog.Off, dumped, raw.Clip(data, prog.Off, dumped)})
	}
	return disjoint(segments)
}

// disjoint sorts segments, and drops those that damage made empty or overlap.
func disjoint(segments []Segment) []Segment {
	slices.SortStableFunc(segments, func(a, b Segment) int { return cmp.Compare(a.Start, b.Start) })
	var end machine.Addr
	return slices.DeleteFunc(segments, func(s Segment) bool {
		damaged := s.End <= s.Start || s.Start < end
		if !damaged {
			end = s.End
		}
		return damaged
	})
}

// WithFiles names the file of each segment, and adds the parts of files that
// have no segment: gcore writes none for what it leaves out.
func WithFiles(loads []Segment, files []machine.Mapping) []Segment {
	var mapped []Segment
	for _, f := range files {
		mapped = append(mapped, Segment{Mapping: f})
	}
	segments := slices.Clone(loads)
	for _, f := range disjoint(mapped) {
		at := f.Start
		fill := func(end machine.Addr) {
			if at < end {
				segments = append(segments, Segment{Mapping: machine.Mapping{Start: at, End: end, Perm: f.Perm | machine.Read, File: f.File, Offset: f.Offset + uint64(at-f.Start)}})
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
