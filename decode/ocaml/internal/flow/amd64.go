package flow

import (
	"cmp"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/x86"
)

// The registers that some instructions use without naming them.
var rax, rdx = in(Register, x86.RAX), in(Register, x86.RDX)

var amd64 = machine{
	decode: decodeAMD64,
	sp:     Place{Register, x86.RSP}, heap: Place{Register, x86.R15}, domain: Place{Register, x86.R14},
	entrySP: -wordSize,
}

// decodeAMD64 stops at anything that is no instruction.
func decodeAMD64(fn *Function) []instruction {
	var code []instruction
	var seen []x86.Inst
	// label returns the address that the instruction n before the next one puts in reg.
	label := func(n int, reg x86asm.Reg) core.Addr {
		i := len(code) - n
		if i < 0 || seen[i].Op != x86asm.LEA || seen[i].Args[0] != reg || code[i].assignments[0].src.op != Const {
			return 0
		}
		return core.Addr(code[i].assignments[0].src.n)
	}
	tables := map[int]core.Addr{} // by the index of the switch
	var previous x86.Inst
	for inst := range x86.Instructions(fn.Entry, fn.Code) {
		x := x64{inst, &instruction{pc: inst.PC, next: inst.Next()}}
		x.translate()
		switch {
		case inst.Op == x86asm.PUSH && inst.Args[0] == x86asm.R11 && label(1, x86asm.R11) != 0:
			x.control, x.target = pushTrap, label(1, x86asm.R11)
		case inst.Op == x86asm.JMP && inst.Args[0] == x86asm.RDX && label(3, x86asm.RDX) != 0 && previous.Op == x86asm.ADD:
			x.control, tables[len(code)] = switchTo, label(3, x86asm.RDX)
		case x.control == popTrap && previous.Op == x86asm.MOV && previous.Args[0] == x86asm.RSP && isMemory(previous.Args[1]):
			x.control = raise
		}
		code, seen, previous = append(code, *x.instruction), append(seen, inst), inst
	}
	readJumpTables(fn, code, tables)
	return code
}

// readJumpTables finds the cases of each switch. Reading past the end of the last
// table adds paths that are never taken, which can only lose knowledge.
func readJumpTables(fn *Function, code []instruction, tables map[int]core.Addr) {
	starts := map[core.Addr]bool{}
	for _, table := range tables {
		starts[table] = true
	}
	for i, table := range tables {
		for at := table; at == table || !starts[at]; at += 4 {
			offset, ok := fn.Constant(at, 4)
			target := table.Add(int64(int32(offset)))
			_, isInstruction := slices.BinarySearchFunc(code, target, func(i instruction, pc core.Addr) int { return cmp.Compare(i.pc, pc) })
			if !ok || !isInstruction {
				break
			}
			code[i].cases = append(code[i].cases, target)
		}
	}
}

func isMemory(arg x86asm.Arg) bool {
	_, ok := arg.(x86asm.Mem)
	return ok
}

// An x64 is an instruction on its way from the decoder's form to ours.
type x64 struct {
	x86.Inst
	*instruction
}

var x86Arithmetic = map[x86asm.Op]Op{
	x86asm.ADD: Add, x86asm.SUB: Sub, x86asm.AND: And, x86asm.OR: Or, x86asm.XOR: Xor,
	x86asm.SHL: ShiftLeft, x86asm.SHR: ShiftRight, x86asm.SAR: ShiftRightSigned,
	x86asm.ADDSD: FloatAdd, x86asm.SUBSD: FloatSub, x86asm.MULSD: FloatMul, x86asm.DIVSD: FloatDiv,
	x86asm.XORPD: Xor, x86asm.ANDPD: And,
}

var x86Outcomes = map[x86asm.Op]*operand{
	x86asm.SETE: outcome(Equal, false, false), x86asm.SETNE: outcome(Equal, false, true),
	x86asm.SETL: outcome(Less, false, false), x86asm.SETGE: outcome(Less, false, true),
	x86asm.SETG: outcome(Less, true, false), x86asm.SETLE: outcome(Less, true, true),
}

func (x x64) translate() {
	x.prologue = x.isPrologue()
	if target := x.Target(); target != 0 {
		x.control, x.target = branch, target
	}
	dst, src, sp := x.operand(0), x.operand(1), in(Register, x86.RSP)
	switch x.Op {
	case x86asm.CALL:
		x.control = call
	case x86asm.JMP:
		x.control = jump
	case x86asm.RET:
		x.control = leave
	case x86asm.NOP:
	case x86asm.CMP:
		x.compare(dst, src)
	case x86asm.TEST, x86asm.UCOMISD, x86asm.COMISD:
		x.compare(nil, nil)
	case x86asm.PUSH:
		x.assign(memory(plus(sp, -wordSize), wordSize), dst)
		x.assign(sp, plus(sp, -wordSize))
	case x86asm.POP:
		if isMemory(x.Args[0]) {
			x.control = popTrap
		}
		x.assign(dst, memory(sp, wordSize))
		x.assign(sp, plus(sp, wordSize))
	case x86asm.IDIV:
		x.assign(rax, compute(Div, rax, dst))
		x.assign(rdx, compute(Rem, rax, dst))
	case x86asm.CQO, x86asm.CDQ:
		x.assign(rdx, nil)
	case x86asm.DIV, x86asm.MUL, x86asm.CDQE, x86asm.CMPXCHG:
		x.assign(dst, nil)
		x.assign(rax, nil)
		x.assign(rdx, nil)
	case x86asm.IMUL:
		x.multiply(dst, src)
	case x86asm.XCHG, x86asm.XADD:
		x.assign(dst, nil)
		x.assign(src, nil)
	default:
		if x.control == proceed {
			x.assign(dst, x.result(dst, src))
		}
	}
}

func (x x64) multiply(dst, src *operand) {
	switch {
	case x.Args[1] == nil:
		x.assign(rax, compute(Mul, rax, dst))
		x.assign(rdx, compute(MulHigh, rax, dst))
	case x.Args[2] == nil:
		x.assign(dst, compute(Mul, dst, src))
	default:
		x.assign(dst, compute(Mul, src, x.operand(2)))
	}
}

// result returns what an instruction with one destination stores there, or nil.
func (x x64) result(dst, src *operand) *operand {
	if op, ok := x86Arithmetic[x.Op]; ok {
		switch {
		case op == Xor && x.Args[0] == x.Args[1]:
			return constant(0)
		case x.size(0) < wordSize:
			return nil
		}
		return compute(op, dst, src)
	}
	switch x.Op {
	case x86asm.MOV, x86asm.MOVZX:
		return x.zeroExtended(src)
	case x86asm.MOVSX, x86asm.MOVSXD:
		return signExtended(src, x.size(1))
	case x86asm.MOVSD_XMM, x86asm.MOVAPD, x86asm.MOVLPD:
		return src
	case x86asm.LEA:
		if src == nil {
			return nil
		}
		return src.a
	case x86asm.INC:
		return plus(dst, 1)
	case x86asm.DEC:
		return plus(dst, -1)
	case x86asm.NEG:
		return compute(Sub, constant(0), dst)
	case x86asm.SQRTSD:
		return unary(SquareRoot, src)
	case x86asm.CVTSI2SD:
		return unary(ToFloat, src)
	case x86asm.CVTTSD2SI:
		return unary(ToInt, src)
	default:
		return x86Outcomes[x.Op]
	}
}

func (x x64) zeroExtended(src *operand) *operand {
	size := min(x.size(0), x.size(1))
	switch {
	case size == wordSize || isMemory(x.Args[0]) || x.size(0) >= 4 && isMemory(x.Args[1]):
		return src
	case x.size(0) < 4: // the rest of the register stays
		return nil
	}
	return compute(And, src, constant(1<<(8*size)-1))
}

// size returns the bytes in an operand. A constant counts as a word.
func (x x64) size(i int) int64 {
	if isMemory(x.Args[i]) {
		return min(int64(x.MemBytes), wordSize)
	}
	reg, _ := x.Args[i].(x86asm.Reg)
	_, size := x86.General(reg)
	return int64(cmp.Or(size, wordSize))
}

func (x x64) operand(i int) *operand {
	switch arg := x.Args[i].(type) {
	case x86asm.Reg:
		return x86Register(arg)
	case x86asm.Imm:
		return constant(int64(arg))
	case x86asm.Mem:
		if slices.ContainsFunc(x.Args[:2], isXMM) && x.size(i) == wordSize && x.Op != x86asm.CVTSI2SD {
			return floatMemory(x.address(arg))
		}
		return memory(x.address(arg), x.size(i))
	}
	return nil
}

func (x x64) address(mem x86asm.Mem) *operand {
	offset := int64(int32(mem.Disp))
	if mem.Base == x86asm.RIP {
		return constant(int64(x.next) + offset)
	}
	sum := constant(0)
	if mem.Base != 0 {
		sum = x86Register(mem.Base)
	}
	if mem.Index != 0 {
		sum = compute(Add, sum, compute(Mul, x86Register(mem.Index), constant(int64(mem.Scale))))
	}
	return plus(sum, offset)
}

func isXMM(arg x86asm.Arg) bool {
	reg, _ := arg.(x86asm.Reg)
	return reg >= x86asm.X0 && reg <= x86asm.X15
}

// x86Register returns the whole register that r is part of.
func x86Register(r x86asm.Reg) *operand {
	if n, size := x86.General(r); size != 0 {
		return in(Register, int64(n))
	}
	if isXMM(r) {
		return in(FloatRegister, int64(r-x86asm.X0))
	}
	return nil
}

// isPrologue is true of the instructions that a function may start with, and of some others.
func (x x64) isPrologue() bool {
	source, _ := x.Args[1].(x86asm.Mem)
	switch x.Op {
	case x86asm.LEA:
		return x.Args[0] == x86asm.R10 && source.Base == x86asm.RSP
	case x86asm.CMP:
		return x.Args[0] == x86asm.R10 && source.Base == x86asm.R14
	case x86asm.JB:
		return true
	case x86asm.PUSH:
		return x.Args[0] == x86asm.RBP
	case x86asm.MOV:
		return x.Args[0] == x86asm.RBP && x.Args[1] == x86asm.RSP
	default:
		return x.Op == x86asm.SUB && x.Args[0] == x86asm.RSP
	}
}
