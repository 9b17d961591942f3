package view

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// maxWrappers bounds the layers of a type that have no block of their own, which
// "type t = T of t [@@unboxed]" makes endless.
const maxWrappers = 100

// typed decodes r by its type, within the given number of wrappers. What the type
// leaves open goes to the heuristics, and so does what contradicts it.
func (d *Decoder) typed(r Ref, wrappers int) value.Value {
	if r.Unset {
		return value.Value{Kind: value.Int, Text: "<not set yet>"}
	}
	r = d.Solved(r)
	if v, ok := d.library(r); ok {
		return v
	}
	l := r.Type.Layout()
	inner, unboxed := l.Wrapped()
	switch {
	case l.Form == types.Int && r.Word.IsInt() && !r.Flat: // the commonest, and a Value is costly to hand up
		return value.Integer(r.Word.Int())
	case wrappers > maxWrappers:
		return d.plain(r)
	case unboxed:
		r.Type = inner.Type
		return wrapper(l, inner, d.typed(r, wrappers+1))
	case l.Form == types.Lazy && !d.isLazyBox(r):
		r.Type = l.Elem
		return applied("lazy", d.typed(r, wrappers+1)).As(value.BoxForm)
	case r.Flat || l.Form == types.Unknown && l.Container == types.NoContainer:
		return d.plain(r)
	}
	if v, ok := d.byLayout(r, l); ok {
		return v
	}
	v := d.untyped(r.Word)
	if v.Kind != value.Invalid && !l.Partial {
		v.Reason = fmt.Sprintf("expected %v, found %s", r.Type, d.found(r.Word))
	}
	return v
}

func (d *Decoder) plain(r Ref) value.Value {
	if r.Flat {
		return value.Float(math.Float64frombits(uint64(r.Word)))
	}
	return d.untyped(r.Word)
}

// found describes a word that is not what its type says.
func (d *Decoder) found(w repr.Word) string {
	b, err := d.pointee(w)
	switch {
	case w.IsInt():
		return "an integer"
	case err != nil:
		return "a foreign pointer"
	case !d.Ordinary(b.Tag()):
		return "a block with " + d.TagName(b.Tag())
	}
	return fmt.Sprintf("a block with tag %d and size %d", b.Tag(), b.Wosize())
}

func (d *Decoder) isLazyBox(r Ref) bool {
	if r.Flat {
		return false
	}
	b, err := d.pointee(r.Word)
	return err == nil && !d.Ordinary(b.Tag()) && (b.Tag() == repr.LazyTag || b.Tag() == repr.ForcingTag || b.Tag() == repr.ForwardTag)
}

// applied returns a function or constructor, which has no block of its own, with its argument.
func applied(name string, arg value.Value) value.Value {
	return value.Value{Text: name, Loose: true}.With(value.Apply, value.Child{Value: arg})
}

// wrapper shows an unboxed record or constructor around the value of its field.
func wrapper(l *types.Layout, f types.Field, v value.Value) value.Value {
	child := value.Child{Label: value.Safe(f.Name), Step: "." + f.Name, Value: v}
	if l.Form == types.Record {
		return value.Value{Form: value.RecordForm}.With(value.Record, child)
	}
	if f.Name == "" {
		return applied(constructorName(l.Constructors[0].Name), v).As(value.ConstructorForm)
	}
	return value.Value{Text: constructorName(l.Constructors[0].Name), Form: value.ConstructorForm, Loose: true}.With(value.Inline, child)
}

func constructorName(name string) string {
	if name == "::" {
		return "(::)"
	}
	return value.Safe(name)
}

// byLayout reports false if the word cannot have that layout.
func (d *Decoder) byLayout(r Ref, l *types.Layout) (value.Value, bool) {
	if r.Word.IsInt() {
		return immediate(r.Word.Int(), l)
	}
	b, err := d.pointee(r.Word)
	if err != nil {
		return value.Value{}, false
	}
	// A container that is only presumed has nothing to go by but its invariants.
	shape, _ := r.Type.ShapeOf(d.Reader, b)
	if shape == nil || l.Partial && l.Container != types.NoContainer {
		return value.Value{}, false
	}
	return d.byShape(b, l, shape)
}

func immediate(n int64, l *types.Layout) (value.Value, bool) {
	if l.Form == types.Int {
		return value.Integer(n), true
	}
	v := value.Value{Kind: value.Int, Form: variantForm(l)}
	switch c := l.Constant(n); {
	case l.Form == types.Char && 0 <= n && n <= math.MaxUint8:
		v = value.Char(byte(n))
	case c == nil:
		return v, false
	case v.Form == value.BoolForm:
		v = value.Bool(n != 0)
	case l.Form == types.Tags:
		v.Text = "`" + value.Safe(c.Name)
	case l.Container == types.Map || l.Container == types.Set:
		v.Text = maker(l) + ".empty"
	default:
		v.Text = constructorName(c.Name)
	}
	if form, _, ok := libraryForm(l.Type); ok {
		v.Form = form
	}
	return v, true
}

// labelledTuple is the syntax of (~x:(-1), ~y:2).
var labelledTuple = &value.Syntax{Open: "(", Sep: ",", Close: ")", Bind: ":", Arguments: true}

func (d *Decoder) byShape(b repr.Block, l *types.Layout, s *types.Shape) (value.Value, bool) {
	switch l.Form {
	case types.Tuple:
		if slices.ContainsFunc(s.Fields, func(f types.Field) bool { return f.Name != "" }) {
			return d.components(describe(value.Block, b).As(value.TupleForm), labelledTuple, b, s, 0), true
		}
		return d.components(describe(value.Block, b).As(value.TupleForm), value.Tuple, b, s, 0), true
	case types.Record:
		return d.components(describe(blockKind(b), b).As(recordForm(l)), value.Record, b, s, 0), true
	case types.Module:
		return d.module(b, s), true
	case types.Array:
		if l.Maker != "" {
			return d.components(named(blockKind(b), b, l.Maker+".of_list").As(value.SequenceForm), value.ApplyList, b, s, 0), true
		}
		return d.components(describe(blockKind(b), b).As(value.SequenceForm), value.Array, b, s, 0), true
	case types.Variant:
		return d.constructor(b, constructorName(s.Constructor.Name), s, 0).As(variantForm(l)), true
	case types.Tags:
		return d.constructor(b, "`"+value.Safe(s.Constructor.Name), s, 1), true
	case types.Extensible:
		return d.extension(b, l)
	case types.Lazy:
		if b.Tag() == repr.ForwardTag {
			return d.components(named(value.Forward, b, "lazy").As(value.BoxForm), value.Apply, b, s, 0), true
		}
	case types.Bytes:
		if v := d.string(b); v.Kind != value.Invalid {
			return applied("Bytes.of_string", v).As(value.BoxForm), true
		}
	case types.Custom:
		v := d.custom(b)
		return v, v.Name == l.Identifier
	case types.Function:
		return d.closure(b, l.Type), true
	case types.Object:
		return withMethods(d.object(b), l), true
	}
	return d.special(b), true
}

func blockKind(b repr.Block) value.Kind {
	switch b.Tag() {
	case repr.DoubleArrayTag:
		return value.DoubleArray
	case repr.AbstractTag:
		return value.Abstract
	case repr.CustomTag:
		return value.Custom
	default:
		return value.Block
	}
}

// components returns v with the fields of b, from the given one on, as its children.
func (d *Decoder) components(v value.Value, syntax *value.Syntax, b repr.Block, s *types.Shape, from int) value.Value {
	return v.Indexed(syntax, b.Wosize()-from, func(i int) value.Child {
		child := d.component(b, s, from+i, 0)
		if syntax == labelledTuple && child.Label != "" {
			child.Label = "~" + child.Label
		}
		return child
	})
}

// component returns field i of b. The shape, which may be nil, counts from the field at offset.
func (d *Decoder) component(b repr.Block, s *types.Shape, i, offset int) value.Child {
	child := value.Child{Step: s.Step(i - offset), Value: d.field(b, i, func(w repr.Word) value.Value {
		return d.typed(Ref{Word: w, Type: s.Type(i - offset), Flat: b.Tag() == repr.DoubleArrayTag}, 0)
	})}
	if s != nil && i-offset < len(s.Fields) {
		child.Label = value.Safe(s.Fields[i-offset].Name)
	}
	return child
}

// constructor shows a block whose fields, from the given one on, are arguments.
func (d *Decoder) constructor(b repr.Block, name string, s *types.Shape, from int) value.Value {
	syntax := value.ApplyMany
	if s.Fields[from].Name != "" {
		syntax = value.Inline
	} else if len(s.Fields) == from+1 {
		syntax = value.Apply
	}
	return d.components(named(value.Block, b, name).As(value.ConstructorForm), syntax, b, s, from)
}

// extension shows an exception or the like. Its name is in memory, and leads to the
// types of its arguments.
func (d *Decoder) extension(b repr.Block, l *types.Layout) (value.Value, bool) {
	if name, ok := d.ExtensionName(repr.Word(b.Addr)); ok {
		v := d.object(b)
		v.Text = extensionName(name)
		return v, true
	}
	v, ok := d.exception(b)
	if !ok {
		return v, false
	}
	name := v.Name
	v.Text = extensionName(name)
	if d.Extension == nil {
		return v, true
	}
	// Names can be reused, so a declaration that does not fit is another's.
	if c, ok := d.Extension(name); ok && len(c.Fields) == b.Wosize()-1 {
		v = d.constructor(b, v.Text, &types.Shape{Fields: append([]types.Field{{}}, c.For(l.Type).Fields...)}, 1)
		v.Name = name
	}
	return v, true
}

// extensionName returns the name that the runtime keeps as a user would write it.
func extensionName(name string) string {
	if unit, rest, qualified := strings.Cut(name, "."); qualified {
		name = repr.UnitName(unit) + "." + rest
	}
	return value.Safe(name)
}

func (d *Decoder) module(b repr.Block, s *types.Shape) value.Value {
	return named(value.Block, b, "module").As(value.RecordForm).Indexed(value.Inline, b.Wosize(), func(i int) value.Child {
		child := d.component(b, s, i, 0)
		if w, _ := d.Field(b, i); Unset(w, s.Type(i)) {
			child.Value = d.typed(Ref{Unset: true}, 0)
		}
		if child.Label == "" {
			child.Label = "(" + strconv.Itoa(i) + ")"
		}
		return child
	})
}

// Unset reports whether w, in a module's slot of type t, can only be what the slot
// holds before it is filled.
func Unset(w repr.Word, t *types.Type) bool { return w == repr.Unit && !t.AdmitsInt(0) }

// withMethods adds the names of its methods to the text of an object.
func withMethods(v value.Value, l *types.Layout) value.Value {
	const most = 8
	if v.Kind != value.Object || v.Name != "" || len(l.Fields) == 0 {
		return v
	}
	var names []string
	for _, method := range l.Fields[:min(len(l.Fields), most)] {
		names = append(names, value.Safe(method.Name))
	}
	if len(l.Fields) > most {
		names = append(names, "...")
	}
	v.Text = strings.TrimSuffix(v.Text, ">") + ": " + strings.Join(names, ", ") + ">"
	return v
}
