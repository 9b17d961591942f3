package libs

import (
	"errors"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

var stdlib = []*Descriptor{
	{Name: "Map", Form: value.MapForm, Links: 1<<0 | 1<<3, container: types.Map, evident: always, read: mapNodes.read},
	{Name: "Set", Form: value.SequenceForm, Links: 1<<0 | 1<<2, container: types.Set, evident: always, read: setNodes.read},
	{Name: "Hashtbl", Form: value.MapForm, Levels: 2, container: types.Hashtbl, evident: always, read: (*Reader).hashtbl},
	{Name: "Queue", Form: value.SequenceForm, Levels: 1, container: types.Queue, evident: unlessEmpty, read: (*Reader).queue},
	{Name: "Buffer", Form: value.StringForm, container: types.Buffer, evident: always, read: (*Reader).buffer},
	{Name: "Stack", Form: value.SequenceForm, Levels: 1, container: types.Stack, read: (*Reader).stack},
	{Name: "Atomic.make", Form: value.BoxForm, container: types.Atomic, read: (*Reader).atomic},
	{Name: "Dynarray", Form: value.SequenceForm, Levels: 1, types: []string{"Dynarray.t"}, evident: always, read: (*Reader).dynarray},
	{Name: "Weak", Form: value.SequenceForm, container: types.Weak, evident: always, read: (*Reader).weakArray},
	{
		Name: "Weak.S", Form: value.SequenceForm, Levels: 2, evident: always, read: (*Reader).weakSet,
		fields: []string{"table", "hashes", "limit", "oversize", "rover"},
	},
}

var (
	mapNodes = &treeLayout{size: 5, left: 0, key: 1, data: 2, right: 3, height: 4}
	setNodes = &treeLayout{size: 4, left: 0, key: 1, data: 1, right: 2, height: 3}
)

// read returns the contents of a tree whose root is b.
func (l *treeLayout) read(r *Reader, b repr.Block) (Contents, bool) {
	if b.Wosize() != l.size {
		return Contents{}, false
	}
	return r.counted(func() Cursor { return l.cursor(r, repr.Word(b.Addr)) })
}

// hashtbl reads {size; data; seed; initial_size}, where size counts the cells of all buckets.
func (r *Reader) hashtbl(b repr.Block) (Contents, bool) {
	const fewestBuckets = 16
	f, ok := r.fields(b, 0, 4)
	// A traversal in progress negates the initial size.
	if !ok || !natural(f[0]) || !f[2].IsInt() || !f[3].IsInt() || !powerOfTwo(max(f[3].Int(), -f[3].Int())) {
		return Contents{}, false
	}
	bucket := func(first repr.Word) Cursor {
		return r.cells(first, 3).cursor(func(cell *Fields) Entry { return Entry{Key: cell[0], Data: cell[1]} })
	}
	return r.table(f[1], fewestBuckets, int(f[0].Int()), bucket)
}

// queue reads {length; first; last}, where length cells lead from first to last.
func (r *Reader) queue(b repr.Block) (Contents, bool) {
	f, ok := r.fields(b, 0, 3)
	if !ok || !natural(f[0]) {
		return Contents{}, false
	}
	last, isCell := r.Record(f[2], 2)
	if f[0] == repr.Unit && f[2] != repr.Unit || f[0] != repr.Unit && (!isCell || last[1] != repr.Unit) {
		return Contents{}, false
	}
	if length := int(f[0].Int()); 0 < length && length <= r.Budget {
		c := r.cells(f[1], 2)
		for i := 1; i < length && ok; i++ {
			err := c.step()
			ok = err == nil
		}
		ok = ok && c.next == f[2]
	}
	c, sound := r.sized(f[0], func() Cursor { return r.List(f[1], 0) })
	return c, ok && sound
}

// queueAt is queue for a field of a larger structure.
func (r *Reader) queueAt(w repr.Word) (Contents, bool) {
	b, err := r.Pointee(w)
	if err != nil {
		return Contents{}, false
	}
	return r.queue(b)
}

// stack reads {c; len} from the top down.
func (r *Reader) stack(b repr.Block) (Contents, bool) {
	f, ok := r.fields(b, 0, 2)
	if !ok {
		return Contents{}, false
	}
	return r.sized(f[1], func() Cursor { return r.List(f[0], 0) })
}

// atomic reads the first field. Padding may follow it.
func (r *Reader) atomic(b repr.Block) (Contents, bool) {
	return indexed(1, func(int) Entry { return r.element(b, 0) }), b.Tag() == 0 && b.Wosize() >= 1
}

// buffer reads {buffer; position; length; initial_buffer}, and OCaml 5's
// {inner = {buffer; length}; position; initial_buffer}.
func (r *Reader) buffer(b repr.Block) (Contents, bool) {
	f, ok := r.fields(b, 0, 4)
	if outer, nested := r.fields(b, 0, 3); nested {
		f, ok = r.Record(outer[0], 2)
		f = Fields{f[0], outer[1], f[1], outer[2]}
	}
	if !ok || !natural(f[1]) || !natural(f[2]) || f[1].Int() > f[2].Int() {
		return Contents{}, false
	}
	bytes, length := r.stringAt(f[0])
	_, initial := r.stringAt(f[3])
	return Contents{Len: int(f[1].Int()), Bytes: bytes.Addr}, length == int(f[2].Int()) && 1 <= initial && initial <= length
}

// stringAt returns the string at w and its length, which is -1 if w is no string.
func (r *Reader) stringAt(w repr.Word) (repr.Block, int) {
	if b, ok := r.tagged(w, repr.StringTag); ok {
		if n, err := r.StringLength(b); err == nil {
			return b, n
		}
	}
	return repr.Block{}, -1
}

// dynarray reads {length; arr; dummy}, where the dummy is an object that fills the rest of the array.
func (r *Reader) dynarray(b repr.Block) (Contents, bool) {
	f, ok := r.fields(b, 0, 3)
	if !ok || !natural(f[0]) {
		return Contents{}, false
	}
	_, isObject := r.tagged(f[2], repr.ObjectTag)
	_, isException := r.ExtensionName(f[2])
	array, isArray := r.tagged(f[1], 0)
	if !isObject || isException || !isArray {
		return Contents{}, false
	}
	if spare, err := r.Field(array, int(f[0].Int())); err == nil && spare != f[2] {
		return Contents{}, false
	}
	return r.prefix(f[1], f[0])
}

// weakArray reads an ephemeron that has no data.
func (r *Reader) weakArray(b repr.Block) (Contents, bool) {
	const data, firstKey = 1, 2
	if b.Tag() != repr.AbstractTag || r.EmptySlot == nil {
		return Contents{}, false
	}
	empty, known := r.EmptySlot()
	w, err := r.Field(b, data)
	c := indexed(b.Wosize()-firstKey, func(i int) Entry {
		e := r.element(b, firstKey+i)
		e.Absent = e.Data == empty
		return e
	})
	c.Optional = true
	return c, err == nil && known && w == empty
}

// IsWeakArray reports whether b is one.
func (r *Reader) IsWeakArray(b repr.Block) bool {
	_, ok := r.weakArray(b)
	return ok
}

// weakSet reads what Weak.Make makes: {table; hashes; limit; oversize; rover}, whose table holds weak arrays.
func (r *Reader) weakSet(b repr.Block) (Contents, bool) {
	f, ok := r.fields(b, 0, 5)
	if !ok || !natural(f[2]) || !natural(f[3]) || !natural(f[4]) {
		return Contents{}, false
	}
	table, isArray := r.tagged(f[0], 0)
	hashes, hasHashes := r.tagged(f[1], 0)
	if !isArray || !hasHashes || table.Wosize() != hashes.Wosize() || f[4].Int() >= int64(table.Wosize()) {
		return Contents{}, false
	}
	return r.counted(func() Cursor { return r.bucketed(table, r.weakBucket) })
}

// weakBucket yields the slots of a weak array that still hold something.
func (r *Reader) weakBucket(w repr.Word) Cursor {
	b, _ := r.Pointee(w) // no weak array, then
	slots, ok := r.weakArray(b)
	if !ok {
		slots = indexed(1, func(int) Entry { return damaged(w, errNoWeakArray) })
	}
	next := slots.Entries(0)
	return func() (Entry, bool) {
		for {
			if e, ok := next(); !ok || !e.Absent {
				return e, ok
			}
		}
	}
}

var errNoWeakArray = errors.New("a bucket that is no weak array")
