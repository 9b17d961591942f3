package locals

import (
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// A term is a word that the source computes, in terms of the words before it.
type term struct {
	kind termKind
	op   flow.Op
	n    int64
	args []*term
	expr *typedtree.Expr

	// values are the machine's values that are known to equal it. Any of them will do
	// at run time. The first is the one that later code is taken to compute with.
	values []*flow.Value
	// unboxed is the float that it points to, or that stands in for it. It is nil until needed.
	unboxed *term
	// fallback is another way that the code may have computed it, or nil.
	fallback *term
	// users are the terms from which it can be had back.
	users []*term

	isFloat   bool // it is an unboxed float
	refutable bool // it is a field that only a successful match shows to exist
	read      *read
}

// A termKind says what a term is made of.
type termKind uint8

// The kinds of term, with the fields that each uses.
const (
	unknown   termKind = iota // only its values tell what it is
	constant                  // n
	operation                 // op, on args
	load                      // n bytes at args[0], which never change
	variable                  // n bytes at args[0], as they were at the read
	box                       // the float unboxed, which may never be allocated
	block                     // of args, which may never be allocated; expr
	choice                    // one of args, by the branch taken
	induction                 // args[0] on entering the loop expr, and after that args[1]
	static                    // a literal, a global or a closed function; expr
)

// A read is where the source reads memory that may change.
type read struct {
	span typedtree.Span
	call *activation
}

// never is the term of an expression that does not return.
var never = &term{}

// terms makes and keeps the terms of one function. It returns one term for one computation.
type terms struct {
	all    []*term // operands first
	shared map[termKey]*term
}

type termKey struct {
	kind termKind
	op   flow.Op
	n    int64
	a, b *term
}

func (ts *terms) add(t *term) *term {
	ts.all = append(ts.all, t)
	return t
}

func (ts *terms) unknown() *term { return ts.add(&term{}) }

func (ts *terms) share(key termKey) (t *term, isNew bool) {
	if t := ts.shared[key]; t != nil {
		return t, false
	}
	t = ts.add(&term{kind: key.kind, op: key.op, n: key.n, args: slices.DeleteFunc([]*term{key.a, key.b}, func(t *term) bool { return t == nil })})
	ts.shared[key] = t
	return t, true
}

func (ts *terms) constant(n int64) *term {
	t, _ := ts.share(termKey{kind: constant, n: n})
	return t
}

func (ts *terms) integer(n int64) *term { return ts.constant(n<<1 | 1) }

func (ts *terms) compute(op flow.Op, a, b *term) *term {
	switch {
	case a == never || b == never:
		return ts.unknown()
	case a.kind == constant && b.kind == constant && op.IsExact():
		return ts.constant(int64(flow.Compute(op, uint64(a.n), uint64(b.n))))
	}
	t, isNew := ts.share(termKey{kind: operation, op: op, a: a, b: b})
	if isNew && b.kind == constant {
		a.users = append(a.users, t)
	}
	return t
}

func (ts *terms) plus(a *term, n int64) *term {
	if n == 0 {
		return a
	}
	return ts.compute(flow.Add, a, ts.constant(n))
}

func (ts *terms) tag(a *term) *term {
	return ts.plus(ts.compute(flow.ShiftLeft, a, ts.constant(1)), 1)
}

func (ts *terms) untag(a *term) *term { return ts.compute(flow.ShiftRightSigned, a, ts.constant(1)) }

// load returns what lies at an address. If r is not nil, that may change.
func (ts *terms) load(op flow.Op, address *term, size int64, r *read) *term {
	if address == never {
		return ts.unknown()
	}
	if r != nil {
		return ts.add(&term{kind: variable, op: op, n: size, args: []*term{address}, read: r, isFloat: op == flow.LoadFloat})
	}
	t, _ := ts.share(termKey{kind: load, op: op, n: size, a: address})
	t.isFloat = op == flow.LoadFloat
	return t
}

// field returns field i of a block that is laid out as given.
func (ts *terms) field(of *term, i int64, layout typedtree.Layout, r *read) *term {
	switch layout {
	case typedtree.Unboxed:
		return of
	case typedtree.Flat:
		return ts.box(ts.load(flow.LoadFloat, ts.plus(of, i*repr.WordSize), repr.WordSize, r))
	}
	t := ts.load(flow.Load, ts.plus(of, i*repr.WordSize), repr.WordSize, r)
	if of.kind == block && r == nil && i < int64(len(of.args)) {
		t.fallback = of.args[i]
	}
	return t
}

// element returns what lies at an address in an array, which holds floats unboxed.
func (ts *terms) element(address *term, r *read) *term {
	t := ts.load(flow.Load, address, repr.WordSize, r)
	t.unboxed = ts.load(flow.LoadFloat, address, repr.WordSize, r)
	return t
}

func (ts *terms) box(float *term) *term {
	float.isFloat = float.kind != constant
	return ts.add(&term{kind: box, unboxed: float})
}

// unbox returns the float that t stands for.
func (ts *terms) unbox(t *term) *term {
	switch {
	case t == never:
		return ts.unknown()
	case t.unboxed != nil:
		return t.unboxed
	}
	t.unboxed = ts.load(flow.LoadFloat, t, repr.WordSize, nil)
	if t.kind != choice && t.kind != induction {
		return t.unboxed
	}
	// The compiler may join the floats and not their boxes.
	joined := &term{kind: t.kind, expr: t.expr, fallback: t.unboxed, isFloat: true}
	t.unboxed = joined
	for _, arg := range t.args {
		joined.args = append(joined.args, ts.unbox(arg))
	}
	return ts.add(joined)
}

// choose returns the term that is one of several, leaving out those that do not return.
func (ts *terms) choose(options []*term) *term {
	options = slices.DeleteFunc(slices.Clone(options), func(t *term) bool { return t == never })
	switch {
	case len(options) == 0:
		return never
	case !slices.ContainsFunc(options, func(t *term) bool { return t != options[0] }):
		return options[0]
	}
	t := ts.add(&term{kind: choice, args: options})
	if slices.ContainsFunc(options, (*term).mayBeUnboxed) {
		ts.unbox(t)
	}
	return t
}

// mayBeUnboxed reports whether t is certainly a float, which the code may keep without a box.
func (t *term) mayBeUnboxed() bool {
	return t.kind == box || (t.kind == choice || t.kind == induction) && t.unboxed != nil
}

// equals notes that the machine's value v, which may be nil, is t. It reports whether that is new.
func (t *term) equals(v *flow.Value) bool {
	if v == nil || t == never || t.kind == constant || slices.Contains(t.values, v) {
		return false
	}
	t.values = append(t.values, v)
	return true
}
