package malloc

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/raw"
)

// The flags in the low bits of a chunk's size.
const (
	previousInUse = 1
	isMapped      = 2
	sizeFlags     = 7
)

const minChunk = 32

// searchBudget bounds the headers that are read in vain, at places that only look like the start of a segment.
const searchBudget = 1 << 24

// A segment is a run of chunks that lie end to end.
type segment struct {
	start, end core.Addr // of the chunks walked so far
	limit      core.Addr // which no chunk may pass
	top        core.Addr // of its arena
	inHeap     bool      // it is a heap of an arena other than the main one
	mapped     bool      // it is a single chunk with its own mapping
	fenced     bool      // it ended with fenceposts, not with the top

	// chunks has the start of each, which is a multiple of 16, plus its State.
	chunks []uint64
}

func (s *segment) add(start core.Addr, state State) {
	s.chunks = append(s.chunks, uint64(start)|uint64(state))
}

// walkSegment walks s and keeps it, as far as it is sound.
func (w *walker) walkSegment(s *segment) *segment {
	s.end = max(s.end, s.start)
	if fault := w.extend(s); fault != "" && w.ctx.Err() == nil {
		w.stopped(s, fault)
	}
	if len(s.chunks) > 0 {
		w.segments = append(w.segments, s)
	}
	return s
}

// stopped records why the walk of s went no further.
func (w *walker) stopped(s *segment, fault string) {
	at := s.end + wordSize
	if _, err := w.mem.proc.Word(at); err != nil {
		w.missingf("%d bytes of malloc's heap cannot be walked: %v", s.limit-s.end, err)
		return
	}
	w.incomplete = true
	d := Damage{Addr: at, Message: fault, Unwalked: int64(s.limit - s.end)}
	if n := len(s.chunks); n > 0 {
		d.Before = s.chunk(n - 1)
	}
	w.heap.Damage = append(w.heap.Damage, d)
}

// extend adds chunks to s up to its end. If a header is unsound, it says why.
func (w *walker) extend(s *segment) (fault string) {
	head := w.mem.word(s.end + wordSize)
	for {
		at, size, room := s.end, core.Addr(head&^sizeFlags), s.limit-s.end
		switch {
		case len(s.chunks)%(1<<16) == 0 && w.ctx.Err() != nil:
			return "the walk was cancelled"
		case size == HeaderSize && room >= 2*HeaderSize && w.mem.word(at+HeaderSize+wordSize)&^sizeFlags <= HeaderSize:
			w.fence(s)
			return ""
		case size == 0 && room == HeaderSize && s.inHeap:
			s.add(at, Overhead)
			s.end, s.fenced = s.limit, true
			return ""
		case size < minChunk || size%HeaderSize != 0 || size > room || head&isMapped != 0:
			return fmt.Sprintf("the header of the chunk at %v is %#x, which no chunk there can have", at+HeaderSize, head)
		case at == s.top:
			s.add(at, Free)
			s.end += size
			return ""
		case at < s.top && at+size > s.top, size == room:
			return fmt.Sprintf("the chunk at %v claims %d bytes, which runs past the last chunk", at+HeaderSize, size)
		}
		next := w.mem.word(at + size + wordSize)
		s.add(at, w.state(at, size, next))
		s.end += size
		head = next
	}
}

// fence adds the fenceposts that end a segment: two, or three where the old top was too small to free.
func (w *walker) fence(s *segment) {
	s.add(s.end, Overhead)
	s.end, s.fenced = s.end+2*HeaderSize, true
	if s.end%pageSize == pageSize-HeaderSize && s.end < s.limit {
		s.end += HeaderSize
	}
}

// state tells a free chunk by the header that follows it. That header may have
// been overwritten, so the chunk must also have its size at its end.
func (w *walker) state(at, size core.Addr, next uint64) State {
	if next&previousInUse != 0 || w.mem.addr(at+size) != size {
		return InUse
	}
	const forward, backward = 16, 24
	if w.mem.addr(w.mem.addr(at+forward)+backward) != at || w.mem.addr(w.mem.addr(at+backward)+forward) != at {
		w.linkDamage(at)
	}
	return Free
}

// linkDamage blames a free chunk for its links, unless they lead to other free
// chunks: it is then one of those that was written to.
func (w *walker) linkDamage(at core.Addr) {
	const forward, backward, mostReported = 16, 24, 100
	for _, link := range []core.Addr{at + forward, at + backward} {
		to := w.mem.addr(link)
		if _, ok := w.mem.read(to + backward); (!ok || to%wordSize != 0) && len(w.heap.Damage) < mostReported {
			w.damagef(link, "the free chunk at %v links to %v, which is no chunk: it was written to after it was freed", at+HeaderSize, to)
			return
		}
	}
}

// searchSegment keeps and returns the first segment of the main arena that starts
// in a range, at a multiple of step, and is sound up to its end. It returns nil if there is none.
func (w *walker) searchSegment(in Range, step, limit core.Addr) *segment {
	top := w.mem.addr(w.arenas[0] + w.layout.top)
	for a := raw.AlignUp(in.Start, step); a < in.End && w.budget > 0; a += step {
		if w.mem.word(a+wordSize)&sizeFlags != previousInUse {
			continue
		}
		s := &segment{start: a, end: a, limit: limit, top: top}
		damage := len(w.heap.Damage)
		if w.extend(s) == "" && (len(s.chunks) > 1 || a == top) {
			w.segments = append(w.segments, s)
			return s
		}
		w.heap.Damage = w.heap.Damage[:damage]
		w.budget -= len(s.chunks) + 1
	}
	return nil
}

// searchMappings finds what no record leads to: the chunks that have their own
// mapping, and the segments that the main arena mapped when brk failed.
func (w *walker) searchMappings(skip []Range) {
	skip = slices.Clone(skip)
	for _, s := range w.segments {
		skip = append(skip, Range{s.start, s.end})
	}
	slices.SortFunc(skip, func(a, b Range) int { return cmp.Compare(a.Start, b.Start) })
	var count, bytes int64
	done := func() bool {
		return w.params.found && count == w.params.mapped && bytes == w.params.mappedBytes && w.unplaced <= 0
	}
	var a core.Addr
	for _, m := range w.mem.proc.Mappings() {
		if m.File != "" || m.Perm&core.Write == 0 {
			continue
		}
		for a = max(a, m.Start); a < m.End && !done() && w.ctx.Err() == nil; a = raw.AlignUp(a, pageSize) {
			for len(skip) > 0 && skip[0].End <= a {
				skip = skip[1:]
			}
			if len(skip) > 0 && skip[0].Start <= a {
				a = skip[0].End
				continue
			}
			s := w.segmentAt(a)
			if s == nil {
				a += pageSize
				continue
			}
			if s.mapped {
				count, bytes = count+1, bytes+int64(s.end-s.start)
			}
			a = s.end
		}
	}
	if w.params.found && (count != w.params.mapped || bytes != w.params.mappedBytes) {
		const format = "malloc has %d bytes in %d chunks with their own mapping, but %d bytes in %d were found"
		w.heap.Missing = append(w.heap.Missing, fmt.Sprintf(format, w.params.mappedBytes, w.params.mapped, bytes, count))
	}
	if w.unplaced > 0 {
		w.missingf("%d bytes of malloc's main arena were not found", w.unplaced)
	}
}

// segmentAt keeps and returns the segment that starts at a page, or returns nil.
func (w *walker) segmentAt(page core.Addr) *segment {
	if w.mem.word(page) != 0 {
		return nil
	}
	head := w.mem.word(page + wordSize)
	if head&sizeFlags == previousInUse && w.unplaced > 0 {
		s := w.searchSegment(Range{page, page + 1}, pageSize, w.mem.mappedEnd(page, math.MaxUint64))
		if s != nil {
			w.unplaced -= int64(s.end - s.start)
		}
		return s
	}
	// From glibc 2.43 on, the size leaves out the header.
	size := core.Addr(head &^ sizeFlags)
	end := page + raw.AlignUp(size, pageSize)
	if head&sizeFlags != isMapped || size%pageSize != 0 && (size+HeaderSize)%pageSize != 0 || !w.mem.mapped(page, end) {
		return nil
	}
	s := &segment{start: page, end: end, mapped: true}
	s.add(page, InUse)
	w.segments = append(w.segments, s)
	return s
}
