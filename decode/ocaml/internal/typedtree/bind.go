package typedtree

import (
	"slices"
	"strconv"
	"strings"
)

// function binds the parameters of f, to the idents given where there are any, and visits
// its body. It returns the ident of each compiled parameter.
func (c *closer) function(f *Func, given []*ident) []*ident {
	if f.Tupled && c.native {
		return c.tupled(f, given)
	}
	params := make([]*ident, len(f.Params))
	for i, p := range f.Params {
		switch whole := p.Pattern.Whole(); {
		case p.Default == nil && i < len(given) && given[i] != nil:
			params[i] = given[i]
		case whole != nil:
			params[i] = c.declare(whole)
		default:
			params[i] = c.temporary()
			params[i].stamp = p.Stamp
		}
		if p.Default != nil {
			c.expr(p.Default)
		}
		(&matcher{closer: c}).bind(p.Pattern, params[i], "")
	}
	if c.native && given == nil && f.HasDefaults() {
		c.restamp(closureConversion, params...)
		for _, id := range params {
			id.isDoubtful = !c.splits(f) // it still does if the other bindings are optimised away
		}
	}
	c.expr(f.Body)
	if f.Kind == Functor && c.native {
		for _, id := range slices.Backward(params) {
			c.restamp(translation, id)
		}
	}
	return params
}

// splits reports whether f becomes a wrapper that evaluates its defaults, and an inner
// function with new parameters. That takes the defaults to come before any other binding.
func (c Compiler) splits(f *Func) bool {
	defaults, binds := false, false
	for i, p := range f.Params {
		if c.MatchesLastLate && i == len(f.Params)-1 && !p.Pattern.Trivial {
			break
		}
		if p.Default != nil && binds {
			return false
		}
		defaults = defaults || p.Default != nil
		if p.Pattern.Kind != Named {
			p.Pattern.Variables(func(*Var) { binds = true })
		}
	}
	return defaults && (!binds || !c.DelaysDefaults)
}

func (c *closer) tupled(f *Func, given []*ident) []*ident {
	params := make([]*ident, -f.Arity())
	copy(params, given)
	for i := range params {
		if params[i] == nil {
			params[i] = c.temporary()
			c.restamp(translation, params[i])
		}
	}
	c.cases(f.Cases(), nil, params)
	return params
}

// let binds the variables of e, and then calls body.
func (c *closer) let(e *Expr, body func()) {
	var made []*ident
	if e.Recursive {
		c.recursive(e.Bindings)
	} else {
		for _, b := range e.Bindings {
			made = append(made, c.binding(b)...)
		}
	}
	for _, b := range e.Bindings {
		b.Pattern.Variables(func(v *Var) {
			if v.Global && c.native {
				c.idents[v] = &ident{global: true}
			}
		})
	}
	body()
	c.restamp(translation, made...)
}

func (c *closer) recursive(bindings []Binding) {
	for _, b := range bindings {
		b.Pattern.Variables(func(v *Var) { c.declare(v) })
	}
	for _, b := range bindings {
		if f := b.Value.Func; f == nil {
			c.expr(b.Value)
		} else if f.Sharing()[0] == f {
			c.closure(f.Sharing(), true)
		}
	}
}

// binding visits one definition. It returns the idents that translation makes for it.
func (c *closer) binding(b Binding) []*ident {
	m := &matcher{closer: c}
	if b.Value == nil {
		m.bind(b.Pattern, nil, "")
		if v := b.Pattern.Whole(); v != nil && !v.Scoped { // it is included from a module
			c.idents[v].load = &load{region: c.region}
		}
		return nil
	}
	if _, isJump := c.jumps[b.Value.Func]; isJump {
		return nil
	}
	v := b.Pattern.Whole()
	mayAlias := v == nil || !v.Scoped || c.AliasesModules
	// An alias captures only where it is used.
	if v == nil || !mayAlias || len(b.Pattern.Args) > 0 || b.Value.Kind != Local || c.variable(b.Value) == nil {
		c.expr(b.Value)
	}
	var results []*Expr
	if b.Pattern.Layout == Tuple {
		results = b.Value.appendResults(nil)
	}
	switch buildsTuple := slices.ContainsFunc(results, func(e *Expr) bool { return e.Layout == Tuple }); {
	case buildsTuple && len(results) == 1:
		return c.assign(b.Pattern, results[0])
	case buildsTuple || !mayAlias: // each branch passes the components on
		b.Pattern.Variables(func(v *Var) { c.declare(v) })
	default:
		m.bind(b.Pattern, c.variable(b.Value), "")
	}
	return m.made
}

// appendResults appends the expressions that give e its value, except those that raise.
func (e *Expr) appendResults(results []*Expr) []*Expr {
	switch {
	case e.calls("%raise", "%reraise", "%raise_notrace"):
	case e.Kind == Match || e.Kind == Try || e.Kind == If || e.Kind == Let || e.Kind == Sequence:
		for _, result := range e.Results() {
			results = result.appendResults(results)
		}
	default:
		results = append(results, e)
	}
	return results
}

// assign binds "let (a, b) = (x, y)", for which no tuple is built, and every variable is made anew.
func (c *closer) assign(p *Pattern, value *Expr) (made []*ident) {
	if p.Layout == Tuple && value.Layout == Tuple && len(p.Args) == len(value.Args) {
		for i, part := range p.Args {
			made = append(made, c.assign(part, value.Args[i])...)
		}
		return made
	}
	given := c.variable(value)
	(&matcher{closer: c}).bind(p, given, "")
	p.Variables(func(v *Var) {
		if id := c.idents[v]; id != given {
			if id.load != nil {
				id.load.from = nil
			}
			made = append(made, id)
		}
	})
	return made
}

func (c *closer) match(e *Expr) {
	subject := e.Args[0]
	c.expr(subject)
	catches := slices.ContainsFunc(e.Cases, func(k Case) bool { return k.Raised })
	if e.Kind == Try || subject.Layout != Tuple || !c.native {
		if catches {
			subject = nil // its value is passed out of the handler's reach
		}
		c.cases(e.Cases, c.variable(subject), nil)
		return
	}
	parts := make([]*ident, len(subject.Args))
	var made []*ident
	for i, arg := range subject.Args {
		parts[i] = c.variable(arg)
		if parts[i] == nil || catches {
			parts[i] = c.temporary()
			made = append(made, parts[i])
		}
	}
	c.cases(e.Cases, nil, parts)
	c.restamp(translation, made...)
}

// cases visits those of a match on the ident whole, which may be nil, or on a tuple of parts.
func (c *closer) cases(cases []Case, whole *ident, parts []*ident) {
	m := &matcher{closer: c}
	for _, k := range cases {
		m.tests = strconv.FormatBool(k.Raised)
		switch {
		case k.Raised:
			m.bind(k.Pattern, nil, "exn.")
		case k.Pattern.Layout == Tuple && len(k.Pattern.Args) == len(parts):
			for i, part := range k.Pattern.Args {
				m.bind(part, parts[i], strconv.Itoa(i))
			}
		default:
			m.bind(k.Pattern, whole, "")
		}
		if k.Continuation != nil {
			c.declare(k.Continuation)
		}
		if k.Guard != nil {
			c.expr(k.Guard)
		}
		c.expr(k.Body)
	}
	c.restamp(translation, m.made...)
}

// A matcher binds the patterns of one match. Cases that reach a field by the same tests
// load it once, into the variable of the first case that names it.
type matcher struct {
	*closer
	tests  string // made so far in this case
	loaded map[[2]string]*ident
	made   []*ident
}

// bind binds the variables of a pattern at a path from the subject. If the value there is
// in an ident already, that is id.
func (m *matcher) bind(p *Pattern, id *ident, path string) {
	if p == nil {
		return
	}
	if p.Extension != nil {
		m.expr(p.Extension)
	}
	switch p.Kind {
	case Named:
		id = m.name(p.Var, id, path)
		for _, inner := range p.Args {
			m.bind(inner, id, path)
		}
	case Or:
		for _, alternative := range p.Args {
			(&matcher{closer: m.closer}).bind(alternative, nil, "")
		}
		p.Variables(func(v *Var) { m.declare(v).load = &load{region: m.region} }) // alternatives share code, or are merged
		m.tests += "|" + strconv.Itoa(p.Span.Start)
	default:
		if p.Name != "" {
			m.tests += " " + path + "=" + p.Name
		}
		m.fields(p, id, path)
	}
}

// fields binds the parts of a pattern whose value is in id, if that is not nil.
func (m *matcher) fields(p *Pattern, id *ident, path string) {
	isWhole := !strings.Contains(path, ".")
	if id == nil && (p.Layout == Unboxed || isWhole) {
		id = m.subject(path)
	}
	for i, field := range p.Args {
		fieldPath := path + "." + strconv.Itoa(i)
		if p.Layout == Unboxed {
			m.bind(field, id, fieldPath)
			continue
		}
		m.bind(field, nil, fieldPath)
		if v := field.Whole(); v != nil && !field.InMutableField && p.Kind == Destructure && m.idents[v].load == nil {
			l := &load{region: m.region, whole: &Var{Span: p.Span, Type: p.Type, In: v.In}, isAliased: len(field.Args) > 0}
			if isWhole {
				l.from = id
			}
			m.idents[v].load = l
		}
	}
}

// subject returns the ident of a value that this case does not name.
func (m *matcher) subject(path string) *ident {
	key := [2]string{"", path}
	if m.loaded[key] == nil {
		m.remember(key, m.temporary())
		m.made = append(m.made, m.loaded[key])
	}
	return m.loaded[key]
}

func (m *matcher) remember(key [2]string, id *ident) {
	if m.loaded == nil {
		m.loaded = map[[2]string]*ident{}
	}
	m.loaded[key] = id
}

func (m *matcher) name(v *Var, id *ident, path string) *ident {
	key := [2]string{m.tests, path}
	switch {
	case id != nil && (m.native || m.idents[v] == id):
	case m.native && m.loaded[key] != nil:
		id = m.loaded[key]
	default:
		id = m.declare(v)
		m.remember(key, id)
	}
	m.idents[v] = id
	return id
}
