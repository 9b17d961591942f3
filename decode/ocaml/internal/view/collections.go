package view

import (
	"math/bits"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// The recognisers in this file and in tree.go show a collection of the standard
// library by its contents. Each reports false unless the block keeps that
// collection's invariants.

// record returns the fields of b if it has tag 0 and exactly n of them.
func (d *Decoder) record(b repr.Block, n int) ([]repr.Word, bool) {
	if b.Tag() != 0 || b.Wosize() != n {
		return nil, false
	}
	fields := make([]repr.Word, n)
	for i := range fields {
		var err error
		if fields[i], err = d.Field(b, i); err != nil {
			return nil, false
		}
	}
	return fields, true
}

func natural(w repr.Word) bool { return w.IsInt() && w.Int() >= 0 }

func powerOfTwo(n int64) bool { return bits.OnesCount64(uint64(n)) == 1 }

// binding returns fields i and i+1 of b as a key and its data.
func (d *Decoder) binding(b repr.Block, i int, key, data element) value.Value {
	return value.Value{Form: value.TupleForm}.Indexed(value.Tuple, 2, func(j int) value.Child {
		if j == 0 {
			return value.Child{Value: d.field(b, i, key)}
		}
		return value.Child{Value: d.field(b, i+1, data)}
	})
}

// hashtblOf recognises {size; data; seed; initial_size}, where size counts the cells of all buckets.
func (d *Decoder) hashtblOf(b repr.Block, key, data element) (value.Value, bool) {
	f, ok := d.record(b, 4)
	// A traversal in progress negates the initial size.
	if !ok || !natural(f[0]) || !f[2].IsInt() || !f[3].IsInt() || !powerOfTwo(max(f[3].Int(), -f[3].Int())) {
		return value.Value{}, false
	}
	size := int(f[0].Int())
	buckets, err := d.pointee(f[1])
	if err != nil || buckets.Tag() != 0 || !powerOfTwo(int64(buckets.Wosize())) || !d.bucketsHold(buckets, size) {
		return value.Value{}, false
	}
	pair := func(cell repr.Block) value.Value { return d.binding(cell, 0, key, data) }
	return sequence(named(value.Block, b, "Hashtbl").As(value.MapForm), value.ApplyList, size, func() value.Cursor {
		i, next := 0, chain{next: repr.Unit}.cursor(nil)
		return func() (value.Child, bool) {
			for {
				if child, ok := next(); ok || i == buckets.Wosize() {
					return child, ok
				}
				first, err := d.Field(buckets, i)
				if i++; err != nil {
					i = buckets.Wosize()
					return value.Child{Value: value.Bad(buckets.Addr, err.Error())}, true
				}
				if first != repr.Unit {
					next = chain{d: d, next: first, size: 3}.cursor(pair)
				}
			}
		}
	}), true
}

// bucketsHold reports whether the buckets have size cells, as far as the budget goes.
func (d *Decoder) bucketsHold(buckets repr.Block, size int) bool {
	cells := 0
	for i := range buckets.Wosize() {
		first, err := d.Field(buckets, i)
		for c := (chain{d: d, next: first, size: 3}); err == nil && !c.done() && cells < d.budget(); cells++ {
			_, err = c.step()
		}
		if err != nil || cells > size {
			return false
		}
		if max(i, cells) >= d.budget() {
			return true
		}
	}
	return cells == size
}

// queueOf recognises {length; first; last}, where length cells lead from first to last.
func (d *Decoder) queueOf(b repr.Block, decode element) (value.Value, bool) {
	f, ok := d.record(b, 3)
	if !ok || !natural(f[0]) {
		return value.Value{}, false
	}
	length := int(f[0].Int())
	c, last := chain{d: d, next: f[1], size: 2}, repr.Unit
	for range min(length, d.budget()) {
		last = c.next
		if _, err := c.step(); err != nil {
			return value.Value{}, false
		}
	}
	if length <= d.budget() && (!c.done() || last != f[2]) {
		return value.Value{}, false
	}
	return sequence(named(value.Block, b, "Queue").As(value.SequenceForm), value.ApplyList, length, func() value.Cursor {
		return chain{d: d, next: f[1], size: 2}.cursor(func(cell repr.Block) value.Value { return d.field(cell, 0, decode) })
	}), true
}

// buffer recognises {buffer; position; length; initial_buffer}, and OCaml 5's
// {inner = {buffer; length}; position; initial_buffer}.
func (d *Decoder) buffer(b repr.Block) (value.Value, bool) {
	f, ok := d.record(b, 4)
	if outer, nested := d.record(b, 3); nested {
		inner, _ := d.pointee(outer[0])
		if f, ok = d.record(inner, 2); ok {
			f = []repr.Word{f[0], outer[1], f[1], outer[2]}
		}
	}
	if !ok || !natural(f[1]) || !natural(f[2]) || f[1].Int() > f[2].Int() {
		return value.Value{}, false
	}
	bytes, length := d.stringAt(f[0])
	if _, initial := d.stringAt(f[3]); length != int(f[2].Int()) || initial < 1 || initial > length {
		return value.Value{}, false
	}
	return named(value.Block, b, "Buffer").As(value.BoxForm).With(value.Apply, value.Child{Value: d.prefix(bytes, int(f[1].Int()))}), true
}

// stringAt returns the string at w and its length, which is -1 if w is no string.
func (d *Decoder) stringAt(w repr.Word) (repr.Block, int) {
	if b, err := d.pointee(w); err == nil && b.Tag() == repr.StringTag {
		if n, err := d.StringLength(b); err == nil {
			return b, n
		}
	}
	return repr.Block{}, -1
}
