package argflow

import (
	"cmp"
	"maps"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
)

// Live returns the places of fn that hold an OCaml value before the instruction
// at pc runs. The frame tables say that only at calls, so each word is followed
// forwards: one that a later call keeps alive is a value already.
func (f *Flow) Live(fn Function, pc core.Addr) []Place {
	at := f.before[pc]
	if at == nil || at.away {
		return nil
	}
	fn.Entry, fn.Code, fn.Args = pc, fn.Code[pc-fn.Entry:], nil
	for offset := at.sp; offset < returnAddress; offset += 8 {
		fn.Args = append(fn.Args, Place{Stack, offset})
	}
	for n := range int64(16) {
		fn.Args = append(fn.Args, Place{Register, n})
	}
	// From the middle of a function, a switch could be followed to places that it never reaches.
	fn.Int32 = func(core.Addr) (int32, bool) { return 0, false }
	fn.IsTailCall = func(core.Addr) bool { return false }
	ahead := analyse(fn, at.sp)

	live := map[Place]bool{}
	for ret, copies := range ahead.during {
		for _, c := range copies {
			if !c.Stale && fn.Call(ret, 0).Collects {
				live[fn.Args[c.Arg]] = true
			}
		}
	}
	for _, arg := range ahead.beingFilled() {
		delete(live, fn.Args[arg])
	}
	return slices.SortedFunc(maps.Keys(live), func(a, b Place) int { return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.N, b.N)) })
}

// beingFilled returns the arguments that are stored through before the first
// branch. Any of them may be a new block that has no header or fields yet.
func (f *analysis) beingFilled() (args []int) {
	for pc := f.Entry; f.before[pc] != nil; pc = pc.Add(int64(f.code[pc].Len)) {
		inst, s := f.code[pc], f.before[pc]
		if inst.Op == x86asm.CALL || Target(pc, inst) != 0 {
			break
		}
		if mem, ok := inst.Args[0].(x86asm.Mem); ok && inst.Op != x86asm.CMP {
			base, _ := s.place(mem.Base)
			if c, held := s.copies[base]; held && mem.Base != x86asm.RIP {
				args = append(args, c.Arg)
			}
		}
	}
	return args
}
