package cora

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// Values are written as cora's printer does. Where that gives only a word, such
// as "vector", they show their contents.
var vectorSyntax = &value.Syntax{Open: "#(", Close: ")"}

// Word takes the bare address of an object too, which as a value would be a minute float.
func (p *process) Word(w uint64) value.Value {
	if p.arenaAt(core.Addr(w)) != nil {
		w |= quietNaN | otherTag<<payloadBits
	}
	return p.decode(word(w))
}

func (p *process) decode(w word) value.Value {
	if w.pointer() == 0 {
		return p.immediate(w)
	}
	o, err := p.object(w.addr())
	if err != nil {
		return value.Bad(w.addr(), err.Error())
	}
	v := value.Value{Kind: value.Kind(o.kind.String()), Text: fmt.Sprintf("<%v %v>", o.kind, o.addr)}
	fields, _ := o.fields()
	field := func(i int) value.Child { return value.Child{Step: o.step(i), Value: p.decode(word(fields[i]))} }
	switch o.kind {
	case consKind:
		v = p.pairs().List(w)
	case bytesKind:
		v = lang.String(p.text(o), value.Quote)
	case gensymKind:
		v.Text = fmt.Sprint("x", int64(quietNaN|otherTag<<payloadBits|o.addr))
	case vectorKind:
		v = value.Value{Kind: v.Kind, Form: value.SequenceForm}.Indexed(vectorSyntax, len(fields), field)
	case nativeKind:
		v = lang.Closure("native", p.codeName(o.code()), len(fields), field)
	}
	v.Addr, v.Tag, v.Size, v.HasHeader = o.addr, int(o.kind), len(o.words), true
	return v
}

func (p *process) immediate(w word) value.Value {
	switch f := math.Float64frombits(uint64(w)); {
	case w.tag() == floatTag && f == math.Trunc(f) && math.Abs(f) < math.MaxInt64:
		return value.Integer(int64(f))
	case w.tag() == floatTag:
		return lang.Written(value.Float(f), value.Double, strconv.FormatFloat(f, 'g', -1, 64))
	case w == empty:
		return value.Value{Kind: "nil", Form: value.SequenceForm, Text: "()"}
	case w == trueWord, w == falseWord:
		return lang.Written(value.Bool(w == trueWord), "bool", strconv.FormatBool(w == trueWord))
	case w == undefined:
		return lang.Written(value.Null(""), "undef", "<undefined>")
	case w.tag() == foreignTag:
		return value.Value{Kind: value.Foreign, Text: "<cobj " + w.addr().String() + ">"}
	}
	if name, ok := symbolName(p.proc, w); ok {
		return lang.Written(value.StringFrom([]byte(name)), "symbol", value.Safe(name))
	}
	return value.Bad(0, fmt.Sprintf("no value is the word %#x", uint64(w)))
}

func (p *process) pairs() lang.Pairs[word] {
	return lang.Pairs[word]{
		Split: func(w word) (car, cdr word, addr core.Addr, ok bool) {
			o, err := p.object(w.pointer())
			if err != nil || o.kind != consKind {
				return 0, 0, 0, false
			}
			return word(o.words[1]), word(o.words[2]), o.addr, true
		},
		IsNil:  func(w word) bool { return w == empty },
		Decode: p.decode,
	}
}

func (o object) step(i int) string {
	if o.kind == consKind {
		return [...]string{".car", ".cdr"}[i]
	}
	return fmt.Sprintf(".(%d)", i)
}

func (p *process) Step(from core.Addr, _ heap.Type, i int) (string, heap.Type) {
	o, _ := p.object(from) // it has been scanned
	return o.step(i), 0
}

// roles names the words between an object's header and its fields.
var roles = map[kind][]string{
	vectorKind: {"next remembered", "is remembered", "length, room"},
	nativeKind: {"arity, slots", "C function", "captured"},
}

func (p *process) Object(addr core.Addr) (lang.Object, error) {
	o, err := p.object(addr)
	if err != nil {
		return lang.Object{}, err
	}
	fields, first := p.values(o)
	header := o.words[0]
	return lang.Object{
		Summary: fmt.Sprintf("a %v of %d bytes", o.kind, uint32(header)),
		Region:  fmt.Sprintf("a slot of %d bytes", o.size),
		Header: []value.BitField{
			{Name: "generation", High: 47, Low: 46, Meaning: fmt.Sprint(header >> 46 & 3)},
			{Name: "version", High: 45, Low: 40, Meaning: fmt.Sprint(header >> 40 & 63)},
			{Name: "type", High: 39, Low: 32, Meaning: fmt.Sprintf("%d (%v)", uint8(o.kind), o.kind)},
			{Name: "size", High: 31, Meaning: fmt.Sprint(uint32(header))},
		},
		Words: len(o.words), Roles: append([]string{"header"}, roles[o.kind]...), Fields: len(fields),
		Field: func(i int) lang.Field {
			f := lang.Field{Step: o.step(i), Value: func() value.Value { return p.decode(word(fields[i])) }}
			if o.kind != continuationKind {
				f.Slot = addr.Add(8 * int64(first+i))
			}
			return f
		},
	}, nil
}

// values is [object.fields], with the objects that a continuation's frames hold.
func (p *process) values(o object) (fields []uint64, first int) {
	fields, first = o.fields()
	for _, f := range o.frames() {
		for _, w := range f.slots(p.proc) {
			if p.isAllocated(word(w).pointer()) {
				fields = append(fields, w)
			}
		}
	}
	return fields, first
}

// Names takes a global for a library's if it belongs to one of cora's own packages, or is a primitive.
func (p *process) Names() (names []lang.Name) {
	for _, vm := range p.vms {
		for _, g := range vm.globals() {
			names = append(names, lang.Name{Text: g.name, Library: p.fromLibrary(vm, g), Value: func() value.Value { return p.decode(g.value) }})
		}
	}
	return names
}

func (p *process) fromLibrary(vm *vm, g global) bool {
	name := strings.TrimPrefix(g.name, vm.prefix)
	if strings.HasPrefix(name, "cora/") || strings.HasPrefix(name, "0x") {
		return true
	}
	o, err := p.object(g.value.pointer())
	if err != nil || o.kind != nativeKind {
		return false
	}
	fields, _ := o.fields()
	m := p.proc.ModuleAt(o.code())
	inRuntime := m == p.proc.ModuleAt(core.Addr(vm.words[vmHashFunction])) && m != p.proc.Executable()
	return len(fields) == 0 && (inRuntime || m != nil && strings.HasSuffix(m.Path, "/init.so"))
}

// nameCode names each C function after the shortest global that holds it. A closure
// that has captured values may share its code with any number of others, so it gives no name.
func (p *process) nameCode() map[core.Addr]string {
	names := map[core.Addr]string{}
	for _, vm := range p.vms {
		for _, g := range vm.globals() {
			o, err := p.object(g.value.pointer())
			if err != nil || o.kind != nativeKind || uint32(o.words[3]) != 0 {
				continue
			}
			code, name := o.code(), strings.TrimPrefix(g.name, vm.prefix)
			if old, named := names[code]; !named || len(name) < len(old) {
				names[code] = name
			}
		}
	}
	return names
}

func (p *process) codeName(code core.Addr) string {
	if name, ok := p.codeNames()[code]; ok {
		return name
	}
	return value.Safe(lang.CName(p.proc, code))
}
