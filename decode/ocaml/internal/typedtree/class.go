package typedtree

import (
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// InstanceVariables returns the "val"s that a Class defines, in source order.
func (f *Func) InstanceVariables() (vars []*Var) {
	f.Walk(func(e *Expr) {
		if e.Kind == Instance && len(e.Args) == 1 {
			vars = append(vars, &Var{Name: e.Name, Span: e.Span, Type: e.Args[0].Type, In: f})
		}
	})
	return vars
}

// Methods returns the names of those that a Class defines.
func (f *Func) Methods() (names []string) {
	f.Walk(func(e *Expr) {
		if e.Kind == Function && e.Func.Kind == Method && e.Func.Name != "initializer" {
			names = append(names, e.Func.Name)
		}
	})
	return names
}

// Self returns the type of the objects of a Class, which shares its variables with their instance variables.
func (f *Func) Self() *types.Type {
	var self *types.Type
	f.Walk(func(e *Expr) {
		if self == nil && e.Kind == Function && e.Func.Kind == Method && len(e.Func.Params) > 0 {
			self = e.Func.Params[0].Type()
		}
	})
	return self
}

// Descends reports whether a Class inherits from another of its unit, directly or not.
func (f *Func) Descends(ancestor *Func) bool {
	line := []*Func{f}
	for i := 0; i < len(line); i++ {
		for _, e := range line[i].Parents {
			if e.Kind == Local && e.Name == "" && e.Var.Value != nil && e.Var.Value.Kind == Function && !slices.Contains(line, e.Var.Value.Func) {
				line = append(line, e.Var.Value.Func)
			}
		}
	}
	return slices.Contains(line[1:], ancestor)
}

// eachMethod calls visit with the expressions of each method of a Class, nested functions
// included. Like the compiler, it takes the last method first.
func (f *Func) eachMethod(visit func([]*Expr)) {
	var methods []*Func
	f.Walk(func(e *Expr) {
		if e.Kind == Function && e.Func.Kind == Method {
			methods = append(methods, e.Func)
		}
	})
	for _, method := range slices.Backward(methods) {
		visit(method.appendExprs(nil))
	}
}

func (f *Func) appendExprs(all []*Expr) []*Expr {
	f.Walk(func(e *Expr) {
		all = append(all, e)
		if e.Kind == Function {
			all = e.Func.appendExprs(all)
		}
	})
	return all
}

// KeptParameters returns the parameters and "let"s of a Class that its objects keep, because
// a method uses them.
func (f *Func) KeptParameters() []*Var {
	used := map[string]bool{}
	f.eachMethod(func(exprs []*Expr) {
		for _, e := range exprs {
			used[e.Name] = used[e.Name] || e.Kind == Instance
		}
	})
	for _, v := range f.InstanceVariables() {
		delete(used, v.Name)
	}
	return slices.DeleteFunc(slices.Clone(f.Vars), func(v *Var) bool { return !used[v.Name] })
}

// CapturedByMethods returns the local variables from around a Class that its methods use. Its
// objects point to a block of them, which has those of each method in turn, by their stamps.
func (f *Func) CapturedByMethods() (captured []*Var) {
	isOutside := func(v *Var) bool {
		for in := f.Parent; in != nil; in = in.Parent {
			if in == v.In {
				return in.Parent != nil
			}
		}
		return false
	}
	f.eachMethod(func(exprs []*Expr) {
		first := len(captured)
		for _, e := range exprs {
			if e.Kind == Local && isOutside(e.Var) && !slices.Contains(captured, e.Var) {
				captured = append(captured, e.Var)
			}
		}
		slices.SortFunc(captured[first:], func(a, b *Var) int { return a.Stamp - b.Stamp })
	})
	return captured
}
