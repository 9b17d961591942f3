package stress

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/x86"
)

// A pointer is what is known of a word that points into the OCaml heap. Copies
// of the word share it, so it never changes.
type pointer struct {
	addr  core.Addr
	block core.Addr // the value that it was computed from, or 0 if that is unknown

	// origin completes "the value that is": "its second argument".
	origin string

	// At most one of these says why it may no longer be used.
	stale *staleness
	kept  *keptPointer
}

// toBlock returns a pointer that is a whole value.
func toBlock(a core.Addr, origin string) *pointer { return &pointer{addr: a, block: a, origin: origin} }

func (p *pointer) isStale() bool { return p != nil && (p.stale != nil || p.kept != nil) }

// moved returns p after arithmetic has made it addr.
func (p *pointer) moved(addr core.Addr) *pointer {
	derived := *p
	derived.addr = addr
	return &derived
}

// A staleness says where a pointer was when the collector first could have run.
type staleness struct {
	*gcPoint
	addr, block core.Addr
	slot        core.Addr // 0 for a register
}

// A gcPoint is a call in which the collector can run.
type gcPoint struct {
	callee string
	effect effect
	callStack
	roots map[core.Addr]bool
	entry *frame // the stub's, at its first instruction; nil if that was not seen
}

// A shadow says which registers and stack slots hold pointers into the heap.
// Code that is not traced may overwrite a slot, so each is compared before use.
type shadow struct {
	regs    [x86.Registers]*pointer
	vectors [x86.Vectors][]*pointer // in any of their lanes
	slots   map[core.Addr]*pointer

	// unread marks the registers that were assigned and not read since. No debug
	// information is needed to tell those for arguments or a result, and not scratch.
	unread [x86.Registers]bool
}

func (s *shadow) set(reg int, p *pointer) { s.regs[reg], s.unread[reg] = p, true }

// passed returns the pointer that a register hands to a callee or caller, or nil.
func (s *shadow) passed(reg int) *pointer {
	if !s.unread[reg] {
		return nil
	}
	return s.regs[reg]
}

// clobber forgets what a call need not preserve.
func (s *shadow) clobber() {
	for _, reg := range x86.CallerSaved {
		s.regs[reg], s.unread[reg] = nil, false
	}
	clear(s.vectors[:])
}

// overwrite forgets the slots that a store touches.
func (s *shadow) overwrite(a core.Addr, size int) {
	for slot := a &^ (wordSize - 1); slot < a+core.Addr(size); slot += wordSize {
		delete(s.slots, slot)
	}
}

// An access is the memory that an instruction touches.
type access struct {
	addr core.Addr
	size int
	// through is the pointer that the address is computed from, or nil.
	through *pointer
	writes  bool
}

// accessOf returns the memory operand of inst, which is about to run.
func (s *shadow) accessOf(inst *x86.Inst, cpu *x86.CPU) (a access, ok bool) {
	for i, arg := range inst.Args {
		m, isMemory := arg.(x86asm.Mem)
		if !isMemory {
			continue
		}
		a = access{addr: cpu.Address(inst, m), size: inst.MemBytes, writes: inst.WritesFirst() && i == 0 || inst.Op == x86asm.XCHG}
		if base, size := x86.General(m.Base); size == wordSize {
			a.through = s.regs[base]
		}
		if index, size := x86.General(m.Index); size == wordSize && m.Scale == 1 && a.through == nil {
			a.through = s.regs[index]
		}
		return a, true
	}
	return a, false
}

// noteReads clears unread for the registers that inst takes a value from. A test
// of an argument against a constant often comes between its load and the call.
func (s *shadow) noteReads(inst *x86.Inst) {
	_, constant := inst.Args[1].(x86asm.Imm)
	if inst.Op == x86asm.TEST || inst.Op == x86asm.CMP && constant || inst.Op == x86asm.NOP {
		return
	}
	read := func(r x86asm.Reg) {
		if n, size := x86.General(r); size != 0 {
			s.unread[n] = false
		}
	}
	for _, arg := range inst.Args {
		switch arg := arg.(type) {
		case x86asm.Reg:
			read(arg)
		case x86asm.Mem:
			read(arg.Base)
			read(arg.Index)
		}
	}
}

// sources returns the pointers in the operands that the instruction reads.
func (tr *trace) sources(inst *x86.Inst, memory access) (found []*pointer) {
	for i, arg := range inst.Args {
		if i == 0 && replacesFirst(inst) {
			continue
		}
		switch arg := arg.(type) {
		case x86asm.Reg:
			if n, size := x86.General(arg); size == wordSize {
				found = append(found, tr.regs[n])
			} else if n, ok := x86.Vector(arg); ok {
				found = append(found, tr.vectors[n]...)
			}
		case x86asm.Mem:
			if inst.Op == x86asm.LEA {
				found = append(found, memory.through)
			}
			for at := 0; at+wordSize <= memory.size && inst.Accesses(); at += wordSize {
				found = append(found, tr.load(memory.addr+core.Addr(at), memory.through))
			}
		}
	}
	return slices.DeleteFunc(found, func(p *pointer) bool { return p == nil })
}

// replacesFirst reports whether the old contents of the first operand are lost whole.
func replacesFirst(inst *x86.Inst) bool {
	switch inst.Op {
	case x86asm.MOV, x86asm.LEA, x86asm.POP, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.MOVQ, x86asm.MOVD,
		x86asm.MOVAPS, x86asm.MOVUPS, x86asm.MOVAPD, x86asm.MOVUPD, x86asm.MOVDQA, x86asm.MOVDQU, x86asm.MOVSD_XMM:
		return true
	}
	_, toMemory := inst.Args[0].(x86asm.Mem)
	return inst.IsVex() && inst.WritesFirst() || toMemory && (inst.Op == x86asm.MOVHPS || inst.Op == x86asm.MOVLPS)
}

// result returns the pointer, if any, that an instruction made of its sources,
// given the word that it produced. Comparing values covers every kind of move,
// conditional or not, without knowing the instruction.
func (tr *trace) result(op x86asm.Op, sources []*pointer, word core.Addr) *pointer {
	var copied *pointer
	for _, p := range sources {
		if p.addr == word && (copied == nil || copied.isStale()) { // of two equal words, believe the sound one
			copied = p
		}
	}
	if len(sources) == 2 && op == x86asm.SUB && sources[0].block != sources[1].block {
		tr.blocksMixed = true
	}
	if copied != nil || len(sources) != 1 {
		return copied
	}
	from := sources[0]
	distance := max(word, from.addr) - min(word, from.addr)
	switch op {
	case x86asm.ADD, x86asm.SUB, x86asm.LEA, x86asm.INC, x86asm.DEC:
		if distance < from.addr/2 { // or else it is an offset between two pointers
			return from.moved(word)
		}
	case x86asm.AND:
		const widestVector = 64
		if distance < widestVector {
			return from.moved(word)
		}
	}
	return nil
}

// propagate updates the shadow for the instruction that has just run.
func (tr *trace) propagate(step *step, cpu *x86.CPU) {
	inst := step.inst
	for n, p := range tr.regs { // some instructions assign registers that they do not name
		if cpu.Regs[n] != step.before.Regs[n] && p != nil {
			tr.regs[n] = nil
		}
	}
	switch inst.Op {
	case x86asm.PUSH:
		tr.store(step, access{addr: cpu.SP(), size: wordSize})
	case x86asm.CALL:
		tr.overwrite(cpu.SP(), wordSize)
	case x86asm.POP:
		// A pop into a scratch register only moves the stack pointer.
		reg, _ := inst.Args[0].(x86asm.Reg)
		if n, _ := x86.General(reg); slices.Contains(x86.CalleeSaved[:], n) {
			tr.regs[n] = tr.slot(step.before.SP())
		}
		return
	}
	if step.memory.writes && inst.Accesses() {
		tr.store(step, step.memory)
	}
	reg, toRegister := inst.Args[0].(x86asm.Reg)
	if !toRegister || !inst.WritesFirst() {
		return
	}
	if n, size := x86.General(reg); size == wordSize {
		tr.set(n, tr.result(inst.Op, step.sources, cpu.Reg(n)))
	} else if size != 0 {
		tr.set(n, nil)
	} else if n, ok := x86.Vector(reg); ok {
		const mostLanes = 8
		tr.vectors[n] = step.sources[max(len(step.sources)-mostLanes, 0):]
	}
}

// slot returns the pointer in a stack slot, if it is still there.
func (tr *trace) slot(a core.Addr) *pointer {
	if p := tr.slots[a]; p != nil && tr.t.Word(a) == p.addr {
		return p
	}
	return nil
}

// collect makes stale every pointer that no root covers.
func (tr *trace) collect(point *gcPoint) {
	tr.collected, tr.epoch, tr.unfilled, tr.major, tr.written = point, tr.nextEpoch(), nil, nil, 0
	tr.calledBack = tr.calledBack || point.effect&allocates == 0 && point.effect&(releases|acquires) == 0
	staled := func(p *pointer, slot core.Addr) *pointer {
		if p == nil || p.isStale() {
			return p
		}
		return &pointer{addr: p.addr, block: p.block, origin: p.origin, stale: &staleness{point, p.addr, p.block, slot}}
	}
	for n, p := range tr.regs {
		tr.regs[n] = staled(p, 0)
	}
	for slot, p := range tr.slots {
		switch {
		case !point.roots[slot] && !tr.registered[slot] && (slot < tr.frames[0].cfa || !tr.heap.isGlobalRoot(slot)):
			tr.slots[slot] = staled(p, slot)
		case !p.isStale(): // follow the block, in case the collector did run
			addr := tr.t.Word(slot)
			tr.slots[slot] = toBlock(addr, p.origin)
			if addr%wordSize != 0 || addr == 0 {
				delete(tr.slots, slot)
			}
		}
	}
}
