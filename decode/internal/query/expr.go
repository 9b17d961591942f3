package query

import (
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/internal/lazy"
)

// Parse parses an expression.
func Parse(text string) (Expr, error) {
	p := newParser(text)
	e := p.expr(true)
	return e, p.finish("expression", ".(N), .name, .[N], .{KEY} or the end")
}

// expr parses an expression. In a condition, name + 8 is a sum, so offsets says whether a name may have one.
func (p *parser) expr(offsets bool) Expr {
	defer p.nest()()
	if p.accept("!") {
		e := p.expr(offsets)
		e.Steps = append(e.Steps, Step{Kind: Contents})
		return e
	}
	derefs := 0
	for p.accept("*") {
		derefs++
	}
	var e Expr
	if p.accept("(") {
		e = p.expr(true)
		if derefs > 0 && e.Steps != nil {
			p.fail("an address after *, with no steps")
		}
		e.Steps = append(e.Steps, p.cast()...)
		p.expect(")")
	} else {
		e = p.base()
		if offsets || derefs > 0 || e.Register != "" {
			e.Offset = p.byteOffset()
		}
	}
	e.Derefs += derefs
	e.Steps = append(e.Steps, p.steps()...)
	return e
}

func (p *parser) base() Expr {
	switch {
	case p.accept("$"):
		return Expr{Register: p.name("a register, such as $rax")}
	case p.atDigit():
		return Expr{Number: p.word("a number of at most 64 bits, such as 0x7f3a10")}
	case p.at("."):
		return Expr{Names: []string{Self}}
	}
	names := []string{p.name("an address, a $register or a name (in a shell, put '...' around it)")}
	// The name runs on for as long as the steps are names.
	for {
		ahead := *p
		if !ahead.accept(".") {
			return Expr{Names: names}
		}
		name := ahead.fieldName(isCapitalised(names[len(names)-1]))
		if name == "" {
			return Expr{Names: names}
		}
		names, *p = append(names, name), ahead
	}
}

func (p *parser) byteOffset() int64 {
	switch p.acceptAny("+", "-") {
	case "+":
		return int64(p.word("a number of bytes"))
	case "-":
		return -int64(p.word("a number of bytes"))
	}
	return 0
}

// cast parses ": T" up to the bracket that closes it, if that comes next.
func (p *parser) cast() []Step {
	if !p.accept(":") {
		return nil
	}
	end, depth := 0, 0
	for ; end < len(p.rest) && (depth > 0 || p.rest[end] != ')'); end++ {
		switch p.rest[end] {
		case '(':
			depth++
		case ')':
			depth--
		}
	}
	text := strings.TrimSpace(p.rest[:end])
	if text == "" {
		p.fail("a type")
		return nil
	}
	p.rest = p.rest[end:]
	return []Step{{Kind: Cast, Type: text}}
}

var (
	operatorSyntax = lazy.Regexp(`^\(\s*((?:let|and)?[-!$%&*+./:<=>?@^|~#]+|mod|land|lor|lxor|lsl|lsr|asr|or)\s*\)`)
	memberSyntax   = lazy.Regexp(`^\(\s*([^\s)0-9]+)\s*\)`)
	indexSyntax    = lazy.Regexp(`^\s*(-?\d+)\s*([)\]]|$)`)
)

// fieldName consumes a name, or an operator such as (>>=), and returns "" if
// neither comes next. After a module, any name may stand in parentheses. Elsewhere, (i) is an index.
func (p *parser) fieldName(inModule bool) string {
	if name := p.peekName(); name != "" {
		p.rest = p.rest[len(name):]
		return name
	}
	syntax := operatorSyntax
	if inModule {
		syntax = memberSyntax
	}
	match := syntax().FindStringSubmatch(p.rest)
	if match == nil {
		return ""
	}
	p.rest = p.rest[len(match[0]):]
	return match[1]
}

func (p *parser) steps() (steps []Step) {
	for p.accept(".") {
		steps = append(steps, p.step())
	}
	return steps
}

// step parses what follows a dot.
func (p *parser) step() Step {
	if name := p.fieldName(false); name != "" {
		return Step{Name: name}
	}
	switch p.acceptAny("(", "[", "{") {
	case "(":
		return p.index(Field, ")")
	case "[":
		return p.index(Element, "]")
	case "{":
		key := p.tuple()
		p.expect("}")
		return Step{Kind: Key, term: key}
	}
	p.fail("a name, (N), [N] or {KEY}")
	return Step{}
}

func (p *parser) index(kind StepKind, closer string) Step {
	s := Step{Kind: kind}
	if match := indexSyntax().FindStringSubmatchIndex(p.rest); match == nil {
		s.term = p.binary(0)
	} else if n, err := strconv.Atoi(p.rest[match[2]:match[3]]); err == nil && n >= 0 {
		s.Index, p.rest = n, p.rest[match[3]:]
	} else {
		p.fail("an index, 0 or more")
	}
	p.expect(closer)
	return s
}
