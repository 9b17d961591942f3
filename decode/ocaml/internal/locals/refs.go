package locals

import (
	"cmp"
	"maps"
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// refs holds the contents of the local refs that the compiler keeps in registers,
// because they never escape. It is copied, not changed.
type refs map[*typedtree.Var]*term

func (r refs) with(v *typedtree.Var, contents *term) refs {
	changed := refs{}
	maps.Copy(changed, r)
	changed[v] = contents
	return changed
}

func (r refs) sorted() []*typedtree.Var {
	return slices.SortedFunc(maps.Keys(r), func(a, b *typedtree.Var) int { return cmp.Compare(a.Stamp, b.Stamp) })
}

// A refAccess is an expression that reads or changes the only field of a variable.
type refAccess struct {
	ref    *typedtree.Expr
	writes bool
	value  *typedtree.Expr // that is assigned, or nil
	step   int64           // that is added
}

func accessOf(e *typedtree.Expr) (a refAccess, ok bool) {
	switch name := e.Primitive(); {
	case e.Kind == typedtree.Field:
		a = refAccess{ref: e.Args[0]}
	case e.Kind == typedtree.SetField:
		a = refAccess{ref: e.Args[0], writes: true, value: e.Args[1]}
	case name == "%field0":
		a = refAccess{ref: e.Args[1]}
	case name == "%setfield0":
		a = refAccess{ref: e.Args[1], writes: true, value: e.Args[2]}
	case name == "%incr":
		a = refAccess{ref: e.Args[1], writes: true, step: 1}
	case name == "%decr":
		a = refAccess{ref: e.Args[1], writes: true, step: -1}
	default:
		return a, false
	}
	return a, a.ref.IsVariable()
}

// refInRegister returns the first contents of what b binds, if that is a ref that never escapes.
func (w *walker) refInRegister(let *typedtree.Expr, b typedtree.Binding) *typedtree.Expr {
	v, e := b.Pattern.Whole(), b.Value
	if v == nil || e == nil || isDefinition(let) || len(b.Pattern.Args) > 0 {
		return nil
	}
	isRecord := e.Kind == typedtree.Block && e.Mutable && e.Layout == typedtree.Boxed && len(e.Args) == 1 && e.Int == 0
	if !isRecord && e.Primitive() != "%makemutable" || escapes(v, let.Args[0]) {
		return nil
	}
	return e.Args[len(e.Args)-1]
}

// escapes reports whether e uses v other than to read or assign its contents. Any use in a closure counts.
func escapes(v *typedtree.Var, e *typedtree.Expr) (found bool) {
	a, isAccess := accessOf(e)
	switch {
	case e.Kind == typedtree.Local:
		return e.Var == v
	case e.Kind == typedtree.Function:
		return uses(e.Func, v) > 0
	case isAccess:
		return a.value != nil && escapes(v, a.value)
	}
	e.Children(func(child *typedtree.Expr) { found = found || escapes(v, child) })
	return found
}

// accessRef evaluates e if it concerns a ref in a register. Otherwise it returns nil.
func (w *walker) accessRef(e *typedtree.Expr) *term {
	a, ok := accessOf(e)
	if !ok || w.refs[a.ref.Var] == nil {
		return nil
	}
	contents := w.refs[a.ref.Var]
	if !a.writes {
		return contents
	}
	if a.value != nil {
		contents = w.expr(a.value)
	}
	w.reach(e)
	if contents == never {
		return never
	}
	w.refs = w.refs.with(a.ref.Var, w.plus(contents, 2*a.step))
	return w.integer(0)
}

// assigned returns those of the refs that e assigns to.
func (r refs) assigned(e *typedtree.Expr) []*typedtree.Var {
	changed := refs{}
	var visit func(*typedtree.Expr)
	visit = func(e *typedtree.Expr) {
		if a, ok := accessOf(e); ok && a.writes && r[a.ref.Var] != nil {
			changed[a.ref.Var] = r[a.ref.Var]
		}
		e.Children(visit)
	}
	if len(r) > 0 {
		visit(e)
	}
	return changed.sorted()
}

// forget returns r as it stands at some point within e.
func (w *walker) forget(r refs, e *typedtree.Expr) refs {
	for _, v := range r.assigned(e) {
		r = r.with(v, w.unknown())
	}
	return r
}

// repeat evaluates a loop once, with an induction for each thing that it changes.
func (w *walker) repeat(e *typedtree.Expr) *term {
	isFor, body := e.Kind == typedtree.For, e.Args[len(e.Args)-1]
	var first, last *term
	if isFor {
		first, last = w.expr(e.Args[0]), w.expr(e.Args[1])
	}
	entry, head := w.refs, w.refs
	changed := entry.assigned(e)
	for _, v := range changed {
		head = head.with(v, w.induction(e, entry[v]))
	}
	w.loop = &arm{outer: w.loop, loop: e}
	exit := head
	end := w.branch(head, func() *term {
		if isFor {
			index := w.induction(e, first)
			index.args = append(index.args, w.plus(index, 2*e.Int))
			w.bind(e.Var, index, Local)
		} else {
			w.expr(e.Args[0])
			exit = w.refs
		}
		return w.expr(body)
	})
	w.loop = w.loop.outer
	for _, v := range changed {
		w.closeInduction(head[v], end.refs[v])
	}
	// A for tests before its first round, unless its bounds are constants, and after each.
	switch {
	case !isFor:
		w.refs = exit
	case first.kind == constant && last.kind == constant && (last.n-first.n)*e.Int >= 0:
		w.refs = end.refs
	default:
		w.join(entry, []branch{{w.integer(0), entry}, {w.integer(0), end.refs}})
	}
	return w.integer(0)
}

func (w *walker) induction(loop *typedtree.Expr, first *term) *term {
	if first == never {
		first = w.unknown()
	}
	t := w.add(&term{kind: induction, expr: loop, args: []*term{first}})
	if first.mayBeUnboxed() {
		w.unbox(t)
	}
	return t
}

func (w *walker) closeInduction(t, next *term) {
	if next == never {
		next = t
	}
	if next.mayBeUnboxed() {
		w.unbox(t)
	}
	t.args = append(t.args, next)
	if t.unboxed != nil {
		t.unboxed.args = append(t.unboxed.args, w.unbox(next))
	}
}
