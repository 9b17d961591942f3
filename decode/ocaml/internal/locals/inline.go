package locals

import (
	"path"
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// Bounds on what is taken to be inlined.
const (
	maxInlineDepth = 4
	maxInlineSize  = 100
)

// expand evaluates a call that the code does not seem to make.
func (w *walker) expand(p *point, function *typedtree.Expr, args []*term) *term {
	sites := slices.DeleteFunc(w.call.at(p.expr), func(s site) bool { return len(s.positions) == w.call.depth+1 })
	p.isInlined = true
	fn := function.Definition()
	if function.Kind == typedtree.Global {
		fn = w.inlinedGlobal(function.Name)
	}
	switch {
	case fn == nil && len(sites) > 0 && (function.Name == "Stdlib.failwith" || function.Name == "Stdlib.invalid_arg"):
		return never
	case fn == nil:
		return w.escaping(p.expr, sites)
	case len(fn.Params) != len(args) || fn.Group != nil || w.call.nesting() > maxInlineDepth || w.call.spans[keyOf(p.expr)] != 1:
		return w.unknown()
	}
	// The compiler turns a local function into a jump if all its calls return to one place.
	if body := w.call.within(fn); len(body) > 0 && len(sites) == 0 {
		if function.Kind == typedtree.Local && uses(function.Var.In, function.Var) > 1 {
			return w.unknown()
		}
		return w.enter(newActivation(fn, p, w.call.depth, body), args)
	}
	if len(sites) == 0 && size(fn) > maxInlineSize {
		return w.unknown()
	}
	return w.enter(newActivation(fn, p, w.call.depth+1, sites), args)
}

// escaping returns the term of an inlined call whose source is not known. A word that one
// of its own calls returns, and that the code around it goes on to keep or use, is its result.
// That does not hold of a number, unless a let names it: the compiler may merge the sums on both sides.
func (w *walker) escaping(e *typedtree.Expr, sites []site) *term {
	t := w.unknown()
	if len(sites) == 0 || w.call.spans[keyOf(e)] != 1 || e.Bound.Whole() == nil && (formOf(e.Type) <= types.Float || formOf(e.Type) == types.Custom) {
		return t
	}
	var results []*flow.Value
	for _, s := range sites {
		if s.call.Result != nil && w.isUsedOutside(s, sites) {
			results = append(results, s.call.Result)
		}
	}
	if len(results) == 1 {
		t.equals(results[0])
	}
	return t
}

// isUsedOutside reports whether the result of an inlined call outlives the inlined code, whose sites are given.
func (w *walker) isUsedOutside(s site, inside []site) bool {
	for _, v := range w.Flow.Values {
		if r, ok := w.rowAt(v.PC); ok && v.Op != flow.Phi && slices.Contains(v.Args, s.call.Result) {
			if file := path.Base(r.File); file == path.Base(s.positions[0].File) && file != path.Base(s.positions[len(s.positions)-1].File) {
				return true
			}
		}
	}
	return slices.ContainsFunc(w.sites, func(later site) bool {
		isInside := slices.ContainsFunc(inside, func(s site) bool { return s.call == later.call })
		return !isInside && !later.call.SlowPath && w.Flow.Keeps(later.call, s.call.Result)
	})
}

func size(fn *typedtree.Func) (n int) {
	fn.Walk(func(*typedtree.Expr) { n++ })
	return n
}

// uses counts the places in fn, and in the functions within it, that name v.
func uses(fn *typedtree.Func, v *typedtree.Var) (n int) {
	for _, e := range fn.AllExprs() {
		if e.Kind == typedtree.Local && e.Var == v {
			n++
		}
	}
	return n
}

// enter walks the body of an activation, and returns its result.
func (w *walker) enter(a *activation, args []*term) *term {
	outerCall, outerScope := w.call, w.scope
	defer func() { w.call, w.scope = outerCall, outerScope }()
	w.call, w.scope = a, w.definitions[a.fn]
	w.matching = a.caller
	w.parameters(a.fn, args, false)
	return w.expr(a.fn.Body)
}

// shareBody walks a local function whose several calls all jump to one copy of it.
func (w *walker) shareBody(p *point) {
	fn := p.expr.Func
	if fn.Var == nil || fn.Var.Global || fn.Kind != typedtree.Ordinary {
		return
	}
	if body := w.call.within(fn); len(body) > 0 && uses(fn.Var.In, fn.Var) > 1 {
		from := w.refs
		w.branch(nil, func() *term {
			return w.enter(newActivation(fn, p, w.call.depth, body), w.operands(make([]*typedtree.Expr, len(fn.Params))))
		})
		w.refs = from
	}
}
