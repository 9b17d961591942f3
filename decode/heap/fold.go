package heap

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/camlscope/camlscope/decode/internal/prefetch"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/mapped"
)

const (
	// maxDepth is the depth of the folded tree. An entry there has no children.
	maxDepth = 200
	// outlier is the inverse of the share of a group that earns a member its own entry.
	outlier = 8
)

// An entry is a vertex of the folded tree: some nodes, none dominating another,
// and all that they retain. Its spine is those nodes and the recursive structure
// that hangs from them; its children are what hangs from the spine, grouped by
// the field that holds it.
type entry struct {
	heads    []node
	heaviest node
	most     int64 // what the heaviest retains
	retained int64

	parent *entry
	index  int // among its parent's children
	depth  int
	owners uint32 // of an entry that no single holder retains
	shared bool   // it has no one owner to be named after

	// path is exact where it can be. pattern has no indices, and so is the
	// same in another snapshot. Both are set when first needed.
	path, pattern string
	root          string // the name of an entry that is all of one holder

	own      int64 // the bytes below the user's code, once measured
	measured bool

	expanded bool
	children []*entry // largest first
	inner    string   // the steps from a head to the spine
	linked   bool     // the spine is recursive
	arrays   bool     // the heads are several arrays, whose elements are one group
	elements int64
	levels   int  // of the spine: how long its longest chain is
	cell     node // the first spine node of the commonest shape
}

func (e *entry) first() node { return e.heads[0] }

func (t *Tree) include(e *entry, v node) {
	bytes := t.weights[v].bytes()
	if bytes > e.most {
		e.heaviest, e.most = v, bytes
	}
	e.heads = append(arena.Grow(t.a.store, e.heads, 1), v)
	e.retained += bytes
}

func (t *Tree) single(v node) *entry {
	e := new(entry)
	t.include(e, v)
	return e
}

// split returns a group's outliers, each alone, and the rest of it.
func (t *Tree) split(group *entry) []*entry {
	stands := func(v node) bool { return t.weights[v].bytes()*outlier >= group.retained }
	if len(group.heads) == 1 || !stands(group.heaviest) {
		return []*entry{group}
	}
	var parts []*entry
	rest := new(entry)
	for _, v := range group.heads {
		if stands(v) {
			parts = append(parts, t.single(v))
		} else {
			t.include(rest, v)
		}
	}
	arena.Free(t.a.store, group.heads)
	if len(rest.heads) > 0 {
		parts = append(parts, rest)
	}
	return parts
}

// splitUneven is split for the elements of a collection, which stay together
// if none is much above the average, however few they are.
func (t *Tree) splitUneven(group *entry) []*entry {
	if average := group.retained / int64(len(group.heads)); 2*group.most < 3*average {
		return []*entry{group}
	}
	return t.split(group)
}

// setChildren puts them in an order that is the same on every run.
func (e *entry) setChildren(children []*entry) {
	slices.SortFunc(children, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(b.retained, a.retained), cmp.Compare(a.heaviest, b.heaviest))
	})
	for i, c := range children {
		c.parent, c.index, c.depth, c.shared = e, i, e.depth+1, c.shared || e.shared
	}
	e.children, e.expanded = children, true
}

// foldTop makes an entry of each holder, and groups what several hold by who they are.
func (t *Tree) foldTop() *entry {
	var children []*entry
	shared := map[uint32]map[uint16]*entry{}
	for _, v := range t.children.of(top) {
		switch {
		case t.weights[v].bytes() == 0:
		case t.a.isHolder(v):
			h := &t.a.holders[v-1]
			name := h.name
			if len(h.roots) == 1 && h.repeats == nil {
				v, name = t.children.of(v)[0], h.roots[0].Name
			}
			e := t.single(v)
			e.root = name
			children = append(children, e)
		default:
			var owners uint32
			if t.isJoin(v) {
				owners = t.joinOwners[t.joinRank(v)]
			}
			if shared[owners] == nil {
				shared[owners] = map[uint16]*entry{}
			}
			t.include(groupOf(shared[owners], t.weights[v].shape()), v)
		}
	}
	for owners, groups := range shared {
		children = append(children, t.foldShared(owners, groups)...)
	}
	root := &entry{retained: t.weights[top].bytes()}
	root.setChildren(children)
	return root
}

func groupOf(groups map[uint16]*entry, shape uint16) *entry {
	if groups[shape] == nil {
		groups[shape] = new(entry)
	}
	return groups[shape]
}

// foldShared returns the entries for what one set of holders shares. A table
// that a stack frame happens to point to is still best known by its global, so
// only a tie for the best rank gets an entry that names them all.
func (t *Tree) foldShared(owners uint32, groups map[uint16]*entry) []*entry {
	var parts []*entry
	for _, group := range groups {
		parts = append(parts, t.split(group)...)
	}
	for _, p := range parts {
		p.owners = owners
	}
	if h := t.holdersIn(owners); len(h) < 2 || h[0].rank < h[1].rank {
		return parts
	}
	all := &entry{owners: owners, shared: true, depth: 1, heaviest: maxNodes}
	for _, p := range parts {
		all.retained += p.retained
		all.heaviest = min(all.heaviest, p.heaviest)
	}
	all.setChildren(parts)
	return []*entry{all}
}

// holdersIn returns the members of a set of owners, best first.
func (t *Tree) holdersIn(owners uint32) []*holder {
	var holders []*holder
	for ; owners != 0; owners = t.owners[owners].rest {
		holders = append(holders, &t.a.holders[t.owners[owners].holder-1])
	}
	slices.Reverse(holders)
	return holders
}

// expand finds an entry's spine and children. The caller holds t.a.mu.
func (t *Tree) expand(ctx context.Context, e *entry) error {
	if e.expanded || e.depth == maxDepth {
		return ctx.Err()
	}
	return mapped.Catch(func() error { return t.findChildren(ctx, e) })
}

func (t *Tree) findChildren(ctx context.Context, e *entry) error {
	defer t.economiseOn(e)()
	spine, inner := t.skipPlumbing(append(t.queue[:0], e.heads...))
	heaviest := e.heaviest
	if inner != "" {
		heaviest = slices.MaxFunc(cut(spine, 4096), func(a, b node) int { return cmp.Compare(t.weights[a].bytes(), t.weights[b].bytes()) })
	}
	s := t.structureOf(spine, heaviest, inner != "")
	linked := len(s.rules) > 0
	indirect := map[uint16]*entry{}
	spine, e.levels = t.walkSpine(ctx, spine, s, indirect)
	if len(spine) > 1<<18 {
		arena.Discard(t.a.store, t.queue)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	e.inner, e.linked = inner, linked
	e.count(s)
	var children []*entry
	for _, g := range indirect {
		children = append(children, t.split(g)...)
	}
	e.arrays = t.areArrays(e)
	for _, g := range t.fieldGroups(s, e.arrays) {
		children = append(children, t.splitUneven(g)...)
	}
	e.setChildren(children)
	return nil
}

// areArrays reports whether an entry whose spine is known has several heads, with nothing but numbered fields.
func (t *Tree) areArrays(e *entry) bool {
	if len(e.heads) < 2 || e.linked || e.inner != "" {
		return false
	}
	d, mixed := t.commonest(e)
	isNumbered := func(v node) bool { return strings.HasPrefix(t.stepTo(v), ".(") }
	children := cut(t.children.of(e.first()), maxRecord)
	return !mixed && !d.Guess && d.Elements > 0 && !slices.ContainsFunc(children, func(v node) bool { return !isNumbered(v) })
}

// fieldGroups returns what hangs from a spine that has been walked. The leaves and the inner
// nodes of a tree have different shapes, and yet their fields of one name are one group.
func (t *Tree) fieldGroups(s structure, arrays bool) (groups []*entry) {
	byName := map[string]*entry{}
	for _, shape := range slices.Sorted(maps.Keys(s.rules)) {
		for _, g := range s.rules[shape].groups {
			if g == nil {
				continue
			}
			var name string
			if arrays {
				name = "any index"
			} else if s.declared && len(s.rules) > 1 && !t.isJoin(g.first()) {
				name = t.stepTo(g.first())
			}
			same := byName[name]
			if same == nil || name == "" || strings.HasSuffix(name, ")") {
				byName[name], groups = g, append(groups, g)
				continue
			}
			for _, v := range g.heads {
				t.include(same, v)
			}
		}
	}
	return groups
}

// count finds the number of elements in a spine that has been walked. If the structure was
// inferred from a sample, each block of the commonest kind counts as one element.
func (e *entry) count(s structure) {
	var most, elements int64
	for _, r := range s.rules {
		if (r.follow != 0 || !e.linked) && cmp.Or(cmp.Compare(r.cells, most), cmp.Compare(e.cell, r.cell)) > 0 {
			most, e.cell = r.cells, r.cell
		}
		if !r.joint {
			elements += r.cells
		}
	}
	e.elements = most
	if s.declared {
		e.elements = elements
	}
}

// skipPlumbing replaces collections, at the start of t.queue, by their cells.
// It returns the steps that this takes.
func (t *Tree) skipPlumbing(level []node) (cells []node, steps string) {
	for range t.a.describe(level[0], t.names.trail(level[0]).typ).Levels {
		next := level[len(level):]
		for i, v := range level {
			t.children.fetchAhead(level[i:])
			next = append(next, t.children.of(v)...)
		}
		if len(next) == 0 {
			break
		}
		if len(next) > len(level) || strings.HasSuffix(steps, Elided) {
			steps = elide(steps)
		} else {
			steps += t.stepTo(next[0])
		}
		level = append(level[:0], next...)
	}
	return level, steps
}

// isPlainBuffer reports whether v is a buffer that is best shown as part of its
// only holder. One whose size had to be estimated is larger than its holder knows.
func (t *Tree) isPlainBuffer(v node) bool {
	return t.a.isBuffer(v) && len(t.referrersOf(v)) == 1 && !t.a.buffers[v-t.a.firstBuffer].Estimate
}

// walkSpine extends the spine by the rules, and sorts the rest into groups. It goes level by level.
func (t *Tree) walkSpine(ctx context.Context, spine []node, s structure, indirect map[uint16]*entry) (all []node, levels int) {
	var r *rule
	var shape uint16
	for i, levelEnd := 0, 0; i < len(spine) && !interrupted(ctx, i); i++ {
		if i == levelEnd {
			levels, levelEnd = levels+1, len(spine)
		}
		fetchItems(&t.children, spine[i:], t.weights)
		if i+lookahead < len(spine) {
			prefetch.Words(unsafe.Pointer(&t.weights[spine[i+lookahead]]), unsafe.Pointer(&spine[i]))
		}
		v := spine[i]
		if r == nil || t.weights[v].shape() != shape {
			shape, r = t.weights[v].shape(), t.ruleFor(s, v)
		}
		r.cells++
		if r.cells == 1 {
			r.cell = v
		}
		for _, c := range t.children.of(v) {
			switch w := t.weights[c]; {
			case r.follow>>w.slot()&1 != 0:
				spine = append(spine, c)
			case w.bytes() == 0:
			case w.shape() == bufferShape && t.isPlainBuffer(c):
			case w.slot() == noSlot || t.isStack(v): // its variables are no elements of one collection
				t.include(groupOf(indirect, w.shape()), c)
			default:
				if r.groups[w.slot()] == nil {
					r.groups[w.slot()] = new(entry)
				}
				t.include(r.groups[w.slot()], c)
			}
		}
	}
	return spine, levels
}
