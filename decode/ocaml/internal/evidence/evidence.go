// Package evidence finds names and types for the values of machine code whose shape the
// source does not predict, such as flambda's.
//
// However code was inlined or specialised, the frame tables give each call and allocation its
// position in the source, and those of the calls that it was inlined at. The position leads to
// an expression. Its operands are then in the argument registers or the new block, and its
// value is the result. A parameter of an inlined function leads on to the caller's operand, and
// its result to the call. Nothing is taken from the order or the layout that an optimiser chose.
package evidence

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A Program finds the source of compiled code.
type Program struct {
	Runtime *rt.Runtime
	// Tree returns the source of the unit that has a definition, as the frame tables name it, or nil.
	Tree func(definition string) *typedtree.Unit
	// Source returns that of the function that starts at entry, or nil.
	Source func(entry core.Addr) *typedtree.Func
}

// Code is one compiled function.
type Code struct {
	Flow   *flow.Flow
	Source *typedtree.Func // or nil
	// MayLackParameters says that it may be a specialised copy, which drops those that it does not need.
	MayLackParameters bool
	// Closure is the argument that points to its closure, or nil.
	Closure *flow.Value
	// Environment returns all that is known of a field of the closure, counted from that pointer.
	Environment func(field int) Fact
}

// A Strength says how far a type can be relied on.
type Strength uint8

// The strengths, weakest first.
const (
	None Strength = iota
	// Used is the type that some code takes the value to have. That may hold on one branch only.
	Used
	// Declared is the type of the expression that made the value, or of a variable that came from outside.
	Declared
)

// A Fact is what is known of one value.
type Fact struct {
	// Name is that of a variable of the function, of one that inlined code captured, or else of
	// the field that the value was read from. It may be empty.
	Name string
	// Vars are all the variables that hold the value, in inlined code too.
	Vars []*typedtree.Var
	// Type shares its variables with the function's source. It is nil if it is not known.
	Type     *types.Type
	Strength Strength
}

// A Function has the evidence about the values of one compiled function. It is for one goroutine.
type Function struct {
	Code
	// Positional is how many of the first arguments are known to be the source's parameters.
	Positional int

	program Program
	unifier types.Unifier
	clues   map[key][]clue
	origins map[key]expression // of results and new blocks
	facts   map[key]Fact
}

// A key is the same for all values that are one word: the pointers to a new block, or the
// loads of one field of the closure.
type key struct {
	value *flow.Value // nil for a field of the closure
	field int
}

// A clue says that a value is that of an expression.
type clue struct {
	expression
	names []name // of the variables that led there
}

// Gather reads the calls and allocations of a function.
func Gather(p Program, c Code) *Function {
	f := &Function{Code: c, program: p, clues: map[key][]clue{}, origins: map[key]expression{}, facts: map[key]Fact{}}
	for _, call := range c.Flow.Calls {
		f.readSites(call)
	}
	f.bindParameters()
	return f
}

// bindParameters ties arguments to parameters. Where some may have been dropped, an
// argument that is used as the parameter of its own number shows that none before it was.
func (f *Function) bindParameters() {
	if f.Source == nil || f.Source.Tupled || f.Source.TailModCons {
		return
	}
	params := f.Source.Params[:min(len(f.Source.Params), len(f.Flow.Args))]
	for i, p := range params {
		isParameter := func(c clue) bool { return c.isOwn() && c.variable() != nil && c.variable() == p.Pattern.Whole() }
		if !f.MayLackParameters || slices.ContainsFunc(f.clues[key{value: f.Flow.Args[i]}], isParameter) {
			f.Positional = i + 1
		}
	}
	own := &context{own: f.Source}
	for i, p := range params[:f.Positional] {
		switch whole := p.Pattern.Whole(); {
		case p.Default != nil: // a wrapper may have taken it out of its option
		case whole != nil:
			f.use(f.Flow.Args[i], expression{&typedtree.Expr{Kind: typedtree.Local, Var: whole, Type: whole.Type, In: f.Source}, own})
		default:
			f.origins[key{value: f.Flow.Args[i]}] = expression{&typedtree.Expr{Type: p.Type, In: f.Source}, own}
		}
	}
}

func (f *Function) keyOf(v *flow.Value) key {
	if b := f.Flow.BlockOf(v); b != nil {
		return key{value: b.Values[0]}
	}
	if base, field, ok := loaded(v); ok && base == f.Closure {
		return key{field: field}
	}
	return key{value: v}
}

// loaded returns the block and the field that v is read from, if it is.
func loaded(v *flow.Value) (base *flow.Value, field int, ok bool) {
	if v.Op != flow.Load || v.N != repr.WordSize {
		return nil, 0, false
	}
	base, offset := v.Args[0].Offset()
	return base, int(offset / repr.WordSize), offset >= 0 && offset%repr.WordSize == 0
}

// Captured returns what the function's own code shows of a field of its closure.
func (f *Function) Captured(field int) Fact { return f.weigh(f.clues[key{field: field}]) }

// Of returns what is known of v, which may be nil.
func (f *Function) Of(v *flow.Value) Fact {
	if v == nil || v.Op == flow.Const {
		return Fact{}
	}
	k := f.keyOf(v)
	fact, ok := f.facts[k]
	if !ok {
		f.facts[k] = Fact{} // a loop may lead back here
		fact = f.find(k)
		f.facts[k] = fact
	}
	return fact
}

func (f *Function) find(k key) Fact {
	if k.value == nil {
		return f.Environment(k.field)
	}
	fact := f.weigh(f.clues[k])
	if origin, ok := f.origins[k]; ok {
		made := origin.result()
		fact = f.weigh(append([]clue{made}, f.clues[k]...))
		fact.Type, fact.Strength = f.typeOf(made.expression), Declared
		return fact
	}
	if derived := f.derive(k.value); derived.Strength > fact.Strength {
		fact.Type, fact.Strength = derived.Type, derived.Strength
		if fact.Name == "" {
			fact.Name = derived.Name
		}
	}
	return fact
}

// weigh takes the type of the strongest clue, and the best name of any.
func (f *Function) weigh(clues []clue) (fact Fact) {
	var best name
	disputed := false
	for _, c := range clues {
		for _, n := range c.names {
			if n.variable != nil {
				fact.Vars = append(fact.Vars, n.variable)
			}
			if n.rank > best.rank {
				best = n
			}
		}
		switch typ, strength := f.typeOf(c.expression), c.strength(); {
		case strength > fact.Strength, strength == Declared && c.isOwn():
			fact.Type, fact.Strength, disputed = typ, strength, false
		case fact.Strength == Used && formOf(fact.Type) == types.Unknown:
			fact.Type = typ
		case fact.Strength == Used && formOf(typ) != types.Unknown:
			disputed = disputed || !types.SameDefinition(typ, fact.Type)
		}
	}
	if disputed {
		fact.Type, fact.Strength = nil, None
	}
	fact.Name = best.text
	return fact
}

func formOf(t *types.Type) types.Form { return t.Layout().Form }

// derive finds the type of a value from those that it is computed from.
func (f *Function) derive(v *flow.Value) Fact {
	if v.Op == flow.Phi {
		return f.join(v.Args)
	}
	base, i, ok := loaded(v)
	if !ok {
		return Fact{}
	}
	whole := f.Of(base)
	fields := onlyFields(whole.Type.Layout())
	if i >= len(fields) {
		return Fact{}
	}
	return Fact{Name: fields[i].Name, Type: fields[i].Type, Strength: whole.Strength}
}

// onlyFields returns the fields of a type whose blocks all have the same.
func onlyFields(l *types.Layout) []types.Field {
	if l.Flat || l.Unboxed {
		return nil
	}
	if l.Form == types.Record || l.Form == types.Tuple {
		return l.Fields
	}
	blocks := slices.DeleteFunc(slices.Clone(l.Constructors), func(c types.Constructor) bool { return len(c.Fields) == 0 })
	if l.Form != types.Variant || len(blocks) != 1 || blocks[0].Result != nil {
		return nil
	}
	return blocks[0].Fields
}

// join returns the type that all of several values have, apart from constants.
func (f *Function) join(values []*flow.Value) (all Fact) {
	for _, v := range values {
		if v != nil && v.Op == flow.Const {
			continue
		}
		fact := f.Of(v)
		if fact.Type == nil || all.Type != nil && f.unifier.Close(all.Type, nil) != f.unifier.Close(fact.Type, nil) {
			return Fact{}
		}
		all = Fact{Type: fact.Type, Strength: Used}
	}
	return all
}
