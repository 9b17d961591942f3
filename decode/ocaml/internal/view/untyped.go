package view

import (
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// ErrForeign is the fault of a pointer that leads outside OCaml's memory.
var ErrForeign = errors.New("outside OCaml's memory")

// ErrMoved is the fault of a pointer to a young block whose first field the
// running collection has replaced by the address of its copy.
var ErrMoved = errors.New("points to a block that the collector has moved")

// held is the syntax of what an opaque thing holds: <fun f> {1; 2}.
var held = &value.Syntax{Bind: " = ", Open: " {", Sep: ";", Close: "}", Aside: true}

// untyped decodes w with no knowledge of its type.
func (d *Decoder) untyped(w repr.Word) value.Value { return withoutType(d.byMemory(w)) }

func withoutType(v value.Value) value.Value {
	// A custom block says what it is.
	v.Untyped = v.Kind != value.Custom
	return v
}

func (d *Decoder) byMemory(w repr.Word) value.Value {
	if w.IsInt() {
		return value.Integer(w.Int())
	}
	b, err := d.pointee(w)
	switch {
	case errors.Is(err, ErrForeign):
		return d.foreign(w.Addr())
	case err != nil:
		return value.Bad(w.Addr(), err.Error())
	case !d.Ordinary(b.Tag()):
		return d.special(b)
	case d.Options.Raw:
		return d.block(b)
	}
	return d.guess(b)
}

// pointee returns the block that w points to, if it is a valid one.
func (d *Decoder) pointee(w repr.Word) (repr.Block, error) {
	if w.IsInt() {
		return repr.Block{}, repr.ErrImmediate
	}
	placeErr := d.Runtime.Check(w.Addr())
	if errors.Is(placeErr, ErrMoved) {
		if copied, err := d.Word(w.Addr()); err == nil {
			w = repr.Word(copied)
			placeErr = d.Runtime.Check(w.Addr())
		}
	}
	b, err := d.Block(w.Addr())
	if placeErr == nil || err == nil && errors.Is(placeErr, ErrForeign) && d.inAtomTable(b) {
		return b, err
	}
	if _, mapped := d.MappingAt(w.Addr()); !mapped && err != nil {
		return b, err
	}
	return b, placeErr
}

// inAtomTable recognises the runtime's table of empty blocks, which may lie in
// C's memory, by its run of headers with consecutive tags.
func (d *Decoder) inAtomTable(b repr.Block) bool {
	next, _ := d.Word(b.Addr)
	previous, _ := d.Word(b.FieldAddr(-2))
	return b.Wosize() == 0 && (next == uint64(b.Header)+1 || b.Tag() == 255 && previous == uint64(b.Header)-1)
}

// describe returns a value with what its header says.
func describe(kind value.Kind, b repr.Block) value.Value {
	return value.Value{Kind: kind, Addr: b.Addr, Tag: int(b.Tag()), Size: b.Wosize(), HasHeader: true}
}

// named returns the value of b under a name, as in Queue [1; 2].
func named(kind value.Kind, b repr.Block, name string) value.Value {
	v := describe(kind, b)
	v.Text, v.Loose = name, true
	return v
}

// leaf returns v, which is a scalar, as the value of the block b.
func leaf(kind value.Kind, b repr.Block, v value.Value) value.Value {
	v.Kind, v.Addr, v.Tag, v.Size, v.HasHeader = kind, b.Addr, int(b.Tag()), b.Wosize(), true
	return v
}

// step returns the expression syntax for field i.
func step(i int) string { return ".(" + strconv.Itoa(i) + ")" }

// field decodes field i of b. One that cannot be read spoils only itself.
func (d *Decoder) field(b repr.Block, i int, decode func(repr.Word) value.Value) value.Value {
	w, err := d.Field(b, i)
	if err != nil {
		return value.Bad(b.FieldAddr(i), err.Error())
	}
	return decode(w)
}

// fields is components for a block of unknown type.
func (d *Decoder) fields(v value.Value, s *value.Syntax, b repr.Block, from int) value.Value {
	return v.Indexed(s, b.Wosize()-from, func(i int) value.Child {
		return value.Child{Step: step(from + i), Value: d.field(b, from+i, d.untyped)}
	})
}

// block shows a constructor's block for what it is. Tag 0 reads as a tuple,
// which it may equally be.
func (d *Decoder) block(b repr.Block) value.Value {
	form := value.ConstructorForm
	if b.Tag() == 0 {
		form = value.TupleForm
	}
	constructor := func() value.Value { return named(value.Block, b, "Tag"+strconv.Itoa(int(b.Tag()))).As(form) }
	switch n := b.Wosize(); {
	case n == 0 && b.Tag() == 0:
		return d.fields(describe(value.Block, b).As(value.SequenceForm), value.Array, b, 0)
	case n == 1:
		return d.fields(constructor(), value.Apply, b, 0)
	case b.Tag() == 0:
		return d.fields(describe(value.Block, b).As(form), value.Tuple, b, 0)
	}
	return d.fields(constructor(), value.ApplyMany, b, 0)
}

// special decodes a block whose tag says what it is.
func (d *Decoder) special(b repr.Block) value.Value {
	switch b.Tag() {
	case repr.StringTag:
		return d.string(b)
	case repr.DoubleTag:
		if v := d.double(b, 0); v.Kind == value.Double {
			return leaf(value.Double, b, v)
		}
		return d.double(b, 0)
	case repr.DoubleArrayTag:
		return describe(value.DoubleArray, b).As(value.SequenceForm).Indexed(value.Array, b.Wosize(), func(i int) value.Child {
			return value.Child{Step: step(i), Value: d.double(b, i)}
		})
	case repr.ClosureTag, repr.InfixTag:
		return d.closure(b, nil)
	case repr.CustomTag:
		return d.custom(b)
	case repr.ObjectTag:
		return d.object(b)
	case repr.ForwardTag:
		return d.fields(named(value.Forward, b, "lazy").As(value.BoxForm), value.Apply, b, 0)
	case repr.LazyTag:
		return d.lazy(b)
	case repr.ForcingTag:
		return opaque(value.Lazy, b, "lazy, being forced")
	case repr.ContTag:
		if stack, err := d.Field(b, 0); err == nil && stack == repr.Unit {
			return opaque(value.Continuation, b, "continuation, already resumed")
		}
		return opaque(value.Continuation, b, "continuation")
	default:
		return d.abstract(b)
	}
}

// opaque returns the value of a block that has no literal.
func opaque(kind value.Kind, b repr.Block, text string) value.Value {
	v := describe(kind, b)
	v.Text = "<" + value.Safe(text) + ">"
	return v
}

func (d *Decoder) string(b repr.Block) value.Value {
	n, err := d.StringLength(b)
	if err != nil {
		return value.Bad(b.Addr, err.Error())
	}
	return leaf(value.String, b, value.StringOf(n, func(n int) ([]byte, error) { return d.Bytes(b.Addr, n) }))
}

func (d *Decoder) double(b repr.Block, i int) value.Value {
	f, err := d.Double(b, i)
	if err != nil {
		return value.Bad(b.FieldAddr(i), err.Error())
	}
	return value.Float(f)
}

func (d *Decoder) object(b repr.Block) value.Value {
	const firstVariable = 2 // after the method table and the id
	if name, ok := d.ExtensionName(repr.Word(b.Addr)); ok {
		v := describe(value.Object, b)
		v.Text, v.Name = value.Safe(name), name
		if !d.Options.Raw {
			return v.As(value.ConstructorForm)
		}
		return d.fields(v, nil, b, 0)
	}
	id, err := d.Field(b, 1)
	if err != nil || !id.IsInt() {
		return value.Bad(b.Addr, "an object whose id is not an integer")
	}
	v := named(value.Object, b, fmt.Sprintf("<object %d>", id.Int()))
	if d.Options.Raw {
		return d.fields(v, held, b, 0)
	}
	shape := sync.OnceValue(func() *types.Shape { return d.fieldsOf(b, nil) })
	return v.Indexed(held, b.Wosize()-firstVariable, func(i int) value.Child { return d.component(b, shape(), firstVariable+i, 0) })
}

func (d *Decoder) abstract(b repr.Block) value.Value {
	if c, ok := d.guesser().Guess(b); ok && !d.Options.Raw {
		return guessed(d.contents(b, collection{Contents: c}), c.Name)
	}
	if w, err := d.Field(b, 0); err == nil && b.Wosize() == 1 {
		return opaque(value.Abstract, b, "abstract "+d.cPointer(w.Addr()))
	}
	return opaque(value.Abstract, b, fmt.Sprintf("abstract, %d words", b.Wosize()))
}

func (d *Decoder) foreign(a core.Addr) value.Value {
	return value.Value{Kind: value.Foreign, Addr: a, Text: "<foreign " + value.Safe(d.cPointer(a)) + ">"}
}

// cPointer returns a C pointer together with its symbol or its mapping.
func (d *Decoder) cPointer(a core.Addr) string {
	if s, ok := d.SymbolAt(a); ok {
		if s.Addr == a {
			return fmt.Sprintf("%v: %s", a, core.Demangle(s.Name))
		}
		if s.Size > 0 {
			return fmt.Sprintf("%v: %s+%d", a, core.Demangle(s.Name), a-s.Addr)
		}
	}
	switch m, ok := d.MappingAt(a); {
	case !ok:
		return a.String()
	case m.File != "":
		return fmt.Sprintf("%v in %s", a, m.File)
	default:
		return fmt.Sprintf("%v in the anonymous mapping at %v", a, m.Start)
	}
}
