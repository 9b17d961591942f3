package cmi

import (
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// The fields of Typedtree.module_expr.
const (
	modLoc  = 1
	modType = 2
)

// A placement says what becomes of the names that a structure defines.
type placement struct {
	stored bool // native code keeps them in the unit's block
	// coerced says that a signature keeps only the given slots.
	coerced bool
	slots   []int
}

// through returns the placement of a structure that gets to p through a module_coercion.
func (p placement) through(coercion marshal.Value) placement {
	if coercion.Tag() != coerceStructure {
		return p
	}
	inner := placement{stored: p.stored, coerced: true}
	for i, pair := range slices.Collect(coercion.Field(0).List()) {
		if !p.coerced || slices.Contains(p.slots, i) {
			inner.slots = append(inner.slots, pair.Field(0).Int())
		}
	}
	return inner
}

// items reads a structure, whose frame is the current one. Unless its names are stored,
// its last expression uses those that it exports.
func (r *treeReader) items(structure marshal.Value, span typedtree.Span, to placement) *typedtree.Expr {
	all := r.node(typedtree.Sequence, span)
	for entry := range structure.Field(0).List() {
		e := r.node(typedtree.Let, r.span(entry.Field(1)))
		scope := span
		scope.Line, scope.Start = e.Span.EndLine, e.Span.End
		e = r.item(e, entry.Field(0), scope, to.stored)
		if e.Kind == typedtree.Let && len(e.Args) == 0 {
			for _, b := range e.Bindings {
				b.Pattern.Variables(func(v *typedtree.Var) { v.Global = to.stored })
			}
		}
		if e.Kind != typedtree.Let || len(e.Bindings) > 0 {
			all.Args = append(all.Args, e)
		}
	}
	if to.stored {
		return all
	}
	block := r.node(typedtree.Other, span)
	for _, it := range r.frame.items {
		if v := r.vars[it.ident]; v != nil && it.slot >= 0 && (!to.coerced || slices.Contains(to.slots, it.slot)) {
			block.Args = append(block.Args, r.use(v, typedtree.Span{}))
		}
	}
	all.Args = append(all.Args, block)
	return all
}

// item reads a structure_item_desc. Most are definitions, and become the bindings of e.
func (r *treeReader) item(e *typedtree.Expr, desc marshal.Value, scope typedtree.Span, stored bool) *typedtree.Expr {
	const tyextConstructors = 3
	switch arg := desc.Field(0); desc.Tag() {
	case strEval:
		return r.expr(arg)
	case strValue:
		r.let(e, desc, scope)
	case strTypeExtension:
		for constructor := range arg.Field(tyextConstructors).List() {
			r.extension(e, constructor, scope)
		}
	case strException:
		r.extension(e, arg.Field(0), scope)
	case strModule:
		r.moduleBindings(e, []marshal.Value{arg}, scope, stored && isStored(strModule, last(arg, 2), r.format))
	case strRecModule:
		e.Recursive = true
		r.moduleBindings(e, slices.Collect(arg.List()), scope, false)
	case strOpen, strInclude:
		r.splice(e, arg, scope, stored && isStored(desc.Tag(), arg.Field(0), r.format))
	case strClass:
		r.classes(e, arg, scope)
	}
	return e
}

// isStored reports whether Translmod.transl_store_structure goes into a part of a
// structure, and keeps the names that it defines in the unit's block.
func isStored(tag int, expr marshal.Value, f format) bool {
	desc := expr.Field(0)
	if !isConstraint(desc) {
		return desc.Tag() == modStructure && (tag != strInclude || f >= ocaml51)
	}
	coerced := desc.Field(3).Tag() == coerceStructure || tag == strInclude && f >= ocaml51
	return unconstrained(expr).Tag() == modStructure && coerced && tag != strOpen
}

// extension binds a Typedtree.extension_constructor.
func (r *treeReader) extension(e *typedtree.Expr, constructor marshal.Value, scope typedtree.Span) {
	const extKind, extLoc, rebind = 3, 4, 1
	v := r.bind(constructor.Field(0), r.span(constructor.Field(extLoc)), scope, r.builtinType("extension_constructor"))
	var value *typedtree.Expr
	if kind := constructor.Field(extKind); kind.Tag() == rebind {
		value = r.reference(kind.Field(0), v.Span)
	}
	e.Bindings = append(e.Bindings, define(named(v), value))
}

// bindModule returns the pattern that binds a module, which may have no name.
func (r *treeReader) bindModule(id marshal.Value, span, scope typedtree.Span) *typedtree.Pattern {
	f := r.frame
	id = optional(id)
	if !id.IsBlock() {
		return anything(span, typedtree.NoType)
	}
	return named(r.bind(id, span, scope, r.deferred(func() *types.Type {
		if it := f.lookup(identOf(id), moduleItem); it != nil {
			return it.valueType()
		}
		return nil
	})))
}

// isAlias notes a module that is only another name, and so has no value.
func (r *treeReader) isAlias(id, presence, expr marshal.Value) bool {
	const absent = 1
	if presence.Int() != absent {
		return false
	}
	r.aliases[optionalIdent(id)] = unconstrained(expr).Field(0)
	return true
}

func (r *treeReader) moduleBindings(e *typedtree.Expr, bindings []marshal.Value, scope typedtree.Span, stored bool) {
	bindings = slices.DeleteFunc(bindings, func(b marshal.Value) bool { return r.isAlias(b.Field(0), last(b, 3), last(b, 2)) })
	var patterns []*typedtree.Pattern
	for _, b := range bindings {
		patterns = append(patterns, r.bindModule(b.Field(0), r.span(last(b, 0)), scope))
	}
	for i, b := range bindings {
		owner := r.owner.inner(optionalIdent(b.Field(0)).name)
		e.Bindings = append(e.Bindings, define(patterns[i], r.module(last(b, 2), owner, placement{stored: stored})))
	}
}

// splice binds the names that an "open" or an "include" takes from a module.
func (r *treeReader) splice(e *typedtree.Expr, declaration marshal.Value, scope typedtree.Span, stored bool) {
	value := r.module(declaration.Field(0), r.owner, placement{stored: stored})
	if declaration.Field(1).IsBlock() || value.Kind != typedtree.Local && value.Kind != typedtree.Global {
		e.Bindings = append(e.Bindings, define(anything(value.Span, typedtree.NoType), value))
	}
	for raw := range declaration.Field(1).List() {
		switch id := raw.Field(0); {
		case !takesSlot(raw):
		case itemKind(raw.Tag()) == moduleItem:
			e.Bindings = append(e.Bindings, define(r.bindModule(id, e.Span, scope), nil))
		case itemKind(raw.Tag()) == valueItem:
			e.Bindings = append(e.Bindings, define(named(r.bind(id, e.Span, scope, r.typeOf(raw.Field(1).Field(0)))), nil))
		default:
			e.Bindings = append(e.Bindings, define(named(r.bind(id, e.Span, scope, typedtree.NoType)), nil))
		}
	}
}

// module reads a Typedtree.module_expr. The types that it declares are named after owner.
func (r *treeReader) module(expr marshal.Value, owner *module, to placement) *typedtree.Expr {
	e := r.node(typedtree.Other, r.span(expr.Field(modLoc)))
	if !r.descend() {
		return e
	}
	defer r.ascend()
	outer := r.frame
	defer func() { r.frame = outer }()
	switch desc := expr.Field(0); {
	case desc.Tag() == modIdent:
		return r.reference(desc.Field(0), e.Span)
	case desc.Tag() == modStructure:
		r.frame = outer.structure(desc.Field(0), owner)
		return r.items(desc.Field(0), e.Span, to)
	case desc.Tag() == modFunctor:
		e.Kind = typedtree.Function
		e.Func = r.within(&typedtree.Func{Kind: typedtree.Functor, Span: e.Span}, func() *typedtree.Expr { return r.functor(expr, owner) })
	case desc.Tag() == modApply:
		e.Kind, e.Args = typedtree.Apply, []*typedtree.Expr{r.module(desc.Field(0), owner, placement{}), r.module(desc.Field(1), owner, placement{})}
	case isApplyUnit(desc):
		e.Kind, e.Args = typedtree.Apply, []*typedtree.Expr{r.module(desc.Field(0), owner, placement{}), r.node(typedtree.Integer, e.Span)}
	case isConstraint(desc):
		inner := r.module(desc.Field(0), owner, to.through(desc.Field(3)))
		if !desc.Field(3).IsBlock() { // no coercion, so it is the same block
			return inner
		}
		e.Args = []*typedtree.Expr{inner}
	default:
		return r.expr(desc.Field(0)) // Tmod_unpack
	}
	return e
}

// functor reads the parameters of a functor, and returns its body. Their abstract types
// become variables, and implicit parameters of every type that the body declares.
func (r *treeReader) functor(expr marshal.Value, owner *module) *typedtree.Expr {
	const mtyType = 1
	result := r.lib.emptyModule(owner.name)
	result.implicit = slices.Clip(owner.implicit)
	for ; expr.Field(0).Tag() == modFunctor && len(r.fn.Params) < maxArity; expr = last(expr.Field(0), 0) {
		desc := expr.Field(0)
		id, signature := desc.Field(0).Field(0), desc.Field(0).Field(2).Field(mtyType)
		if desc.Size() > 2 { // before 4.10
			id, signature = desc.Field(0), desc.Field(2).Field(0).Field(mtyType)
		}
		param, variables := r.parameterModule(optionalIdent(id).name, signature)
		result.implicit = append(result.implicit, variables...)
		r.frame = r.with(optionalIdent(id), param)
		r.owner = result
		pattern := r.bindModule(id, r.fn.Span, r.fn.Span)
		r.fn.Params = append(r.fn.Params, typedtree.Param{Type: pattern.Type, Pattern: pattern})
	}
	return r.module(expr, result, placement{})
}

// parameterModule returns a module that is known only by its type. Those of its abstract
// types that have no parameters are the variables returned.
func (f *frame) parameterModule(name string, moduleType marshal.Value) (m *module, variables []*types.Type) {
	return f.unknownModule(name, func(m *module) body { return f.bodyOf(moduleType, m) })
}

// unpack declares the variable of a pattern if it is a module, given the type of the package. Before 5.1
// a "let module" does that. No other name has its stamp, so it needs no frame of its own.
func (r *treeReader) unpack(v *typedtree.Var, packageType marshal.Value) {
	if !v.Scoped {
		return
	}
	id := ident{name: v.Name, stamp: v.Stamp}
	t := r.convert(packageType)
	if r.lib.packages[t.Decl] == nil {
		return
	}
	m, _ := r.unknownModule(id.name, r.lib.packages[t.Decl].asBody)
	m.constrain(t)
	r.byIdent[id] = &item{ident: id, kind: moduleItem, frame: r.frame, slot: -1, module: m}
}

// unknownModule is parameterModule, given what makes the body of a module of that type.
func (f *frame) unknownModule(name string, load func(*module) body) (m *module, variables []*types.Type) {
	const deepest = 3
	given := map[string]*types.Type{}
	var collect func(body *frame, prefix string, depth int)
	collect = func(body *frame, prefix string, depth int) {
		if body == nil || depth > deepest {
			return
		}
		for _, it := range body.items {
			switch {
			case it.kind == typeItem && it.isAbstractConstant():
				given[prefix+it.name] = &types.Type{Name: name + "." + prefix + it.name}
				variables = append(variables, given[prefix+it.name])
			case it.kind == moduleItem && it.slot >= 0:
				collect(it.asModule().contents(), prefix+it.name+".", depth+1)
			}
		}
	}
	collect(load(f.lib.emptyModule(name)).frame, "", 1)
	m = &module{lib: f.lib, name: name, given: given, implicit: slices.Concat(f.owner.implicit, variables), parameter: true}
	m.load = func() body { return load(m) }
	return m, variables
}

// isAbstractConstant reports whether a type item is just "type t".
func (it *item) isAbstractConstant() bool {
	declaration := it.raw.Field(1)
	kind := declaration.Field(typeKind)
	abstract := kind.IsInt() && kind.Int() == 0
	if it.frame.format >= ocaml52 {
		abstract = kind.Tag() == 0
	}
	return abstract && declaration.Field(typeArity).Int() == 0 && !declaration.Field(typeManifest).IsBlock()
}

// localDefinition reads "let module", "let exception" or "let open".
func (r *treeReader) localDefinition(e *typedtree.Expr, tag int, desc marshal.Value) {
	if tag == texpLetModule {
		r.letModule(e, desc, r.expr)
		return
	}
	outer, scope := r.frame, r.span(desc.Field(1).Field(nodeLoc))
	if tag == texpLetException {
		r.extension(e, desc.Field(0), scope)
	} else {
		r.frame = outer.instantiate(desc.Field(0).Field(1), r.owner)
		r.splice(e, desc.Field(0), scope, false)
	}
	e.Kind, e.Args = typedtree.Let, r.exprs(desc.Field(1))
	r.frame = outer
}

func (r *treeReader) letModule(e *typedtree.Expr, desc marshal.Value, readBody func(marshal.Value) *typedtree.Expr) {
	const presence, expr, rest = 2, 3, 4
	outer, id, source := r.frame, optionalIdent(desc.Field(0)), desc.Field(expr)
	m := r.owner.inner(id.name)
	isAlias := r.isAlias(desc.Field(0), desc.Field(presence), source)
	var value *typedtree.Expr
	switch {
	case isAlias:
		m = outer.moduleAt(r.aliases[id])
	case isUnpack(source.Field(0)):
		m, _ = outer.parameterModule(id.name, source.Field(modType))
		m.constrain(r.convert(source.Field(0).Field(0).Field(nodeType)))
	default:
		m.load = func() body { return outer.bodyOf(source.Field(modType), m) }
		m.reveal = func() *module { return outer.evaluate(source, m) }
	}
	if !isAlias {
		value = r.module(source, r.owner.inner(id.name), placement{})
	}
	r.frame = outer.with(id, m)
	if !isAlias {
		e.Bindings = append(e.Bindings, define(r.bindModule(desc.Field(0), e.Span, r.span(desc.Field(rest).Field(nodeLoc))), value))
	}
	e.Kind, e.Args = typedtree.Let, []*typedtree.Expr{readBody(desc.Field(rest))}
	e.Type, r.frame = e.Args[0].Type, outer
}
