package cstruct

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
)

// A cell is the bytes that hold one scalar. They are taken a byte at a time,
// so their alignment does not matter.
type cell struct {
	bytes       []byte
	skip, width int64 // in bits: what precedes the scalar in its first byte, and its own
	bigEndian   bool
}

// span returns how many bytes hold f.
func (f Field) span() int64 { return (f.BitOffset%8 + f.width() + 7) / 8 }

// cellOf returns the cell of f, given the bytes that hold it.
func cellOf(f Field, bytes []byte, order binary.ByteOrder) cell {
	return cell{bytes, f.BitOffset % 8, f.width(), order != nil && order.Uint16([]byte{0, 1}) == 1}
}

// unit returns all of the cell's bytes as a number, and where the scalar's
// lowest bit lies in it. A big-endian ABI fills bytes from their highest bit.
func (c cell) unit() (n *big.Int, shift uint) {
	bytes := slices.Clone(c.bytes)
	if c.bigEndian {
		return new(big.Int).SetBytes(bytes), uint(8*int64(len(bytes)) - c.skip - c.width)
	}
	slices.Reverse(bytes)
	return new(big.Int).SetBytes(bytes), uint(c.skip)
}

func powerOfTwo(n int64) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(n)) }

// integer returns the cell's value.
func (c cell) integer(signed bool) *big.Int {
	n, shift := c.unit()
	n.Mod(n.Rsh(n, shift), powerOfTwo(c.width))
	if signed && c.width > 0 && n.Bit(int(c.width-1)) == 1 {
		n.Sub(n, powerOfTwo(c.width))
	}
	return n
}

// store puts the low bits of n in the cell, and leaves its neighbours alone.
func (c cell) store(n *big.Int) {
	change := new(big.Int).Mod(n, powerOfTwo(c.width))
	change.Xor(change, c.integer(false))
	unit, shift := c.unit()
	unit.Xor(unit, change.Lsh(change, shift)).FillBytes(c.bytes)
	if !c.bigEndian {
		slices.Reverse(c.bytes)
	}
}

// A floatFormat gives the widths of a float's fields, in bits.
type floatFormat struct {
	exponent, fraction int64
	explicit           bool // the fraction includes the leading 1
}

func (t *Type) floatFormat() floatFormat {
	switch {
	case t.format == x87 || t.Size == 12:
		return floatFormat{15, 64, true}
	case t.format == bfloat:
		return floatFormat{8, 7, false}
	}
	exponent := map[int64]int64{2: 5, 4: 8, 8: 11, 16: 15}[t.Size]
	return floatFormat{exponent, 8*t.Size - 1 - exponent, false}
}

// point returns the number of fraction bits after the binary point, and the exponent's bias.
func (f floatFormat) point() (bits, bias int64) {
	bits = f.fraction
	if f.explicit {
		bits--
	}
	return bits, 1<<(f.exponent-1) - 1
}

// decode returns the float64 nearest to a float's bits.
func (f floatFormat) decode(bits *big.Int) float64 {
	point, bias := f.point()
	exponent := new(big.Int).Rsh(bits, uint(f.fraction)).Int64() & (1<<f.exponent - 1)
	mantissa := new(big.Int).Mod(bits, powerOfTwo(point))
	sign := float64(1 - 2*int(bits.Bit(int(f.exponent+f.fraction))))
	switch {
	case exponent == 2*bias+1 && mantissa.Sign() != 0:
		return math.NaN()
	case exponent == 2*bias+1:
		return math.Inf(int(sign))
	case exponent > 0:
		mantissa.SetBit(mantissa, int(point), 1)
	}
	x := new(big.Float).SetInt(mantissa)
	nearest, _ := x.SetMantExp(x, int(max(exponent, 1)-bias-point)).Float64()
	return math.Copysign(nearest, sign)
}

// encode returns the bits of the float nearest to x, ties going to even.
func (f floatFormat) encode(x float64) *big.Int {
	point, bias := f.point()
	bits := new(big.Int).Lsh(big.NewInt(2*bias+1), uint(point)) // infinity
	switch {
	case math.IsNaN(x):
		bits.SetBit(bits, int(point-1), 1)
	case x == 0:
		bits.SetInt64(0)
	case !math.IsInf(x, 0):
		// The leading 1 adds one to the exponent, as does a carry out of the fraction.
		exponent := max(int64(math.Ilogb(x)), 1-bias)
		finite, _ := big.NewFloat(math.RoundToEven(math.Ldexp(math.Abs(x), int(point-exponent)))).Int(nil)
		finite.Add(finite, new(big.Int).Lsh(big.NewInt(exponent+bias-1), uint(point)))
		if finite.Cmp(bits) < 0 {
			bits = finite
		}
	}
	if f.explicit && x != 0 {
		exponent, fraction := new(big.Int).DivMod(bits, powerOfTwo(point), new(big.Int))
		bits.Or(exponent.Lsh(exponent, uint(f.fraction)), fraction.SetBit(fraction, int(point), 1))
	}
	if math.Signbit(x) {
		bits.SetBit(bits, int(f.exponent+f.fraction), 1)
	}
	return bits
}
