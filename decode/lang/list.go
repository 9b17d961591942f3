package lang

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/cycle"
	"github.com/camlscope/camlscope/decode/value"
)

// Pairs describes the lists of a Lisp. W is its type of value.
type Pairs[W comparable] struct {
	// Split returns the parts of a sound pair and its address, or false for anything else.
	Split  func(W) (car, cdr W, addr core.Addr, ok bool)
	IsNil  func(W) bool
	Decode func(W) value.Value
	// Step, if set, writes the path to a field, ".car" or "", past n pairs. The default is .[n].
	Step func(n int, field string) string
}

var listSyntax = &value.Syntax{Open: "(", Close: ")", Bind: " "}

// List returns the list that starts at the pair first. A tail
// other than the empty list comes last, labelled with a dot.
func (p Pairs[W]) List(first W) value.Value {
	v := value.Value{Kind: "pair", Form: value.SequenceForm, Syntax: listSyntax, Len: -1}
	v.Children = func(from int) value.Cursor {
		walk := listWalk[W]{Pairs: p, rest: first, cells: p.cellsIfCyclic(first)}
		for walk.passed < from && !walk.ended {
			walk.next(false)
		}
		return func() (value.Child, bool) { return walk.next(true) }
	}
	return v
}

// cellsIfCyclic counts the pairs of a short cyclic list, so that it is written with
// each element once. It returns -1 for any other list.
func (p Pairs[W]) cellsIfCyclic(first W) int {
	const lookahead = 1 << 10
	var check cycle.Check[W]
	for w, n := first, 0; n < lookahead; n++ {
		_, cdr, _, isPair := p.Split(w)
		if !isPair {
			break
		}
		if check.Repeats(w) {
			_, cells := check.Entry(first, func(w W) W {
				_, cdr, _, _ := p.Split(w)
				return cdr
			})
			return cells
		}
		w = cdr
	}
	return -1
}

// A listWalk follows cdrs.
type listWalk[W comparable] struct {
	Pairs[W]
	rest          W
	check         cycle.Check[W]
	passed, cells int
	ended         bool
}

func (l *listWalk[W]) next(decode bool) (value.Child, bool) {
	car, cdr, addr, isPair := l.Split(l.rest)
	switch {
	case l.ended || l.IsNil(l.rest):
		l.ended = true
		return value.Child{}, false
	case !isPair:
		l.ended = true
		return value.Child{Label: ".", Step: l.step(l.passed, ""), Value: l.Decode(l.rest)}, true
	case l.passed == l.cells || l.check.Repeats(l.rest):
		l.ended = true
		return value.Child{Label: ".", Value: value.CycleAt(addr)}, true
	}
	l.rest = cdr
	l.passed++
	if !decode {
		return value.Child{}, true
	}
	return value.Child{Step: l.step(l.passed-1, ".car"), Value: l.Decode(car)}, true
}

func (p Pairs[W]) step(n int, field string) string {
	switch {
	case p.Step != nil:
		return p.Step(n, field)
	case field == "":
		return ""
	}
	return fmt.Sprintf(".[%d]", n)
}
