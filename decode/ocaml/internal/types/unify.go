package types

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Hole stands for any part of a type that is not known.
var Hole = &Type{Name: "_"}

// maxTypeDepth is where a type is cut off with a Hole. Polymorphic recursion makes
// the types of a value's parts grow without bound.
const maxTypeDepth = 16

// A Unifier combines what several sources say about the type of one value. It works
// on closed types: those have a Hole for each variable, and equal ones are one pointer.
//
// Every source is taken to be right, as the type checker has already made sure. So
// unification never fails: of two names for a type it keeps the more telling one.
// The zero Unifier is ready to use, by one goroutine.
type Unifier struct {
	closed  map[*Type]*Type
	shared  map[string]*Type // structural types, by their parts
	numbers map[*Type]int
	joined  map[[2]*Type]*Type
	open    map[*Type]bool
}

func (u *Unifier) init() {
	if u.closed == nil {
		u.closed, u.shared, u.numbers = map[*Type]*Type{}, map[string]*Type{}, map[*Type]int{}
		u.joined, u.open = map[[2]*Type]*Type{}, map[*Type]bool{}
	}
}

// Close returns t with its variables replaced by what b says, or else by Holes.
func (u *Unifier) Close(t *Type, b Bindings) *Type {
	u.init()
	if c := u.closed[t]; c != nil && (len(b) == 0 || !u.IsOpen(c)) {
		return c
	}
	c := u.close(t, b, nil, map[*Type]*Type{})
	if len(b) == 0 {
		u.closed[t] = c
	}
	return c
}

func (u *Unifier) close(t *Type, b Bindings, within []*Type, done map[*Type]*Type) *Type {
	switch {
	case len(within) > 0 && t.isObj():
		return u.rebuild(t, nil)
	case t == nil || len(within) > maxTypeDepth || t.Kind == KindNamed && t.Decl.isAnything():
		return Hole
	case t.Kind == KindVar && b[t] != nil:
		return u.close(b[t], nil, within, done)
	case t.Kind == KindVar:
		return Hole
	case done[t] != nil:
		return done[t]
	case slices.Contains(within, t):
		if len(Variables(t)) == 0 {
			return t // a recursive row, which is as closed as it can be
		}
		return Hole
	}
	args, within := make([]*Type, len(t.Args)), append(within, t)
	for i, arg := range t.Args {
		if arg != nil || t.Kind != KindTags {
			args[i] = u.close(arg, b, within, done)
		}
	}
	done[t] = u.rebuild(t, args)
	return done[t]
}

// IsAnything reports whether t is a variable, or a type such as Obj.t that any value may have.
func (t *Type) IsAnything() bool {
	return t != nil && (t.Kind == KindVar || t.Kind == KindNamed && t.Decl.isAnything())
}

// untyped has the names of types that the standard library casts any value to.
var untyped = []string{"_", "Obj.t", "CamlinternalOO.item", "CamlinternalOO.closure", "CamlinternalOO.t", "CamlinternalOO.obj"}

// isAnything reports whether d says nothing about its values.
func (d *Decl) isAnything() bool {
	return slices.Contains(untyped, d.Name) || d.Placeholder && d.definition().Form == Unknown
}

// isObj reports whether t is Obj.t. As an argument of a type it is no Hole: each element of an
// "Obj.t list" has a type of its own, so one of them says nothing of the rest.
func (t *Type) isObj() bool { return t != nil && t.Kind == KindNamed && t.Decl.Name == "Obj.t" }

// rebuild returns the closed type that is like t, with other arguments.
func (u *Unifier) rebuild(t *Type, args []*Type) *Type {
	var c *Type
	if t.Kind == KindNamed {
		c = t.Decl.Apply(args...)
	} else {
		key := []string{strconv.Itoa(int(t.Kind)), strconv.FormatBool(t.Open), strings.Join(t.Labels, ",")}
		if t.Kind == KindPackage {
			key = append(key, u.number(t.Decl.Apply()))
		}
		for _, arg := range args {
			key = append(key, u.number(arg))
		}
		text := strings.Join(key, " ")
		if u.shared[text] == nil {
			u.shared[text] = &Type{Kind: t.Kind, Open: t.Open, Decl: t.Decl, Labels: t.Labels, Args: args}
		}
		c = u.shared[text]
	}
	u.open[c] = slices.ContainsFunc(args, u.IsOpen)
	return c
}

func (u *Unifier) number(t *Type) string {
	if u.numbers[t] == 0 {
		u.numbers[t] = len(u.numbers) + 1
	}
	return strconv.Itoa(u.numbers[t])
}

// IsOpen reports whether a closed type has a Hole.
func (u *Unifier) IsOpen(t *Type) bool { return t == Hole || u.open[t] }

// Generalise returns a closed type with a new variable for each Hole.
func (u *Unifier) Generalise(t *Type) *Type {
	if t == Hole {
		return new(Type)
	}
	if !u.IsOpen(t) {
		return t
	}
	args := make([]*Type, len(t.Args))
	for i, arg := range t.Args {
		args[i] = u.Generalise(arg)
	}
	return &Type{Kind: t.Kind, Open: t.Open, Decl: t.Decl, Labels: t.Labels, Args: args}
}

// occurring returns some types and all that occur in them, each once, breadth first.
func occurring(roots ...*Type) (all []*Type) {
	seen := map[*Type]bool{nil: true}
	for todo := slices.Clone(roots); len(todo) > 0; todo = todo[1:] {
		if t := todo[0]; !seen[t] {
			seen[t] = true
			all, todo = append(all, t), append(todo, t.Args...)
		}
	}
	return all
}

// Variables returns those that occur in some types, in order of appearance.
func Variables(all ...*Type) []*Type {
	return slices.DeleteFunc(occurring(all...), func(t *Type) bool { return t.Kind != KindVar || t == Hole })
}

// IsGround reports whether t has neither a variable nor a Hole.
func (t *Type) IsGround() bool {
	return !slices.ContainsFunc(occurring(t), func(t *Type) bool { return t.Kind == KindVar })
}

// expansion returns what an abbreviation stands for, or else t.
func (t *Type) expansion() *Type { return cmp.Or(t.Layout().expansion, Hole) }

// sameHead reports whether the arguments of two types correspond.
func sameHead(a, b *Type) bool {
	switch {
	case a.Kind != b.Kind || len(a.Args) != len(b.Args):
		return false
	case a.Kind == KindNamed:
		// An interface and its implementation each have a declaration.
		return a.Decl == b.Decl || a.Decl.Name == b.Decl.Name && a.Decl.Arity == b.Decl.Arity && SameDefinition(a, b)
	case a.Kind == KindPackage && a.Decl.Name != b.Decl.Name:
		return false
	}
	return a.Kind == KindArrow || slices.Equal(a.Labels, b.Labels)
}

// SameDefinition reports whether two types have the same fields and constructors, whatever their arguments.
func SameDefinition(t, u *Type) bool {
	sameFields := func(a, b []Field) bool {
		return slices.EqualFunc(a, b, func(a, b Field) bool { return a.Name == b.Name })
	}
	a, b := t.Layout(), u.Layout()
	return a.Form == b.Form && sameFields(a.Fields, b.Fields) && slices.EqualFunc(a.Constructors, b.Constructors, func(a, b Constructor) bool {
		return a.Name == b.Name && sameFields(a.Fields, b.Fields)
	})
}

// Match adds to b what the variables of a pattern stand for in a closed type.
func (u *Unifier) Match(pattern, actual *Type, b Bindings) {
	u.init()
	u.match(pattern, actual, b, map[[2]*Type]bool{})
}

func (u *Unifier) match(pattern, actual *Type, b Bindings, seen map[[2]*Type]bool) {
	const mostPairs = 1000
	pair := [2]*Type{pattern, actual}
	if pattern == nil || actual == nil || pattern == Hole || actual == Hole || seen[pair] || len(seen) > mostPairs {
		return
	}
	seen[pair] = true
	if pattern.Kind == KindVar {
		b[pattern] = u.Join(b[pattern], actual)
		return
	}
	if len(pattern.Args) == 0 {
		return
	}
	patterns, actuals := pattern.Args, actual.Args
	if pattern.Kind == KindObject && actual.Kind == KindObject { // either may know of more methods
		for i, method := range pattern.Labels {
			if j := slices.Index(actual.Labels, method); j >= 0 {
				u.match(patterns[i], actuals[j], b, seen)
			}
		}
		return
	}
	if !sameHead(pattern, actual) {
		p, a := pattern.expansion(), u.Close(actual.expansion(), nil)
		if p != pattern || a != actual {
			u.match(p, a, b, seen)
			return
		}
		if p.Layout().Form == Module && a.Layout().Form == Module { // a first-class module, and the one that was packed
			for _, f := range p.Layout().Fields {
				if i := slices.IndexFunc(a.Layout().Fields, func(g Field) bool { return g.Name == f.Name && !g.Shadowed }); i >= 0 && f.IsSelectable() {
					u.match(f.Type, u.Close(a.Layout().Fields[i].Type, nil), b, seen)
				}
			}
			return
		}
		// A type in the body of a functor, and the same in an application of it.
		if p.Kind != KindNamed || a.Kind != KindNamed || !SameDefinition(p, a) {
			return
		}
		patterns, actuals = p.Layout().Parts(), a.Layout().Parts()
		for i, part := range actuals {
			actuals[i] = u.Close(part, nil)
		}
	}
	for i := range patterns {
		u.match(patterns[i], actuals[i], b, seen)
	}
}

// Join returns all that two closed types of one value say together. Nil counts as a Hole.
// It returns a unless b adds something.
func (u *Unifier) Join(a, b *Type) *Type {
	switch {
	case a == nil || a == Hole && b != nil:
		return b
	case a == b || b == nil || b == Hole || a.isObj():
		return a
	}
	u.init()
	pair := [2]*Type{a, b}
	if u.joined[pair] == nil {
		u.joined[pair] = a // for a recursive type
		u.joined[pair] = u.join(a, b)
	}
	return u.joined[pair]
}

func (u *Unifier) join(a, b *Type) *Type {
	if sameHead(a, b) {
		args := make([]*Type, len(a.Args))
		for i := range args {
			args[i] = u.Join(a.Args[i], b.Args[i])
		}
		if slices.Equal(args, a.Args) {
			return a
		}
		return u.rebuild(a, args)
	}
	plainA, plainB := u.Close(a.expansion(), nil), u.Close(b.expansion(), nil)
	if plainA != a || plainB != b {
		switch both := u.Join(plainA, plainB); both {
		case plainA:
			return a
		case plainB:
			return b
		default:
			return both
		}
	}
	if u.worth(b) > u.worth(a) {
		return b
	}
	if u.IsOpen(a) {
		general, bindings := u.Generalise(a), Bindings{}
		u.Match(general, b, bindings)
		return u.Close(general, bindings)
	}
	return a
}

// worth ranks the views of one type, which cannot be matched with each other.
func (u *Unifier) worth(t *Type) int {
	switch l := t.Layout(); {
	case l.Form == Unknown:
		return 0
	case t.Open:
		return 1
	case t.Kind == KindNamed && len(t.Decl.Implicit) > 0:
		return 2
	case u.IsOpen(t):
		return 3
	}
	return 4
}

// Instantiate returns the types that some fields have, given that the pattern which shares
// their variables is the type actual. Variables that this leaves open stay as they are.
func Instantiate(fields []Field, pattern, actual *Type) []Field {
	var u Unifier
	found := Bindings{}
	u.Match(pattern, u.Close(actual, nil), found)
	return found.applyToFields(fields)
}

// Arrow returns the parameter and the result of a function type.
func (t *Type) Arrow() (param, result *Type, ok bool) {
	t = t.expansion()
	if t.Kind != KindArrow {
		return nil, nil, false
	}
	return t.Args[0], t.Args[1], true
}
