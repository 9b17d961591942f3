package cflow

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
)

// A Word is a word that C code keeps, in a frame or in a variable.
type Word struct {
	Value uint64
	Slot  core.Addr // 0 for a register
}

// LiveWords returns the registers and slots of a frame that its function reads after
// the call in progress, before it assigns them. The others are left over from
// earlier work. A frame that is not in a call has none.
func LiveWords(p *core.Process, f *unwind.Frame) []Word {
	const mostInstructions = 1 << 12
	if f.Interrupted {
		return nil
	}
	s := search{machine: machineOf(p), proc: p, frame: f, seen: map[core.Addr]bool{}, paths: []path{{pc: f.PC, sp: f.SP}}}
	for len(s.paths) > 0 && len(s.seen) < mostInstructions {
		next := s.paths[len(s.paths)-1]
		s.paths = s.paths[:len(s.paths)-1]
		s.step(next)
	}
	return s.live
}

// A path is one way through the code after the call.
type path struct {
	pc, sp    core.Addr
	registers []assignment // made on the way, in order
	slots     []core.Addr  // assigned on the way
}

type assignment struct {
	register int
	from     core.Addr // the slot that it is a copy of, or 0
}

type search struct {
	machine
	proc  *core.Process
	frame *unwind.Frame
	seen  map[core.Addr]bool
	paths []path
	live  []Word
}

// step reads one instruction, and queues those that may follow it.
func (s *search) step(at path) {
	code, _ := s.proc.Bytes(at.pc, s.longest) // decode refuses none
	inst, ok := s.decode(code, at.pc)
	if !ok || s.seen[at.pc] {
		return
	}
	s.seen[at.pc] = true
	for _, o := range inst.reads {
		if w, ok := s.read(&at, o); ok && !slices.Contains(s.live, w) {
			s.live = append(s.live, w)
		}
	}
	for _, c := range inst.copies {
		w, _ := s.read(&at, c.from)
		at.registers = append(slices.Clip(at.registers), assignment{c.register, w.Slot})
	}
	for _, o := range inst.writes {
		if o.memory {
			at.slots = append(slices.Clip(at.slots), s.slot(&at, o))
		} else {
			at.registers = append(slices.Clip(at.registers), assignment{register: o.register})
		}
	}
	at.pc, at.sp = at.pc.Add(int64(inst.length)), at.sp.Add(inst.spStep)
	if inst.restores {
		at.sp = 0
	}
	if inst.resizes {
		return
	}
	if inst.target != 0 {
		jump := at
		jump.pc = inst.target
		s.paths = append(s.paths, jump)
	}
	if !inst.last {
		s.paths = append(s.paths, at)
	}
}

// read returns the word that an operand has, if the frame held that word at the call.
func (s *search) read(at *path, o operand) (Word, bool) {
	if o.memory {
		slot := s.slot(at, o)
		if slices.Contains(at.slots, slot) {
			return Word{}, false
		}
		return s.wordAt(slot)
	}
	for _, a := range slices.Backward(at.registers) {
		if a.register == o.register {
			return s.wordAt(a.from)
		}
	}
	w, known := s.frame.Regs.Get(o.register)
	return Word{Value: w}, known && slices.Contains(s.calleeSaved, o.register)
}

func (s *search) wordAt(slot core.Addr) (Word, bool) {
	if slot < s.frame.SP || slot >= s.frame.CFA || slot%8 != 0 {
		return Word{}, false
	}
	w, err := s.proc.Word(slot)
	return Word{w, slot}, err == nil
}

// slot returns the address of an operand in memory, or 0 if that is not known.
func (s *search) slot(at *path, o operand) core.Addr {
	if o.register == s.sp {
		return at.sp.Add(o.offset)
	}
	base, known := s.read(at, operand{register: o.register})
	if !known {
		return 0
	}
	return core.Addr(base.Value).Add(o.offset)
}
