package cmi

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// objectExpr reads the expressions that concern objects.
func (r *treeReader) objectExpr(e *typedtree.Expr, tag int, desc marshal.Value) {
	switch tag {
	case texpSend:
		method := desc.Field(1)
		e.Kind, e.Args, e.Name = typedtree.Send, r.exprs(desc.Field(0)), method.Field(0).Text()
		if method.Tag() != 0 { // not Tmeth_name, so it is one of self
			e.Name, e.Implicit = identOf(method.Field(0)).name, true
		}
	case texpNew:
		e.Args = []*typedtree.Expr{r.reference(desc.Field(0), e.Span)}
	case texpInstvar, texpSetInstvar:
		e.Kind, e.Name, e.Args = typedtree.Instance, desc.Field(2).Field(0).Text(), r.exprs(desc.Field(3))
	case texpOverride:
		for field := range desc.Field(1).List() {
			set := r.node(typedtree.Instance, e.Span, r.expr(field.Field(2)))
			set.Name = field.Field(1).Field(0).Text()
			e.Args = append(e.Args, set)
		}
	case texpObject:
		e.Kind = typedtree.Function
		e.Func = r.within(&typedtree.Func{Kind: typedtree.Class, Span: e.Span}, func() *typedtree.Expr { return r.classFields(desc.Field(0), e.Span) })
	}
}

// classes binds those of one "class ... and ...".
func (r *treeReader) classes(e *typedtree.Expr, list marshal.Value, scope typedtree.Span) {
	const ciClass = 3
	e.Recursive = true
	var patterns []*typedtree.Pattern
	for pair := range list.List() {
		declaration := pair.Field(0)
		patterns = append(patterns, named(r.bind(declaration.Field(ciClass), r.span(last(declaration, 1)), scope, typedtree.NoType)))
	}
	for pair := range list.List() {
		p := patterns[len(e.Bindings)]
		value := r.node(typedtree.Function, p.Span)
		value.Func = r.within(&typedtree.Func{Kind: typedtree.Class, Span: p.Span}, func() *typedtree.Expr { return r.class(last(pair.Field(0), 4)) })
		e.Bindings = append(e.Bindings, define(p, value))
	}
}

// class reads a Typedtree.class_expr.
func (r *treeReader) class(v marshal.Value) *typedtree.Expr {
	const clIdent, clStructure, clFun, clApply, clLet, clConstraint, clOpen = 0, 1, 2, 3, 4, 5, 6
	e := r.node(typedtree.Other, r.span(v.Field(1)))
	if !r.descend() {
		return e
	}
	defer r.ascend()
	switch desc := v.Field(0); desc.Tag() {
	case clIdent:
		parent := r.reference(desc.Field(0), e.Span)
		r.fn.Parents = append(r.fn.Parents, parent)
		return parent
	case clStructure:
		return r.classFields(desc.Field(0), e.Span)
	case clFun:
		r.addParam(desc.Field(0), marshal.Value{}, r.pattern(desc.Field(1), e.Span))
		return r.class(desc.Field(3))
	case clApply:
		e.Args = append([]*typedtree.Expr{r.class(desc.Field(0))}, r.arguments(desc.Field(1))...)
	case clLet:
		r.let(e, desc, e.Span)
		e.Args = []*typedtree.Expr{r.class(desc.Field(3))}
	case clConstraint:
		return r.class(desc.Field(0))
	case clOpen:
		return r.class(desc.Field(1))
	}
	return e
}

// classFields reads a Typedtree.class_structure.
func (r *treeReader) classFields(structure marshal.Value, span typedtree.Span) *typedtree.Expr {
	const cfInherit, cfVal, cfMethod, cfInitializer, concrete = 0, 1, 2, 4, 1
	all := r.node(typedtree.Sequence, span)
	all.Type = r.typeOf(structure.Field(0).Field(nodeType)) // of self
	method := func(name string, v marshal.Value) {
		e := r.expr(v)
		if e.Kind == typedtree.Function {
			e.Func.Kind, e.Func.Name = typedtree.Method, name
		}
		all.Args = append(all.Args, e)
	}
	for field := range structure.Field(1).List() {
		desc := field.Field(0)
		name := desc.Field(0).Field(0).Text()
		switch tag := desc.Tag(); {
		case tag == cfInherit:
			all.Args = append(all.Args, r.class(desc.Field(1)))
		case tag == cfVal && desc.Field(3).Tag() == concrete:
			set := r.node(typedtree.Instance, r.span(field.Field(1)), r.expr(desc.Field(3).Field(1)))
			set.Name = name
			all.Args = append(all.Args, set)
		case tag == cfMethod && desc.Field(2).Tag() == concrete:
			method(name, desc.Field(2).Field(1))
		case tag == cfInitializer:
			method("initializer", desc.Field(0))
		}
	}
	return all
}
