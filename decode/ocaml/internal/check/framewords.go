package check

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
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
	var holders []holder
	if s.proc.Arch() == core.AMD64 {
		for _, w := range lang.LiveWords(s.proc, &frame) {
			h := holder{name: "a stack slot", slot: w.Slot, word: core.Addr(w.Value)}
			if w.Slot == 0 {
				h.name = "a register"
			}
			holders = append(holders, h)
		}
		return holders
	}
	// The registers that the stub has not touched are its caller's.
	for n, w := range frame.Regs.All() {
		if inherited, _ := caller.Regs.Get(n); inherited != w {
			holders = append(holders, holder{name: "a register", word: core.Addr(w)})
		}
	}
	return holders
}
