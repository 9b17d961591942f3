package marshal

import (
	"iter"

	"github.com/camlscope/camlscope/decode/internal/cycle"
)

type graph struct {
	data  []byte
	cells []cell
}

// A Value is a node of a decoded message. Values are comparable, and two blocks
// are equal only if they are physically equal. The graph may have cycles.
//
// Asking a value for what it lacks gives a zero result, never a panic, so a
// chain of accessors needs one check at its end. The zero Value is not Valid.
type Value struct {
	g *graph
	c cell
}

// Valid reports whether v exists.
func (v Value) Valid() bool { return v.c != cellNone }

// IsBlock reports whether v is a block with fields, or an atom.
func (v Value) IsBlock() bool { return v.c.kind() == cellBlock }

// Tag returns the tag of a block, and -1 for anything else.
func (v Value) Tag() int {
	if !v.IsBlock() {
		return -1
	}
	return int(v.g.cells[v.c.index()] & 0xFF)
}

// Size returns the number of fields of a block.
func (v Value) Size() int {
	if !v.IsBlock() {
		return 0
	}
	return int(v.g.cells[v.c.index()] >> 8)
}

// Field returns field i of a block.
func (v Value) Field(i int) Value {
	if i < 0 || i >= v.Size() {
		return Value{}
	}
	return Value{v.g, v.g.cells[v.c.index()+1+i]}
}

// IsInt reports whether v is an integer or a constant constructor.
func (v Value) IsInt() bool {
	return v.c.kind() == cellInt || v.c.kind() == cellLeaf && v.g.data[v.c.index()] <= codeInt64
}

// Int returns the value of an integer.
func (v Value) Int() int {
	switch {
	case v.c.kind() == cellInt:
		return int(int32(v.c) >> 2)
	case v.IsInt():
		code, in := v.leaf()
		return int(in.int(1 << code))
	}
	return 0
}

// Bytes returns the contents of a string without copying them, and whether v is one.
func (v Value) Bytes() ([]byte, bool) {
	if v.c.kind() != cellLeaf {
		return nil, false
	}
	code, in := v.leaf()
	return in.string(code)
}

// Text returns the contents of a string.
func (v Value) Text() string {
	b, _ := v.Bytes()
	return string(b)
}

// List yields the elements of a list. It ends even if the list is cyclic.
func (v Value) List() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		var check cycle.Check[Value]
		for v := v; v.Tag() == 0 && v.Size() == 2 && !check.Repeats(v) && yield(v.Field(0)); {
			v = v.Field(1)
		}
	}
}

func (v Value) leaf() (code byte, rest input) {
	return v.g.data[v.c.index()], input{data: v.g.data, pos: v.c.index() + 1}
}
