package heap

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
)

// An Entry is a vertex of the folded dominator tree: one block, or the like
// blocks that one field of a structure holds, with all that they retain. A list
// or a tree is a single entry, whose children are its elements.
type Entry struct {
	// ID is the same whenever the same heap is analysed. A child's extends its
	// parent's by a dot and a number, and that of the whole heap is empty.
	ID string `json:"id"`
	// Path leads from a root to the block. It contains "…" if it stands for
	// several blocks or was shortened, and starts with "shared" if the memory
	// has no one owner.
	Path string `json:"path"`
	// Retained counts the bytes, external ones included, that would be freed
	// with the entry's blocks. Self is the part that no child accounts for.
	Retained int64 `json:"retained_bytes"`
	Self     int64 `json:"self_bytes"`
	// Count is the number of blocks that Path stands for, and Name says what
	// they are, or what most are if Mixed. Both are zero for the heading of
	// what some roots share.
	Count int64  `json:"count"`
	Name  string `json:"name"`
	Mixed bool   `json:"mixed,omitempty"`
	// Guess says that Name is guessed from the look of memory.
	Guess bool `json:"guess,omitempty"`
	// Elements counts the elements, if the blocks are collections.
	Elements int64 `json:"elements,omitempty"`
	// Addr is that of the block that retains most.
	Addr core.Addr `json:"addr,omitempty"`
	// External says that the entry is a buffer outside the heap. Addr is then
	// that of one of the Views blocks that keep it.
	External bool `json:"external,omitempty"`
	Views    int  `json:"views,omitempty"`
	// Holders names up to three roots that reach memory which none retains alone.
	Holders []string `json:"holders,omitempty"`
	// Children is the number of the entry's children.
	Children int `json:"children"`

	code bool
}

// Children returns the largest children of an entry, up to limit, or all if
// that is zero. The empty id gives the top level.
func (t *Tree) Children(ctx context.Context, id string, limit int) ([]Entry, error) {
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	e, err := t.lookup(ctx, id)
	if err != nil {
		return nil, err
	}
	return t.export(ctx, cut(e.children, limit)...)
}

func (t *Tree) lookup(ctx context.Context, id string) (*entry, error) {
	e := t.root
	for part := range strings.FieldsFuncSeq(id, func(r rune) bool { return r == '.' }) {
		i, err := strconv.Atoi(part)
		if err != nil || i < 0 || i >= len(e.children) {
			return nil, fmt.Errorf("the dominator tree has no entry %q", id)
		}
		e = e.children[i]
		if err := t.expand(ctx, e); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// Top returns the entries that retain most, at any depth, up to limit or all if
// that is zero. Each comes after its parent.
func (t *Tree) Top(ctx context.Context, limit int) ([]Entry, error) {
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	entries, err := t.largest(ctx, t.root, limit, 1)
	if err != nil {
		return nil, err
	}
	return t.export(ctx, entries...)
}

// largest returns the largest entries below e that retain at least floor bytes.
func (t *Tree) largest(ctx context.Context, e *entry, limit int, floor int64) ([]*entry, error) {
	var found, frontier []*entry // the frontier's largest is last
	for {
		if err := t.expand(ctx, e); err != nil {
			return nil, err
		}
		// Only the first child and the next sibling can be next, so the frontier stays short.
		next := slices.Clone(cut(e.children, 1))
		if len(found) > 0 {
			next = append(next, cut(e.parent.children[e.index+1:], 1)...)
		}
		for _, c := range next {
			i, _ := slices.BinarySearchFunc(frontier, c, func(a, b *entry) int { return cmp.Compare(a.retained, b.retained) })
			frontier = slices.Insert(frontier, i, c)
		}
		if len(frontier) == 0 || frontier[len(frontier)-1].retained < floor || limit > 0 && len(found) == limit {
			return found, nil
		}
		e, frontier = frontier[len(frontier)-1], frontier[:len(frontier)-1]
		found = append(found, e)
	}
}

func (t *Tree) export(ctx context.Context, entries ...*entry) ([]Entry, error) {
	list := make([]Entry, len(entries))
	for i, e := range entries {
		if err := t.expand(ctx, e); err != nil {
			return nil, err
		}
		t.name(e)
		x := &list[i]
		*x = Entry{ID: e.id(), Path: e.path, Retained: e.retained, Self: e.retained, Count: int64(e.heads.len), Children: len(e.children)}
		for _, c := range e.children {
			x.Self -= c.retained
		}
		for _, h := range t.holdersIn(e.owners) {
			x.Holders = append(x.Holders, h.name)
		}
		if x.Count > 0 {
			t.describe(e, x)
		}
	}
	return list, nil
}

func (e *entry) id() string {
	if e.depth == 1 {
		return strconv.Itoa(e.index)
	}
	return e.parent.id() + "." + strconv.Itoa(e.index)
}

// describe says what an expanded entry is.
func (t *Tree) describe(e *entry, x *Entry) {
	d, mixed := t.commonest(e)
	x.Name, x.Mixed, x.Addr, x.code = d.Name, mixed, t.a.address(e.heaviest), d.Code
	x.Guess = d.Guess && (d.Chain == "" || d.Chain == d.Name)
	switch {
	case t.a.isBuffer(e.heaviest):
		x.External, x.Views, x.Addr = true, len(t.referrersOf(e.heaviest)), t.a.address(t.parent[e.heaviest])
	case x.Count == 1 && d.Elements > 0:
		x.Elements = d.Elements
	case e.inner != "":
		x.Elements = e.cells
	case e.linked:
		cell := t.a.describe(e.cell, t.names.trail(e.cell).typ)
		x.Name, x.Mixed, x.Guess, x.Elements = cmp.Or(cell.Chain, "linked structure"), false, cell.Guess, e.cells
	}
}

// commonest describes most of an entry's heads, going by a few spread among them.
func (t *Tree) commonest(e *entry) (d Description, mixed bool) {
	const looks = 31
	typ := t.names.trail(e.first()).typ
	votes := map[string]int{}
	for i, n := 0, min(looks, e.heads.len); i < n; i++ {
		c := t.a.describe(e.heads.at(i*e.heads.len/n), typ)
		if votes[c.Name]++; i == 0 || votes[c.Name] > votes[d.Name] {
			d = c
		}
	}
	return d, len(votes) > 1
}

// name sets an entry's path and pattern.
func (t *Tree) name(e *entry) {
	if e.path != "" {
		return
	}
	if e.heads.len == 0 {
		e.path = "shared by " + sharers(t.holdersIn(e.owners))
		e.pattern = e.path
		return
	}
	prefix := ""
	if e.shared {
		prefix = "shared: "
	}
	first := t.names.trail(e.first())
	// A root of a holder has a name of its own, as has what no holder retains.
	if p := e.parent; p.heads.len > 0 && (e.heads.len > 1 || !t.a.isHolder(t.parent[e.first()])) {
		t.name(p)
		step := t.stepTo(e.first())
		e.path, e.pattern = p.extend(p.path, step), p.extend(p.pattern, step)
	} else if e.pattern = prefix + first.String(); e.heads.len > 1 {
		e.pattern = prefix + first.common(t.names.trail(e.heads.at(e.heads.len-1)))
		e.path = e.pattern
	}
	if e.heads.len == 1 {
		e.path = prefix + first.String()
	}
}

func sharers(holders []*holder) string {
	if len(holders) == maxOwners {
		return holders[0].name + ", " + holders[1].name + " and others"
	}
	return holders[0].name + " and " + holders[1].name
}

// extend adds to a path of e the way to one of its children.
func (e *entry) extend(path, step string) string {
	path += e.inner
	if e.linked {
		path = elide(path)
	}
	if e.linked && step == Elided {
		return path
	}
	return path + step
}

// stepTo returns the step from v's dominator to v or any block in its place.
func (t *Tree) stepTo(v node) string {
	if t.weights[v].slot() >= anySlot {
		return Elided
	}
	u := t.parent[v]
	_, step := t.names.advance(t.names.trail(u), u, v)
	return step
}
