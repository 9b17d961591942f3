package cstruct

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// Read returns the value of type t at addr in a process, with fields by name.
//
// If t is a pointer it is followed. Pointers within are shown as addresses,
// with the text or the symbol that they point to. If ocaml is not nil, it
// decodes the members whose type is named value.
func (t *Type) Read(p *core.Process, addr core.Addr, ocaml func(word uint64) value.Value) value.Value {
	r := &reader{read: p.Bytes, process: p, ocaml: ocaml}
	if t.Kind == Pointer {
		if target, err := t.target(); err == nil && target.format != character {
			word, err := p.Word(addr)
			if err != nil || word == 0 {
				return r.value(whole(t), addr)
			}
			t, addr = target, core.Addr(word)
		}
	}
	if _, err := p.Bytes(addr, int(min(t.Size, 1))); err != nil {
		return value.Bad(addr, err.Error())
	}
	return r.value(whole(t), addr)
}

// A reader turns bytes into values. Aggregates have no address, because a
// struct shares its own with its first member, and would look like a cycle.
type reader struct {
	read    func(core.Addr, int) ([]byte, error)
	order   binary.ByteOrder // nil is little-endian
	process *core.Process    // nil for a file, whose pointers lead nowhere
	ocaml   func(word uint64) value.Value
}

// whole returns t as a field at offset 0.
func whole(t *Type) Field { return Field{Member: Member{Type: t}, Align: t.Align} }

// value decodes field f of the struct at base.
func (r *reader) value(f Field, base core.Addr) value.Value {
	t, addr := f.Type, base.Add(f.Offset)
	switch {
	case t.isRecord():
		return r.record(t, addr)
	case t.flexible():
		return value.Value{Kind: value.Abstract, Text: fmt.Sprintf("<flexible array at %v>", addr)}
	case t.Kind == Array && t.Elem.format == character:
		return r.text(addr, t.Len, true)
	case t.Kind == Array:
		return r.array(t, addr, t.Len)
	case t.Kind == Opaque:
		return value.Value{Kind: value.Abstract, Text: "<" + value.Safe(t.Name) + ">"}
	}
	c, err := r.cell(f, base)
	if err != nil {
		return value.Bad(addr, err.Error())
	}
	return r.scalar(t, c)
}

func (r *reader) cell(f Field, base core.Addr) (cell, error) {
	b, err := r.read(base.Add(f.Offset), int(f.span()))
	return cellOf(f, b, r.order), err
}

// visible returns the fields of t as C names them: those of anonymous members
// in their place, and no unnamed bit-fields.
func (t *Type) visible() []Field {
	var fields []Field
	for _, f := range t.Fields {
		if f.Name != "" {
			fields = append(fields, f)
			continue
		}
		for _, inner := range f.Type.visible() {
			fields = append(fields, inner.within(f))
		}
	}
	return fields
}

func (r *reader) record(t *Type, addr core.Addr) value.Value {
	fields := t.visible()
	return value.Value{Kind: value.Block, Name: value.Safe(t.Name)}.Indexed(value.Record, len(fields), func(i int) value.Child {
		f := fields[i]
		child := value.Child{Label: value.Safe(f.Name)}
		if counter, err := t.field(f.count); err != nil {
			child.Value = r.value(f, addr)
		} else if n, err := r.length(counter, addr, f.Type); err != nil {
			child.Value = value.Bad(addr.Add(f.Offset), err.Error())
		} else {
			child.Value = r.counted(f.Type, addr.Add(f.Offset), n)
		}
		return child
	})
}

// length reads the number of elements of a flexible array from the member that counts them.
func (r *reader) length(counter Field, base core.Addr, array *Type) (int64, error) {
	if counter.Type == nil || !counter.Type.isInteger() {
		return 0, fmt.Errorf("no integer before %s gives its length", array.Name)
	}
	c, err := r.cell(counter, base)
	if err != nil {
		return 0, err
	}
	n := c.integer(counter.Type.Kind == Int)
	if n.Sign() < 0 || !n.IsInt64() || n.Int64() > array.ABI.maxSize()/max(array.Stride, 1) {
		return 0, fmt.Errorf("%s is %v, which is no length", counter.Name, n)
	}
	return n.Int64(), nil
}

// counted decodes n elements of a flexible array. Bytes make a string, NULs and all.
func (r *reader) counted(t *Type, addr core.Addr, n int64) value.Value {
	if t.Stride == 1 && (t.Elem.Kind == Int || t.Elem.Kind == Uint) {
		return r.text(addr, n, false)
	}
	return r.array(t, addr, n)
}

func (r *reader) array(t *Type, addr core.Addr, n int64) value.Value {
	if t.Stride == 0 {
		n = 0 // nothing bounds a walk over empty elements
	} else if n > 0 {
		if _, err := r.read(addr.Add((n-1)*t.Stride), 1); err != nil {
			return value.Bad(addr, err.Error())
		}
	}
	return value.Value{Kind: value.Block}.Indexed(value.Array, int(n), func(i int) value.Child {
		return value.Child{Value: r.value(whole(t.Elem), addr.Add(int64(i)*t.Stride))}
	})
}

// text decodes n bytes as a string. In a buffer, what follows the end of a C
// string is left over, but binary data shows in full.
func (r *reader) text(addr core.Addr, n int64, buffer bool) value.Value {
	b, err := r.read(addr, int(n))
	if err != nil {
		return value.Bad(addr, err.Error())
	}
	if buffer {
		b = bytes.TrimRight(b, "\x00")
		if s, _, _ := bytes.Cut(b, []byte{0}); len(s) > 0 && value.Safe(string(bytes.TrimSpace(s))) == string(bytes.TrimSpace(s)) {
			b = s
		}
	}
	return value.Value{Kind: value.String, Literal: value.StringFrom(b).Literal}
}

func (r *reader) scalar(t *Type, c cell) value.Value {
	n := c.integer(t.Kind == Int)
	v := value.Value{Kind: value.Int, Text: n.String(), Loose: n.Sign() < 0}
	switch {
	case r.ocaml != nil && c.width == 64 && t.ocaml:
		return r.ocaml(c.integer(false).Uint64())
	case t.Kind == Float:
		return value.Float(shortest(t.floatFormat(), t.floatFormat().decode(n)))
	case t.Kind == Pointer:
		return r.pointer(t, core.Addr(n.Uint64()))
	case t.Kind == Bool && n.BitLen() <= 1:
		v.Text = strconv.FormatBool(n.Sign() != 0)
	case t.Kind == Bool:
		v.Reason = "a bool is 0 or 1"
	case t.format == character && n.Int64() >= ' ' && n.Int64() <= '~':
		v.Text = strconv.QuoteRune(rune(n.Int64()))
	}
	for _, e := range t.enumerators {
		if n.IsInt64() && e.value == n.Int64() {
			return value.Value{Kind: value.Int, Text: value.Safe(e.name)}
		}
	}
	return v
}

// shortest drops the digits that widening a narrow float added: 0.1, not 0.10000000149.
func shortest(f floatFormat, x float64) float64 {
	if f.fraction >= 52 || math.IsNaN(x) || math.IsInf(x, 0) {
		return x
	}
	short, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', -1, 32), 64) // it reads what it wrote
	return short
}

// maxCString is how far the text behind a char pointer may run.
const maxCString = 4096

func (r *reader) pointer(t *Type, addr core.Addr) value.Value {
	v := value.Value{Kind: value.Foreign, Text: addr.String()}
	if addr == 0 {
		v.Text = "NULL"
	}
	if addr == 0 || r.process == nil {
		return v
	}
	if target, err := t.target(); err == nil && target.format == character {
		if s, err := r.process.CString(addr, maxCString); err == nil {
			v.Literal = func(limit int) (string, bool) {
				text, cut := value.StringFrom([]byte(s)).Literal(limit)
				return addr.String() + " " + text, cut
			}
		}
	} else if s, ok := r.process.SymbolAt(addr); ok && s.Addr == addr {
		v.Text += " <" + value.Safe(core.Demangle(s.Name)) + ">"
	}
	return v
}
