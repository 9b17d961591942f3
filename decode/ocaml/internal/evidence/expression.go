package evidence

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A context is one copy of some source in a compiled function: its own, or what was inlined at a call.
type context struct {
	own *typedtree.Func // the compiled function's source; nil in an inlined copy, and if not known

	caller *context
	call   *typedtree.Expr // in the caller; nil if it is not known
	unit   *typedtree.Unit // of the inlined code
}

// operands returns what the call gives each parameter of fn, or nil unless it is a full call of fn.
func (c *context) operands(fn *typedtree.Func) []*typedtree.Expr {
	if c.call == nil || fn.Kind != typedtree.Ordinary || !c.unit.IsCompiled(fn) {
		return nil
	}
	_, operands := c.call.Callee()
	if len(operands) != len(fn.Params) || slices.Contains(operands, nil) {
		return nil
	}
	return operands
}

// An expression is one copy of an expression of the source.
type expression struct {
	*typedtree.Expr
	in *context
}

// A name is that of a variable or a field. Those of a higher rank mean more to the function's author.
type name struct {
	text     string
	variable *typedtree.Var // nil for a field
	rank     int
}

// The ranks of names. The parameters and locals of inlined code have none.
const (
	fieldRank = 1 + iota
	inlinedCaptureRank
	localRank
	outsideRank
)

// maxSteps bounds a chain of aliases and inlined calls.
const maxSteps = 64

// isOwn reports whether e is in the compiled function's own text.
func (e expression) isOwn() bool { return e.in.own != nil && e.in.own.Encloses(e.In) }

// variable returns the one that e is, or nil.
func (e expression) variable() *typedtree.Var {
	if !e.IsVariable() {
		return nil
	}
	return e.Var
}

// nameOf ranks a variable that is in scope at e.
func (e expression) nameOf(v *typedtree.Var) name {
	n := name{text: v.Name, variable: v}
	switch {
	case v.Name == "param" || strings.ContainsAny(v.Name, "*-"): // the compiler made it up
	case e.isOwn() && e.isOutside(v):
		n.rank = outsideRank
	case e.isOwn():
		n.rank = localRank
	case v.In != e.In:
		n.rank = inlinedCaptureRank
	}
	if n.rank == 0 {
		n.text = ""
	}
	return n
}

// isOutside reports whether the code around e is given v, and does not compute it.
func (e expression) isOutside(v *typedtree.Var) bool {
	if !e.isOwn() {
		return v.In != e.In
	}
	return !e.in.own.Encloses(v.In) || v.In == e.in.own && v.In.Parameter(v) >= 0
}

// source follows casts, aliases and the parameters of inlined functions back to where a value comes from.
func (e expression) source() (c clue) {
	for range maxSteps {
		c.expression = e
		v := e.variable()
		if v != nil {
			c.names = append(c.names, e.nameOf(v))
		}
		switch {
		case e.IsCast():
			e.Expr = e.Args[1]
		case e.Kind == typedtree.Field:
			c.names = append(c.names, name{text: e.Name, rank: fieldRank})
			return c
		case v == nil || v.In != e.In:
			return c
		case v.Value != nil && isAlias(v.Value):
			e.Expr = v.Value
		case v.In.Parameter(v) >= 0 && e.in.operands(v.In) != nil:
			e = expression{e.in.operands(v.In)[v.In.Parameter(v)], e.in.caller}
		default:
			return c
		}
	}
	return c
}

func isAlias(e *typedtree.Expr) bool {
	_, _, isRead := expression{Expr: e}.read()
	return isRead || e.Kind == typedtree.Local || e.IsCast()
}

// result follows the value of e out through the inlined calls that return it.
func (e expression) result() (c clue) {
	for {
		c.expression = e
		for _, v := range e.In.Vars {
			if v.Value.Yields(e.Expr) {
				c.names = append(c.names, e.nameOf(v))
			}
		}
		if e.in.operands(e.In) == nil || !e.In.Body.Yields(e.Expr) {
			return c
		}
		e = expression{e.in.call, e.in.caller}
	}
}

// read returns the block and the field that e reads, if it is a read of a boxed field.
func (e expression) read() (block expression, field int, ok bool) {
	switch {
	case e.Kind == typedtree.Field && e.Layout == typedtree.Boxed:
		return expression{e.Args[0], e.in}, int(e.Int), true
	case e.Primitive() == "%field0":
		return expression{e.Args[1], e.in}, 0, true
	case e.Primitive() == "%field1":
		return expression{e.Args[1], e.in}, 1, true
	}
	return expression{}, 0, false
}

// isMutable reports whether a read is of a field that may change.
func (e expression) isMutable() bool {
	return e.Mutable || e.Kind == typedtree.Apply && strings.Contains(e.Args[0].Name, "!")
}

// isFromOutside reports whether e is, or is part of, a value that the compiled function is given.
// With inlined, one that inlined code captured counts too.
func (e expression) isFromOutside(inlined bool) bool {
	for range maxSteps {
		e = e.source().expression
		block, _, isRead := e.read()
		if !isRead {
			return e.variable() != nil && e.isOutside(e.Var) && (inlined || e.isOwn())
		}
		e = block
	}
	return false
}

func (c clue) strength() Strength {
	if c.isFromOutside(true) {
		return Declared
	}
	return Used
}

// typeOf returns the type of e. That of a variable is as it was bound, and not as one use sees it.
// In inlined code, type variables stand for what the call says, or else for holes.
func (f *Function) typeOf(e expression) *types.Type {
	t := e.Type()
	if e.variable() != nil {
		t = e.Var.Type()
	}
	if t == nil || e.isOwn() {
		return t
	}
	return f.unifier.Close(t, f.bindings(e.In, e.in))
}

// bindings returns what the type variables of a function stand for in one copy of it.
func (f *Function) bindings(fn *typedtree.Func, in *context) types.Bindings {
	operands := in.operands(fn)
	if operands == nil {
		return nil
	}
	outer, b := f.bindings(in.call.In, in.caller), types.Bindings{}
	for i, p := range fn.Params {
		f.unifier.Match(p.Type(), f.unifier.Close(operands[i].Type(), outer), b)
	}
	f.unifier.Match(fn.Result(), f.unifier.Close(in.call.Type(), outer), b)
	return b
}
