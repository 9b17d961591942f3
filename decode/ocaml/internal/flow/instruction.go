package flow

import "github.com/camlscope/camlscope/core"

// An instruction is one of either architecture, in the terms that the analysis needs.
type instruction struct {
	pc, next    core.Addr
	control     control
	target      core.Addr   // of a direct call, jump or branch; the handler of a pushTrap
	cases       []core.Addr // of a switch
	assignments []assignment
	prologue    bool // it only checks the stack or makes the frame
}

// A control says where execution goes after an instruction.
type control uint8

const (
	proceed control = iota
	branch          // to the target, or on
	jump            // a tail call if the target is 0 or in another function
	switchTo
	call
	leave // returns
	raise // without calling the runtime
	pushTrap
	popTrap
)

// An assignment stores src in a register or in memory. Those of one instruction
// happen at once. A nil src is a word about which nothing is known.
type assignment struct{ dst, src *operand }

// An operand is an expression over registers and memory.
type operand struct {
	op    Op
	n     int64
	place Place
	a, b  *operand
}

func constant(n int64) *operand { return &operand{op: Const, n: n} }

func in(kind PlaceKind, n int64) *operand { return &operand{op: register, place: Place{kind, n}} }

func memory(address *operand, size int64) *operand { return &operand{op: Load, n: size, a: address} }

func floatMemory(address *operand) *operand { return &operand{op: LoadFloat, n: wordSize, a: address} }

func compute(op Op, a, b *operand) *operand {
	if a == nil || b == nil {
		return nil
	}
	return &operand{op: op, a: a, b: b}
}

func plus(a *operand, n int64) *operand { return compute(Add, a, constant(n)) }

func unary(op Op, a *operand) *operand { return compute(op, a, constant(0)) }

// signExtended returns the low size bytes of a as a signed number.
func signExtended(a *operand, size int64) *operand {
	unused := constant(64 - 8*size)
	return compute(ShiftRightSigned, compute(ShiftLeft, a, unused), unused)
}

func (i *instruction) assign(dst, src *operand) {
	if dst != nil {
		i.assignments = append(i.assignments, assignment{dst, src})
	}
}

// compare notes the operands of a comparison, for an instruction that turns its outcome into a word.
func (i *instruction) compare(a, b *operand) {
	i.assign(in(compared, 0), a)
	i.assign(in(compared, 1), b)
}

// outcome returns 1 or 0 for the latest comparison.
func outcome(op Op, swapped, negated bool) *operand {
	a, b := in(compared, 0), in(compared, 1)
	if swapped {
		a, b = b, a
	}
	if negated {
		return compute(Xor, compute(op, a, b), constant(1))
	}
	return compute(op, a, b)
}

// A machine is how ocamlopt uses an architecture.
type machine struct {
	decode           func(*Function) []instruction
	sp, heap, domain Place
	entrySP          int64 // less the CFA
}

const wordSize = 8
