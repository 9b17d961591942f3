package heap

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/arena"
)

// A graph has the successors of every node. It is dropped once the dominators are known.
type graph struct {
	*links
	a *Analysis
	// successors has top in place of a pointer that leads to static data or to no block.
	successors lists
	static     bitset
	// relevant has the nodes from which a join can be reached. The others are
	// trees that need no algorithm, and are often nearly all of the heap.
	relevant bitset
	// readers counts the jobs that have yet to finish with the successors.
	readers atomic.Int32
}

// An edge is one that is not a field of a block.
type edge struct{ from, to node }

// newGraph finds the edges, and the parent of each node that is no join.
func newGraph(ctx context.Context, a *Analysis, l *links) (*graph, error) {
	g := &graph{links: l, a: a, relevant: newBitset(a.store, int(a.nodes))}
	g.readers.Store(2) // one finds the referrers, and one the dominators
	statics := g.classify()
	others := a.otherEdges()
	othersFrom := func(v node) int {
		i, _ := slices.BinarySearchFunc(others, v, func(e edge, v node) int { return cmp.Compare(e.from, v) })
		return i
	}
	// Marking has counted the pointers of each section, so each has its own part of the lists.
	starts := []int{int(a.firstBlock) + statics + a.roots.count() + len(a.charges.Roots)}
	for i, pointers := range a.pointers {
		starts = append(starts, starts[i]+pointers+othersFrom(a.firstOf(i+1))-othersFrom(a.firstOf(i)))
	}
	edges := starts[len(a.pointers)] + len(others) - othersFrom(a.firstBuffer)
	if edges > maxNodes {
		return g, fmt.Errorf("the heap has %d pointers, and at most %d can be analysed; heap and size still work", edges, maxNodes)
	}
	g.successors = lists{start: arena.Make[uint32](a.store, int(a.nodes)+1), items: arena.Make[node](a.store, edges)}

	var err error
	together(a.nameRoots, func() {
		err = a.eachSection(ctx, "Finding referrers", func(_, i int) {
			k := &linker{graph: g, next: starts[i], end: starts[i+1], others: others[othersFrom(a.firstOf(i)):]}
			k.linkSection(i)
		})
	})
	if err != nil {
		return g, err
	}
	(&linker{graph: g, end: starts[0]}).linkRoots()
	(&linker{graph: g, next: starts[len(a.pointers)], end: edges, others: others[othersFrom(a.firstBuffer):]}).linkBuffers()
	g.findRelevant()
	return g, nil
}

// release says that a job has finished with the successors. The last one frees them.
func (g *graph) release() {
	if g.readers.Add(-1) == 0 {
		g.successors.free(g.a.store)
	}
}

func (g *graph) free() {
	g.successors.free(g.a.store)
	g.static.free(g.a.store)
	g.relevant.free(g.a.store)
}

// nameRoots groups the roots into holders. Finding their names may take as long as finding the edges.
func (a *Analysis) nameRoots() {
	if a.holders != nil {
		return
	}
	if a.roots.Name != nil {
		a.roots.Name()
	}
	a.holders = groupRoots(slices.Concat(a.roots.Strong, a.charges.Roots), a.roots.Repeats)
}

// classify finds the joins and the static blocks, and returns the number of the latter.
func (g *graph) classify() (statics int) {
	a := g.a
	g.joins, g.static = newBitset(a.store, int(a.nodes)), newBitset(a.store, int(a.nodes))
	at := func(position uint64) uint64 { return uint64(a.firstBlock + a.marked.rank(position)) }
	for _, r := range a.space.regions {
		if !r.static {
			continue
		}
		for v, end := at(a.space.position(r.start)), at(a.space.position(r.end()-8)+1); v < end; v++ {
			g.static.add(v)
			g.joins.add(v)
			statics++
		}
	}
	for position := range a.again.all() {
		g.joins.add(at(position))
	}
	for v := range a.firstBlock {
		g.joins.add(uint64(v))
	}
	for v := a.firstBuffer; v < a.nodes; v++ {
		g.joins.add(uint64(v))
	}
	g.joinCount = g.joins.count(a.store)
	return statics
}

// otherEdges returns those from ephemerons and to buffers, in order of their source.
func (a *Analysis) otherEdges() (edges []edge) {
	for _, e := range a.ephemerons {
		from, _ := a.node(e.Holder)
		if to, ok := a.node(e.Data); ok {
			edges = append(edges, edge{from, to})
		}
	}
	to := a.firstBuffer
	for _, c := range a.claims {
		if c.Addr != a.buffers[to-a.firstBuffer].Addr {
			to++
		}
		from, ok := a.node(c.Holder)
		if !ok {
			from, ok = a.bufferNode(c.Holder)
		}
		if ok {
			edges = append(edges, edge{from, to})
		}
	}
	slices.SortFunc(edges, func(x, y edge) int { return cmp.Or(cmp.Compare(x.from, y.from), cmp.Compare(x.to, y.to)) })
	return edges
}

// A linker fills one part of the lists of successors. It looks pointers up a batch
// at a time, one step for the whole batch, so that the cache misses of a step overlap.
type linker struct {
	*graph
	next, end int    // what is left of its part
	others    []edge // from the current node on

	batch   [batchSize]pointer
	waiting int

	// The bits of one word of relevant, which another linker may share.
	word uint32
	bits uint64
}

// A pointer is a field whose target is first an address, and then a node.
type pointer struct {
	to   uint64
	from node
	slot slot
}

func (k *linker) linkSection(section int) {
	for c := k.a.cursorAt(section); c.next(); {
		k.begin(c.node)
		if len(c.Fields) > maxRecord {
			k.linkArray(c.node, c.Fields)
			continue
		}
		if k.waiting > batchSize-maxRecord {
			k.flush()
		}
		n := k.waiting
		for i, field := range c.Fields {
			k.batch[n%batchSize] = pointer{field, c.node, slot(i)}
			n += pointerCount(field)
		}
		k.waiting = n
	}
	k.finish()
}

func (k *linker) linkArray(from node, fields []uint64) {
	for _, field := range fields {
		if k.waiting == batchSize {
			k.flush()
		}
		k.batch[k.waiting] = pointer{field, from, anySlot}
		k.waiting += pointerCount(field)
	}
}

// begin starts the list of v, with its edges that are not fields.
func (k *linker) begin(v node) {
	k.successors.start[v] = uint32(min(k.next+k.waiting, k.end))
	for ; len(k.others) > 0 && k.others[0].from == v; k.others = k.others[1:] {
		k.flush()
		k.connect([]pointer{{uint64(k.others[0].to), v, noSlot}})
	}
}

func (k *linker) flush() {
	batch, marked, space, first := k.batch[:k.waiting], &k.a.marked, k.a.space, k.a.firstBlock
	for i := range batch {
		position := space.position(core.Addr(batch[i].to))
		isMarked := marked.words[position/64] >> (position % 64) & 1
		batch[i].to = uint64(first+marked.rank(position)) & -isMarked
	}
	k.connect(batch)
	k.waiting = 0
}

// connect adds pointers whose targets are nodes.
func (k *linker) connect(batch []pointer) {
	// There are more than were counted only if the target's file is being written to.
	batch = batch[:min(len(batch), k.end-k.next)]
	items := k.successors.items[k.next:][:len(batch)]
	k.next += len(batch)
	for i, p := range batch {
		switch {
		case !k.joins.has(p.to):
			items[i], k.parent[p.to], k.slots[p.to] = node(p.to), p.from, p.slot
		case p.to != uint64(top) && !k.static.has(p.to):
			items[i] = node(p.to)
			if p.from/64 != k.word {
				k.publish()
				k.word = p.from / 64
			}
			k.bits |= 1 << (p.from % 64)
		}
	}
}

func (k *linker) publish() {
	atomic.OrUint64(&k.relevant.words[k.word], k.bits)
	k.bits = 0
}

func (k *linker) finish() {
	k.flush()
	k.publish()
}

// linkRoots adds the edges of the top and the holders.
func (k *linker) linkRoots() {
	a := k.a
	for i := range a.holders {
		k.successors.items[k.next] = node(1 + i)
		k.next++
	}
	for v := range k.static.all() {
		k.successors.items[k.next] = node(v)
		k.next++
	}
	for i, h := range a.holders {
		v := node(1 + i)
		k.begin(v)
		for _, r := range h.roots {
			if to, ok := a.node(r.Addr); ok {
				k.connect([]pointer{{uint64(to), v, anySlot}})
			} else if to, ok := a.bufferNode(r.Addr); ok {
				k.connect([]pointer{{uint64(to), v, noSlot}})
			}
		}
		for _, r := range h.repeats {
			k.linkArray(v, r.addrs)
		}
		k.flush()
	}
	for v := node(1 + len(a.holders)); v < a.firstBlock; v++ {
		k.begin(v)
	}
	k.finish()
}

func (k *linker) linkBuffers() {
	for v := k.a.firstBuffer; v <= k.a.nodes; v++ {
		k.begin(v)
	}
	k.finish()
}

// findRelevant adds the joins and all ancestors to the nodes that refer to a join.
func (g *graph) findRelevant() {
	for i, w := range g.joins.words {
		g.relevant.words[i] |= w
	}
	for v := range g.relevant.all() {
		for up := uint64(g.parent[v]); !g.relevant.has(up); up = uint64(g.parent[up]) {
			g.relevant.add(up)
		}
	}
	g.relevant.words[0] &^= 1 << top // so that no search follows an edge that is none
}
