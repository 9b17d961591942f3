package locals

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/closures"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// A Function is a compiled function, matched with its source. It never changes.
type Function struct {
	Symbol core.Symbol
	Flow   *flow.Flow
	// Source is nil if it is not known. So is Unit, if there is no .cmt.
	Source *typedtree.Func
	Unit   *typedtree.Unit

	// StaticArity is that of the function's static closure, for one whose source is not
	// known: negative if tupled, and 0 if it has none.
	StaticArity int

	// Instances has, for each instance variable that a method uses, the field of the
	// method's closure that holds its index in the object.
	Instances map[string]int

	Continuations []Continuation

	rows  []row  // in address order
	sites []site // likewise

	points      []*point // in the order of evaluation
	starting    map[lineColumn][]*point
	onLine      map[int][]*point
	patterns    map[lineColumn][]*point // where each is matched
	entry       *point
	lost        *point            // for code that nothing places
	inlined     []*typedtree.Func // that may be inlined in it
	occurrences []occurrence
	handlers    []handler

	closure *term // the argument after the last parameter, which may be none
	// captures is how many variables are taken from the closure, from its field firstCapture on.
	captures, firstCapture int
	// roundsEachStep is false where the compiler fuses operations on floats.
	roundsEachStep bool
}

// A convention is how the program's compiler makes calls.
type convention struct {
	registers, cRegisters []flow.Place // of the arguments to OCaml and to C
	calleeName            func(core.Addr) string
	// arity returns how many arguments a call of a closure passes, or 0 for a direct call.
	arity func(*flow.Call) int
	// inlinedGlobal returns the function of another unit that has a path, if some of the code comes from it.
	inlinedGlobal    func(path string) *typedtree.Func
	isInner          bool // the function's wrapper has filled in its default arguments
	knowsAllocations bool // the frame tables have their positions
	// traced is set where the source does not predict the arguments and the closure, as under flambda.
	traced *closures.Convention
}

// callsItself tells a tail call from a loop that starts with the function. Only a call has a position.
func (f *Function) callsItself(pc core.Addr) bool {
	if len(f.rows) > 0 || f.Source == nil {
		_, isCall := f.rowAt(pc)
		return isCall
	}
	return !f.Source.HasLoop()
}

// match evaluates the source, and finds the machine's values for its terms.
func (f *Function) match(c convention) {
	w := &walker{
		Function: f, convention: c, terms: terms{shared: map[termKey]*term{}},
		bound: map[*typedtree.Var]*term{}, globals: map[string]*term{},
		definitions: map[*typedtree.Func]*binding{}, unmapped: map[lineColumn][]*flow.Call{},
	}
	for _, call := range f.Flow.Calls {
		if r, ok := f.rowNear(call.PC); ok && !call.Collects && !call.SlowPath && w.calleeName(call.Target) != "caml_modify" {
			w.unmapped[r.start()] = append(w.unmapped[r.start()], call)
		}
	}
	w.call = newActivation(f.Source, nil, 0, f.sites)
	args := w.arguments()
	if f.Source.Kind == typedtree.Method {
		f.Instances, w.self = map[string]int{}, args[0]
	}
	free := w.capture()
	f.patterns, f.entry = map[lineColumn][]*point{}, &point{call: w.call}
	w.matching = f.entry
	w.parameters(f.Source, args, w.isInner)
	f.entry.scope, f.lost = w.scope, &point{call: w.call, scope: w.scope.neverShadowed(f.Source)}
	w.expr(f.Source.Body)
	w.indexPoints()
	w.identify()
	w.traceCaptures(free)
	w.noteComputations()
}

// neverShadowed returns the bindings whose names fn does not bind again.
func (b *binding) neverShadowed(fn *typedtree.Func) *binding {
	if b == nil {
		return nil
	}
	rest := b.outer.neverShadowed(fn)
	if slices.ContainsFunc(fn.Vars, func(v *typedtree.Var) bool { return v != b.Var && v.Name == b.Name }) {
		return rest
	}
	return &binding{b.Var, b.term, b.role, rest}
}

// arguments returns a term for each parameter, and makes one for the closure.
func (w *walker) arguments() []*term {
	args := make([]*term, max(w.Source.Arity(), -w.Source.Arity()))
	positional, closure := len(args), len(args)
	if w.traced != nil {
		positional, closure = w.traced.Positional, w.traced.Closure
	}
	argument := func(i int, isKnown bool) *term {
		t := w.unknown()
		if isKnown && i < len(w.Flow.Args) { // some arrive where they are not followed
			t.equals(w.Flow.Args[i])
		}
		return t
	}
	for i := range args {
		args[i] = argument(i, i < positional)
	}
	w.closure = argument(closure, closure >= 0)
	if w.Source.Tupled {
		return []*term{w.add(&term{kind: block, args: args})}
	}
	return args
}

func (w *walker) environment(fn *typedtree.Func) typedtree.Environment {
	if w.traced != nil {
		return typedtree.Environment{}
	}
	return w.Unit.Environment(fn, typedtree.Native)
}

// capture binds the variables that the function takes from those around it. It returns
// those whose place in the closure the source does not tell.
func (w *walker) capture() (unplaced []*term) {
	if v := w.Source.Var; v != nil && !v.Global && w.Source.Group != nil {
		w.bound[v] = w.closure
	}
	env := w.environment(w.Source)
	w.captures, w.firstCapture = len(env.Vars), w.Unit.EnvironmentOffset(w.Source)
	if w.isInner { // its wrapper comes first in the closure: code, arity, perhaps more code, and an infix header
		w.firstCapture -= 3
		if w.Source.Arity() != 1 {
			w.firstCapture--
		}
	}
	for i, v := range env.Vars {
		t := w.captured(w.firstCapture + i)
		if v.Value != nil && (v.Value.Kind == typedtree.Integer || v.Value.Kind == typedtree.Constant) {
			t = w.free(&typedtree.Expr{Var: v})
		}
		w.bind(v, t, Captured)
	}
	var traced map[*typedtree.Var]int
	if w.traced != nil {
		traced = w.traced.Captured
	}
	for _, use := range w.Source.FreeVariables() {
		switch field, isTraced := traced[use.Var]; {
		case w.bound[use.Var] != nil:
		case isTraced:
			w.bind(use.Var, w.captured(field), Captured)
		default:
			w.bind(use.Var, w.name(use), Captured)
			unplaced = append(unplaced, w.bound[use.Var])
		}
	}
	return unplaced
}

// captured returns the term of a field of the function's own closure.
func (w *walker) captured(field int) *term {
	return w.field(w.closure, int64(field), typedtree.Boxed, nil)
}

// traceCaptures finds captured variables in the closure, by where the code loads them from.
func (w *walker) traceCaptures(unplaced []*term) {
	for _, t := range unplaced {
		for _, v := range t.values {
			if v.Op == flow.Load && t.kind == unknown {
				for _, field := range w.closureFields(v) {
					t.fallback = w.captured(field)
				}
			}
		}
	}
}

func (w *walker) indexPoints() {
	w.starting, w.onLine = map[lineColumn][]*point{}, map[int][]*point{}
	for _, p := range w.points {
		start := startOf(p.expr.Span)
		w.starting[start], w.onLine[start.line] = append(w.starting[start], p), append(w.onLine[start.line], p)
		if p.call.depth > 0 && !slices.Contains(w.inlined, p.call.fn) {
			w.inlined = append(w.inlined, p.call.fn)
		}
	}
}

// noteComputations tells each inlined copy of a function which instructions compute its terms.
func (w *walker) noteComputations() {
	for _, o := range w.occurrences {
		if o.call.caller == nil || o.isName {
			continue
		}
		if o.call.computes == nil {
			o.call.computes = map[core.Addr]bool{}
		}
		for _, v := range o.term.values {
			o.call.computes[v.PC] = true
		}
	}
}

func parameterName(p typedtree.Param, i int) string {
	return cmp.Or(p.Name(), "arg"+strconv.Itoa(i+1))
}
