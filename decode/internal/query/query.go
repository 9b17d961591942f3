// Package query parses the expressions that name a value in a target, and
// evaluates the part that is the same in every runtime: numbers and registers.
package query

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/camlscope/camlscope/core"
)

// An Expr is a base followed by steps. The base is a number, a register or a
// name, plus an offset, behind any number of stars: *($rsp+8).(1).name.
type Expr struct {
	Number   uint64
	Register string   // without the $
	Names    []string // a dotted name, which may run on into record fields
	Offset   int64
	Derefs   int
	Steps    []Step
}

// A Step selects a field, by Name if it has one and otherwise by Index.
type Step struct {
	Index int
	Name  string
}

func (s Step) String() string {
	if s.Name != "" {
		return "." + s.Name
	}
	return fmt.Sprintf(".(%d)", s.Index)
}

// Parse parses an expression.
func Parse(text string) (Expr, error) {
	p := parser{rest: text}
	e, want := p.expr()
	if want == "" && strings.TrimSpace(p.rest) != "" {
		want = ".(N), .name or the end"
	}
	if want != "" {
		column := len([]rune(text[:len(text)-len(p.rest)])) + 1
		return e, fmt.Errorf("expression %q, column %d: expected %s", text, column, want)
	}
	return e, nil
}

// A parser's methods return what they wanted and did not find, or "".
type parser struct{ rest string }

// accept consumes s, after any spaces.
func (p *parser) accept(s string) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimSpace(p.rest), s)
	return ok
}

// span consumes the longest run of characters that are ok.
func (p *parser) span(ok func(rune) bool) string {
	p.accept("")
	rest := strings.TrimLeftFunc(p.rest, ok)
	word := p.rest[:len(p.rest)-len(rest)]
	p.rest = rest
	return word
}

func inName(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_'$", r)
}

func (p *parser) expr() (e Expr, want string) {
	for p.accept("*") {
		e.Derefs++
	}
	enclosed := p.accept("(")
	if want := p.base(&e); want != "" {
		return e, want
	}
	if minus := p.accept("-"); minus || p.accept("+") {
		n, ok := p.number()
		if !ok {
			return e, "a number of bytes"
		}
		if e.Offset = int64(n); minus {
			e.Offset = -e.Offset
		}
	}
	if enclosed && !p.accept(")") {
		return e, ")"
	}
	for p.accept(".") {
		step, want := p.step()
		if want != "" {
			return e, want
		}
		e.Steps = append(e.Steps, step)
	}
	return e, ""
}

func (p *parser) base(e *Expr) (want string) {
	var ok bool
	switch {
	case p.accept("$"):
		if e.Register = p.span(inName); e.Register == "" {
			return "a register, such as $rax"
		}
	case p.rest != "" && unicode.IsDigit(rune(p.rest[0])):
		if e.Number, ok = p.number(); !ok {
			return "a number of at most 64 bits, such as 0x7f3a10"
		}
	default:
		if e.Names = []string{p.span(inName)}; e.Names[0] == "" {
			return "an address, a $register or a name (in a shell, put '...' around it)"
		}
		// The name runs on for as long as the steps are names.
		for ahead := *p; ahead.accept("."); *p = ahead {
			step, want := ahead.step()
			if want != "" || step.Name == "" {
				break
			}
			e.Names = append(e.Names, step.Name)
		}
	}
	return ""
}

func (p *parser) number() (uint64, bool) {
	before := p.rest
	digits, base := p.span(inName), 10
	if hex, ok := strings.CutPrefix(strings.ToLower(digits), "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseUint(strings.ReplaceAll(digits, "_", ""), base, 64)
	if err != nil {
		p.rest = before
	}
	return n, err == nil
}

// step parses what follows a dot: a name, (N), or an operator such as (>>=) or (let*).
func (p *parser) step() (s Step, want string) {
	if !p.accept("(") {
		if s.Name = p.span(inName); s.Name == "" {
			return s, "a name or (N)"
		}
		return s, ""
	}
	before := p.rest
	inside := strings.TrimSpace(p.span(func(r rune) bool { return r != ')' }))
	n, err := strconv.Atoi(inside)
	switch {
	case err == nil && n >= 0:
		s.Index = n
	case inside != "" && !strings.ContainsAny(inside, "0123456789"):
		s.Name = inside
	default:
		p.rest = before
		return s, "an index, 0 or more"
	}
	if !p.accept(")") {
		return s, ")"
	}
	return s, ""
}

// Base evaluates the base of e, with word standing for its name if it has one.
// Registers are those of the thread with the given id, or of the first for 0.
func (e Expr) Base(p *core.Process, thread int, word uint64) (uint64, error) {
	var err error
	switch {
	case e.Register != "":
		word, err = register(p, thread, e.Register)
	case e.Names == nil:
		word = e.Number
	}
	word += uint64(e.Offset)
	for i := 0; i < e.Derefs && err == nil; i++ {
		word, err = p.Word(core.Addr(word))
	}
	return word, err
}

func register(p *core.Process, thread int, name string) (uint64, error) {
	var ids []string
	for _, t := range p.Threads() {
		if thread != 0 && t.ID != thread {
			ids = append(ids, strconv.Itoa(t.ID))
			continue
		}
		switch number, ok := p.Arch().Register(strings.ToLower(name)); {
		case ok:
			return t.Regs.GP[number], nil
		case name == "pc":
			return uint64(t.Regs.PC), nil
		case name == "sp":
			return uint64(t.Regs.SP), nil
		}
		return 0, fmt.Errorf("%v has no general register $%s", p.Arch(), name)
	}
	return 0, fmt.Errorf("no thread has the id %d; the target's threads are [%s]", thread, strings.Join(ids, " "))
}
