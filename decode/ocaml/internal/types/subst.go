package types

import "slices"

// maxExpansions bounds every chain of abbreviations, which only a corrupt file
// or a careless hint can make endless.
const maxExpansions = 100

// Bindings maps type variables to the types that they stand for. Those of a [Unifier] are closed.
type Bindings map[*Type]*Type

// bind matches each pattern against the corresponding type. Most patterns are
// variables; those of GADTs and constrained parameters have structure.
func bind(patterns, actual []*Type) Bindings {
	b, fuel := Bindings{}, 10*maxExpansions
	b.matchAll(patterns, actual, &fuel)
	return b
}

func (b Bindings) matchAll(patterns, actual []*Type, fuel *int) {
	for i := range min(len(patterns), len(actual)) {
		b.match(patterns[i], actual[i], fuel)
	}
}

func (b Bindings) match(pattern, actual *Type, fuel *int) {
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
			args := Bindings{}
			args.matchAll(def.Params, actual.Args, fuel)
			b.match(pattern, args.apply(def.Elem), fuel)
		}
	}
}

// apply returns t with its bound variables replaced. Parts that mention none are
// shared, which keeps the instances of a recursive type finite.
func (b Bindings) apply(t *Type) *Type {
	if len(b) == 0 {
		return t
	}
	return b.copy(t, map[*Type]*Type{})
}

func (b Bindings) applyToFields(fields []Field) []Field {
	if len(b) == 0 {
		return fields
	}
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Type = b.apply(fields[i].Type)
	}
	return fields
}

func (b Bindings) copy(t *Type, copies map[*Type]*Type) *Type {
	if bound := b[t]; bound != nil {
		return bound
	}
	if c, ok := copies[t]; ok {
		return c
	}
	if !slices.ContainsFunc(occurring(t), func(part *Type) bool { return b[part] != nil }) {
		return t
	}
	// The copy is recorded before its arguments are made, as they may lead back to it.
	c := &Type{Kind: t.Kind, Open: t.Open, Decl: t.Decl, Labels: t.Labels, Args: make([]*Type, len(t.Args))}
	copies[t] = c
	for i, arg := range t.Args {
		c.Args[i] = b.copy(arg, copies)
	}
	if t.Kind == KindNamed {
		c = t.Decl.Apply(c.Args...)
		copies[t] = c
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
