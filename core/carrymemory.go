package core

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core/internal/corefile"
	"github.com/camlscope/camlscope/core/internal/snapshot"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
)

// A part is a range of one mapping as a snapshot holds it: its first bytes, and
// why the rest will be missing if no module supplies it.
type part struct {
	Mapping
	data      []byte
	missing   string
	continues bool // it is not the first of its mapping
}

// carryMemory lists the mappings in s, and returns their segments.
func (p *Process) carryMemory(ctx context.Context, s *snapshot.Snapshot) ([]corefile.Segment, error) {
	var parts []part
	for _, m := range p.mappings {
		parts = append(parts, p.parts(m)...)
	}
	var total uint64
	for _, part := range parts {
		total += uint64(len(part.data))
		s.Mappings = append(s.Mappings, snapshot.MappingEntry{
			Start: uint64(part.Start), Size: part.Size(), Perm: part.Perm,
			Present: uint64(len(part.data)), Missing: part.missing, Continues: part.continues,
		})
	}
	for _, e := range p.untouched {
		total -= min(total, e.Size())
	}
	var pieces []corefile.Segment
	minHole, holes := max(snapshot.MinHole, total/snapshot.MaxHoles), 0
	for _, part := range parts {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		cut := []corefile.Segment{{Mapping: part.Mapping, Data: part.data}}
		// Other debuggers would fill a hole in a module from its file.
		if uint64(len(part.data)) == part.Size() && (part.File == "" || p.ModuleAt(part.Start) == nil) {
			cut = snapshot.CutHoles(part.Mapping, part.data, p.untouched, minHole, snapshot.MaxHoles-holes)
		}
		pieces, holes = append(pieces, cut...), holes+len(cut)-1
	}
	p.noteOmissions(parts)
	return pieces, nil
}

// parts splits a mapping where its memory starts or ceases to be missing.
func (p *Process) parts(m Mapping) []part {
	if parts := p.unchangedParts(m); parts != nil {
		return parts
	}
	var parts []part
	memory := p.memory.Load()
	for at := m.Start; at < m.End; {
		end, missing := m.End, notMapped
		if r := memory.find(at); r != nil {
			end, missing = min(r.end, m.End), r.missing
			if r.lazy != nil {
				missing = notCarried + m.File
			}
		}
		if n := len(parts); n > 0 && parts[n-1].missing == missing {
			parts[n-1].End = end
		} else {
			parts = append(parts, newPart(m, at, end, missing))
		}
		at = end
	}
	for i, part := range parts {
		if part.missing == "" {
			parts[i].data, _ = p.Bytes(part.Start, int(part.Size()))
		}
	}
	return parts
}

const notCarried = "is not in the snapshot; it maps "

func newPart(m Mapping, start, end Addr, missing string) part {
	return part{Mapping: Mapping{Start: start, End: end, Perm: m.Perm, File: m.File}, missing: missing, continues: start != m.Start}
}

// unchangedParts returns the parts of a mapping that is the same as its module's
// file, or nil for any other mapping.
func (p *Process) unchangedParts(m Mapping) []part {
	module := p.ModuleAt(m.Start)
	original := module.original(m)
	if original == nil || module.permAt(m.Start)&Write != 0 {
		return nil
	}
	data, err := p.Bytes(m.Start, len(original))
	if err != nil || !bytes.Equal(data, original) {
		return nil
	}
	missing := pastFile
	var kept []machine.Extent
	if m.Offset == 0 {
		kept = append(kept, machine.Extent{Start: m.Start, End: m.Start + machine.PageSize}) // other debuggers find the build id there
	}
	if !module.isCarriedWhole() {
		missing = fmt.Sprintf("belongs to %s, whose code and constants a snapshot leaves out", module.Path)
		kept = append(kept, p.neededOf(module)...)
	}
	slices.SortFunc(kept, func(a, b machine.Extent) int { return cmp.Compare(a.Start, b.Start) })
	parts := []part{newPart(m, m.Start, m.End, missing)}
	for _, e := range kept {
		start := max(e.Start&^(machine.PageSize-1), m.Start)
		end := min(Addr(raw.AlignUp(uint64(e.End), machine.PageSize)), m.Start+Addr(len(data)))
		if start >= end {
			continue
		}
		last := &parts[len(parts)-1]
		if start > last.Start+Addr(len(last.data)) {
			last.End = start
			parts = append(parts, newPart(m, start, m.End, missing))
			last = &parts[len(parts)-1]
		}
		end = max(end, last.Start+Addr(len(last.data)))
		last.data = data[last.Start-m.Start : end-m.Start]
	}
	return parts
}

// neededOf returns what answers depend on in a library of the platform: the code
// that threads stopped in, which shows their system calls, and the constants with
// which glibc describes its threads to debuggers.
func (p *Process) neededOf(m *Module) []machine.Extent {
	const instructionSize = 16
	var needed []machine.Extent
	for _, t := range p.threads {
		needed = append(needed, machine.Extent{Start: t.Regs.PC - instructionSize, End: t.Regs.PC + instructionSize})
	}
	for s := range m.Symbols() {
		if strings.HasPrefix(s.Name, "_thread_db_") {
			needed = append(needed, machine.Extent{Start: s.Addr, End: s.Addr + Addr(s.Size)})
		}
	}
	return needed
}

// noteOmissions tells of data that the process could read and its snapshot cannot.
func (p *Process) noteOmissions(parts []part) {
	var files, secret, shared uint64
	for _, part := range parts {
		switch {
		case strings.HasPrefix(part.missing, notCarried) && part.Perm&Write != 0:
			files += part.Size()
		case part.missing == excluded:
			secret += part.Size()
		case part.missing == untouchedShared:
			shared += part.Size()
		}
	}
	note := func(size uint64, what string) {
		if size > 0 {
			p.opts.Observer.Notef("the snapshot leaves out %d kB %s", size/1000, what)
		}
	}
	note(files, "of files that the process maps as data")
	note(secret, "that the process marked with MADV_DONTDUMP")
	note(shared, "of shared memory that the process has not touched; root can save that too")
}
