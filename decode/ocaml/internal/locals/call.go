package locals

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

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

func (w *walker) apply(e *typedtree.Expr) *term {
	function, operands := e.Callee()
	switch e.Primitive() {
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
	if e.IsVariable() {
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
