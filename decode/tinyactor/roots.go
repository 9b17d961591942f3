package tinyactor

import (
	"context"
	"fmt"
	"iter"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
)

// A part is one of an actor's lists of roots, by its name in an expression.
type part string

const (
	stackPart   part = "stack"
	cRootsPart  part = "roots"
	mailboxPart part = "mailbox"
	arenaPart   part = "arena"
)

// A reference is a value in its place: a root, or a field of an object.
type reference struct {
	word   word
	slot   core.Addr
	holder object // the zero object for a root
	index  int    // among the holder's fields or the roots of its part
	root   part   // empty for a field
}

// expression returns how print reaches the root r of a.
func (r reference) expression(a *actor) string {
	return fmt.Sprintf("%v.%s.(%d)", a, r.root, r.index)
}

// roots yields what a collection of a starts from.
func (a *actor) roots(yield func(reference) bool) {
	for i := range a.slots() {
		if !yield(reference{word: a.slot(-1 - i), slot: a.slotAddr(-1 - i), index: int(i), root: stackPart}) {
			return
		}
	}
	for i := range len(a.cRoots) / 8 {
		if !yield(reference{word: wordAt(a.cRoots, i), slot: a.cRootsAddr.Add(8 * int64(i)), index: i, root: cRootsPart}) {
			return
		}
	}
}

// roots yields the one root of a message.
func (m *message) roots(yield func(reference) bool) {
	yield(reference{word: m.root, slot: m.start.Add(int64(messageRoot) - messageHeaderSize), index: m.index, root: mailboxPart})
}

func (o object) references(yield func(reference) bool) {
	for i := range o.fields() {
		if !yield(reference{word: o.field(i), slot: o.fieldAddr(i), holder: o, index: i}) {
			return
		}
	}
}

// allRoots yields everything that a keeps alive, with the area that holds it.
// Each object of an arena counts, since all last until their call returns.
func (a *actor) allRoots(yield func(reference, *area) bool) {
	for r := range a.roots {
		if !yield(r, &a.heap) {
			return
		}
	}
	for i := range a.messages {
		for r := range a.messages[i].roots {
			if !yield(r, &a.messages[i].area) {
				return
			}
		}
	}
	index := 0
	for i := range a.chunks {
		for o, err := range a.chunks[i].objects {
			if err == nil && !yield(reference{word: o.word(), index: index, root: arenaPart}, &a.chunks[i]) {
				return
			}
			index++
		}
	}
}

// pointers yields the roots of a that lead to an object, and its address. A
// spawned actor's pointer into its parent's heap keeps nothing alive.
func (vm *VM) pointers(a *actor) iter.Seq2[reference, core.Addr] {
	return func(yield func(reference, core.Addr) bool) {
		for r, from := range a.allRoots {
			if !r.word.isPointer() {
				continue
			}
			if o, _, err := vm.resolve(r.word, from); err == nil && !yield(r, o.addr) {
				return
			}
		}
	}
}

func (h heapRuntime) Roots(ctx context.Context) (heap.Roots, error) {
	var strong []heap.Root
	for _, a := range h.actors().actors {
		for _, addr := range h.pointers(a) {
			strong = append(strong, heap.Root{Addr: addr})
		}
	}
	return heap.Roots{Strong: strong, Name: func() { h.nameRoots(strong) }}, ctx.Err()
}

// nameRoots names each root by its expression. Each part of an actor is one
// holder, except that a crowd of actors in the same function is pooled: none of
// them would show alone.
func (vm *VM) nameRoots(roots []heap.Root) {
	const crowd = 100
	actors := vm.actors().actors
	roles, counts := make([]string, len(actors)), map[string]int{}
	for i, a := range actors {
		roles[i] = vm.role(a)
		counts[roles[i]]++
	}
	for i, a := range actors {
		owner := a.String()
		if counts[roles[i]] >= crowd {
			owner = "<actors in " + roles[i] + ">"
		}
		for r := range vm.pointers(a) {
			roots[0].Name, roots[0].Holder = r.expression(a), owner+"."+string(r.root)
			roots = roots[1:]
		}
	}
}

// role names the outermost call of a.
func (vm *VM) role(a *actor) string {
	var last *frame
	for f, err := range a.frames {
		if err == nil {
			last = &f
		}
	}
	if last == nil {
		return "no function"
	}
	return vm.frameName(a, *last)
}
