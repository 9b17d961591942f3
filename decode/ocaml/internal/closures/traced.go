package closures

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/evidence"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// Where the source does not predict a closure, its fields are traced through machine code:
// forwards, to where its functions use them, and backwards, from where it is allocated.

// followedArguments is how many arguments of a function are traced.
const followedArguments = 16

// traces holds what has been worked out from machine code.
type traces struct {
	flows        map[core.Addr]*flow.Flow
	functions    map[core.Addr]*evidence.Function
	environments map[*flow.Block][]evidence.Fact
	trees        map[[2]string]*typedtree.Unit
}

func newTraces() traces {
	return traces{
		flows: map[core.Addr]*flow.Flow{}, functions: map[core.Addr]*evidence.Function{},
		environments: map[*flow.Block][]evidence.Fact{}, trees: map[[2]string]*typedtree.Unit{},
	}
}

// An allocation is the code that builds the closures of a function, and of those that share them.
type allocation struct {
	in      core.Addr // the entry of the function that has the code
	block   *flow.Block
	members []repr.Member
	env     int // the index of the first captured value
}

// Trace calls visit with the evidence about the function that starts at entry.
// That must not be kept, and visit must not use the index.
func (x *Index) Trace(entry core.Addr, visit func(*evidence.Function)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	visit(x.trace(entry))
}

// A Convention says how a compiled function gets the variables of its source.
type Convention struct {
	// Positional is how many of its first arguments are known to be the source's parameters.
	Positional int
	// Closure is the number of the argument that is its closure, or -1 if it has none.
	Closure int
	// Captured has fields of the closure, counted from that pointer.
	Captured map[*typedtree.Var]int
}

// Convention traces that of the function that starts at entry.
func (x *Index) Convention(entry core.Addr) Convention {
	x.mu.Lock()
	defer x.mu.Unlock()
	c := Convention{Positional: x.trace(entry).Positional, Closure: -1, Captured: map[*typedtree.Var]int{}}
	a, own, ok := x.allocation(entry)
	if !ok {
		return c
	}
	c.Closure = own.Arguments()
	for i, fact := range x.environment(a) {
		isNamed := func(v *typedtree.Var) bool { return v.Name == fact.Name }
		if j := slices.IndexFunc(fact.Vars, isNamed); j >= 0 {
			c.Captured[fact.Vars[j]] = a.env + i - own.Start
		}
	}
	return c
}

func (x *Index) flow(entry core.Addr) *flow.Flow {
	if x.flows[entry] == nil {
		r := x.runtime()
		fn := flow.Function{Arch: r.Process().Arch(), Entry: entry, Args: r.ArgumentPlaces(followedArguments), Callee: r.Callee}
		fn.CallsItself = func(core.Addr) bool { return x.source(entry) != nil && !x.source(entry).HasLoop() }
		if s, ok := r.Process().SymbolAt(entry); ok {
			fn.Code, fn.Constant = r.Code(s), r.Constants(s.Module)
		}
		x.flows[entry] = flow.Analyse(fn)
	}
	return x.flows[entry]
}

func (x *Index) trace(entry core.Addr) *evidence.Function {
	if x.functions[entry] != nil {
		return x.functions[entry]
	}
	c := evidence.Code{Flow: x.flow(entry), Source: x.source(entry)}
	if c.Source != nil && c.Source.Kind == typedtree.Class {
		c.Source = nil // it stands for several functions
	}
	c.MayLackParameters = c.Source != nil && x.flambda() && c.Source.MayBeSpecialised()
	if a, own, ok := x.allocation(entry); ok && own.Arguments() < len(c.Flow.Args) {
		c.Closure = c.Flow.Args[own.Arguments()]
		c.Environment = func(field int) evidence.Fact {
			facts, i := x.environment(a), own.Start+field-a.env
			if i < 0 || i >= len(facts) {
				return evidence.Fact{}
			}
			return facts[i]
		}
	}
	unit := x.Unit(entry)
	tree := func(definition string) *typedtree.Unit { return x.treeOf(definition, unit) }
	x.functions[entry] = evidence.Gather(evidence.Program{Runtime: x.runtime(), Tree: tree, Source: x.source}, c)
	return x.functions[entry]
}

// treeOf returns the source that has a definition, as the frame tables of a unit name it, or nil.
func (x *Index) treeOf(definition, from string) *typedtree.Unit {
	key := [2]string{definition, from}
	tree, ok := x.trees[key]
	if !ok {
		tree, _ = x.scope.Tree(x.scope.UnitOf(definition, from)) // without it, nothing is claimed of that code
		x.trees[key] = tree
	}
	return tree
}

// allocation finds where the closures of a function are built, and its own part of them.
func (x *Index) allocation(entry core.Addr) (a allocation, own repr.Member, ok bool) {
	a.in, ok = x.runtime().Allocator(entry)
	if !ok {
		return a, own, false
	}
	for _, b := range x.flow(a.in).Blocks() {
		if b.Tag != int(repr.ClosureTag) {
			continue
		}
		words := make([]repr.Word, len(b.Fields))
		for i, v := range b.Fields {
			if v != nil && v.Op == flow.Const {
				words[i] = repr.Word(v.N)
			}
		}
		a.block = b
		a.members, a.env = x.runtime().Reader().Members(words)
		if i := slices.IndexFunc(a.members, func(m repr.Member) bool { return m.Code == entry }); i >= 0 {
			return a, a.members[i], true
		}
	}
	return a, own, false
}

// environment returns what is known of each captured value.
func (x *Index) environment(a allocation) []evidence.Fact {
	if facts, ok := x.environments[a.block]; ok {
		return facts
	}
	x.environments[a.block] = nil // only damaged code allocates its own closure
	var free []*typedtree.Var
	facts := make([]evidence.Fact, len(a.block.Fields)-a.env)
	for _, m := range a.members {
		f := x.trace(m.Code)
		for i := range facts {
			if used := f.Captured(a.env + i - m.Start); used.Strength > facts[i].Strength {
				facts[i] = used
			}
		}
		if f.Source != nil {
			for _, use := range f.Source.FreeVariables() {
				free = append(free, use.Var)
			}
		}
	}
	allocator := x.trace(a.in)
	for i := range facts {
		complete(facts, i, allocator.Of(a.block.Fields[a.env+i]), free)
	}
	x.environments[a.block] = facts
	return facts
}

// complete adds to facts[i] what is known of the value that was stored there. The closure's
// source has the given free variables. It may be an inlined copy, so the type variables of the
// allocating function are not its own.
func complete(facts []evidence.Fact, i int, stored evidence.Fact, free []*typedtree.Var) {
	var u types.Unifier
	fact := &facts[i]
	isFree := func(v *typedtree.Var) bool { return slices.Contains(free, v) }
	if j := slices.IndexFunc(stored.Vars, isFree); j >= 0 && fact.Strength < evidence.Declared {
		fact.Name, fact.Type, fact.Strength = stored.Vars[j].Name, stored.Vars[j].Type(), evidence.Declared
	}
	fact.Name, fact.Vars = cmp.Or(fact.Name, stored.Name), slices.Concat(fact.Vars, stored.Vars)
	actual := u.Close(stored.Type, nil)
	switch {
	case actual == types.Hole:
	case fact.Type == nil || fact.Strength < stored.Strength:
		fact.Type, fact.Strength = actual, stored.Strength
	case stored.Strength < evidence.Declared:
	case len(types.Variables(fact.Type)) == 0:
		fact.Type = u.Join(u.Close(fact.Type, nil), actual)
	default:
		for j, f := range types.Instantiate(fieldsOf(facts), fact.Type, actual) {
			facts[j].Type = f.Type
		}
	}
}

func fieldsOf(facts []evidence.Fact) []types.Field {
	fields := make([]types.Field, len(facts))
	for i, f := range facts {
		fields[i] = types.Field{Name: typedtree.Label(f.Name), Type: f.Type}
	}
	shadow(fields)
	return fields
}

// tracedFields returns the captured values of a closure as the machine code shows them, or nil.
func (x *Index) tracedFields(c repr.Closure) []types.Field {
	a, _, ok := x.allocation(c.Code)
	if !ok || a.env != c.Env || len(a.block.Fields) != c.Block.Wosize() {
		return nil
	}
	facts := x.environment(a)
	if !slices.ContainsFunc(facts, func(f evidence.Fact) bool { return f.Type != nil || f.Name != "" }) {
		return nil
	}
	return fieldsOf(facts)
}
