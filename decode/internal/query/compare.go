package query

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"

	"github.com/camlscope/camlscope/decode/value"
)

// The kinds of value that only a pattern has.
const (
	wildcard     value.Kind = "wildcard"     // _
	alternatives value.Kind = "alternatives" // A | B
	cons         value.Kind = "cons"         // head :: tail
	someFields   value.Kind = "some fields"  // {a = 1; _}
	written      value.Kind = "written"      // a constructor, whose one child holds all its arguments
)

func isPattern(v value.Value) bool {
	return v.Kind == wildcard || v.Kind == alternatives || v.Kind == cons || v.Kind == someFields || v.Kind == written
}

// A comparison of cyclic or huge values ends at these limits.
const (
	maxCompared     = 1_000_000
	maxCompareDepth = 10_000
)

// errTypes is the error for two values that cannot be of one type.
var errTypes = errors.New("cannot compare")

// Equal reports whether two values have the same structure. Either may be a
// pattern. It is an error if they cannot be of one type.
func Equal(a, b value.Value) (bool, error) {
	var c comparison
	return c.equal(a, b)
}

type comparison struct{ nodes, depth int }

func (c *comparison) equal(a, b value.Value) (bool, error) {
	c.nodes++
	c.depth++
	defer func() { c.depth-- }()
	if c.nodes > maxCompared || c.depth > maxCompareDepth {
		return false, errors.New("the values are too large to compare; compare a part of them")
	}
	if isPattern(a) && b.Kind != wildcard && b.Kind != alternatives {
		a, b = b, a
	}
	switch {
	case a.Kind == wildcard || b.Kind == wildcard:
		return true, nil
	case b.Kind == alternatives:
		return c.either(a, b)
	case b.Kind == someFields:
		return c.fields(a, b)
	}
	a, b = a.Unboxed(), b.Unboxed()
	switch {
	case a.Kind == value.Invalid || b.Kind == value.Invalid:
		return false, fmt.Errorf("a part of the value is invalid: %s", cmp.Or(a.Reason, b.Reason))
	case b.Kind == cons:
		return c.cons(a, b)
	case isConstructor(b):
		return c.constructor(a, b)
	case isConstructor(a):
		return c.constructor(b, a)
	case isCollection(a) && isCollection(b), a.Form == b.Form && hasParts(a):
		return c.children(a, b)
	case a.Untyped && hasParts(a) && hasParts(b), b.Untyped && hasParts(a) && hasParts(b):
		return c.children(asBlock(a, b), asBlock(b, a))
	case isUntypedZero(a) && hasParts(b):
		return isEmpty(b), nil
	case isUntypedZero(b) && hasParts(a):
		return isEmpty(a), nil
	case a.Form == value.OpaqueForm && b.Form == value.OpaqueForm && a.Addr != 0 && b.Addr != 0:
		return a.Addr == b.Addr, nil
	case a.Form == value.StringForm && b.Form == value.StringForm && a.StringLen() != b.StringLen():
		return false, nil
	}
	order, err := compareScalars(a, b)
	return order == 0, err
}

func isConstructor(v value.Value) bool {
	return v.Form == value.ConstructorForm || v.Form == value.OptionForm
}

func isCollection(v value.Value) bool { return v.Form == value.SequenceForm || v.Form == value.MapForm }

func hasParts(v value.Value) bool {
	return v.Form == value.TupleForm || v.Form == value.RecordForm || isCollection(v)
}

func isUntypedInteger(v value.Value) bool { return v.Untyped && v.Form == value.IntegerForm }

func isUntypedZero(v value.Value) bool { return isUntypedInteger(v) && !v.Bool() }

func isEmpty(v value.Value) bool {
	_, ok := v.Child(0)
	return !ok
}

// asBlock undoes the guess that v is a list, if other is a tuple: (1, 0) and [1] are the same in memory.
func asBlock(v, other value.Value) value.Value {
	head, ok := v.Child(0)
	if !ok || !v.Untyped || v.Syntax != value.List || other.Form != value.TupleForm {
		return v
	}
	rest := tail(v)
	if isEmpty(rest) {
		rest = value.Integer(0)
		rest.Untyped = true
	}
	return value.Value{Form: value.TupleForm}.With(value.Tuple, head, value.Child{Value: rest})
}

// tail returns a sequence without its first element.
func tail(v value.Value) value.Value {
	children := v.Children
	v.Children = func(from int) value.Cursor { return children(from + 1) }
	v.Len = max(v.Len-1, -1)
	return v
}

func mismatch(a, b value.Value) error {
	err := fmt.Errorf("%w %s with %s", errTypes, brief(a), brief(b))
	if a.Untyped || b.Untyped {
		return fmt.Errorf("%w; without a .cmt file, constructors are numbers and records are tuples", err)
	}
	return err
}

func (c *comparison) either(v, pattern value.Value) (bool, error) {
	for choice := range pattern.All {
		equal, err := c.equal(v, choice.Value)
		if equal || err != nil {
			return equal, err
		}
	}
	return false, nil
}

func (c *comparison) fields(v, pattern value.Value) (bool, error) {
	for want := range pattern.All {
		field, err := selectName(v, want.Label)
		if err != nil {
			return false, err
		}
		equal, err := c.equal(field, want.Value)
		if !equal || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (c *comparison) cons(v, pattern value.Value) (bool, error) {
	if !isCollection(v) && !isUntypedZero(v) {
		return false, mismatch(v, pattern)
	}
	first, ok := v.Child(0)
	if !ok {
		return false, nil
	}
	return c.children(value.Value{}.With(nil, first, value.Child{Value: tail(v)}), pattern)
}

func (c *comparison) children(a, b value.Value) (bool, error) {
	switch {
	case a.Len >= 0 && b.Len >= 0 && a.Len != b.Len:
		return false, nil
	case a.Children == nil || b.Children == nil:
		return isEmpty(a) && isEmpty(b), nil
	}
	nextA, nextB := a.Children(0), b.Children(0)
	for {
		x, moreA := nextA()
		y, moreB := nextB()
		if !moreA || !moreB {
			return moreA == moreB, nil
		}
		equal, err := c.equal(x.Value, y.Value)
		if !equal || err != nil {
			return false, err
		}
	}
}

// constructor compares v with a constructor, which may be a pattern.
func (c *comparison) constructor(v, con value.Value) (bool, error) {
	arg, hasArg := con.Child(0)
	switch {
	case isConstructor(v):
		if !sameName(v.Text, con.Text) {
			return false, nil
		}
	case con.Kind == written && hasArg && isCollection(v) && v.Text == con.Text: // as Queue [1; 2] is printed
		return c.equal(v, arg.Value)
	case v.Untyped && (con.Text == "None" || con.Text == "Some") && (isUntypedZero(v) || v.Len == 1):
		if (con.Text == "None") != isUntypedZero(v) {
			return false, nil
		}
	case v.Untyped && strings.HasPrefix(con.Text, "Tag"): // as a block of unknown type is printed
		if v.Text != con.Text {
			return false, nil
		}
	default:
		return false, mismatch(v, con)
	}
	if con.Kind != written || !hasArg || v.Len == 1 && arg.Value.Kind != someFields {
		return c.children(v, con)
	}
	if first, _ := v.Child(0); v.Len == 1 && first.Label == "" {
		return c.equal(first.Value, arg.Value)
	}
	return c.equal(v.As(value.TupleForm), arg.Value)
}

// sameName reports whether two constructors' names agree, as far as both give their modules.
func sameName(a, b string) bool {
	return a == b || strings.HasSuffix(a, "."+b) || strings.HasSuffix(b, "."+a)
}

// unordered is the result of comparing with nan.
const unordered = 2

// compareScalars returns -1, 0, 1 or unordered.
func compareScalars(a, b value.Value) (int, error) {
	x, xFits := a.Int64()
	y, yFits := b.Int64()
	switch {
	case a.Form == value.StringForm && b.Form == value.StringForm:
		s, err := a.Bytes()
		if err != nil {
			return 0, err
		}
		t, err := b.Bytes()
		return bytes.Compare(s, t), err
	case isImmediate(a) && isImmediate(b) && xFits && yFits && (a.Form == b.Form || a.Untyped || b.Untyped):
		return cmp.Compare(x, y), nil
	case !isNumber(a.Form) || !isNumber(b.Form):
		return unordered, mismatch(a, b)
	case math.IsNaN(a.Float64()) || math.IsNaN(b.Float64()):
		return unordered, nil
	}
	return exact(a).Cmp(exact(b)), nil
}

func isImmediate(v value.Value) bool {
	return v.Form == value.IntegerForm || v.Form == value.CharForm || v.Form == value.BoolForm || v.Form == value.NullForm
}

func exact(v value.Value) *big.Float {
	if v.Form == value.FloatForm {
		return big.NewFloat(v.Float64())
	}
	return new(big.Float).SetInt(v.BigInt())
}

func isOrdered(f value.Form) bool { return isNumber(f) || f == value.CharForm || f == value.StringForm }

func ordered(a value.Value, op string, b value.Value) (bool, error) {
	for _, v := range []value.Value{a, b} {
		if !isOrdered(v.Form) {
			return false, fmt.Errorf("%s compares numbers, characters and strings, not %s", op, brief(v))
		}
	}
	order, err := compareScalars(a, b)
	switch order {
	case -1:
		return op[0] == '<', err
	case 0:
		return strings.HasSuffix(op, "="), err
	case 1:
		return op[0] == '>', err
	}
	return false, err
}
