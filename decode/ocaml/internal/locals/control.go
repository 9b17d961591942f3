package locals

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// A handler is a try, or a match with cases for exceptions.
type handler struct {
	expr      *typedtree.Expr
	exception *term
}

// MayCatch reports whether the handler at pc may keep an exception from going further.
// It may not if each of its cases is for a constructor of another name.
func (f *Function) MayCatch(pc core.Addr, exception string) bool {
	var mayMatch func(p *typedtree.Pattern) bool
	mayMatch = func(p *typedtree.Pattern) bool {
		switch {
		case p.Extension != nil:
			return p.Name == lastName(exception)
		case p.Kind == typedtree.Or || p.Kind == typedtree.Named && len(p.Args) > 0:
			return slices.ContainsFunc(p.Args, mayMatch)
		}
		return true
	}
	for _, h := range f.handlers {
		if slices.ContainsFunc(h.exception.values, func(v *flow.Value) bool { return v.PC == pc }) {
			return slices.ContainsFunc(h.expr.Cases, func(c typedtree.Case) bool { return c.Raised && mayMatch(c.Pattern) })
		}
	}
	return true
}

func lastName(path string) string { return path[strings.LastIndexByte(path, '.')+1:] }

// Reraises reports whether the call at pc raises what a handler of the function has caught.
func (f *Function) Reraises(pc core.Addr) bool {
	raised := f.Flow.Before(pc).At(flow.Place{Kind: flow.Register})
	return raised != nil && raised.Op == flow.Exception
}

// A Continuation is the rest of a function, which the source hands to a monad's bind.
type Continuation struct {
	Func *typedtree.Func
	// Built is the instruction after those that build its closure. It is 0 if that is static.
	Built core.Addr
	// Closure can be read from a frame at Built.
	Closure Variable

	bind *point
}

// Line returns that of the call that is given the continuation.
func (c Continuation) Line() int { return c.bind.expr.Span.Line }

// binds holds the names of the functions that sequence computations, besides binding operators.
var binds = []string{">>=", ">|=", ">>|", ">>=?", ">>|?", "bind", "backtrace_bind"}

// noteContinuation records the last argument of a call, if that is the rest of the function.
func (w *walker) noteContinuation(p *point, function *typedtree.Expr, operands []*typedtree.Expr, args []*term) {
	name := nameOf(function)
	isOperator := len(name) > len("let") && strings.HasPrefix(name, "let") && strings.ContainsAny(name[3:4], "$&*+-/<=>@^|")
	last := len(operands) - 1
	if w.call.depth > 0 || last < 1 || operands[last] == nil || operands[last].Kind != typedtree.Function || !isOperator && !slices.Contains(binds, name) {
		return
	}
	c := Continuation{Func: operands[last].Func, Closure: Variable{term: args[last]}, bind: p}
	if len(args[last].values) > 0 {
		if b := w.Flow.BlockOf(args[last].values[0]); b != nil {
			c.Built = w.Flow.After(b)
		}
	}
	w.Continuations = append(w.Continuations, c)
}

// bindOf returns the call that p builds the continuation for, or else p.
func (f *Function) bindOf(p *point) *point {
	for _, c := range f.Continuations {
		if p.expr != nil && p.expr.Func == c.Func {
			return c.bind
		}
	}
	return p
}
