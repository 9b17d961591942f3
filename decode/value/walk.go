package value

import (
	"context"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// Limits bound how much of a value is written. In each, 0 means no limit.
type Limits struct {
	Depth  int // levels of nesting
	Length int // children of one value; a string gets eight bytes for each, and at least 80
	Nodes  int // values in all
}

func (l Limits) stringBytes() int {
	if l.Length == 0 {
		return 0
	}
	return max(80, 8*min(l.Length, 1<<56))
}

// An Outcome tells what a reader should know about a value that was written.
type Outcome struct {
	Cut     bool     // a limit left something out
	Guesses []string // the heuristics that shaped the output, each once
}

// A visitor is told of each value as the walk enters and leaves it.
type visitor interface {
	// enter writes what precedes the children, and reports whether to visit them.
	// The parent is nil at the root.
	enter(c *Child, head string, parent *level) bool
	// leave follows the children that were visited.
	leave(l *level)
	// failed reports an error that makes going on useless.
	failed() error
}

// A level is a value whose children are being visited. It is kept small: the
// target decides how many are open at once.
type level struct {
	next     Cursor
	syntax   *Syntax
	addr     core.Addr
	len      int
	shown    int
	asides   int32 // open between the root and here
	cut      bool  // children were left out
	enclosed bool  // the value stands in parentheses
}

// omitted counts the children left out, or is negative if that is unknown.
func (l *level) omitted() int { return l.len - l.shown }

// isTuple reports whether the children are probably parts. Without types, an array looks the same.
func (l *level) isTuple() bool {
	const few = 8
	return (l.syntax == Tuple || l.syntax == ApplyMany) && l.len <= few
}

// A walker visits a value depth first, without recursion.
type walker struct {
	limits   Limits
	tuples   bool  // Length spares tuples
	asides   int32 // if not 0, this many nested asides are too many
	visitor  visitor
	headless bool // the visitor has no use for a value's text
	stack    []level
	open     map[core.Addr]struct{}
	nodes    int
	outcome  Outcome
}

func (w *walker) walk(ctx context.Context, root Value) (Outcome, error) {
	const checkEvery = 1 << 12
	w.open = map[core.Addr]struct{}{}
	child := Child{Value: root}
	w.enter(&child, nil)
	for len(w.stack) > 0 {
		if err := w.visitor.failed(); err != nil {
			return w.outcome, err
		}
		if w.nodes%checkEvery == 0 && ctx.Err() != nil {
			return w.outcome, ctx.Err()
		}
		top := &w.stack[len(w.stack)-1]
		var more bool
		child, more = top.next()
		if more && !w.full(top) {
			w.enter(&child, top)
			continue
		}
		top.cut = more
		w.outcome.Cut = w.outcome.Cut || more
		w.visitor.leave(top)
		delete(w.open, top.addr)
		w.stack = w.stack[:len(w.stack)-1]
	}
	return w.outcome, w.visitor.failed()
}

// manyFields is the least Length for a record, whose fields are not elements.
const manyFields = 30

// full reports whether the limits allow the innermost level no further child.
func (w *walker) full(l *level) bool {
	length := w.limits.Length
	switch {
	case l.syntax != nil && l.syntax.Whole:
		return false
	case length == 0 || l.syntax == nil:
	case l.syntax.Fields:
		length = max(length, manyFields)
	case l.isTuple() && (w.tuples || l.addr == 0): // one without a block is a key and its data
		length = 0
	}
	return length > 0 && l.shown >= length ||
		w.asides > 0 && l.asides >= w.asides ||
		w.limits.Depth > 0 && len(w.stack) > w.limits.Depth ||
		w.limits.Nodes > 0 && w.nodes >= w.limits.Nodes
}

func (w *walker) enter(c *Child, parent *level) {
	w.nodes++
	v := &c.Value
	if v.Children != nil && v.Addr != 0 {
		if _, again := w.open[v.Addr]; again {
			*v = CycleAt(v.Addr)
		}
	}
	if v.Guess != "" && !slices.Contains(w.outcome.Guesses, v.Guess) {
		w.outcome.Guesses = append(w.outcome.Guesses, v.Guess)
	}
	var head string
	if !w.headless {
		var cut bool
		head, cut = v.head(w.limits.stringBytes())
		w.outcome.Cut = w.outcome.Cut || cut
	}
	descend := w.visitor.enter(c, head, parent)
	if parent != nil {
		parent.shown++
	}
	if descend {
		w.open[v.Addr] = struct{}{}
		l := level{next: v.Children(0), syntax: v.Syntax, addr: v.Addr, len: v.Len, enclosed: needsParentheses(v, parent)}
		if parent != nil {
			l.asides = parent.asides
			if v.Syntax != nil && v.Syntax.Aside {
				l.asides++
			}
		}
		w.stack = append(w.stack, l)
	}
}

func needsParentheses(v *Value, parent *level) bool {
	return v.Loose && parent != nil && parent.syntax != nil && parent.syntax.Arguments
}
