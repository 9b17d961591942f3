package typedtree

import (
	"cmp"
	"maps"
	"slices"
)

// A closure holds the free variables of its function, in the order of their stamps, with
// modules and exceptions first. But those are the variables of the compiler's intermediate
// code: an alias has given way to what it names, and some variables have been made anew,
// with later stamps. This file and bind.go follow Translcore, Matching, Simplif and Closure
// that far. TestEnvironments compares the result with the compiler's own.

// A Backend is a way to compile closures.
type Backend uint8

// The backends. Flambda is not one: what its closures hold depends on what it inlined.
const (
	Native   Backend = iota
	Bytecode         // with -g, which turns the optimisations off
)

// A Compiler has what differs between releases.
type Compiler struct {
	MovesFunctions bool // a local function goes into the only one that calls it; before 5.1
	DelaysDefaults bool // defaults are evaluated after every parameter is matched; before 5.2
	// MatchesLastLate says that even so a last parameter that is not Trivial is matched after them; from 4.13.
	MatchesLastLate bool
	// SinksLoads says that a field which a pattern names, and which only a "let rec" uses, and only
	// once, is loaded in there; from 5.2.
	SinksLoads     bool
	AliasesModules bool // "module M = N" makes no new variable
}

// An Environment is what the closures of a function hold after their code pointers.
// A native closure holds none of it if all that it would hold are constants.
type Environment struct {
	Vars []*Var
	// Known is false if the function has no closure of its own, or the source does not tell.
	Known bool
	// Open says that variables which are not in the source may follow.
	Open bool
}

// Environment returns what a closure of f holds.
func (u *Unit) Environment(f *Func, b Backend) Environment { return u.environments[b]()[f] }

// EnvironmentOffset returns the index of the first captured value in a native closure,
// counted from the pointer to f, which may be into the middle of the block.
func (u *Unit) EnvironmentOffset(f *Func) int {
	group := f.Sharing()
	words := -1 // the first has no infix header
	for _, g := range group[max(0, slices.Index(group, f)):] {
		size := 4
		if g.Arity() == 1 {
			size = 3
		}
		words += size
		if u.compiler.splits(g) {
			words += size
		}
	}
	return words
}

// The compiler's passes, which give out stamps in this order.
const (
	typing = iota
	translation
	simplification
	closureConversion
)

// An ident is a variable of the intermediate code, an Ident.t. Several Vars may be names for one.
type ident struct {
	scoped      bool
	pass, stamp int
	depth       int // how many closures were open where it was bound
	global      bool
	isDoubtful  bool // its stamp is not certain

	load *load // if it is an immutable field that a pattern names
}

// A load is a variable that the compiler may replace by the access to its field.
type load struct {
	from  *ident // nil if that is not the whole of the matched value
	whole *Var   // stands for from
	// region tells the stretch of code that it is bound in. Uses from another count double.
	region     int
	uses, sunk int // sunk counts those within a "let rec"
	isAliased  bool
}

// A closure collects the free variables of one function, or of one "let rec".
type closure struct {
	funcs         []*Func
	free          map[*ident]*Var // each under the first name that is used for it
	unknown, open bool
}

type closer struct {
	Compiler
	native          bool
	jumps           map[*Func]int
	idents          map[*Var]*ident
	open            []*closure
	closures        []*closure
	class           int // the depth of the innermost class, or 0
	stamps          int
	region, regions int // loops and functions other than those of a "let rec" each have their own
}

func closeOver(u *Unit, backend Backend) map[*Func]Environment {
	c := &closer{Compiler: u.compiler, native: backend == Native, idents: map[*Var]*ident{}}
	if c.native {
		c.jumps = findJumps(u)
	}
	c.expr(u.Top.Body)
	all := map[*Func]Environment{}
	for _, closure := range c.closures {
		if c.native && c.SinksLoads {
			closure.sinkLoads()
		}
		env := closure.environment()
		for _, f := range closure.funcs {
			all[f] = env
		}
	}
	return all
}

// sinkLoads has the closure hold a block in place of the field that only it uses.
func (c *closure) sinkLoads() {
	for _, id := range slices.Collect(maps.Keys(c.free)) {
		switch l := id.load; {
		case l == nil || l.sunk != 1 || l.uses > 1 && !l.isAliased:
		case l.isAliased || l.from == nil || l.from.load != nil:
			c.unknown = true
		default:
			delete(c.free, id)
			c.free[l.from] = cmp.Or(c.free[l.from], l.whole)
		}
	}
}

func (c *closure) environment() Environment {
	isDoubtful := func(id *ident) bool { return id.isDoubtful }
	if c.unknown || len(c.free) > 1 && slices.ContainsFunc(slices.Collect(maps.Keys(c.free)), isDoubtful) {
		return Environment{}
	}
	rank := func(id *ident) int {
		if id.scoped {
			return -1
		}
		return id.pass
	}
	env := Environment{Known: true, Open: c.open}
	for _, id := range slices.SortedFunc(maps.Keys(c.free), func(a, b *ident) int { return cmp.Or(rank(a)-rank(b), a.stamp-b.stamp) }) {
		if c.open && id.pass > typing {
			break // the others may be anywhere among these
		}
		env.Vars = append(env.Vars, c.free[id])
	}
	return env
}

// declare gives a variable an ident of its own.
func (c *closer) declare(v *Var) *ident {
	id := &ident{scoped: v.Scoped, stamp: v.Stamp, depth: len(c.open)}
	c.idents[v] = id
	return id
}

// temporary returns an ident that has no name in the source, and no stamp yet.
func (c *closer) temporary() *ident { return &ident{depth: len(c.open)} }

// restamp gives idents the next stamps of a pass.
func (c *closer) restamp(pass int, idents ...*ident) {
	for _, id := range idents {
		c.stamps++
		id.scoped, id.pass, id.stamp = false, pass, c.stamps
	}
}

func (c *closer) use(v *Var) {
	id := c.idents[v]
	if id == nil {
		c.giveUp()
		return
	}
	if id.global {
		return
	}
	if id.depth <= c.class {
		c.giveUp() // a method finds such a variable through its object
	}
	if l := id.load; l != nil {
		l.uses++
		if l.region != c.region {
			l.sunk += 2
		} else if id.depth < len(c.open) {
			l.sunk++
		}
	}
	for _, closure := range c.open[min(id.depth, len(c.open)):] {
		if closure.free[id] == nil {
			closure.free[id] = v
		}
	}
}

// giveUp marks the closures within the innermost class as unknown.
func (c *closer) giveUp() {
	if c.class > 0 {
		for _, closure := range c.open[c.class:] {
			closure.unknown = true
		}
	}
}

// variable returns the ident that an expression compiles to, or nil if it is more than one.
func (c *closer) variable(e *Expr) *ident {
	switch {
	case e == nil || !c.native:
	case e.IsVariable():
		if id := c.idents[e.Var]; id != nil && !id.global {
			if id.load != nil {
				id.load.isAliased = true
			}
			return id
		}
	case e.Kind == Let && len(e.Bindings) == 0 && len(e.Args) == 1, e.Layout == Unboxed && len(e.Args) == 1:
		return c.variable(e.Args[0])
	case e.calls("%identity", "%bytes_to_string", "%bytes_of_string"):
		return c.variable(e.Args[1])
	}
	return nil
}

func (c *closer) expr(e *Expr) {
	switch e.Kind {
	case Local:
		c.use(e.Var)
	case Function:
		c.apart(func() { c.closure([]*Func{e.Func}, false) })
	case Let:
		c.let(e, func() {
			for _, body := range e.Args {
				c.expr(body)
			}
		})
	case Sequence:
		c.sequence(e.Args)
	case Apply:
		c.apply(e)
	case Match, Try:
		c.match(e)
	case For:
		c.declare(e.Var)
		c.expr(e.Args[0])
		c.expr(e.Args[1])
		c.apart(func() { c.expr(e.Args[2]) })
	case While:
		c.apart(func() { e.Children(c.expr) })
	default:
		if e.Kind == Instance || e.Kind == Send && e.Implicit {
			c.giveUp()
		}
		e.Children(c.expr)
	}
}

// apart visits code that may run any number of times.
func (c *closer) apart(visit func()) {
	outer := c.region
	c.regions++
	c.region = c.regions
	visit()
	c.region = outer
}

// sequence visits the items of a structure, where a Let's body is all that follows it.
func (c *closer) sequence(items []*Expr) {
	for i, item := range items {
		if item.Kind == Let && len(item.Args) == 0 {
			c.let(item, func() { c.sequence(items[i+1:]) })
			return
		}
		c.expr(item)
	}
}

// closure visits functions that share one. If recursive, they reach each other without capturing.
func (c *closer) closure(funcs []*Func, recursive bool) {
	closure := &closure{funcs: funcs, free: map[*ident]*Var{}, unknown: funcs[0].Kind == Class || funcs[0].Kind == Method}
	outerClass := c.class
	if funcs[0].Kind == Class {
		for _, outer := range c.open {
			outer.open = true // it holds the class's tables too
		}
		c.class = len(c.open) + 1
	}
	c.open, c.closures = append(c.open, closure), append(c.closures, closure)
	for _, f := range funcs {
		c.function(f, nil)
	}
	c.open, c.class = c.open[:len(c.open)-1], outerClass
	if recursive {
		for _, f := range funcs {
			delete(closure.free, c.idents[f.Var])
		}
	}
}

func (c *closer) apply(e *Expr) {
	function, args := e.Call()
	switch {
	case e.calls("%revapply") && args[1].Kind == Function:
		function, args = args[1], args[:1]
	case e.calls("%apply") && args[0].Kind == Function:
		function, args = args[0], args[1:]
	}
	for _, arg := range args {
		if arg != nil {
			c.expr(arg)
		}
	}
	if function.Kind == Function && c.native {
		if given, exact := function.Func.arguments(args); exact {
			c.inline(function.Func, given)
			return
		}
	}
	f := function.LocalFunction()
	switch calls, isJump := c.jumps[f]; {
	case !isJump:
		c.expr(function)
	case calls == 1:
		given, _ := f.arguments(args)
		c.restamp(simplification, c.inline(f, given)...)
	case calls > 1:
		c.jumps[f] = 0 // one copy serves them all
		c.function(f, nil)
	}
}

// inline visits a function as part of its caller. It returns the idents of the
// parameters whose arguments are not variables.
func (c *closer) inline(f *Func, args []*Expr) (made []*ident) {
	given := make([]*ident, len(args))
	for i, arg := range args {
		given[i] = c.variable(arg)
	}
	for i, id := range c.function(f, given) {
		if i < len(given) && given[i] == nil {
			made = append(made, id)
		}
	}
	return made
}
