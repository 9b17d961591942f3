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
	// Path leads to the block from a root, or from the user's function that holds it. It contains "…" if it stands for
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
	// Pieces counts the allocations of an external entry that stands for more than Count.
	// Conservative says that they were found by taking every word of C's that looks like a pointer for one.
	Pieces       int64 `json:"pieces,omitempty"`
	Conservative bool  `json:"conservative,omitempty"`
	// Holders names up to three roots that reach memory which none retains alone.
	Holders []string `json:"holders,omitempty"`
	// Children is the number of the entry's children.
	Children int `json:"children"`

	code     bool
	own      bool // its path starts at the user's code
	wrapper  bool // it merely leads to its first child, or is plumbing
	plumbing bool // it is a library's, on the way to the user's data
}

// IsWrapper reports whether an entry merely leads to its first child, or is a library's on the way to the user's data.
func (e Entry) IsWrapper() bool { return e.wrapper }

// Children returns the largest children of an entry, up to limit, or all if
// that is zero. The empty id gives the top level.
func (t *Tree) Children(ctx context.Context, id string, limit int) ([]Entry, error) {
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	e, err := t.lookup(ctx, id)
	if err != nil {
		return nil, err
	}
	children := make([]Entry, len(cut(e.children, limit)))
	for i := 0; i < len(children) && err == nil; i++ {
		children[i], err = t.export(ctx, e.children[i])
	}
	return children, err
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
// that is zero. Each comes after its parent. Of a library's data on the way from a root
// to the user's, it has only the first entry.
func (t *Tree) Top(ctx context.Context, limit int) ([]Entry, error) {
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	return t.largest(ctx, t.root, limit, 1, func(x Entry) bool { return !x.plumbing || !x.wrapper })
}

// Outline is a shorter Top. It leaves out entries under a thousandth of the heap, and blocks that
// merely lead to one other block.
func (t *Tree) Outline(ctx context.Context, limit int) ([]Entry, error) {
	t.a.mu.Lock()
	defer t.a.mu.Unlock()
	return t.largest(ctx, t.root, limit, t.root.retained/1000, func(x Entry) bool { return !x.wrapper })
}

// largest returns the largest wanted entries below e, which is expanded, that
// retain at least floor bytes.
func (t *Tree) largest(ctx context.Context, e *entry, limit int, floor int64, wanted func(Entry) bool) ([]Entry, error) {
	found := []Entry{}
	// Only a first child or a next sibling can be next, so the frontier stays short.
	frontier := slices.Clone(cut(e.children, 1)) // the largest is last
	for len(frontier) > 0 && frontier[len(frontier)-1].retained >= floor && (limit == 0 || len(found) < limit) {
		e, frontier = frontier[len(frontier)-1], frontier[:len(frontier)-1]
		x, err := t.export(ctx, e)
		if err != nil {
			return nil, err
		}
		if wanted(x) {
			found = append(found, x)
		}
		for _, c := range slices.Concat(cut(e.children, 1), cut(e.parent.children[e.index+1:], 1)) {
			i, _ := slices.BinarySearchFunc(frontier, c, func(a, b *entry) int { return cmp.Compare(a.retained, b.retained) })
			frontier = slices.Insert(frontier, i, c)
		}
	}
	return found, nil
}

func (t *Tree) export(ctx context.Context, e *entry) (Entry, error) {
	defer t.economiseOn(e)()
	if err := t.expand(ctx, e); err != nil {
		return Entry{}, err
	}
	t.name(e)
	x := Entry{ID: e.id(), Path: e.path, Retained: e.retained, Self: e.retained, Count: int64(len(e.heads)), Children: len(e.children)}
	for _, c := range e.children {
		x.Self -= c.retained
	}
	x.Holders = t.holderNames(e.owners)
	if x.Count > 0 {
		t.describe(e, &x)
		x.wrapper = !x.code && x.Elements == 0 && e.leadsOn()
	}
	x.own, x.plumbing = t.isOwn(e), t.isPlumbing(ctx, e)
	if x.plumbing || x.code && e.leadsOn() && t.isOwn(e.children[0]) { // the child's path names the code
		x.wrapper = e.depth > 1
	}
	return x, nil
}

// leadsOn reports whether each block of e holds little besides one other block. It is false for
// the elements of a collection, and for what has other holders.
func (e *entry) leadsOn() bool {
	if len(e.children) == 0 || len(e.children[0].heads) != len(e.heads) || e.owners != 0 && !e.shared {
		return false
	}
	if len(e.heads) == 1 {
		return e.children[0].retained*100 > e.retained*99
	}
	return len(e.parent.heads) > 1 && (len(e.children) == 1 || e.children[0].retained*10 > e.retained*8)
}

func (t *Tree) holderNames(owners uint32) (names []string) {
	for _, h := range t.holdersIn(owners) {
		names = append(names, t.a.shown(h).name)
	}
	return names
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
		t.describeBuffers(e, x)
	case x.Count == 1 && d.Elements > 0:
		x.Elements = d.Elements
	case e.inner != "":
		x.Elements = e.elements
	case e.linked:
		cell := t.a.describe(e.cell, t.names.trail(e.cell).typ)
		if d.Chain != "" && !d.Guess { // its type is known, and its cells may have several
			cell = d
		}
		x.Name, x.Mixed, x.Guess, x.Elements = cmp.Or(cell.Chain, d.Chain, "linked structure"), false, cell.Guess, e.elements
	}
}

// commonest describes most of an entry's heads, going by a few spread among them.
func (t *Tree) commonest(e *entry) (d Description, mixed bool) {
	const looks = 31
	typ := t.names.trail(e.first()).typ
	var sample []node
	for i, n := 0, min(looks, len(e.heads)); i < n; i++ {
		sample = append(sample, e.heads[i*len(e.heads)/n])
	}
	// Naming a block of another type may take the types of the whole heap, and a few cannot win.
	if narrator, ok := t.a.rt.(Narrator); ok {
		alike := slices.DeleteFunc(slices.Clone(sample), func(v node) bool {
			return v >= t.a.firstBlock && !t.a.isBuffer(v) && narrator.Contradicts(t.a.address(v), typ)
		})
		if len(alike) < len(sample) && 2*len(alike) > len(sample) {
			sample, mixed = alike, true
		}
	}
	votes := map[string]int{}
	for i, v := range sample {
		c := t.a.describe(v, typ)
		votes[c.Name]++
		if i == 0 || votes[c.Name] > votes[d.Name] {
			d = c
		}
	}
	return d, mixed || len(votes) > 1
}
