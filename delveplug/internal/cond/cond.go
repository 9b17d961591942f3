// Package cond parses and tests the conditions of breakpoints in OCaml code,
// such as order.count > 2 && order.item = "tea".
package cond

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/camlscope/camlscope/decode/value"
)

// An Eval gives the value of an expression such as order.count.
type Eval func(expr string) (value.Value, error)

// A Cond is a parsed condition.
type Cond func(Eval) (bool, error)

// maxLength keeps parsing, which is quadratic and recursive, quick and shallow.
const maxLength = 2000

// Parse reads comparisons joined by &&, ||, not and parentheses. Each side of
// a comparison is an expression, or a value written as it is printed.
func Parse(text string) (Cond, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("a condition is limited to %d bytes", maxLength)
	}
	text = strings.TrimSpace(text)
	outline, err := outline(text)
	if err != nil {
		return nil, err
	}
	for _, op := range []string{"||", "&&"} {
		if i := strings.Index(outline, op); i >= 0 {
			return join(text[:i], text[i+len(op):], op == "||")
		}
	}
	if at := regexp.MustCompile(`<>|!=|[<>=]=?`).FindStringIndex(outline); at != nil {
		return comparison(text[:at[0]], text[at[0]:at[1]], text[at[1]:])
	}
	if rest, ok := strings.CutPrefix(text, "not"); ok && (strings.HasPrefix(rest, " ") || strings.HasPrefix(rest, "(")) {
		c, err := Parse(rest)
		return func(eval Eval) (bool, error) { holds, err := c(eval); return !holds, err }, err
	}
	if strings.HasPrefix(text, "(") && strings.TrimLeft(outline[1:], "_") == ")" {
		return Parse(text[1 : len(text)-1])
	}
	return comparison(text, "=", "true")
}

// outline returns text with all that is inside quotes or brackets blanked out.
func outline(text string) (string, error) {
	quoted := regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\[^']+|\\'|[^'\\])'`)
	out := []byte(quoted.ReplaceAllStringFunc(text, func(s string) string { return strings.Repeat("_", len(s)) }))
	depth := 0
	for i, b := range out {
		if b == '"' {
			return "", errors.New("the condition has a string that does not end")
		}
		if strings.IndexByte(")]}", b) >= 0 {
			depth--
		}
		if depth < 0 {
			break
		}
		if depth > 0 {
			out[i] = '_'
		}
		if strings.IndexByte("([{", b) >= 0 {
			depth++
		}
	}
	if depth != 0 {
		return "", errors.New("the condition's brackets do not match")
	}
	return string(out), nil
}

// join returns left || right if decisive is true, and else left && right.
func join(left, right string, decisive bool) (Cond, error) {
	l, err := Parse(left)
	if err != nil {
		return nil, err
	}
	r, err := Parse(right)
	return func(eval Eval) (bool, error) {
		if holds, err := l(eval); err != nil || holds == decisive {
			return holds, err
		}
		return r(eval)
	}, err
}

func comparison(left, op, right string) (Cond, error) {
	left, right = strings.TrimSpace(left), strings.TrimSpace(right)
	if left == "" || right == "" {
		return nil, errors.New(`a condition compares two values, as in: order.count > 2 && order.item = "tea"`)
	}
	return func(eval Eval) (bool, error) {
		a, err := operand(left, eval)
		if err != nil {
			return false, err
		}
		b, err := operand(right, eval)
		if err != nil {
			return false, err
		}
		return compare(a, op, b)
	}, nil
}

// maxNodes is the size of the largest value that a condition can compare.
const maxNodes = 100_000

// operand returns one side of a comparison as it would be printed.
func operand(text string, eval Eval) (string, error) {
	if _, isNumber := number(text); isNumber || text == "true" || text == "false" || strings.ContainsAny(text[:1], "\"'`([{") {
		return text, nil
	}
	if name, _, _ := strings.Cut(text, " "); unicode.IsUpper(rune(name[0])) && !strings.Contains(name, ".") {
		return text, nil // a constructor
	}
	v, err := eval(text)
	if err != nil {
		return "", err
	}
	if v.Kind == value.Invalid {
		return "", fmt.Errorf("%s is invalid: %s", text, v.Reason)
	}
	var b strings.Builder
	outcome, err := value.WriteText(context.Background(), &b, v, value.Limits{Length: maxNodes, Nodes: maxNodes}, 0)
	if err == nil && (outcome.Cut || b.Len() == 0) {
		err = fmt.Errorf("%s is too large to compare; compare a part of it", text)
	}
	return b.String(), err
}

func compare(a, op, b string) (bool, error) {
	x, xok := number(a)
	y, yok := number(b)
	switch {
	case xok && yok:
		return holds(op, x.Cmp(y)), nil
	case a == "nan" || b == "nan":
		return op == "<>" || op == "!=", nil
	case xok != yok:
		return false, fmt.Errorf("cannot compare %.40s with %.40s; without a .cmt file, constructors and booleans are numbers", a, b)
	case a[0] == b[0] && (a[0] == '"' || a[0] == '\''):
		return holds(op, cmp.Compare(unquote(a), unquote(b))), nil
	case holds(op, -1) == holds(op, 1):
		return holds(op, cmp.Compare(squeeze(a), squeeze(b))), nil
	}
	return false, fmt.Errorf("%s compares numbers, characters and strings, not %.40s", op, a)
}

func holds(op string, order int) bool {
	switch op {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	case "<>", "!=":
		return order != 0
	}
	return order == 0
}

// number reads an integer of any OCaml type, or a float.
func number(text string) (*big.Float, bool) {
	text = strings.ReplaceAll(text, "_", "")
	if n, ok := new(big.Int).SetString(strings.TrimRight(text, "lLn"), 0); ok {
		return new(big.Float).SetInt(n), true
	}
	if text == "neginfinity" {
		text = "-inf"
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || text == "inf" {
		return nil, false
	}
	return big.NewFloat(f), true
}

// unquote returns the bytes of a string or character literal.
func unquote(literal string) string {
	return regexp.MustCompile(`\\(\d{3}|x[[:xdigit:]]{2}|.)`).ReplaceAllStringFunc(strings.TrimSuffix(literal[1:], literal[:1]), func(escape string) string {
		code := escape[1:]
		if n, err := strconv.ParseUint(code, 10, 8); err == nil {
			return string([]byte{byte(n)})
		}
		if r, _, _, err := strconv.UnquoteChar(escape, 0); err == nil {
			return string([]byte{byte(r)})
		}
		return code
	})
}

// squeeze removes the spaces that are not inside strings.
func squeeze(text string) string {
	return regexp.MustCompile(`("(\\.|[^"\\])*")|\s+`).ReplaceAllString(text, "$1")
}

// ParseHits reads a condition on the count of hits, as Delve writes it: a
// number, which may follow ==, !=, <, <=, >, >= or %.
func ParseHits(text string) (func(hits uint64) bool, error) {
	digits := strings.TrimLeft(text, "=!<>% ")
	op := strings.TrimSpace(strings.TrimSuffix(text, digits))
	n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 64)
	switch {
	case err == nil && op == "%" && n > 0:
		return func(hits uint64) bool { return hits%n == 0 }, nil
	case err == nil && slices.Contains([]string{"", "==", "!=", "<", "<=", ">", ">="}, op):
		return func(hits uint64) bool { return holds(op, cmp.Compare(hits, n)) }, nil
	}
	return nil, fmt.Errorf("%q is no hit count; write 3, > 3 or %% 3", text)
}
