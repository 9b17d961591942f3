package cdecl

import (
	"cmp"
	"strings"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cpp"
)

// Uniforms is the tag of the struct that gathers a shader's loose uniforms.
const Uniforms = "Uniforms"

// A File holds the declarations of a source and of all that it includes.
type File struct {
	// Defined lists the records, enumerations and typedefs, in source order.
	Defined []Type
	// Skipped says why each unreadable declaration that might have defined a type was left out.
	Skipped []Skipped

	language Language
	tags     map[string]Type
	typedefs map[string]*Typedef
	names    map[string]*Name
	uniforms *Record
}

// A Skipped is a declaration that could not be read.
type Skipped struct {
	Pos cpp.Pos
	Err error
}

type parser struct {
	cursor
	*File
	records   int              // how many record bodies are open
	end       int              // the token that ends the constant being read
	defaults  map[string]Attrs // set by GLSL's "layout(...) uniform;"
	redefined map[Type]error
}

func newParser(c cursor, f *File) *parser {
	return &parser{cursor: c, File: f, defaults: map[string]Attrs{}, redefined: map[Type]error{}}
}

// Parse reads preprocessed tokens. It fails only if their brackets do not balance.
func Parse(tokens []cpp.Token, language Language) (*File, error) {
	c, err := newCursor(tokens, cpp.Pos{})
	if err != nil {
		return nil, err
	}
	p := newParser(c, &File{
		language: language,
		tags:     map[string]Type{},
		typedefs: map[string]*Typedef{},
		names:    map[string]*Name{},
	})
	for !p.is("") {
		if err := p.attempt(p.external); err != nil {
			p.abandon(err)
		}
	}
	return p.File, nil
}

// TypeName reads tokens as one type name, such as "struct conn *", in the file's scope.
func (f *File) TypeName(tokens []cpp.Token, at cpp.Pos) (t Type, err error) {
	c, err := newCursor(tokens, at)
	if err != nil {
		return nil, err
	}
	p := newParser(c, f)
	err = p.attempt(func() {
		t = p.typeName()
		if !p.is("") {
			p.unexpected("the end of the type")
		}
	})
	return t, err
}

// external reads one declaration at file scope.
func (p *parser) external() {
	switch {
	case p.accept(";", "}"): // a brace here closes a namespace or an extern "C"
	case p.is("extern") && strings.HasPrefix(p.peek(1), `"`):
		p.at += 2
		p.accept("{")
	case p.is("namespace") && p.peek(2) == "{":
		p.at += 3
	case p.is("using") && p.peek(2) == "=":
		p.alias()
	case p.is("_Static_assert", "static_assert", "asm", "__asm__", "using", "template"),
		p.language == GLSL && p.is("precision"):
		p.skipDeclaration(false)
	default:
		p.declaration()
	}
}

// alias reads C++'s "using name = type;".
func (p *parser) alias() {
	p.next()
	d := &Typedef{Pos: p.pos(), Name: p.identifier()}
	p.next()
	d.Type = p.typeName()
	p.expect(";")
	p.define(d)
}

func (p *parser) declaration() {
	s := p.specifiers()
	if s.base == nil {
		p.defaults[s.storage] = append(p.defaults[s.storage], s.attrs...)
	}
	for !p.accept(";") && !p.is("") {
		if s.body && (p.is("struct", "union", "typedef") || p.peek(1) == "{") {
			return // the semicolon after a body was forgotten
		}
		d := p.declarator(s)
		if _, isFunc := d.Type.(*Func); isFunc && !s.typedef && !p.is(";", ",") {
			p.skipDeclaration(true)
			return
		}
		p.declare(s, d, p.initialiser())
		if !p.is(";", "") {
			p.expect(",")
		}
	}
}

// initialiser reads "= value", if there is one.
func (p *parser) initialiser() Expr {
	if p.accept("=") || p.is("{") {
		return p.constant(",", ";")
	}
	return nil
}

// declare records one declarator at file scope.
func (p *parser) declare(s specifiers, d Member, value Expr) {
	switch {
	case d.Name == "":
		p.unexpected("a name")
	case s.typedef:
		p.define(&Typedef{Name: d.Name, Type: d.Type, Attrs: d.Attrs, Pos: d.Pos})
	case s.storage == "uniform" && !s.body && !isOpaque(s.base):
		p.gather(d)
	default:
		name := &Name{Name: d.Name, Type: d.Type, Pos: d.Pos}
		if s.constant && s.storage != "uniform" {
			name.Value = value
		}
		p.names[d.Name] = name
	}
}

func (p *parser) define(d *Typedef) {
	p.typedefs[d.Name] = d
	p.Defined = append(p.Defined, d)
}

// gather adds a loose uniform to the struct that holds them all.
func (p *parser) gather(m Member) {
	if p.uniforms == nil {
		p.uniforms = &Record{Tagged: Tagged{Keyword: "struct", Tag: Uniforms, Pos: m.Pos, Defined: true}}
		p.Defined = append(p.Defined, p.uniforms)
		if p.tags[Uniforms] == nil {
			p.tags[Uniforms] = p.uniforms
		}
	}
	p.uniforms.Members = append(p.uniforms.Members, m)
}

// isOpaque reports whether t is a GLSL handle, which takes no room in a buffer.
func isOpaque(t Type) bool {
	b, ok := t.(*Basic)
	if !ok {
		return false
	}
	for _, kind := range []string{"sampler", "image", "texture", "subpassInput", "atomic_uint", "accelerationStructure"} {
		if strings.HasPrefix(b.Name, kind) || strings.HasPrefix(strings.TrimLeft(b.Name, "iu"), kind) {
			return true
		}
	}
	return false
}

// skipDeclaration consumes up to a semicolon or the end of a function's body.
// Function says that a parameter list has gone before.
func (p *parser) skipDeclaration(function bool) {
	for {
		switch text := p.text(); {
		case text == "" || text == "}" || p.accept(";"):
			return
		case text == "{" && function:
			p.skip()
			return
		case text == "struct" || text == "union" || text == "enum":
			function = false
		case text == "(" && !strings.HasPrefix(p.tokens[max(p.at-1, 0)].Text, "__attribute"):
			function = true
		}
		p.skip()
	}
}

// abandon skips a declaration that failed with err. The types that it defines
// are spoilt, since what was not understood may have been an attribute.
func (p *parser) abandon(err error) {
	start := p.at
	p.skipDeclaration(false)
	if p.at == start {
		p.next()
	}
	pos, defines := p.tokens[start].Pos, false
	for i := start; i < p.at; i = max(i, p.closer[i]) + 1 {
		switch text, before := p.tokens[i].Text, p.tokens[max(i-1, 0)].Text; {
		case text == "{" && i > start && before != ")" && before != "=":
			defines = true
			p.spoilTag(before, pos, err)
		case text == "typedef":
			defines = true
			if name := p.tokens[max(p.at-2, 0)].Text; isIdentifier(name) {
				p.typedefs[name] = &Typedef{Name: name, Type: unreadable(err), Pos: pos}
			}
		case text == "uniform" && p.language != C && p.tokens[min(i+2, p.at)].Text != "{":
			p.gather(Member{Type: unreadable(err), Pos: pos})
		}
	}
	if defines {
		p.Skipped = append(p.Skipped, Skipped{pos, err})
	}
}

func (p *parser) spoilTag(tag string, pos cpp.Pos, err error) {
	if !isIdentifier(tag) || tag == "struct" || tag == "union" || tag == "enum" {
		return
	}
	if p.tags[tag] == nil {
		p.tags[tag] = &Record{Tagged: Tagged{Keyword: "struct", Tag: tag, Pos: pos}}
	}
	head := Head(p.tags[tag])
	head.Err = cmp.Or(head.Err, err)
}

// unreadable returns a type whose every use fails with err.
func unreadable(err error) Type { return &Typeof{&Bad{err}} }

// Head returns the head of a record or an enumeration, or nil.
func Head(t Type) *Tagged {
	switch t := t.(type) {
	case *Record:
		return &t.Tagged
	case *Enum:
		return &t.Tagged
	}
	return nil
}
