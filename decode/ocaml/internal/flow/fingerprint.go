package flow

import (
	"math"
	"math/bits"
)

// A Fingerprint is what a value comes to on a fixed set of random inputs, in a
// random memory. Two computations that have the same one are the same function of
// their inputs, however the compiler has rearranged the arithmetic. A value that
// is a single bit still has 32 bits of fingerprint.
type Fingerprint [32]uint64

// Constant returns the fingerprint of n.
func Constant(n uint64) *Fingerprint {
	return sampled(func(int) uint64 { return n })
}

// IsConstant reports whether every sample is the same.
func (f *Fingerprint) IsConstant() bool { return *f == *Constant(f[0]) }

// Apply returns the fingerprint of an arithmetic operation. It is nil if a or b is.
func Apply(op Op, a, b *Fingerprint) *Fingerprint {
	if a == nil || b == nil {
		return nil
	}
	// Random words are hardly ever equal, so a comparison gives a random bit instead.
	switch op {
	case Less:
		return sampled(func(i int) uint64 { return mix(mix(a[i])+b[i]) & 1 })
	case Equal:
		return sampled(func(i int) uint64 { return mix(mix(a[i])^mix(b[i])) & 1 })
	default:
		return sampled(func(i int) uint64 { return Compute(op, a[i], b[i]) })
	}
}

// Loaded returns the fingerprint of size bytes at an address, whenever they are read.
// A whole word is odd, so that it can stand for an OCaml integer.
func Loaded(address *Fingerprint, size int64) *Fingerprint {
	if address == nil {
		return nil
	}
	return sampled(func(i int) uint64 {
		word := mix(address[i] + uint64(i)<<32)
		if size < wordSize {
			return word >> (64 - 8*size)
		}
		return word | 1
	})
}

// LoadedFloat is Loaded for a float. It lies between 1 and 2, so that a sum loses no operand.
func LoadedFloat(address *Fingerprint) *Fingerprint {
	words := Loaded(address, wordSize)
	if words == nil {
		return nil
	}
	return sampled(func(i int) uint64 { return math.Float64bits(1) | words[i]>>12 })
}

// A Sampler gives values their fingerprints. Two loads from one address may read
// different words, so each is a random input, unless the address is immutable.
type Sampler struct {
	// Immutable holds the addresses whose contents never change.
	Immutable map[Fingerprint]bool

	known map[*Value]*Fingerprint
}

// Of returns the fingerprint of v.
func (s *Sampler) Of(v *Value) *Fingerprint {
	if s.known == nil {
		s.known = map[*Value]*Fingerprint{}
	}
	if s.known[v] == nil {
		s.known[v] = s.sample(v)
	}
	return s.known[v]
}

func (s *Sampler) sample(v *Value) *Fingerprint {
	input := sampled(func(i int) uint64 { return mix(uint64(v.id)<<8 + uint64(i)) })
	switch {
	case v.Op == Const:
		return Constant(uint64(v.N))
	case v.Op.IsArithmetic():
		return Apply(v.Op, s.Of(v.Args[0]), s.Of(v.Args[1]))
	case v.Op == Load || v.Op == LoadFloat:
		if address := s.Of(v.Args[0]); s.Immutable[*address] {
			input = address
		}
		if v.Op == Load {
			return Loaded(input, v.N)
		}
		return LoadedFloat(input)
	case v.IsFloat():
		return LoadedFloat(input)
	}
	return Loaded(input, wordSize)
}

// floating is the N of a Phi, a Result or an Opaque value that is an unboxed float.
const floating = 1

// IsFloat reports whether a value that is not computed from others is an unboxed float.
func (v *Value) IsFloat() bool {
	return v.N == floating && (v.Op == Phi || v.Op == Result || v.Op == Opaque)
}

func sampled(sample func(i int) uint64) *Fingerprint {
	var f Fingerprint
	for i := range f {
		f[i] = sample(i)
	}
	return &f
}

// mix is the output function of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Compute applies an arithmetic operation as the processor does. Division by zero gives zero.
func Compute(op Op, a, b uint64) uint64 {
	x, y := math.Float64frombits(a), math.Float64frombits(b)
	switch op {
	case Add:
		return a + b
	case Sub:
		return a - b
	case Mul:
		return a * b
	case MulHigh:
		high, _ := bits.Mul64(a, b)
		return high - a&uint64(int64(b)>>63) - b&uint64(int64(a)>>63)
	case Div, Rem:
		return divide(op, int64(a), int64(b))
	case And:
		return a & b
	case Or:
		return a | b
	case Xor:
		return a ^ b
	case ShiftLeft:
		return a << (b & 63)
	case ShiftRight:
		return a >> (b & 63)
	case ShiftRightSigned:
		return uint64(int64(a) >> (b & 63))
	case Less:
		return bit(int64(a) < int64(b))
	case Equal:
		return bit(a == b)
	case FloatAdd:
		return math.Float64bits(x + y)
	case FloatSub:
		return math.Float64bits(x - y)
	case FloatMul:
		return math.Float64bits(x * y)
	case FloatDiv:
		return math.Float64bits(x / y)
	case SquareRoot:
		return math.Float64bits(math.Sqrt(math.Abs(x))) // the samples of a difference may be negative
	case ToFloat:
		return math.Float64bits(float64(int64(a)))
	case ToInt:
		return mix(a) // the samples would all truncate to a few integers
	default:
		return 0
	}
}

func divide(op Op, a, b int64) uint64 {
	switch {
	case b == 0:
		return 0
	case op == Div:
		return uint64(a / b)
	}
	return uint64(a % b)
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
