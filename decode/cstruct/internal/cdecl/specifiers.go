package cdecl

import (
	"slices"
	"strings"
)

// specifiers are the words of a declaration that come before its declarators.
type specifiers struct {
	base       Type // without qualifiers
	words      []string
	qualifiers []string
	attrs      Attrs
	storage    string // static, or GLSL's uniform, buffer, in and out
	typedef    bool
	constant   bool
	body       bool // base is defined here
}

// typ returns the type that the declarators start from.
func (s specifiers) typ() Type {
	t := s.base
	for _, q := range slices.Backward(s.qualifiers) {
		t = &Qualified{q, t}
	}
	return t
}

type wordClass uint8

const (
	notKeyword wordClass = iota
	arithmetic
	qualifier
	storage
	ignored
)

// classify says what part a word plays among specifiers, and how it is usually spelt.
func (p *parser) classify(word string) (wordClass, string) {
	switch word {
	case "void", "char", "short", "int", "long", "float", "double", "signed", "unsigned", "_Bool", "_Complex", "__int128":
		return arithmetic, word
	case "__signed", "__signed__":
		return arithmetic, "signed"
	case "__complex__":
		return arithmetic, "_Complex"
	case "_Atomic":
		return qualifier, word
	case "const", "volatile", "__const", "__const__", "__volatile", "__volatile__":
		return qualifier, strings.Trim(word, "_")
	case "static", "typedef":
		return storage, word
	case "extern", "constexpr", "inline", "register", "auto", "restrict", "__restrict", "__restrict__", "__inline", "__inline__",
		"__extension__", "__thread", "_Thread_local", "thread_local", "_Noreturn", "_Nonnull", "_Nullable":
		return ignored, word
	}
	return p.classifyShader(word), word
}

// classifyShader knows the words that are keywords only in a shader.
func (p *parser) classifyShader(word string) wordClass {
	switch word {
	case "uniform": // loose uniforms may be laid out under any ABI
		if p.language == GLSL || p.records == 0 && p.typedefs[word] == nil && isIdentifier(p.peek(1)) {
			return storage
		}
	case "device", "constant", "thread", "threadgroup":
		if p.language == Metal {
			return qualifier
		}
	case "kernel", "vertex", "fragment", "mutable":
		if p.language == Metal && isIdentifier(p.peek(1)) {
			return ignored
		}
	case "buffer", "in", "out":
		if p.language == GLSL {
			return storage
		}
	case "highp", "mediump", "lowp", "readonly", "writeonly", "coherent", "flat", "smooth", "noperspective",
		"centroid", "patch", "invariant", "precise", "shared", "varying", "attribute":
		if p.language != C && isIdentifier(p.peek(1)) {
			return ignored
		}
	}
	return notKeyword
}

func (p *parser) specifiers() specifiers {
	var s specifiers
	pos := p.pos()
	for p.specifier(&s) {
	}
	unknown, _ := s.base.(*Basic)
	switch {
	case unknown != nil && (len(s.words) > 0 || p.is("struct", "union", "enum")):
		panic(syntaxError{unknown.Pos.Errorf("unknown word %s; if it is a macro, define it with -D", unknown.Name)})
	case s.base != nil && len(s.words) > 0:
		p.fail("a declaration has two types; is a semicolon missing?")
	case len(s.words) > 0:
		s.base = &Basic{arithmeticName(s.words), pos}
	case s.base == nil && (s.storage == "" || !p.is(";")):
		p.unexpected("a type")
	}
	if p.language == GLSL && p.is("[") && s.base != nil {
		s.base = p.suffixes()(s.base)
	}
	return s
}

// specifier reads one specifier into s, and reports whether there was one.
func (p *parser) specifier(s *specifiers) bool {
	if attrs, ok := p.attribute(); ok {
		s.attrs = append(s.attrs, attrs...)
		return true
	}
	class, word := p.classify(p.text())
	typed := s.base != nil || len(s.words) > 0
	switch {
	case class == notKeyword && (typed || !isIdentifier(word)):
		return false
	case word == "typedef" && s.body && p.pos() != p.tokens[p.at-1].Pos: // a semicolon was forgotten
		return false
	case class == notKeyword, word == "_Atomic" && p.peek(1) == "(" && !typed:
		p.namedType(s)
		return true
	case class == arithmetic:
		s.words = append(s.words, word)
	case class == qualifier && !slices.Contains(s.qualifiers, word):
		s.qualifiers = append(s.qualifiers, word)
	case word == "typedef":
		s.typedef = true
	case class == storage:
		s.storage = word
	}
	s.constant = s.constant || word == "const" || word == "constant" || word == "constexpr"
	p.next()
	return true
}

// arithmeticName puts the keywords of an arithmetic type in their usual order.
func arithmeticName(words []string) string {
	const order = "_Complex unsigned signed short long"
	rank := func(word string) int {
		if i := slices.Index(strings.Fields(order), word); i >= 0 {
			return i
		}
		return len(order)
	}
	slices.SortStableFunc(words, func(a, b string) int { return rank(a) - rank(b) })
	if n := len(words); words[n-1] == "signed" || words[n-1] == "unsigned" {
		words = append(words, "int")
	} else if n > 1 && words[n-1] == "int" && (words[n-2] == "short" || words[n-2] == "long") {
		words = words[:n-1]
	}
	if words[0] == "signed" && words[1] != "char" {
		words = words[1:]
	}
	return strings.Join(words, " ")
}

// namedType reads a type that does not consist of arithmetic keywords.
func (p *parser) namedType(s *specifiers) {
	switch word := p.text(); {
	case word == "struct", word == "union", word == "class" && (p.language == Metal || p.peek(2) == "{" || p.peek(2) == ":"):
		s.base, s.body = p.record(strings.Replace(p.next(), "class", "struct", 1))
	case word == "enum":
		s.base, s.body = p.enum()
	case word == "_Atomic":
		p.next()
		s.base = &Qualified{word, p.operandType()}
	case word == "typeof", word == "__typeof", word == "__typeof__":
		p.next()
		s.base = p.operandType()
	case p.peek(1) == "{" && (s.storage == "uniform" || s.storage == "buffer"):
		block, _ := p.record(s.storage)
		block.Attrs = slices.Concat(p.defaults[s.storage], s.attrs)
		s.base, s.body = block, true
	case p.peek(1) == "{" && (s.storage == "in" || s.storage == "out"):
		s.base = &Basic{p.next(), p.pos()} // stage inputs and outputs have no layout
		p.skip()
	case p.peek(1) == "{" && p.records == 0: // people leave out "struct"
		s.base, s.body = p.record("struct")
	default:
		s.base = p.reference()
	}
}

// reference reads the name of a type. As in C++, a tag will do.
func (p *parser) reference() Type {
	pos, name := p.pos(), p.scopedName()
	if p.language == Metal && p.is("<") {
		return p.template(name)
	}
	if d := p.typedefs[name]; d != nil {
		return d
	}
	if t := p.tags[name]; t != nil {
		return t
	}
	return &Basic{name, pos}
}

// scopedName reads a name and drops its namespaces, as in simd::float4.
func (p *parser) scopedName() string {
	name := p.identifier()
	for p.is(":") && p.peek(1) == ":" {
		p.at += 2
		name = p.identifier()
	}
	return name
}

// template reads the arguments of one of Metal's templates.
func (p *parser) template(name string) Type {
	defer p.nest()()
	pos := p.pos()
	p.next()
	elem := p.typeName()
	var args []Expr
	for p.accept(",") {
		args = append(args, p.constant(",", ">", ">>", ";"))
	}
	if p.is(">>") {
		p.tokens[p.at].Text = ">" // the other half closes the outer template
	} else {
		p.expect(">")
	}
	switch {
	case name == "array" && len(args) == 1:
		return &Array{elem, args[0], pos}
	case name == "atomic":
		return &Qualified{"_Atomic", elem}
	}
	var shape []string
	for _, arg := range args {
		if literal, ok := arg.(*Literal); ok {
			shape = append(shape, literal.Text)
		}
	}
	if b, ok := elem.(*Basic); ok && len(shape) > 0 && (name == "vec" || name == "packed_vec" || name == "matrix") {
		return &Basic{strings.TrimSuffix(strings.TrimSuffix(name, "vec"), "matrix") + b.Name + strings.Join(shape, "x"), pos}
	}
	return &Basic{name + "<...>", pos}
}

// typeFollows reports whether the token after this one begins a type name.
func (p *parser) typeFollows() bool {
	word := p.peek(1)
	if class, _ := p.classify(word); class == arithmetic || class == qualifier {
		return true
	}
	// An undeclared name may be a type that needs no header, such as uint32_t.
	return isIdentifier(word) && p.names[word] == nil && !slices.Contains(wordOperators, word)
}

// operandType reads the operand of sizeof or its kin: a type or an expression.
func (p *parser) operandType() Type {
	if !p.is("(") || !p.typeFollows() {
		return &Typeof{p.unary()}
	}
	p.next()
	t := p.typeName()
	p.expect(")")
	return t
}

func (p *parser) typeName() Type {
	d := p.declarator(p.specifiers())
	if d.Name != "" {
		p.fail("unexpected name %s in a type", d.Name)
	}
	return d.Type
}
