package view

import (
	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// Follow takes a step of an expression, other than a cast. The step has been resolved.
func (d *Decoder) Follow(r Ref, s query.Step) (Ref, error) {
	switch {
	case r.Decoded != nil || s.Kind == query.Element || s.Kind == query.Key:
		v, err := s.From(d.Decode(r))
		return decoded(v), err
	case s.Kind == query.Contents && r.Type != nil:
		return d.Select(r, "contents")
	case s.Name != "":
		return d.Select(r, s.Name)
	}
	field, err := d.Index(r, s.Index)
	field.Unset = r.Unit && Unset(field.Word, field.Type)
	return field, err
}

// decoded returns a reference to a value that no type describes.
func decoded(v value.Value) Ref {
	if v.Addr == 0 {
		n, _ := v.Int64()
		return Ref{Word: repr.Word(n<<1 | 1), Decoded: &v}
	}
	return Ref{Word: repr.Word(v.Addr), Decoded: &v}
}
