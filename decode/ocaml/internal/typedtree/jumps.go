package typedtree

import "slices"

// A local function that is only ever called, with all its arguments and from places that
// return to one point, gets no closure: its calls become jumps. This file repeats that
// decision, which the compiler makes in Simplif.simplify_local_functions.

// Call returns the function and arguments of an Apply, with "(f a) b" read as "f a b".
func (e *Expr) Call() (function *Expr, args []*Expr) {
	function, args = e.Args[0], e.Args[1:]
	for function.Kind == Apply && !slices.Contains(function.Args, nil) && !function.callsPrimitive() {
		function, args = function.Args[0], slices.Concat(function.Args[1:], args)
	}
	return function, args
}

func (e *Expr) callsPrimitive() bool {
	return e.Kind == Apply && e.Args[0].Kind == Primitive && int64(len(e.Args)) > e.Args[0].Int
}

// calls reports whether e is a call of one of the named primitives.
func (e *Expr) calls(primitives ...string) bool { return slices.Contains(primitives, e.Primitive()) }

// arguments returns what a call gives each compiled parameter of f, if it gives exactly those.
func (f *Func) arguments(args []*Expr) ([]*Expr, bool) {
	if f.Kind != Ordinary || len(args) != len(f.Params) || slices.Contains(args, nil) {
		return nil, false
	}
	if f.Tupled {
		return args[0].Args, args[0].Layout == Tuple
	}
	return args, true
}

// A continuation is a point that expressions return to.
type continuation struct {
	root *Expr // the outermost expression that returns there
	in   *Func // the compiled function
}

// usage sums up the uses of a local function.
type usage struct {
	calls   int
	from    continuation
	escapes bool
}

type jumpFinder struct {
	movesFunctions bool
	uses           map[*Func]usage
	jumps          map[*Func]int // how many calls each has
}

func findJumps(u *Unit) map[*Func]int {
	j := jumpFinder{u.compiler.MovesFunctions, map[*Func]usage{}, map[*Func]int{}}
	j.body(u.Top, continuation{u.Top.Body, u.Top})
	return j.jumps
}

func (j *jumpFinder) body(f *Func, k continuation) {
	for _, p := range f.Params {
		j.operand(p.Default, k)
	}
	j.tail(f.Body, k)
}

func (j *jumpFinder) operand(e *Expr, k continuation) {
	if e != nil {
		j.tail(e, continuation{e, k.in})
	}
}

// tail visits an expression that returns to k. Uses are visited before definitions.
func (j *jumpFinder) tail(e *Expr, k continuation) {
	switch f := e.LocalFunction(); {
	case f != nil:
		j.uses[f] = usage{escapes: true}
	case e.Kind == Function:
		j.body(e.Func, continuation{e.Func.Body, e.Func})
	case e.Kind == Let:
		for _, body := range e.Args {
			j.tail(body, k)
		}
		for _, b := range e.Bindings {
			j.binding(b, e.Recursive, k)
		}
	case e.Kind == Apply && !e.calls("%sequand", "%sequor"):
		j.apply(e, k)
	default:
		for i, arg := range slices.Backward(e.Args) {
			if e.returnsArg(i) {
				j.tail(arg, k)
			} else {
				j.operand(arg, k)
			}
		}
		j.operand(e.Base, k)
		for _, c := range e.Cases {
			j.operand(c.Guard, k)
			j.tail(c.Body, k)
		}
	}
}

// returnsArg reports whether Args[i] is in tail position.
func (e *Expr) returnsArg(i int) bool {
	return e.Kind == If && i > 0 || (e.Kind == Sequence || e.Kind == Let || e.Kind == Apply) && i == len(e.Args)-1
}

func (j *jumpFinder) apply(e *Expr, k continuation) {
	function, args := e.Call()
	for _, arg := range args {
		j.operand(arg, k)
	}
	f := function.LocalFunction()
	if f == nil {
		j.operand(function, k)
		return
	}
	u := j.uses[f]
	_, exact := f.arguments(args)
	j.uses[f] = usage{u.calls + 1, k, u.escapes || !exact || u.calls > 0 && u.from != k}
}

func (j *jumpFinder) binding(b Binding, recursive bool, k continuation) {
	if b.Value == nil || b.Value.Kind != Function || b.Pattern.Whole() == nil {
		j.operand(b.Value, k)
		return
	}
	f := b.Value.Func
	u := j.uses[f]
	if recursive || f.KeepsClosure || f.Var.Global || u.escapes || u.calls == 0 || u.from.in != k.in && !j.movesFunctions {
		j.operand(b.Value, k)
		return
	}
	j.jumps[f] = u.calls
	j.body(f, u.from)
}
