package cdecl

import "cmp"

// record reads what follows the keyword of a struct or a union, and reports
// whether that included its body.
func (p *parser) record(keyword string) (*Record, bool) {
	head := p.head(keyword)
	inherits := p.is(":") && head.Tag != "" && isIdentifier(p.peek(1))
	if inherits {
		head.Err = p.pos().Errorf("%s inherits from another type, which is not supported", head.Tag)
		p.skipTo("{", ";")
	}
	r, known := p.tags[head.Tag].(*Record)
	if !known || r.Defined && p.is("{") {
		r = &Record{Tagged: head}
		p.introduce(r)
	}
	if !p.is("{") {
		return r, false
	}
	r.Tagged, r.Pack = head, p.tokens[p.at].Pack
	p.body(r, func() {
		p.records++
		defer func() { p.records-- }()
		for !p.is("}") {
			p.member(r)
		}
	})
	return r, true
}

// head reads the attributes and the tag that follow struct, union or enum.
func (p *parser) head(keyword string) Tagged {
	t := Tagged{Keyword: keyword, Pos: p.pos(), Nested: p.records > 0}
	p.attributes(&t.Attrs)
	if isIdentifier(p.text()) {
		t.Tag = p.next()
	} else if !p.is("{", ":") {
		p.unexpected("a tag or '{'")
	}
	return t
}

// introduce enters a new record or enumeration under its tag.
func (p *parser) introduce(t Type) {
	head := Head(t)
	if head.Tag == "" {
		return
	}
	if old := Head(p.tags[head.Tag]); old != nil && old.Defined && p.is("{") {
		p.redefined[t] = head.Pos.Errorf("%s is already defined at %s:%d", head.Tag, old.Pos.File, old.Pos.Line)
	}
	p.tags[head.Tag] = t
}

// body reads the braces of t with parse, and the attributes after them. A
// syntax error inside them spoils t alone.
func (p *parser) body(t Type, parse func()) {
	head, end := Head(t), p.closer[p.at]
	p.next()
	err := p.attempt(parse)
	head.Err = cmp.Or(head.Err, err, p.redefined[t])
	p.at, head.Defined = end+1, true
	p.Defined = append(p.Defined, t)
	if p.is("__attribute__", "__attribute") {
		p.attributes(&head.Attrs)
	}
}

// member reads one declaration inside r.
func (p *parser) member(r *Record) {
	switch {
	case p.accept(";"):
	case p.is("public", "private", "protected") && p.peek(1) == ":":
		p.at += 2
	case p.is("virtual") && isIdentifier(p.peek(1)):
		p.fail("virtual functions are not supported")
	case p.is("using") && p.peek(2) == "=":
		p.alias()
	case p.is("_Static_assert", "static_assert"), p.language == Metal && p.atMethod(r):
		p.skipDeclaration(false)
	default:
		p.fields(r)
	}
}

// atMethod reports whether a C++ member function starts at the cursor.
func (p *parser) atMethod(r *Record) bool {
	for n := 0; ; n++ {
		switch word := p.peek(n); word {
		case "operator", "template", "~":
			return true
		case "(":
			name := p.peek(max(n-1, 0))
			return name == r.Tag || n > 1 && name != "__attribute__" && name != "alignas" && p.peek(n+1) != "*"
		case ";", "{", "}", "=", "[", ":", "":
			return false
		}
	}
}

func (p *parser) fields(r *Record) {
	pos := p.pos()
	s := p.specifiers()
	if p.is(";") {
		if inner, ok := s.base.(*Record); ok && inner.Tag == "" && s.body {
			r.Members = append(r.Members, Member{Type: s.typ(), Attrs: s.attrs, Pos: pos})
		} else if !s.body {
			p.unexpected("the name of a member")
		}
		return
	}
	for {
		p.field(r, s)
		if p.accept(";") || p.is("}") {
			return
		}
		if !p.accept(",") {
			p.at-- // the missing semicolon belongs to the line before
			p.fail("expected ';' before '%.40s'", p.peek(1))
		}
	}
}

func (p *parser) field(r *Record, s specifiers) {
	m := p.declarator(s)
	if p.accept(":") {
		m.Width = p.constant(",", ";", "=", "__attribute__", "__attribute")
		p.attributes(&m.Attrs)
	}
	value := p.initialiser()
	switch {
	case s.typedef || s.storage == "static":
		p.declare(s, m, value)
	case m.Name == "" && m.Width == nil:
		p.unexpected("the name of a member")
	default:
		r.Members = append(r.Members, m)
	}
}

// enum reads an enum specifier, and reports whether that included its body.
func (p *parser) enum() (*Enum, bool) {
	p.next()
	var base Type
	if p.is("class", "struct") && isIdentifier(p.peek(1)) && (p.peek(2) == "{" || p.peek(2) == ":") {
		p.next()
		base = &Basic{"int", p.pos()}
	}
	head := p.head("enum")
	if p.is(":") && p.typeFollows() { // otherwise the colon starts the width of a bit-field
		p.next()
		p.records++ // so that "uint8_t {" is not taken for a struct
		base = p.specifiers().typ()
		p.records--
	}
	e, known := p.tags[head.Tag].(*Enum)
	if !known || e.Defined && p.is("{") {
		e = &Enum{Tagged: head, Base: base}
		p.introduce(e)
	}
	if !p.is("{") {
		return e, false
	}
	e.Tagged, e.Base = head, base
	p.body(e, func() {
		for !p.is("}") {
			p.enumerator(e)
		}
	})
	return e, true
}

func (p *parser) enumerator(e *Enum) {
	n := &Name{Pos: p.pos(), Name: p.identifier(), Enum: e}
	p.attributes(new(Attrs))
	if p.accept("=") {
		n.Value = p.constant(",")
	}
	p.names[n.Name] = n
	e.Values = append(e.Values, n)
	if !p.is("}") {
		p.expect(",")
	}
}
