package heap

import (
	"context"
	"sort"
	"unsafe"

	"github.com/camlscope/camlscope/decode/internal/prefetch"
	"github.com/camlscope/camlscope/internal/arena"
)

// This file is the Semi-NCA algorithm (Georgiadis, Tarjan and Werneck, "Finding
// Dominators in Practice"), on joins alone.
//
// A join and the nodes that hang from it by their only referrer are a subtree of
// the depth-first tree, with a single entry. For such a node both the semidominator
// and the dominator are its parent. So of all that lie on the tree path to an edge's
// source, only the joins and the common ancestor of its two ends can give a
// semidominator, and the search finds that ancestor on its own stack. Nothing is
// kept for a node that is no join.

// A vertex is a node with its preorder number, by which vertices compare.
type vertex uint64

func vertexOf(number uint32, v node) vertex { return vertex(number)<<32 | vertex(v) }

func (x vertex) number() uint32 { return uint32(x >> 32) }
func (x vertex) node() node     { return node(x) }

// A dominance is the state of the algorithm. Its arrays have an element for each subtree: a
// join with the nodes that hang from it. Subtrees are numbered in preorder, from the top's.
// Each array is made as late as it can be, since the search is when memory peaks.
type dominance struct {
	*graph
	store *arena.Store
	// above is the join's parent in the depth-first tree, and at the end its dominator.
	above []vertex
	// up is the subtree that above lies in, and searchUp what that was after the search.
	up, searchUp []uint32
	number       []uint32 // of the join, in preorder
	rank         []uint32 // of the join, among the joins
	semi         []vertex // the join's semidominator
	// entries has the other subtrees from which an edge leads to the join, besides searchUp.
	entries lists
}

// dominators returns the immediate dominator of each join and the holders that reach it, by rank.
func (g *graph) dominators(ctx context.Context) (ofJoin []node, owners ownership) {
	d := &dominance{graph: g, store: g.a.store}
	visits, entries := d.search(ctx)
	g.release()
	d.tabulate(visits, entries)
	d.findSemidominators(ctx)
	d.findCommonAncestors(ctx)
	if ctx.Err() == nil {
		ofJoin = arena.Make[node](d.store, g.joinCount)
		for i, rank := range d.rank {
			ofJoin[rank] = d.above[i].node()
		}
		owners = d.findOwners(ctx)
	}
	arena.Free(d.store, d.above, d.semi)
	arena.Free(d.store, d.up, d.searchUp, d.number, d.rank)
	d.entries.free(d.store)
	return ofJoin, owners
}

// A frame is a node on the stack of the search, with the edges that it has yet to try.
type frame struct {
	number    uint32
	node      node
	subtree   uint32
	next, end uint32
}

func (f *frame) vertex() vertex { return vertexOf(f.number, f.node) }

// A visit is what the search keeps of a join.
type visit struct {
	// ancestor is the highest common ancestor of the join and any of its referrers so far,
	// and depth is where that was on the stack.
	ancestor vertex
	depth    uint32
	number   uint32
	subtree  uint32 // zero until the join is visited
	last     uint32 // the subtree of the latest referrer
}

// search is the depth-first search. It returns the visits by rank, and the entries.
func (d *dominance) search(ctx context.Context) (visits []visit, entries []arc) {
	visits = arena.Make[visit](d.store, d.joinCount)
	above, up := arena.Make[vertex](d.store, d.joinCount)[:1], arena.Make[uint32](d.store, d.joinCount)[:1]
	start, items := d.successors.start, d.successors.items
	stack := append(arena.Grow[frame](d.store, nil, 1), frame{end: start[1]})
	for count := uint32(1); len(stack) > 0; {
		f := &stack[len(stack)-1]
		if f.next == f.end {
			stack = stack[:len(stack)-1]
			d.fetchVisit(stack, visits)
			continue
		}
		w := items[f.next]
		f.next++
		if !d.relevant.has(uint64(w)) {
			continue
		}
		child := frame{number: count, node: w, subtree: f.subtree}
		if d.isJoin(w) {
			x := &visits[d.joinRank(w)]
			if x.subtree != 0 {
				if x.last != f.subtree && x.subtree != f.subtree {
					x.last = f.subtree
					entries = append(arena.Grow(d.store, entries, 1), arc{x.subtree, f.subtree})
				}
				if int(x.depth) >= len(stack) || stack[x.depth].number > x.number {
					x.raise(stack)
				}
				continue
			}
			child.subtree = uint32(len(up))
			*x = visit{ancestor: f.vertex(), depth: uint32(len(stack) - 1), number: count, subtree: child.subtree, last: f.subtree}
			above, up = append(above, f.vertex()), append(up, f.subtree)
		} else if f.next == f.end && f.number+1 == count {
			// A node with one child is no common ancestor, so a chain costs no stack.
			stack = stack[:len(stack)-1]
		}
		count++
		if interrupted(ctx, count) {
			break
		}
		child.next, child.end = start[w], start[w+1]
		if child.next < child.end {
			stack = append(arena.Grow(d.store, stack, 1), child)
		}
	}
	arena.Free(d.store, stack)
	d.above, d.up = above, up
	return visits, entries
}

// tabulate sorts what the search found by subtree.
func (d *dominance) tabulate(visits []visit, entries []arc) {
	n := len(d.up)
	d.semi, d.number, d.rank = arena.Make[vertex](d.store, n), arena.Make[uint32](d.store, n), arena.Make[uint32](d.store, n)
	for rank := range visits {
		if x := &visits[rank]; x.subtree != 0 {
			d.semi[x.subtree], d.number[x.subtree], d.rank[x.subtree] = x.ancestor, x.number, uint32(rank)
		}
	}
	arena.Free(d.store, visits)
	d.entries = listsOf(d.store, n, entries)
	arena.Free(d.store, entries)
}

// fetchVisit prefetches what a frame further down a deep stack will look at when its turn comes.
func (d *dominance) fetchVisit(stack []frame, visits []visit) {
	const deep, distance = 1 << 12, lookahead / 2
	if len(stack) < deep {
		return
	}
	if f := &stack[len(stack)-distance]; f.next < f.end {
		rank := d.joinRank(d.successors.items[f.next])
		prefetch.Word(unsafe.Pointer(&visits[min(int(rank), len(visits)-1)]))
	}
}

// raise finds a join's ancestor anew, when the search has left the old one: it is
// the deepest node on the stack that was entered before the join.
func (x *visit) raise(stack []frame) {
	high := min(int(x.depth), len(stack)) // from here on, frames are later than the join
	low := high - 1
	for step := 1; stack[low].number > x.number; step *= 2 {
		high, low = low, max(0, low-step)
	}
	low += sort.Search(high-low-1, func(i int) bool { return stack[low+1+i].number > x.number })
	x.ancestor, x.depth = stack[low].vertex(), uint32(low)
}

// A forest is the tree of the subtrees that are already handled, with paths compressed as they are used.
type forest []forestLink

type forestLink struct {
	// least is the least semidominator from a subtree up to below its ancestor.
	least    vertex
	ancestor uint32
}

// findSemidominators lowers each join's common ancestor to the semidominators
// of the later joins that lie on the way to its referrers.
func (d *dominance) findSemidominators(ctx context.Context) {
	f := forest(arena.Make[forestLink](d.store, len(d.up)))
	for w := uint32(len(d.up) - 1); w > 0 && !interrupted(ctx, w); w-- {
		for i := d.entries.start[w+1]; i > d.entries.start[w]; i-- {
			if i > lookahead {
				prefetch.Word(unsafe.Pointer(&f[d.entries.items[i-lookahead]]))
			}
			if from := d.entries.items[i-1]; from > w {
				d.semi[w] = min(d.semi[w], f.eval(from, w))
			}
		}
		f[w].least, f[w].ancestor = d.semi[w], d.up[w]
		if w%flattenedRun == 0 {
			f.flatten(w)
		}
	}
	arena.Free(d.store, f)
}

// flattenedRun is how many subtrees are flattened at a time: as many as stay in the cache.
const flattenedRun = 1 << 14

// flatten compresses every path within the run that starts at first. That costs
// little now, and would be a cache miss for each step when eval comes to it.
func (f forest) flatten(first uint32) {
	run := f[first:min(len(f), int(first)+flattenedRun)]
	for i := range run {
		if v := &run[i]; v.ancestor >= first {
			v.least, v.ancestor = min(v.least, f[v.ancestor].least), f[v.ancestor].ancestor
		}
	}
}

// eval returns the least semidominator among v and its ancestors that come after w.
func (f forest) eval(v, w uint32) vertex {
	// Going up reverses the links, which then lead back down with no stack.
	below, u := uint32(0), v
	for f[u].ancestor > w {
		f[u].ancestor, below, u = below, u, f[u].ancestor
	}
	root, least := f[u].ancestor, f[u].least
	for below != 0 {
		u, below = below, f[below].ancestor
		least = min(least, f[u].least)
		f[u].ancestor, f[u].least = root, least
	}
	return least
}

// findCommonAncestors turns each join's parent into its dominator: the nearest
// dominator of that parent that is numbered no higher than the semidominator.
// Climbing a step at a time is quadratic on a list whose elements are also in a table, so
// it climbs by skew-binary jumps (Myers, "An Applicative Random-Access Stack").
func (d *dominance) findCommonAncestors(ctx context.Context) {
	jumps := arena.Make[struct{ to, depth uint32 }](d.store, len(d.up))
	d.searchUp = arena.Make[uint32](d.store, len(d.up))
	copy(d.searchUp, d.up)
	for w := 1; w < len(d.up) && !interrupted(ctx, w); w++ {
		above, up, semi := d.above[w], d.up[w], d.semi[w]
		for d.number[up] > semi.number() {
			if far := jumps[up].to; d.number[far] > semi.number() {
				up = far
			} else {
				above, up = d.above[up], d.up[up]
			}
		}
		// Within one subtree, every ancestor is a dominator.
		d.above[w], d.up[w] = min(above, semi), up
		jumps[w].to, jumps[w].depth = up, jumps[up].depth+1
		if far := jumps[up].to; jumps[up].depth-jumps[far].depth == jumps[far].depth-jumps[jumps[far].to].depth {
			jumps[w].to = jumps[far].to
		}
	}
	arena.Free(d.store, jumps)
}
