package locals

import (
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// A part is a variable of a pattern, with the term that it names.
type part struct {
	*typedtree.Var
	term *term
}

// pattern brings into scope the variables of p, which matches subject.
func (w *walker) pattern(p *typedtree.Pattern, subject *term, role Role) {
	if subject == never {
		subject = w.unknown()
	}
	for _, part := range w.parts(p, subject) {
		w.bind(part.Var, part.term, role)
	}
}

func (w *walker) parts(p *typedtree.Pattern, subject *term) (all []part) {
	if p == nil {
		return nil
	}
	if w.call.depth == 0 {
		w.patterns[startOf(p.Span)] = append(w.patterns[startOf(p.Span)], w.matching)
	}
	if p.Kind != typedtree.Or {
		w.occurs(subject, p.Type, true)
	}
	switch p.Kind {
	case typedtree.Named:
		all = append(all, part{p.Var, subject})
		for _, inner := range p.Args {
			all = append(all, w.parts(inner, subject)...)
		}
	case typedtree.Destructure:
		for i, inner := range p.Args {
			if inner != nil && inner.Kind != typedtree.Any {
				all = append(all, w.parts(inner, w.component(p, subject, i))...)
			}
		}
	case typedtree.Or:
		return w.alternatives(p, subject)
	case typedtree.Forced:
		return w.parts(p.Args[0], w.unknown())
	default:
	}
	return all
}

// alternatives joins the variables of an or-pattern.
func (w *walker) alternatives(p *typedtree.Pattern, subject *term) (all []part) {
	options := map[string][]*term{}
	for _, alternative := range p.Args {
		// What one alternative says of a field's type need not hold in the others.
		w.branch(w.refs, func() *term {
			for _, part := range w.parts(alternative, subject) {
				if options[part.Name] == nil {
					all = append(all, part)
				}
				options[part.Name] = append(options[part.Name], part.term)
			}
			return subject
		})
	}
	for i := range all {
		all[i].term = w.choose(options[all[i].Name])
	}
	return all
}

// component returns field i of what the pattern p takes apart.
func (w *walker) component(p *typedtree.Pattern, subject *term, i int) *term {
	switch {
	case p.Layout == typedtree.Tuple && subject.isTuple() && i < len(subject.args):
		return subject.args[i]
	case p.Layout == typedtree.Tuple && subject.kind == choice && subject.choosesTuple():
		// The compiler joins the components, and allocates no tuple.
		var options []*term
		for _, option := range subject.args {
			options = append(options, w.component(p, option, i))
		}
		t := w.choose(options)
		if t.kind == choice && t.fallback == nil {
			t.fallback = w.field(subject, int64(i), p.Layout, nil)
		}
		return t
	case p.Layout == typedtree.Array:
		return w.element(w.plus(subject, int64(i)*repr.WordSize), w.reading(p.Span))
	case p.Args[i].InMutableField:
		return w.field(subject, int64(i), p.Layout, w.reading(p.Span))
	}
	t := w.field(subject, int64(i), p.Layout, nil)
	t.refutable = t.refutable || p.Name != "" && t != subject
	return t
}

// isTuple reports whether t is built from its components, which are then its args.
func (t *term) isTuple() bool {
	return t.kind == block && (t.expr == nil || t.expr.Layout == typedtree.Tuple)
}

func (t *term) choosesTuple() bool {
	return t.isTuple() || t.kind == choice && slices.ContainsFunc(t.args, (*term).choosesTuple)
}

// parameters binds those of fn to its arguments. Defaulted says that a wrapper has
// already put the defaults in the place of optional arguments.
func (w *walker) parameters(fn *typedtree.Func, args []*term, defaulted bool) {
	for i, p := range fn.Params {
		arg := args[i]
		if p.Default != nil && !defaulted {
			w.occurs(arg, p.Type, true)
			arg = w.choose([]*term{w.field(arg, 0, typedtree.Boxed, nil), w.branch(w.refs, func() *term { return w.expr(p.Default) }).result})
		}
		before := w.scope
		w.pattern(p.Pattern, arg, Parameter)
		if w.scope == before && p.Pattern.Kind == typedtree.Any {
			w.scope = &binding{&typedtree.Var{Name: parameterName(p, i), Type: p.Type}, arg, Parameter, w.scope}
		}
		// The wrapper stops at the first argument that is taken apart.
		defaulted = defaulted && !slices.ContainsFunc(p.Pattern.Args, func(p *typedtree.Pattern) bool { return p != nil })
	}
}
