package lifted

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// A topLevelName is a variable that the top level binds to the whole of an expression.
type topLevelName struct {
	*typedtree.Var
	path  string
	value *typedtree.Expr
}

// topLevelNames returns the names that a path from the unit can mean: the last
// definition of each, and those of a "let ... in" at the top level that are bound once.
func topLevelNames(tree *typedtree.Unit) (names []topLevelName) {
	var bind func(prefix string, p *typedtree.Pattern, value *typedtree.Expr)
	structure := func(prefix string, items *typedtree.Expr) {
		for _, item := range items.Args {
			for _, b := range item.Bindings {
				bind(prefix, b.Pattern, b.Value)
			}
		}
	}
	bind = func(prefix string, p *typedtree.Pattern, value *typedtree.Expr) {
		if p != nil && p.Kind == typedtree.Destructure && value != nil && value.Layout == typedtree.Tuple && len(value.Args) == len(p.Args) {
			for i := range p.Args {
				bind(prefix, p.Args[i], value.Args[i])
			}
			return
		}
		p.Variables(func(v *typedtree.Var) {
			path := prefix + v.Name
			names = slices.DeleteFunc(names, func(n topLevelName) bool { return n.path == path || strings.HasPrefix(n.path, path+".") })
			switch {
			case v != p.Whole() || value == nil:
			case !v.Scoped:
				names = append(names, topLevelName{v, path, value})
			case value.Kind == typedtree.Sequence:
				structure(path+".", value)
			}
		})
	}
	structure("", tree.Top.Body)

	bound := map[string]int{}
	for _, v := range tree.Top.Vars {
		bound[v.Name]++
	}
	for _, v := range tree.Top.Vars {
		if !v.Scoped && v.Value != nil && bound[v.Name] == 1 && !slices.ContainsFunc(names, func(n topLevelName) bool { return n.Var == v }) {
			names = append(names, topLevelName{v, v.Name, v.Value})
		}
	}
	return names
}
