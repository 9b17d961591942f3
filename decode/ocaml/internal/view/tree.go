package view

import (
	"errors"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// mapOf recognises the nodes {l; v; d; r; h} of a Map.
func (d *Decoder) mapOf(b repr.Block, key, data element) (value.Value, bool) {
	return d.tree(b, "Map", 5, func(node repr.Block) value.Value { return d.binding(node, 1, key, data) })
}

// setOf recognises the nodes {l; v; r; h} of a Set.
func (d *Decoder) setOf(b repr.Block, decode element) (value.Value, bool) {
	return d.tree(b, "Set", 4, func(node repr.Block) value.Value { return d.field(node, 1, decode) })
}

func (d *Decoder) tree(b repr.Block, name string, size int, entry func(node repr.Block) value.Value) (value.Value, bool) {
	if b.Wosize() != size {
		return value.Value{}, false
	}
	start := treeWalk{d: d, size: size, next: repr.Word(b.Addr)}
	n := 0
	for w := start; !w.done(); n++ {
		if n == d.budget() {
			n = -1
			break
		}
		if _, err := w.step(); err != nil {
			return value.Value{}, false
		}
	}
	form := value.SequenceForm
	if name == "Map" {
		form = value.MapForm
	}
	return sequence(named(value.Block, b, name).As(form), value.ApplyList, n, func() value.Cursor {
		w := start
		return func() (value.Child, bool) {
			if w.done() {
				return value.Child{}, false
			}
			node, err := w.step()
			if err != nil {
				return value.Child{Value: value.Bad(node.Addr, err.Error())}, true
			}
			return value.Child{Value: entry(node)}, true
		}
	}), true
}

// A treeWalk visits a balanced tree in order. Each node is checked to be
// higher than its subtrees, so the walk ends, and its stack is short.
type treeWalk struct {
	d       *Decoder
	size    int // of a node, in words
	next    repr.Word
	pending []repr.Block
}

func (w *treeWalk) done() bool { return w.next == repr.Unit && len(w.pending) == 0 }

// step returns the next node. After an error, it goes on past the subtree at fault.
func (w *treeWalk) step() (repr.Block, error) {
	for w.next != repr.Unit {
		node, left, err := w.balanced(w.next)
		if err != nil {
			node.Addr, w.next = w.next.Addr(), repr.Unit
			return node, err
		}
		w.pending, w.next = append(w.pending, node), left
	}
	node := w.pending[len(w.pending)-1]
	w.pending = w.pending[:len(w.pending)-1]
	w.next, _ = w.d.Field(node, w.size-2) // balanced has read it
	return node, nil
}

// balanced checks the node at word against its subtrees, and returns it with its left one.
func (w *treeWalk) balanced(word repr.Word) (node repr.Block, left repr.Word, err error) {
	const tallest = 100 // a tree this high has more nodes than memory holds
	if node, err = w.d.node(word, w.size); err != nil {
		return node, 0, err
	}
	left, _ = w.d.Field(node, 0)
	right, _ := w.d.Field(node, w.size-2)
	h, l, r := w.height(word), w.height(left), w.height(right)
	if min(l, r) < 0 || h != max(l, r)+1 || max(l-r, r-l) > 2 || h > tallest {
		return node, 0, errors.New("a tree node whose height does not match its subtrees")
	}
	return node, left, nil
}

// height returns what a subtree says that its height is, or -1 if it is no subtree.
func (w *treeWalk) height(word repr.Word) int64 {
	if word == repr.Unit {
		return 0
	}
	node, err := w.d.Block(word.Addr())
	if err != nil || node.Wosize() != w.size {
		return -1
	}
	if h, err := w.d.Field(node, w.size-1); err == nil && h.IsInt() && h.Int() > 0 {
		return h.Int()
	}
	return -1
}
