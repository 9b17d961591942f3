package account

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/malloc"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/raw"
)

var (
	mallocFree     = &Part{Name: "malloc, free"}
	mallocOverhead = &Part{Name: "malloc's own records"}
	programFiles   = &Part{Name: "the executable and its libraries"}
	unexplained    = &Part{
		Name:   "unexplained",
		Advice: "It is anonymous memory that neither glibc's malloc nor the runtime accounts for: look for another allocator, or for C code that calls mmap.",
	}
)

// A Statement is the resident size of each part, before it becomes a report.
type Statement struct {
	ledger *Ledger
	lines  map[*Part]*Line
}

// A Line is the figures of one part.
type Line struct {
	info.MemoryPart
	details map[string]*info.MemoryDetail
}

// Line returns the figures of a part, which the caller may change.
func (s *Statement) Line(p *Part) *Line {
	if s.lines[p] == nil {
		s.lines[p] = &Line{MemoryPart: info.MemoryPart{Name: p.Name, Conservative: p.Conservative, Contents: p.Contents, Buffers: p.Buffers, Advice: p.Advice}}
	}
	return s.lines[p]
}

func (line *Line) add(d info.MemoryDetail) {
	line.Resident += d.Resident
	line.Size += d.Size
	line.Addr = cmp.Or(line.Addr, d.Addr)
	if d.Name == "" {
		return
	}
	if line.details == nil {
		line.details = map[string]*info.MemoryDetail{}
	}
	sum := line.details[d.Name]
	if sum == nil {
		line.details[d.Name] = &d
		return
	}
	sum.Count += d.Count
	sum.Resident += d.Resident
	sum.Size += d.Size
}

// Resident returns how much of a range is resident.
func (l *Ledger) Resident(r Range) int64 { return l.pages.bytes(r) }

// Statement sums the resident bytes of a ledger that is closed.
func (l *Ledger) Statement(ctx context.Context) (*Statement, error) {
	s := &Statement{ledger: l, lines: map[*Part]*Line{}}
	resident := make([]int64, len(l.holdings))
	for _, e := range l.extents {
		resident[e.owner] += l.Resident(e.Range)
	}
	if err := s.addChunks(ctx, resident); err != nil {
		return nil, err
	}
	for o, h := range l.holdings {
		if h.Pieces == 0 {
			continue
		}
		line := s.Line(h.Part)
		line.add(info.MemoryDetail{Name: h.Name, Count: h.Pieces, Resident: resident[o], Size: h.Bytes, Addr: h.Addr})
		if h.Listed {
			line.Listed += resident[o]
		}
	}
	s.addGaps()
	return s, ctx.Err()
}

// addChunks adds the resident bytes of each chunk to its owner's, or else to a part.
func (s *Statement) addChunks(ctx context.Context, resident []int64) error {
	l := s.ledger
	var trimmable int64
	for i, c := range l.Malloc.Chunks() {
		if i%(1<<16) == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		extent := c.Extent()
		d := info.MemoryDetail{Count: 1, Resident: l.Resident(extent), Size: c.Size, Addr: c.Addr}
		switch {
		case l.owners[i] != 0:
			resident[l.owners[i]] += d.Resident
		case c.State == malloc.InUse:
			s.Line(unownedPart).add(d)
		case c.State == malloc.Overhead:
			s.Line(mallocOverhead).add(d)
		default:
			s.Line(mallocFree).add(d)
			const links = 48 // which a free chunk keeps
			trimmable += l.Resident(Range{Start: raw.AlignUp(extent.Start+links, pageSize), End: extent.End &^ (pageSize - 1)})
		}
	}
	free := s.Line(mallocFree)
	free.Remark = "in " + value.Plural(l.Malloc.Arenas, "arena")
	free.Advice = "It lies in small pieces between chunks in use, where malloc can reuse it but not return it."
	if trimmable*4 >= free.Resident {
		free.Advice = fmt.Sprintf("A call of malloc_trim(0) from C would return about %s to the system.", value.Bytes(trimmable))
	}
	if l.Malloc.Arenas > 2 {
		free.Advice += " MALLOC_ARENA_MAX=2 in the environment makes threads share what is free."
	}
	return nil
}

// addGaps adds the memory that is neither assigned nor malloc's: files, and what stays unexplained.
func (s *Statement) addGaps() {
	l := s.ledger
	for m, gap := range l.gaps {
		recorded := l.pages.of(m)
		if module, r := l.moduleIn(gap); module != nil {
			s.Line(programFiles).add(l.measure(filepath.Base(module.Path), m, r))
			gap.Start = r.End
		}
		name := cmp.Or(m.File, recorded.Name)
		switch {
		case gap.Start == gap.End:
		case recorded.Shared || m.File != "":
			s.Line(l.FilePart(m)).add(l.measure("", m, gap))
		case strings.HasPrefix(name, "[v"): // the kernel's own pages
			s.Line(programFiles).add(l.measure(name, m, gap))
		case l.isStack(m, gap):
			s.Line(threadStacksPart).add(l.measure("stack that libc keeps of a thread that ended", m, gap))
		default:
			s.Line(unexplained).add(l.measure(fmt.Sprintf("%s at %v", cmp.Or(name, "anonymous mapping"), m.Start), m, gap))
		}
	}
}

// FilePart returns the part for a mapping of a file or of shared memory.
func (l *Ledger) FilePart(m core.Mapping) *Part {
	name := "mapped file " + m.File
	if recorded := l.pages.of(m); recorded.Shared {
		name = "shared mapping " + cmp.Or(m.File, recorded.Name, "with no name")
	}
	if l.files[name] == nil {
		l.files[name] = &Part{Name: name, Advice: "Other processes may share these pages, and the kernel can drop those that are also on disk. Only unmapping it is sure to."}
	}
	return l.files[name]
}

// measure returns the figures of part of a mapping.
func (l *Ledger) measure(name string, m core.Mapping, r Range) info.MemoryDetail {
	d := info.MemoryDetail{Name: name, Size: int64(r.End - r.Start), Addr: r.Start}
	switch {
	case l.pages.recorded && r.Start == m.Start && r.End == m.End:
		d.Resident = int64(l.pages.of(m).Resident)
	case l.pages.recorded || m.Perm&core.Write != 0 && (m.File == "" || l.proc.ModuleAt(r.End-pageSize) != nil):
		d.Resident = l.Resident(r)
	}
	return d
}

// isStack reports whether a gap ends as glibc's stacks do on amd64: with a descriptor that points to itself.
func (l *Ledger) isStack(m core.Mapping, gap Range) bool {
	const alignment = 64
	for a := gap.End - pageSize; m.Perm&core.Write != 0 && gap.End-gap.Start > pageSize && a < gap.End; a += alignment {
		self, _ := l.proc.Word(a)
		again, _ := l.proc.Word(a + 2*wordSize)
		if core.Addr(self) == a && again == self {
			return true
		}
	}
	return false
}

// Report puts the lines in order, and picks the advice.
func (s *Statement) Report() info.Memory {
	l := s.ledger
	r := info.Memory{Estimated: !l.pages.recorded, Swapped: l.pages.swapped, Missing: l.Missing, Parts: []info.MemoryPart{}, Advice: []string{}}
	lines := slices.SortedFunc(maps.Values(s.lines), func(a, b *Line) int {
		return cmp.Or(cmp.Compare(b.Resident, a.Resident), cmp.Compare(a.Name, b.Name))
	})
	for _, line := range lines {
		line.Details = line.sortedDetails()
		r.Resident += line.Resident
		switch {
		case line == s.lines[unexplained]:
			r.Unexplained, r.Mappings = line.Resident, line.Details
		case line.Resident > 0:
			r.Parts = append(r.Parts, line.MemoryPart)
		}
	}
	if rest := l.pages.resident - r.Resident; rest > 0 {
		r.Resident += rest
		r.Unexplained += rest
	}
	const mostAdvice, leastShare, leastBytes = 2, 10, 1e6
	for _, line := range lines {
		if line.Advice != "" && line.Resident >= max(leastBytes, r.Resident/leastShare) && len(r.Advice) < mostAdvice {
			r.Advice = append(r.Advice, fmt.Sprintf("%s is %s. %s", value.Bytes(line.Resident), value.Quote([]byte(line.Name)), line.Advice))
		}
	}
	return r
}

func (line *Line) sortedDetails() (details []info.MemoryDetail) {
	const most = 20
	for _, d := range line.details {
		if d.Resident > 0 {
			details = append(details, *d)
		}
	}
	slices.SortFunc(details, func(a, b info.MemoryDetail) int {
		return cmp.Or(cmp.Compare(b.Resident, a.Resident), cmp.Compare(a.Name, b.Name))
	})
	return details[:min(len(details), most)]
}

// Process accounts for a process whose runtime says nothing of its memory.
func Process(ctx context.Context, p *core.Process) (info.Memory, error) {
	if err := p.Release(ctx); err != nil {
		return info.Memory{}, err
	}
	l, err := Open(ctx, p, nil)
	if err != nil {
		return info.Memory{}, err
	}
	s, err := l.Finish(ctx)
	if err != nil {
		return info.Memory{}, err
	}
	return s.Report(), nil
}

// Finish traces from the owners so far, from C's globals and from all else. It then closes the ledger.
func (l *Ledger) Finish(ctx context.Context) (*Statement, error) {
	l.ReferGlobals(nil)
	if err := l.Trace(ctx); err != nil {
		return nil, err
	}
	if _, err := l.TraceRest(ctx); err != nil {
		return nil, err
	}
	l.Close()
	return l.Statement(ctx)
}
