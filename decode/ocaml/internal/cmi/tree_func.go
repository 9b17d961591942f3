package cmi

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

const nodeAttributes = 5

// function reads a Texp_function.
func (r *treeReader) function(v marshal.Value) *typedtree.Func {
	fn := &typedtree.Func{Span: r.span(v.Field(nodeLoc))}
	readAttributes(fn, v.Field(nodeAttributes))
	r.within(fn, func() *typedtree.Expr {
		if r.format >= ocaml52 {
			return r.parameters(v.Field(nodeDesc))
		}
		return r.curried(v)
	})
	fn.Tupled = isTupled(fn)
	return fn
}

// parameters reads those of a function from 5.2, and returns its body.
func (r *treeReader) parameters(desc marshal.Value) *typedtree.Expr {
	const fpLabel, fpParam, fpKind, withDefault, bodyCases = 0, 1, 3, 1, 1
	for raw := range desc.Field(0).List() {
		kind := raw.Field(fpKind)
		p := r.addParam(raw.Field(fpLabel), raw.Field(fpParam), r.pattern(kind.Field(0), r.fn.Span))
		if kind.Tag() == withDefault {
			inner, option := p.Type, r.lib.env.Builtin("option")
			p.Type = func() *types.Type { return option.Apply(inner()) }
			p.Default = r.expr(kind.Field(1))
		}
	}
	body := desc.Field(1)
	if body.Tag() == bodyCases {
		const cases, param, loc = 0, 2, 3
		return r.lastParam(marshal.Value{}, body.Field(param), body.Field(cases), r.span(body.Field(loc)))
	}
	// A method's function of the object is merged with that of its parameters.
	inner := body.Field(0)
	if len(r.fn.Params) == 1 && r.format.expressionTag(inner) == texpFunction && r.fn.Params[0].Pattern.Var.IsSelf() && r.descend() {
		defer r.ascend()
		return r.parameters(inner.Field(nodeDesc))
	}
	return r.expr(inner)
}

// curried reads the parameters of a function before 5.2, where each has a Texp_function
// of its own, for as long as the compiler merges them. It returns the body.
func (r *treeReader) curried(v marshal.Value) *typedtree.Expr {
	const argLabel, param, cases, partial, total = 0, 1, 2, 3, 1
	if !r.descend() {
		return r.expr(v)
	}
	defer r.ascend()
	desc := v.Field(nodeDesc)
	only := desc.Field(cases).Field(0)
	if desc.Field(cases).Field(1).IsBlock() || last(only, 1).IsBlock() {
		return r.lastParam(desc.Field(argLabel), desc.Field(param), desc.Field(cases), r.span(v.Field(nodeLoc)))
	}
	p, body := r.addParam(desc.Field(argLabel), desc.Field(param), r.pattern(only.Field(0), r.fn.Span)), last(only, 0)
	merges := desc.Field(partial).Int() == total && !reads(p.Pattern)
	if r.format >= ocaml413 && !p.Pattern.Trivial && !hasAttribute(body, "#modulepat") {
		merges = merges && !r.fn.HasDefaults()
	}
	if hasAttribute(body, "#default") { // "let x = match *opt* with Some x -> x | None -> default in"
		binding := body.Field(nodeDesc).Field(1).Field(0)
		none := binding.Field(1).Field(nodeDesc).Field(1).Field(1).Field(0)
		p.Pattern, p.Default = r.pattern(binding.Field(0), r.fn.Span), r.expr(last(none, 0))
		r.fn.Vars = slices.DeleteFunc(r.fn.Vars, func(v *typedtree.Var) bool { return v.Name == "*opt*" })
		body = body.Field(nodeDesc).Field(2)
	}
	rest := func(v marshal.Value) *typedtree.Expr {
		if merges && r.format.expressionTag(v) == texpFunction {
			return r.curried(v)
		}
		return r.expr(v)
	}
	if !hasAttribute(body, "#modulepat") {
		return rest(body)
	}
	unpack := r.node(typedtree.Let, r.span(body.Field(nodeLoc)))
	r.letModule(unpack, body.Field(nodeDesc), rest)
	return unpack
}

// addParam gives the current function another parameter. The result is valid until the next.
func (r *treeReader) addParam(label, id marshal.Value, pattern *typedtree.Pattern) *typedtree.Param {
	r.fn.Params = append(r.fn.Params, typedtree.Param{Label: argumentLabel(label), Type: pattern.Type, Pattern: pattern, Stamp: identOf(id).stamp})
	return &r.fn.Params[len(r.fn.Params)-1]
}

// lastParam reads the parameter that "function" matches, and returns the match.
func (r *treeReader) lastParam(label, id, cases marshal.Value, span typedtree.Span) *typedtree.Expr {
	first := cases.Field(0)
	param := r.bind(id, span, span, r.typeOf(first.Field(0).Field(nodeType)))
	r.addParam(label, id, named(param))
	match := r.node(typedtree.Match, span, r.use(param, span))
	match.Implicit, match.Cases, match.Type = true, r.cases(cases, false), r.typeOf(last(first, 0).Field(nodeType))
	return match
}

// continuation reads the function that a binding operator is given.
func (r *treeReader) continuation(id, only marshal.Value, span typedtree.Span) *typedtree.Func {
	fn := r.within(&typedtree.Func{Span: span}, func() *typedtree.Expr {
		p := r.addParam(marshal.Value{}, id, r.pattern(only.Field(0), span))
		body := last(only, 0)
		if r.format < ocaml52 && r.format.expressionTag(body) == texpFunction && !reads(p.Pattern) {
			return r.curried(body)
		}
		return r.expr(body)
	})
	fn.Tupled = isTupled(fn)
	return fn
}

// suspension reads the argument of "lazy".
func (r *treeReader) suspension(v marshal.Value) *typedtree.Expr {
	tag := r.format.expressionTag(v)
	isConstantConstructor := tag == texpConstruct && !v.Field(nodeDesc).Field(2).IsBlock()
	if tag == texpIdent || tag == texpConstant || tag == texpFunction || isConstantConstructor {
		return r.expr(v)
	}
	e := r.node(typedtree.Function, r.span(v.Field(nodeLoc)))
	unit := r.builtinType("unit")
	thunk := &typedtree.Func{Kind: typedtree.Thunk, Span: e.Span, Params: []typedtree.Param{{Type: unit, Pattern: anything(e.Span, unit)}}}
	e.Func = r.within(thunk, func() *typedtree.Expr { return r.expr(v) })
	e.Type = thunk.Type
	return e
}

// reads reports whether matching a pattern reads what may change, so that it cannot wait
// for later arguments.
func reads(p *typedtree.Pattern) bool {
	return p != nil && (p.Mutable || p.Kind == typedtree.Forced || slices.ContainsFunc(p.Args, reads))
}

// isTupled reports whether the only parameter is a tuple that no case names as a whole.
func isTupled(fn *typedtree.Func) bool {
	if len(fn.Params) != 1 || fn.Params[0].Default != nil {
		return false
	}
	isOther := func(c typedtree.Case) bool {
		return c.Pattern.Kind != typedtree.Any && c.Pattern.Layout != typedtree.Tuple
	}
	return fn.Cases()[0].Pattern.Layout == typedtree.Tuple && !slices.ContainsFunc(fn.Cases(), isOther)
}

func hasAttribute(expr marshal.Value, name string) bool {
	return expr.Field(nodeAttributes).Field(0).Field(0).Field(0).Text() == name
}

// readAttributes notes those in a list that change how a function is compiled.
func readAttributes(fn *typedtree.Func, attributes marshal.Value) {
	for attribute := range attributes.List() {
		// The payload's only word is the first field all the way down.
		word := attribute.Field(1)
		for n := 0; word.IsBlock() && n < 10; n++ {
			word = word.Field(0)
		}
		name, never := strings.TrimPrefix(attribute.Field(0).Field(0).Text(), "ocaml."), word.Text() == "never"
		fn.KeepsClosure = fn.KeepsClosure || name == "inline" && !never || name == "local" && never
		fn.TailModCons = fn.TailModCons || name == "tail_mod_cons"
	}
}
