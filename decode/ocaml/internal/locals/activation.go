package locals

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// An activation is one copy of a source function within the machine code: the
// function itself, or one that the compiler has put in the place of a call.
type activation struct {
	fn     *typedtree.Func
	caller *point // nil for the function itself
	// depth is how many inlined calls the debug information shows around its code.
	// A local function that became a jump adds none.
	depth int

	sites map[int][]site // by their line at this depth
	tails map[*typedtree.Expr]bool
	spans map[spanKey]int // how many expressions have each span
	// starts counts the calls that start at each place, of those that the frame tables lack.
	starts map[lineColumn]int
	// computes holds the instructions that compute the terms of an inlined copy.
	computes map[core.Addr]bool
}

// A spanKey is what the frame tables could confuse: the span of one call or of one allocation.
type spanKey struct {
	lineColumn
	end         int
	isAllocated bool
}

type lineColumn struct{ line, column int }

func startOf(s typedtree.Span) lineColumn { return lineColumn{s.Line, s.Column} }

func keyOf(e *typedtree.Expr) spanKey {
	const maxStart, maxEnd = 0xff, 0x3ff
	s := e.Span
	isAllocated := e.Kind == typedtree.Block || e.Kind == typedtree.Function
	return spanKey{lineColumn{s.Line, min(s.Column, maxStart)}, min(s.Column+s.End-s.Start, maxEnd), isAllocated}
}

func newActivation(fn *typedtree.Func, caller *point, depth int, sites []site) *activation {
	a := &activation{
		fn: fn, caller: caller, depth: depth,
		sites: map[int][]site{}, tails: map[*typedtree.Expr]bool{}, spans: map[spanKey]int{}, starts: map[lineColumn]int{},
	}
	for _, s := range sites {
		line := s.positions[depth].Line
		a.sites[line] = append(a.sites[line], s)
	}
	fn.Walk(func(e *typedtree.Expr) {
		if e.Kind == typedtree.Apply || e.Kind == typedtree.Send || keyOf(e).isAllocated {
			a.spans[keyOf(e)]++
		}
		if e.Kind == typedtree.Apply && len(a.at(e)) == 0 {
			if function, _ := e.Callee(); !strings.HasPrefix(function.Text, "%") {
				a.starts[startOf(e.Span)]++
			}
		}
	})
	if caller == nil || caller.call.tails[caller.expr] {
		a.markTails(fn.Body)
	}
	return a
}

func (a *activation) markTails(e *typedtree.Expr) {
	a.tails[e] = true
	results := e.Results()
	switch name := e.Primitive(); {
	case e.Kind == typedtree.Try:
		results = results[len(e.Args):] // its body runs under the handler
	case name == "%sequand" || name == "%sequor":
		results = e.Args[len(e.Args)-1:]
	}
	for _, result := range results {
		a.markTails(result)
	}
}

// at returns the sites that come from e, or from a function inlined there.
func (a *activation) at(e *typedtree.Expr) (found []site) {
	for _, s := range a.sites[e.Span.Line] {
		if s.positions[a.depth].Is(e.Span) {
			found = append(found, s)
		}
	}
	return found
}

// within returns the sites that lie in the body of a local function.
func (a *activation) within(fn *typedtree.Func) (found []site) {
	fn.Walk(func(e *typedtree.Expr) {
		if e.Span != fn.Span { // the allocation of its closure has that
			found = append(found, a.at(e)...)
		}
		if e.Kind == typedtree.Function {
			found = append(found, a.within(e.Func)...)
		}
	})
	slices.SortFunc(found, compareSites)
	return slices.CompactFunc(found, func(a, b site) bool { return compareSites(a, b) == 0 })
}

// own returns the sites that e itself compiles to, if no other expression could have.
func (a *activation) own(e *typedtree.Expr) []site {
	if a.spans[keyOf(e)] != 1 {
		return nil
	}
	return slices.DeleteFunc(a.at(e), func(s site) bool { return len(s.positions) != a.depth+1 })
}

func (a *activation) nesting() int {
	if a.caller == nil {
		return 0
	}
	return a.caller.call.nesting() + 1
}
