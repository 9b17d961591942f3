package libs

import (
	"errors"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A treeLayout says where the nodes of a height-balanced tree keep their parts. An
// empty tree is 0. In a set, key and data are the same field.
type treeLayout struct {
	tag                            repr.Tag
	size                           int
	left, key, data, right, height int
	// Some trees have leaves, with a key and data alone, or one element.
	leafTag  repr.Tag
	leafSize int
}

var errUnbalanced = errors.New("a tree node whose height does not match its subtrees")

// A treeWalk visits a balanced tree in order. Each node is checked to be
// higher than its subtrees, so the walk ends, and its stack is short.
type treeWalk struct {
	*treeLayout
	r       *Reader
	next    repr.Word
	pending []treeNode
}

type treeNode struct {
	entry Entry
	right repr.Word
}

func (l *treeLayout) cursor(r *Reader, root repr.Word) Cursor {
	w := &treeWalk{treeLayout: l, r: r, next: root}
	return w.step
}

// step returns the next entry. After a damaged one, it goes on past the subtree at fault.
func (w *treeWalk) step() (Entry, bool) {
	for w.next != repr.Unit {
		at := w.next
		node, left, err := w.read(at)
		if err != nil {
			w.next = repr.Unit
			return damaged(at, err), true
		}
		w.pending, w.next = append(w.pending, node), left
	}
	if len(w.pending) == 0 {
		return Entry{}, false
	}
	node := w.pending[len(w.pending)-1]
	w.pending, w.next = w.pending[:len(w.pending)-1], node.right
	return node.entry, true
}

// read checks the node at word against its subtrees, and returns it with its left one.
func (w *treeWalk) read(word repr.Word) (node treeNode, left repr.Word, err error) {
	const tallest = 100 // a tree this high has more nodes than memory holds
	b, err := w.r.Pointee(word)
	if err != nil {
		return node, 0, err
	}
	if leaf, ok := w.r.fields(b, w.leafTag, w.leafSize); ok && w.leafSize > 0 {
		return treeNode{Entry{Key: leaf[0], Data: leaf[w.leafSize-1]}, repr.Unit}, repr.Unit, nil
	}
	f, ok := w.r.fields(b, w.tag, w.size)
	if !ok || !f[w.height].IsInt() {
		return node, 0, errUnbalanced
	}
	h, l, r := f[w.height].Int(), w.heightOf(f[w.left]), w.heightOf(f[w.right])
	if min(l, r) < 0 || h != max(l, r)+1 || max(l-r, r-l) > 2 || h > tallest {
		return node, 0, errUnbalanced
	}
	return treeNode{Entry{Key: f[w.key], Data: f[w.data]}, f[w.right]}, f[w.left], nil
}

// heightOf returns what a subtree says that its height is, or -1 if it is no subtree.
func (w *treeWalk) heightOf(word repr.Word) int64 {
	if word == repr.Unit {
		return 0
	}
	b, err := w.r.Block(word.Addr())
	if err != nil {
		return -1
	}
	if w.leafSize > 0 && b.Wosize() == w.leafSize {
		return 1
	}
	if h, err := w.r.Field(b, w.height); err == nil && b.Wosize() == w.size && h.IsInt() && h.Int() > 0 {
		return h.Int()
	}
	return -1
}
