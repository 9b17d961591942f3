package heap

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/mapped"
)

const (
	// lookahead is how far ahead in a queue memory is prefetched.
	lookahead = 32
	// batchSize is how many look-ups a stage starts before it waits for any.
	batchSize = 128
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
