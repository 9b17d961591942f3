package render

import (
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// A jsonEscaper passes JSON on with \u escapes for what encoding/json leaves in
// strings and a terminal would act on: DEL, C1 controls and direction marks.
type jsonEscaper struct {
	w       io.Writer
	pending []byte // the start of a character that the next write ends
	out     []byte
}

func (e *jsonEscaper) Write(b []byte) (int, error) {
	const del = 0x7f
	e.pending = append(e.pending, b...)
	rest := e.pending
	e.out = e.out[:0]
	for len(rest) > 0 && utf8.FullRune(rest) {
		r, n := utf8.DecodeRune(rest)
		if r < del || r != utf8.RuneError && unicode.IsGraphic(r) {
			e.out = append(e.out, rest[:n]...)
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				e.out = fmt.Appendf(e.out, `\u%04x`, unit)
			}
		}
		rest = rest[n:]
	}
	e.pending = append(e.pending[:0], rest...)
	_, err := e.w.Write(e.out)
	return len(b), err
}
