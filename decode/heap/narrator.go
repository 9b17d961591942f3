package heap

import (
	"context"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// Within separates a function from its variable in a path, as in "serve (main.ml:6) › cache".
const Within = " › "

// LongChain is the length from which a chain of cells may be worth a remark.
const LongChain = 64

// A Narrator is a [Runtime] that knows which code is the user's own. Paths then start at
// that code, and leave out the libraries' data on the way to it.
type Narrator interface {
	// Variable says whether Fields[i] of a block is held by code, as a closure's captured
	// values and a suspended stack's slots are.
	Variable(from core.Addr, i int) (Variable, bool)
	// RootVariable describes a root. A global has no Function.
	RootVariable(r Root) Variable
	// Contradicts reports whether the block at a cannot be of a type.
	Contradicts(a core.Addr, t Type) bool
	// Economise sets whether the names asked for from now on must do without a pass over a large heap.
	// It returns the previous setting.
	Economise(on bool) (was bool)
	// Remark returns a sentence on what is wrong with a collection, or "". It may walk all of it,
	// so it is not asked about one that is known to have no chain of [LongChain] cells.
	Remark(a core.Addr, t Type) string
}

// A Variable is a place where code holds a value.
type Variable struct {
	// Function names the code and its place in the source, as in "serve (main.ml:6)".
	Function string
	// Step is what follows Function in a path: the variable's name, or else a step to it.
	Step string
	// Own says that the code is the user's.
	Own bool
	// Anonymous says that the function has no name of its own, so that the path to it says more.
	Anonymous bool
	// InFrame says that a call holds the value, which no step of an expression can reach.
	InFrame bool
}

// variable returns the variable by which u holds v, and its index in u's fields or roots.
func (n *namer) variable(u, v node) (x Variable, i int, ok bool) {
	narrator, narrates := n.a.rt.(Narrator)
	to := n.a.address(v)
	if n.a.isHolder(u) {
		roots := n.a.holders[u-1].roots
		i = n.a.holders[u-1].rootOf(to)
		if narrates && i >= 0 {
			return narrator.RootVariable(roots[i]), i, true
		}
		return x, i, false
	}
	from := n.a.address(u)
	if n.a.isBuffer(v) || !n.a.Scan(&n.block, from) {
		return x, -1, false
	}
	i = slices.Index(n.block.Fields, uint64(to))
	if narrates && i >= 0 {
		x, ok = narrator.Variable(from, i)
	}
	return x, i, ok
}

// fromOwnCode looks a short way back from v for the user's code, and returns the trail from there.
// The shortest path to a value often lies within a library that the user has handed it to.
func (n *namer) fromOwnCode(v node) (trail, bool) {
	const mostNodes, mostSteps = 512, 8
	type visit struct {
		node
		next, steps int // next is an index into the queue
	}
	queue := []visit{{node: v}}
	for i := 0; i < len(queue) && queue[i].steps < mostSteps && !n.a.isHolder(queue[i].node); i++ {
		for _, u := range cut(n.referrersOf(queue[i].node), mostNodes) {
			if u == top || slices.ContainsFunc(queue, func(q visit) bool { return q.node == u }) {
				continue
			}
			if x, _, ok := n.variable(u, queue[i].node); ok && x.Own {
				t, _ := n.advance(trail{}, u, queue[i].node)
				for ; i > 0; i = queue[i].next {
					t, _ = n.advance(t, queue[i].node, queue[queue[i].next].node)
				}
				return t, true
			}
			if len(queue) < mostNodes && !n.a.isHolder(u) {
				queue = append(queue, visit{u, i, queue[i].steps + 1})
			}
		}
	}
	return trail{}, false
}

// economiseOn has the runtime take little trouble over an entry if that is small, until restore is called.
func (t *Tree) economiseOn(e *entry) (restore func()) {
	narrator, ok := t.a.rt.(Narrator)
	if !ok {
		return func() {}
	}
	was := narrator.Economise(e.retained*t.detail < t.weights[top].bytes())
	return func() { narrator.Economise(was) }
}

// isOwn reports whether an entry's path starts at the user's code.
func (t *Tree) isOwn(e *entry) bool { return len(e.heads) > 0 && t.names.trail(e.first()).own }

// isPlumbing reports whether an entry is a library's, and yet most of what it retains is the user's.
func (t *Tree) isPlumbing(ctx context.Context, e *entry) bool {
	_, narrates := t.a.rt.(Narrator)
	return narrates && !t.isOwn(e) && t.ownBytes(ctx, e)*2 > e.retained
}

// ownBytes returns how many bytes of an entry lie below the user's code, counting only its larger
// children. It stops once the sum cannot reach a third of the entry.
func (t *Tree) ownBytes(ctx context.Context, e *entry) int64 {
	const detail = 100
	switch {
	case t.isOwn(e):
		return e.retained
	case e.measured || t.expand(ctx, e) != nil:
		return e.own
	}
	var unseen int64
	for _, c := range e.children {
		unseen += c.retained
	}
	for _, c := range e.children {
		if c.retained*detail < e.retained || (e.own+unseen)*3 < e.retained {
			break
		}
		e.own, unseen = e.own+t.ownBytes(ctx, c), unseen-c.retained
	}
	e.measured = true
	return e.own
}
