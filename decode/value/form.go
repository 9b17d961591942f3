package value

import (
	"math"
	"math/big"
)

// A Form is what a value means to its program, whichever way it is written.
// Conditions, the steps of an expression and [Export] go by it.
type Form uint8

// The forms. A scalar gets its form from the function that makes it, such as
// [Integer]. A runtime may then give it another Kind or Text.
const (
	OpaqueForm      Form = iota // no data, as in a function
	NullForm                    // unit, or nil
	BoolForm                    // see [Value.Bool]
	IntegerForm                 // see [Value.Int64] and [Value.BigInt]
	FloatForm                   // see [Value.Float64]
	CharForm                    // Int64 gives its code
	StringForm                  // see [Value.Bytes]
	TupleForm                   // the children are components
	RecordForm                  // each child has a Label
	ConstructorForm             // Text is its name, and the children are its arguments
	OptionForm                  // None has no child, and Some has one
	BoxForm                     // stands for its only child, as a ref does
	SequenceForm                // the children are elements
	MapForm                     // each child is a [Binding]
)

// String returns a noun for the form, with its article.
func (f Form) String() string {
	return [...]string{"an opaque value", "a unit", "a boolean", "an integer", "a float", "a character", "a string",
		"a tuple", "a record", "a constructor", "an option", "a reference", "a sequence", "a table"}[f]
}

// As returns v with the given form.
func (v Value) As(f Form) Value {
	v.Form = f
	return v
}

// Null returns the value that a language writes as text and that holds nothing.
func Null(text string) Value { return Value{Kind: Int, Form: NullForm, Text: text} }

// Bool returns the value of a boolean.
func Bool(b bool) Value {
	if b {
		return Value{Kind: Int, Form: BoolForm, Text: "true", scalar: 1}
	}
	return Value{Kind: Int, Form: BoolForm, Text: "false"}
}

// StringOf returns the value of a string of n bytes. It calls read for as many
// of the first bytes as it needs.
func StringOf(n int, read func(n int) ([]byte, error)) Value {
	return Value{Kind: String, Form: StringForm, Literal: StringLiteral(n, read), scalar: int64(n), read: read}
}

// StringFrom returns the value of a string whose bytes are at hand.
func StringFrom(b []byte) Value {
	return StringOf(len(b), func(n int) ([]byte, error) { return b[:n], nil })
}

// BigInteger returns the value of an integer of any size.
func BigInteger(n *big.Int) Value {
	if n.IsInt64() {
		return Integer(n.Int64())
	}
	return Value{
		Kind: Int, Form: IntegerForm, Loose: n.Sign() < 0, scalar: int64(n.Sign()),
		read: func(int) ([]byte, error) { return n.Bytes(), nil },
		Literal: func(limit int) (string, bool) {
			if limit > 0 && n.BitLen()/8 > limit {
				return "<integer of " + Plural(n.BitLen(), "bit") + ">", true
			}
			return n.String(), false
		},
	}
}

// Binding returns a key and its data as a child for a value of [MapForm].
func Binding(s *Syntax, key, data Value) Value {
	return Value{Form: TupleForm}.With(s, Child{Step: ".(0)", Value: key}, Child{Step: ".(1)", Value: data})
}

// Bool returns the truth of a boolean.
func (v Value) Bool() bool { return v.scalar != 0 }

// Int64 returns an integer or a character's code, and whether it fits.
func (v Value) Int64() (int64, bool) { return v.scalar, v.read == nil }

// BigInt returns an integer of any size.
func (v Value) BigInt() *big.Int {
	n := big.NewInt(v.scalar)
	if v.read == nil {
		return n
	}
	magnitude, _ := v.read(0) // BigInteger's does not fail
	return n.Mul(n, new(big.Int).SetBytes(magnitude))
}

// Float64 returns a float, or the float nearest to an integer.
func (v Value) Float64() float64 {
	if v.Form == FloatForm {
		return math.Float64frombits(uint64(v.scalar))
	}
	f, _ := v.BigInt().Float64()
	return f
}

// StringLen returns the length of a string, in bytes.
func (v Value) StringLen() int { return int(v.scalar) }

// Bytes returns the bytes of a string, which the caller must not change.
func (v Value) Bytes() ([]byte, error) {
	if v.Form != StringForm || v.read == nil {
		return nil, nil
	}
	return v.read(v.StringLen())
}

// All yields the children in order.
func (v Value) All(yield func(Child) bool) {
	if v.Children == nil {
		return
	}
	next := v.Children(0)
	for {
		child, ok := next()
		if !ok || !yield(child) {
			return
		}
	}
}

// Child returns child number i, if there is one.
func (v Value) Child(i int) (Child, bool) {
	if v.Children == nil || i < 0 {
		return Child{}, false
	}
	return v.Children(i)()
}

// Unboxed returns what v stands for, past any values of [BoxForm].
func (v Value) Unboxed() Value {
	const most = 100 // a box may hold itself
	for i := 0; i < most && v.Form == BoxForm; i++ {
		child, ok := v.Child(0)
		if !ok {
			break
		}
		v = child.Value
	}
	return v
}
