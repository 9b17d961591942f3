package lang

import (
	"fmt"

	"github.com/camlscope/camlscope/decode/value"
)

// Written returns a scalar with the kind and the text that a language gives it.
func Written(v value.Value, kind value.Kind, text string) value.Value {
	v.Kind, v.Text, v.Literal, v.Loose = kind, text, nil, false
	return v
}

var capturedSyntax = &value.Syntax{Open: " ", Close: ">", Aside: true}

// Closure returns a function that has captured n values, written as <noun name captured...>.
func Closure(noun, name string, n int, captured func(i int) value.Child) value.Value {
	v := value.Value{Kind: value.Closure, Name: name, Text: "<" + noun + " " + name}
	if n > 0 {
		return v.Indexed(capturedSyntax, n, captured)
	}
	v.Text += ">"
	return v
}

// String returns the value of a string, which quote writes in a language's syntax.
func String(text []byte, quote func([]byte) string) value.Value {
	v := value.StringFrom(text)
	v.Literal = func(limit int) (string, bool) {
		if limit > 0 && len(text) > limit {
			return fmt.Sprintf("%s... (%d bytes)", quote(text[:limit]), len(text)), true
		}
		return quote(text), false
	}
	return v
}
