package cmi

import (
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// The tags of Typedtree.expression_desc up to 5.3.
const (
	texpIdent = iota
	texpConstant
	texpLet
	texpFunction
	texpApply
	texpMatch
	texpTry
	texpTuple
	texpConstruct
	texpVariant
	texpRecord
	texpField
	texpSetField
	texpArray
	texpIf
	texpSequence
	texpWhile
	texpFor
	texpSend
	texpNew
	texpInstvar
	texpSetInstvar
	texpOverride
	texpLetModule
	texpLetException
	texpAssert
	texpLazy
	texpObject
	texpPack
	texpLetop
	texpExtensionConstructor
	texpOpen
	texpAtomicLoc // 5.4 has it before texpField
)

// expressionTag returns the tag of an expression's description, as one of the constants above.
func (f format) expressionTag(expr marshal.Value) int {
	switch tag := expr.Field(nodeDesc).Tag(); {
	case f < ocaml54 || tag < texpField:
		return tag
	case tag == texpField:
		return texpAtomicLoc
	default:
		return tag - 1
	}
}

// expr reads a Typedtree.expression. It never returns nil.
func (r *treeReader) expr(v marshal.Value) *typedtree.Expr {
	e := r.node(typedtree.Other, r.span(v.Field(nodeLoc)))
	if !r.descend() {
		return e
	}
	defer r.ascend()
	typ, desc := r.typeOf(v.Field(nodeType)), v.Field(nodeDesc)
	switch tag := r.format.expressionTag(v); tag {
	case texpIdent:
		e = r.value(desc.Field(0), desc.Field(2), e.Span)
	case texpConstant:
		constant(e, desc.Field(0))
	case texpLet:
		r.let(e, desc, r.span(desc.Field(2).Field(nodeLoc)))
		e.Args = r.exprs(desc.Field(2))
	case texpFunction:
		e.Kind, e.Func = typedtree.Function, r.function(v)
	case texpApply:
		e.Kind, e.Args = typedtree.Apply, append(r.exprs(desc.Field(0)), r.arguments(desc.Field(1))...)
	case texpMatch, texpTry:
		r.match(e, desc, tag == texpTry)
	case texpTuple, texpConstruct, texpVariant, texpRecord, texpArray:
		e = r.block(e, tag, desc)
	case texpField:
		e.Kind, e.Args = typedtree.Field, r.exprs(desc.Field(0))
		r.label(desc.Field(2)).describe(e)
	case texpSetField:
		e.Kind, e.Args = typedtree.SetField, r.exprs(desc.Field(0), desc.Field(3))
		r.label(desc.Field(2)).describe(e)
	case texpIf:
		e.Kind, e.Args = typedtree.If, r.exprs(desc.Field(0), desc.Field(1), desc.Field(2).Field(0))
	case texpSequence:
		e.Kind, e.Args = typedtree.Sequence, r.exprs(desc.Field(0), desc.Field(1))
	case texpWhile:
		e.Kind, e.Args = typedtree.While, r.exprs(desc.Field(0), desc.Field(1))
	case texpFor:
		e.Var = r.bind(desc.Field(0), r.span(desc.Field(1).Field(1)), r.span(desc.Field(5).Field(nodeLoc)), r.builtinType("int"))
		e.Kind, e.Args, e.Int = typedtree.For, r.exprs(desc.Field(2), desc.Field(3), desc.Field(5)), int64(1-2*desc.Field(4).Int())
	case texpLazy:
		e.Kind, e.Args = typedtree.Lazy, []*typedtree.Expr{r.suspension(desc.Field(0))}
	case texpLetop:
		r.letop(e, desc)
	case texpAssert, texpAtomicLoc:
		e.Args = r.exprs(desc.Field(0))
	case texpExtensionConstructor:
		e = r.reference(desc.Field(1), e.Span)
	case texpLetModule, texpLetException, texpOpen:
		r.localDefinition(e, tag, desc)
	case texpPack:
		e.Args = []*typedtree.Expr{r.module(desc.Field(0), r.owner, placement{})}
	default:
		r.objectExpr(e, tag, desc)
	}
	e.Type = typ
	return e
}

// exprs reads those of the values that exist.
func (r *treeReader) exprs(values ...marshal.Value) (all []*typedtree.Expr) {
	for _, v := range values {
		if v.Valid() {
			all = append(all, r.expr(v))
		}
	}
	return all
}

// value reads the use of a name, given its path and its Types.value_description.
func (r *treeReader) value(path, description marshal.Value, span typedtree.Span) *typedtree.Expr {
	const valPrim = 0
	e := r.reference(path, span)
	if kind := description.Field(1); kind.Tag() == valPrim {
		primitive := kind.Field(0)
		e.Kind, e.Var, e.Text, e.Int = typedtree.Primitive, nil, primitive.Field(0).Text(), int64(primitive.Field(1).Int())
		const argumentReprs, resultRepr = 4, 5
		for _, how := range append(slices.Collect(primitive.Field(argumentReprs).List()), primitive.Field(resultRepr)) {
			passing := typedtree.UnboxedInteger // the only case with an argument
			if how.IsInt() {
				passing = typedtree.Passing(how.Int())
			}
			e.Passing = append(e.Passing, passing)
		}
	}
	return e
}

// constant reads an Asttypes.constant.
func constant(e *typedtree.Expr, c marshal.Value) {
	const constChar = 1
	if c.Tag() <= constChar {
		e.Kind, e.Int = typedtree.Integer, int64(c.Field(0).Int())
		return
	}
	e.Kind, e.Text = typedtree.Constant, c.Field(0).Text()
}

// arguments reads those of an application. One that is given is Some e, or Arg e from 5.4.
func (r *treeReader) arguments(list marshal.Value) (args []*typedtree.Expr) {
	for pair := range list.List() {
		var arg *typedtree.Expr
		if given := pair.Field(1); given.Tag() == 0 {
			arg = r.expr(given.Field(0))
		}
		args = append(args, arg)
	}
	return args
}

// let reads a rec_flag and a list of bindings, which are the first fields of desc.
func (r *treeReader) let(e *typedtree.Expr, desc marshal.Value, scope typedtree.Span) {
	e.Kind, e.Recursive = typedtree.Let, desc.Field(0).Int() == 1
	if e.Recursive {
		scope.Line, scope.Column, scope.Start = e.Span.Line, e.Span.Column, e.Span.Start
	}
	var patterns []*typedtree.Pattern
	for binding := range desc.Field(1).List() {
		patterns = append(patterns, r.pattern(binding.Field(0), scope))
	}
	var group []*typedtree.Func
	for binding := range desc.Field(1).List() {
		value := r.expr(binding.Field(1))
		e.Bindings = append(e.Bindings, define(patterns[len(e.Bindings)], value))
		if value.Kind == typedtree.Function {
			readAttributes(value.Func, last(binding, 1))
			group = append(group, value.Func)
		}
	}
	// Before 5.2, functions share a closure only if nothing else is defined with them.
	if e.Recursive && (len(group) == len(e.Bindings) || r.format >= ocaml52) {
		for _, fn := range group {
			fn.Group = group
		}
	}
}

func (r *treeReader) match(e *typedtree.Expr, desc marshal.Value, isTry bool) {
	e.Kind, e.Args, e.Cases = typedtree.Match, r.exprs(desc.Field(0)), r.cases(desc.Field(1), isTry)
	if isTry {
		e.Kind = typedtree.Try
	}
	if r.format >= ocaml53 {
		e.Cases = append(e.Cases, r.cases(desc.Field(2), true)...) // of effects
	}
}

func (r *treeReader) cases(list marshal.Value, raised bool) (all []typedtree.Case) {
	for v := range list.List() {
		scope := r.span(v.Field(0).Field(nodeLoc))
		body := r.span(last(v, 0).Field(nodeLoc))
		scope.EndLine, scope.End = body.EndLine, body.End
		c := typedtree.Case{Pattern: r.pattern(v.Field(0), scope), Raised: raised || r.isExceptionPattern(v.Field(0))}
		if k := v.Field(1).Field(0); r.format >= ocaml53 && k.Valid() {
			c.Continuation = r.bind(k, c.Pattern.Span, scope, typedtree.NoType)
		}
		if guard := last(v, 1).Field(0); guard.Valid() {
			c.Guard = r.expr(guard)
		}
		c.Body = r.expr(last(v, 0))
		all = append(all, c)
	}
	return all
}

// block reads an expression that builds a value. The result may be another than e.
func (r *treeReader) block(e *typedtree.Expr, tag int, desc marshal.Value) *typedtree.Expr {
	e.Kind = typedtree.Block
	switch tag {
	case texpTuple:
		e.Layout, e.Args = typedtree.Tuple, r.exprs(mapList(desc.Field(0), r.unlabelled)...)
	case texpArray:
		e.Layout, e.Mutable, e.Args = typedtree.Array, true, mapList(last(desc, 0), r.expr)
	case texpVariant:
		e.Name = "`" + desc.Field(0).Text()
		hash := r.node(typedtree.Integer, e.Span)
		hash.Name, hash.Int = e.Name, types.Hash(desc.Field(0).Text())
		if !desc.Field(1).IsBlock() {
			return hash
		}
		e.Args = []*typedtree.Expr{hash, r.expr(desc.Field(1).Field(0))}
	case texpRecord:
		r.record(e, desc)
	case texpConstruct:
		return r.construct(e, desc)
	}
	return e
}

// unlabelled returns a component of a tuple, which from 5.4 comes after its label.
func (f *frame) unlabelled(component marshal.Value) marshal.Value {
	if f.format >= ocaml54 {
		return component.Field(1)
	}
	return component
}

func (r *treeReader) record(e *typedtree.Expr, desc marshal.Value) {
	const overridden = 1
	if base := desc.Field(2).Field(0); base.Valid() {
		e.Base = r.expr(base)
	}
	fields := desc.Field(0)
	for i := range fields.Size() {
		l, definition := r.label(fields.Field(i).Field(0)), fields.Field(i).Field(1)
		e.Layout, e.Mutable = l.layout, e.Mutable || l.mutable
		var value *typedtree.Expr
		if definition.Tag() == overridden {
			value = r.expr(definition.Field(1))
		}
		e.Args = append(e.Args, value)
	}
}

func (r *treeReader) construct(e *typedtree.Expr, desc marshal.Value) *typedtree.Expr {
	c := r.constructorOf(desc.Field(1), e.Span)
	e.Args = mapList(desc.Field(2), r.expr)
	if c.inlineRecord && len(e.Args) == 1 {
		record := e.Args[0]
		if record.Kind != typedtree.Block {
			return record // a variable that names the whole block
		}
		e = record
	}
	e.Name, e.Int = c.name, int64(c.tag)
	switch {
	case c.extension != nil && len(e.Args) == 0:
		return c.extension
	case c.extension != nil:
		e.Args = append([]*typedtree.Expr{c.extension}, e.Args...)
	case c.unboxed:
		e.Layout = typedtree.Unboxed
	case len(e.Args) == 0:
		e.Kind = typedtree.Integer
	}
	return e
}

// A constructorInfo is what a Types.constructor_description says.
type constructorInfo struct {
	name         string
	tag          int
	unboxed      bool
	inlineRecord bool
	only         bool // its type has no other
	extension    *typedtree.Expr
}

func (r *treeReader) constructorOf(description marshal.Value, span typedtree.Span) constructorInfo {
	const cstrTag, cstrConsts, cstrNonconsts, cstrExtension = 5, 6, 7, 2
	tag, inlined := description.Field(cstrTag), last(description, 0)
	if r.format >= ocaml411 {
		inlined = last(description, 1) // before cstr_uid
	}
	c := constructorInfo{name: description.Field(0).Text(), tag: tag.Field(0).Int(), unboxed: tag.IsInt(), inlineRecord: inlined.IsBlock()}
	c.only = description.Field(cstrConsts).Int()+description.Field(cstrNonconsts).Int() == 1
	if tag.Tag() == cstrExtension {
		c.extension = r.reference(tag.Field(0), span)
	}
	return c
}

// A labelInfo is what a Types.label_description says.
type labelInfo struct {
	name    string
	index   int // in the block
	layout  typedtree.Layout
	mutable bool
}

func (r *treeReader) label(description marshal.Value) labelInfo {
	const lblMutable, recordFloat, recordUnboxed, recordExtension = 3, 1, 0, 2
	lblPos := 4
	if r.format >= ocaml54 {
		lblPos++ // lbl_atomic
	}
	l := labelInfo{name: description.Field(0).Text(), index: description.Field(lblPos).Int(), mutable: description.Field(lblMutable).Int() == 1}
	switch how := description.Field(lblPos + 2); {
	case how.Int() == recordFloat:
		l.layout = typedtree.Flat
	case how.Tag() == recordUnboxed:
		l.layout = typedtree.Unboxed
	case how.Tag() == recordExtension:
		l.index++
	}
	return l
}

func (l labelInfo) describe(e *typedtree.Expr) {
	e.Name, e.Int, e.Layout, e.Mutable = l.name, int64(l.index), l.layout, l.mutable
}

// letop reads "let* p = a and* q = b in body" as "( let* ) (( and* ) a b) (fun (p, q) -> body)".
func (r *treeReader) letop(e *typedtree.Expr, desc marshal.Value) {
	const bopPath, bopName, bopValue, bopType, bopExpr, bopLoc = 0, 1, 2, 3, 4, 5
	operator := func(op marshal.Value) *typedtree.Expr {
		function := r.value(op.Field(bopPath), op.Field(bopValue), r.span(op.Field(bopName).Field(1)))
		function.Type = r.typeOf(op.Field(bopType))
		return function
	}
	bound := r.expr(desc.Field(0).Field(bopExpr))
	for and := range desc.Field(1).List() {
		bound = r.node(typedtree.Apply, r.span(and.Field(bopLoc)), operator(and), bound, r.expr(and.Field(bopExpr)))
	}
	body := r.node(typedtree.Function, r.span(last(desc.Field(3), 0).Field(nodeLoc)))
	body.Func = r.continuation(desc.Field(2), desc.Field(3), body.Span)
	body.Type = body.Func.Type
	e.Kind, e.Args = typedtree.Apply, []*typedtree.Expr{operator(desc.Field(0)), bound, body}
}
