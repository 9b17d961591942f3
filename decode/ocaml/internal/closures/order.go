package closures

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// An anonymous function that captures nothing and makes only tail calls leaves no place in
// the frame tables. But the compiler numbers anonymous functions as it meets them. So between
// two whose sources are known, the others can be counted off.

// A numbered function is an anonymous one of the compiled code.
type numbered struct {
	stamp  int
	origin *origin
}

// countOff finds the sources of those anonymous functions of a unit that their neighbours tell.
// Like is the symbol of one of them.
func (x *Index) countOff(tree *typedtree.Unit, like core.Symbol) {
	source := tree.Anonymous()
	position := map[*typedtree.Func]int{}
	for i, a := range source {
		position[a.Func] = i
	}
	var unknown []*origin
	after := -1 // the position of the last one known
	for _, n := range x.anonymous(like) {
		o := n.origin
		switch i, known := position[o.only()]; {
		case known:
			if after < i {
				assign(unknown, source[after+1:i])
			}
			unknown, after = nil, i
		case len(o.applications) == 0:
			unknown = append(unknown, o)
		}
	}
	assign(unknown, source[after+1:])
}

// anonymous returns the anonymous functions of the unit that one of them is in, by number.
func (x *Index) anonymous(like core.Symbol) (all []numbered) {
	prefix := strings.TrimRight(like.Name, "0123456789")
	for s := range like.Module.Symbols() {
		if number, ok := strings.CutPrefix(s.Name, prefix); ok && number != "" && strings.Trim(number, "0123456789") == "" {
			all = append(all, numbered{repr.ParseSymbol(s.Name).Stamp, x.origin(s.Addr)})
		}
	}
	slices.SortFunc(all, func(a, b numbered) int { return a.stamp - b.stamp })
	return slices.Compact(all)
}

// assign pairs compiled functions with sources, if they are as many and nothing speaks against it.
func assign(compiled []*origin, source []typedtree.Anonymous) {
	if len(compiled) != len(source) {
		return
	}
	for i, a := range source {
		isExcluded := len(compiled[i].funcs) > 0 && !slices.Contains(compiled[i].funcs, a.Func)
		if a.Case != source[0].Case || isExcluded { // the compiler puts cases in an order of its own
			return
		}
	}
	for i, a := range source {
		compiled[i].funcs = []*typedtree.Func{a.Func}
	}
}
