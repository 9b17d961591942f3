package cdecl

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/camlscope/camlscope/decode/cstruct/internal/cpp"
)

// maxNesting bounds brackets and prefix operators, and so the parser's recursion.
const maxNesting = 256

// A cursor walks tokens whose brackets are known to balance.
type cursor struct {
	tokens []cpp.Token // ends with an empty token
	closer []int       // for each opening bracket, the index of its partner
	at     int
	depth  int
}

func newCursor(tokens []cpp.Token, end cpp.Pos) (cursor, error) {
	if len(tokens) > 0 {
		end = tokens[len(tokens)-1].Pos
	}
	c := cursor{tokens: append(tokens, cpp.Token{Pos: end}), closer: make([]int, len(tokens)+1)}
	var open []int
	for i, t := range tokens {
		switch t.Text {
		case "(", "[", "{":
			open = append(open, i)
			if len(open) > maxNesting {
				return c, t.Pos.Errorf("brackets nest more than %d deep", maxNesting)
			}
		case ")", "]", "}":
			if len(open) == 0 {
				return c, t.Pos.Errorf("%q closes nothing", t.Text)
			}
			last := open[len(open)-1]
			if pair := tokens[last].Text + t.Text; pair != "()" && pair != "[]" && pair != "{}" {
				return c, tokens[last].Pos.Errorf("%q is closed by %q", tokens[last].Text, t.Text)
			}
			c.closer[last], open = i, open[:len(open)-1]
		}
	}
	if len(open) > 0 {
		t := tokens[open[len(open)-1]]
		return c, t.Pos.Errorf("%q is never closed", t.Text)
	}
	return c, nil
}

func (c *cursor) pos() cpp.Pos { return c.tokens[c.at].Pos }
func (c *cursor) text() string { return c.tokens[c.at].Text }

// peek returns the text n tokens ahead, which is empty past the end.
func (c *cursor) peek(n int) string { return c.tokens[min(c.at+n, len(c.tokens)-1)].Text }

func (c *cursor) is(texts ...string) bool { return slices.Contains(texts, c.text()) }

// next consumes one token and returns its text.
func (c *cursor) next() string {
	text := c.text()
	if text != "" {
		c.at++
	}
	return text
}

func (c *cursor) accept(texts ...string) bool {
	return c.is(texts...) && c.next() != ""
}

func (c *cursor) expect(text string) {
	if !c.accept(text) {
		c.unexpected("'" + text + "'")
	}
}

func (c *cursor) identifier() string {
	if !isIdentifier(c.text()) {
		c.unexpected("a name")
	}
	return c.next()
}

// skip consumes one token, or a whole bracketed group.
func (c *cursor) skip() {
	c.at = max(c.at, c.closer[c.at])
	c.next()
}

// skipTo stops before one of texts, or at the end of the enclosing group.
func (c *cursor) skipTo(texts ...string) {
	for !c.is(texts...) && !c.is(")", "]", "}", "") {
		c.skip()
	}
}

// group consumes a bracketed group and returns the text inside it.
func (c *cursor) group() string {
	start := c.at + 1
	c.skip()
	return c.spell(start, c.at-1)
}

// spell joins the tokens from start up to end, with spaces only where they help.
func (c *cursor) spell(start, end int) string {
	var b strings.Builder
	for i := start; i < end; i++ {
		text, before := c.tokens[i].Text, c.tokens[max(i-1, 0)].Text
		if i > start && (before == "," || isIdentifier(before) && (text == "*" || isIdentifier(text))) {
			b.WriteByte(' ')
		}
		b.WriteString(text)
	}
	return b.String()
}

// A syntaxError is the panic that abandons a construct; attempt recovers it.
type syntaxError struct{ error }

func (c *cursor) fail(format string, args ...any) {
	panic(syntaxError{c.pos().Errorf(format, args...)})
}

func (c *cursor) unexpected(want string) {
	if c.is("") {
		c.fail("expected %s at the end of the input", want)
	}
	c.fail("expected %s before '%.40s'", want, c.text())
}

// attempt runs parse. If that fails, it puts the cursor back and returns why.
func (c *cursor) attempt(parse func()) (err error) {
	at, depth := c.at, c.depth
	defer func() {
		switch r := recover().(type) {
		case nil:
		case syntaxError:
			c.at, c.depth, err = at, depth, r.error
		default:
			panic(r)
		}
	}()
	parse()
	return nil
}

// nest counts one level of a recursion that brackets do not bound.
func (c *cursor) nest() (leave func()) {
	c.depth++
	if c.depth > 4*maxNesting {
		c.fail("the declaration nests too deeply")
	}
	return func() { c.depth-- }
}

func isIdentifier(text string) bool {
	r, _ := utf8.DecodeRuneInString(text)
	return (r == '_' || r == '$' || unicode.IsLetter(r)) && !strings.ContainsAny(text, `'"`)
}
