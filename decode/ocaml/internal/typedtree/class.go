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

// methods returns those of a Class, and its initializers, in source order.
func (f *Func) methods() (methods []*Func) {
	f.Walk(func(e *Expr) {
		if e.Kind == Function && e.Func.Kind == Method {
			methods = append(methods, e.Func)
		}
	})
	return methods
}

// Methods returns the names of those that a Class defines.
func (f *Func) Methods() (names []string) {
	for _, method := range f.methods() {
		if method.Name != "initializer" {
			names = append(names, method.Name)
		}
	}
	return names
}

// Self returns the type of the objects of a Class, which shares its variables with their instance variables.
func (f *Func) Self() *types.Type {
	for _, method := range f.methods() {
		if len(method.Params) > 0 {
			return method.Params[0].Type()
		}
	}
	return nil
}

// Descends reports whether a Class inherits from another of its unit, directly or not.
func (f *Func) Descends(ancestor *Func) bool {
	line := []*Func{f}
	for i := 0; i < len(line); i++ {
		for _, e := range line[i].Parents {
			if parent := e.LocalFunction(); parent != nil && !slices.Contains(line, parent) {
				line = append(line, parent)
			}
		}
	}
	return slices.Contains(line[1:], ancestor)
}

// KeptParameters returns the parameters and "let"s of a Class that its objects keep, because
// a method uses them.
func (f *Func) KeptParameters() []*Var {
	used := map[string]bool{}
	for _, method := range f.methods() {
		for _, e := range method.AllExprs() {
			used[e.Name] = used[e.Name] || e.Kind == Instance
		}
	}
	for _, v := range f.InstanceVariables() {
		delete(used, v.Name)
	}
	return slices.DeleteFunc(slices.Clone(f.Vars), func(v *Var) bool { return !used[v.Name] })
}

// CapturedByMethods returns the local variables from around a Class that its methods use. Its
// objects point to a block of them, which has those of each method in turn, by their stamps.
func (f *Func) CapturedByMethods() (captured []*Var) {
	isOutside := func(v *Var) bool { return v.In.Parent != nil && v.In.Encloses(f.Parent) }
	for _, method := range slices.Backward(f.methods()) { // as the compiler does
		first := len(captured)
		for _, e := range method.AllExprs() {
			if e.Kind == Local && isOutside(e.Var) && !slices.Contains(captured, e.Var) {
				captured = append(captured, e.Var)
			}
		}
		slices.SortFunc(captured[first:], func(a, b *Var) int { return a.Stamp - b.Stamp })
	}
	return captured
}
