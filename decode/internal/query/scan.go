package query

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/internal/lazy"
)

// maxDepth bounds how deeply brackets and operators nest.
const maxDepth = 500

// A parser reads text from left to right. After its first failure it has nothing
// left to read, so every loop ends and callers need not check.
type parser struct {
	text, rest string
	depth      int

	want   string // what was expected and not found
	column int    // where
}

func newParser(text string) *parser { return &parser{text: text, rest: text} }

func (p *parser) fail(want string) {
	if p.want == "" {
		p.skipSpace()
		p.want, p.column = want, utf8.RuneCountInString(p.text[:p.offset()])+1
	}
	p.rest = ""
}

// finish returns the first failure. If text is left over, that is one, and next is what could have followed.
func (p *parser) finish(what, next string) error {
	if strings.TrimSpace(p.rest) != "" {
		p.fail(next)
	}
	if p.want == "" {
		return nil
	}
	return fmt.Errorf("%s %.200q, column %d: expected %s", what, p.text, p.column, p.want)
}

// nest counts one more level of nesting, until the function that it returns is called.
func (p *parser) nest() (leave func()) {
	p.depth++
	if p.depth > maxDepth {
		p.fail(fmt.Sprintf("less nesting; it is limited to %d levels", maxDepth))
	}
	return func() { p.depth-- }
}

func (p *parser) offset() int { return len(p.text) - len(p.rest) }

// since returns the text read from an offset on.
func (p *parser) since(start int) string { return strings.TrimSpace(p.text[start:p.offset()]) }

func (p *parser) skipSpace() { p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace) }

// at reports whether s comes next, after any spaces.
func (p *parser) at(s string) bool {
	p.skipSpace()
	return strings.HasPrefix(p.rest, s)
}

// accept consumes s if it comes next. A word must be whole.
func (p *parser) accept(s string) bool {
	if !p.at(s) || unicode.IsLetter(rune(s[0])) && p.peekName() != s {
		return false
	}
	p.rest = p.rest[len(s):]
	return true
}

// acceptAny consumes the first of the choices that comes next, and returns it or "".
func (p *parser) acceptAny(choices ...string) string {
	for _, s := range choices {
		if p.accept(s) {
			return s
		}
	}
	return ""
}

func (p *parser) expect(s string) {
	if !p.accept(s) {
		p.fail(s)
	}
}

func inName(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_'$", r)
}

func isCapitalised(name string) bool {
	first, _ := utf8.DecodeRuneInString(name)
	return unicode.IsUpper(first)
}

func (p *parser) peekName() string {
	p.skipSpace()
	return p.rest[:len(p.rest)-len(strings.TrimLeftFunc(p.rest, inName))]
}

// name consumes a name, and fails with want if there is none.
func (p *parser) name(want string) string {
	name := p.peekName()
	p.rest = p.rest[len(name):]
	if name == "" {
		p.fail(want)
	}
	return name
}

func (p *parser) atDigit() bool {
	p.skipSpace()
	return p.rest != "" && '0' <= p.rest[0] && p.rest[0] <= '9'
}

// word consumes a number of at most 64 bits, in decimal or hexadecimal.
func (p *parser) word(want string) uint64 {
	name := p.peekName()
	digits, base := name, 10
	if hex, ok := strings.CutPrefix(strings.ToLower(digits), "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseUint(strings.ReplaceAll(digits, "_", ""), base, 64)
	if err != nil {
		p.fail(want)
		return 0
	}
	p.rest = p.rest[len(name):]
	return n
}

var (
	numberSyntax = lazy.Regexp(`^(0[xX][[:xdigit:]_]+(\.[[:xdigit:]_]*)?([pP][-+]?\d+)?|0[oObB][0-7_]+|[\d_]*(\.[\d_]*)?([eE][-+]?\d+)?)[lLn]?`)
	// An address that has steps is an expression, as in 0x7f3a10.(1).
	addressSyntax = lazy.Regexp(`^(0[xX][[:xdigit:]_]+\.[(\[{]|\d+\.[(\[{])`)
	charSyntax    = lazy.Regexp(`^'(\\\d{3}|\\x[[:xdigit:]]{2}|\\o[0-7]{3}|\\.|[^'\\])'`)
	stringSyntax  = lazy.Regexp(`^"(?s:\\.|[^"\\])*"`)
	escapeSyntax  = lazy.Regexp(`\\(\d{3}|x[[:xdigit:]]{2}|o[0-7]{3}|u\{[[:xdigit:]]{1,6}\}|.)`)
)

// number consumes an integer of any OCaml type, or a float.
func (p *parser) number() value.Value {
	literal := numberSyntax().FindString(p.rest)
	digits, base := strings.ReplaceAll(strings.TrimRight(literal, "lLn"), "_", ""), 10
	if strings.ContainsAny(digits, "xXoObB") {
		base = 0
	}
	if n, ok := new(big.Int).SetString(digits, base); ok {
		p.rest = p.rest[len(literal):]
		return value.BigInteger(n)
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		p.fail("a number")
		return value.Value{}
	}
	p.rest = p.rest[len(literal):]
	return value.Float(f)
}

// quoted consumes a string or character literal, and returns its bytes.
func (p *parser) quoted(syntax *regexp.Regexp, want string) []byte {
	literal := syntax.FindString(p.rest)
	if literal == "" {
		p.fail(want)
		return nil
	}
	p.rest = p.rest[len(literal):]
	return []byte(escapeSyntax().ReplaceAllStringFunc(literal[1:len(literal)-1], unescape))
}

// unescape returns what one of OCaml's escapes stands for.
func unescape(escape string) string {
	code := escape[1:]
	if digits, ok := strings.CutPrefix(code, "u{"); ok {
		r, _ := strconv.ParseInt(strings.TrimSuffix(digits, "}"), 16, 32) // escapeSyntax has checked
		return string(rune(r))
	}
	digits, base := code, 10
	if octal, ok := strings.CutPrefix(code, "o"); ok {
		digits, base = octal, 8
	}
	if n, err := strconv.ParseUint(digits, base, 8); err == nil {
		return string([]byte{byte(n)})
	}
	if r, _, _, err := strconv.UnquoteChar(escape, 0); err == nil {
		return string([]byte{byte(r)})
	}
	return code
}
