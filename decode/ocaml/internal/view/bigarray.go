package view

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

var bigarrayElements = &value.Syntax{Open: " [|", Sep: ";", Close: "|]"}

func (d *Decoder) bigarray(c repr.Custom) (value.Value, error) {
	a, err := d.Bigarray(c)
	if err != nil {
		return value.Value{}, err
	}
	dims := make([]string, len(a.Dims))
	for i, dim := range a.Dims {
		dims[i] = strconv.FormatInt(dim, 10)
	}
	text := strings.TrimSpace("Bigarray " + a.Kind.Name + " " + strings.Join(dims, "x"))
	if a.Fortran {
		text += ", Fortran layout"
	}
	v := opaque(value.Custom, c.Block, text)
	if a.Len > 0 {
		_, first := d.MappingAt(a.Data)
		if _, last := d.MappingAt(a.Data.Add(a.Bytes() - 1)); !first || !last {
			v.Reason = fmt.Sprintf("its %d bytes at %v are not all mapped", a.Bytes(), a.Data)
			return v, nil
		}
	}
	v.Loose = true
	if d.Options.Raw || a.Len == 0 || len(a.Dims) == 0 {
		a.Dims = []int64{a.Len}
	}
	return d.slice(v, bigarrayElements, a, 0, 0), nil
}

// slice returns v with the children along one dimension, from element number first.
func (d *Decoder) slice(v value.Value, s *value.Syntax, a repr.Bigarray, dim int, first int64) value.Value {
	faster := a.Dims[dim+1:]
	if a.Fortran {
		faster = a.Dims[:dim]
	}
	stride := int64(1)
	for _, n := range faster {
		stride *= n
	}
	return v.As(value.SequenceForm).Indexed(s, int(a.Dims[dim]), func(i int) value.Child {
		at := first + int64(i)*stride
		if dim < len(a.Dims)-1 {
			return value.Child{Value: d.slice(value.Value{}, value.Array, a, dim+1, at)}
		}
		addr := a.Data.Add(at * int64(a.Kind.Size))
		b, err := d.Bytes(addr, a.Kind.Size)
		if err != nil {
			return value.Child{Value: value.Bad(addr, err.Error())}
		}
		return value.Child{Value: bigarrayElement(a.Kind.Name, b)}
	})
}

func bigarrayElement(kind string, b []byte) value.Value {
	if strings.HasPrefix(kind, "complex") {
		half := len(b) / 2
		return value.Value{Form: value.RecordForm}.With(value.Record,
			value.Child{Label: "re", Value: value.Float(float(b[:half]))},
			value.Child{Label: "im", Value: value.Float(float(b[half:]))})
	}
	unused := 64 - 8*len(b)
	signed := int64(unsigned(b)) << unused >> unused
	switch kind {
	case "float16", "float32", "float64":
		return value.Float(float(b))
	case "int8_unsigned", "int16_unsigned":
		return value.Integer(int64(unsigned(b)))
	case "int32":
		return suffixed(signed, "l")
	case "int64":
		return suffixed(signed, "L")
	case "nativeint":
		return suffixed(signed, "n")
	case "char":
		return value.Char(b[0])
	}
	return value.Integer(signed)
}

func unsigned(b []byte) uint64 {
	var word [8]byte
	copy(word[:], b)
	return binary.LittleEndian.Uint64(word[:])
}

// float decodes an IEEE 754 number of 2, 4 or 8 bytes.
func float(b []byte) float64 {
	bits := unsigned(b)
	switch len(b) {
	case 8:
		return math.Float64frombits(bits)
	case 4:
		return float64(math.Float32frombits(uint32(bits)))
	}
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&0x1f), float64(bits&0x3ff)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return sign * math.Inf(1)
	}
	return math.NaN()
}
