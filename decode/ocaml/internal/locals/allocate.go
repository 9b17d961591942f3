package locals

import (
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// function evaluates one, which is to build its closure.
func (w *walker) function(e *typedtree.Expr) *term {
	p := w.reach(e)
	w.definitions[e.Func] = w.scope
	b := w.allocationAt(e, func(b *flow.Block) bool { return b.Tag == int(repr.ClosureTag) })
	if b == nil {
		w.shareBody(p)
		return w.add(&term{kind: static, expr: e})
	}
	t := w.unknown()
	t.values = slices.Clone(b.Values)
	if env := w.environment(e.Func); env.Known && !env.Open && len(b.Fields) == w.Unit.EnvironmentOffset(e.Func)+len(env.Vars) {
		for i, v := range env.Vars {
			if captured := w.bound[v]; captured != nil && w.refs[v] == nil {
				w.passed(captured, b.Fields[len(b.Fields)-len(env.Vars)+i])
			}
		}
	}
	return t
}

// allocationAt returns the only block that e allocates and that fits, or nil.
func (w *walker) allocationAt(e *typedtree.Expr, fits func(*flow.Block) bool) (found *flow.Block) {
	for _, s := range w.call.own(e) {
		switch {
		case s.block == nil || found != nil && fits(s.block): // a call may copy it
			return nil
		case fits(s.block):
			found = s.block
		}
	}
	return found
}

// allocate returns the term of a new block.
func (w *walker) allocate(e *typedtree.Expr, fields []*term) *term {
	t := w.add(&term{kind: block, expr: e, args: fields})
	isFlat := func(b *flow.Block) bool { return b.Tag == int(repr.DoubleArrayTag) }
	b := w.allocationAt(e, func(b *flow.Block) bool {
		return len(b.Fields) == len(fields) && (b.Tag == int(e.Int) || isFlat(b) && e.Layout != typedtree.Boxed)
	})
	if b == nil {
		return t
	}
	t.values = slices.Clone(b.Values)
	for i, field := range fields {
		if isFlat(b) {
			w.unbox(field).equals(b.Fields[i])
			continue
		}
		w.passed(field, b.Fields[i])
		if !t.isMutable() {
			field.users = append(field.users, t)
		}
	}
	return t
}

// isMutable reports whether the fields of a block may change.
func (t *term) isMutable() bool {
	return t.expr != nil && (t.expr.Mutable || t.expr.Kind == typedtree.Apply)
}

// isStatic reports whether t may be an address that the linker fixed.
func (t *term) isStatic() bool {
	isFixed := func(t *term) bool { return t.kind == constant || t.isStatic() }
	switch t.kind {
	case static:
		return true
	case box:
		return t.unboxed.kind == constant
	case block:
		return t.expr != nil && (!t.isMutable() || len(t.args) == 0) && !slices.ContainsFunc(t.args, func(t *term) bool { return !isFixed(t) })
	default:
		return false
	}
}
