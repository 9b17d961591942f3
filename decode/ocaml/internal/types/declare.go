package types

import (
	"slices"
	"strconv"
	"strings"
)

// items parses declarations for as long as there are any.
func (p *parser) items() {
	for {
		p.vars = map[string]*Type{}
		switch {
		case p.accept(";;"):
		case p.accept("type"):
			p.typeGroup()
		case p.accept("exception"):
			p.extension(nil)
			p.link()
		case p.accept("module"):
			p.module()
		case p.accept("open"):
			p.accept("!")
			p.names.opened = append(p.names.opened, p.modulePath())
		case p.tok.text == "val" && strings.HasPrefix(p.peek().text, "0x"):
			p.next()
			p.pin()
		case p.accept("val") || p.accept("external"):
			p.skipValue()
		case p.tok.text == "custom" && !p.atName():
			p.next()
			identifier := p.quoted()
			p.expect("=")
			p.names.customs[identifier] = p.quoted()
		default:
			return
		}
	}
}

func (p *parser) quoted() string {
	s, err := strconv.Unquote(p.tok.text)
	if p.tok.kind != tokenString || err != nil {
		p.expected("a string in double quotes")
	}
	p.next()
	return s
}

// skipValue passes over a value's description, so that an .mli can serve as hints.
func (p *parser) skipValue() {
	for p.tok.text != ":" && p.tok.kind != tokenEnd {
		p.next()
	}
	p.expect(":")
	p.typ()
	for p.accept("="); p.tok.kind == tokenString || p.tok.kind == tokenUnboxed; {
		p.next()
	}
	p.uses, p.unions = nil, nil
}

// pin parses "0x7f3a10 : t".
func (p *parser) pin() {
	at := p.next()
	addr, err := strconv.ParseUint(at.text, 0, 64)
	if err != nil || addr%8 != 0 {
		p.failAt(at.pos, "%s is not the address of a block", at.text)
	}
	p.expect(":")
	p.names.pins = append(p.names.pins, Pin{addr, p.typ()})
	p.link()
}

// module parses "M = Path", or a structure or signature that holds declarations.
func (p *parser) module() {
	defer p.restore(p.depth)
	p.descend()
	outer, opened := p.names.prefix, p.names.opened
	name := outer + p.upper("a module's name")
	if !p.accept(":") {
		p.expect("=")
	}
	if !p.accept("struct") && !p.accept("sig") {
		p.names.aliases[name] = p.names.expand(p.modulePath())
		return
	}
	p.names.prefix = name + "."
	p.items()
	p.names.prefix, p.names.opened = outer, opened
	p.expect("end")
}

// typeGroup parses "type ... and ...", after the keyword.
func (p *parser) typeGroup() {
	recursive := !p.accept("nonrec")
	var decls []*Decl
	var defs []*Definition
	for more := true; more; more = p.accept("and") {
		p.vars = map[string]*Type{}
		def := &Definition{Params: p.parameters()}
		path := p.typePath()
		// The definition is read afresh each time, as it changes until the group ends.
		decl := &Decl{Name: p.names.prefix + path, Arity: len(def.Params), definition: func() Definition { return *def }}
		if p.accept("+=") {
			p.extensions(decl.Apply(def.Params...))
			break
		}
		p.definition(def)
		decls, defs, p.last = append(decls, decl), append(defs, def), decl
	}
	if !recursive {
		p.link()
	}
	for _, decl := range decls {
		p.names.decls[decl.Name] = decl
	}
	p.link()
	if p.err != nil {
		return
	}
	for _, def := range defs {
		def.Flat = def.Flat && !def.Unboxed && !slices.ContainsFunc(def.Fields, isBoxedField)
	}
}

// isBoxedField reports whether a field keeps its record from being all floats.
func isBoxedField(f Field) bool {
	t := f.Type
	for range maxExpansions {
		l := t.expand() // not Layout, which would remember a definition that is unfinished
		inner, unboxed := l.Wrapped()
		if !unboxed {
			return l.Form != Float
		}
		t = inner.Type
	}
	return true
}

func (p *parser) parameters() (params []*Type) {
	list := p.accept("(")
	for more := true; more; more = list && p.accept(",") {
		for p.tok.text == "+" || p.tok.text == "-" || p.tok.text == "!" {
			p.next()
		}
		if p.tok.kind == tokenVar || p.tok.text == "_" {
			params = append(params, p.variable())
		} else if list {
			p.expected("a type variable")
		}
	}
	if list {
		p.expect(")")
	}
	return params
}

// definition parses what follows a declared name. In "t = M.t = A | B" the last part counts.
func (p *parser) definition(def *Definition) {
	for p.accept("=") {
		p.accept("private")
		*def = Definition{Params: def.Params}
		switch {
		case p.accept(".."):
			def.Form = Extensible
		case p.tok.text == "{":
			before := p.atomics
			def.Form, def.Fields = Record, p.record()
			def.Flat = p.atomics == before // until the types of the fields are known
		case p.atConstructor():
			def.Form, def.Constructors = Variant, p.constructors()
		default:
			def.Form, def.Elem = Alias, p.typ()
		}
	}
	if p.tok.kind == tokenUnboxed {
		def.Unboxed = true
		if _, ok := (&Layout{Definition: *def}).Wrapped(); !ok {
			p.failAt(p.tok.pos, "only a type with one field, or one constructor of one argument, can be unboxed")
		}
		p.next()
	}
}

func (p *parser) atConstructor() bool {
	next := p.peek().text
	switch p.tok.text {
	case "|", "false", "true":
		return true
	case "[":
		return next == "]"
	case "(":
		return next == ")" || next == "::"
	}
	return p.tok.kind == tokenUpper && next != "." && next != "("
}

func (p *parser) record() (fields []Field) {
	p.expect("{")
	for more := true; more && (fields == nil || p.tok.text != "}"); more = p.accept(";") {
		p.accept("mutable")
		name := p.name("a field's name")
		p.expect(":")
		fields = append(fields, Field{Name: name, Type: p.typ()})
	}
	if !p.accept("}") {
		p.expected(`";" or "}"`)
	}
	return fields
}

func (p *parser) constructors() (all []Constructor) {
	if p.accept("|") && !p.atConstructor() {
		return nil // the empty variant
	}
	for more := true; more; more = p.accept("|") {
		all = append(all, p.constructor())
	}
	return all
}

func (p *parser) constructor() Constructor {
	c := Constructor{Name: p.constructorName()}
	switch {
	case p.accept("of"):
		c.Fields = p.arguments()
	case p.accept(":"):
		outer := p.vars
		p.vars = map[string]*Type{}
		p.quantifiers()
		c.Fields = p.arguments()
		switch {
		case p.accept("->"):
			c.Result = p.application()
		case len(c.Fields) == 1 && c.Fields[0].Name == "":
			c.Fields, c.Result = nil, c.Fields[0].Type
		default:
			p.expected(`"->"`)
		}
		p.vars = outer
	}
	return c
}

func (p *parser) constructorName() string {
	switch {
	case p.accept("["):
		p.expect("]")
		return "[]"
	case p.accept("("):
		defer p.expect(")")
		if p.accept("::") {
			return "::"
		}
		return "()"
	case p.tok.text == "false" || p.tok.text == "true":
		return p.next().text
	}
	return p.upper("a constructor")
}

// arguments parses those of a constructor, where "a * b" is two and "(a * b)" is one.
func (p *parser) arguments() (fields []Field) {
	if p.tok.text == "{" {
		return p.record()
	}
	for more := true; more; more = p.accept("*") {
		fields = append(fields, Field{Type: p.application()})
	}
	return fields
}

func (p *parser) extensions(of *Type) {
	p.accept("private")
	p.accept("|")
	for more := true; more; more = p.accept("|") {
		p.extension(of)
	}
}

func (p *parser) extension(of *Type) {
	module := p.names.prefix
	for p.tok.kind == tokenUpper && p.peek().text == "." {
		module += p.next().text + p.next().text
	}
	c := p.constructor()
	if c.Result == nil {
		c.Result = of
	}
	p.names.extensions[module+c.Name] = c
}

// link gives the names used since the last call their declarations.
func (p *parser) link() {
	for _, u := range p.uses {
		if p.err != nil {
			return
		}
		decl, err := p.names.find(u.path)
		switch {
		case err != nil:
			p.failAt(u.pos, "%v", err)
		case decl.Arity != len(u.t.Args):
			p.failAt(u.pos, "%s takes %s", u.path, arityText(decl))
		}
		u.t.Decl = decl
	}
	for _, u := range p.unions {
		if p.err == nil {
			u.merge()
		}
	}
	p.uses, p.unions = nil, nil
}

func arityText(d *Decl) string {
	if d.Arity == 0 {
		return "no type argument"
	}
	plural := strings.Repeat("s", min(d.Arity-1, 1))
	return strconv.Itoa(d.Arity) + " type argument" + plural + ", as in " + d.AnyInstance().String()
}

// AnyInstance applies d to unknown types.
func (d *Decl) AnyInstance() *Type { return d.Apply(make([]*Type, d.Arity)...) }

// merge adds the tags of an included type. If those are unknown, any tag may occur.
func (u union) merge() {
	part := u.part.expand()
	u.whole.Open = u.whole.Open || part.Form != Tags || part.Partial
	if part.Form != Tags {
		return
	}
	present := make(map[string]bool, len(u.whole.Labels))
	for _, tag := range u.whole.Labels {
		present[tag] = true
	}
	for _, c := range part.Constructors {
		if present[c.Name] {
			continue
		}
		var arg *Type
		if len(c.Fields) > 0 {
			arg = c.Fields[0].Type
		}
		u.whole.Labels, u.whole.Args = append(u.whole.Labels, c.Name), append(u.whole.Args, arg)
	}
}
