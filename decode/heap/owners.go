package heap

import (
	"cmp"
	"context"

	"github.com/camlscope/camlscope/internal/arena"
)

// maxOwners is how many of the holders that reach a block are remembered.
const maxOwners = 3

// owners is a set of holders: one holder added to a set of better ones.
type owners struct {
	rest   uint32 // an index into the same table; 0 is the empty set
	holder node
	size   int
}

// An ownership says which holders reach the joins that no holder dominates.
type ownership struct {
	owners     []owners
	joinOwners []uint32 // by rank, an index into owners
}

// findOwners finds the best few holders that reach each child of the top. It
// searches the graph of those children, and enters none more than maxOwners times.
func (d *dominance) findOwners(ctx context.Context) ownership {
	successors := d.topGraph()
	o := ownership{owners: []owners{{}}, joinOwners: arena.Make[uint32](d.store, d.joinCount)}
	sets := arena.Make[uint32](d.store, len(d.up))
	extended := []uint32{0} // for each set, the last set made from it
	var queue []uint32
	for i, h := range d.rank { // all nodes up to the last holder are joins
		if !d.a.isHolder(h) {
			continue
		}
		queue = append(arena.Grow(d.store, queue[:0], 1), uint32(i))
		for next := 0; next < len(queue) && !interrupted(ctx, next+1); next++ {
			for _, w := range successors.of(queue[next]) {
				set := sets[w]
				if o.owners[set].holder == h || o.owners[set].size == maxOwners {
					continue
				}
				if o.owners[extended[set]].holder != h {
					extended[set] = uint32(len(o.owners))
					o.owners = append(o.owners, owners{set, h, o.owners[set].size + 1})
					extended = append(extended, 0)
				}
				sets[w] = extended[set]
				queue = append(arena.Grow(d.store, queue, 1), w)
			}
		}
	}
	for i, set := range sets {
		if set != 0 {
			o.joinOwners[d.rank[i]] = set
		}
	}
	arena.Free(d.store, sets, queue)
	successors.free(d.store)
	return o
}

// topGraph returns, for each child of the top, the others that it or what it dominates refers to.
func (d *dominance) topGraph() lists {
	highest := arena.Make[uint32](d.store, len(d.up)) // each subtree's dominator below the top
	for i, up := range d.up {
		highest[i] = cmp.Or(highest[up], uint32(i))
	}
	var arcs []arc
	for i, up := range d.up {
		if up != 0 || d.searchUp[i] == 0 {
			continue
		}
		w, last := uint32(i), highest[d.searchUp[i]]
		arcs = append(arena.Grow(d.store, arcs, 1), arc{last, w})
		for _, from := range d.entries.of(w) {
			if highest[from] != last && highest[from] != w {
				last = highest[from]
				arcs = append(arena.Grow(d.store, arcs, 1), arc{last, w})
			}
		}
	}
	successors := listsOf(d.store, len(d.up), arcs)
	arena.Free(d.store, arcs)
	arena.Free(d.store, highest)
	return successors
}
