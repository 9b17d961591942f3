package lua

import (
	"encoding/binary"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
)

// An instruction has an opcode in its low 7 bits, and operands above it.
type instruction uint32

// The opcodes that bear on the name of a call.
const (
	opMove           = 0
	opGetUpvalue     = 9
	opGetUpvalueItem = 11
	opGetField       = 14
	opSelf           = 20
	opJump           = 56
	opCall           = 68
	opTailCall       = 69
	opIterate        = 76
)

func (i instruction) op() int { return int(i & 0x7f) }
func (i instruction) a() int  { return int(i >> 7 & 0xff) }
func (i instruction) b() int  { return int(i >> 16 & 0xff) }
func (i instruction) c() int  { return int(i >> 24) }

// assigns reports whether the instruction writes the register.
func (i instruction) assigns(register int) bool {
	switch op := i.op(); {
	case op == opCall || op == opTailCall:
		return register >= i.a()
	case op == 10, 15 <= op && op <= 18, 46 <= op && op <= 48, 54 <= op && op <= 66, op == 78:
		return false // stores, metamethod fallbacks, and tests
	}
	return register == i.a()
}

// metamethod names the one that the instruction can call, or returns "".
func (i instruction) metamethod() string {
	const firstOperator = 6 // among the events
	operators := strings.Fields("add sub mul mod pow div idiv band bor bxor shl shr")
	others := map[int]string{49: "unm", 50: "bnot", 52: "len", 53: "concat", 54: "close", 70: "close", 57: "eq", 58: "lt", 62: "lt", 64: "lt", 59: "le", 63: "le", 65: "le"}
	switch op := i.op(); {
	case opGetUpvalueItem <= op && op <= opGetField, op == opSelf:
		return "__index"
	case 15 <= op && op <= 18:
		return "__newindex"
	case 46 <= op && op <= 48 && uint(i.c()-firstOperator) < uint(len(operators)):
		return "__" + operators[i.c()-firstOperator]
	case others[op] != "":
		return "__" + others[op]
	}
	return ""
}

// calleeName returns what the source calls the function that the instruction at
// pc has called, or "". A function is a value, and has no name of its own.
func (p prototype) calleeName(pc int) string {
	text := p.bytes(code)
	at := func(pc int) instruction { return instruction(binary.LittleEndian.Uint32(text[4*pc:])) }
	if pc < 0 || 4*pc >= len(text) {
		return ""
	}
	switch at(pc).op() {
	case opIterate:
		return "for iterator"
	case opCall, opTailCall:
	default:
		return at(pc).metamethod()
	}
	register := at(pc).a()
	for load := pc - 1; load >= 0; load-- {
		i := at(load)
		if !i.assigns(register) {
			continue
		}
		// In (f or g)(), a jump passes over the load.
		const jumpBias = 1<<24 - 1
		if load > 0 && at(load-1).op() == opJump {
			if to := load + int(at(load-1)>>7) - jumpBias; load < to && to <= pc {
				return ""
			}
		}
		return p.loadedName(i, load)
	}
	return ""
}

func (p prototype) loadedName(i instruction, pc int) string {
	const constantOperand = 1 << 15
	switch op := i.op(); {
	case op == opMove && i.b() < len(p.locals(pc)):
		return p.locals(pc)[i.b()]
	case op == opGetUpvalue:
		return p.upvalueName(i.b())
	case op == opGetUpvalueItem, op == opGetField, op == opSelf && i&constantOperand != 0:
		return p.constantName(i.c())
	}
	return ""
}

// nameLoaded names the functions and tables that loaded modules hold, as
// debug.traceback does: "print", "string.format". The result is keyed by their
// address, or for a function written in C by that of its code.
func (vm *vm) nameLoaded() map[uint64]string {
	const largestModule = 1 << 12 // a larger table is data
	names := map[uint64]string{}
	offer := func(s slot, name string) {
		addr := vm.cCode(s)
		old, named := names[addr]
		shorter := len(name) < len(old) || len(name) == len(old) && name < old
		if basic := s.tag & 0x0f; (basic == luaClosureTag || basic == tableTag) && (!named || shorter) {
			names[addr] = name
		}
	}
	for _, s := range vm.states {
		registry, _ := vm.tableAt(uint64(s.registry())) // a damaged table has no entries
		modules, _ := vm.tableAt(vm.get(registry, "_LOADED").pointer())
		for key, data := range modules.entries {
			name := strings.ToValidUTF8(string(vm.text(key.pointer())), "?")
			offer(data, name)
			module, _ := vm.tableAt(data.pointer())
			if module.capacity() > largestModule {
				continue
			}
			for key, member := range module.entries {
				if field := vm.fieldName(key); field != "" {
					offer(member, strings.TrimPrefix(name+"."+field, "_G."))
				}
			}
		}
	}
	return names
}

// cFunctionName names a function written in C.
func (vm *vm) cFunctionName(code uint64) string {
	if name := vm.loaded()[code]; name != "" {
		return name
	}
	return lang.CName(vm.proc, core.Addr(code))
}
