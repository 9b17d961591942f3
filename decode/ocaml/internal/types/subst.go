package types

import "slices"

// maxExpansions bounds every chain of abbreviations, which only a corrupt file
// or a careless hint can make endless.
const maxExpansions = 100

// bindings maps type variables to the types that they stand for.
type bindings map[*Type]*Type

// bind matches each pattern against the corresponding type. Most patterns are
// variables; those of GADTs and constrained parameters have structure.
func bind(patterns, actual []*Type) bindings {
	b, fuel := bindings{}, 10*maxExpansions
	b.matchAll(patterns, actual, &fuel)
	return b
}

func (b bindings) matchAll(patterns, actual []*Type, fuel *int) {
	for i := range min(len(patterns), len(actual)) {
		b.match(patterns[i], actual[i], fuel)
	}
}

func (b bindings) match(pattern, actual *Type, fuel *int) {
	*fuel--
	if *fuel < 0 || pattern == nil || actual == nil {
		return
	}
	switch {
	case pattern.Kind == KindVar:
		if known := b[pattern]; known == nil || known.Kind == KindVar {
			b[pattern] = actual
		}
	case pattern.Kind == actual.Kind && pattern.Decl == actual.Decl && slices.Equal(pattern.Labels, actual.Labels):
		b.matchAll(pattern.Args, actual.Args, fuel)
	case actual.Kind == KindNamed:
		// Expanding costs the same fuel as matching, since it matches parameters.
		if def := actual.Decl.definition(); def.Form == Alias {
			args := bindings{}
			args.matchAll(def.Params, actual.Args, fuel)
			b.match(pattern, args.apply(def.Elem), fuel)
		}
	}
}

// apply returns t with its bound variables replaced. Parts that mention none are
// shared, which keeps the instances of a recursive type finite.
func (b bindings) apply(t *Type) *Type {
	if len(b) == 0 {
		return t
	}
	s := substitution{bindings: b, copies: map[*Type]*Type{}}
	return s.copy(t)
}

func (b bindings) applyToFields(fields []Field) []Field {
	if len(b) == 0 {
		return fields
	}
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Type = b.apply(fields[i].Type)
	}
	return fields
}

// occurIn reports whether t mentions a bound variable.
func (b bindings) occurIn(t *Type, seen map[*Type]bool) bool {
	if t == nil || seen[t] {
		return false
	}
	seen[t] = true
	return b[t] != nil || slices.ContainsFunc(t.Args, func(arg *Type) bool { return b.occurIn(arg, seen) })
}

type substitution struct {
	bindings
	copies map[*Type]*Type
}

func (s substitution) copy(t *Type) *Type {
	if bound := s.bindings[t]; bound != nil {
		return bound
	}
	if c, ok := s.copies[t]; ok {
		return c
	}
	if !s.occurIn(t, map[*Type]bool{}) {
		return t
	}
	// The copy is recorded before its arguments are made, as they may lead back to it.
	c := &Type{Kind: t.Kind, Open: t.Open, Decl: t.Decl, Labels: t.Labels, Args: make([]*Type, len(t.Args))}
	s.copies[t] = c
	for i, arg := range t.Args {
		c.Args[i] = s.copy(arg)
	}
	if t.Kind == KindNamed {
		c = t.Decl.Apply(c.Args...)
		s.copies[t] = c
	}
	return c
}

// For returns c with the types that its arguments have in a value of type t.
func (c Constructor) For(t *Type) Constructor {
	if c.Result != nil && t != nil {
		c.Fields = bind(c.Result.Args, t.Args).applyToFields(c.Fields)
	}
	return c
}
