package lang

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// Pairs describes the lists of a Lisp. W is its type of value.
type Pairs[W comparable] struct {
	// Split returns the parts of a sound pair and its address, or false for anything else.
	Split  func(W) (car, cdr W, addr core.Addr, ok bool)
	IsNil  func(W) bool
	Decode func(W) value.Value
}

var listSyntax = &value.Syntax{Open: "(", Close: ")", Bind: " "}

// List returns v with the elements of the list that starts at first. A tail
// other than the empty list comes last, labelled with a dot.
func (p Pairs[W]) List(v value.Value, first W) value.Value {
	v.Form, v.Syntax, v.Len = value.SequenceForm, listSyntax, -1
	v.Children = func(from int) value.Cursor {
		walk := listWalk[W]{Pairs: p, rest: first}
		for walk.passed < from && !walk.ended {
			walk.next(false)
		}
		return func() (value.Child, bool) { return walk.next(true) }
	}
	return v
}

// A listWalk follows cdrs. It notices a loop by Brent's method: the loop must
// come back to a mark that moves at each power of two.
type listWalk[W comparable] struct {
	Pairs[W]
	rest   W
	mark   core.Addr
	passed int
	ended  bool
}

func (l *listWalk[W]) next(decode bool) (value.Child, bool) {
	car, cdr, addr, isPair := l.Split(l.rest)
	switch {
	case l.ended || l.IsNil(l.rest):
		l.ended = true
		return value.Child{}, false
	case !isPair:
		l.ended = true
		return value.Child{Label: ".", Value: l.Decode(l.rest)}, true
	case addr == l.mark:
		l.ended = true
		return value.Child{Label: ".", Value: value.CycleAt(addr)}, true
	}
	if l.passed&(l.passed-1) == 0 {
		l.mark = addr
	}
	l.rest = cdr
	l.passed++
	if !decode {
		return value.Child{}, true
	}
	return value.Child{Step: fmt.Sprintf(".[%d]", l.passed-1), Value: l.Decode(car)}, true
}
