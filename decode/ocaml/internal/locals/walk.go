package locals

import (
	"cmp"
	"maps"
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// A walker evaluates a function's source symbolically, in the order of the compiled
// code, and notes what ties each term to the machine's values.
type walker struct {
	*Function
	convention
	terms

	bound   map[*typedtree.Var]*term
	globals map[string]*term
	// definitions holds what is in scope where each local function is defined.
	definitions map[*typedtree.Func]*binding
	// unmapped holds the calls that the frame tables lack, by where DWARF says that they start.
	unmapped map[lineColumn][]*flow.Call
	writes   []write
	self     *term // the first argument
	steps    int

	// Where the walk is.
	call     *activation
	scope    *binding
	arm      *arm
	refs     refs
	loop     *arm   // the innermost, with the loops around it
	matching *point // where the patterns being walked are matched
	handler  *term  // the exception that the innermost handler receives
}

// A binding is a variable in scope, and the head of a list of all that are.
type binding struct {
	*typedtree.Var
	term  *term // nil for a ref that lives in a register
	role  Role
	outer *binding
}

// An arm is one branch of a conditional, or the body of a loop. The nil arm is all of the function.
type arm struct {
	outer *arm
	loop  *typedtree.Expr // set in the list that has only loops
}

func (a *arm) encloses(inner *arm) bool {
	for inner != a && inner != nil {
		inner = inner.outer
	}
	return inner == a
}

// A point is the evaluation of one expression.
type point struct {
	expr  *typedtree.Expr // nil at the function's entry, and where it is not known
	call  *activation
	scope *binding
	arm   *arm
	loop  *arm
	// order is its place among all points, operands first.
	order int
	// refs is as it stands once the operands are evaluated.
	refs refs
	// isInlined marks a call that the code does not make.
	isInlined bool
}

// An occurrence says that a term has a type, within an arm.
type occurrence struct {
	term *term
	typ  typedtree.TypeOf
	arm  *arm
	call *activation
	// isName says that the term was computed elsewhere.
	isName bool
}

// maxSteps bounds the expressions walked for one function, inlined ones included.
const maxSteps = 100_000

// expr returns the term of e.
func (w *walker) expr(e *typedtree.Expr) *term {
	w.steps++
	if w.steps > maxSteps {
		return w.unknown()
	}
	t := w.evaluate(e)
	w.occurs(t, e.Type, e.Kind == typedtree.Local || e.Kind == typedtree.Global)
	return t
}

func (w *walker) occurs(t *term, typ typedtree.TypeOf, isName bool) {
	if typ != nil && t != never && t.kind != constant {
		w.occurrences = append(w.occurrences, occurrence{t, typ, w.arm, w.call, isName})
	}
}

// reach notes that the operands of e are evaluated, and e itself is next.
func (w *walker) reach(e *typedtree.Expr) *point {
	p := &point{expr: e, call: w.call, scope: w.scope, arm: w.arm, loop: w.loop, order: len(w.points), refs: w.refs}
	w.points = append(w.points, p)
	for _, s := range w.call.at(e) {
		if w.handler != nil && w.call.spans[keyOf(e)] == 1 { // a function with a handler is never inlined
			w.handler.equals(s.call.Exception)
		}
	}
	return p
}

func (w *walker) evaluate(e *typedtree.Expr) *term {
	if t := w.accessRef(e); t != nil {
		return t
	}
	switch e.Kind {
	case typedtree.Local, typedtree.Global:
		return w.name(e)
	case typedtree.Integer:
		return w.integer(e.Int)
	case typedtree.Constant:
		return w.literal(e)
	case typedtree.Let:
		return w.let(e)
	case typedtree.Function:
		return w.function(e)
	case typedtree.Apply:
		return w.apply(e)
	case typedtree.Match, typedtree.Try:
		return w.match(e)
	case typedtree.If:
		return w.conditional(e, e.Args[0], e.Args[1:]...)
	case typedtree.Sequence:
		return w.sequence(e.Args)
	case typedtree.While, typedtree.For:
		return w.repeat(e)
	}
	return w.operation(e)
}

// operation evaluates an expression that first evaluates all of its operands.
func (w *walker) operation(e *typedtree.Expr) *term {
	if e.Base != nil {
		w.expr(e.Base)
	}
	args := w.operands(e.Args)
	p := w.reach(e)
	switch {
	case e.Kind == typedtree.Block && e.Layout == typedtree.Unboxed && len(args) == 1:
		return args[0]
	case e.Kind == typedtree.Block:
		return w.allocate(e, args)
	case e.Kind == typedtree.Field && e.Mutable:
		return w.field(args[0], e.Int, e.Layout, w.reading(e.Span))
	case e.Kind == typedtree.Field:
		return w.field(args[0], e.Int, e.Layout, nil)
	case e.Kind == typedtree.SetField:
		return w.write(e, w.plus(args[0], e.Int*repr.WordSize), args[1])
	case e.Kind == typedtree.Instance:
		return w.instance(e, args)
	case e.Kind == typedtree.Send:
		return w.result(p, w.callsAt(e))
	case e.Kind == typedtree.Other && len(args) == 1 && e.Args[0].Kind == typedtree.Integer && e.Args[0].Name == "false":
		return never // assert false
	}
	return w.unknown()
}

// operands evaluates expressions from right to left, as native code does. A nil one is unknown.
func (w *walker) operands(exprs []*typedtree.Expr) []*term {
	args := make([]*term, len(exprs))
	for i, e := range slices.Backward(exprs) {
		if e != nil {
			args[i] = w.expr(e)
		}
		if e == nil || args[i] == never {
			args[i] = w.unknown()
		}
	}
	return args
}

func (w *walker) sequence(exprs []*typedtree.Expr) *term {
	outer := w.scope
	defer func() { w.scope = outer }()
	last, returns := w.unknown(), true
	for _, e := range exprs {
		last = w.expr(e)
		returns = returns && last != never
	}
	switch {
	case !returns:
		return never
	case slices.ContainsFunc(exprs, isDefinition) || len(exprs) != 2:
		return w.unknown() // a structure
	}
	return last
}

// isDefinition reports whether e is an item of a structure, whose names stay in scope after it.
func isDefinition(e *typedtree.Expr) bool { return e.Kind == typedtree.Let && len(e.Args) == 0 }

// name returns the term of a variable or a global.
func (w *walker) name(e *typedtree.Expr) *term {
	if e.Kind == typedtree.Global {
		if w.globals[e.Name] == nil {
			w.globals[e.Name] = w.add(&term{kind: static, expr: e})
		}
		return w.globals[e.Name]
	}
	if e.Name != "" { // a member of a module
		return w.unknown()
	}
	if w.bound[e.Var] == nil {
		w.bound[e.Var] = w.free(e)
	}
	return w.bound[e.Var]
}

// free returns the term of a variable from outside the function that its closure does not hold.
func (w *walker) free(e *typedtree.Expr) *term {
	switch value := e.Var.Value; {
	case value != nil && value.Kind == typedtree.Integer:
		return w.integer(value.Int)
	case value != nil && value.Kind == typedtree.Constant:
		return w.literal(value)
	case e.Var.Global:
		return w.add(&term{kind: static, expr: e})
	case value != nil && value.IsVariable():
		return w.name(value)
	}
	return w.unknown()
}

func (w *walker) bind(v *typedtree.Var, t *term, role Role) {
	if t == never {
		t = w.unknown()
	}
	w.bound[v], w.scope = t, &binding{v, t, role, w.scope}
}

func (w *walker) let(e *typedtree.Expr) *term {
	outer := w.scope
	if e.Recursive {
		w.letRec(e)
	} else {
		w.define(e)
	}
	if isDefinition(e) {
		return w.unknown()
	}
	defer func() { w.scope = outer }()
	return w.expr(e.Args[0])
}

// define evaluates the definitions of a let, and then binds them all.
func (w *walker) define(e *typedtree.Expr) {
	values := make([]*term, len(e.Bindings))
	for i, b := range e.Bindings {
		switch initial := w.refInRegister(e, b); {
		case initial != nil:
			value := w.expr(initial)
			w.refs = w.refs.with(b.Pattern.Var, value)
		case b.Value != nil:
			values[i] = w.expr(b.Value)
		default:
			values[i] = w.unknown()
		}
	}
	w.matching = &point{expr: e, call: w.call, scope: w.scope, arm: w.arm, loop: w.loop}
	for i, b := range e.Bindings {
		if values[i] == nil {
			w.scope = &binding{b.Pattern.Var, nil, Local, w.scope}
			continue
		}
		w.pattern(b.Pattern, values[i], Local)
	}
}

// letRec binds its names before their values are known, and so through another term.
func (w *walker) letRec(e *typedtree.Expr) {
	var names []*term
	for _, b := range e.Bindings {
		names = append(names, w.unknown())
		w.pattern(b.Pattern, names[len(names)-1], Local)
	}
	for i, b := range e.Bindings {
		if b.Value == nil {
			continue
		}
		// Any other value is copied into a block that was allocated beforehand.
		if value := w.expr(b.Value); b.Value.Kind == typedtree.Function {
			names[i].fallback = value
		}
	}
}

// A branch is how one arm ends.
type branch struct {
	result *term
	refs   refs
}

// branch walks one arm, starting from the given refs.
func (w *walker) branch(from refs, body func() *term) branch {
	outerScope, outerArm := w.scope, w.arm
	w.arm, w.refs = &arm{outer: w.arm}, from
	result := body()
	w.scope, w.arm = outerScope, outerArm
	return branch{result, w.refs}
}

// join brings arms together, and returns their result.
func (w *walker) join(from refs, branches []branch) *term {
	branches = slices.DeleteFunc(branches, func(b branch) bool { return b.result == never })
	gather := func(pick func(branch) *term) *term {
		var options []*term
		for _, b := range branches {
			options = append(options, pick(b))
		}
		return w.choose(options)
	}
	w.refs = maps.Clone(from)
	for _, v := range from.sorted() {
		w.refs[v] = gather(func(b branch) *term { return b.refs[v] })
	}
	return gather(func(b branch) *term { return b.result })
}

// conditional evaluates an if. A branch that is missing gives ().
func (w *walker) conditional(e, condition *typedtree.Expr, arms ...*typedtree.Expr) *term {
	w.expr(condition)
	w.reach(e)
	from := w.refs
	branches := []branch{{w.integer(0), from}, {w.integer(0), from}}
	for i, body := range arms {
		branches[i] = w.branch(from, func() *term { return w.expr(body) })
	}
	return w.join(from, branches)
}

// match evaluates a match or a try.
func (w *walker) match(e *typedtree.Expr) *term {
	entry, outerHandler := w.refs, w.handler
	if slices.ContainsFunc(e.Cases, func(c typedtree.Case) bool { return c.Raised }) {
		w.handler = w.unknown()
		w.handlers = append(w.handlers, handler{e, w.handler})
	}
	var branches []branch
	subject, exception := w.expr(e.Args[0]), w.handler
	start := w.reach(e)
	w.handler = outerHandler
	returned := w.refs
	if e.Kind == typedtree.Try {
		branches = append(branches, branch{subject, returned})
	}
	raised := w.forget(entry, e.Args[0])
	var caught *point
	for _, c := range e.Cases {
		w.matching = start
		from, matched := returned, subject
		if c.Raised {
			// A handler starts at its first pattern.
			caught = cmp.Or(caught, &point{expr: &typedtree.Expr{Kind: typedtree.Try, Span: c.Pattern.Span}, call: w.call, scope: w.scope, arm: w.arm, loop: w.loop, refs: raised})
			from, matched, w.matching = raised, exception, caught
		}
		branches = append(branches, w.branch(from, func() *term { return w.matchCase(c, matched) }))
		if c.Guard != nil { // it may fail after an assignment
			returned, raised = w.forget(returned, c.Guard), w.forget(raised, c.Guard)
		}
	}
	return w.join(entry, branches)
}

func (w *walker) matchCase(c typedtree.Case, subject *term) *term {
	if c.Continuation != nil {
		subject = w.unknown()
		w.bind(c.Continuation, w.unknown(), Local)
	}
	w.pattern(c.Pattern, subject, Local)
	if c.Guard != nil {
		w.expr(c.Guard)
	}
	return w.expr(c.Body)
}

// A write is an assignment to memory.
type write struct {
	address, value *term
	*read
}

func (w *walker) reading(span typedtree.Span) *read { return &read{span, w.call} }

func (w *walker) write(e *typedtree.Expr, address, value *term) *term {
	w.writes = append(w.writes, write{address, value, w.reading(e.Span)})
	return w.integer(0)
}

// isEvidence reports whether finding v where a term is used shows that the term is v
// everywhere. An optimiser may put an integer in the place of a variable that it has just tested.
func isEvidence(v *flow.Value) bool {
	return v != nil && (v.Op != flow.Const || !repr.Word(v.N).IsInt())
}

// passed notes that the code has v, which may be nil, where the source uses t.
func (w *walker) passed(t *term, v *flow.Value) (isNew bool) {
	if !isEvidence(v) {
		return false
	}
	// A float gets a new box each time that it is passed on.
	if b := w.Flow.BlockOf(v); b != nil && b.Tag == int(repr.DoubleTag) && len(b.Fields) == 1 && t != never {
		isNew = w.unbox(t).equals(b.Fields[0])
	}
	return t.equals(v) || isNew
}
