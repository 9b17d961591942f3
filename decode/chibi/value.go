package chibi

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Values are written as write does. Where that gives only an address, a record shows its fields.
var (
	vectorSyntax = &value.Syntax{Open: "#(", Close: ")"}
	bytesSyntax  = &value.Syntax{Open: "#u8(", Close: ")"}
	recordSyntax = &value.Syntax{Open: " ", Close: ">", Bind: ": ", Fields: true}
)

func (vm *vm) Word(w uint64) value.Value { return vm.decode(word(w)) }

func (vm *vm) decode(w word) value.Value {
	if !w.isPointer() {
		return vm.immediate(w)
	}
	o, err := vm.object(core.Addr(w))
	if err != nil {
		return value.Bad(core.Addr(w), err.Error())
	}
	v := vm.decodeObject(o)
	v.Addr, v.Tag, v.Size, v.HasHeader = o.addr, o.tag, len(o.words), true
	return v
}

func (vm *vm) immediate(w word) value.Value {
	const charTag, cursorTag = 0x1e, 2
	switch {
	case w.isFixnum():
		return value.Integer(int64(w.fixnum()))
	case w == falseWord:
		return lang.Written(value.Bool(false), "bool", "#f")
	case w == trueWord:
		return lang.Written(value.Bool(true), "bool", "#t")
	case w == nullWord:
		return value.Value{Kind: "nil", Form: value.SequenceForm, Text: "()"}
	case w == eofWord:
		return value.Value{Kind: "eof", Text: "#<eof>"}
	case w&0xff == falseWord:
		return lang.Written(value.Null(""), "undef", "#<undef>")
	case w&0xff == charTag:
		c := rune(w >> 8)
		return lang.Written(value.StringFrom([]byte(string(c))), "char", writeChar(c))
	case w&7 == cursorTag:
		return value.Value{Kind: "cursor", Text: fmt.Sprintf("#<string cursor %d>", int64(w)>>3)}
	}
	if name, ok := vm.symbol(w); ok {
		return lang.Written(value.StringFrom([]byte(name)), "symbol", writeSymbol(name))
	}
	return value.Bad(0, fmt.Sprintf("no value is the word %#x", uint64(w)))
}

func (vm *vm) decodeObject(o object) value.Value {
	switch o.tag {
	case pairTag:
		return vm.pairs().List(word(o.addr))
	case vectorTag:
		return value.Value{Kind: "vector", Form: value.SequenceForm}.Indexed(vectorSyntax, o.fields, func(i int) value.Child {
			return value.Child{Step: fmt.Sprintf(".(%d)", i), Value: vm.decode(o.field(o.first + i))}
		})
	case stringTag:
		return lang.String(vm.text(o), quote)
	case symbolTag:
		return lang.Written(value.StringFrom(vm.text(o)), "symbol", writeSymbol(string(vm.text(o))))
	case bytesTag:
		data := vm.text(o)
		return value.Value{Kind: "bytes", Form: value.SequenceForm}.Indexed(bytesSyntax, len(data), func(i int) value.Child {
			return value.Child{Value: lang.Written(value.Integer(int64(data[i])), value.Int, strings.Replace(fmt.Sprintf("#x%02X", data[i]), "#x00", "0", 1))}
		})
	case flonumTag, bignumTag, ratioTag, complexTag:
		return vm.number(word(o.addr), complexTag)
	case procedureTag:
		arity := fmt.Sprint(int32(o.field(procedureArity) >> 32))
		const variadic = 2 // the flags are a fixnum
		if o.field(procedureArity)&variadic != 0 {
			arity += "+"
		}
		name := vm.procedureName(o)
		return value.Value{Kind: value.Closure, Name: name, Text: fmt.Sprintf("#<procedure %s %s>", name, arity)}
	case opcodeTag:
		name := vm.nameOf(o.field(1))
		written := name
		if _, isString := vm.as(stringTag, o.field(1)); isString {
			written = `"` + name + `"`
		}
		return value.Value{Kind: value.Closure, Name: name, Text: "#<opcode " + written + ">"}
	case typeTag:
		return value.Value{Kind: "type", Text: "#<type " + vm.nameOf(o.field(typeName)) + ">"}
	}
	name := vm.typeName(o)
	if o.tag < coreTypes && o.tag != exceptionTag || o.fields == 0 {
		return value.Value{Kind: value.Abstract, Name: name, Text: fmt.Sprintf("#<%s %v>", name, o.addr)}
	}
	names := vm.fieldNames(o)
	return value.Value{Kind: "record", Form: value.RecordForm, Name: name, Text: "#<" + name}.Indexed(recordSyntax, o.fields, func(i int) value.Child {
		return value.Child{Label: label(names, i), Step: step(names, i), Value: vm.decode(o.field(o.first + i))}
	})
}

func (vm *vm) pairs() lang.Pairs[word] {
	return lang.Pairs[word]{
		Split: func(w word) (car, cdr word, addr core.Addr, ok bool) {
			pair, ok := vm.as(pairTag, w)
			return pair.field(pairCar), pair.field(pairCdr), pair.addr, ok
		},
		IsNil:  func(w word) bool { return w == nullWord },
		Decode: vm.decode,
	}
}

// number decodes a number whose tag is at most widest. The parts of a number have lower tags than it has.
func (vm *vm) number(w word, widest int) value.Value {
	const width = 1 << 16
	if w.isFixnum() {
		return value.Integer(int64(w.fixnum()))
	}
	o, _ := vm.object(core.Addr(w)) // no number has the tag 0
	part := func(i int) string { return value.Summary(vm.number(o.field(i), o.tag-1), width) }
	switch {
	case o.tag < flonumTag || o.tag > widest:
		return value.Bad(core.Addr(w), "a number is expected here")
	case o.tag == flonumTag:
		f := math.Float64frombits(uint64(o.field(1)))
		return lang.Written(value.Float(f), value.Double, writeFloat(f))
	case o.tag == bignumTag:
		const sign, length, digits = 1, 2, 3
		n := new(big.Int)
		for _, digit := range slices.Backward(o.words[digits:min(digits+int(o.field(length)), len(o.words), digits+width)]) {
			n.Or(n.Lsh(n, 64), new(big.Int).SetUint64(digit))
		}
		if int8(o.field(sign)) < 0 {
			n.Neg(n)
		}
		return value.BigInteger(n)
	case o.tag == ratioTag:
		return value.Value{Kind: "ratio", Text: part(1) + "/" + part(2)}
	}
	imaginary := part(2)
	if !strings.ContainsAny(imaginary[:1], "+-") {
		imaginary = "+" + imaginary
	}
	if imaginary[1:] == "1" {
		imaginary = imaginary[:1]
	}
	return value.Value{Kind: "complex", Text: part(1) + imaginary + "i"}
}

// writeFloat takes the fewest digits, from 15 on, that read back as f.
func writeFloat(f float64) string {
	switch {
	case math.IsNaN(f):
		return "+nan.0"
	case math.IsInf(f, 0):
		return strconv.FormatFloat(f, 'g', -1, 64)[:1] + "inf.0"
	}
	var text string
	for digits := 17; digits >= 15; digits-- {
		shorter := strconv.FormatFloat(f, 'g', digits, 64)
		if back, _ := strconv.ParseFloat(shorter, 64); back == f {
			text = shorter
		}
	}
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text
}

var charNames = map[rune]string{'\n': "newline", '\r': "return", ' ': "space", '\t': "tab", '\a': "alarm", '\b': "backspace", 127: "delete", 27: "escape", 0: "null"}

func writeChar(c rune) string {
	switch {
	case charNames[c] != "":
		return `#\` + charNames[c]
	case unicode.IsGraphic(c):
		return `#\` + string(c)
	}
	return fmt.Sprintf(`#\x%x`, c)
}

// quote writes a string. It escapes more than write does: all that a terminal would act on.
func quote(text []byte) string {
	out := []byte{'"'}
	for len(text) > 0 {
		c, n := utf8.DecodeRune(text)
		if c == utf8.RuneError && n == 1 {
			c = rune(text[0]) | 0xdc00 // which is no character either
		}
		switch i := strings.IndexRune("\\\"\a\b\n\r\t", c); {
		case i >= 0:
			out = append(out, '\\', `\"abnrt`[i])
		case !unicode.IsGraphic(c):
			out = fmt.Appendf(out, `\x%x;`, c)
		default:
			out = append(out, text[:n]...)
		}
		text = text[n:]
	}
	return string(append(out, '"'))
}

// nameOf returns the text of a name, which is a string or a symbol, or else #f.
func (vm *vm) nameOf(w word) string {
	if o, ok := vm.as(stringTag, w); ok {
		return value.Safe(string(vm.text(o)))
	}
	if name, ok := vm.symbol(w); ok {
		return value.Safe(name)
	}
	return "#f"
}

func (vm *vm) procedureName(procedure object) string {
	bytecode, _ := vm.as(bytecodeTag, procedure.field(procedureCode)) // a damaged one has no name
	return vm.nameOf(bytecode.field(bytecodeName))
}

func (vm *vm) typeName(o object) string {
	t, _ := vm.as(typeTag, word(o.heap.types[o.tag].addr)) // a damaged one has no name
	return vm.nameOf(t.field(typeName))
}
