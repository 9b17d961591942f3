package check

import (
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// frameWords returns what a frame without debug information may be keeping. If
// it has registered any root, its other words are taken for dead copies.
func (s *unrootedSearch) frameWords(f *threads.Frame) []holder {
	i, _ := slices.BinarySearch(s.slots, f.SP)
	frame := f.Frame
	caller, err := s.Runtime.Unwinder().Step(&frame)
	if err != nil || frame.Interrupted || i < len(s.slots) && s.slots[i] < frame.CFA || s.Runtime.CodeKind(caller.PC) == code.C && !s.Runtime.Bytecode() {
		return nil
	}
	if s.proc.Arch() == core.AMD64 {
		return s.readLater(&frame)
	}
	// The registers that the stub has not touched are its caller's.
	var holders []holder
	for n, w := range frame.Regs.All() {
		if inherited, _ := caller.Regs.Get(n); inherited != w {
			holders = append(holders, holder{name: "a register", word: core.Addr(w)})
		}
	}
	return holders
}

// readLater returns the registers and slots of an amd64 frame that the code after
// its call reads. The others are dead or padding, and hold whatever was there before.
func (s *unrootedSearch) readLater(f *unwind.Frame) (holders []holder) {
	const mostCode = 1 << 16
	function, _ := s.proc.SymbolAt(f.Site())
	code, _ := s.proc.Bytes(f.PC, int(min(max(function.Addr+core.Addr(function.Size), f.PC)-f.PC, mostCode)))
	registers := map[x86asm.Reg]core.Addr{} // those that the call preserves, until they are assigned
	for _, reg := range []x86asm.Reg{x86asm.RBX, x86asm.RBP, x86asm.R12, x86asm.R13, x86asm.R14, x86asm.R15} {
		n, _ := core.AMD64.Register(strings.ToLower(reg.String()))
		w, _ := f.Regs.Get(n)
		registers[reg] = core.Addr(w)
	}
	bases := map[x86asm.Reg]core.Addr{x86asm.RSP: f.SP, x86asm.RBP: registers[x86asm.RBP]}
	add := func(h holder) {
		if h.word != 0 && !slices.Contains(holders, h) {
			holders = append(holders, h)
		}
	}
	for inst, err := x86asm.Decode(code, 64); err == nil; inst, err = x86asm.Decode(code, 64) {
		code = code[inst.Len:]
		for i, arg := range inst.Args {
			switch arg := arg.(type) {
			case x86asm.Reg:
				if i > 0 {
					add(holder{name: "a register", word: registers[arg]})
				}
			case x86asm.Mem:
				add(holder{name: "a register", word: registers[arg.Base]})
				if slot := bases[arg.Base].Add(int64(int32(arg.Disp))); i > 0 && f.SP <= slot && slot < f.CFA {
					w, _ := s.proc.Word(slot)
					add(holder{name: "a stack slot", slot: slot, word: core.Addr(w)})
				}
			}
		}
		if assigned, ok := inst.Args[0].(x86asm.Reg); ok && inst.Op == x86asm.MOV {
			delete(registers, assigned)
		}
	}
	return holders
}
