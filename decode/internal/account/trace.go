package account

import (
	"context"
	"encoding/binary"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/malloc"
	"github.com/camlscope/camlscope/internal/raw"
)

// C structures link to their parents and siblings, so that from any one of them
// nearly all are reachable. Following every pointer would make them all shared.
// The trace is breadth first from all owners at once instead, and keeps only the
// pointers on shortest paths: a chunk belongs to the nearest owner.

// A Penalty is the distance at which an owner starts. Owners with different
// penalties never tie.
type Penalty uint32

// The penalties. A global loses to a block that is one pointer farther away,
// since libraries keep lists of the objects that they have handed out.
const (
	LiveBlock Penalty = 0
	DeadBlock Penalty = 1
	Global    Penalty = hop + 2
)

const (
	hop        = 4 // the distance that one pointer adds
	queueCount = 16
	wordSize   = 8
)

// A Share says that an owner points to the memory of another, which several are equally near to.
type Share struct{ From, To Owner }

// A tracer is the state of the breadth-first search.
type tracer struct {
	// Shares lists who points to what is shared.
	Shares []Share

	bounds    Range
	distances []uint32             // by chunk
	queues    [queueCount][]uint32 // chunks to scan, by distance
	now       uint32               // the distance up to which all has been scanned
	// shared has the owner that was made for each chunk that is shared.
	shared map[int]Owner
	// startsOnly says that pointers into the middle of a chunk do not count.
	startsOnly bool

	spanStart core.Addr
	span      []byte
}

// Refer records that an owner holds a word which may be a pointer.
func (l *Ledger) Refer(o Owner, h Penalty, word uint64) { l.reach(o, l.now+uint32(h)+hop, word) }

// ReferRange is Refer for each word of some memory.
func (l *Ledger) ReferRange(o Owner, h Penalty, r Range) {
	l.scan(r, func(_ core.Addr, word uint64) { l.Refer(o, h, word) })
}

// chunkOf returns the chunk in use that a word points into.
func (l *Ledger) chunkOf(word uint64) (int, malloc.Chunk, bool) {
	i, ok := l.Malloc.Index(core.Addr(word))
	if !ok {
		return 0, malloc.Chunk{}, false
	}
	// The allocator's own links point to headers, and linger in memory that it has handed out again.
	c := l.Malloc.Chunk(i)
	return i, c, c.State == malloc.InUse && core.Addr(word) >= c.Addr
}

// IsUnowned reports whether a word points to the start of a chunk in use that has
// no owner yet. It may be called from several goroutines at once.
func (l *Ledger) IsUnowned(word uint64) bool {
	if core.Addr(word)-l.bounds.Start >= l.bounds.End-l.bounds.Start {
		return false
	}
	// Some libraries put a word or two of their own before what they hand out.
	i, c, ok := l.chunkOf(word)
	return ok && l.owners[i] == 0 && core.Addr(word)-c.Addr <= malloc.HeaderSize && word%wordSize == 0
}

// IsContested reports whether a word points into a chunk in use that has not been assigned for certain.
func (l *Ledger) IsContested(word uint64) bool {
	i, _, ok := l.chunkOf(word)
	return ok && (l.owners[i] == 0 || l.distances != nil && l.distances[i] != 0)
}

func (l *Ledger) reach(o Owner, distance uint32, word uint64) {
	i, c, ok := l.chunkOf(word)
	if !ok || l.startsOnly && core.Addr(word) != c.Addr {
		return
	}
	if l.distances == nil {
		l.distances = make([]uint32, len(l.owners))
	}
	switch {
	case l.owners[i] == 0:
		l.give(i, c, o)
	case distance < l.distances[i]: // an owner with a larger penalty came first
		l.owners[i] = o
	case distance == l.distances[i] && l.owners[i] != o && l.holdings[o].Sharing:
		l.share(i, o)
		return
	default:
		return
	}
	l.distances[i] = distance
	l.queues[distance%queueCount] = append(l.queues[distance%queueCount], uint32(i))
}

// share makes chunk i the start of a holding of its own, to which o is one more way.
func (l *Ledger) share(i int, o Owner) {
	if l.shared[i] == 0 {
		if l.shared == nil {
			l.shared = map[int]Owner{}
		}
		first := l.owners[i]
		l.owners[i] = l.NewOwner(l.holdings[first])
		l.shared[i] = l.owners[i]
		l.Shares = append(l.Shares, Share{first, l.owners[i]})
	}
	if s := (Share{o, l.owners[i]}); l.Shares[len(l.Shares)-1] != s {
		l.Shares = append(l.Shares, s)
	}
}

// Trace gives each chunk that the words referred so far lead to to its nearest
// owner. Owners that are referred later get only what is left.
func (l *Ledger) Trace(ctx context.Context) error {
	for idle, scanned := 0, 0; idle < queueCount; l.now++ {
		queue := l.queues[l.now%queueCount]
		if len(queue) == 0 {
			idle++
			continue
		}
		for _, i := range queue {
			scanned++
			if scanned%1024 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			if l.distances[i] == l.now {
				l.scanChunk(int(i))
			}
		}
		idle, l.queues[l.now%queueCount] = 0, queue[:0]
	}
	l.shared = nil
	return ctx.Err()
}

// TraceStarts is Trace from some memory of an owner that keeps exact pointers to all
// that it allocates. Pointers into the middle of a chunk are then about something else.
func (l *Ledger) TraceStarts(ctx context.Context, o Owner, from ...Range) error {
	l.startsOnly = true
	defer func() { l.startsOnly = false }()
	for _, r := range from {
		l.ReferRange(o, LiveBlock, r)
	}
	return l.Trace(ctx)
}

// Near returns the bytes of the chunks without an owner that a few exact pointers lead to from some memory. It assigns nothing.
func (l *Ledger) Near(from ...Range) (bytes int64) {
	const hops, largestScanned = 4, 64 << 10
	seen := map[int]bool{}
	for range hops {
		var next []Range
		for _, r := range from {
			l.scan(r, func(_ core.Addr, word uint64) {
				i, c, ok := l.chunkOf(word)
				if !ok || core.Addr(word) != c.Addr || l.owners[i] != 0 || seen[i] {
					return
				}
				seen[i] = true
				bytes += c.Size
				if c.Size <= largestScanned {
					next = append(next, Span(c.Addr, c.Usable()))
				}
			})
		}
		from = next
	}
	return bytes
}

func (l *Ledger) scanChunk(i int) {
	c, o := l.Malloc.Chunk(i), l.owners[i]
	l.scan(Span(c.Addr, c.Usable()), func(_ core.Addr, word uint64) {
		if word-uint64(c.Addr) >= uint64(c.Size-malloc.HeaderSize) {
			l.reach(o, l.now+hop, word)
		}
	})
}

// scan calls visit for each aligned word of r that lies within the bounds of malloc's heap.
func (l *Ledger) scan(r Range, visit func(at core.Addr, word uint64)) {
	const step = 1 << 18
	low, width := uint64(l.bounds.Start), uint64(l.bounds.End-l.bounds.Start)
	for a := raw.AlignUp(r.Start, wordSize); a+wordSize <= r.End && width > 0; {
		end := min(r.End, a+step) &^ (wordSize - 1)
		if end-a == step && l.pages.untouched(Range{Start: a, End: end}) {
			a = end
			continue
		}
		data := l.view(a, end)
		if len(data) < wordSize {
			a = a&^(pageSize-1) + pageSize
			continue
		}
		for ; len(data) >= wordSize; data, a = data[wordSize:], a+wordSize {
			if word := binary.LittleEndian.Uint64(data); word-low < width {
				visit(a, word)
			}
		}
	}
}

// view returns the memory from a towards end that is contiguous. It is empty if a cannot be read.
func (l *Ledger) view(a, end core.Addr) []byte {
	if uint64(a-l.spanStart) >= uint64(len(l.span)) {
		var err error
		l.spanStart, l.span, err = l.proc.Span(a)
		if err != nil {
			return nil
		}
	}
	data := l.span[a-l.spanStart:]
	return data[:min(len(data), int(end-a))]
}
