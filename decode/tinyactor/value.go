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

// Values are written as the VM's own print writes them, but with strings quoted.
var (
	pairSyntax  = &value.Syntax{Open: "(", Sep: " .", Close: ")"}
	slotsSyntax = &value.Syntax{Open: "[", Sep: ",", Close: "]"}
)

// A heldWord is a word and the area whose owner holds it, or nil if that is not known.
type heldWord struct {
	word
	area *area
}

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
	v := d.decodeObject(o, ar)
	v.Addr, v.Tag, v.Size, v.HasHeader = o.addr, int(o.data[0]), len(o.data)/8, true
	return v
}

func (d decoder) decodeObject(o object, ar *area) value.Value {
	field := func(i int) value.Child { return value.Child{Step: o.step(i), Value: d.decode(o.field(i), ar)} }
	switch {
	case o.tag == pairTag && d.raw:
		return value.Value{Kind: "pair", Form: value.TupleForm}.Indexed(pairSyntax, 2, field)
	case o.tag == pairTag:
		return d.pairs().List(heldWord{o.word(), ar})
	case o.tag == closureTag:
		return lang.Closure("fn", value.Safe(d.functionName(o.function())), o.fields(), field)
	case o.tag == stringTag:
		return lang.String(o.text(), value.Quote)
	}
	v := lang.String(o.text(), value.Quote)
	literal := v.Literal
	v.Kind, v.Literal = "bytes", func(limit int) (string, bool) {
		text, cut := literal(limit)
		return "<bytes " + text + ">", cut
	}
	return v
}

func (vm *VM) immediate(w word) value.Value {
	switch w.tag() {
	case intTag:
		return value.Integer(w.int())
	case nilTag:
		return lang.Written(value.Null(""), "nil", "nil")
	case trueTag, falseTag:
		return lang.Written(value.Bool(w.tag() == trueTag), "bool", w.tag().String())
	case pidTag:
		return value.Value{Kind: "pid", Text: fmt.Sprintf("<pid %d>", uint32(w))}
	case symbolTag:
		if name, ok := vm.symbols.name(vm.proc, w.int()); ok {
			return lang.Written(value.StringFrom([]byte(name)), "symbol", value.Safe(name))
		}
		return value.Bad(0, fmt.Sprintf("the VM has no symbol %d", w.int()))
	case functionTag:
		if w.int() < 0 || w.int() >= int64(vm.functions.len) {
			return value.Bad(0, fmt.Sprintf("the VM has no function %d", w.int()))
		}
		return lang.Closure("fn", value.Safe(vm.functionName(w.int())), 0, nil)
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
