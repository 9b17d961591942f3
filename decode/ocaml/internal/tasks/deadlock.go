package tasks

import (
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// findStuckHolders gives each wait that can never end the edge that could have ended it, if there is one.
// That is the holder of its lock, or else some other stuck task that holds its resolver, condition or the like.
func (f *finder) findStuckHolders() {
	sought := map[repr.Word]repr.Word{} // a stuck wait's object, by the blocks that stand for it
	for handle, n := range f.handles {
		if w := f.waits[f.nodes[n].wait]; !f.nodes[n].canWake && w.capacity == 0 && len(f.edgesOf(n)) > 0 {
			sought[repr.Word(handle)] = w.object
			if w.object.Addr() != f.nodes[n].addr {
				sought[w.object] = w.object
			}
		}
	}
	stuckHolder := map[repr.Word]int32{}
	search := boundedSearch{finder: f, seen: map[repr.Word]bool{}}
	for i, e := range f.edges {
		if len(sought) == 0 || f.ctx.Err() != nil {
			break
		}
		if f.nodes[e.from].canWake || e.competes {
			continue
		}
		own := f.waitOf(e.task)
		search.each(e, func(w repr.Word) bool {
			object, isSought := sought[w]
			// Tasks that wait for one thing all hold it, and none of them is at fault.
			if _, known := stuckHolder[object]; isSought && !known && (own == nil || own.object != object) {
				stuckHolder[object] = int32(i)
			}
			return !isSought
		})
	}
	for lock, holders := range f.holders {
		for _, h := range holders {
			start := f.edges[h.edge].task
			if w := f.waitOf(start); w != nil && w.object == lock {
				f.holdsOwnLock[start] = true
			}
		}
	}
	for _, node := range f.nodes {
		if node.wait == none || node.canWake {
			continue
		}
		w := &f.waits[node.wait]
		if e, found := stuckHolder[w.object]; found {
			w.blocker = e
		} else if holders := f.holders[w.object]; len(holders) > 0 {
			w.blocker = holders[0].edge
		}
	}
}

// boundedSearch searches the first few blocks that an edge holds and that no running code can reach.
type boundedSearch struct {
	*finder
	queue []repr.Word
	seen  map[repr.Word]bool
}

// each visits them, nearest first. It goes on through a block if visit returns true.
func (s *boundedSearch) each(e edge, visit func(repr.Word) bool) {
	const most = 64
	clear(s.seen)
	s.queue = s.queue[:0]
	add := func(w repr.Word) bool {
		i, reachable := s.Heap.Index(w.Addr())
		isMarked := reachable && s.marked.has(i)
		if !w.IsInt() && !s.seen[w] && !isMarked {
			s.seen[w], s.queue = true, append(s.queue, w)
		}
		return len(s.queue) < most
	}
	if int(e.from) >= s.promises {
		_ = s.Runtime.FiberRoots(e.word.Addr(), func(slot threads.Slot) bool { return add(slot.Value) }) // its trace reports damage
	} else {
		add(e.word)
	}
	for i := 0; i < len(s.queue); i++ {
		w := s.queue[i]
		b, err := s.r.Pointee(w)
		if !visit(w) || err != nil || s.promiseNode(w) != none {
			continue
		}
		if c, ok := s.closureAt(w); ok {
			s.held(c)(add)
		}
		for field := 0; s.r.Ordinary(b.Tag()) && field < min(b.Wosize(), most) && len(s.queue) < most; field++ {
			if w, err := s.r.Field(b, field); err == nil {
				add(w)
			}
		}
	}
}

// blockerOf returns the task that must run before the one that starts at edge e can, if that is stuck too, or else none.
func (f *finder) blockerOf(e int32) int32 {
	node := f.nodes[f.edges[e].from]
	switch w := f.waitOf(e); {
	case node.canWake:
	case f.holdsOwnLock[e]:
		return e
	case w == nil && node.input != none:
		return f.edges[node.input].task
	case w != nil && w.blocker != none:
		return f.edges[w.blocker].task
	}
	return none
}

// cycles returns the deadlocks among tasks, by the edges at which those start.
func (f *finder) cycles(tasks []int32) (cycles [][]int32) {
	passed := make([]bool, len(f.edges))
	var path []int32
	for _, e := range tasks {
		// A task has at most one blocker, so each is followed once.
		path = path[:0]
		for ; e != none && !passed[e]; e = f.blockerOf(e) {
			passed[e], path = true, append(path, e)
		}
		if start := slices.Index(path, e); start >= 0 {
			cycles = append(cycles, slices.Clone(path[start:]))
		}
	}
	return cycles
}
