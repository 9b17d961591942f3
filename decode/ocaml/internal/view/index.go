package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// Index returns field i of the block that r points to.
func (d *Decoder) Index(r Ref, i int) (Ref, error) {
	b, err := d.pointee(r.Word)
	weak := d.libs().IsWeakArray(b)
	if err != nil || r.Flat || !b.Tag().Scanned() && b.Tag() != repr.DoubleArrayTag && !weak {
		const brief = 200
		return r, fmt.Errorf("%s has no field %d", value.Summary(d.Decode(r), brief), i)
	}
	typ := d.fieldsOf(b, r.Type).Type(i)
	if b.Tag() == repr.InfixTag {
		outer, err := d.Enclosing(b)
		if err != nil {
			return r, err
		}
		b, i = outer, i+b.Wosize()
	}
	w, err := d.Field(b, i)
	return Ref{Word: w, Type: typ, Flat: b.Tag() == repr.DoubleArrayTag}, err
}

// fieldsOf returns what is known of the fields of a block of type t, counted from where b points.
func (d *Decoder) fieldsOf(b repr.Block, t *types.Type) *types.Shape {
	if !b.Tag().IsFunction() && b.Tag() != repr.ObjectTag {
		shape, _ := t.ShapeOf(d.Reader, b)
		return shape
	}
	if d.Variables == nil || d.Options.Raw {
		return nil
	}
	fields := d.variables(b, t)
	if b.Tag() == repr.InfixTag {
		fields = fields[min(len(fields), b.Wosize()):]
	}
	return &types.Shape{Fields: fields}
}

// selectField returns the field of r with the given name.
func (d *Decoder) selectField(r Ref, name string) (Ref, error) {
	fields, own := d.namedFields(r)
	for i, f := range slices.Backward(fields) {
		switch {
		case f.Name != name || f.Shadowed:
		case i >= own:
			return Ref{Word: r.Word, Type: f.Type, Flat: r.Flat}, nil
		default:
			return d.Index(r, i)
		}
	}
	const brief, few = 100, 12
	names := d.FieldNames(r)
	switch {
	case r.Type.Layout().Form == types.Variant: // another constructor may have it
		return r, query.Absentf("%s has no field %s; its type is %v", value.Summary(d.Decode(r), brief), name, r.Type)
	case len(names) > few:
		return r, fmt.Errorf("%v has no field %s%s", r.Type, name, query.Suggest(name, slices.Values(names)))
	case len(names) > 0:
		return r, fmt.Errorf("%v has no field %s; it has %s", r.Type, name, strings.Join(names, ", "))
	case r.Type.Layout().Form == types.Unknown:
		return r, fmt.Errorf("no type is known here, so there is no .%s; select a field by position, as in .(0)", name)
	}
	return r, fmt.Errorf("%s has no field %s; its type is %v", value.Summary(d.Decode(r), brief), name, r.Type)
}

// FieldNames returns the names by which a field of r can be selected.
func (d *Decoder) FieldNames(r Ref) (names []string) {
	fields, _ := d.namedFields(r)
	for _, f := range fields {
		if f.Name != "" && !f.Shadowed {
			names = append(names, f.Name)
		}
	}
	return names
}

// namedFields returns the fields of the block that r points to, and their number.
// After them come those of any unboxed records around it, which are r itself,
// unless the block has a field of that name.
func (d *Decoder) namedFields(r Ref) (fields []types.Field, own int) {
	if b, err := d.pointee(r.Word); err == nil && !r.Flat {
		if shape := d.fieldsOf(b, r.Type); shape != nil {
			fields = slices.Clone(shape.Fields)
		}
	}
	own = len(fields)
	for l := r.Type.Layout(); len(fields) < own+maxWrappers; {
		f, unboxed := l.Wrapped()
		if !unboxed {
			break
		}
		f.Shadowed = slices.ContainsFunc(fields, func(g types.Field) bool { return g.Name == f.Name })
		fields, l = append(fields, f), f.Type.Layout()
	}
	return fields, own
}
