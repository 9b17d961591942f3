package cstruct

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cdecl"
	"github.com/camlscope/camlscope/decode/cstruct/internal/cpp"
)

// typeOf returns the type of the operand of sizeof or typeof.
func (r *resolver) typeOf(x cdecl.Expr, pos cpp.Pos) (*Type, error) {
	operand := func(x cdecl.Expr) (*Type, error) { return r.resolve(&cdecl.Typeof{X: x}, pos) }
	switch x := x.(type) {
	case *cdecl.Cast:
		return r.resolve(x.To, pos)
	case *cdecl.Name:
		if x.Type != nil {
			return r.resolve(x.Type, pos)
		}
	case *cdecl.Literal:
		if x.Text[0] == '"' {
			return r.stringType(x.Text)
		}
	case *cdecl.Select:
		t, err := operand(x.X)
		if err != nil {
			return nil, err
		}
		f, err := t.field(x.Name)
		return f.Type, err
	case *cdecl.Operation:
		if x.Op == "*" && len(x.Args) == 1 {
			t, err := operand(x.Args[0])
			if err != nil {
				return nil, err
			}
			return t.dereference()
		}
	}
	c, err := r.evaluate(x, pos)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("int%d_t", 8*c.size)
	if c.unsigned {
		name = "u" + name
	}
	return r.undeclared(name)
}

func (t *Type) dereference() (*Type, error) {
	switch t.Kind {
	case Array:
		return t.Elem, nil
	case Pointer:
		return t.pointee.resolve()
	default:
		return nil, fmt.Errorf("%s is not a pointer", t.Name)
	}
}

func (r *resolver) stringType(literal string) (*Type, error) {
	text, err := strconv.Unquote(literal)
	if err != nil {
		return nil, errors.New("the escapes in this string are not supported")
	}
	char, err := r.undeclared("char")
	if err != nil {
		return nil, err
	}
	return char.Array(int64(len(text)) + 1)
}
