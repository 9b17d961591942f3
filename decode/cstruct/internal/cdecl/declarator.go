package cdecl

import (
	"slices"
	"strings"
)

// A derivation builds a declarator's type from the type of its specifiers.
type derivation func(Type) Type

// declarator reads one declarator, whose name may be absent.
func (p *parser) declarator(s specifiers) Member {
	m := Member{Pos: p.pos(), Attrs: slices.Clone(s.attrs)}
	m.Type = p.derive(&m)(s.typ())
	p.attributes(&m.Attrs)
	if t := Head(s.base); s.body && t != nil && !s.typedef && looksLikeAttribute(m) {
		// Taken at its word it declares something else, and the struct goes without.
		t.Err = m.Pos.Errorf("%s is not defined; if it is a macro, define it with -D", m.Name)
	}
	return m
}

// looksLikeAttribute reports whether what follows a body is, by all
// appearances, a macro that was left undefined: __packed or ALIGNED(8).
func looksLikeAttribute(m Member) bool {
	_, call := m.Type.(*Func)
	return call || m.Name == "__packed" || m.Name == "__packed__" || strings.HasSuffix(m.Name, "PACKED")
}

// derive reads pointers, then a name or an inner declarator, then suffixes.
func (p *parser) derive(m *Member) derivation {
	defer p.nest()()
	p.attributes(&m.Attrs)
	if p.accept("*") || p.language == Metal && p.accept("&") {
		atomic := p.pointerQualifiers(m)
		rest := p.derive(m)
		if atomic {
			return func(t Type) Type { return rest(&Qualified{"_Atomic", &Pointer{t}}) }
		}
		return func(t Type) Type { return rest(&Pointer{t}) }
	}
	inner := func(t Type) Type { return t }
	switch {
	case isIdentifier(p.text()):
		m.Pos, m.Name = p.pos(), p.next()
		p.attributes(&m.Attrs)
	case p.is("(") && p.opensDeclarator():
		p.next()
		inner = p.derive(m)
		p.expect(")")
	}
	suffixes := p.suffixes()
	return func(t Type) Type { return inner(suffixes(t)) }
}

// opensDeclarator tells the parenthesis of (*f) or (name) from a parameter list.
func (p *parser) opensDeclarator() bool {
	word := p.peek(1)
	class, _ := p.classify(word)
	return word == "*" || word == "(" || isIdentifier(word) && class == notKeyword && p.typedefs[word] == nil
}

// pointerQualifiers reads what follows a star, and reports whether _Atomic did.
func (p *parser) pointerQualifiers(m *Member) (atomic bool) {
	for {
		p.attributes(&m.Attrs)
		if class, _ := p.classify(p.text()); class != qualifier && class != ignored {
			return atomic
		}
		atomic = p.next() == "_Atomic" || atomic
	}
}

// suffixes reads array bounds and parameter lists.
func (p *parser) suffixes() derivation {
	defer p.nest()()
	pos := p.pos()
	switch {
	case p.is("("):
		params := p.group()
		return func(t Type) Type { return &Func{t, params} }
	case p.is("[") && p.peek(1) != "[":
		p.next()
		var length Expr
		if !p.is("]") {
			length = p.constant()
		}
		p.expect("]")
		rest := p.suffixes()
		return func(t Type) Type { return &Array{rest(t), length, pos} }
	}
	return func(t Type) Type { return t }
}

// attributes appends any attributes at the cursor to attrs.
func (p *parser) attributes(attrs *Attrs) {
	for {
		more, ok := p.attribute()
		if !ok {
			return
		}
		*attrs = append(*attrs, more...)
	}
}

// attribute reads one attribute specifier, in any of its spellings.
func (p *parser) attribute() (attrs Attrs, ok bool) {
	pos := p.pos()
	switch word := p.text(); {
	case word == "[" && p.peek(1) == "[":
		p.at += 2
		attrs = p.attributeList()
		p.expect("]")
		p.expect("]")
	case p.peek(1) != "(":
		return nil, false
	case word == "__attribute__", word == "__attribute":
		p.at += 2
		p.expect("(")
		attrs = p.attributeList()
		p.expect(")")
		p.expect(")")
	case word == "__declspec", word == "layout" && p.language != C:
		p.at += 2
		attrs = p.attributeList()
		p.expect(")")
	case word == "_Alignas", word == "alignas":
		p.next()
		attrs = Attrs{{"aligned", p.alignas(), pos}}
	case word == "asm", word == "__asm", word == "__asm__":
		p.next()
		p.skip()
	default:
		return nil, false
	}
	return attrs, true
}

// alignas reads the operand of _Alignas: a type or a number.
func (p *parser) alignas() Expr {
	if p.typeFollows() {
		return &Measure{"_Alignof", p.operandType()}
	}
	p.next()
	x := p.constant()
	p.expect(")")
	return x
}

// attributeList reads "name, name(argument), name = argument".
func (p *parser) attributeList() (attrs Attrs) {
	for !p.is(")", "]") {
		if p.accept(",") {
			continue
		}
		a := Attr{Pos: p.pos(), Name: strings.Trim(p.scopedName(), "_")}
		switch {
		case p.accept("="):
			a.Arg = p.constant(",")
		case p.is("(") && p.peek(1) == ")":
			p.skip()
		case p.accept("("):
			a.Arg = p.constant()
			p.expect(")")
		}
		attrs = append(attrs, a)
	}
	return attrs
}
