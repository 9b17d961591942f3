package cmi

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// Native code built without flambda keeps more in a unit's block than its interface
// exports. After the exported slots come the other top-level bindings in source
// order, then the bindings of each "struct ... end" within. This file repeats that
// numbering, which the compiler does in Translmod.build_ident_map.

// A hiddenSlot is a slot of a unit's block that its interface does not describe.
type hiddenSlot struct {
	item     *item  // nil if the compiler reserves the slot and never fills it
	path     string // from the unit: "Inner.count"
	shadowed bool   // the path means something else
}

func (h hiddenSlot) field() types.Field {
	if h.item == nil {
		return types.Field{}
	}
	return types.Field{Name: h.path, Type: h.item.valueType(), Shadowed: h.shadowed}
}

// hiddenTable names the slots after a unit's exported ones, or says why it cannot.
type hiddenTable struct {
	first int
	slots []hiddenSlot
	err   error
}

var errNotKept = errors.New("bytecode and flambda keep only exported values in a unit's block")

// hiddenSlots reads a .cmt only if the block has hidden slots, or if insist is set.
func (l *Library) hiddenSlots(name string, insist bool) hiddenTable {
	u := l.unit(name)
	if u.hidden != nil {
		return *u.hidden
	}
	exported, table := u.contents(), hiddenTable{err: errNotKept}
	if exported == nil {
		return table
	}
	for _, it := range exported.items {
		table.first = max(table.first, it.slot+1)
	}
	spare := l.source.BlockSize(name) - table.first
	if spare <= 0 && !insist {
		return table
	}
	tree, err := l.source.Implementation(u.place.unit)
	if err != nil {
		table.err = err
		if !errors.Is(err, ErrMissing) {
			l.fail(err)
		}
	} else if spare > 0 && u.implementation().contents() != nil {
		table.slots, table.err = numberHidden(tree, u.implementation().contents(), exported), nil
		// Calls of public methods share a cache, which takes one more slot.
		if n := len(table.slots); n != spare && (n != spare-1 || !callsMethods(tree.structure)) {
			table.slots, table.err = nil, fmt.Errorf("the .cmt of %s is from another build: it has %d unexported values, and the program %d", u.name, n, spare)
			l.fail(table.err)
		}
	}
	u.hidden = &table
	return table
}

func numberHidden(tree *Implementation, top, exported *frame) []hiddenSlot {
	n := numbering{format: tree.format, seen: map[marshal.Value]bool{}}
	for _, it := range top.items {
		// A module that is exported as an alias has no exported slot to move to.
		export := exported.find(it.kind, it.name)
		if it.slot >= 0 && (top.find(it.kind, it.name) != it || export == nil || export.slot < 0) {
			n.add(it, nesting{})
		}
	}
	for p := range parts(tree.structure) {
		n.descend(top, p, nesting{})
	}
	// Of several bindings with one path, which no signature shows, the last has it.
	taken := map[string]bool{}
	for i := range slices.Backward(n.slots) {
		if h := &n.slots[i]; !h.shadowed {
			h.shadowed, taken[h.path] = taken[h.path], true
		}
	}
	return n.slots
}

type numbering struct {
	format format
	slots  []hiddenSlot
	seen   map[marshal.Value]bool // a corrupt file can make structures share or nest endlessly
}

// nesting describes the structure whose bindings are being numbered.
type nesting struct {
	path     string // with a dot after each name
	host     *frame // the named structure that it is spliced into, if it is
	shadowed bool   // its own name means something else
	unfilled bool
}

func (n *numbering) add(it *item, in nesting) {
	h := hiddenSlot{item: it, path: in.path + it.name, shadowed: in.hides(it)}
	if in.unfilled {
		h = hiddenSlot{shadowed: true}
	}
	n.slots = append(n.slots, h)
}

// hides reports whether the item's path would lead to another.
func (in nesting) hides(it *item) bool {
	owner := it.frame.member(it.name)
	return in.shadowed || owner != nil && owner != it || in.host.member(it.name) != nil
}

// descend numbers the bindings within a part, if it is a literal structure.
func (n *numbering) descend(f *frame, p part, in nesting) {
	desc, constrained := unconstrained(p.expr), isConstraint(p.expr.Field(0))
	// Only under a signature that drops or reorders items are these slots stored.
	in.unfilled = in.unfilled || constrained && p.expr.Field(0).Field(3).Tag() != coerceStructure
	switch {
	case desc.Tag() != modStructure, n.seen[desc], p.tag == strRecModule, p.tag == strOpen && constrained,
		p.tag == strInclude && !constrained && n.format < ocaml51, !f.lib.enter():
		return
	}
	defer f.lib.leave()
	n.seen[desc] = true
	owner := f.owner
	if it := f.byIdent[p.module]; p.spliced && in.host == nil {
		in.host = f
	} else if !p.spliced {
		in.shadowed, in.host = it == nil || in.hides(it), nil
		in.path, owner = in.path+p.module.name+".", owner.inner(p.module.name)
	}
	n.structure(f.structure(desc.Field(0), owner), desc.Field(0), in)
}

// structure numbers a nested structure: each binding, followed at once by any within it.
func (n *numbering) structure(f *frame, structure marshal.Value, in nesting) {
	// Stamps rise in source order, so they tell which items precede a part.
	rest := f.items
	addThrough := func(stamp int) {
		for ; len(rest) > 0 && rest[0].stamp <= stamp; rest = rest[1:] {
			if rest[0].slot >= 0 {
				n.add(rest[0], in)
			}
		}
	}
	for p := range parts(structure) {
		if p.spliced || p.module.name != "" {
			addThrough(p.lastStamp())
			n.descend(f, p, in)
		}
	}
	addThrough(math.MaxInt)
}

// lastStamp returns the highest stamp that a part binds, outside it or within.
func (p part) lastStamp() int {
	desc, stamp := unconstrained(p.expr), p.module.stamp
	if p.spliced && desc.Tag() == modStructure {
		stamp = identOf(desc.Field(0).Field(1).Field(0).Field(0)).stamp
	}
	for raw := range p.signature.List() {
		stamp = max(stamp, identOf(raw.Field(0)).stamp)
	}
	return stamp
}
