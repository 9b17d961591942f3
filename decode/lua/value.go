package lua

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

var (
	tableSyntax    = &value.Syntax{Open: "{", Sep: ",", Close: "}", Bind: " = "}
	recordSyntax   = &value.Syntax{Open: "{", Sep: ",", Close: "}", Bind: " = ", Fields: true}
	bindingSyntax  = &value.Syntax{Open: "[", Sep: "] =", Whole: true}
	upvaluesSyntax = &value.Syntax{Open: " ", Sep: ",", Close: ">", Bind: " = ", Aside: true}
)

// Word takes a word for the address of an object, since a value's tag lies beside it.
func (vm *vm) Word(w uint64) value.Value {
	o, err := vm.object(core.Addr(w))
	if err != nil {
		return value.Bad(core.Addr(w), err.Error())
	}
	return vm.decodeObject(o)
}

func (vm *vm) decode(s slot) value.Value {
	switch {
	case s.isNil():
		return lang.Written(value.Null(""), "nil", "nil")
	case s.tag == falseTag, s.tag == trueTag:
		return lang.Written(value.Bool(s.tag == trueTag), "bool", strconv.FormatBool(s.tag == trueTag))
	case s.tag == integerTag:
		return value.Integer(int64(s.bits))
	case s.tag == floatTag:
		return float(math.Float64frombits(s.bits))
	case s.tag == lightUserdataTag:
		return value.Value{Kind: value.Foreign, Text: fmt.Sprintf("<light userdata %v>", core.Addr(s.bits))}
	case s.tag == cFunctionTag:
		name := vm.cFunctionName(s.bits)
		return value.Value{Kind: value.Closure, Name: name, Text: "<C function " + value.Safe(name) + ">"}
	case s.tag&collectable == 0:
		return value.Bad(0, fmt.Sprintf("no value has the tag %#x", uint8(s.tag)))
	}
	v := vm.Word(s.bits)
	if v.Kind != value.Invalid && tag(v.Tag) != s.tag&^collectable {
		return value.Bad(v.Addr, fmt.Sprintf("a %v is expected here, but a %v lies there", s.tag, tag(v.Tag)))
	}
	return v
}

// float writes the shortest text that Lua reads back as f.
func float(f float64) value.Value {
	v := value.Float(f)
	switch {
	case math.IsNaN(f):
		v.Text = "0/0"
	case math.IsInf(f, 0):
		v.Text = strings.TrimPrefix(strconv.FormatFloat(f, 'g', -1, 64)[:1], "+") + "math.huge"
	case strings.HasSuffix(v.Text, "."):
		v.Text += "0"
	}
	return v
}

func (vm *vm) decodeObject(o object) value.Value {
	var v value.Value
	switch o.tag {
	case shortStringTag, longStringTag:
		v = value.StringOf(o.stringLength(), func(n int) ([]byte, error) { return vm.proc.Bytes(o.addr+stringHeader, n) })
		literal := v.Literal
		v.Literal = func(limit int) (string, bool) {
			text, cut := literal(limit)
			if cut {
				text = text[:strings.LastIndex(text, "(*")] + fmt.Sprintf("--[[%d bytes]]", o.stringLength())
			}
			return text, cut
		}
	case tableTag:
		v = vm.decodeTable(o)
	case luaClosureTag, cClosureTag:
		v = vm.decodeClosure(o)
	case upvalueTag:
		v = value.Value{Kind: "upvalue", Form: value.BoxForm, Text: "<upvalue"}.With(upvaluesSyntax, value.Child{Value: vm.decode(vm.upvalue(uint64(o.addr)))})
	case threadTag:
		v = value.Value{Kind: "thread", Text: fmt.Sprintf("<thread %v%s>", o.addr, thread{vm, o}.whereStopped())}
	default:
		v = value.Value{Kind: value.Kind(o.tag.String()), Text: fmt.Sprintf("<%s %v>", vm.Describe(o.addr, 0).Name, o.addr)}
	}
	if v.Kind != value.Invalid {
		v.Addr, v.Tag, v.Size, v.HasHeader = o.addr, int(o.tag), len(o.words), true
	}
	return v
}

// mostFields is the most entries that a table can have and be written as a record.
const mostFields = 32

// decodeTable gives a table the plainest form that holds all its entries: a
// sequence, a record, or else a map.
func (vm *vm) decodeTable(o object) value.Value {
	t, ok := vm.far().table(o)
	if !ok {
		return value.Bad(o.addr, "the entries of this table cannot be read")
	}
	v := value.Value{Kind: "table"}
	n, last := 0, int64(0) // last is the largest key, while all are positive integers
	for key := range t.entries {
		n++
		if key.tag != integerTag || int64(key.bits) < 1 {
			last = math.MaxInt64
		}
		last = max(last, int64(key.bits))
	}
	if last == int64(n) {
		return vm.sequence(v, t, n)
	}
	if n <= mostFields {
		if record, ok := vm.record(v, t); ok {
			return record
		}
	}
	v.Form, v.Syntax, v.Len = value.MapForm, tableSyntax, n
	v.Children = func(from int) value.Cursor {
		i, passed := 0, 0
		return func() (value.Child, bool) {
			for ; i < t.capacity(); i++ {
				key, data := t.entry(i)
				if data.isNil() {
					continue
				}
				passed++
				if passed > from {
					i++
					return value.Child{Step: fmt.Sprintf(".[%d]", passed-1), Value: value.Binding(bindingSyntax, vm.decode(key), vm.decode(data))}, true
				}
			}
			return value.Child{}, false
		}
	}
	return v
}

// sequence is for a table whose keys are 1 to n. Those past its array lie among its nodes.
func (vm *vm) sequence(v value.Value, t table, n int) value.Value {
	inArray := min(len(t.array)/2, n)
	rest := make([]slot, n-inArray)
	for i := len(t.array) / 2; i < t.capacity(); i++ {
		if key, data := t.entry(i); !data.isNil() && int(key.bits) > inArray {
			rest[int(key.bits)-inArray-1] = data
		}
	}
	return v.As(value.SequenceForm).Indexed(tableSyntax, n, func(i int) value.Child {
		c := value.Child{Step: fmt.Sprintf(".{%d}", i+1)}
		if i < inArray {
			c.Value = vm.decode(slotAt(t.array, 2*i))
		} else {
			c.Value = vm.decode(rest[i-inArray])
		}
		return c
	})
}

// record is for a table whose keys are all names. It sorts them, since their order changes from run to run.
func (vm *vm) record(v value.Value, t table) (value.Value, bool) {
	type field struct {
		name string
		data slot
	}
	var fields []field
	for key, data := range t.entries {
		name := vm.fieldName(key)
		if name == "" {
			return v, false
		}
		fields = append(fields, field{name, data})
	}
	slices.SortFunc(fields, func(a, b field) int { return cmp.Compare(a.name, b.name) })
	return v.As(value.RecordForm).Indexed(recordSyntax, len(fields), func(i int) value.Child {
		return value.Child{Label: fields[i].name, Step: "." + fields[i].name, Value: vm.decode(fields[i].data)}
	}), true
}

// decodeClosure shows a function with its upvalues. It leaves out _ENV, which nearly all have.
func (vm *vm) decodeClosure(o object) value.Value {
	v := value.Value{Kind: value.Closure, Name: vm.functionName(o)}
	v.Text = "<function " + value.Safe(v.Name)
	if o.tag == cClosureTag {
		v.Text = "<C function " + value.Safe(v.Name)
	}
	var shown []lang.Field
	for i := range o.count() {
		if f := vm.field(o, i+1); f.Step != "._ENV" {
			shown = append(shown, f)
		}
	}
	if shown == nil {
		v.Text += ">"
		return v
	}
	return v.Indexed(upvaluesSyntax, len(shown), func(i int) value.Child {
		return value.Child{Label: strings.Trim(shown[i].Step, ".()"), Step: shown[i].Step, Value: shown[i].Value()}
	})
}

func (vm *vm) functionName(closure object) string {
	if p, ok := vm.prototypeOf(closure); ok {
		return strings.TrimSpace(vm.loaded()[uint64(closure.addr)] + " " + p.position())
	}
	return vm.cFunctionName(closure.words[closureCode])
}

// upvalue returns the value of an upvalue, which lies on a stack while its variable is in scope.
func (vm *vm) upvalue(addr uint64) slot {
	const damaged = 0x3f
	if o, ok := vm.as(upvalueTag, addr); ok {
		if words := vm.read(o.words[upvalueSlot], 2); words != nil {
			return slotAt(words, 0)
		}
	}
	return slot{tag: damaged}
}
