package heap

import (
	"context"

	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/mapped"
)

// A slot says which field of a block an edge leaves from.
type slot = uint8

const (
	// maxRecord is the most fields that a block can have without being taken for an array.
	maxRecord = 32
	// anySlot is some element of an array.
	anySlot slot = 62
	// noSlot is for an edge that is no field, and for a dominator that is no referrer.
	noSlot slot = 63
)

func slotOf(i, fields int) slot {
	if fields > maxRecord {
		return anySlot
	}
	return slot(i)
}

// links is the heap graph, kept backwards. Most blocks have a single referrer,
// which is also their dominator. Only the others, the joins, have lists. Buffers,
// holders and static blocks count as joins too. The last two hang from the top,
// whoever refers to them.
type links struct {
	// parent is the only referrer of a node. For a join it is the referrer on
	// a shortest path from the holders of the best rank that reach it.
	parent []node
	slots  []slot // where the parent refers to a node that is no join

	joins     bitset
	joinCount int
	referrers lists // by rank in joins

	graph *graph // until the dominators have been computed
	names namer
}

func (l *links) isJoin(v node) bool { return l.joins.has(uint64(v)) }

func (l *links) joinRank(v node) uint32 { return l.joins.rank(uint64(v)) }

// referrersOf returns the nodes that refer to v, some perhaps more than once.
func (l *links) referrersOf(v node) []node {
	if l.isJoin(v) {
		return l.referrers.of(l.joinRank(v))
	}
	return l.parent[v : v+1]
}

// linked returns the second stage. The caller holds a.mu.
func (a *Analysis) linked(ctx context.Context) (*links, error) {
	if a.links != nil {
		return a.links, nil
	}
	err := mapped.Catch(func() error { return a.link(ctx, func(*graph) {}) })
	return a.links, err
}

// link sets a.links. It runs meanwhile beside the part of the work that takes one processor.
func (a *Analysis) link(ctx context.Context, meanwhile func(*graph)) error {
	l := &links{parent: arena.Make[node](a.store, int(a.nodes)), slots: arena.Make[slot](a.store, int(a.nodes))}
	var err error
	l.graph, err = newGraph(ctx, a, l)
	if err == nil {
		together(func() { meanwhile(l.graph) }, func() {
			l.graph.chooseParents(ctx)
			l.graph.findReferrers(ctx)
			l.graph.release()
		})
		err = ctx.Err()
	}
	if err != nil {
		l.free(a.store)
		return err
	}
	l.names = namer{a: a, links: l, known: map[node]trail{}}
	a.links = l
	return nil
}

func (l *links) free(store *arena.Store) {
	if l.graph != nil {
		l.graph.free()
	}
	arena.Free(store, l.parent)
	arena.Free(store, l.slots)
	l.joins.free(store)
	l.referrers.free(store)
}

// findReferrers turns the edges to joins round.
func (g *graph) findReferrers(ctx context.Context) {
	referrers := newLists(g.a.store, g.joinCount)
	g.eachJoinEdge(ctx, referrers.count)
	referrers.allocate(g.a.store)
	if ctx.Err() == nil {
		g.eachJoinEdge(ctx, referrers.add)
	}
	g.referrers = referrers
}

// eachJoinEdge calls visit with batches of the edges to joins: the rank of each join, and its referrer.
func (g *graph) eachJoinEdge(ctx context.Context, visit func([]arc)) {
	var batch [batchSize]arc
	flush := func(edges []arc) {
		for i := range edges {
			edges[i].list = g.joinRank(edges[i].list)
		}
		visit(edges)
	}
	n := 0
	for v := top; v < g.a.nodes && !interrupted(ctx, v); v++ {
		if v != top && !g.relevant.has(uint64(v)) {
			continue
		}
		for _, w := range g.successors.of(v) {
			batch[n] = arc{w, v}
			if w != top {
				n += int(g.joins.words[w/64] >> (w % 64) & 1)
			}
			if n == batchSize {
				flush(batch[:])
				n = 0
			}
		}
	}
	flush(batch[:n])
}

// chooseParents gives each join its parent, by a breadth-first search from the
// holders of each rank in turn.
func (g *graph) chooseParents(ctx context.Context) {
	store := g.a.store
	unseen := newBitset(store, int(g.a.nodes))
	copy(unseen.words, g.relevant.words)
	var level, next []node
	search := func() {
		for steps := 0; len(level) > 0; level, next = next, level[:0] {
			for i, u := range level {
				steps++
				if interrupted(ctx, steps) {
					level = level[:0]
					return
				}
				g.successors.fetchAhead(level[i:])
				next = g.enter(next, u, &unseen)
			}
		}
	}
	holders := g.a.holders
	for i, h := range holders {
		if i > 0 && h.rank != holders[i-1].rank {
			search()
		}
		level = append(arena.Grow(store, level, 1), node(1+i))
	}
	search()
	// What is left hangs from static blocks.
	statics := g.successors.of(top)[len(holders):]
	level = append(arena.Grow(store, level, len(statics)), statics...)
	search()
	unseen.free(store)
	arena.Free(store, level, next)
}

// enter appends to a queue the successors of u that are unseen, and makes u their parent.
func (g *graph) enter(queue []node, u node, unseen *bitset) []node {
	successors := g.successors.of(u)
	n := len(queue)
	queue = arena.Grow(g.a.store, queue, len(successors))[:n+len(successors)]
	first := n
	for _, w := range successors {
		word := &unseen.words[w/64]
		queue[n] = w
		n += int(*word >> (w % 64) & 1)
		*word &^= 1 << (w % 64)
	}
	for _, w := range queue[first:n] {
		if g.isJoin(w) {
			g.parent[w] = u
		}
	}
	return queue[:n]
}
