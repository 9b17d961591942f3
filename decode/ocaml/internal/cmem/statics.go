package cmem

import (
	"encoding/binary"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/internal/x86"
)

// maxFunction bounds the code that is decoded of one function.
const maxFunction = 4096

// Static returns the address of a C static of the runtime, or 0. If strip has
// taken its name, it is the variable that scores best, above zero, among those
// that the exported function user refers to. Their order is the C compiler's
// choice, so the score has to come from what they hold.
func (r *Memory) Static(name, user string, score func(a core.Addr, all []core.Addr) int) core.Addr {
	if s, ok := r.Lookup(name); ok && s.Kind == core.Data {
		f, ok := r.Lookup(user)
		all := r.VariablesOf(user)
		if !ok { // a static link drops it if nothing calls it
			all = []core.Addr{s.Addr}
		}
		if (!ok || f.Module == s.Module) && score(s.Addr, all) > 0 {
			return s.Addr
		}
	}
	var best core.Addr
	bestScore := 0
	all := r.VariablesOf(user)
	for _, a := range all {
		if s := score(a, all); s > bestScore {
			best, bestScore = a, s
		}
	}
	return best
}

// ScoreIf turns a test into a score.
func ScoreIf(ok bool) int {
	if ok {
		return 1
	}
	return 0
}

// VariablesOf returns the Variables of the function with a name, if there is one.
func (r *Memory) VariablesOf(function string) []core.Addr {
	if known, ok := r.build.variables.Load(function); ok {
		return known.([]core.Addr)
	}
	var found []core.Addr
	if f, ok := r.Lookup(function); ok {
		found = r.Variables(f)
	}
	r.build.variables.Store(function, found)
	return found
}

// Variables returns the addresses in .data and .bss that a function uses, in
// the order of their first use.
func (r *Memory) Variables(f core.Symbol) []core.Addr {
	code, err := r.proc.Bytes(f.Addr, int(min(f.Size, maxFunction)))
	if err != nil {
		return nil
	}
	operands := operandsAMD64
	if r.proc.Arch() == core.ARM64 {
		operands = operandsARM64
	}
	var found []core.Addr
	for _, a := range operands(code, f.Addr) {
		if inVariables(f.Module, a) && !slices.Contains(found, a) {
			found = append(found, a)
		}
	}
	return found
}

// inVariables reports whether a lies among the C variables of a module.
func inVariables(module *core.Module, a core.Addr) bool {
	file, err := module.ELF()
	if err != nil {
		return false
	}
	for _, name := range []string{".data", ".bss"} {
		if s := file.Section(name); s != nil && uint64(a-module.Bias)-s.Addr < s.Size {
			return true
		}
	}
	return false
}

// operandsAMD64 returns the addresses that code, loaded at pc, mentions:
// relative to rip, or absolute in a program that is not position-independent.
func operandsAMD64(code []byte, pc core.Addr) []core.Addr {
	var found []core.Addr
	for inst := range x86.Instructions(pc, code) {
		for _, arg := range inst.Args {
			switch arg := arg.(type) {
			case x86asm.Mem:
				if arg.Base == x86asm.RIP {
					found = append(found, inst.Next().Add(int64(int32(arg.Disp))))
				} else {
					found = append(found, core.Addr(arg.Disp))
				}
			case x86asm.Imm:
				found = append(found, core.Addr(arg))
			}
		}
	}
	return found
}

// operandsARM64 returns the addresses that code, loaded at pc, builds with
// adrp and then uses. GCC reaches several variables from one anchor, so an
// address that is only added to does not count as used.
func operandsARM64(code []byte, pc core.Addr) []core.Addr {
	var found []core.Addr
	var known [32]core.Addr // 0 where a register holds no known address
	use := func(reg uint32, offset int64) {
		if known[reg] != 0 {
			found = append(found, known[reg].Add(offset))
		}
	}
	for ; len(code) >= 4; code, pc = code[4:], pc+4 {
		inst := binary.LittleEndian.Uint32(code)
		rd, rn, rm := inst&31, inst>>5&31, inst>>16&31
		imm12, size := int64(inst>>10&0xfff), inst>>30
		switch {
		case inst&0x9f000000 == 0x90000000: // adrp
			pages := int64(int32(inst<<8)>>13)<<2 | int64(inst>>29&3)
			known[rd] = (pc &^ 0xfff).Add(pages << 12)
		case inst&0xff800000 == 0x91000000: // add, immediate
			known[rd] = known[rn]
			if known[rd] != 0 {
				known[rd] = known[rd].Add(imm12 << (12 * (inst >> 22 & 1)))
			}
		case inst&0xffe0ffe0 == 0xaa0003e0: // mov
			known[rd] = known[rm]
		case inst&0x7c000000 == 0x14000000: // b, bl
			use(0, 0)
			use(1, 0)
			if inst>>31 == 1 {
				clear(known[:19])
			}
		case inst&0x0a000000 == 0x08000000: // loads and stores
			switch {
			case inst&0x3f000000 == 0x39000000: // unsigned offset
				use(rn, imm12<<size)
			case inst&0xfe000000 == 0xa8000000: // pair
				use(rn, int64(int32(inst<<10)>>25)*repr.WordSize)
			default:
				use(rn, 0)
			}
			// A load from the stack is an early exit's epilogue, which the code after it does not follow.
			if load, vector := inst>>22&1 == 1, inst>>26&1 == 1; load && !vector && rn != 31 {
				known[rd] = 0
			}
		case inst&0x1f000000 == 0x1b000000: // multiply and add
			use(inst>>10&31, 0)
			known[rd] = 0
		case inst&0x7f000000 == 0x0b000000: // add, register
			use(rn, 0)
			use(rm, 0)
			known[rd] = 0
		case inst&0x1c000000 == 0x10000000, inst&0x0e000000 == 0x0a000000: // other arithmetic
			known[rd] = 0
		}
		known[31] = 0
	}
	return found
}
