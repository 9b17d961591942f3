package gcheap

import (
	"encoding/binary"
	"iter"
	"unsafe"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/prefetch"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// A State says what a stretch of memory is to the collector.
type State uint8

// The states of memory.
const (
	Unknown    State = iota // the memory, or what describes it, is missing
	Allocated               // a heap block, which may be unreachable
	Free                    // unallocated space, or reserved and not yet written
	Garbage                 // a block found dead and not yet swept: its fields may dangle
	Damaged                 // from an impossible header up to the next sound one
	StaleYoung              // minor heap space that the last minor collection vacated
	Static                  // static data, or an atom
	Outside                 // not OCaml's memory
)

// String returns a word or two for the state.
func (s State) String() string {
	return [...]string{"unknown", "allocated", "free", "garbage", "damaged", "stale young", "static", "outside"}[s]
}

// A Block is one stretch of a region. Header means something only if it is
// Allocated or Garbage.
type Block struct {
	Addr   core.Addr // one word past the header, as a value would point
	End    core.Addr // of the stretch, which in a pool is a whole slot
	Header repr.Header
	status
}

// A status is a struct of its own so that a Block has four fields, the most that Go keeps in
// registers. That halves the time of a walk.
type status struct {
	State State

	// Forwarded marks a young block that a minor collection, still running,
	// has copied. Its first field points to the copy, and Header is as it was.
	Forwarded bool
}

// Blocks yields stretches that cover a region, in order. After a damaged
// header the walk goes on from the next sound one. Static data yields nothing.
func (r *Heap) Blocks(g Region) iter.Seq[Block] {
	return func(yield func(Block) bool) {
		if g.Kind == StaticRegion {
			return
		}
		w := r.walker(g)
		for at := g.Start; at < g.End; {
			b := w.block(at)
			// The processor does not fetch ahead into the next page by itself.
			if ahead := uint64(at-w.start) + 4096; ahead < uint64(len(w.data)) {
				prefetch.Block(unsafe.Pointer(&w.data[ahead]))
			}
			at = b.End
			if !yield(b) {
				return
			}
		}
	}
}

// A walker reads the headers of one region.
type walker struct {
	r      *Heap
	region Region
	live   liveness

	start core.Addr // of data, the span read last
	data  []byte
}

func (r *Heap) walker(g Region) walker {
	return walker{r: r, region: g, live: r.colours()}
}

func (w *walker) header(a core.Addr) (repr.Header, bool) {
	if a < w.start || uint64(a-w.start)+repr.WordSize > uint64(len(w.data)) {
		var err error
		w.start, w.data, err = w.r.Process().Span(a)
		if err != nil || uint64(a-w.start)+repr.WordSize > uint64(len(w.data)) {
			w.data = nil
			return 0, false
		}
	}
	return repr.Header(binary.LittleEndian.Uint64(w.data[a-w.start:])), true
}

// block returns the stretch whose header is at a.
func (w *walker) block(a core.Addr) Block {
	h, ok := w.header(a)
	b := Block{Addr: a + repr.WordSize, End: w.region.End, Header: h}
	switch {
	case !ok:
	case w.region.Kind == PoolRegion && w.region.Slot == 0:
		b.State = Free
	case w.region.Kind == PoolRegion:
		b.End, b.State = a+core.Addr(w.region.Slot)*repr.WordSize, w.slotState(a, h)
	case w.region.Kind != LargeRegion:
		return w.adjacentBlock(a, h)
	case h.Wosize() > 1 && blockEnd(a, h) == b.End:
		b.State = w.majorState(a, h)
	default:
		b.State = Damaged
	}
	return b
}

// blockEnd returns the end of the block whose header h is at a.
func blockEnd(a core.Addr, h repr.Header) core.Addr {
	return a + core.Addr(h.Wosize()+1)*repr.WordSize
}

func (w *walker) slotState(a core.Addr, h repr.Header) State {
	switch wosize, slot := h.Wosize(), w.region.Slot; {
	case h == 0:
		return Free
	case wosize == 0 || wosize >= slot || wosize < slot*7/8-1: // a smaller class would have served
		return Damaged
	}
	return w.majorState(a, h)
}

// adjacentBlock is block for the regions in which only a header tells where the next one is.
func (w *walker) adjacentBlock(a core.Addr, h repr.Header) Block {
	b := Block{Addr: a + repr.WordSize, Header: h}
	if w.isForwarded(h) {
		b.Header, b.Forwarded = w.headerOfCopy(a), true
	}
	if !w.sound(a, b.Header) {
		b.State, b.End = Damaged, w.resync(a+repr.WordSize)
		if w.region.Unsettled(a) {
			b.State = Free
		}
		return b
	}
	b.End = blockEnd(a, b.Header)
	switch {
	case b.Header.Wosize() == 0:
		b.State = Free
	case w.region.Kind == MinorRegion:
		b.State = Allocated
	case b.Header.Colour() == blue:
		b.State = Free
	default:
		b.State = w.majorState(a, b.Header)
	}
	return b
}

func (w *walker) isForwarded(h repr.Header) bool {
	return h == 0 && w.region.Kind == MinorRegion && w.r.Collecting() != threads.NoCollection && w.r.Promoting()
}

// headerOfCopy returns the header that was at a before its block was forwarded.
func (w *walker) headerOfCopy(a core.Addr) repr.Header {
	m := w.r.Peek()
	return repr.Header(m.Word(m.Addr(a+repr.WordSize)-repr.WordSize)) &^ colourBits
}

// maxYoungWosize is the size of the largest block in a minor heap.
const maxYoungWosize = 256

// sound reports whether h can be the header at a, among blocks end to end.
func (w *walker) sound(a core.Addr, h repr.Header) bool {
	wosize := h.Wosize()
	switch {
	case blockEnd(a, h) > w.region.End:
		return false
	case wosize == 0 && h.Tag() == repr.AbstractTag && !w.r.Multicore(): // what Obj.truncate leaves of one word
		return h.Colour() == white || h.Colour() == black
	case w.region.Kind == MinorRegion:
		// C code made black ones up to 4.10. Any other colour shows a stray word.
		return 0 < wosize && wosize <= maxYoungWosize && (h.Colour() == white || h.Colour() == black && !w.r.AtLeast(4, 11))
	case wosize == 0: // a fragment
		return h == 0
	}
	return true
}

// resync returns the first address from a on at which a run of sound headers
// starts. Pointers, text and small integers all make impossible sizes, so
// chance rarely gives a run.
func (w *walker) resync(a core.Addr) core.Addr {
	const run = 6
	for ; a < w.region.End; a += repr.WordSize {
		at := a
		for n := 0; ; n++ {
			if n == run || at == w.region.End {
				return a
			}
			h, ok := w.header(at)
			if !ok && n == 0 {
				return a
			}
			if ok && w.isForwarded(h) {
				h = w.headerOfCopy(at)
			}
			if !ok || !w.sound(at, h) || n == 0 && h.Wosize() == 0 {
				break
			}
			at = blockEnd(at, h)
		}
	}
	return w.region.End
}

func (w *walker) majorState(a core.Addr, h repr.Header) State {
	if h.Colour() == w.live.garbage && a >= w.live.from {
		return Garbage
	}
	return Allocated
}
