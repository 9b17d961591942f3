package locals

import (
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// A Role says how a function comes by a variable.
type Role uint8

// The roles.
const (
	Parameter Role = iota
	Local          // bound by a let, a pattern or a loop
	Captured
)

// A Variable is a name that is in scope at some point of a function.
type Variable struct {
	Name string
	Type typedtree.TypeOf // never nil
	Role Role
	// Shadowed says that a later variable has taken the name.
	Shadowed bool
	// IsRef says that it is a ref, or a record of one field, whose contents live in the frame.
	IsRef bool
	// Var is nil for an argument that has no name, and without a .cmt.
	Var *typedtree.Var

	term    *term
	isExact bool
}

// IsSelf reports whether v is the object of a method.
func (v Variable) IsSelf() bool { return v.Var.IsSelf() }

// A Scope is where one source function stands in a frame.
type Scope struct {
	// Func is nil without a .cmt.
	Func *typedtree.Func
	// Span is that of the expression being evaluated. It is zero at the function's entry.
	Span      typedtree.Span
	Variables []Variable // in the order of their binding
}

// Scopes returns that of the frame's own function, and then those of the calls that
// are inlined where it stands, as far as their source is known.
func (fr *Frame) Scopes() []Scope {
	if fr.Source == nil {
		return []Scope{{Variables: fr.withoutSource()}}
	}
	return fr.ScopesAt(fr.PC, fr.Interrupted)
}

// ScopesAt is [Frame.Scopes] for a function whose source is known, which needs no frame.
func (f *Function) ScopesAt(pc core.Addr, interrupted bool) (scopes []Scope) {
	for _, p := range f.pointsOf(pc, interrupted) {
		s := Scope{Func: p.call.fn, Variables: p.variables()}
		if p.expr != nil {
			s.Span = p.expr.Span
		}
		scopes = append(scopes, s)
	}
	return scopes
}

// variables lists those in scope at p, apart from modules and exceptions.
func (p *point) variables() (list []Variable) {
	seen := map[string]bool{}
	for b := p.scope; b != nil; b = b.outer {
		// A method's object is bound as "self-*" too.
		if b.Scoped || b.Global || strings.HasPrefix(b.Name, "*") || b.Name == "self-*" {
			continue
		}
		v := Variable{Name: b.Name, Type: b.Type, Role: b.role, Shadowed: seen[b.Name], Var: b.Var, term: b.term, isExact: true}
		if b.term == nil {
			v.IsRef, v.term = true, p.refs[b.Var]
		}
		if p.call.depth > 0 && b.In != p.call.fn && b.In != nil {
			v.Role = Captured
		}
		if v.IsSelf() {
			v.Name, v.Shadowed = "self", seen["self"]
		}
		if b.Name == "param" && p.call.fn.Body.Implicit && b.role == Parameter { // the compiler's name for that of a "function"
			v.Name = parameterName(p.call.fn.Params[len(p.call.fn.Params)-1], len(p.call.fn.Params)-1)
		}
		list, seen[v.Name] = append(list, v), true
	}
	slices.Reverse(list)
	return list
}

// withoutSource returns the arguments and the captured values, by number.
func (fr *Frame) withoutSource() (list []Variable) {
	add := func(prefix string, n int, role Role, t *term) {
		list = append(list, Variable{Name: prefix + strconv.Itoa(n+1), Type: typedtree.NoType, Role: role, term: t, isExact: true})
	}
	argument := func(i int) *term { return &term{values: fr.Flow.Args[i : i+1]} }
	arity := max(fr.StaticArity, -fr.StaticArity)
	var closure repr.Closure
	for i := 1; i < len(fr.Flow.Args) && arity == 0; i++ {
		// A function that captures anything takes its closure after its arguments.
		content, held := fr.Value(Variable{term: argument(i)})
		if c, ok := fr.asOwnClosure(content.Word); held && ok && i == max(c.Arity, -c.Arity) {
			closure, arity = c, i
		}
	}
	if arity == 0 && !fr.isTopLevel() {
		arity = max(1, fr.Flow.Used)
	}
	for i := range min(arity, len(fr.Flow.Args)) {
		add("arg", i, Parameter, argument(i))
	}
	const maxCaptured = 1000
	for i := 0; closure.Code != 0 && i < min(closure.Block.Wosize()-closure.Env, maxCaptured); i++ {
		if word, err := fr.memory.Field(closure.Block, closure.Env+i); err == nil {
			add("env", i, Captured, &term{kind: constant, n: int64(word)})
		}
	}
	return list
}

// OwnClosure returns the closure that the function was called through, as a variable.
func (f *Function) OwnClosure() Variable { return Variable{term: f.closure} }

// isTopLevel reports whether f is a unit's top level. Other symbols end in a number.
func (f *Function) isTopLevel() bool { return strings.HasSuffix(f.Symbol.Name, "entry") }
