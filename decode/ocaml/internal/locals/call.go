package locals

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// An activation is one copy of a source function within the machine code: the
// function itself, or one that the compiler has put in the place of a call.
type activation struct {
	fn     *typedtree.Func
	caller *point // nil for the function itself
	// depth is how many inlined calls the debug information shows around its code.
	// A local function that became a jump adds none.
	depth int

	sites map[int][]site // by their line at this depth
	tails map[*typedtree.Expr]bool
	spans map[spanKey]int // how many expressions have each span
	// starts counts the calls that start at each place, of those that the frame tables lack.
	starts map[lineColumn]int
	// computes holds the instructions that compute the terms of an inlined copy.
	computes map[core.Addr]bool
}

// A spanKey is what the frame tables could confuse: the span of one call or of one allocation.
type spanKey struct {
	lineColumn
	end         int
	isAllocated bool
}

type lineColumn struct{ line, column int }

func startOf(s typedtree.Span) lineColumn { return lineColumn{s.Line, s.Column} }

func keyOf(e *typedtree.Expr) spanKey {
	const maxStart, maxEnd = 0xff, 0x3ff
	s := e.Span
	isAllocated := e.Kind == typedtree.Block || e.Kind == typedtree.Function
	return spanKey{lineColumn{s.Line, min(s.Column, maxStart)}, min(s.Column+s.End-s.Start, maxEnd), isAllocated}
}

func newActivation(fn *typedtree.Func, caller *point, depth int, sites []site) *activation {
	a := &activation{
		fn: fn, caller: caller, depth: depth,
		sites: map[int][]site{}, tails: map[*typedtree.Expr]bool{}, spans: map[spanKey]int{}, starts: map[lineColumn]int{},
	}
	for _, s := range sites {
		line := s.positions[depth].Line
		a.sites[line] = append(a.sites[line], s)
	}
	fn.Walk(func(e *typedtree.Expr) {
		if e.Kind == typedtree.Apply || e.Kind == typedtree.Send || keyOf(e).isAllocated {
			a.spans[keyOf(e)]++
		}
		if e.Kind == typedtree.Apply && len(a.at(e)) == 0 {
			if function, _ := callOf(e); !strings.HasPrefix(function.Text, "%") {
				a.starts[startOf(e.Span)]++
			}
		}
	})
	if caller == nil || caller.call.tails[caller.expr] {
		a.markTails(fn.Body)
	}
	return a
}

func (a *activation) markTails(e *typedtree.Expr) {
	a.tails[e] = true
	switch name := primitiveOf(e); {
	case e.Kind == typedtree.If:
		for _, branch := range e.Args[1:] {
			a.markTails(branch)
		}
	case (e.Kind == typedtree.Let || e.Kind == typedtree.Sequence || name == "%sequand" || name == "%sequor") && len(e.Args) > 0:
		a.markTails(e.Args[len(e.Args)-1])
	}
	for _, c := range e.Cases {
		a.markTails(c.Body)
	}
}

// at returns the sites that come from e, or from a function inlined there.
func (a *activation) at(e *typedtree.Expr) (found []site) {
	for _, s := range a.sites[e.Span.Line] {
		if s.positions[a.depth].Is(e.Span) {
			found = append(found, s)
		}
	}
	return found
}

// within returns the sites that lie in the body of a local function.
func (a *activation) within(fn *typedtree.Func) (found []site) {
	fn.Walk(func(e *typedtree.Expr) {
		if e.Span != fn.Span { // the allocation of its closure has that
			found = append(found, a.at(e)...)
		}
		if e.Kind == typedtree.Function {
			found = append(found, a.within(e.Func)...)
		}
	})
	slices.SortFunc(found, compareSites)
	return slices.CompactFunc(found, func(a, b site) bool { return compareSites(a, b) == 0 })
}

// own returns the sites that e itself compiles to, if no other expression could have.
func (a *activation) own(e *typedtree.Expr) []site {
	if a.spans[keyOf(e)] != 1 {
		return nil
	}
	return slices.DeleteFunc(a.at(e), func(s site) bool { return len(s.positions) != a.depth+1 })
}

// callsAt returns the calls that e makes and that may return, in order.
func (w *walker) callsAt(e *typedtree.Expr) (calls []*flow.Call) {
	for _, s := range w.call.own(e) {
		if s.call.SlowPath || s.call.NoReturn {
			continue
		}
		calls = append(calls, s.call)
	}
	// The frame tables have neither tail calls nor those of C that cannot allocate. DWARF has where they start.
	unmapped := w.unmapped[startOf(e.Span)]
	isOnly := w.call.starts[startOf(e.Span)] == 1 && len(w.call.at(e)) == 0 || w.call.starts[startOf(e.Span)] == 0 && w.call.tails[e]
	if len(unmapped) == 1 && isOnly && w.call.depth == 0 && (unmapped[0].Return != 0 || w.call.tails[e]) {
		calls = append(calls, unmapped[0])
	}
	return calls
}

// callOf returns what an Apply calls with which arguments, once the compiler has merged
// applications and seen through |> and @@.
func callOf(e *typedtree.Expr) (function *typedtree.Expr, args []*typedtree.Expr) {
	function, args = e.Call()
	if function.Kind != typedtree.Primitive || len(args) != 2 || slices.Contains(args, nil) {
		return function, args
	}
	switch function.Text {
	case "%revapply":
		return callOf(&typedtree.Expr{Kind: typedtree.Apply, Args: []*typedtree.Expr{args[1], args[0]}})
	case "%apply":
		return callOf(&typedtree.Expr{Kind: typedtree.Apply, Args: args})
	}
	return function, args
}

func (w *walker) apply(e *typedtree.Expr) *term {
	function, operands := callOf(e)
	switch primitiveOf(e) {
	case "%sequand":
		return w.conditional(e, operands[0], operands[1])
	case "%sequor":
		return w.conditional(e, operands[0], &typedtree.Expr{Kind: typedtree.Integer, Int: 1}, operands[1])
	}
	args := w.operands(operands)
	var callee *term
	if function.Kind != typedtree.Primitive && function.Kind != typedtree.Function {
		callee = w.expr(function)
	}
	p := w.reach(e)
	w.noteContinuation(p, function, operands, args)
	switch calls := w.callsAt(e); {
	case slices.Contains(operands, nil):
		return w.unknown()
	case function.Kind == typedtree.Primitive:
		return w.external(p, function, operands, args, calls)
	case len(calls) == 0:
		return w.expand(p, function, args)
	case w.call.tails[e] && calls[len(calls)-1].Return != 0 && w.arity(calls[0]) == 0:
		return w.unknown() // a tail call that has no position may apply its result to the last arguments
	case w.arity(calls[0]) == 0 && !w.goesTo(calls[0], function, ""):
		// A wrapper is inlined here that has no positions of its own: around an external,
		// or to fill in default arguments.
		p.isInlined = true
		if len(calls) == 1 && w.goesTo(calls[0], function, "_inner") {
			return w.result(p, calls)
		}
		return w.escaping(e, w.call.at(e))
	default:
		w.pass(calls, callee, operands, args)
		return w.result(p, calls)
	}
}

// goesTo reports whether a direct call is of the function that the source names, or of
// the part of it whose name has a suffix.
func (w *walker) goesTo(c *flow.Call, function *typedtree.Expr, suffix string) bool {
	name, symbol := nameOf(function), repr.ParseSymbol(w.calleeName(c.Target))
	return symbol.Unit != "" && (symbol.Name == name+suffix || symbol.Name == "fun" && suffix == "")
}

// nameOf returns the last name in the path of a variable or a global. An operator has no brackets.
func nameOf(e *typedtree.Expr) string {
	if e.Kind == typedtree.Local && e.Name == "" {
		return e.Var.Name
	}
	return strings.Trim(lastName(e.Name), "( )")
}

// result returns the term of what the last of an expression's calls returns.
func (w *walker) result(p *point, calls []*flow.Call) *term {
	t := w.unknown()
	if len(calls) == 1 || len(calls) == 2 && p.expr.Kind == typedtree.Apply && w.arity(calls[1]) > 0 {
		t.equals(calls[len(calls)-1].Result)
	}
	return t
}

// arity returns how many arguments a call of a closure passes, or 0 for a direct call.
func (w *walker) arity(c *flow.Call) int {
	if c.Target == 0 {
		return 1
	}
	digits, isGeneric := strings.CutPrefix(w.calleeName(c.Target), "caml_apply")
	if n, err := strconv.Atoi(digits); isGeneric && err == nil {
		return n
	}
	return 0
}

// pass ties arguments to the registers that carry them. A direct call takes the first
// ones. A call of a closure takes the last, and then the closure.
func (w *walker) pass(calls []*flow.Call, callee *term, operands []*typedtree.Expr, args []*term) {
	last := calls[len(calls)-1]
	n := w.arity(last)
	if n > len(args) || len(calls) > 2 || len(calls) == 2 && n == 0 {
		return
	}
	if n == len(args) && callee != nil {
		w.passIn(last, w.registers, append(slices.Clip(args), callee))
		return
	}
	w.passIn(last, w.registers, args[len(args)-n:])
	args = args[:len(args)-n]
	if w.arity(calls[0]) != 0 {
		return
	}
	// A tuple that is built for the call may go as its components.
	if only := operands[0]; len(args) == 1 && only.Kind != typedtree.Local && isPair(only) && len(args[0].values) == 0 {
		if only.Kind != typedtree.Block || !args[0].isTuple() || args[0].isStatic() || !w.knowsAllocations {
			return
		}
		args = args[0].args
	}
	w.passIn(calls[0], w.registers, args)
}

func (w *walker) passIn(c *flow.Call, registers []flow.Place, args []*term) {
	state := w.Flow.Before(c.PC)
	for i, arg := range args[:min(len(args), len(registers))] {
		w.passed(arg, state.At(registers[i]))
	}
}

// external evaluates a call of a primitive, which is the compiler's or in C.
func (w *walker) external(p *point, function *typedtree.Expr, operands []*typedtree.Expr, args []*term, calls []*flow.Call) *term {
	if int(function.Int) != len(args) {
		return w.unknown()
	}
	if strings.HasPrefix(function.Text, "%") {
		if t := w.primitive(p.expr, function.Text, operands, args); t != nil {
			return t
		}
		calls = slices.DeleteFunc(calls, func(c *flow.Call) bool { return !c.Collects })
		if function.Text == "%lazy_force" { // it makes its call only the first time
			calls = nil
		}
		return w.result(p, calls)
	}
	if function.Text == "caml_sqrt_float" { // it is one instruction
		return w.box(w.compute(flow.SquareRoot, w.unbox(args[0]), w.constant(0)))
	}
	if len(calls) != 1 || len(function.Passing) != len(args)+1 {
		return w.unknown()
	}
	if !slices.ContainsFunc(function.Passing[:len(args)], func(p typedtree.Passing) bool { return p != typedtree.AsValue }) {
		w.passIn(calls[0], w.cRegisters, args)
	}
	raw := w.unknown()
	switch function.Passing[len(args)] {
	case typedtree.AsValue:
		raw.equals(calls[0].Result)
	case typedtree.AsFloat:
		raw.equals(calls[0].FloatResult)
		return w.box(raw)
	case typedtree.Untagged:
		raw.equals(calls[0].Result)
		return w.tag(raw)
	default:
	}
	return raw
}

// Bounds on what is taken to be inlined.
const (
	maxInlineDepth = 4
	maxInlineSize  = 100
)

// expand evaluates a call that the code does not seem to make.
func (w *walker) expand(p *point, function *typedtree.Expr, args []*term) *term {
	sites := slices.DeleteFunc(w.call.at(p.expr), func(s site) bool { return len(s.positions) == w.call.depth+1 })
	p.isInlined = true
	fn := definitionOf(function)
	if function.Kind == typedtree.Global {
		fn = w.inlinedGlobal(function.Name)
	}
	switch {
	case fn == nil && len(sites) > 0 && (function.Name == "Stdlib.failwith" || function.Name == "Stdlib.invalid_arg"):
		return never
	case fn == nil:
		return w.escaping(p.expr, sites)
	case len(fn.Params) != len(args) || fn.Group != nil || w.call.nesting() > maxInlineDepth || w.call.spans[keyOf(p.expr)] != 1:
		return w.unknown()
	}
	// The compiler turns a local function into a jump if all its calls return to one place.
	if body := w.call.within(fn); len(body) > 0 && len(sites) == 0 {
		if function.Kind == typedtree.Local && w.uses(function.Var) > 1 {
			return w.unknown()
		}
		return w.enter(newActivation(fn, p, w.call.depth, body), args)
	}
	if len(sites) == 0 && size(fn) > maxInlineSize {
		return w.unknown()
	}
	return w.enter(newActivation(fn, p, w.call.depth+1, sites), args)
}

// escaping returns the term of an inlined call whose source is not known. A word that one
// of its own calls returns, and that the code around it goes on to keep or use, is its result.
// That does not hold of a number, unless a let names it: the compiler may merge the sums on both sides.
func (w *walker) escaping(e *typedtree.Expr, sites []site) *term {
	t := w.unknown()
	if len(sites) == 0 || w.call.spans[keyOf(e)] != 1 || e.Bound.Whole() == nil && (formOf(e.Type) <= types.Float || formOf(e.Type) == types.Custom) {
		return t
	}
	var results []*flow.Value
	for _, s := range sites {
		if s.call.Result != nil && w.isUsedOutside(s, sites) {
			results = append(results, s.call.Result)
		}
	}
	if len(results) == 1 {
		t.equals(results[0])
	}
	return t
}

// isUsedOutside reports whether the result of an inlined call outlives the inlined code, whose sites are given.
func (w *walker) isUsedOutside(s site, inside []site) bool {
	for _, v := range w.Flow.Values {
		if r, ok := w.rowAt(v.PC); ok && v.Op != flow.Phi && slices.Contains(v.Args, s.call.Result) {
			if file := path.Base(r.File); file == path.Base(s.positions[0].File) && file != path.Base(s.positions[len(s.positions)-1].File) {
				return true
			}
		}
	}
	return slices.ContainsFunc(w.sites, func(later site) bool {
		isInside := slices.ContainsFunc(inside, func(s site) bool { return s.call == later.call })
		return !isInside && !later.call.SlowPath && w.Flow.Keeps(later.call, s.call.Result)
	})
}

func (a *activation) nesting() int {
	if a.caller == nil {
		return 0
	}
	return a.caller.call.nesting() + 1
}

// definitionOf returns the function that an expression is or names, or nil.
func definitionOf(e *typedtree.Expr) *typedtree.Func {
	if e.Kind == typedtree.Local && e.Name == "" && e.Var.Value != nil {
		e = e.Var.Value
	}
	if e.Kind != typedtree.Function || e.Func.Kind != typedtree.Ordinary {
		return nil
	}
	return e.Func
}

func size(fn *typedtree.Func) (n int) {
	fn.Walk(func(*typedtree.Expr) { n++ })
	return n
}

// uses counts the places that name v.
func (w *walker) uses(v *typedtree.Var) (n int) {
	var count func(*typedtree.Expr)
	count = func(e *typedtree.Expr) {
		if e.Kind == typedtree.Function {
			e.Func.Walk(count)
		}
		if e.Kind == typedtree.Local && e.Var == v {
			n++
		}
	}
	v.In.Walk(count)
	return n
}

// enter walks the body of an activation, and returns its result.
func (w *walker) enter(a *activation, args []*term) *term {
	outerCall, outerScope := w.call, w.scope
	defer func() { w.call, w.scope = outerCall, outerScope }()
	w.call, w.scope = a, w.definitions[a.fn]
	if a.caller != nil {
		a.caller.inlined = a
	}
	w.matching = a.caller
	w.parameters(a.fn, args, false)
	return w.expr(a.fn.Body)
}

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

// shareBody walks a local function whose several calls all jump to one copy of it.
func (w *walker) shareBody(p *point) {
	fn := p.expr.Func
	if fn.Var == nil || fn.Var.Global || fn.Kind != typedtree.Ordinary {
		return
	}
	if body := w.call.within(fn); len(body) > 0 && w.uses(fn.Var) > 1 {
		from := w.refs
		w.branch(nil, func() *term {
			return w.enter(newActivation(fn, p, w.call.depth, body), w.operands(make([]*typedtree.Expr, len(fn.Params))))
		})
		w.refs = from
	}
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
