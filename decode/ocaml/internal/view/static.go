package view

import (
	"slices"

	"github.com/camlscope/camlscope/decode/internal/query"
	"github.com/camlscope/camlscope/decode/ocaml/internal/libs"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// Static returns what a type says of the values that [Decoder.Decode] gives for
// it, so that a condition can be checked before there are any. It is nil if that is nothing.
func Static(t *types.Type) *query.Type {
	l := t.Layout()
	static := func(f value.Form, fields ...types.Field) *query.Type {
		return &query.Type{Name: t.String(), Form: f, Open: l.Partial, Parts: func() []query.Part { return staticParts(fields) }}
	}
	if form, args, ok := libraryForm(t); ok {
		var fields []types.Field
		for _, arg := range args {
			fields = append(fields, types.Field{Type: arg})
		}
		if form == value.OpaqueForm {
			return nil
		}
		return static(form, fields...)
	}
	switch l.Form {
	case types.Int:
		return static(value.IntegerForm)
	case types.Char:
		return static(value.CharForm)
	case types.Float:
		return static(value.FloatForm)
	case types.String, types.Bytes:
		return static(value.StringForm)
	case types.Array:
		return static(value.SequenceForm, types.Field{Type: l.Elem})
	case types.Tuple:
		return static(value.TupleForm, l.Fields...)
	case types.Record:
		return static(recordForm(l), l.Fields...)
	case types.Variant, types.Tags:
		variant := static(variantForm(l))
		variant.Parts = func() []query.Part { return staticConstructors(l) }
		return variant
	default:
		return nil
	}
}

func staticParts(fields []types.Field) []query.Part {
	parts := make([]query.Part, len(fields))
	for i, f := range fields {
		parts[i] = query.Part{Name: f.Name, Type: Static(f.Type)}
	}
	return parts
}

func staticConstructors(l *types.Layout) (parts []query.Part) {
	for _, c := range l.Constructors {
		name, form := c.Name, value.TupleForm
		if l.Form == types.Tags {
			name = "`" + name
		}
		if slices.ContainsFunc(c.Fields, func(f types.Field) bool { return f.Name != "" }) {
			form = value.RecordForm
		}
		args := &query.Type{Name: "an argument of " + name, Form: form, Parts: func() []query.Part { return staticParts(c.Fields) }}
		parts = append(parts, query.Part{Name: name, Type: args})
	}
	return parts
}

// isBuiltin reports whether l is that of the predefined type with the given name.
func isBuiltin(l *types.Layout, name string) bool {
	return l.Type != nil && l.Type.Decl != nil && l.Type.Decl.Name == name
}

func recordForm(l *types.Layout) value.Form {
	if isBuiltin(l, "ref") {
		return value.BoxForm
	}
	return value.RecordForm
}

func variantForm(l *types.Layout) value.Form {
	switch {
	case isBuiltin(l, "bool"):
		return value.BoolForm
	case isBuiltin(l, "unit"):
		return value.NullForm
	case isBuiltin(l, "option"):
		return value.OptionForm
	}
	return value.ConstructorForm
}

// libraryForm returns the form of a library's type, and the types of its parts.
func libraryForm(t *types.Type) (value.Form, []*types.Type, bool) {
	descriptor, key, data := libs.For(t)
	switch l := t.Layout(); {
	case l.Container == types.List:
		return value.SequenceForm, l.Type.Args, true
	case descriptor == nil:
		return value.OpaqueForm, nil, l.Container != types.NoContainer
	case descriptor.Form == value.MapForm:
		return value.MapForm, []*types.Type{key, data}, true
	case descriptor.Form == value.StringForm:
		return value.StringForm, nil, true
	case descriptor.Form == value.RecordForm || l.Container == types.Weak:
		return value.OpaqueForm, nil, true
	}
	return descriptor.Form, []*types.Type{data}, true
}
