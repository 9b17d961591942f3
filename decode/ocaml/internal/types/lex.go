package types

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A SyntaxError is a fault in a hint. Lines and columns count from 1, columns in
// characters.
type SyntaxError struct {
	File         string // empty for a hint given inline
	Line, Column int
	Message      string

	text string // the line at fault
}

// Error gives the position and the cause, then the line with a caret under the place.
func (e *SyntaxError) Error() string {
	where := fmt.Sprintf("column %d", e.Column)
	if e.File != "" {
		where = fmt.Sprintf("%s, line %d, %s", e.File, e.Line, where)
	} else if e.Line > 1 {
		where = fmt.Sprintf("line %d, %s", e.Line, where)
	}
	const context = 60
	line := []rune(strings.Map(printable, e.text))
	from := max(0, e.Column-1-context)
	line = line[from:min(len(line), e.Column+context)]
	return fmt.Sprintf("%s: %s\n  %s\n  %*s", where, e.Message, string(line), e.Column-from, "^")
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

type tokenKind uint8

const (
	tokenEnd     tokenKind = iota
	tokenLower             // a name or keyword
	tokenUpper             // a module or constructor
	tokenVar               // 'a, with its quote
	tokenString            // with its quotes
	tokenSymbol            // punctuation
	tokenUnboxed           // the one attribute that is not skipped
)

type token struct {
	kind tokenKind
	text string
	pos  int
}

// A lexer yields the tokens of a hint. After the first error it yields only the
// end, so a parser needs no error checks to terminate.
type lexer struct {
	file, src string
	pos       int
	tok       token
	atomics   int // how many [@atomic] attributes have been passed
	err       error
}

func (l *lexer) failAt(pos int, format string, args ...any) {
	if l.err == nil {
		start := strings.LastIndexByte(l.src[:pos], '\n') + 1
		text, _, _ := strings.Cut(l.src[start:], "\n")
		l.err = &SyntaxError{
			File:    l.file,
			Line:    1 + strings.Count(l.src[:pos], "\n"),
			Column:  1 + utf8.RuneCountInString(l.src[start:pos]),
			Message: fmt.Sprintf(format, args...),
			text:    text,
		}
	}
	l.pos, l.tok = len(l.src), token{pos: len(l.src)}
}

// next returns the current token and moves to the following one.
func (l *lexer) next() token {
	current := l.tok
	kind, start := l.scan()
	if l.err == nil {
		l.tok = token{kind, l.src[start:l.pos], start}
	}
	return current
}

// peek returns the token after the current one.
func (l *lexer) peek() token {
	ahead := *l
	ahead.next()
	return ahead.tok
}

func (l *lexer) scan() (kind tokenKind, start int) {
	for l.pos < len(l.src) {
		start = l.pos
		rest := l.src[start:]
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case unicode.IsSpace(r) || r == '\uFEFF':
			l.pos += size
		case strings.HasPrefix(rest, "(*"):
			l.skipNested("(*", "*)", "comment")
		case strings.HasPrefix(rest, "[@"):
			l.skipNested("[", "]", "attribute")
			switch strings.TrimPrefix(strings.Trim(l.src[start:l.pos], "[@ ]"), "ocaml.") {
			case "unboxed":
				return tokenUnboxed, start
			case "atomic":
				l.atomics++
			}
		case r == '"':
			if !l.skipString() {
				l.failAt(start, "this string is never closed")
			}
			return tokenString, start
		case isIdentRune(r):
			return l.scanName(r), start
		default:
			l.pos += symbolLength(rest, size)
			return tokenSymbol, start
		}
	}
	return tokenEnd, l.pos
}

func symbolLength(s string, firstRune int) int {
	for _, symbol := range [...]string{"->", ";;", "..", "+=", "::", ":="} {
		if strings.HasPrefix(s, symbol) {
			return len(symbol)
		}
	}
	return firstRune
}

func isIdentRune(r rune) bool {
	return r == '_' || r == '\'' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

func (l *lexer) scanName(first rune) tokenKind {
	l.pos = len(l.src) - len(strings.TrimLeftFunc(l.src[l.pos:], isIdentRune))
	switch {
	case first == '\'':
		return tokenVar
	case unicode.IsUpper(first):
		return tokenUpper
	case unicode.IsDigit(first):
		return tokenSymbol
	}
	return tokenLower
}

// skipString moves past the string literal at l.pos, and reports whether it ends.
func (l *lexer) skipString() bool {
	for i := l.pos + 1; i < len(l.src); i++ {
		switch l.src[i] {
		case '\\':
			i++
		case '"':
			l.pos = i + 1
			return true
		}
	}
	return false
}

// skipNested moves past a comment or attribute. As in OCaml, a string inside one
// hides what would otherwise close it.
func (l *lexer) skipNested(open, closing, what string) {
	start, depth, quotesPair := l.pos, 0, true
	for l.pos < len(l.src) {
		switch rest := l.src[l.pos:]; {
		case strings.HasPrefix(rest, open):
			depth++
			l.pos += len(open)
		case strings.HasPrefix(rest, closing):
			l.pos += len(closing)
			depth--
			if depth == 0 {
				return
			}
		case strings.HasPrefix(rest, `'"'`):
			l.pos += len(`'"'`)
		case rest[0] == '"' && quotesPair:
			quotesPair = l.skipString()
		default:
			l.pos++
		}
	}
	l.failAt(start, "this %s is never closed", what)
}

// accept moves past the current token if it is the given keyword or symbol.
func (l *lexer) accept(text string) bool {
	if l.tok.text != text {
		return false
	}
	l.next()
	return true
}

func (l *lexer) expect(text string) {
	if !l.accept(text) {
		l.expected(`"` + text + `"`)
	}
}

func (l *lexer) expected(what string) {
	if l.tok.kind == tokenEnd {
		l.failAt(l.tok.pos, "expected %s, but the text ends here", what)
	} else {
		l.failAt(l.tok.pos, "expected %s, not %.40q", what, l.tok.text)
	}
}
