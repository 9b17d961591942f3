package cstruct

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cdecl"
	"github.com/camlscope/camlscope/decode/cstruct/internal/cpp"
)

// A constant is the value of an integer expression, with its promoted C type.
type constant struct {
	n        int64 // an unsigned value of 8 bytes keeps its bits
	size     int64 // 4 or 8
	unsigned bool
}

// as converts c to an integer type, then promotes it.
func (c constant) as(size int64, unsigned bool) constant {
	shift := 64 - 8*min(size, 8)
	n := c.n << shift >> shift
	if unsigned {
		n = int64(uint64(c.n) << shift >> shift)
	}
	return constant{n, min(max(size, 4), 8), unsigned && size >= 4}
}

// narrowed gives an enumerator the type int, if it fits.
func (c constant) narrowed() constant {
	if c.n == int64(int32(c.n)) && (c.n >= 0 || !c.unsigned) {
		return constant{n: c.n, size: 4}
	}
	return c
}

func truth(b bool) constant {
	if b {
		return constant{n: 1, size: 4}
	}
	return constant{size: 4}
}

// count evaluates a length, a width or an alignment.
func (r *resolver) count(x cdecl.Expr, pos cpp.Pos) (int64, error) {
	c, err := r.evaluate(x, pos)
	switch {
	case err != nil:
		return 0, err
	case c.n < 0 && !c.unsigned:
		return 0, at(pos, fmt.Errorf("a size cannot be negative, as %d is", c.n))
	case c.n < 0 || c.n > r.abi.maxSize():
		return 0, at(pos, fmt.Errorf("%d is too large for %s", uint64(c.n), r.abi))
	}
	return c.n, nil
}

func (r *resolver) evaluate(x cdecl.Expr, pos cpp.Pos) (c constant, err error) {
	defer func() { r.file.depth, err = r.file.depth-1, at(pos, err) }()
	if err := r.file.descend(); err != nil {
		return c, err
	}
	switch x := x.(type) {
	case *cdecl.Literal:
		return r.literal(x.Text)
	case *cdecl.Name:
		return r.name(x, pos)
	case *cdecl.Operation:
		return r.operation(x, pos)
	case *cdecl.Cast:
		return r.cast(x, pos)
	case *cdecl.Measure:
		return r.measure(x, pos)
	case *cdecl.Offsetof:
		t, err := r.resolve(x.In, pos)
		if err != nil {
			return c, err
		}
		offset, err := t.Offset(x.Path)
		return constant{offset, r.abi.rules().word, true}, err
	case *cdecl.Bad:
		return c, locatedError{x.Err}
	}
	return c, errNotConstant
}

var errNotConstant = errors.New("an integer constant is needed here")

// literal gives a number the first type that holds it, as C does.
func (r *resolver) literal(text string) (constant, error) {
	if body, ok := strings.CutPrefix(text, "'"); ok {
		ch, _, rest, err := strconv.UnquoteChar(strings.Replace(body, `\0'`, `\000'`, 1), '\'')
		if err != nil || rest != "'" {
			return constant{}, fmt.Errorf("the character constant %s is not supported", text)
		}
		return constant{n: int64(ch)}.as(1, r.abi.rules().unsignedChar), nil
	}
	digits := strings.TrimRight(text, "uUlL")
	suffix := strings.ToLower(text[len(digits):])
	n, err := strconv.ParseUint(digits, 0, 64)
	if err != nil {
		return constant{}, fmt.Errorf("%.40s is not an integer of up to 64 bits", text)
	}
	c := constant{int64(n), 4, strings.Contains(suffix, "u")}
	mayBeUnsigned := c.unsigned || digits[0] == '0'
	switch {
	case strings.Contains(suffix, "ll"), n > math.MaxUint32, n > math.MaxInt32 && !mayBeUnsigned:
		c.size = 8
	case strings.Contains(suffix, "l"):
		c.size = r.abi.rules().word
	}
	c.unsigned = c.unsigned || n>>(8*c.size-1) != 0
	return c, nil
}

func (r *resolver) name(x *cdecl.Name, pos cpp.Pos) (constant, error) {
	if known, ok := r.constants[x]; ok {
		return known.constant, known.err
	}
	switch {
	case x.Enum != nil:
		// An enumerator is known once those before it are, whatever follows.
		_, err := r.resolve(x.Enum, pos)
		if known, ok := r.constants[x]; ok {
			return known.constant, nil
		}
		return constant{}, err
	case x.Value != nil:
		c, err := r.cast(&cdecl.Cast{To: x.Type, X: x.Value}, x.Pos)
		r.constants[x] = evaluated{c, err}
		return c, err
	case x.Type != nil:
		return constant{}, fmt.Errorf("%s is not a constant", x.Name)
	}
	return constant{}, fmt.Errorf("%s is not defined; include its header, or define it with -D", x.Name)
}

func (r *resolver) cast(x *cdecl.Cast, pos cpp.Pos) (constant, error) {
	t, err := r.resolve(x.To, pos)
	if err != nil {
		return constant{}, err
	}
	c, err := r.evaluate(x.X, pos)
	switch {
	case err != nil:
		return c, err
	case !t.isInteger() || t.Size > 8:
		return c, errNotConstant
	case t.Kind == Bool:
		return truth(c.n != 0), nil
	}
	return c.as(t.Size, t.Kind == Uint), nil
}

func (r *resolver) measure(x *cdecl.Measure, pos cpp.Pos) (constant, error) {
	t, err := r.resolve(x.Of, pos)
	if err != nil {
		return constant{}, err
	}
	c := constant{t.Size, r.abi.rules().word, true}
	if x.Op == "sizeof" {
		if t.flexible() {
			return c, fmt.Errorf("the size of %s is not known", t.Name)
		}
		return c, nil
	}
	if of, ok := x.Of.(*cdecl.Typeof); ok && of.X != nil {
		return c, errors.New("the alignment of an expression is not supported")
	}
	c.n = t.Align
	for t.Kind == Array && t.Align == t.Elem.Align {
		t = t.Elem
	}
	// i386 prefers 8 for the scalars that it aligns to 4 in a struct, and GNU's operator says so.
	if strings.HasPrefix(x.Op, "__") && t.Size == 8 && !t.isRecord() && t.Kind != Array && t.Align == t.Underlying().Align {
		c.n = 8
	}
	return c, nil
}

func (r *resolver) operation(x *cdecl.Operation, pos cpp.Pos) (constant, error) {
	a, err := r.evaluate(x.Args[0], pos)
	switch {
	case err != nil:
		return a, err
	case len(x.Args) == 1:
		return unary(x.Op, a)
	case x.Op == "&&" && a.n == 0, x.Op == "||" && a.n != 0:
		return truth(a.n != 0), nil
	case x.Op == "?":
		return r.choose(a.n != 0, x.Args[1], x.Args[2], pos)
	}
	b, err := r.evaluate(x.Args[1], pos)
	if err != nil {
		return b, err
	}
	return binaryOp(x.Op, a, b)
}

// choose evaluates a conditional. The branch not taken gives only its type.
func (r *resolver) choose(condition bool, yes, no cdecl.Expr, pos cpp.Pos) (constant, error) {
	if !condition {
		yes, no = no, yes
	}
	c, err := r.evaluate(yes, pos)
	if other, otherErr := r.evaluate(no, pos); err == nil && otherErr == nil {
		c, _ = balance(c, other)
	}
	return c, err
}

func unary(op string, a constant) (constant, error) {
	switch op {
	case "+":
	case "-":
		a.n = -a.n
	case "~":
		a.n = ^a.n
	case "!":
		return truth(a.n == 0), nil
	default:
		return a, errNotConstant
	}
	return a.as(a.size, a.unsigned), nil
}

// balance performs C's usual arithmetic conversions.
func balance(a, b constant) (_, _ constant) {
	size := max(a.size, b.size)
	unsigned := a.unsigned && a.size == size || b.unsigned && b.size == size
	return a.as(size, unsigned), b.as(size, unsigned)
}

func binaryOp(op string, a, b constant) (constant, error) {
	if op == "<<" || op == ">>" {
		if b.n < 0 || b.n >= 8*a.size {
			return a, fmt.Errorf("a shift by %d bits is out of range", b.n)
		}
	} else {
		a, b = balance(a, b)
	}
	if (op == "/" || op == "%") && b.n == 0 {
		return a, errors.New("division by zero")
	}
	var test bool
	if a.unsigned {
		a.n, test = arithmetic(op, uint64(a.n), uint64(b.n))
	} else {
		a.n, test = arithmetic(op, a.n, b.n)
	}
	if test {
		return truth(a.n != 0), nil
	}
	return a.as(a.size, a.unsigned), nil
}

// arithmetic applies op, and reports whether the result is a truth value.
func arithmetic[T int64 | uint64](op string, a, b T) (n int64, test bool) {
	switch op {
	case "+":
		return int64(a + b), false
	case "-":
		return int64(a - b), false
	case "*":
		return int64(a * b), false
	case "/":
		return int64(a / b), false
	case "%":
		return int64(a % b), false
	case "<<":
		return int64(a << b), false
	case ">>":
		return int64(a >> b), false
	case "&":
		return int64(a & b), false
	case "|":
		return int64(a | b), false
	case "^":
		return int64(a ^ b), false
	}
	return truth(map[string]bool{
		"<": a < b, ">": a > b, "<=": a <= b, ">=": a >= b, "==": a == b, "!=": a != b,
		"&&": a != 0 && b != 0, "||": a != 0 || b != 0,
	}[op]).n, true
}
