package closures

import (
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/internal/lazy"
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
		x.moveTo(o, site.Definitions[0], s)
		candidates = definedAt(o.tree, site.Positions[0])
	}
	if p, ok := positionInSymbol(s); ok && !isAllocated && len(x.sitesOf(s)) == 0 {
		candidates = definedAt(o.tree, p)
	}
	if len(candidates) != 1 {
		users := x.sourcesOfSites(o, s)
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

// anonymousSymbol matches the name of an anonymous function, such as anon_fn[main.ml:3,32--85].
var anonymousSymbol = lazy.Regexp(`^anon_fn\[(.+):(\d+),(\d+)--(\d+)\]$`)

func positionInSymbol(s core.Symbol) (p typedtree.Position, ok bool) {
	match := anonymousSymbol().FindStringSubmatch(repr.ParseSymbol(s.Name).Name)
	if match == nil {
		return p, false
	}
	p.File = match[1]
	_, err := fmt.Sscan(strings.Join(match[2:], " "), &p.Line, &p.Start, &p.End)
	return p, err == nil
}

// moveTo gives o the unit of a definition, as the frame tables of s name it.
func (x *Index) moveTo(o *origin, definition string, s core.Symbol) {
	o.unit = x.scope.UnitOf(definition, x.Unit(s.Addr))
	o.tree, o.err = x.scope.Tree(o.unit)
}

// definedAt returns the function at a position, and those that share its closure. The tree may be nil.
func definedAt(tree *typedtree.Unit, p typedtree.Position) (funcs []*typedtree.Func) {
	if tree == nil {
		return nil
	}
	for _, e := range tree.At(p) {
		if e.Kind == typedtree.Function {
			funcs = append(funcs, e.Func.Sharing()...)
		}
	}
	return funcs
}

// sourcesOfSites returns the functions whose text has the calls and allocations of a compiled one.
func (x *Index) sourcesOfSites(o *origin, s core.Symbol) (funcs []*typedtree.Func) {
	for _, site := range x.sitesOf(s) {
		f := x.sourceOfSite(site, x.Unit(s.Addr))
		if f != nil && !slices.Contains(funcs, f) {
			funcs = append(funcs, f)
			x.moveTo(o, site.Definitions[len(site.Definitions)-1], s)
		}
	}
	return funcs
}

func (x *Index) sitesOf(s core.Symbol) (sites []code.Site) {
	r := x.runtime()
	calls := r.Descriptors(s.Addr, s.Addr+core.Addr(s.Size))
	for i := range calls {
		sites = append(sites, r.Sites(&calls[i])...)
	}
	return sites
}

// Author returns the function that stands for a compiled one in the eyes of a user, who wrote the units
// that isUsers accepts. Flambda copies a library's functions into the user's units, and inlines the
// user's into those copies. It reports whether the user wrote any of the code; the function may be nil even so.
func (x *Index) Author(entry core.Addr, isUsers func(unit string) bool) (*typedtree.Func, bool) {
	from := x.Unit(entry)
	if from == "" || !isUsers(from) { // the source of a library's unit is not read
		return nil, false
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	o := x.identify(entry)
	if !x.flambda() || isUsers(o.unit) && x.source(entry) != nil {
		return x.source(entry), true
	}
	s, _ := x.runtime().Process().SymbolAt(entry) // it has told the unit
	for _, site := range x.sitesOf(s) {
		for i, p := range slices.Backward(site.Positions) {
			tree := x.treeOf(site.Definitions[i], from)
			if tree != nil && isUsers(x.scope.UnitOf(site.Definitions[i], from)) && len(tree.At(p)) > 0 {
				return tree.At(p)[len(tree.At(p))-1].In, true
			}
		}
	}
	return nil, isUsers(o.unit)
}

// sourceOfSite returns the function that must have been compiled to the code of a site, or nil.
func (x *Index) sourceOfSite(site code.Site, from string) (f *typedtree.Func) {
	p, ok := site.Own()
	if !ok {
		return nil
	}
	tree := x.treeOf(site.Definitions[len(site.Definitions)-1], from)
	if tree == nil {
		return nil
	}
	for _, e := range tree.At(p) {
		switch {
		case e.Kind == typedtree.Function && site.Words > 0 && len(site.Positions) == 1:
			return nil // a closure's position is the same wherever it is inlined
		case isPartial(e):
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
