package query

import (
	"math"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/value"
)

// A term is a part of a condition, a key or an index.
type term struct {
	kind     termKind
	text     string // as the user wrote it
	name     string // of the operator, function or constructor
	args     []*term
	labels   []string    // of a record's args
	constant value.Value // of a literal
	expr     Expr        // of a path
}

type termKind uint8

const (
	literalTerm termKind = iota
	pathTerm
	wildcardTerm
	operatorTerm
	functionTerm
	constructorTerm
	tupleTerm
	sequenceTerm
	recordTerm
)

// operators lists the binary operators, from those that bind least. Of two that
// start alike, the longer comes first.
var operators = [][]string{
	{"||"},
	{"&&"},
	{"<>", "!=", "<=", ">=", "==", "=", "<", ">"},
	{"|"},
	{"::"},
	{"+.", "-.", "+", "-"},
	{"*.", "/.", "*", "/", "%", "mod", "land", "lor", "lxor"},
	{"lsl", "asr"},
}

const comparisonLevel = 2

func isOperator(name string) bool {
	return slices.ContainsFunc(operators, func(level []string) bool { return slices.Contains(level, name) })
}

// tuple parses terms that commas separate. One alone is itself.
func (p *parser) tuple() *term {
	start := p.offset()
	t := &term{kind: tupleTerm}
	for {
		if p.accept("~") { // the label of a component adds nothing to its position
			p.name("a label")
			p.expect(":")
		}
		t.args = append(t.args, p.binary(0))
		if !p.accept(",") {
			break
		}
	}
	if len(t.args) == 1 {
		return t.args[0]
	}
	t.text = p.since(start)
	return t
}

// binary parses a term whose operators are of the given level or bind more tightly.
func (p *parser) binary(level int) *term {
	if level == len(operators) {
		return p.application()
	}
	start := p.offset()
	// As in "not n = 4", which can only mean the negation of the comparison.
	if level == comparisonLevel && p.accept("not") {
		defer p.nest()()
		arg := p.binary(level)
		return &term{kind: functionTerm, name: "not", args: []*term{arg}, text: p.since(start)}
	}
	left := p.binary(level + 1)
	for {
		op := p.operator(level)
		if op == "" {
			return left
		}
		defer p.nest()() // each operator makes the term one deeper
		next := level + 1
		if op == "::" {
			next = level
		}
		right := p.binary(next)
		left = &term{kind: operatorTerm, name: strings.TrimSuffix(op, "."), args: []*term{left, right}, text: p.since(start)}
	}
}

func (p *parser) operator(level int) string {
	if operators[level][0] == "|" && (p.at("||") || p.at("|]")) {
		return ""
	}
	return p.acceptAny(operators[level]...)
}

// application parses a negation, or a constructor or function with its argument, or else an atom.
func (p *parser) application() *term {
	defer p.nest()()
	start := p.offset()
	if sign := p.acceptAny("-.", "-", "+"); sign != "" {
		arg := p.application()
		if sign == "+" {
			return arg
		}
		return &term{kind: functionTerm, name: "-", args: []*term{arg}, text: p.since(start)}
	}
	head := p.atom()
	if !p.atArgument() {
		return head
	}
	switch {
	case head.kind == constructorTerm && head.args == nil:
	case head.kind == pathTerm && head.expr.Names != nil && head.expr.Steps == nil:
		name := head.expr.Names[len(head.expr.Names)-1]
		if _, known := functions[name]; !known {
			p.fail("an operator; the only functions are length, abs, float, fst and snd")
		}
		head = &term{kind: functionTerm, name: name}
	default:
		return head
	}
	head.args = []*term{p.atom()}
	head.text = p.since(start)
	return head
}

func (p *parser) atArgument() bool {
	name := p.peekName()
	return name != "" && !isOperator(name) || !p.at("!=") && strings.ContainsAny(p.rest[:min(1, len(p.rest))], "\"`([{!")
}

var namedConstants = map[string]value.Value{
	"true": value.Bool(true), "false": value.Bool(false),
	"nan": value.Float(math.NaN()), "infinity": value.Float(math.Inf(1)), "neg_infinity": value.Float(math.Inf(-1)),
}

func (p *parser) atom() *term {
	start := p.offset()
	t := p.bareAtom()
	if t.kind != pathTerm || t.text == "" {
		t.text = p.since(start)
	}
	return t
}

func (p *parser) bareAtom() *term {
	name := p.peekName()
	constant, isConstant := namedConstants[name]
	switch {
	case isConstant:
		p.accept(name)
		return &term{constant: constant}
	case name == "_":
		p.accept(name)
		return &term{kind: wildcardTerm}
	case p.atDigit() && !addressSyntax().MatchString(p.rest), len(p.rest) > 1 && p.rest[0] == '.' && '0' <= p.rest[1] && p.rest[1] <= '9':
		return &term{constant: p.number()}
	case p.at(`"`):
		return &term{constant: value.StringFrom(p.quoted(stringSyntax(), "a closing quote; the string does not end"))}
	case p.at("'"):
		return p.character()
	case p.accept("`"):
		return &term{kind: constructorTerm, name: "`" + p.name("the name of a tag")}
	case p.at("("):
		return p.parenthesised()
	case p.accept("[|"):
		return p.sequence("|]")
	case p.accept("["):
		return p.sequence("]")
	case p.accept("{"):
		return p.record()
	case name == "" && !p.at("!") && !p.at("*") && !p.at("."):
		p.fail(`a value; a condition compares two, as in: order.count > 2 && order.item = "tea"`)
		return &term{}
	}
	e := p.expr(false)
	if e.Names != nil && e.Steps == nil && e.Derefs == 0 && isCapitalised(e.Names[len(e.Names)-1]) {
		return &term{kind: constructorTerm, name: strings.Join(e.Names, ".")}
	}
	return &term{kind: pathTerm, expr: e}
}

func (p *parser) character() *term {
	const want = "a character, such as 'a' or '\\n'"
	b := p.quoted(charSyntax(), want)
	if len(b) != 1 {
		p.fail(want)
		return &term{}
	}
	return &term{constant: value.Char(b[0])}
}

// parenthesised parses the unit, a tuple, a term in parentheses, or an expression that starts with one.
func (p *parser) parenthesised() *term {
	const closer = "); the brackets do not match"
	p.expect("(")
	if p.accept(")") {
		return &term{constant: value.Null("()")}
	}
	t := p.tuple()
	if t.kind == constructorTerm && t.args == nil && p.at(":") { // a unit's name, then
		t = &term{kind: pathTerm, expr: Expr{Names: strings.Split(t.name, ".")}}
	}
	var steps []Step
	if t.kind == pathTerm {
		steps = p.cast()
	}
	if !p.accept(")") {
		p.fail(closer)
	}
	if t.kind == pathTerm {
		steps = append(steps, p.steps()...)
	}
	if steps != nil {
		t.expr.Steps, t.text = append(t.expr.Steps, steps...), ""
	}
	return t
}

// items calls item for each of the things that semicolons separate, up to closer.
func (p *parser) items(closer string, item func()) {
	for !p.accept(closer) {
		item()
		if !p.accept(";") {
			p.expect(closer)
			return
		}
	}
}

func (p *parser) sequence(closer string) *term {
	t := &term{kind: sequenceTerm}
	p.items(closer, func() { t.args = append(t.args, p.tuple()) })
	return t
}

// record parses fields and their patterns. Any field may be left out, with or without a final _.
func (p *parser) record() *term {
	t := &term{kind: recordTerm}
	p.items("}", func() {
		label := p.name("the name of a field")
		if label != "_" {
			p.expect("=")
			t.labels, t.args = append(t.labels, label), append(t.args, p.tuple())
		}
	})
	return t
}
