package check

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/rt"
)

// frameWords returns what a frame without debug information may be keeping. If
// it has registered any root, its other words are taken for dead copies.
func (s *unrootedSearch) frameWords(f *rt.Frame) []holder {
	i, _ := slices.BinarySearch(s.slots, f.SP)
	frame := f.Frame
	caller, err := s.Runtime.Unwinder().Step(&frame)
	if err != nil || frame.Interrupted || i < len(s.slots) && s.slots[i] < frame.CFA || s.Runtime.CodeKind(caller.PC) == rt.CCode && !s.Runtime.Bytecode() {
		return nil
	}
	// The registers that the stub has not touched, or has saved, are its caller's.
	var holders []holder
	for n, w := range frame.Regs.All() {
		if inherited, _ := caller.Regs.Get(n); inherited != w {
			holders = append(holders, holder{name: "a register", word: core.Addr(w)})
		}
	}
	for _, slot := range s.slotsReadLater(f) {
		if w, err := s.proc.Word(slot); err == nil && frame.SP <= slot && slot < frame.CFA {
			holders = append(holders, holder{name: "a stack slot", slot: slot, word: core.Addr(w)})
		}
	}
	return holders
}

// slotsReadLater returns the words of an amd64 frame that the code after its call
// loads. The others are padding or dead, and hold whatever was there before.
func (s *unrootedSearch) slotsReadLater(f *rt.Frame) (slots []core.Addr) {
	const mostCode, dwarfRBP = 1 << 16, 6
	function, _ := s.proc.SymbolAt(f.Site())
	end := function.Addr + core.Addr(function.Size)
	if s.proc.Arch() != core.AMD64 || end <= f.PC {
		return nil
	}
	code, _ := s.proc.Bytes(f.PC, int(min(end-f.PC, mostCode)))
	rbp, _ := f.Regs.Get(dwarfRBP)
	bases := map[x86asm.Reg]core.Addr{x86asm.RSP: f.SP, x86asm.RBP: core.Addr(rbp)}
	for inst, err := x86asm.Decode(code, 64); err == nil; inst, err = x86asm.Decode(code, 64) {
		if source, ok := inst.Args[1].(x86asm.Mem); ok && inst.MemBytes == wordSize && bases[source.Base] != 0 {
			slots = append(slots, bases[source.Base].Add(int64(int32(source.Disp))))
		}
		code = code[inst.Len:]
	}
	slices.Sort(slots)
	return slices.Compact(slots)
}
