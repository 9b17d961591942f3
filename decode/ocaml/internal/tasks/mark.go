package tasks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/task"
)

// A reach says how the marker came to a block.
type reach struct {
	// closure is the last of the program's own closures on the way, or 0, and field the one that led on from it.
	closure core.Addr
	field   int32
	// It started from a root or from an edge. The other is none.
	root, edge int32
}

var unreached = reach{root: none, edge: none}

// A marker finds the nodes that can wake. It marks from the roots, but stops at what belongs to a
// suspended task. A node can wake if marking reaches one of its handles, or if its inputs can run. Only
// then are its edges marked, since only then can they wake others. What is left over can never wake.
type marker struct {
	*finder
	marked, watched bitset // by the heap's index
	pending         []marking
	woken           []int32
	// locked has the nodes that only the holders of a lock can wake, and releases the locks that each edge holds.
	locked   map[repr.Word][]int32
	releases map[int32][]repr.Word
	block    heap.Block
}

type marking struct {
	addr core.Addr
	reach
}

type bitset []uint64

func (s bitset) has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }
func (s bitset) add(i int)      { s[i/64] |= 1 << (i % 64) }

func (f *finder) mark() {
	if len(f.nodes) == 0 {
		return
	}
	words := f.Heap.Len()/64 + 1
	m := &marker{finder: f, marked: make(bitset, words), watched: make(bitset, words), locked: map[repr.Word][]int32{}, releases: map[int32][]repr.Word{}}
	for _, a := range f.barriers {
		m.add(m.marked, a)
	}
	for a := range f.handles {
		m.add(m.watched, a)
	}
	m.findLocked()
	for _, i := range rootOrder(f.Roots) {
		m.markFrom(f.Roots[i].Addr, reach{root: i, edge: none})
	}
	for i := 0; i < len(m.woken) && f.ctx.Err() == nil; i++ {
		m.run(m.woken[i])
	}
	f.marked = m.marked
}

func (m *marker) add(set bitset, a core.Addr) {
	if i, ok := m.Heap.Index(a); ok {
		set.add(i)
	}
}

// rootOrder puts the roots that make the best names first. Among globals, those are of the units linked last.
func rootOrder(roots []heap.Root) []int32 {
	order := make([]int32, len(roots))
	for i := range order {
		order[i] = int32(len(roots) - 1 - i)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(roots[a].Rank, roots[b].Rank) })
	return order
}

// findLocked finds the nodes that wait for a lock all of whose holders are suspended.
func (m *marker) findLocked() {
	for n, node := range m.nodes {
		if node.wait == none {
			continue
		}
		switch w := &m.waits[node.wait]; {
		case w.kind == task.Scheduler || w.kind == task.Cancel:
			m.wake(int32(n))
		case w.capacity > 0:
			if _, seen := m.locked[w.object]; !seen {
				m.settleHolders(w.object)
			}
			m.locked[w.object] = append(m.locked[w.object], int32(n))
		}
	}
	for lock, waiters := range m.locked {
		if len(m.holders[lock]) < m.waits[m.nodes[waiters[0]].wait].capacity {
			delete(m.locked, lock)
			continue
		}
		for _, h := range m.holders[lock] {
			m.releases[h.edge] = append(m.releases[h.edge], lock)
		}
	}
}

// settleHolders drops the guesses at a lock's holder that are known to be wrong. The code that
// is to unlock a mutex does not hold it while its task is still waiting for it.
func (f *finder) settleHolders(lock repr.Word) {
	holders := f.holders[lock]
	certain := slices.ContainsFunc(holders, func(h holder) bool { return !h.guess })
	f.holders[lock] = slices.DeleteFunc(holders, func(h holder) bool { return h.guess && (certain || f.followsWaitFor(lock, h.edge)) })
}

// followsWaitFor reports whether an edge is among the first few after a wait for a lock.
func (f *finder) followsWaitFor(lock repr.Word, e int32) bool {
	if f.afterLock == nil {
		f.afterLock = map[int32]repr.Word{}
		for n, node := range f.nodes[:f.promises] {
			if node.wait != none && f.waits[node.wait].kind == task.Mutex {
				f.noteAfterLock(int32(n), f.waits[node.wait].object)
			}
		}
	}
	return f.afterLock[f.edges[e].from] == lock
}

func (f *finder) noteAfterLock(n int32, lock repr.Word) {
	for n != none && f.afterLock[n] == 0 {
		f.afterLock[n] = lock
		edges := f.edgesOf(n)
		if len(edges) == 0 || edges[0].to != none && f.nodes[edges[0].to].inputs > 1 {
			return
		}
		n = edges[0].to
	}
}

func (m *marker) wake(n int32) {
	if !m.nodes[n].canWake {
		m.nodes[n].canWake = true
		m.woken = append(m.woken, n)
	}
}

// run marks what a node that can wake will run, and wakes what depends on it.
func (m *marker) run(n int32) {
	for e := m.nodes[n].firstEdge; e < m.nodes[n].endEdge; e++ {
		from := reach{root: none, edge: e}
		switch edge := &m.edges[e]; {
		case int(n) >= m.promises:
			m.push(edge.word.Addr(), from)
			m.markFrom(m.eioFibers[n].Variables.Addr(), from)
		case !edge.competes: // the wrapper of one that does holds its rivals, but cannot resolve them
			m.markFrom(edge.word.Addr(), from)
		}
		if to := m.edges[e].to; to != none {
			m.nodes[to].needs--
			if m.nodes[to].needs == 0 {
				m.wake(to)
			}
		}
		for _, lock := range m.releases[e] {
			for _, waiter := range m.locked[lock] {
				m.wake(waiter)
			}
			m.locked[lock] = m.locked[lock][:0]
		}
	}
	if int(n) < m.promises {
		p, _ := m.r.Promise(repr.Word(m.nodes[n].addr)) // read before
		m.r.CancelCallbacks(p, func(undo repr.Word) { m.markFrom(undo.Addr(), unreached) })
	}
}

func (m *marker) markFrom(a core.Addr, r reach) {
	const pollEvery = 1 << 16
	m.pending = append(m.pending, marking{a, r})
	for steps := 1; len(m.pending) > 0; steps++ {
		next := m.pending[len(m.pending)-1]
		m.pending = m.pending[:len(m.pending)-1]
		if steps%pollEvery == 0 && m.ctx.Err() != nil {
			return
		}
		i, reachable := m.Heap.Index(next.addr)
		if !reachable || m.marked.has(i) {
			continue
		}
		if m.watched.has(i) && m.isOnlyPromise(next) {
			continue
		}
		m.marked.add(i)
		if !m.watched.has(i) || m.reachHandle(next) {
			m.push(next.addr, next.reach)
		}
	}
}

// isOnlyPromise reports whether the marker has come to a promise straight from a variable whose type
// says that it is not the resolver. In memory the two are one block.
func (m *marker) isOnlyPromise(at marking) bool {
	var t *types.Type
	if c, ok := m.closureAt(repr.Word(at.closure)); ok {
		if w, _ := m.r.Field(c.whole, int(at.field)); w.Addr() == at.addr {
			t = m.Closures.Layout(c.block).Field(int(at.field)).Type
		}
	} else if at.root != none && m.Roots[at.root].Addr == at.addr && !strings.HasPrefix(m.Roots[at.root].Name, "<") {
		_, t, _ = m.Global(m.RootName(int(at.root)))
	}
	l := t.Layout()
	return l.Container == types.Promise && !slices.ContainsFunc(l.Names, func(t *types.Type) bool { return t.Decl.Name == "Lwt.u" })
}

// reachHandle wakes the node of a handle, and reports whether to mark on through it.
func (m *marker) reachHandle(at marking) bool {
	n := m.handles[at.addr]
	w := &m.waits[m.nodes[n].wait]
	if w.reach == unreached {
		w.reach = at.reach
	}
	if _, locked := m.locked[w.object]; !locked {
		m.wake(n)
	}
	return int(n) < m.promises
}

// push adds the fields of a block to what is pending.
func (m *marker) push(a core.Addr, r reach) {
	if !m.Heap.Scan(&m.block, a) {
		return
	}
	fields := m.block.Fields
	isOwn := false
	header := repr.Header(m.block.Words[max(m.block.Index, 1)-1])
	if header.Tag() == repr.ClosureTag && len(fields) > 0 {
		c, ok := m.closureAt(repr.Word(a))
		isOwn = ok && !c.library
	}
	for i, w := range slices.Backward(fields) {
		if isOwn {
			r.closure, r.field = a, int32(header.Wosize()-len(fields)+i)
		}
		if w != 0 && !repr.Word(w).IsInt() {
			m.pending = append(m.pending, marking{core.Addr(w), r})
		}
	}
}
