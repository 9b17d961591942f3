package cmi

import (
	"slices"
	"strconv"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// The tags of Typedtree.pattern_desc from 4.11.
const (
	tpatVar = iota
	tpatAlias
	tpatConstant
	tpatTuple
	tpatConstruct
	tpatVariant
	tpatRecord
	tpatArray
	tpatLazy
	tpatValue
	tpatException
	tpatOr
)

// patternTag returns the tag of a pattern's description, as one of the constants above.
func (f format) patternTag(pattern marshal.Value) int {
	switch tag := pattern.Field(nodeDesc).Tag(); {
	case f < ocaml411 && tag == tpatLazy:
		return tpatOr
	case f < ocaml411 && tag == tpatValue:
		return tpatLazy
	default:
		return tag
	}
}

func (r *treeReader) isExceptionPattern(v marshal.Value) bool {
	for n := 0; r.format.patternTag(v) == tpatOr && n < maxDepth; n++ {
		v = v.Field(nodeDesc).Field(0)
	}
	return r.format.patternTag(v) == tpatException
}

// pattern reads a Typedtree.pattern, whose variables are visible in scope. It never returns nil.
func (r *treeReader) pattern(v marshal.Value, scope typedtree.Span) *typedtree.Pattern {
	p := anything(r.span(v.Field(nodeLoc)), r.typeOf(v.Field(nodeType)))
	if !r.descend() {
		return p
	}
	defer r.ascend()
	desc := v.Field(nodeDesc)
	part := func(v marshal.Value) *typedtree.Pattern { return r.pattern(v, scope) }
	switch r.format.patternTag(v) {
	case tpatVar:
		p.Kind, p.Var = typedtree.Named, r.bind(desc.Field(0), p.Span, scope, p.Type)
		r.unpack(p.Var, v.Field(nodeType))
	case tpatAlias:
		p.Kind, p.Var = typedtree.Named, r.bind(desc.Field(1), r.span(desc.Field(2).Field(1)), scope, p.Type)
		r.unpack(p.Var, v.Field(nodeType))
		if inner := part(desc.Field(0)); inner.Kind != typedtree.Any { // "(x : t)" is "_ as x"
			p.Args = []*typedtree.Pattern{inner}
		}
	case tpatConstant:
		value := desc.Field(0).Field(0)
		p.Kind, p.Name = typedtree.Literal, strconv.Itoa(value.Int())+value.Text()
	case tpatTuple:
		p.Kind, p.Layout = typedtree.Destructure, typedtree.Tuple
		for component := range desc.Field(0).List() {
			p.Args = append(p.Args, part(r.unlabelled(component)))
		}
	case tpatConstruct:
		p.Args = mapList(desc.Field(2), part)
		r.constructorPattern(p, desc.Field(1))
	case tpatVariant:
		p.Kind, p.Name = typedtree.Literal, "`"+desc.Field(0).Text()
		if arg := desc.Field(1).Field(0); arg.Valid() {
			p.Kind, p.Args = typedtree.Destructure, []*typedtree.Pattern{nil, part(arg)}
		}
	case tpatRecord:
		r.recordPattern(p, desc.Field(0), scope)
	case tpatArray:
		p.Args = mapList(last(desc, 0), part)
		p.Kind, p.Layout, p.Mutable, p.Name = typedtree.Destructure, typedtree.Array, len(p.Args) > 0, strconv.Itoa(len(p.Args))
	case tpatLazy:
		p.Kind, p.Args = typedtree.Forced, []*typedtree.Pattern{part(desc.Field(0))}
	case tpatValue, tpatException:
		return part(desc.Field(0))
	case tpatOr:
		p.Kind, p.Args = typedtree.Or, []*typedtree.Pattern{part(desc.Field(0)), part(desc.Field(1))}
	}
	p.Trivial = r.isTrivial(v, p)
	return p
}

// isTrivial is Translcore.trivial_pat, for a pattern whose parts have been read.
func (r *treeReader) isTrivial(v marshal.Value, p *typedtree.Pattern) bool {
	if p.Layout == typedtree.Tuple {
		return !slices.ContainsFunc(p.Args, func(part *typedtree.Pattern) bool { return !part.Trivial })
	}
	return p.Kind == typedtree.Any || r.format.patternTag(v) == tpatVar || p.Kind == typedtree.Literal && p.Name == ""
}

// constructorPattern completes p, whose Args are the constructor's arguments.
func (r *treeReader) constructorPattern(p *typedtree.Pattern, description marshal.Value) {
	c := r.constructorOf(description, p.Span)
	p.Kind, p.Extension = typedtree.Destructure, c.extension
	if !c.only {
		p.Name = c.name
	}
	switch {
	case len(p.Args) == 0:
		p.Kind = typedtree.Literal
	case c.inlineRecord && p.Args[0].Kind == typedtree.Destructure:
		record := p.Args[0]
		p.Args, p.Layout, p.Mutable = record.Args, record.Layout, record.Mutable
	case c.inlineRecord:
		// The argument is the block itself, and has no type that can be written.
		p.Layout, p.Args[0].Type = typedtree.Unboxed, p.Type
		if v := p.Args[0].Whole(); v != nil {
			v.Type = p.Type
		}
	case c.unboxed:
		p.Layout = typedtree.Unboxed
	case c.extension != nil:
		p.Args = append([]*typedtree.Pattern{nil}, p.Args...)
	}
}

func (r *treeReader) recordPattern(p *typedtree.Pattern, fields marshal.Value, scope typedtree.Span) {
	const mostFields = 1 << 16
	p.Kind = typedtree.Destructure
	for field := range fields.List() {
		l, part := r.label(field.Field(1)), r.pattern(field.Field(2), scope)
		if l.index < 0 || l.index > mostFields {
			continue
		}
		for len(p.Args) <= l.index {
			p.Args = append(p.Args, nil)
		}
		p.Args[l.index], p.Layout, part.InMutableField = part, l.layout, l.mutable
		p.Mutable = p.Mutable || l.mutable && part.Kind != typedtree.Any
	}
}
