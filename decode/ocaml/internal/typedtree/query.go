package typedtree

import (
	"cmp"
	"slices"
)

// Primitive returns the one that e applies to exactly its arguments, such as "%identity", or "".
func (e *Expr) Primitive() string {
	if !e.callsPrimitive() || int(e.Args[0].Int) != len(e.Args)-1 || slices.Contains(e.Args, nil) {
		return ""
	}
	return e.Args[0].Text
}

// IsCast reports whether e is the same word as its only argument.
func (e *Expr) IsCast() bool {
	return e.calls("%identity", "%opaque", "%bytes_to_string", "%bytes_of_string") && len(e.Args) == 2
}

// Callee is [Expr.Call] once the compiler has seen through |> and @@.
func (e *Expr) Callee() (function *Expr, args []*Expr) {
	function, args = e.Call()
	if function.Kind != Primitive || len(args) != 2 || slices.Contains(args, nil) {
		return function, args
	}
	switch function.Text {
	case "%revapply":
		return (&Expr{Kind: Apply, Args: []*Expr{args[1], args[0]}}).Callee()
	case "%apply":
		return (&Expr{Kind: Apply, Args: args}).Callee()
	}
	return function, args
}

// IsVariable reports whether e is the whole of e.Var, and not a member of that module.
func (e *Expr) IsVariable() bool { return e.Kind == Local && e.Name == "" }

// LocalFunction returns the function, functor or class that e is the name of, or nil.
func (e *Expr) LocalFunction() *Func {
	if !e.IsVariable() || e.Var.Value == nil {
		return nil
	}
	return e.Var.Value.Func
}

// Definition returns the ordinary function that e is or names, or nil.
func (e *Expr) Definition() *Func {
	if f := cmp.Or(e.Func, e.LocalFunction()); f != nil && f.Kind == Ordinary {
		return f
	}
	return nil
}

// Yields reports whether e, which may be nil, has the value of inner whenever inner is evaluated for it.
func (e *Expr) Yields(inner *Expr) bool {
	const maxNesting = 64
	// A name for inner says so only outside any branch: inner is evaluated whichever is taken.
	for n := 0; n < maxNesting && e != nil && e != inner; n++ {
		switch {
		case e.IsVariable():
			e = e.Var.Value
		case (e.Kind == Let || e.Kind == Sequence) && len(e.Args) > 0:
			e = e.Args[len(e.Args)-1]
		default:
			return e.endsWith(inner)
		}
	}
	return e.endsWith(inner)
}

// endsWith reports whether inner is the last thing that e evaluates, on some path.
func (e *Expr) endsWith(inner *Expr) bool {
	if e == nil || e == inner {
		return e == inner
	}
	return slices.ContainsFunc(e.Results(), func(result *Expr) bool { return result.endsWith(inner) })
}

// Results returns the expressions directly within e whose value may become that of e.
func (e *Expr) Results() (results []*Expr) {
	switch e.Kind {
	case Let, Sequence:
		return e.Args[max(0, len(e.Args)-1):]
	case If:
		return e.Args[1:]
	case Try:
		results = slices.Clone(e.Args)
	default:
	}
	for _, c := range e.Cases {
		results = append(results, c.Body)
	}
	return results
}

// Sharing returns the functions of f's closure: those of its "let rec", or else f alone.
func (f *Func) Sharing() []*Func {
	if f.Group == nil {
		return []*Func{f}
	}
	return f.Group
}

// Encloses reports whether inner is f or lies within it.
func (f *Func) Encloses(inner *Func) bool {
	for inner != nil && inner != f {
		inner = inner.Parent
	}
	return inner == f
}

// Parameter returns the number of the parameter that v names just as it is passed, or -1.
func (f *Func) Parameter(v *Var) int {
	return slices.IndexFunc(f.Params, func(p Param) bool { return p.Default == nil && p.Pattern.Whole() == v })
}

// HasDefaults reports whether a parameter of f has a default value.
func (f *Func) HasDefaults() bool {
	return slices.ContainsFunc(f.Params, func(p Param) bool { return p.Default != nil })
}

// FreeVariables returns the uses in f of the local variables of functions around it.
func (f *Func) FreeVariables() (uses []*Expr) {
	for _, e := range f.AllExprs() {
		if !e.IsVariable() || e.Var.Global || f.Encloses(e.Var.In) {
			continue
		}
		if !slices.ContainsFunc(f.Group, func(g *Func) bool { return g.Var == e.Var }) {
			uses = append(uses, e)
		}
	}
	return uses
}

// IsCompiled reports whether native code starts out with a function for f. It has none for
// one that is applied on the spot, or whose calls become jumps.
func (u *Unit) IsCompiled(f *Func) bool {
	_, ok := u.environments[Native]()[f]
	return ok || f == u.Top
}

// HasLoop reports whether the text of f has a "while" or a "for".
func (f *Func) HasLoop() (found bool) {
	f.Walk(func(e *Expr) { found = found || e.Kind == While || e.Kind == For })
	return found
}

// MayBeSpecialised reports whether flambda may make copies of f with other parameters. That
// takes a recursive function with a parameter that every call of its own passes on unchanged.
func (f *Func) MayBeSpecialised() bool {
	if f.Group == nil {
		return false
	}
	changes := make([]bool, len(f.Params))
	for _, g := range f.Group {
		for _, e := range g.AllExprs() {
			if e.Kind != Apply {
				continue
			}
			function, args := e.Callee()
			for i := 0; function.Definition() == f && i < min(len(args), len(changes)); i++ {
				changes[i] = changes[i] || args[i] != nil && args[i].isNew()
			}
		}
	}
	return slices.Contains(changes, false)
}

// isNew reports whether e cannot be simplified to a parameter of its function.
func (e *Expr) isNew() bool {
	return e.Kind == Block && e.Layout != Unboxed || e.calls("%addint", "%subint", "%succint", "%predint")
}
