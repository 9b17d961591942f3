// Package typedtree models the typed source of one unit, the same way for every
// release, and works out what the compiler makes of it: which variables each closure
// holds, and in what order. Package cmi reads a [Unit] from a .cmt file.
//
// A Unit is immutable once built and safe for concurrent use. Each type variable is
// one pointer throughout a unit. Abstract types of a functor's parameter, locally
// abstract types and existential types are variables too.
package typedtree

import (
	"slices"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A Unit is the typed source of a compilation unit.
type Unit struct {
	Name  string
	Top   *Func   // its top level
	Funcs []*Func // Top, then every other, each before those within it

	compiler     Compiler
	environments [2]func() map[*Func]Environment // by Backend
	lines        func() map[int][]*Expr
	variables    func() map[identifier]*Var
}

// NewUnit returns the unit of the given functions, of which the first is the top level.
func NewUnit(name string, funcs []*Func, compiler Compiler) *Unit {
	u := &Unit{Name: name, Top: funcs[0], Funcs: funcs, compiler: compiler}
	u.lines, u.variables = sync.OnceValue(u.indexLines), sync.OnceValue(u.indexVariables)
	for _, backend := range []Backend{Native, Bytecode} {
		u.environments[backend] = sync.OnceValue(func() map[*Func]Environment { return closeOver(u, backend) })
	}
	return u
}

// A Span is a stretch of a source file. Lines count from 1, and the rest from 0.
type Span struct {
	File         string
	Line, Column int
	EndLine      int
	Start, End   int // byte offsets in the file
}

// Contains reports whether all of inner lies within s.
func (s Span) Contains(inner Span) bool {
	return s.File == inner.File && s.Start <= inner.Start && inner.End <= s.End
}

// A TypeOf returns a type, or nil. It may read type files the first time.
type TypeOf func() *types.Type

// NoType is the TypeOf of what has no known type.
func NoType() *types.Type { return nil }

// A Var is a name that the unit binds: a value, module, exception or class.
type Var struct {
	Name   string
	Stamp  int  // the compiler's number for it, which ends the symbol of a function
	Scoped bool // it is a module, an exception or a class
	Span   Span // where it is bound
	Scope  Span // where it is visible
	Type   TypeOf
	In     *Func
	// Global says that native code keeps it in the unit's block, and never captures it.
	Global bool
	// Value is the expression that "let" gives this name to, if it names the whole of one.
	Value *Expr
}

// Label returns the name of a variable as the user knows it. The compiler calls an object "self-1" or the like.
func Label(name string) string {
	if strings.HasPrefix(name, "self-") {
		return "self"
	}
	return name
}

// IsSelf reports whether v, which may be nil, is the compiler's variable for the object of a method.
func (v *Var) IsSelf() bool { return v != nil && strings.HasPrefix(v.Name, "self-") }

// A FuncKind says what source a function is compiled from.
type FuncKind uint8

// The kinds of function.
const (
	Ordinary FuncKind = iota
	TopLevel          // the unit's entry point
	Thunk             // the body of "lazy"; its one parameter has no pattern
	Functor
	Method // or an initializer; the first parameter is the object
	Class  // stands for all the functions that build a class or an object
)

// A Func is what the compiler makes one function of. Curried functions are merged
// as it merges them.
type Func struct {
	Kind FuncKind
	// Name is that of Var, or of a method. It is empty if the function is anonymous.
	Name   string
	Var    *Var // that "let" binds it to, or nil
	Span   Span // the same as in the debug information of its closure's allocation
	Parent *Func
	Params []Param
	// Body gives the result. A "function" of several cases is a Match on a Local that
	// is the last parameter.
	Body   *Expr
	Result TypeOf
	// Tupled says that native code passes the components of the only parameter apart.
	Tupled bool
	// Group is the functions of its "let rec", which share one closure. It is nil for any other.
	Group []*Func
	Vars  []*Var // bound in it, and not within a nested function
	// KeepsClosure says that an attribute stops the compiler from making it a jump.
	KeepsClosure bool
	// TailModCons says that it is compiled a second time, with two parameters before its own.
	TailModCons bool
	// Parents are the references to the classes that a Class is defined by.
	Parents []*Expr
}

// A Param is a parameter of a function.
type Param struct {
	Label   string   // "", "x" or "?x"
	Type    TypeOf   // as the caller passes it: an option if the parameter is optional
	Pattern *Pattern // never nil; with a Default, it matches what is inside the option
	Default *Expr
	Stamp   int // of the variable that the compiler makes for it
}

// Name returns the label without its question mark.
func (p Param) Name() string { return strings.TrimPrefix(p.Label, "?") }

// Type returns the type of the function, which has an arrow for each parameter.
func (f *Func) Type() *types.Type {
	t := f.Result()
	for _, p := range slices.Backward(f.Params) {
		t = &types.Type{Kind: types.KindArrow, Labels: []string{p.Label}, Args: []*types.Type{p.Type(), t}}
	}
	return t
}

// Arity returns the arity that a native closure of f records: negative if tupled.
func (f *Func) Arity() int {
	if f.Tupled {
		return -len(f.Cases()[0].Pattern.Args)
	}
	return len(f.Params)
}

// Cases returns those that the only parameter is matched against. A "function" may have several.
func (f *Func) Cases() []Case {
	if f.Body.Kind == Match && f.Body.Implicit && len(f.Body.Cases) > 0 {
		return f.Body.Cases
	}
	return []Case{{Pattern: f.Params[0].Pattern, Body: f.Body}}
}

// An ExprKind is the class of an [Expr].
type ExprKind uint8

// The kinds of expression, with the fields of [Expr] that each uses.
const (
	Other     ExprKind = iota // Args are whatever it evaluates
	Local                     // Var. With Name, the member at that path within the module Var
	Global                    // Name is a path into another unit, or an unknown name
	Primitive                 // an external: Name is its path, Text its primitive, Int its arity
	Integer                   // Int: an int, a char or a constant constructor, as the runtime has it
	Constant                  // Text: a string, a float or a boxed integer
	Let                       // Bindings, Recursive; Args[0] is the body. Modules and exceptions too
	Function                  // Func
	Apply                     // Args[0] is the function. An argument that is left out is nil
	Match                     // Args[0], Cases
	Try                       // Args[0], Cases
	Block                     // Args in the order of memory; nil if copied from Base. Int is the tag. Layout
	Field                     // of Args[0]: Int is its index, Name its label. Layout, Mutable
	SetField                  // as Field, and Args[1] is the new value
	If                        // Args: the condition, and one or two branches
	Sequence                  // Args, in order
	While                     // Args: the condition and the body
	For                       // Var; Args: the first value, the last and the body. Int is 1 or -1
	Send                      // method Name of Args[0]
	Instance                  // the instance variable Name; with Args[0], an assignment to it
	Lazy                      // Args[0]: a Function that is a Thunk, or a value that needs none
)

// A Layout says how the fields of a block are stored.
type Layout uint8

// The layouts.
const (
	Boxed   Layout = iota
	Tuple          // boxed, and written as a tuple
	Array          // boxed or flat, depending on the elements
	Flat           // a record of floats
	Unboxed        // there is no block: the value is its only field
)

// An Expr is an expression. Module expressions are expressions too: a structure is
// a Sequence of Let without bodies. "let*" is the Apply that it stands for.
type Expr struct {
	Kind      ExprKind
	Layout    Layout
	Mutable   bool
	Recursive bool
	Implicit  bool // a Match that the source writes as "function"; a Send to self
	Span      Span
	Type      TypeOf
	In        *Func

	Args     []*Expr
	Base     *Expr // of a record written with "with"
	Var      *Var
	Func     *Func
	Bindings []Binding
	Cases    []Case
	Name     string
	Text     string
	Int      int64

	// Passing says how a Primitive in C takes each argument, and last how it gives its result.
	Passing []Passing
	// Bound is the pattern that "let" matches the value against, or nil.
	Bound *Pattern
}

// A Passing is the form in which a word goes between OCaml and C.
type Passing uint8

// The forms.
const (
	AsValue Passing = iota
	AsFloat
	Untagged
	UnboxedInteger
)

// A Binding is one definition of a Let. Its Value is nil if the source has no
// expression for it, as for an exception or an included name.
type Binding struct {
	Pattern *Pattern
	Value   *Expr
}

// A Case is one case of a Match or a Try.
type Case struct {
	Pattern *Pattern
	Guard   *Expr // or nil
	Body    *Expr
	// Raised says that it matches an exception or an effect, not the value.
	Raised       bool
	Continuation *Var // of an effect, or nil
}

// A PatternKind is the class of a [Pattern].
type PatternKind uint8

// The kinds of pattern, with the fields of [Pattern] that each uses.
const (
	Any         PatternKind = iota
	Named                   // Var; with Args[0], that pattern "as" Var
	Literal                 // a constant or a constant constructor: Name
	Destructure             // Args in the order of memory, nil where nothing is matched. Layout, Name
	Or                      // Args, which bind the same Vars
	Forced                  // "lazy" Args[0]
)

// A Pattern is a pattern.
type Pattern struct {
	Kind    PatternKind
	Layout  Layout
	Mutable bool   // it reads a mutable field
	Trivial bool   // it is a variable, a wildcard or a tuple of those, with no constraint
	Name    string // tells it from others that a value may match; empty if it matches all of its type
	Span    Span
	Type    TypeOf
	Var     *Var
	Args    []*Pattern
	// InMutableField says that it matches a field of a record that may change.
	InMutableField bool
	// Extension is the exception or extension constructor that it tests for, or nil.
	Extension *Expr
}

// Whole returns the variable that names all of the matched value, or nil.
func (p *Pattern) Whole() *Var {
	if p == nil || p.Kind != Named {
		return nil
	}
	return p.Var
}

// Variables calls f for each variable that p binds, in source order.
func (p *Pattern) Variables(f func(*Var)) {
	if p == nil {
		return
	}
	args := p.Args
	if p.Kind == Or {
		args = args[:1]
	}
	for _, arg := range args {
		arg.Variables(f)
	}
	if p.Var != nil {
		f(p.Var)
	}
}

// Children calls f for each expression directly within e. The body of a function is not one.
func (e *Expr) Children(f func(*Expr)) {
	visit := func(child *Expr) {
		if child != nil {
			f(child)
		}
	}
	for _, b := range e.Bindings {
		visit(b.Value)
	}
	visit(e.Base)
	for _, arg := range e.Args {
		visit(arg)
	}
	for _, c := range e.Cases {
		visit(c.Guard)
		visit(c.Body)
	}
}

// Walk calls visit for each expression of f, parents first, and not for those of nested functions.
func (f *Func) Walk(visit func(*Expr)) {
	var walk func(*Expr)
	walk = func(e *Expr) {
		visit(e)
		e.Children(walk)
	}
	for _, p := range f.Params {
		if p.Default != nil {
			walk(p.Default)
		}
	}
	walk(f.Body)
}

// AllExprs returns the expressions of f, parents first, with those of nested functions.
func (f *Func) AllExprs() (all []*Expr) {
	var visit func(*Expr)
	visit = func(e *Expr) {
		all = append(all, e)
		if e.Kind == Function {
			e.Func.Walk(visit)
		}
	}
	f.Walk(visit)
	return all
}
