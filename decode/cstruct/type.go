package cstruct

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// A Kind says how the bytes of a type are to be read.
type Kind uint8

// The kinds. An enumeration is an Int or a Uint; a vector, a matrix and a
// complex number are Arrays.
const (
	Opaque Kind = iota // it has a size, and no meaning that this package knows
	Int
	Uint
	Bool
	Float
	Pointer
	Array
	Struct
	Union
)

// A Type is a type laid out under one ABI. Sizes and offsets are in bytes.
// Types share their parts, so they must not be modified.
type Type struct {
	Name        string // as C writes it: "struct conn", "uint32_t", "char *[4]"
	Kind        Kind
	ABI         ABI
	Size, Align int64

	// Fields are the direct members of a struct or a union, anonymous ones included.
	Fields []Field

	// An array has Len elements of type Elem, Stride bytes apart.
	// Len is -1 for a flexible array.
	Elem        *Type
	Len, Stride int64

	spelling    spelling
	record      *record // how a struct or a union was declared
	alias       *Type   // what a typedef names in the end
	ocaml       bool    // it is OCaml's value, or a typedef of that
	pointee     *pointee
	enumerators []enumerator
	format      format
	variable    bool // it is, or has a member that holds, a flexible array
	depth       int  // of nesting
}

// A pointee is laid out on demand, because pointers form cycles.
type pointee struct {
	lock    *sync.Mutex // its file's, which resolve needs
	resolve func() (*Type, error)
}

// target returns the type that the pointer t points to.
func (t *Type) target() (*Type, error) {
	t.pointee.lock.Lock()
	defer t.pointee.lock.Unlock()
	return t.pointee.resolve()
}

// A format tells apart the scalars that share a kind and a size.
type format uint8

const (
	ordinary  format = iota
	character        // plain char, whose arrays are text
	x87              // an 80-bit float
	bfloat           // the upper half of a 32-bit float
)

type enumerator struct {
	name  string
	value int64
}

// A Member is the declaration of one field.
type Member struct {
	Name     string // empty for an anonymous struct or union, or an unnamed bit-field
	Type     *Type
	BitField bool
	Bits     int64 // the width of a bit-field
	AlignAs  int64 // at least this alignment, as with _Alignas; 0 for the type's own
	Packed   bool  // disregard the type's alignment; a packed struct packs each member

	pinned   bool  // it lies at the offset below, whatever comes before it
	offset   int64 // in bytes
	rowMajor bool
	count    string // the member that holds the length of this flexible array
}

// A Field is a member in its place.
type Field struct {
	Member
	Offset    int64 // of its first byte
	BitOffset int64 // of its first bit, from the start of the struct
	Align     int64 // after packing and AlignAs
}

// width returns how many bits the member takes.
func (m Member) width() int64 {
	if m.BitField {
		return m.Bits
	}
	return 8 * m.Type.Size
}

func (t *Type) isInteger() bool { return t.Kind == Int || t.Kind == Uint || t.Kind == Bool }
func (t *Type) isRecord() bool  { return t.Kind == Struct || t.Kind == Union }
func (t *Type) flexible() bool  { return t.Kind == Array && t.Len < 0 }

// spelt returns a copy of t that is written differently.
func (t *Type) spelt(s spelling) *Type {
	c := *t
	c.spelling, c.Name = s, s.declare("")
	return &c
}

// ocamlValue is the C name of the type of OCaml's values.
const ocamlValue = "value"

// Underlying returns the type that a typedef names, and any other type itself.
func (t *Type) Underlying() *Type { return cmp.Or(t.alias, t) }

// named returns t under a typedef's name.
func (t *Type) named(name string) *Type {
	c := t.spelt(spelling{base: name})
	c.alias, c.ocaml = t.Underlying(), t.ocaml || name == ocamlValue
	return c
}

// Offset returns the offset of the member or element at path, such as "depth"
// or "lights[2].color". For a bit-field it is that of its first byte.
func (t *Type) Offset(path string) (int64, error) {
	f, err := t.find(path)
	return f.Offset, err
}

// find returns what path names, as a field of t. The empty path names t itself.
func (t *Type) find(path string) (Field, error) {
	at := Field{Member: Member{Type: t}}
	for rest := path; rest != ""; {
		var next Field
		var err error
		if index, ok := strings.CutPrefix(rest, "["); ok {
			index, rest, _ = strings.Cut(index, "]")
			next, err = at.Type.element(index)
		} else {
			rest = strings.TrimPrefix(rest, ".")
			end := strings.IndexAny(rest+".", ".[")
			next, err = at.Type.field(rest[:end])
			rest = rest[end:]
		}
		if err != nil {
			return Field{}, err
		}
		at = next.within(at)
	}
	return at, nil
}

// within returns f with offsets counted from where outer's are.
func (f Field) within(outer Field) Field {
	f.Offset += outer.Offset
	f.BitOffset += outer.BitOffset
	return f
}

func (t *Type) element(index string) (Field, error) {
	if t.Kind != Array {
		return Field{}, fmt.Errorf("%s is not an array", t.Name)
	}
	i, err := strconv.ParseInt(index, 0, 64)
	if err != nil || i < 0 || i >= t.Len && !t.flexible() || i > t.ABI.maxSize()/max(t.Stride, 1) {
		return Field{}, fmt.Errorf("%s has no element [%s]", t.Name, index)
	}
	return Field{Member: Member{Type: t.Elem}, Offset: i * t.Stride, BitOffset: 8 * i * t.Stride}, nil
}

// field finds a member by name, looking into anonymous members as C does.
func (t *Type) field(name string) (Field, error) {
	for _, f := range t.Fields {
		if f.Name == name && name != "" {
			return f, nil
		}
		if f.Name == "" && f.Type.isRecord() {
			if inner, err := f.Type.field(name); err == nil {
				return inner.within(f), nil
			}
		}
	}
	return Field{}, fmt.Errorf("%s has no member named %q", t.Name, name)
}
