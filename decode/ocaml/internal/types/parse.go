package types

import "strings"

// maxNesting is the deepest that types and modules may nest in a hint.
const maxNesting = 200

// A parser reads hints by recursive descent. This file has its type expressions.
type parser struct {
	lexer
	names  *namespace
	vars   map[string]*Type
	depth  int
	uses   []use   // names not yet looked up, since "and" may still declare them
	unions []union // polymorphic variants that include others
	last   *Decl   // the last type declared
}

// A use is a type's name, at the place where it was written.
type use struct {
	t    *Type
	path string
	pos  int
}

type union struct{ whole, part *Type }

func isKeyword(s string) bool {
	switch s {
	case "and", "as", "constraint", "end", "exception", "external", "include", "let", "module", "mutable",
		"nonrec", "of", "open", "private", "sig", "struct", "type", "val", "with":
		return true
	}
	return false
}

// atName reports whether the current token is a lower-case name. The word custom
// is one unless a string follows.
func (p *parser) atName() bool {
	return p.tok.kind == tokenLower && !isKeyword(p.tok.text) && (p.tok.text != "custom" || p.peek().kind != tokenString)
}

func (p *parser) name(what string) string {
	if !p.atName() {
		p.expected(what)
	}
	return p.next().text
}

// descend counts a level of nesting, which the caller undoes by restoring p.depth.
func (p *parser) descend() {
	p.depth++
	if p.depth > maxNesting {
		p.failAt(p.tok.pos, "this nests deeper than the limit of %d levels", maxNesting)
	}
}

func (p *parser) restore(depth int) { p.depth = depth }

// typ parses a whole type expression.
func (p *parser) typ() *Type {
	defer p.restore(p.depth)
	p.descend()
	p.quantifiers()
	t := p.arrow()
	if p.accept("as") {
		if p.tok.kind != tokenVar {
			p.expected("a type variable")
		}
		// The variable may already occur inside t, which makes the type cyclic.
		v := p.variable()
		v.Kind, v.Decl = KindNamed, NewDecl("'"+v.Name, 0, func() Definition { return Definition{Form: Alias, Elem: t} })
	}
	return t
}

// quantifiers skips "'a 'b ." at the start of a polymorphic field or method.
func (p *parser) quantifiers() {
	ahead := p.lexer
	for ahead.tok.kind == tokenVar {
		ahead.next()
		if ahead.accept(".") {
			p.lexer = ahead
			return
		}
	}
}

func (p *parser) arrow() *Type {
	optional := p.accept("?")
	label := p.label()
	t := p.tuple()
	if !p.accept("->") {
		if label != "" && t.Kind == KindTuple && !optional {
			t.Labels = append(t.Labels, make([]string, len(t.Args)-len(t.Labels))...)
			t.Labels[0] = label
			return t
		}
		if label != "" || optional {
			p.expected(`"->"`)
		}
		return t
	}
	if optional {
		label, t = "?"+label, p.named("option", p.tok.pos, t)
	}
	p.descend()
	return &Type{Kind: KindArrow, Labels: []string{label}, Args: []*Type{t, p.arrow()}}
}

func (p *parser) label() string {
	p.accept("~")
	if !p.atName() || p.peek().text != ":" {
		return ""
	}
	label := p.next().text
	p.next()
	return label
}

func (p *parser) tuple() *Type {
	t := &Type{Kind: KindTuple, Args: []*Type{p.application()}, Labels: []string{""}}
	for p.accept("*") {
		t.Labels = append(t.Labels, p.label())
		t.Args = append(t.Args, p.application())
	}
	if len(t.Args) == 1 {
		return t.Args[0]
	}
	if strings.Join(t.Labels, "") == "" {
		t.Labels = nil
	}
	return t
}

// application parses an atom and the type constructors applied to it.
func (p *parser) application() *Type {
	defer p.restore(p.depth)
	args := p.atom()
	for p.atName() || p.tok.kind == tokenUpper || len(args) != 1 && p.err == nil {
		p.descend()
		pos := p.tok.pos
		args = []*Type{p.named(p.typePath(), pos, args...)}
	}
	if len(args) != 1 {
		return new(Type)
	}
	return args[0]
}

// atom parses what may stand before a type's name: one type, several, or none.
func (p *parser) atom() []*Type {
	switch {
	case p.tok.kind == tokenVar || p.tok.text == "_":
		return []*Type{p.variable()}
	case p.accept("["):
		return []*Type{p.tags()}
	case p.accept("<"):
		return []*Type{p.object()}
	case p.accept("("):
		defer p.expect(")")
		if p.accept("module") {
			return []*Type{p.pack()}
		}
		args := []*Type{p.typ()}
		for p.accept(",") {
			args = append(args, p.typ())
		}
		return args
	case !p.atName() && p.tok.kind != tokenUpper:
		p.expected("a type")
	}
	return nil
}

func (p *parser) variable() *Type {
	name := strings.TrimPrefix(p.next().text, "'")
	if p.vars[name] == nil || name == "_" {
		p.vars[name] = &Type{Name: name}
	}
	return p.vars[name]
}

func (p *parser) named(path string, pos int, args ...*Type) *Type {
	t := &Type{Kind: KindNamed, Args: args}
	p.uses = append(p.uses, use{t, path, pos})
	return t
}

// typePath parses a name such as "t", "Server.t" or "Map.Make(String).t".
func (p *parser) typePath() string {
	if p.tok.kind != tokenUpper {
		return p.name("a type's name")
	}
	module := p.modulePath()
	if !p.accept(".") {
		p.expected(`"." and a type's name, as in ` + module + ".t")
	}
	return module + "." + p.name("a type's name")
}

func (p *parser) modulePath() string {
	defer p.restore(p.depth)
	path := p.upper("a module's name")
	for {
		p.descend()
		switch {
		case p.accept("("):
			path += "(" + p.modulePath() + ")"
			p.expect(")")
		case p.tok.text == "." && p.peek().kind == tokenUpper:
			path += p.next().text + p.next().text
		default:
			return path
		}
	}
}

func (p *parser) upper(what string) string {
	if p.tok.kind != tokenUpper {
		p.expected(what)
	}
	return p.next().text
}

// tags parses a polymorphic variant, after its "[".
func (p *parser) tags() *Type {
	t := &Type{Kind: KindTags, Open: p.accept(">")}
	p.accept("<")
	p.accept("|")
	for more := p.tok.text != "]"; more; more = p.accept("|") {
		if !p.accept("`") {
			p.unions = append(p.unions, union{t, p.typ()})
			continue
		}
		if p.tok.kind != tokenUpper && p.tok.kind != tokenLower {
			p.expected("the name of a tag")
		}
		t.Labels, t.Args = append(t.Labels, p.next().text), append(t.Args, nil)
		if p.accept("of") {
			t.Args[len(t.Args)-1] = p.typ()
		}
	}
	if p.accept(">") { // a lower bound repeats tags
		for p.accept("`") {
			p.next()
		}
	}
	p.expect("]")
	return t
}

// object parses an object type, after its "<".
func (p *parser) object() *Type {
	t := &Type{Kind: KindObject}
	for more := true; more && p.atName(); more = p.accept(";") {
		t.Labels = append(t.Labels, p.next().text)
		p.expect(":")
		t.Args = append(t.Args, p.typ())
	}
	t.Open = p.accept("..")
	p.expect(">")
	return t
}

// pack parses a first-class module's type, after "(module". A hint does not say
// what the signature holds.
func (p *parser) pack() *Type {
	t := &Type{Kind: KindPackage}
	t.Decl = NewDecl(p.modulePath(), 0, func() Definition { return Definition{} })
	for more := p.accept("with"); more; more = p.accept("and") {
		p.expect("type")
		t.Labels = append(t.Labels, p.typePath())
		p.expect("=")
		t.Args = append(t.Args, p.typ())
	}
	return t
}
