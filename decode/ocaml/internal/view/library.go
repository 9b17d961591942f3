package view

import (
	"cmp"
	"math"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/libs"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// libs returns the reader of libraries' structures.
func (d *Decoder) libs() *libs.Reader {
	if d.structures == nil {
		d.structures = &libs.Reader{Reader: d.Reader, Check: d.pointee, EmptySlot: d.Runtime.EmptySlot, Budget: 10_000}
		if d.Options.Thorough {
			d.structures.Budget = math.MaxInt
		}
	}
	return d.structures
}

// A collection is the contents of a library's value, with the types of its entries.
type collection struct {
	libs.Contents
	key, data *types.Type
}

// typedCollection reads b by its type. It reports false if that is none of a known library's, or if b
// breaks its invariants; the block can then still be shown as the record that it is.
func (d *Decoder) typedCollection(b repr.Block, t *types.Type) (c collection, ok bool) {
	descriptor, key, data := libs.For(t)
	if descriptor == nil {
		return c, false
	}
	contents, ok := descriptor.Read(d.libs(), b)
	return collection{contents, key, data}, ok
}

// A collection of the standard library whose type is known is shown as an expression that would rebuild it.
var rebuilding = map[types.Container]*value.Syntax{
	types.Map: ofList, types.Set: ofList, types.Hashtbl: ofList, types.Queue: ofList,
	types.Stack:  {Open: " (List.to_seq (List.rev [", Sep: ";", Close: "]))"},
	types.Buffer: {Open: " (String.to_seq ", Close: ")"},
}

var ofList = &value.Syntax{Open: " (List.to_seq [", Sep: ";", Close: "])"}

// maker returns the module whose functions build a container.
func maker(l *types.Layout) string {
	return value.Safe(cmp.Or(l.Maker, strings.TrimSuffix(l.Type.Decl.Name, ".t")))
}

// library shows r by its contents, if its type is a list, a promise or one that package libs describes.
func (d *Decoder) library(r Ref) (value.Value, bool) {
	if r.Type == nil || r.Word.IsInt() || r.Flat {
		return value.Value{}, false
	}
	l := r.Type.Layout()
	if descriptor, _, _ := libs.For(r.Type); descriptor == nil && l.Container == types.NoContainer {
		return value.Value{}, false
	}
	b, err := d.pointee(r.Word)
	switch {
	case err != nil:
		return value.Value{}, false
	case l.Container == types.List:
		return d.typedList(b, l.Type)
	case l.Container == types.Promise:
		return d.promise(b, l.Type)
	}
	c, ok := d.typedCollection(b, r.Type)
	if !ok {
		return value.Value{}, false
	}
	v := d.contents(b, c)
	if syntax := rebuilding[l.Container]; syntax != nil && !strings.Contains(c.Name, ".") {
		v.Text, v.Syntax = maker(l)+".of_seq", syntax
	}
	return v, true
}

// contents shows a collection under its library's name.
func (d *Decoder) contents(b repr.Block, c collection) value.Value {
	v := named(blockKind(b), b, c.Name).As(c.Form)
	switch c.Form {
	case value.RecordForm:
		return v.With(value.Inline, c.State...)
	case value.StringForm:
		text := value.StringOf(c.Len, func(n int) ([]byte, error) { return d.Bytes(c.Bytes, n) })
		return v.As(value.BoxForm).With(value.Apply, value.Child{Value: text})
	case value.BoxForm:
		v.Syntax = value.Apply
	default:
		v.Syntax = value.ApplyList
	}
	v.Len = c.Len
	v.Children = func(from int) value.Cursor {
		return entries(c.Entries(from), func(e libs.Entry) value.Value { return d.entry(c, e) })
	}
	return v
}

// entries returns a child for each entry of a walk.
func entries(next libs.Cursor, decode func(libs.Entry) value.Value) value.Cursor {
	return func() (value.Child, bool) {
		e, ok := next()
		switch {
		case !ok:
			return value.Child{}, false
		case e.Err != nil:
			return value.Child{Value: value.Bad(e.Data.Addr(), e.Err.Error())}, true
		}
		return value.Child{Value: decode(e)}, true
	}
}

func (d *Decoder) entry(c collection, e libs.Entry) value.Value {
	if e.Absent {
		return value.Value{Text: "None", Form: value.OptionForm}
	}
	data := func() value.Value { return d.typed(Ref{Word: e.Data, Type: c.data, Flat: e.Flat}, 0) }
	switch {
	case c.Optional:
		return applied("Some", data()).As(value.OptionForm)
	case c.Form != value.MapForm:
		return data()
	}
	// A search for a key decodes no data.
	return value.Value{Form: value.TupleForm}.Indexed(value.Tuple, 2, func(i int) value.Child {
		if i == 0 {
			return value.Child{Value: d.typed(Ref{Word: e.Key, Type: c.key}, 0)}
		}
		return value.Child{Value: data()}
	})
}

// promise shows an Lwt promise by its state, past the proxies that lead to that.
func (d *Decoder) promise(b repr.Block, t *types.Type) (value.Value, bool) {
	p, ok := d.libs().Promise(repr.Word(b.Addr))
	if !ok || p.State == libs.Pending {
		return opaque(value.Block, b, "pending promise"), ok
	}
	state, _ := d.pointee(p.StateWord) // read before
	shape, _ := t.Layout().Fields[0].Type.ShapeOf(d.Reader, state)
	result := value.Child{Value: d.typed(Ref{Word: p.Content, Type: shape.Type(0)}, 0)}
	if p.State == libs.Rejected {
		return named(value.Block, b, "Lwt.fail").As(value.ConstructorForm).With(value.Apply, result), true
	}
	return named(value.Block, b, "Lwt.return").As(value.BoxForm).With(value.Apply, result), true
}
