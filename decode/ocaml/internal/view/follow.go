package view

import (
	"fmt"

	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// Follow takes a step of an expression, other than a cast. The step has been resolved.
func (d *Decoder) Follow(r Ref, s query.Step) (Ref, error) {
	switch {
	case r.Decoded != nil || s.Kind == query.Element || s.Kind == query.Key:
		return d.followValue(r, s)
	case s.Kind == query.Contents && r.Type != nil:
		return d.selectField(r, "contents")
	case s.Name == "":
		field, err := d.Index(r, s.Index)
		field.Unset = r.Unit && Unset(field.Word, field.Type)
		return field, err
	}
	// The state of a lock is selected as it is printed. That hides any field of the same name.
	if c, ok := d.collection(r); ok {
		for _, part := range c.State {
			if part.Label == s.Name {
				return decoded(part.Value), nil
			}
		}
	}
	return d.selectField(r, s.Name)
}

// followValue takes a step through r as it is printed. Where that leads to a word, the result has its type.
func (d *Decoder) followValue(r Ref, s query.Step) (Ref, error) {
	if r.Decoded == nil && recordForm(r.Type.Layout()) == value.BoxForm {
		if contents, err := d.Index(r, 0); err == nil {
			r = contents
		}
	}
	v := d.Decode(r)
	c, isCollection := d.collection(r)
	if s.Kind == query.Key && isCollection && c.Form == value.MapForm {
		i, err := s.Position(v)
		if err != nil {
			return r, err
		}
		e, _ := c.Entries(i)()
		return Ref{Word: e.Data, Type: c.data}, nil
	}
	part, err := s.From(v)
	if err != nil || r.Decoded != nil || v.Form != value.SequenceForm || part.Kind == value.Invalid || part.Kind == value.Cycle {
		return decoded(part), err
	}
	switch l := r.Type.Layout(); {
	case isCollection && !c.Optional:
		e, _ := c.Entries(s.Index)()
		return Ref{Word: e.Data, Type: c.data, Flat: e.Flat}, nil
	case v.Syntax == value.List:
		e, _ := d.libs().List(r.Word, s.Index)()
		element := Ref{Word: e.Data}
		if l.Container == types.List {
			element.Type = l.Type.Args[0]
		}
		return element, nil
	case v.Syntax == value.Array && v.HasHeader:
		return d.Index(r, s.Index)
	}
	return decoded(part), nil
}

// collection returns the contents that Decode shows for r, if it shows any.
func (d *Decoder) collection(r Ref) (collection, bool) {
	b, err := d.pointee(r.Word)
	if err != nil || r.Flat || r.Decoded != nil {
		return collection{}, false
	}
	if c, ok := d.typedCollection(b, r.Type); ok || r.Type.Layout().Form != types.Unknown {
		return c, ok
	}
	contents, ok := d.libs().Guess(b)
	return collection{Contents: contents}, ok
}

// decoded returns a reference to a value that no type describes.
func decoded(v value.Value) Ref {
	if v.Addr == 0 {
		n, _ := v.Int64()
		return Ref{Word: repr.Word(n<<1 | 1), Decoded: &v}
	}
	return Ref{Word: repr.Word(v.Addr), Decoded: &v}
}

// Slip returns advice if taking field i of r is probably meant to take element i, and else "".
func (d *Decoder) Slip(r Ref, i int) string {
	const advice = "%s is field %d of the block that implements this %s; .[%[2]d] is its element %[2]d"
	c, ok := d.collection(r)
	switch {
	case ok && c.Form == value.MapForm:
		return fmt.Sprintf(advice+", and .{KEY} the binding of a key", step(i), i, c.Name)
	case ok && c.Form == value.SequenceForm:
		return fmt.Sprintf(advice, step(i), i, c.Name)
	case i > 0 && r.Type.Layout().Container == types.List:
		return fmt.Sprintf(advice, step(i), i, "list")
	}
	return ""
}
