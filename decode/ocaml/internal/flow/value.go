package flow

import "github.com/camlscope/camlscope/core"

// An Op says how a [Value] comes about.
type Op uint8

// The operations, with the fields of [Value] that each uses.
const (
	Opaque    Op = iota // computed in a way that is not modelled
	Const               // N
	Argument            // N is its number
	Result              // of the call at PC
	Exception           // that the handler at PC receives
	Heap                // the allocation pointer after the allocation at PC
	Phi                 // one of Args, by the path taken to PC
	Load                // N bytes at Args[0]
	LoadFloat           // a float at Args[0]

	frame    // the frame's CFA
	domain   // the domain state
	register // in an instruction only: what register N holds

	// The rest are functions of Args[0] and Args[1] alone.

	Add
	Sub
	Mul
	MulHigh
	Div
	Rem
	And
	Or
	Xor
	ShiftLeft
	ShiftRight
	ShiftRightSigned
	Less // 1 or 0
	Equal
	FloatAdd
	FloatSub
	FloatMul
	FloatDiv
	SquareRoot // of Args[0]
	ToFloat    // of Args[0]
	ToInt      // of Args[0]
)

// IsArithmetic reports whether the operation is a function of its operands alone.
func (op Op) IsArithmetic() bool { return op >= Add }

// IsExact reports whether [Compute] gives what the processor does for any operands.
func (op Op) IsExact() bool { return op != ToInt && op != SquareRoot }

// A Value is a word that a function computes, in static single assignment form. In
// a loop it stands for the latest word that its instruction has computed.
type Value struct {
	Op   Op
	PC   core.Addr // the instruction that defines it
	N    int64
	Args []*Value

	id cell
}

// Offset returns v as the sum of a value and a constant.
func (v *Value) Offset() (base *Value, offset int64) {
	if v.Op == Add && v.Args[1].Op == Const {
		return v.Args[0], v.Args[1].N
	}
	return v, 0
}

// A Place is somewhere that can hold a word.
type Place struct {
	Kind PlaceKind
	N    int64
}

// A PlaceKind says what a place's number means.
type PlaceKind uint8

// The kinds of place.
const (
	Register      PlaceKind = iota // N is its DWARF number
	Stack                          // N is an offset from the frame's CFA
	Domain                         // N is an offset in the domain state
	FloatRegister                  // N counts from xmm0 or d0

	compared // the two operands of the latest comparison
)

// A Copy is a value in some place.
type Copy struct {
	Place Place
	Value *Value
	// Stale says that a collection may have moved its block without updating this copy.
	Stale bool
}
