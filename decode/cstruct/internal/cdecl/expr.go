package cdecl

import "slices"

// constant reads an expression that ends before one of stops or with the
// enclosing group. One that cannot be read matters only if its value does.
func (p *parser) constant(stops ...string) Expr {
	start := p.at
	p.skipTo(stops...)
	end, outer := p.at, p.end
	p.at, p.end = start, end
	var x Expr
	err := p.attempt(func() {
		x = p.conditional()
		if p.at != end {
			p.unexpected("the end of a constant")
		}
	})
	p.at, p.end = end, outer
	if err != nil {
		return &Bad{err}
	}
	return x
}

func (p *parser) conditional() Expr {
	defer p.nest()()
	x := p.binary(0)
	if !p.accept("?") {
		return x
	}
	yes := p.conditional()
	p.expect(":")
	return &Operation{"?", []Expr{x, yes, p.conditional()}}
}

// operators lists the binary operators, from those that bind least.
var operators = [][]string{
	{"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"==", "!="}, {"<", ">", "<=", ">="}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"},
}

// precedence is -1 for anything but a binary operator.
func precedence(op string) int {
	return slices.IndexFunc(operators, func(level []string) bool { return slices.Contains(level, op) })
}

func (p *parser) binary(lowest int) Expr {
	x := p.unary()
	for p.at != p.end && precedence(p.text()) >= lowest {
		op := p.next()
		x = &Operation{op, []Expr{x, p.binary(precedence(op) + 1)}}
	}
	return x
}

// wordOperators start an expression, though they look like names.
var wordOperators = []string{"sizeof", "_Alignof", "alignof", "__alignof", "__alignof__", "offsetof", "__builtin_offsetof", "__extension__"}

func (p *parser) unary() Expr {
	defer p.nest()()
	switch word := p.text(); word {
	case "+", "-", "~", "!", "*", "&":
		return &Operation{p.next(), []Expr{p.unary()}}
	case "__extension__":
		p.next()
		return p.unary()
	case "sizeof", "_Alignof", "alignof", "__alignof", "__alignof__":
		return &Measure{p.next(), p.operandType()}
	case "offsetof", "__builtin_offsetof":
		return p.offsetof()
	}
	if x := p.cast(); x != nil {
		return x
	}
	return p.postfix(p.primary())
}

// cast reads "(type) operand", or returns nil.
func (p *parser) cast() Expr {
	if !p.is("(") || !p.typeFollows() {
		return nil
	}
	var to Type
	err := p.attempt(func() {
		to = p.operandType()
		if p.at == p.end || p.is(")", "/", "<<", ">>", "|", "?") {
			p.unexpected("an operand") // it was an undeclared name in parentheses
		}
	})
	if err != nil {
		return nil
	}
	return &Cast{to, p.unary()}
}

func (p *parser) offsetof() Expr {
	p.next()
	p.expect("(")
	in := p.typeName()
	p.expect(",")
	start := p.at
	p.skipTo()
	path := p.spell(start, p.at)
	p.expect(")")
	return &Offsetof{in, path}
}

func (p *parser) primary() Expr {
	switch word := p.text(); {
	case p.accept("("):
		x := p.conditional()
		p.expect(")")
		return x
	case isIdentifier(word):
		return p.name()
	case word != "" && (word[0] >= '0' && word[0] <= '9' || word[len(word)-1] == '\'' || word[0] == '"'):
		return &Literal{p.next()}
	}
	p.unexpected("a constant")
	return nil
}

func (p *parser) name() Expr {
	pos, word := p.pos(), p.scopedName()
	if n := p.names[word]; n != nil {
		return n
	}
	if p.language != C && (word == "int" || word == "uint") && p.is("(") {
		return &Cast{&Basic{word, pos}, p.primary()}
	}
	return &Name{Name: word, Pos: pos}
}

func (p *parser) postfix(x Expr) Expr {
	for {
		switch {
		case p.accept("."):
			x = &Select{x, p.identifier()}
		case p.accept("->"):
			x = &Select{&Operation{"*", []Expr{x}}, p.identifier()}
		case p.is("["): // only the type of an element can be wanted
			p.skip()
			x = &Operation{"*", []Expr{x}}
		default:
			return x
		}
	}
}
