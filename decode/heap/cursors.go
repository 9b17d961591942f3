package heap

import "slices"

// A loop over a collection has a cursor: a slot of its frame that points to the current cell.
// The collection then does not dominate the cells from there on.

// isCursor reports whether a stack points to v, which something else points to as well.
func (t *Tree) isCursor(v node) bool {
	return t.isJoin(v) && slices.ContainsFunc(t.referrersOf(v), t.isStack)
}

func (t *Tree) isStack(v node) bool {
	return t.a.isHolder(v) && t.a.holders[v-1].roots[0].Holder != ""
}

// collectionOf returns the first block of the collection that v is a cell of, or else v.
func (t *Tree) collectionOf(v node) node {
	const mostLevels, mostCursors = 3, 16
	describe := func(v node) Description { return t.a.describe(v, t.names.trail(v).typ) }
	isBlock := func(v node) bool { return v >= t.a.firstBlock }
	isCell, cursors := describe(v).Links != 0, 0
	// The shortest path to a cell may be through the cursor.
	before := func(v node) node {
		if !isCell || !t.isStack(t.parent[v]) || cursors == mostCursors {
			return t.parent[v]
		}
		cursors++
		if i := slices.IndexFunc(t.referrersOf(v), func(u node) bool { return isBlock(u) && t.parent[u] != v }); i >= 0 {
			return t.referrersOf(v)[i]
		}
		return t.parent[v]
	}
	first, up := v, before(v)
	for isCell && isBlock(up) && t.weights[up].shape() == t.weights[v].shape() {
		first, up = up, before(up)
	}
	for level := 1; level <= mostLevels && isBlock(up); level, up = level+1, t.parent[up] {
		if describe(up).Levels >= level {
			return up
		}
	}
	return first
}

// restOf returns the collection that an expanded entry is the rest of, from a cursor on, unless
// the user has a short name for that rest.
func (t *Tree) restOf(e *entry) (collection node, ok bool) {
	if !e.linked || len(e.heads) != 1 || !t.isCursor(e.first()) {
		return 0, false
	}
	if way := t.names.trail(e.first()); way.own && way.steps <= keptSteps || t.a.describe(e.first(), way.typ).Links == 0 {
		return 0, false
	}
	collection = t.collectionOf(e.first())
	return collection, collection != e.first()
}
