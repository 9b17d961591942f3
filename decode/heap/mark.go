package heap

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/prefetch"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/mapped"
)

const (
	// lookahead is how many blocks are being fetched while one is scanned.
	// Marking is bound by memory latency, and this hides most of it.
	lookahead = 32
	// batchSize is how many look-ups the later stages start before they wait for any.
	batchSize = 128
	// pollInterval is how many blocks a marker scans between looks at the others.
	pollInterval = 2048
)

var errOverlap = errors.New("the heap is damaged: its reachable blocks overlap; run verify")

// A marking is one traversal from a set of addresses, shared by several markers.
type marking struct {
	rt       Runtime
	store    *arena.Store
	space    *space
	observer core.Observer
	marked   bitset
	again    bitset // blocks met more than once
	expected int64  // bytes, for the progress bar
	capacity int64  // bytes in all regions
	markers  []*marker

	idle atomic.Int32
	done atomic.Int64 // bytes scanned

	mu    sync.Mutex
	wake  sync.Cond
	spare [][]uint64 // fields that any marker may follow
	over  bool
	err   error
}

// A marker is one goroutine's share of a marking.
type marker struct {
	*marking
	frontier
	block Block
	census
	unreported int64
	weak       []core.Addr // marked blocks whose ephemerons have not been asked for
	onMark     func(core.Addr)
}

func newMarking(rt Runtime, store *arena.Store, s *space, expected int64, o core.Observer) *marking {
	m := &marking{
		rt: rt, store: store, space: s, observer: o, expected: expected,
		marked: newBitset(store, s.positions()), again: newBitset(store, s.positions()),
	}
	m.wake.L = &m.mu
	for _, r := range s.regions {
		m.capacity += int64(len(r.words)) * 8
	}
	for range workers() {
		m.markers = append(m.markers, &marker{marking: m, frontier: newFrontier(store, m.capacity), census: newCensus(m.marked.sections())})
	}
	return m
}

const markTask = "Marking the heap"

// run marks everything reachable from the given addresses, and returns the
// ephemerons that turned out to hold their data.
func (m *marking) run(ctx context.Context, from [][]uint64, roots Roots) ([]Ephemeron, error) {
	defer m.observer.Step(markTask, m.expected, m.expected)
	var live []Ephemeron
	err := mapped.Catch(func() error {
		live = m.mark(ctx, from, roots)
		return m.err
	})
	if err != nil {
		m.stop(err)
	}
	return live, err
}

// stop ends the marking, and wakes the markers that wait for work.
func (m *marking) stop(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err, m.over = err, true
	m.wake.Broadcast()
}

func (m *marking) mark(ctx context.Context, from [][]uint64, roots Roots) []Ephemeron {
	m.spare = append(m.spare, from...)
	parallel(func(worker int) {
		for w := m.markers[worker]; w.take(); {
			w.drain(ctx)
		}
	})
	var live []Ephemeron
	if m.err == nil {
		live = m.markers[0].settle(ctx, roots)
	}
	if m.err == nil {
		m.markers[0].report(ctx)
	}
	for _, w := range m.markers {
		arena.Free(m.store, w.stack, w.buffer)
	}
	return live
}

// take waits for work, and returns false when no marker has any left.
func (w *marker) take() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idle.Add(1)
	for len(w.spare) == 0 && !w.over {
		if int(w.idle.Load()) == len(w.markers) {
			w.over = true
			w.wake.Broadcast()
		} else {
			w.wake.Wait()
		}
	}
	if w.over {
		return false
	}
	w.idle.Add(-1)
	w.refill()
	return true
}

// refill takes a wave's worth of the spare work.
func (w *marker) refill() {
	last := len(w.spare) - 1
	rest := max(0, len(w.spare[last])-w.waveSize)
	w.push(w.spare[last][rest:])
	w.spare[last] = w.spare[last][:rest]
	if rest == 0 {
		w.spare = slices.Delete(w.spare, last, last+1)
	}
}

// give makes fields spare work. They must not change afterwards.
func (w *marker) give(fields []uint64) {
	w.mu.Lock()
	w.spare = append(w.spare, fields)
	w.mu.Unlock()
	w.wake.Broadcast()
}

// report publishes progress, and returns false if the marking must stop.
func (w *marker) report(ctx context.Context) bool {
	done := w.done.Add(w.unreported)
	err := ctx.Err()
	if done > 2*w.capacity {
		// False headers could otherwise have the same words scanned without end.
		err = errOverlap
	}
	const step = 8 << 20
	due := done/step != (done-w.unreported)/step && done < w.expected
	w.unreported = 0
	if err != nil {
		w.stop(err)
		return false
	}
	if due {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.observer.Step(markTask, done, w.expected)
	}
	return true
}

// A fetch is a block on its way from memory.
type fetch struct {
	addr    core.Addr
	region  *region
	section uint64
}

// drain marks until the frontier is empty. Each new block waits in a ring
// between its prefetch and its visit.
func (w *marker) drain(ctx context.Context) {
	var ring [lookahead]fetch
	var in, out uint
	r := new(region)
	for {
		for in-out < lookahead && (len(w.wave) > 0 || len(w.stack) > 0 && w.advance()) {
			a := core.Addr(w.wave[0])
			if len(w.wave) > lookahead {
				prefetch.Word(unsafe.Pointer(&w.marked.words[w.space.position(core.Addr(w.wave[lookahead]))/64]))
			}
			w.wave = w.wave[1:]
			position := w.space.position(a)
			if !r.contains(a) {
				found := w.space.region(a, position)
				if found == nil {
					w.strays.note(a)
					continue
				}
				r = found
			}
			if !w.marked.claim(position) {
				w.again.claim(position)
				continue
			}
			prefetch.Block(unsafe.Pointer(&r.words[(a-r.start)/8]))
			ring[in%lookahead] = fetch{a, r, position / sectionPositions}
			in++
		}
		if in == out {
			return
		}
		w.visit(ring[out%lookahead])
		out++
		if out%pollInterval == 0 || w.unreported > 1<<20 {
			if !w.report(ctx) {
				return
			}
			if w.idle.Load() > 0 && len(w.wave)+len(w.stack) > lookahead {
				w.give(w.split())
			}
		}
	}
}

func (w *marker) visit(f fetch) {
	b := &w.block
	f.region.load(b, f.addr)
	w.rt.Scan(b)
	w.count(b)
	w.unreported += b.Size
	if len(b.Fields) > w.waveSize {
		w.pointers[f.section] += countPointers(b.Fields)
		w.give(b.Fields)
		b.Fields = nil // so that Scan does not reuse them
	} else {
		w.pointers[f.section] += w.push(b.Fields)
	}
	if b.Weak {
		w.weak = append(w.weak, f.addr)
	}
	if w.onMark != nil {
		w.onMark(f.addr)
	}
}

// settle marks the data of each ephemeron whose holder and keys are marked.
// The others wait on one unmarked block each, which keeps a chain of them linear.
func (w *marker) settle(ctx context.Context, roots Roots) (live []Ephemeron) {
	waiting := map[core.Addr][]Ephemeron{}
	try := func(e Ephemeron) {
		for len(e.Keys) > 0 && w.alive(e.Keys[0]) {
			e.Keys = e.Keys[1:]
		}
		switch {
		case !w.alive(e.Holder):
			waiting[e.Holder] = append(waiting[e.Holder], e)
		case len(e.Keys) > 0:
			waiting[e.Keys[0]] = append(waiting[e.Keys[0]], e)
		case isPointer(uint64(e.Data)):
			live = append(live, e)
			w.push([]uint64{uint64(e.Data)})
		}
	}
	for _, e := range roots.Ephemerons {
		if w.space.region(e.Holder, w.space.position(e.Holder)) != nil {
			try(e)
		}
	}
	w.onMark = func(a core.Addr) {
		for _, e := range waiting[a] {
			try(e)
		}
	}
	w.idle.Store(0) // the other markers have gone
	for {
		for w.drain(ctx); len(w.spare) > 0 && w.err == nil; w.drain(ctx) {
			w.refill()
		}
		holders := w.takeWeak()
		if len(holders) == 0 || roots.EphemeronsOf == nil || w.err != nil {
			return live
		}
		for _, holder := range holders {
			for _, e := range roots.EphemeronsOf(holder) {
				try(e)
			}
		}
	}
}

// takeWeak returns the weak blocks that have been marked since the last call, in order.
func (m *marking) takeWeak() (holders []core.Addr) {
	for _, w := range m.markers {
		holders = append(holders, w.weak...)
		w.weak = nil
	}
	slices.Sort(holders)
	return holders
}

// alive reports whether a is marked, or is beyond the collector's reach.
func (m *marking) alive(a core.Addr) bool {
	position := m.space.position(a)
	r := m.space.region(a, position)
	return r == nil || r.static || m.marked.has(position)
}
