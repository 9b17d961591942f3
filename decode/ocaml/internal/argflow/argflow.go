// Package argflow follows a function's arguments through the amd64 code that
// ocamlopt wrote for it. OCaml's debug information has no variables, but the
// code shows every copy that is made of an argument and every time one is
// overwritten, and the frame tables show which copies a collection keeps right.
//
// This is a forward "must" analysis: a place holds an argument at some
// instruction only if it does on every path there.
package argflow

import (
	"maps"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
)

// A Place is somewhere that can hold a word.
type Place struct {
	Kind PlaceKind
	N    int64
}

// A PlaceKind says what a place's number means.
type PlaceKind uint8

// The kinds of place.
const (
	Register PlaceKind = iota // N is its DWARF number
	Stack                     // N is an offset from the frame's CFA
	Domain                    // N is an offset in the domain state
)

// A Copy is an argument in some place.
type Copy struct {
	Arg int
	// Stale says that a collection may have moved its block without updating this copy.
	Stale bool
}

// A Call is what the callee of one call does to its caller.
type Call struct {
	NoReturn bool
	// Keeps lists the registers that it leaves alone.
	Keeps []int
	// KeepsDomain says that it runs no OCaml code, which would pass its own arguments in the domain state.
	KeepsDomain bool
	// Collects says that it may run the collector, which updates only the live
	// registers, and the slots at the live offsets from the stack pointer.
	Collects      bool
	LiveRegisters []int
	LiveOffsets   []int64
}

// A Function is the code to analyse.
type Function struct {
	Entry core.Addr
	Code  []byte
	// Args holds where each argument arrives. It may list more than there are.
	Args []Place
	// Call describes the call that returns to ret. The target is 0 if it is indirect.
	Call func(ret, target core.Addr) Call
	// IsTailCall reports whether the jump at pc, which stays in the function,
	// is a call with new arguments and not a loop.
	IsTailCall func(pc core.Addr) bool
	// Int32 reads an entry of a jump table.
	Int32 func(core.Addr) (int32, bool)
}

// A Flow is the result of the analysis. It no longer needs the process.
type Flow struct {
	// Used is a lower bound on the number of arguments: the code reads the last of them.
	Used int
	// Reentry is where a tail call of the function itself goes, past the prologue. It is 0 if there is none.
	Reentry core.Addr

	before map[core.Addr]*state
	during map[core.Addr]map[Place]Copy // by return address
}

// An analysis is a Flow in the making.
type analysis struct {
	*Flow
	Function
	code map[core.Addr]x86asm.Inst
	work []core.Addr
	lost bool // the code does something that the analysis cannot follow
}

// A state is what is known before one instruction.
type state struct {
	copies map[Place]Copy
	sp     int64 // the stack pointer less the CFA
	away   bool  // the stack pointer is on another stack for now
	traps  []trap
	label  core.Addr // the latest address taken: a handler's, or a jump table's
}

// A trap is an exception handler in force.
type trap struct {
	handler core.Addr
	sp      int64 // before it was pushed
}

func (s *state) clone() *state {
	c := *s
	c.copies, c.traps = maps.Clone(s.copies), slices.Clone(s.traps)
	return &c
}

// Instructions decodes code from its start, and stops at anything that is no instruction.
func Instructions(entry core.Addr, code []byte) map[core.Addr]x86asm.Inst {
	insts := map[core.Addr]x86asm.Inst{}
	for at := 0; at < len(code); {
		inst, err := x86asm.Decode(code[at:], 64)
		if err != nil || inst.Op == 0 {
			break
		}
		insts[entry.Add(int64(at))] = inst
		at += inst.Len
	}
	return insts
}

// Target returns where the direct call or jump at pc goes, or 0.
func Target(pc core.Addr, inst x86asm.Inst) core.Addr {
	if rel, ok := inst.Args[0].(x86asm.Rel); ok {
		return pc.Add(int64(inst.Len) + int64(rel))
	}
	return 0
}

// returnAddress is where that is, from the CFA. The stack pointer starts there.
const returnAddress = -8

// Analyse follows the arguments of fn.
func Analyse(fn Function) *Flow { return analyse(fn, returnAddress).Flow }

func analyse(fn Function, sp int64) *analysis {
	flow := &Flow{before: map[core.Addr]*state{}, during: map[core.Addr]map[Place]Copy{}}
	f := &analysis{Flow: flow, Function: fn, code: Instructions(fn.Entry, fn.Code)}
	f.reach(fn.Entry, &state{copies: f.arriving(), sp: sp})
	for len(f.work) > 0 && !f.lost {
		pc := f.work[len(f.work)-1]
		f.work = f.work[:len(f.work)-1]
		f.run(pc, f.before[pc].clone())
	}
	if f.lost {
		f.Flow = &Flow{before: map[core.Addr]*state{fn.Entry: {copies: f.arriving(), sp: sp}}}
	}
	return f
}

func (f *analysis) arriving() map[Place]Copy {
	copies := map[Place]Copy{}
	for i, p := range f.Args {
		copies[p] = Copy{Arg: i}
	}
	return copies
}

// Before returns the copies that exist before the instruction at pc runs.
func (f *Flow) Before(pc core.Addr) map[Place]Copy {
	if s := f.before[pc]; s != nil {
		return s.copies
	}
	return nil
}

// During returns the copies that exist while the call that returns to ret is in progress.
func (f *Flow) During(ret core.Addr) map[Place]Copy { return f.during[ret] }

// reach notes that control gets to pc in state s. States only lose knowledge, so this ends.
func (f *analysis) reach(pc core.Addr, s *state) {
	if pc < f.Entry || pc >= f.Entry.Add(int64(len(f.Code))) {
		return
	}
	if _, ok := f.code[pc]; !ok {
		f.lost = true
		return
	}
	known := f.before[pc]
	if known == nil {
		f.before[pc], f.work = s.clone(), append(f.work, pc)
		return
	}
	changed := false
	for p, c := range known.copies {
		// The stack differs only where several failed bounds checks share one exit.
		if other, ok := s.copies[p]; !ok || other.Arg != c.Arg || s.sp != known.sp {
			delete(known.copies, p)
			changed = true
		} else if other.Stale && !c.Stale {
			known.copies[p], changed = other, true
		}
	}
	if changed {
		f.work = append(f.work, pc)
	}
}

// run takes s through the instruction at pc, and on to all that can follow it.
func (f *analysis) run(pc core.Addr, s *state) {
	inst := f.code[pc]
	next, target := pc.Add(int64(inst.Len)), Target(pc, inst)
	f.noteReads(inst, s)
	goesOn := true
	switch {
	case inst.Op == x86asm.CALL:
		call := f.Call(next, target)
		s.call(call)
		f.during[next], goesOn = s.copies, !call.NoReturn
	case inst.Op == x86asm.RET:
		goesOn = false
	case inst.Op == x86asm.JMP:
		f.jump(pc, target, s)
		goesOn = false
	case target != 0:
		f.reach(target, s)
	default:
		s.execute(inst, next)
	}
	if n := len(s.traps); n > 0 {
		// Anything may raise. The handler finds the stack, but no register.
		caught := &state{copies: maps.Clone(s.copies), sp: s.traps[n-1].sp, traps: s.traps[:n-1]}
		caught.forget(func(p Place) bool { return p.Kind != Stack })
		f.reach(s.traps[n-1].handler, caught)
	}
	if goesOn {
		f.reach(next, s)
	}
}

func (f *analysis) jump(pc, target core.Addr, s *state) {
	switch {
	case target != 0 && target <= pc && f.IsTailCall(pc):
		f.Reentry = target
		f.reach(target, &state{copies: f.arriving(), sp: s.sp})
	case target != 0:
		f.reach(target, s)
	case s.label != 0 && !s.away && f.code[pc].Args[0] == x86asm.RDX:
		// A switch. Reading on into the next table can only lose knowledge.
		for at := s.label; ; at += 4 {
			offset, ok := f.Int32(at)
			if _, isCode := f.code[s.label.Add(int64(offset))]; !ok || !isCode {
				return
			}
			f.reach(s.label.Add(int64(offset)), s)
		}
	}
}

// noteReads raises Used to cover any argument that inst certainly reads.
func (f *analysis) noteReads(inst x86asm.Inst, s *state) {
	inPlace := []x86asm.Op{x86asm.CMP, x86asm.TEST, x86asm.ADD, x86asm.SUB, x86asm.SAR, x86asm.INC, x86asm.DEC, x86asm.IMUL}
	for i, arg := range inst.Args {
		var read []x86asm.Arg
		if mem, ok := arg.(x86asm.Mem); ok && inst.Op != x86asm.NOP {
			read = append(read, mem.Base, mem.Index)
		}
		if i > 0 && inst.Op != x86asm.XOR || slices.Contains(inPlace, inst.Op) {
			read = append(read, arg)
		}
		for _, arg := range read {
			if p, ok := s.place(arg); ok {
				if c, held := s.copies[p]; held {
					f.Used = max(f.Used, c.Arg+1)
				}
			}
		}
	}
}
