package locals

import (
	"math"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// onIntegers holds the primitives that are one operation on untagged integers.
var onIntegers = map[string]flow.Op{
	"%addint": flow.Add, "%subint": flow.Sub, "%mulint": flow.Mul, "%divint": flow.Div, "%modint": flow.Rem,
	"%andint": flow.And, "%orint": flow.Or, "%xorint": flow.Xor, "%lslint": flow.ShiftLeft, "%asrint": flow.ShiftRightSigned,
}

var onFloats = map[string]flow.Op{
	"%addfloat": flow.FloatAdd, "%subfloat": flow.FloatSub, "%mulfloat": flow.FloatMul, "%divfloat": flow.FloatDiv,
}

// A comparison is a primitive in terms of the machine's two.
type comparison struct {
	op               flow.Op
	swapped, negated bool
}

var comparisons = map[string]comparison{
	"%eq": {op: flow.Equal}, "%noteq": {op: flow.Equal, negated: true},
	"%equal": {op: flow.Equal}, "%notequal": {op: flow.Equal, negated: true},
	"%lessthan": {op: flow.Less}, "%greaterequal": {op: flow.Less, negated: true},
	"%greaterthan": {op: flow.Less, swapped: true}, "%lessequal": {op: flow.Less, swapped: true, negated: true},
}

// primitive returns the result of one of the compiler's primitives, or nil if it is
// not modelled. The operands are the expressions that gave args.
func (w *walker) primitive(e *typedtree.Expr, name string, operands []*typedtree.Expr, args []*term) *term {
	switch len(args) {
	case 1:
		return w.unary(e, name, args[0])
	case 2:
		if c, ok := comparisons[name]; ok && (name == "%eq" || name == "%noteq" || comparesWords(c, operands)) {
			return w.compare(c, args[0], args[1])
		}
		return w.binary(e, name, args[0], args[1])
	case 3:
		if name == "%array_safe_set" || name == "%array_unsafe_set" {
			return w.write(e, w.elementAddress(args[0], args[1]), args[2])
		}
	}
	return nil
}

func (w *walker) unary(e *typedtree.Expr, name string, a *term) *term {
	switch name {
	case "%identity", "%opaque", "%bytes_to_string", "%bytes_of_string":
		return a
	case "%raise", "%reraise", "%raise_notrace":
		return never
	case "%ignore":
		return w.integer(0)
	case "%negint":
		return w.compute(flow.Sub, w.constant(2), a)
	case "%boolnot":
		return w.compute(flow.Sub, w.constant(4), a)
	case "%succint":
		return w.plus(a, 2)
	case "%predint":
		return w.plus(a, -2)
	case "%floatofint":
		return w.box(w.compute(flow.ToFloat, w.untag(a), w.constant(0)))
	case "%intoffloat":
		return w.tag(w.compute(flow.ToInt, w.unbox(a), w.constant(0)))
	case "%negfloat":
		return w.box(w.compute(flow.Xor, w.unbox(a), w.constant(math.MinInt64)))
	case "%absfloat":
		return w.box(w.compute(flow.And, w.unbox(a), w.constant(math.MaxInt64)))
	case "%makemutable":
		return w.allocate(e, []*term{a})
	case "%field0": // both ! and fst
		if isPair(e.Args[len(e.Args)-1]) {
			return w.field(a, 0, typedtree.Boxed, nil)
		}
		return w.field(a, 0, typedtree.Boxed, w.reading(e.Span))
	case "%field1":
		return w.field(a, 1, typedtree.Boxed, nil)
	case "%array_length":
		return w.tag(w.words(a))
	case "%string_length", "%bytes_length":
		last := w.plus(w.compute(flow.Mul, w.words(a), w.constant(repr.WordSize)), -1)
		return w.tag(w.compute(flow.Sub, last, w.load(flow.Load, w.compute(flow.Add, a, last), 1, nil)))
	}
	return nil
}

func (w *walker) binary(e *typedtree.Expr, name string, a, b *term) *term {
	if op, ok := onIntegers[name]; ok {
		return w.tag(w.compute(op, w.untag(a), w.untag(b)))
	}
	if op, ok := onFloats[name]; ok {
		return w.box(w.compute(op, w.unbox(a), w.unbox(b)))
	}
	switch name {
	case "%lsrint":
		return w.compute(flow.Or, w.compute(flow.ShiftRight, a, w.untag(b)), w.constant(1))
	case "%setfield0":
		return w.write(e, a, b)
	case "%array_safe_get", "%array_unsafe_get":
		return w.element(w.elementAddress(a, b), w.reading(e.Span))
	case "%string_safe_get", "%string_unsafe_get":
		return w.tag(w.load(flow.Load, w.compute(flow.Add, a, w.untag(b)), 1, nil))
	case "%bytes_safe_get", "%bytes_unsafe_get":
		return w.tag(w.load(flow.Load, w.compute(flow.Add, a, w.untag(b)), 1, w.reading(e.Span)))
	}
	return nil
}

func (w *walker) elementAddress(array, index *term) *term {
	return w.compute(flow.Add, array, w.compute(flow.Mul, w.untag(index), w.constant(repr.WordSize)))
}

// words returns the size that a block's header gives.
func (w *walker) words(of *term) *term {
	const sizeShift = 10
	return w.compute(flow.ShiftRight, w.load(flow.Load, w.plus(of, -repr.WordSize), repr.WordSize, nil), w.constant(sizeShift))
}

func (w *walker) compare(c comparison, a, b *term) *term {
	if c.swapped {
		a, b = b, a
	}
	bit := w.compute(c.op, a, b)
	if c.negated {
		bit = w.compute(flow.Xor, bit, w.constant(1))
	}
	return w.tag(bit)
}

// comparesWords reports whether a polymorphic comparison comes down to one of words.
func comparesWords(c comparison, operands []*typedtree.Expr) bool {
	if c.op == flow.Equal && (operands[0].Kind == typedtree.Integer || operands[1].Kind == typedtree.Integer) {
		return true
	}
	form := formOf(operands[0].Type)
	return form == types.Int || form == types.Char
}

func isPair(e *typedtree.Expr) bool { return formOf(e.Type) == types.Tuple }

func formOf(typ typedtree.TypeOf) types.Form {
	if typ == nil || typ() == nil {
		return types.Unknown
	}
	return typ().Layout().Form
}

// literal returns the term of a constant that is not an integer.
func (w *walker) literal(e *typedtree.Expr) *term {
	if formOf(e.Type) == types.Float {
		if f, err := strconv.ParseFloat(strings.ReplaceAll(e.Text, "_", ""), 64); err == nil {
			return w.box(w.constant(int64(math.Float64bits(f))))
		}
	}
	return w.add(&term{kind: static, expr: e})
}
