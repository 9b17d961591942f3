// Package value is the tree in which every runtime describes its values, and
// the text, JSON and DOT forms of that tree.
//
// The tree is lazy: a child is decoded when it is asked for. So a renderer
// streams a list of any length and an explorer pages through one, but a Value
// can be used only while its target is open.
package value

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
)

// A Kind is what memory says that a value is. It is never a guess.
type Kind string

// The kinds of OCaml. Another runtime may add its own.
const (
	Int          Kind = "int"
	Block        Kind = "block"
	String       Kind = "string"
	Double       Kind = "double"
	DoubleArray  Kind = "double_array"
	Custom       Kind = "custom"
	Closure      Kind = "closure"
	Object       Kind = "object"
	Lazy         Kind = "lazy"
	Forward      Kind = "forward"
	Continuation Kind = "continuation"
	Abstract     Kind = "abstract"
	Foreign      Kind = "foreign" // a pointer outside the runtime's memory
	Invalid      Kind = "invalid" // no value at all; Reason says why
	Cycle        Kind = "cycle"   // a block that is open higher up
)

// A Value is one node of the tree.
//
// A node that only groups others, such as a binding of a Map or an unboxed
// constructor, has no Kind and no Addr: cycles are found by address.
type Value struct {
	Kind Kind
	Addr core.Addr // 0 for an immediate

	// Tag and Size, in words, are those of the header, if HasHeader.
	Tag, Size int
	HasHeader bool

	// Text is a leaf's literal, or what stands before the children, such as a
	// constructor. Any text of the target in it has been through [Safe] or [Quote].
	Text string
	// Literal takes the place of Text for a value that can be very long. It
	// shows at most limit bytes, 0 meaning all, and reports whether it cut any.
	Literal func(limit int) (text string, cut bool)
	// Loose says that the value needs parentheses as an argument: -1, Some 1.
	Loose bool

	// Form is what the value means to its program.
	Form Form
	// Untyped says that Form rests on memory alone: an integer may stand for a
	// character or a constructor, and a tuple for a record.
	Untyped bool
	scalar  int64                       // an integer, a float's bits, a string's length, or a big integer's sign
	read    func(n int) ([]byte, error) // a string's bytes, or a big integer's magnitude

	// Name is that of a closure's function, an exception or a custom block's kind.
	Name string
	// Reason says why the value is invalid, or how it contradicts its type.
	Reason string
	// Guess names the heuristic that chose this form, such as "list".
	Guess string

	// Syntax says how to write the children. Without it, text shows only Text.
	Syntax *Syntax
	// Len counts the children. It is -1 if only a long walk could tell.
	Len int
	// Children starts a walk at child number from. It is nil for a leaf.
	Children func(from int) Cursor
}

// A Child is a value in its place within another.
type Child struct {
	Label string // the field's name, if it has one
	Step  string // what to append to the parent's expression to get here, if anything can
	Value Value
}

// A Cursor yields the next child, or false after the last.
type Cursor func() (Child, bool)

// A Syntax is the punctuation around and between children.
type Syntax struct {
	Open, Sep, Close string // a space or a line break follows Sep
	Bind             string // between a label and its value; "" hides labels
	Arguments        bool   // loose children get parentheses
	Fields           bool   // the children are parts, not elements: cut them last, and give each a line if they do not fit on one
	Aside            bool   // the children are a detail, such as a closure's environment: cut them first
	Whole            bool   // the punctuation makes no sense without the few children: never cut them
}

// The punctuation of OCaml.
var (
	Tuple     = &Syntax{Open: "(", Sep: ",", Close: ")", Bind: ":"}
	List      = &Syntax{Open: "[", Sep: ";", Close: "]"}
	Array     = &Syntax{Open: "[|", Sep: ";", Close: "|]"}
	Record    = &Syntax{Open: "{", Sep: ";", Close: "}", Bind: " = ", Fields: true}
	Apply     = &Syntax{Open: " ", Arguments: true}                                  // Some 1
	ApplyMany = &Syntax{Open: " (", Sep: ",", Close: ")"}                            // Node (1, 2)
	ApplyList = &Syntax{Open: " [", Sep: ";", Close: "]"}                            // Queue [1; 2]
	Inline    = &Syntax{Open: " {", Sep: ";", Close: "}", Bind: " = ", Fields: true} // Node {key = 1}
)

// Bad returns the invalid value at addr.
func Bad(addr core.Addr, reason string) Value {
	return Value{Kind: Invalid, Addr: addr, Reason: reason, Text: fmt.Sprintf("<invalid %v: %s>", addr, Safe(reason))}
}

// CycleAt returns the stand-in for a block that is open higher up.
func CycleAt(addr core.Addr) Value {
	return Value{Kind: Cycle, Addr: addr, Text: "<cycle " + addr.String() + ">"}
}

// Indexed returns v with n children, of which at decodes any one.
func (v Value) Indexed(s *Syntax, n int, at func(i int) Child) Value {
	v.Syntax, v.Len = s, n
	v.Children = func(i int) Cursor {
		return func() (Child, bool) {
			if i >= n {
				return Child{}, false
			}
			i++
			return at(i - 1), true
		}
	}
	return v
}

// With returns v with the given children.
func (v Value) With(s *Syntax, children ...Child) Value {
	return v.Indexed(s, len(children), func(i int) Child { return children[i] })
}

// String returns the value on one line, within the default limits.
func (v Value) String() string { return Summary(v, screenBytes) }

// head returns what stands before the children.
func (v *Value) head(limit int) (text string, cut bool) {
	if v.Literal != nil {
		return v.Literal(limit)
	}
	return v.Text, false
}
