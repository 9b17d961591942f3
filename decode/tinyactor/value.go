package tinyactor

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// The kinds of value that OCaml does not have.
const (
	nilKind    value.Kind = "nil"
	boolKind   value.Kind = "bool"
	symbolKind value.Kind = "symbol"
	pidKind    value.Kind = "pid"
	pairKind   value.Kind = "pair"
	bytesKind  value.Kind = "bytes"
)

// Values are written as the VM's own print writes them, but with strings quoted.
var (
	pairSyntax    = &value.Syntax{Open: "(", Sep: " .", Close: ")"}
	closureSyntax = &value.Syntax{Open: " ", Close: ">", Aside: true}
	slotsSyntax   = &value.Syntax{Open: "[", Sep: ",", Close: "]"}
)

// A decoder turns words into values. A raw one shows lists pair by pair.
type decoder struct {
	*VM
	raw bool
}

// decode returns the value of a word that is held in an area, or nowhere for nil.
func (d decoder) decode(w word, from *area) value.Value {
	if !w.isPointer() {
		return d.immediate(w)
	}
	o, ar, err := d.resolve(w, from)
	if err != nil {
		return value.Bad(w.addr(), err.Error())
	}
	v := value.Value{Addr: o.addr, Tag: int(o.data[0]), Size: len(o.data) / 8, HasHeader: true}
	field := func(i int) value.Child { return value.Child{Step: o.step(i), Value: d.decode(o.field(i), ar)} }
	switch {
	case o.tag == pairTag && d.raw:
		v.Kind, v.Form = pairKind, value.TupleForm
		return v.Indexed(pairSyntax, 2, field)
	case o.tag == pairTag:
		v.Kind = pairKind
		return d.pairs().List(v, heldWord{o.word(), ar})
	case o.tag == closureTag:
		v.Kind, v.Name = value.Closure, value.Safe(d.functionName(o.function()))
		v.Text = "<fn " + v.Name
		if o.fields() > 0 {
			return v.Indexed(closureSyntax, o.fields(), field)
		}
		v.Text += ">"
	case o.tag == stringTag:
		return text(v, value.String, o.text(), "%s")
	default:
		return text(v, bytesKind, o.text(), "<bytes %s>")
	}
	return v
}

// text returns the string in an object, which is written in the given format.
func text(object value.Value, kind value.Kind, b []byte, format string) value.Value {
	v := value.StringFrom(b)
	v.Kind, v.Literal = kind, literal(b, format)
	v.Addr, v.Tag, v.Size, v.HasHeader = object.Addr, object.Tag, object.Size, true
	return v
}

func literal(text []byte, format string) func(limit int) (string, bool) {
	return func(limit int) (string, bool) {
		if limit > 0 && len(text) > limit {
			return fmt.Sprintf(format, fmt.Sprintf("%s... (%d bytes)", value.Quote(text[:limit]), len(text))), true
		}
		return fmt.Sprintf(format, value.Quote(text)), false
	}
}

func (vm *VM) immediate(w word) value.Value {
	switch w.tag() {
	case intTag:
		return value.Integer(w.int())
	case nilTag:
		return lang.Written(value.Null(""), nilKind, "nil")
	case trueTag, falseTag:
		return lang.Written(value.Bool(w.tag() == trueTag), boolKind, w.tag().String())
	case pidTag:
		return value.Value{Kind: pidKind, Text: fmt.Sprintf("<pid %d>", uint32(w))}
	case symbolTag:
		if name, ok := vm.symbols.name(vm.proc, w.int()); ok {
			return lang.Written(value.StringFrom([]byte(name)), symbolKind, value.Safe(name))
		}
		return value.Bad(0, fmt.Sprintf("the VM has no symbol %d", w.int()))
	case functionTag:
		if w.int() < 0 || w.int() >= int64(vm.functions.len) {
			return value.Bad(0, fmt.Sprintf("the VM has no function %d", w.int()))
		}
		name := value.Safe(vm.functionName(w.int()))
		return value.Value{Kind: value.Closure, Name: name, Text: "<fn " + name + ">"}
	default:
		f := math.Float64frombits(uint64(w))
		return lang.Written(value.Float(f), value.Double, floatLiteral(f))
	}
}

// floatLiteral writes the shortest text that reads back as f, and not as an integer.
func floatLiteral(f float64) string {
	format := byte('f')
	if abs := math.Abs(f); abs != 0 && (abs < 1e-4 || abs >= 1e15) {
		format = 'e'
	}
	text := strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(f, format, -1, 64), "+"))
	if !strings.ContainsAny(text, ".en") {
		text += ".0"
	}
	return text
}

// A heldWord is a word with the area that holds it.
type heldWord struct {
	word
	area *area
}

func (d decoder) pairs() lang.Pairs[heldWord] {
	return lang.Pairs[heldWord]{
		Split: func(w heldWord) (car, cdr heldWord, addr core.Addr, ok bool) {
			if w.tag() != pairTag {
				return car, cdr, 0, false
			}
			pair, ar, err := d.resolve(w.word, w.area)
			if err != nil {
				return car, cdr, 0, false
			}
			return heldWord{pair.field(0), ar}, heldWord{pair.field(1), ar}, pair.addr, true
		},
		IsNil:  func(w heldWord) bool { return w.tag() == nilTag },
		Decode: func(w heldWord) value.Value { return d.decode(w.word, w.area) },
		Step:   pathTo,
	}
}

// pathTo returns the steps past n pairs and then last, or nothing if they are too many to read.
func pathTo(n int, last string) string {
	const most = 16
	if n > most {
		return ""
	}
	return strings.Repeat(".cdr", n) + last
}
