package closures

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// Flambda copies functions from one unit into another, and gives the function that it makes
// for a partial application the name of the one applied. So a symbol says little, and the
// source is found by positions.

// Flambda reports whether the program was built by that optimiser, whose closures the source does not predict.
func (x *Index) Flambda() bool { return x.flambda() }

// findOptimised finds the source of a function that flambda compiled. It reports
// whether the positions settle the matter.
func (x *Index) findOptimised(o *origin, s core.Symbol, name string) bool {
	r := x.runtime()
	var candidates []*typedtree.Func
	site, isAllocated := r.ClosureSite(s.Addr)
	if len(site.Positions) > 0 {
		x.moveTo(o, site.Definitions[0])
		candidates = definedAt(o.tree, site.Positions[0])
	}
	if len(candidates) != 1 {
		users := x.holders(o, s)
		if len(candidates) == 0 || len(users) == 1 && slices.Contains(candidates, users[0]) {
			candidates = users
		}
	}
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(f *typedtree.Func) bool { return f.Name != name })
	}
	if len(candidates) == 1 {
		o.funcs = candidates
	}
	return isAllocated || len(o.funcs) > 0 || len(r.Descriptors(s.Addr, s.Addr+core.Addr(s.Size))) > 0
}

// moveTo makes the unit of a definition that of o.
func (x *Index) moveTo(o *origin, definition string) {
	if unit, _, _ := strings.Cut(definition, "."); unit != "" {
		o.unit = unit
		o.tree, o.err = x.scope.Tree(unit)
	}
}

// definedAt returns the function at a position, and those that share its closure. The tree may be nil.
func definedAt(tree *typedtree.Unit, p typedtree.Position) (funcs []*typedtree.Func) {
	if tree == nil {
		return nil
	}
	for _, e := range tree.At(p) {
		switch {
		case e.Kind != typedtree.Function:
		case e.Func.Group != nil:
			funcs = append(funcs, e.Func.Group...)
		default:
			funcs = append(funcs, e.Func)
		}
	}
	return funcs
}

// holders returns the functions whose text has the calls and allocations of a compiled one.
func (x *Index) holders(o *origin, s core.Symbol) (funcs []*typedtree.Func) {
	r := x.runtime()
	calls := r.Descriptors(s.Addr, s.Addr+core.Addr(s.Size))
	for i := range calls {
		for _, site := range r.Sites(&calls[i]) {
			f := x.holder(site)
			if f != nil && !slices.Contains(funcs, f) {
				funcs = append(funcs, f)
				x.moveTo(o, site.Definitions[len(site.Definitions)-1])
			}
		}
	}
	return funcs
}

// holder returns the function that must have been compiled to the code of a site, or nil.
func (x *Index) holder(site code.Site) (f *typedtree.Func) {
	p, ok := site.Own()
	if !ok {
		return nil
	}
	tree := x.treeOf(site.Definitions[len(site.Definitions)-1])
	if tree == nil {
		return nil
	}
	for _, e := range tree.At(p) {
		isFunction := e.Type().Layout().Form == types.Function
		switch {
		case e.Kind == typedtree.Function && site.Words > 0 && len(site.Positions) == 1:
			return nil // a closure's position is the same wherever it is inlined
		case e.Kind == typedtree.Apply && isFunction:
			return nil // the function made for a partial application has its position
		case e.Kind == typedtree.Apply || e.Kind == typedtree.Block:
			f = e.In
		}
	}
	for f != nil && !tree.IsCompiled(f) {
		f = f.Parent
	}
	return f
}
