package query

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/camlscope/camlscope/decode/value"
)

// A Condition is a test of values, such as order.count > 2 && order.state = Paid _.
// It is safe for concurrent use.
type Condition struct{ root *term }

// ParseCondition parses a condition.
func ParseCondition(text string) (*Condition, error) {
	p := newParser(text)
	c := &Condition{p.binary(0)}
	if err := p.finish("condition", "an operator or the end; are all brackets matched?"); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Condition) String() string { return c.root.text }

// Holds tests the condition. It asks eval only for the values that decide it.
func (c *Condition) Holds(eval Eval) (bool, error) { return c.root.truth(eval) }

// Value evaluates the text as a calculation, such as n + 1, whose result need not be a boolean.
func (c *Condition) Value(eval Eval) (value.Value, error) { return c.root.eval(eval) }

// Exprs returns the expressions whose values the condition may ask for, each once.
func (c *Condition) Exprs() []string {
	var texts []string
	var visit func(t *term)
	visit = func(t *term) {
		if t.kind == pathTerm && !slices.Contains(texts, t.text) {
			texts = append(texts, t.text)
		}
		for _, arg := range t.args {
			visit(arg)
		}
	}
	visit(c.root)
	return texts
}

func (t *term) truth(eval Eval) (bool, error) {
	v, err := t.eval(eval)
	if err != nil {
		return false, err
	}
	return Equal(v, value.Bool(true))
}

func (t *term) eval(eval Eval) (value.Value, error) {
	switch t.kind {
	case literalTerm:
		return t.constant, nil
	case wildcardTerm:
		return value.Value{Kind: wildcard, Text: "_"}, nil
	case pathTerm:
		return t.evalPath(eval)
	case operatorTerm:
		return t.evalOperator(eval)
	case functionTerm:
		arg, err := t.args[0].eval(eval)
		if err != nil {
			return arg, err
		}
		return functions[t.name].apply(arg.Unboxed())
	default:
		return t.evalPattern(eval)
	}
}

func (t *term) evalPath(eval Eval) (value.Value, error) {
	if eval == nil {
		return value.Value{}, fmt.Errorf("%s is not a constant; a string needs quotes", t.text)
	}
	v, err := eval(t.text)
	if err == nil && v.Kind == value.Invalid {
		err = fmt.Errorf("%s is invalid: %s", t.text, v.Reason)
	}
	return v, err
}

// evalPattern builds a constructor, a tuple, a sequence or a record.
func (t *term) evalPattern(eval Eval) (value.Value, error) {
	children := make([]value.Child, len(t.args))
	for i, arg := range t.args {
		v, err := arg.eval(eval)
		if err != nil {
			return v, err
		}
		children[i].Value = v
		if t.kind == recordTerm {
			children[i].Label = t.labels[i]
		}
	}
	switch {
	case t.kind == tupleTerm:
		return value.Value{Form: value.TupleForm}.With(value.Tuple, children...), nil
	case t.kind == sequenceTerm:
		return value.Value{Form: value.SequenceForm}.With(value.List, children...), nil
	case t.kind == recordTerm:
		return value.Value{Kind: someFields, Form: value.RecordForm}.With(value.Record, children...), nil
	case len(children) == 0:
		return value.Value{Kind: written, Form: value.ConstructorForm, Text: t.name}, nil
	}
	return value.Value{Kind: written, Form: value.ConstructorForm, Text: t.name, Loose: true}.With(value.Apply, children...), nil
}

var (
	consSyntax        = &value.Syntax{Sep: " ::", Arguments: true}
	alternativeSyntax = &value.Syntax{Open: "(", Sep: " |", Close: ")"}
)

func (t *term) evalOperator(eval Eval) (value.Value, error) {
	if t.name == "&&" || t.name == "||" {
		holds, err := t.args[0].truth(eval)
		if err == nil && holds == (t.name == "&&") {
			holds, err = t.args[1].truth(eval)
		}
		return value.Bool(holds), err
	}
	a, err := t.args[0].eval(eval)
	if err != nil {
		return a, err
	}
	b, err := t.args[1].eval(eval)
	if err != nil {
		return b, err
	}
	switch t.name {
	case "::":
		return value.Value{Kind: cons, Form: value.SequenceForm}.With(consSyntax, value.Child{Value: a}, value.Child{Value: b}), nil
	case "|":
		return value.Value{Kind: alternatives}.With(alternativeSyntax, value.Child{Value: a}, value.Child{Value: b}), nil
	case "=", "==", "<>", "!=":
		equal, err := Equal(a, b)
		return value.Bool(equal == (t.name[0] == '=')), err
	case "<", "<=", ">", ">=":
		holds, err := ordered(a.Unboxed(), t.name, b.Unboxed())
		return value.Bool(holds), err
	}
	return arithmetic(a.Unboxed(), t.name, b.Unboxed())
}

func isNumber(f value.Form) bool { return f == value.IntegerForm || f == value.FloatForm }

// arithmetic works on integers of any size, so nothing overflows. With a float on either side it works on floats.
func arithmetic(a value.Value, op string, b value.Value) (value.Value, error) {
	if !isNumber(a.Form) || !isNumber(b.Form) {
		return a, fmt.Errorf("%s needs two numbers, not %s and %s", op, brief(a), brief(b))
	}
	if a.Form == value.FloatForm || b.Form == value.FloatForm {
		return floatArithmetic(a.Float64(), op, b.Float64())
	}
	const widestShift = 1 << 10
	x, y := a.BigInt(), b.BigInt()
	switch {
	case y.Sign() == 0 && (op == "/" || op == "mod" || op == "%"):
		return a, fmt.Errorf("%v %s 0 is a division by zero", x, op)
	case op != "lsl" && op != "asr":
		return value.BigInteger(integerOperators[op](new(big.Int), x, y)), nil
	case !y.IsUint64() || y.Uint64() > widestShift:
		return a, fmt.Errorf("cannot shift by %v bits", y)
	case op == "lsl":
		return value.BigInteger(x.Lsh(x, uint(y.Uint64()))), nil
	}
	return value.BigInteger(x.Rsh(x, uint(y.Uint64()))), nil
}

var integerOperators = map[string]func(z, x, y *big.Int) *big.Int{
	"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "/": (*big.Int).Quo, "mod": (*big.Int).Rem, "%": (*big.Int).Rem,
	"land": (*big.Int).And, "lor": (*big.Int).Or, "lxor": (*big.Int).Xor,
}

func floatArithmetic(x float64, op string, y float64) (value.Value, error) {
	switch op {
	case "+":
		return value.Float(x + y), nil
	case "-":
		return value.Float(x - y), nil
	case "*":
		return value.Float(x * y), nil
	case "/":
		return value.Float(x / y), nil
	case "mod", "%":
		return value.Float(math.Mod(x, y)), nil
	}
	return value.Value{}, fmt.Errorf("%s needs two integers", op)
}

// A function is one that a condition may call, with or without a module before its name.
type function struct {
	apply  func(value.Value) (value.Value, error)
	result value.Form // OpaqueForm if it depends on the argument
}

var functions = map[string]function{
	"length": {length, value.IntegerForm}, "len": {length, value.IntegerForm}, "cardinal": {length, value.IntegerForm},
	"float": {toFloat, value.FloatForm}, "float_of_int": {toFloat, value.FloatForm},
	"not": {negation, value.BoolForm}, "-": {apply: minus}, "abs": {apply: abs},
	"fst": {apply: component(0)}, "snd": {apply: component(1)},
	// Values are printed with these around them, so that they read as OCaml.
	"lazy": {apply: same}, "ref": {apply: same}, "make": {apply: same}, "return": {apply: same},
	"of_string": {apply: same}, "of_list": {apply: same}, "of_seq": {apply: same}, "to_seq": {apply: same},
}

func same(v value.Value) (value.Value, error) { return v, nil }

func negation(v value.Value) (value.Value, error) {
	holds, err := Equal(v, value.Bool(true))
	return value.Bool(!holds), err
}

func minus(v value.Value) (value.Value, error) { return arithmetic(value.Integer(-1), "*", v) }

func toFloat(v value.Value) (value.Value, error) { return arithmetic(value.Float(1), "*", v) }

func abs(v value.Value) (value.Value, error) {
	negative, err := ordered(v, "<", value.Integer(0))
	if err != nil || !negative {
		return v, err
	}
	return minus(v)
}

func component(i int) func(value.Value) (value.Value, error) {
	return func(v value.Value) (value.Value, error) {
		if v.Form != value.TupleForm || v.Len != 2 {
			return v, fmt.Errorf("%s is not a pair", brief(v))
		}
		child, _ := v.Child(i)
		return child.Value, nil
	}
}

func length(v value.Value) (value.Value, error) {
	switch {
	case v.Form == value.StringForm:
		return value.Integer(int64(v.StringLen())), nil
	case isUntypedZero(v): // an empty list
		return value.Integer(0), nil
	case !isCollection(v):
		return v, fmt.Errorf("%s has no length", brief(v))
	case v.Len >= 0:
		return value.Integer(int64(v.Len)), nil
	}
	var n int64
	for child := range v.All {
		if child.Value.Kind == value.Invalid {
			return v, fmt.Errorf("the length is unknown: after %d elements, %s", n, child.Value.Reason)
		}
		n++
	}
	return value.Integer(n), nil
}

// brief returns a value as it stands in a message.
func brief(v value.Value) string {
	const width = 60
	return value.Summary(v, width)
}
