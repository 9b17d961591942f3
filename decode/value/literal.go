package value

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe escapes whatever in s a terminal would act on instead of showing:
// control characters, direction marks and bytes that are not UTF-8.
func Safe(s string) string {
	if !strings.ContainsFunc(s, hidden) {
		return s
	}
	var out []byte
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		if hidden(r) {
			out = appendEscaped(out, s[:n])
		} else {
			out = append(out, s[:n]...)
		}
		s = s[n:]
	}
	return string(out)
}

func hidden(r rune) bool { return r == utf8.RuneError || !unicode.IsGraphic(r) }

// Quote returns b as an OCaml string literal. Text in UTF-8 stays readable. In
// anything else every byte above ASCII is escaped, since what happens to be
// UTF-8 within binary data is not text.
func Quote(b []byte) string {
	s := string(b)
	text := utf8.ValidString(s)
	out := append(make([]byte, 0, len(s)+2), '"')
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', s[0])
		case hidden(r) || n > 1 && !text:
			out = appendEscaped(out, s[:n])
		default:
			out = append(out, s[:n]...)
		}
		s = s[n:]
	}
	return string(append(out, '"'))
}

func appendEscaped(out []byte, s string) []byte {
	for _, c := range []byte(s) {
		if i := strings.IndexByte("\n\t\r\b", c); i >= 0 {
			out = append(out, '\\', "ntrb"[i])
		} else {
			out = append(out, '\\', '0'+c/100, '0'+c/10%10, '0'+c%10)
		}
	}
	return out
}

// StringLiteral returns the Literal of a string of n bytes, which reads
// no more of the string than it shows.
func StringLiteral(n int, read func(n int) ([]byte, error)) func(limit int) (string, bool) {
	return func(limit int) (string, bool) {
		cut := limit > 0 && n > limit
		if !cut {
			limit = n
		}
		b, err := read(limit)
		switch {
		case err != nil:
			return fmt.Sprintf("<string of %d bytes: %s>", n, Safe(err.Error())), false
		case cut:
			return fmt.Sprintf("%s... (* %d bytes *)", Quote(wholeRunes(b)), n), true
		}
		return Quote(b), false
	}
}

// wholeRunes drops a character that a cut has split, which would make text look binary.
func wholeRunes(b []byte) []byte {
	for n := len(b); n > max(0, len(b)-utf8.UTFMax); n-- {
		if utf8.Valid(b[:n]) {
			return b[:n]
		}
	}
	return b
}

// Float returns the value of a float, in the shortest OCaml literal that reads
// back as the same number.
func Float(f float64) Value {
	text := floatLiteral(f)
	return Value{Kind: Double, Form: FloatForm, Text: text, Loose: text[0] == '-', scalar: int64(math.Float64bits(f))}
}

func floatLiteral(f float64) string {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "infinity"
	case math.IsInf(f, -1):
		return "neg_infinity"
	case abs != 0 && (abs < 1e-4 || abs >= 1e15):
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 0, 64) + "."
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// Integer returns the value of an integer.
func Integer(n int64) Value {
	return Value{Kind: Int, Form: IntegerForm, Text: strconv.FormatInt(n, 10), Loose: n < 0, scalar: n}
}

// Char returns the value of an OCaml character.
func Char(c byte) Value {
	text := Quote([]byte{c})
	text = text[1 : len(text)-1]
	switch c {
	case '\'':
		text = `\'`
	case '"':
		text = `"`
	}
	return Value{Kind: Int, Form: CharForm, Text: "'" + text + "'", scalar: int64(c)}
}
