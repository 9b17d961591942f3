// Package account gives each byte of a process to one owner, and sums what is
// resident. It knows no language.
//
// A runtime first assigns the memory that it knows for certain. The rest of
// malloc's chunks go to whatever points to them by the shortest way, and those
// that nothing points to are leaked.
package account

import (
	"context"
	"errors"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/malloc"
)

// A Range is some addresses.
type Range = malloc.Range

// Span returns the range of some bytes from start on.
func Span(start core.Addr, bytes int64) Range { return Range{Start: start, End: start.Add(bytes)} }

// A Part is a line of the report.
type Part struct {
	Name string
	// Advice says what to try if the part is large.
	Advice string
	// Conservative says that its chunks are found by following what look like pointers.
	Conservative bool
	// Contents and Buffers are as in [info.MemoryPart].
	Contents info.Contents
	Buffers  string
}

// An Owner is the number of a [Holding]. Zero is nobody.
type Owner uint32

// A Holding is the memory of one owner.
type Holding struct {
	Part *Part
	// Name names it among the details of its part. It may be empty.
	Name string
	// Addr is that of its lowest piece, and Pieces and Bytes count them.
	// [Ledger.Close] sets these three.
	Addr          core.Addr
	Pieces, Bytes int64
	// Listed says that it is in the dominator tree.
	Listed bool
	// Sharing says that a chunk which is as near to another such owner belongs to neither.
	Sharing bool
}

// An extent is memory of one owner that is not malloc's.
type extent struct {
	Range
	owner Owner
}

// A Ledger records who owns the memory of one stopped process.
type Ledger struct {
	// Malloc has no chunks if the process uses another allocator.
	Malloc *malloc.Heap
	// Missing says why some memory may be unexplained, or in the wrong part.
	Missing []string

	proc     *core.Process
	pages    *pages
	stacks   []stack
	holdings []Holding // by Owner
	owners   []Owner   // by chunk
	extents  []extent
	files    map[string]*Part
	unowned  int64 // bytes of the chunks in use that have no owner yet

	tracer
}

// Open walks malloc's heap, and assigns the stacks of threads. The ranges given
// are known not to be malloc's, which saves looking there.
func Open(ctx context.Context, p *core.Process, foreign []Range) (*Ledger, error) {
	l := &Ledger{proc: p, pages: newPages(p), stacks: threadStacks(p), holdings: make([]Holding, 1), files: map[string]*Part{}}
	for _, s := range l.stacks {
		foreign = append(slices.Clip(foreign), s.Range)
	}
	var err error
	l.Malloc, err = malloc.Walk(ctx, p, foreign)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, malloc.ErrOtherAllocator):
		l.Malloc = &malloc.Heap{Missing: []string{err.Error() + "; what C code allocated is unexplained, and listed by mapping"}}
	case err != nil:
		l.Malloc = &malloc.Heap{Missing: []string{err.Error()}}
	}
	l.Missing = slices.Clone(l.Malloc.Missing)
	l.owners = make([]Owner, l.Malloc.Len())
	l.bounds = l.Malloc.Bounds()
	for _, c := range l.Malloc.Chunks() {
		if c.State == malloc.InUse {
			l.unowned += c.Size
		}
	}
	running := l.NewOwner(Holding{Part: threadStacksPart})
	for _, s := range l.stacks {
		l.Assign(running, s.Range)
	}
	return l, nil
}

// NewOwner adds an owner that has nothing yet.
func (l *Ledger) NewOwner(h Holding) Owner {
	l.holdings = append(l.holdings, h)
	return Owner(len(l.holdings) - 1)
}

// Holding returns what an owner has. It is valid until the next owner is added.
func (l *Ledger) Holding(o Owner) *Holding { return &l.holdings[o] }

// Assign gives an owner some memory whose contents are not to be searched for
// pointers. If that starts in a chunk, the owner gets all of the chunk. Assign
// returns false if the chunk is free or has an owner.
func (l *Ledger) Assign(o Owner, r Range) bool {
	i, ok := l.Malloc.Index(r.Start)
	if !ok {
		l.extents = append(l.extents, extent{r, o})
		return true
	}
	c := l.Malloc.Chunk(i)
	if c.State != malloc.InUse || l.owners[i] != 0 {
		return false
	}
	l.give(i, c, o)
	return true
}

func (l *Ledger) give(i int, c malloc.Chunk, o Owner) {
	l.owners[i] = o
	l.unowned -= c.Size
}

// Unowned returns the bytes of the chunks in use that have no owner yet.
func (l *Ledger) Unowned() int64 { return l.unowned }

// AssignEach offers each chunk in use that has no owner to choose, which returns its owner or zero.
func (l *Ledger) AssignEach(choose func(malloc.Chunk) Owner) {
	for i, c := range l.Malloc.Chunks() {
		if c.State != malloc.InUse || l.owners[i] != 0 {
			continue
		}
		if o := choose(c); o != 0 {
			l.give(i, c, o)
		}
	}
}

// Close ends the assigning, and counts what each owner has.
func (l *Ledger) Close() {
	l.extents = disjoint(l.extents)
	count := func(o Owner, a core.Addr, bytes int64) {
		h := &l.holdings[o]
		if h.Pieces == 0 {
			h.Addr = a
		}
		h.Pieces++
		h.Bytes += bytes
	}
	for i, c := range l.Malloc.Chunks() {
		if l.owners[i] != 0 {
			count(l.owners[i], c.Addr, c.Size)
		}
	}
	for _, e := range l.extents {
		count(e.owner, e.Start, int64(e.End-e.Start))
	}
	l.distances, l.queues = nil, [queueCount][]uint32{}
}
