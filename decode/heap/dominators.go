package heap

import (
	"context"
	"unsafe"

	"github.com/camlscope/camlscope/decode/internal/prefetch"
)

// dominators returns the immediate dominator of each join, and uses up the
// skeleton. It is the Semi-NCA algorithm (Georgiadis, Tarjan and Werneck,
// "Finding Dominators in Practice"), without recursion.
func (s *skeleton) dominators(ctx context.Context, d depthFirst) []node {
	number, parent := d.number, d.parent
	// From here on, vertices go by their preorder number.
	nodes := newArray[node](len(number))
	for i, w := range number {
		nodes[w] = s.nodes[i]
	}
	f := forest{ancestor: s.nodes, label: newArray[uint32](len(number))}
	copy(f.ancestor, parent)
	semi := newArray[uint32](len(number))
	defer discard(number, parent, nodes, f.ancestor, f.label, semi)
	for w := uint32(len(nodes) - 1); w > 0 && !interrupted(ctx, w); w-- {
		if w > lookahead {
			s.fetchReferrers(nodes[w-lookahead:], number, &f)
		}
		least := parent[w]
		if s.isJoin(nodes[w]) {
			for _, from := range s.referrersOf(nodes[w]) {
				least = min(least, f.eval(number[s.vertex(from)], w))
			}
		}
		semi[w], f.label[w] = least, least
	}
	if ctx.Err() != nil {
		return nil
	}
	idom := parent
	commonAncestors(idom, semi, f.ancestor, f.label)
	ofJoin := newArray[node](len(s.referrers.start))[:0]
	for v := range s.joins.all() {
		ofJoin = append(ofJoin, nodes[idom[number[s.vertex(node(v))]]])
	}
	return ofJoin
}

// fetchReferrers prefetches, in four steps, what handling joins will read.
// They are handled from the end of upcoming[:lookahead] to its start.
func (s *skeleton) fetchReferrers(upcoming []node, number []uint32, f *forest) {
	const stride, few = lookahead / 4, 4
	if v := upcoming[0]; s.isJoin(v) {
		prefetch.Word(unsafe.Pointer(&s.referrers.start[s.joinRank(v)]))
	}
	if v := upcoming[stride]; s.isJoin(v) {
		prefetch.Word(unsafe.Pointer(&s.referrersOf(v)[0]))
	}
	if v := upcoming[2*stride]; s.isJoin(v) {
		for _, from := range cut(s.referrersOf(v), few) {
			prefetch.Word(unsafe.Pointer(&number[s.vertex(from)]))
		}
	}
	if v := upcoming[3*stride]; s.isJoin(v) {
		for _, from := range cut(s.referrersOf(v), few) {
			u := number[s.vertex(from)]
			prefetch.Words(unsafe.Pointer(&f.ancestor[u]), unsafe.Pointer(&f.label[u]))
		}
	}
}

// A depthFirst is the result of a depth-first search.
type depthFirst struct {
	number []uint32 // of each vertex, in preorder
	parent []uint32 // by that number, the number of its parent
}

func (s *skeleton) search(ctx context.Context) depthFirst {
	number, parent := newArray[uint32](len(s.nodes)), newArray[uint32](len(s.nodes))
	// A frame is a vertex's number and its edges still to try. A vertex on its
	// last edge needs none, so a long chain costs no stack.
	type frame struct{ number, next, end uint32 }
	start, items := s.successors.start, s.successors.items
	var stack []frame
	f := frame{0, start[0], start[1]}
	for count := uint32(1); int(count) < len(number) && !interrupted(ctx, count); {
		if f.next == f.end {
			f, stack = stack[len(stack)-1], stack[:len(stack)-1]
			continue
		}
		w := items[f.next]
		f.next++
		if number[w] != 0 {
			continue
		}
		number[w], parent[count] = count, f.number
		if f.next < f.end {
			stack = append(stack, f)
		}
		f = frame{count, start[w], start[w+1]}
		count++
		if f.next < f.end {
			first, last := items[f.next], items[f.end-1]
			prefetch.Words(unsafe.Pointer(&number[first]), unsafe.Pointer(&start[first]))
			prefetch.Words(unsafe.Pointer(&number[last]), unsafe.Pointer(&start[last]))
		}
	}
	return depthFirst{number, parent}
}

// A forest is the depth-first tree among the vertices already handled, with
// paths compressed as they are used.
type forest struct {
	ancestor []uint32
	label    []uint32 // the least semidominator from a vertex up to below its ancestor
}

// eval returns the candidate semidominator of w that an edge from v gives.
// The vertices numbered above w have been handled.
func (f *forest) eval(v, w uint32) uint32 {
	if v <= w {
		return v
	}
	// Going up reverses the links, which then lead back down with no stack.
	below, u := uint32(0), v
	for f.ancestor[u] > w {
		f.ancestor[u], below, u = below, u, f.ancestor[u]
	}
	root, least := f.ancestor[u], f.label[u]
	for below != 0 {
		u, below = below, f.ancestor[below]
		least = min(least, f.label[u])
		f.ancestor[u], f.label[u] = root, least
	}
	return least
}

// commonAncestors turns each depth-first parent into the immediate dominator:
// its nearest dominator numbered no higher than the semidominator. Climbing a
// step at a time is quadratic on a list whose elements are also in a table, so
// it climbs by skew-binary jumps (Myers, "An Applicative Random-Access Stack").
func commonAncestors(idom, semi, jump, depth []uint32) {
	jump[0], depth[0] = 0, 0
	for w := 1; w < len(idom); w++ {
		d := idom[w]
		for d > semi[w] {
			if jump[d] > semi[w] {
				d = jump[d]
			} else {
				d = idom[d]
			}
		}
		idom[w], jump[w], depth[w] = d, d, depth[d]+1
		if j := jump[d]; depth[d]-depth[j] == depth[j]-depth[jump[j]] {
			jump[w] = jump[j]
		}
	}
}
