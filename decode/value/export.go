package value

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Export writes v as plain JSON, by the conventions of ppx_deriving_yojson. A
// sequence or a map gives one line for each element, and any other value one
// line. Memory use depends on how deeply v nests, and not on its length.
//
// What JSON cannot hold is an object with a key that starts with a dollar sign:
// $bytes, $float, $cycle, $opaque, $invalid or $untyped.
func Export(ctx context.Context, w io.Writer, v Value) (Exported, error) {
	e := &exporter{out: bufio.NewWriter(w)}
	e.encoder = json.NewEncoder(&e.quoted)
	e.encoder.SetEscapeHTML(false)
	walk := walker{visitor: e, headless: true}
	outcome, err := walk.walk(ctx, v.Unboxed())
	e.Guesses = outcome.Guesses
	if err != nil {
		return e.Exported, err
	}
	return e.Exported, e.out.Flush()
}

// Exported tells what a reader should know about the output of [Export].
type Exported struct {
	Untyped, Invalid int      // parts that are marked as such
	Guesses          []string // the heuristics that shaped the output, each once
}

// An exporter writes the nesting itself, because encoding/json recurses.
type exporter struct {
	Exported
	out     *bufio.Writer
	open    []container
	quoted  bytes.Buffer
	encoder *json.Encoder // writes to quoted
	err     error
}

// A container is a value whose children are being written.
type container struct {
	open, close string
	keys        keyStyle
	bindings    bool // the children are a map's
	untyped     bool // it is marked as untyped, or within a value that is
	lines       bool // each child has a line
	spread      bool // a tuple's components are written in its place
	afterName   bool // a comma precedes even the first child
}

// A keyStyle says where the keys of a JSON object come from.
type keyStyle uint8

const (
	noKeys keyStyle = iota
	labelKeys
	bindingKeys
)

func (e *exporter) failed() error { return e.err }

func (e *exporter) write(s string) { _, e.err = e.out.WriteString(s) }

func (e *exporter) enter(c *Child, _ string, parent *level) bool {
	v := &c.Value
	var outer container
	if parent != nil {
		outer = e.open[len(e.open)-1]
		e.separate(outer, c, parent.shown)
	}
	var inner container
	if parent == nil && (v.Form == SequenceForm || v.Form == MapForm) {
		inner = container{lines: true, bindings: v.Form == MapForm}
	} else {
		inner = e.start(v, outer)
		if parent == nil || outer.lines {
			inner.close += "\n"
		}
	}
	if v.Children == nil || v.Form < TupleForm {
		e.write(inner.close)
		return false
	}
	e.open = append(e.open, inner)
	return true
}

func (e *exporter) leave(*level) {
	e.write(e.open[len(e.open)-1].close)
	e.open = e.open[:len(e.open)-1]
}

// separate writes what precedes child number i.
func (e *exporter) separate(outer container, c *Child, i int) {
	if !outer.lines && (i > 0 || outer.afterName) {
		e.write(",")
	}
	switch {
	case outer.keys == labelKeys:
		e.write(e.quote(c.Label))
		e.write(":")
	case outer.keys == bindingKeys && i == 0:
		e.write(`"key":`)
	case outer.keys == bindingKeys:
		e.write(`"value":`)
	}
}

// start writes a leaf, or what precedes the children of any other value.
func (e *exporter) start(v *Value, outer container) container {
	// Memory alone tells a string or a float for what it is.
	mark := v.Untyped && !outer.untyped && v.Form != OpaqueForm && v.Form != StringForm && v.Form != FloatForm
	if mark {
		e.Untyped++
		e.write(`{"$untyped":`)
	}
	inner := e.brackets(v, outer)
	e.write(inner.open)
	inner.untyped = mark || outer.untyped
	if mark {
		inner.close += "}"
	}
	return inner
}

func (e *exporter) brackets(v *Value, outer container) container {
	switch v.Form {
	case TupleForm:
		if outer.bindings {
			return container{open: "{", close: "}", keys: bindingKeys}
		}
		if outer.spread && !v.Untyped {
			return container{}
		}
		return container{open: "[", close: "]"}
	case SequenceForm, MapForm:
		return container{open: "[", close: "]", bindings: v.Form == MapForm}
	case RecordForm:
		return container{open: "{", close: "}", keys: labelKeys}
	case ConstructorForm:
		name, polymorphic := strings.CutPrefix(v.Text, "`")
		if v.Syntax != nil && v.Syntax.Fields {
			return container{open: "[" + e.quote(name) + ",{", close: "}]", keys: labelKeys}
		}
		return container{open: "[" + e.quote(name), close: "]", afterName: true, spread: polymorphic}
	case OptionForm, BoxForm:
		if v.Children == nil {
			return container{open: "null"}
		}
		return container{}
	default:
		return container{open: e.leaf(v)}
	}
}

func (e *exporter) leaf(v *Value) string {
	switch v.Form {
	case NullForm:
		return "null"
	case BoolForm:
		return strconv.FormatBool(v.Bool())
	case IntegerForm:
		if n, fits := v.Int64(); fits {
			return strconv.FormatInt(n, 10)
		}
		return v.BigInt().String()
	case FloatForm:
		f := v.Float64()
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return `{"$float":"` + floatLiteral(f) + `"}`
		}
		text := floatLiteral(f)
		if strings.HasSuffix(text, ".") {
			text += "0"
		}
		return text
	case CharForm:
		if v.scalar > math.MaxUint8 {
			return e.quote(string(rune(v.scalar)))
		}
		return e.text([]byte{byte(v.scalar)})
	case StringForm:
		b, err := v.Bytes()
		if err != nil {
			return e.invalid(err.Error())
		}
		return e.text(b)
	default:
		return e.opaque(v)
	}
}

func (e *exporter) opaque(v *Value) string {
	switch v.Kind {
	case Cycle:
		return `{"$cycle":"` + v.Addr.String() + `"}`
	case Invalid:
		return e.invalid(v.Addr.String() + ": " + v.Reason)
	}
	const longest = 200
	return `{"$opaque":` + e.quote(Summary(*v, longest)) + "}"
}

func (e *exporter) invalid(reason string) string {
	e.Invalid++
	return `{"$invalid":` + e.quote(reason) + "}"
}

// text returns bytes as a JSON string if they are UTF-8. If not, they go in base64,
// beside a string that has U+FFFD for each byte at fault.
func (e *exporter) text(b []byte) string {
	if utf8.Valid(b) {
		return e.quote(string(b))
	}
	encoded, _ := json.Marshal(b) // any bytes can be marshalled
	return `{"$bytes":` + string(encoded) + `,"text":` + e.quote(string(b)) + "}"
}

func (e *exporter) quote(s string) string {
	e.quoted.Reset()
	_ = e.encoder.Encode(s) // any string can be encoded
	return strings.TrimSuffix(e.quoted.String(), "\n")
}
