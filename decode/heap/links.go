package heap

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/prefetch"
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
// which is also their dominator, and cost five bytes. Only the others, the
// joins, have lists. Static blocks hang from the top, whoever refers to them.
type links struct {
	// parent is the only referrer of a node. For a join it is the referrer on
	// a shortest path from the holders of the best rank that reach it.
	parent []node
	slots  []slot // where the parent refers to a node that is no join

	joins     bitset
	referrers lists // by rank in joins

	skeleton *skeleton // until the dominators have been computed
	names    namer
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

// A linker collects edges for one goroutine. It works in batches, one step at
// a time for the whole batch, so that the cache misses of a step overlap.
type linker struct {
	*links
	a      *Analysis
	static *bitset
	batch  []edge
	edges  pile[uint64] // to joins: from<<32 | to
	via    pile[slot]
	_      [64]byte // keeps linkers off each other's cache lines
}

type edge struct {
	to   uint64 // a position, and then a node
	from node
	slot slot
}

func (k *linker) reference(from node, at slot, to core.Addr) {
	position := k.a.space.position(to)
	prefetch.Words(unsafe.Pointer(&k.a.marked.ranks[position/64]), unsafe.Pointer(&k.a.marked.words[position/64]))
	if k.batch = append(k.batch, edge{position, from, at}); len(k.batch) == batchSize {
		k.flush()
	}
}

func (k *linker) flush() {
	found := k.batch[:0]
	for _, e := range k.batch {
		if k.a.marked.has(e.to) {
			e.to = uint64(k.a.firstBlock + k.a.marked.rank(e.to))
			prefetch.Words(unsafe.Pointer(&k.parent[e.to]), unsafe.Pointer(&k.slots[e.to]))
			found = append(found, e)
		}
	}
	for _, e := range found {
		k.record(e)
	}
	k.batch = k.batch[:0]
}

func (k *linker) record(e edge) {
	switch {
	case k.joins.has(e.to):
		k.edges.add(uint64(e.from)<<32 | e.to)
		k.via.add(e.slot)
	case !k.static.has(e.to):
		k.parent[e.to], k.slots[e.to] = e.from, e.slot
	}
}

// linked returns the second stage. The caller holds a.mu.
func (a *Analysis) linked(ctx context.Context) (*links, error) {
	if a.links != nil {
		return a.links, nil
	}
	if a.holders == nil {
		if a.roots.Name != nil {
			a.roots.Name()
		}
		a.holders = groupRoots(slices.Concat(a.roots.Strong, a.charges.Roots))
	}
	l := &links{parent: newArray[node](int(a.nodes)), slots: newArray[slot](int(a.nodes))}
	var static bitset
	l.joins, static = a.classify()
	joins := l.joins.count()
	linkers := make([]linker, workers())
	for i := range linkers {
		linkers[i] = linker{links: l, a: a, static: &static}
	}
	err := a.sweep(ctx, "Finding referrers", func(worker int, v node, b *Block) {
		for i, field := range b.Fields {
			if isPointer(field) {
				linkers[worker].reference(v, slotOf(i, len(b.Fields)), core.Addr(field))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	linkers[0].linkTheRest()
	for i := range linkers {
		linkers[i].flush()
	}
	if err := l.collect(linkers, joins); err != nil {
		return nil, err
	}
	l.skeleton = newSkeleton(a, l)
	l.skeleton.chooseParents(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l.names = namer{a: a, links: l, known: map[node]trail{}}
	a.links = l
	return l, nil
}

// classify returns the nodes that are joins, and those that are static.
func (a *Analysis) classify() (joins, static bitset) {
	joins, static = newBitset(int(a.nodes)), newBitset(int(a.nodes))
	at := func(position uint64) uint64 { return uint64(a.firstBlock + a.marked.rank(position)) }
	for _, r := range a.space.regions {
		if r.static {
			for v, end := at(a.space.position(r.start)), at(a.space.position(r.end()-8)+1); v < end; v++ {
				static.add(v)
			}
		}
	}
	for position := range a.again.all() {
		if v := at(position); !static.has(v) {
			joins.add(v)
		}
	}
	for v := a.firstBuffer; v < a.nodes; v++ {
		joins.add(uint64(v))
	}
	return joins, static
}

// linkTheRest adds the edges that are not fields of blocks.
func (k *linker) linkTheRest() {
	a := k.a
	for i, h := range a.holders {
		for _, r := range h.roots {
			if _, isBlock := a.Index(r.Addr); isBlock {
				k.reference(node(1+i), anySlot, r.Addr)
			} else if to, ok := a.bufferNode(r.Addr); ok {
				k.record(edge{uint64(to), node(1 + i), noSlot})
			}
		}
	}
	for _, e := range a.ephemerons {
		from, _ := a.node(e.Holder)
		k.reference(from, noSlot, e.Data)
	}
	buffer := 0
	for _, c := range a.claims {
		if c.Addr != a.buffers[buffer].Addr {
			buffer++
		}
		from, ok := a.node(c.Holder)
		if !ok {
			from, ok = a.bufferNode(c.Holder)
		}
		if ok {
			k.record(edge{uint64(a.firstBuffer) + uint64(buffer), from, noSlot})
		}
	}
}

// collect sorts the linkers' edges by the join they lead to.
func (l *links) collect(linkers []linker, joins int) error {
	edges := 0
	for i := range linkers {
		edges += linkers[i].edges.len
	}
	if edges > maxNodes-len(l.parent) {
		return fmt.Errorf("the heap has %d blocks and references to shared blocks, and at most %d can be analysed; heap and size still work", edges+len(l.parent), maxNodes)
	}
	l.referrers = buildLists(joins, true, func(b *listBuilder) {
		for i := range linkers {
			via := linkers[i].via.chunks()
			for c, chunk := range linkers[i].edges.chunks() {
				for j, e := range chunk {
					b.add(l.joinRank(node(e)), node(e>>32), via[c][j])
				}
			}
		}
	})
	for i := range linkers {
		discard(linkers[i].edges.chunks()...)
		discard(linkers[i].via.chunks()...)
	}
	return nil
}
