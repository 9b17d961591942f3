package heap

import "context"

// A skeleton is the part of the graph from which a join can be reached. What
// it leaves out is a forest that needs no algorithm, and is often nearly
// everything. Its vertices are the ranks of its nodes, so the top and the
// holders keep their numbers.
type skeleton struct {
	*links
	holders    []holder
	members    bitset
	nodes      []node // of each vertex
	successors lists
}

func (s *skeleton) vertex(v node) uint32 { return s.members.rank(uint64(v)) }

func newSkeleton(a *Analysis, l *links) *skeleton {
	s := &skeleton{links: l, holders: a.holders, members: newBitset(int(a.nodes))}
	copy(s.members.words, l.joins.words)
	for v := range a.firstBlock {
		s.members.add(uint64(v))
	}
	s.climb(l.referrers.items)
	s.nodes = newArray[node](s.members.count())[:0]
	for v := range s.members.all() {
		s.nodes = append(s.nodes, node(v))
	}
	s.successors = buildLists(len(s.nodes), false, func(b *listBuilder) {
		for i, v := range s.nodes[1:] {
			for _, from := range l.referrersOf(v) {
				b.add(s.vertex(from), uint32(i+1), noSlot)
			}
		}
	})
	return s
}

// climb adds some nodes and their ancestors, a batch of them a step at a time.
func (s *skeleton) climb(from []node) {
	batch := make([]node, 0, batchSize)
	for len(from) > 0 || len(batch) > 0 {
		n := min(len(from), batchSize-len(batch))
		batch, from = append(batch, from[:n]...), from[n:]
		added := batch[:0]
		for _, v := range batch {
			if !s.members.has(uint64(v)) {
				s.members.add(uint64(v))
				added = append(added, v)
			}
		}
		batch = added
		for i, v := range batch {
			batch[i] = s.parent[v]
		}
	}
}

// chooseParents gives each join its parent, by a breadth-first search from the
// holders of each rank in turn.
func (s *skeleton) chooseParents(ctx context.Context) {
	queue := newArray[uint32](len(s.nodes))[:0]
	from := newArray[uint32](len(s.nodes))
	defer func() { discard(queue, from) }()
	seen := newBitset(len(s.nodes))
	next := 0
	search := func() {
		for ; next < len(queue) && !interrupted(ctx, next); next++ {
			s.successors.fetchAhead(queue[next:])
			u := queue[next]
			for _, w := range s.successors.of(u) {
				if !seen.has(uint64(w)) {
					seen.add(uint64(w))
					from[w] = u
					queue = append(queue, w)
				}
			}
		}
	}
	for i, h := range s.holders {
		if i > 0 && h.rank != s.holders[i-1].rank {
			search()
		}
		queue = append(queue, uint32(1+i))
	}
	search()
	// What is left hangs from static blocks.
	queue = append(queue, s.successors.of(0)[len(s.holders):]...)
	search()
	for v := range s.joins.all() {
		s.parent[v] = s.nodes[from[s.vertex(node(v))]]
	}
}

// maxOwners is how many of the holders that reach a block are remembered.
const maxOwners = 3

// owners is a set of holders: one holder added to a set of better ones.
type owners struct {
	rest   uint32 // an index into the same table; 0 is the empty set
	holder node
	size   int
}

// findOwners returns, for each join, the best few holders that reach it, as an
// index into a table. No vertex is entered more than maxOwners times.
func (s *skeleton) findOwners(ctx context.Context) (ofJoin []uint32, table []owners) {
	table = []owners{{}}
	sets := newArray[uint32](len(s.nodes))
	queue := newArray[uint32](len(s.nodes))
	defer discard(sets, queue)
	extended := []uint32{0} // for each set, the last set made from it
	for h := node(1); int(h) <= len(s.holders); h++ {
		queue = append(queue[:0], h)
		for next := 0; next < len(queue) && !interrupted(ctx, next+1); next++ {
			fetchItems(&s.successors, queue[next:], sets)
			for _, w := range s.successors.of(queue[next]) {
				set := sets[w]
				if table[set].holder == h || table[set].size == maxOwners {
					continue
				}
				if table[extended[set]].holder != h {
					extended[set] = uint32(len(table))
					table = append(table, owners{set, h, table[set].size + 1})
					extended = append(extended, 0)
				}
				sets[w] = extended[set]
				queue = append(queue, w)
			}
		}
	}
	ofJoin = newArray[uint32](len(s.referrers.start))[:0]
	for v := range s.joins.all() {
		ofJoin = append(ofJoin, sets[s.vertex(node(v))])
	}
	return ofJoin, table
}
