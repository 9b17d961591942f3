package heap

import (
	"context"
	"sync/atomic"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/prefetch"
)

const (
	// markBatch is how many pointers a marker follows at a time. More would stray
	// too far from depth-first order, which is the order in which blocks tend to lie.
	markBatch = 64
	// pollInterval is how many blocks a marker scans between looks at the others.
	pollInterval = 2048
)

// A target is where a pointer leads.
type target struct {
	addr     core.Addr
	position uint64
	region   *region
}

// locate returns the targets of a batch of pointers. One that leads out of the regions has none.
func (s *space) locate(batch *[markBatch]target, pointers []uint64) []target {
	for i, p := range pointers {
		a := core.Addr(p)
		position := s.position(a)
		r := s.firstRegion(position) // spares nearly every pointer a call
		if !r.contains(a) {
			r = s.region(a, position)
		}
		batch[i] = target{a, position, r}
	}
	return batch[:len(pointers)]
}

// drain marks until the frontier is empty. It takes each step for a whole batch
// of pointers, so that their cache misses overlap.
func (w *marker) drain(ctx context.Context) {
	var batch [markBatch]target
	var memory [markBatch]*uint64
	for scanned := 0; ; {
		pointers := w.next()
		if len(pointers) == 0 {
			return
		}
		fresh := w.claim(pointers, &batch)
		for i, t := range fresh {
			memory[i] = &t.region.words[t.region.index(t.addr)]
		}
		prefetch.Blocks(memory[:len(fresh)])
		w.visit(fresh)
		scanned += len(fresh)
		if scanned < pollInterval && w.unreported < 1<<20 {
			continue
		}
		scanned = 0
		if !w.report(ctx) {
			return
		}
		if w.idle.Load() > 0 && len(w.wave)+len(w.stack) > lookahead {
			w.give(w.split())
		}
	}
}

// claim marks the targets of some pointers, and returns those that were not marked before.
func (w *marker) claim(pointers []uint64, batch *[markBatch]target) []target {
	var repeats [markBatch]uint64
	var fresh, repeated uint64
	marked := w.marked.words
	for _, t := range w.space.locate(batch, pointers) {
		if t.region == nil {
			w.strays.note(t.addr)
			continue
		}
		// Storing to both lists and keeping one has no branch to mispredict.
		batch[fresh%markBatch], repeats[repeated%markBatch] = t, t.position
		isMarked := atomic.LoadUint64(&marked[t.position/64]) >> (t.position % 64) & 1
		fresh, repeated = fresh+1-isMarked, repeated+isMarked
	}
	for _, position := range repeats[:repeated] {
		w.again.claim(position)
	}
	claimed := batch[:0]
	for _, t := range batch[:fresh] {
		if w.marked.claim(t.position) {
			claimed = append(claimed, t)
		} else {
			w.again.claim(t.position)
		}
	}
	return claimed
}

// visit counts some blocks and pushes their fields.
func (w *marker) visit(targets []target) {
	for i := range targets {
		t := &targets[i]
		block, contents := t.region.plain(t.region.index(t.addr))
		if contents == AskScan || len(block) > maxRecord {
			w.scan(t)
			continue
		}
		size := int64(len(block)) * 8
		w.shapes[shapeOf(block[0])].add(tally{1, size, t.addr})
		w.unreported += size
		w.pointers[t.position/sectionPositions] += w.push(fieldsOf(block, contents))
	}
	for i := 0; w.onMark != nil && i < len(targets); i++ {
		w.onMark(targets[i].addr)
	}
}

// scan is visit for any block.
func (w *marker) scan(t *target) {
	b, section := &w.block, t.position/sectionPositions
	if w.unreported > 2*w.capacity { // report will stop the marking
		return
	}
	t.region.scan(w.rt, b, t.addr)
	w.count(b)
	w.unreported += b.Size
	if len(b.Fields) > w.waveSize {
		w.pointers[section] += countPointers(b.Fields)
		w.give(b.Fields)
		b.Fields = nil // so that Scan does not reuse them
	} else {
		w.pointers[section] += w.push(b.Fields)
	}
	if b.Weak {
		w.weak = append(w.weak, t.addr)
	}
}
