package libs

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// base describes Jane Street's Base, whose types Core shares.
var base = []*Descriptor{
	{Name: "Base.Hashtbl", Form: value.MapForm, Levels: 2, types: []string{"Base.Hashtbl.t"}, evident: always, read: (*Reader).baseHashtbl},
	{Name: "Base.Hash_set", Form: value.SequenceForm, Levels: 2, types: []string{"Base.Hash_set.t"}, read: (*Reader).baseHashSet},
	{Name: "Base.Map", Form: value.MapForm, Levels: 1, types: []string{"Base.Map.t"}, evident: always, read: (*Reader).baseMap},
	{Name: "Base.Set", Form: value.SequenceForm, Levels: 1, types: []string{"Base.Set.t"}, evident: unlessEmpty, read: (*Reader).baseSet},
	{Name: "Base.Queue", Form: value.SequenceForm, Levels: 1, types: []string{"Base.Queue.t"}, evident: always, read: (*Reader).baseQueue},
	{Name: "Base.Stack", Form: value.SequenceForm, Levels: 1, types: []string{"Base.Stack.t"}, read: (*Reader).baseStack},
}

var (
	baseBucketNodes = &treeLayout{tag: 0, size: 5, left: 0, key: 1, data: 2, height: 3, right: 4, leafTag: 1, leafSize: 2}
	baseMapNodes    = &treeLayout{tag: 1, size: 5, left: 0, key: 1, data: 2, right: 3, height: 4, leafSize: 2}
	baseSetNodes    = &treeLayout{tag: 1, size: 5, left: 0, key: 1, data: 1, right: 2, height: 3, leafSize: 1}
)

// baseHashtbl reads {table; length; recently_added; growth_allowed; hashable; mutation_allowed},
// with or without recently_added. Each bucket is a tree.
func (r *Reader) baseHashtbl(b repr.Block) (Contents, bool) {
	n := b.Wosize()
	if n != 5 && n != 6 {
		return Contents{}, false
	}
	f, ok := r.fields(b, 0, n)
	if !ok || !natural(f[1]) || !isBool(f[n-3]) || !isBool(f[n-1]) || !r.areFunctions(f[n-2], 3) {
		return Contents{}, false
	}
	return r.table(f[0], 1, int(f[1].Int()), func(root repr.Word) Cursor { return baseBucketNodes.cursor(r, root) })
}

// baseHashSet reads a table whose keys are the elements.
func (r *Reader) baseHashSet(b repr.Block) (Contents, bool) {
	c, ok := r.baseHashtbl(b)
	bindings := c.Entries
	c.Entries = func(from int) Cursor {
		next := bindings(from)
		return func() (Entry, bool) {
			e, ok := next()
			if e.Err == nil {
				e.Data = e.Key
			}
			return e, ok
		}
	}
	return c, ok
}

// baseMap reads {comparator; tree; length}.
func (r *Reader) baseMap(b repr.Block) (Contents, bool) {
	f, ok := r.fields(b, 0, 3)
	if !ok || !natural(f[2]) || !r.areFunctions(f[0], 2) {
		return Contents{}, false
	}
	return r.sized(f[2], func() Cursor { return baseMapNodes.cursor(r, f[1]) })
}

// baseSet reads {comparator; tree}. The last field of a node is the size of its tree.
func (r *Reader) baseSet(b repr.Block) (Contents, bool) {
	f, ok := r.fields(b, 0, 2)
	if !ok || !r.areFunctions(f[0], 2) {
		return Contents{}, false
	}
	start := func() Cursor { return baseSetNodes.cursor(r, f[1]) }
	if root, ok := r.Constructor(f[1], baseSetNodes.tag, baseSetNodes.size); ok {
		return r.sized(root[4], start)
	}
	return r.counted(start)
}

// baseQueue reads {num_mutations; front; mask; length; elts}, a circular buffer.
func (r *Reader) baseQueue(b repr.Block) (Contents, bool) {
	f, ok := r.fields(b, 0, 5)
	if !ok || !natural(f[0]) || !natural(f[1]) || !natural(f[2]) || !natural(f[3]) {
		return Contents{}, false
	}
	front, mask, length := int(f[1].Int()), int(f[2].Int()), int(f[3].Int())
	array, ok := r.tagged(f[4], 0)
	ok = ok && array.Wosize() == mask+1 && powerOfTwo(int64(mask+1)) && front <= mask && length <= mask+1
	if ok && length <= mask {
		ok = r.element(array, (front+length)&mask).Data == baseEmptySlot
	}
	return indexed(length, func(i int) Entry { return r.element(array, (front+i)&mask) }), ok
}

// baseEmptySlot is the polymorphic variant that fills the unused slots of an Option_array.
var baseEmptySlot = repr.Word(types.Hash("x6e8ee3478e1d7449")<<1 | 1)

// baseStack reads {length; elts} from the top down.
func (r *Reader) baseStack(b repr.Block) (Contents, bool) {
	f, isRecord := r.fields(b, 0, 2)
	upwards, ok := r.prefix(f[1], f[0])
	return indexed(upwards.Len, func(i int) Entry {
		e, _ := upwards.Entries(upwards.Len - 1 - i)()
		return e
	}), isRecord && ok
}
