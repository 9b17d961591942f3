package malloc

import (
	"cmp"
	"iter"
	"slices"

	"github.com/camlscope/camlscope/core"
)

const (
	stateMask = 7
	mappedBit = 8
	// indexShift is the logarithm of the bytes for which the index has one entry.
	indexShift = 11
)

// A table holds the chunks in flat arrays.
type table struct {
	// starts has where each chunk starts, plus its State and mappedBit.
	starts []uint64
	// last has a bit for each chunk that ends a run. Any other ends where the next starts.
	last []uint64
	runs []run
}

// A run is the chunks of one segment.
type run struct {
	Range
	first, count int
	// index has, for each 2 KiB of a run of several chunks, the chunk in which it starts, less first.
	index []uint32
}

func (s *segment) chunk(i int) Chunk {
	end := s.end
	if i+1 < len(s.chunks) {
		end = startOf(s.chunks[i+1])
	}
	return chunkOf(s.chunks[i], end)
}

func startOf(word uint64) core.Addr { return core.Addr(word &^ (HeaderSize - 1)) }

func chunkOf(word uint64, end core.Addr) Chunk {
	start := startOf(word)
	return Chunk{Addr: start + HeaderSize, Size: int64(end - start), State: State(word & stateMask), Mapped: word&mappedBit != 0}
}

// index fills the table. It leaves out a segment that overlaps the one before, as only damage can make it.
func (t *table) index(segments []*segment) {
	slices.SortFunc(segments, func(a, b *segment) int { return cmp.Compare(a.start, b.start) })
	total := 0
	for _, s := range segments {
		total += len(s.chunks)
	}
	t.starts, t.last = make([]uint64, 0, total), make([]uint64, total/64+1)
	for _, s := range segments {
		if n := len(t.runs); n > 0 && s.start < t.runs[n-1].End {
			continue
		}
		if s.mapped {
			s.chunks[0] |= mappedBit
		}
		t.runs = append(t.runs, run{Range{s.start, s.end}, len(t.starts), len(s.chunks), indexOf(s)})
		t.starts = append(t.starts, s.chunks...)
		last := len(t.starts) - 1
		t.last[last/64] |= 1 << (last % 64)
		s.chunks = nil
	}
}

func indexOf(s *segment) []uint32 {
	if len(s.chunks) == 1 {
		return nil
	}
	index := make([]uint32, (s.end-s.start-1)>>indexShift+1)
	chunk := 0
	for i := range index {
		for chunk+1 < len(s.chunks) && startOf(s.chunks[chunk+1]) <= s.start+core.Addr(i)<<indexShift {
			chunk++
		}
		index[i] = uint32(chunk)
	}
	return index
}

// Len returns the number of chunks.
func (t *table) Len() int { return len(t.starts) }

// Chunk returns the chunk with a number from 0 to below Len.
func (t *table) Chunk(i int) Chunk {
	if t.last[i/64]>>(i%64)&1 == 0 {
		return chunkOf(t.starts[i], startOf(t.starts[i+1]))
	}
	return chunkOf(t.starts[i], t.runAt(startOf(t.starts[i])).End)
}

// Chunks yields every chunk with its number, in order of address.
func (t *table) Chunks() iter.Seq2[int, Chunk] {
	return func(yield func(int, Chunk) bool) {
		for i := range t.starts {
			if !yield(i, t.Chunk(i)) {
				return
			}
		}
	}
}

// Bounds returns a range that holds every chunk.
func (t *table) Bounds() Range {
	if len(t.runs) == 0 {
		return Range{}
	}
	return Range{t.runs[0].Start, t.runs[len(t.runs)-1].End}
}

// Index returns the number of the chunk whose [Chunk.Extent] holds a.
func (t *table) Index(a core.Addr) (int, bool) {
	r := t.runAt(a)
	if r == nil {
		return 0, false
	}
	i := r.first
	if r.index != nil {
		i += int(r.index[(a-r.Start)>>indexShift])
	}
	for i+1 < r.first+r.count && startOf(t.starts[i+1]) <= a {
		i++
	}
	return i, true
}

// At returns the chunk in whose usable bytes a lies.
func (t *table) At(a core.Addr) (Chunk, bool) {
	i, ok := t.Index(a - wordSize)
	if !ok {
		return Chunk{}, false
	}
	c := t.Chunk(i)
	return c, a >= c.Addr && a < c.Addr.Add(c.Usable())
}

func (t *table) runAt(a core.Addr) *run {
	lo, hi := 0, len(t.runs)
	for lo < hi {
		mid := int(uint(lo+hi) >> 1)
		switch r := &t.runs[mid]; {
		case a >= r.End:
			lo = mid + 1
		case a < r.Start:
			hi = mid
		default:
			return r
		}
	}
	return nil
}

// starting returns the number of the chunk for which malloc returned a.
func (t *table) starting(a core.Addr) (int, bool) {
	i, ok := t.Index(a)
	return i, ok && startOf(t.starts[i]) == a-HeaderSize
}

func (t *table) setState(i int, s State) { t.starts[i] = t.starts[i]&^stateMask | uint64(s) }

// Segments yields, in order, the stretches of memory that the chunks fill.
func (t *table) Segments() iter.Seq[Range] {
	return func(yield func(Range) bool) {
		for _, r := range t.runs {
			if !yield(r.Range) {
				return
			}
		}
	}
}
