package stress

import (
	"iter"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/x86"
)

// A branch is a jump that no traced call has taken. Its target has a breakpoint,
// so the first call to get there is traced from there on, however late it comes.
//
// That call's earlier instructions were not seen. It starts from what was true
// at the jump in every call that was.
type branch struct {
	stub  *function // nil if several reach it
	lock  lockState
	regs  [x86.Registers]*pointer
	slots map[core.Addr]*pointer // by distance below the frame's CFA
}

// noteBranch records the state in which a jump to target was not taken.
func (tr *trace) noteBranch(target core.Addr, cpu *x86.CPU) {
	if _, covered := tr.covered[target]; covered || target == cpu.PC || tr.functionAt(target) == nil {
		return
	}
	cfa := tr.top().cfa
	b := tr.branches[target]
	if b == nil {
		b = &branch{stub: tr.stub, lock: tr.lock, regs: tr.regs, slots: map[core.Addr]*pointer{}}
		for slot := range tr.slots {
			if slot < cfa && slot >= cpu.SP()-redZone {
				b.slots[cfa-slot] = tr.slot(slot)
			}
		}
		tr.branches[target] = b
		tr.t.SetBreakpoint(target)
		return
	}
	if b.stub != tr.stub {
		b.stub = nil
	}
	if b.lock != tr.lock {
		b.lock = unknown
	}
	for n, p := range b.regs {
		b.regs[n] = common(p, tr.regs[n])
	}
	for distance, p := range b.slots {
		b.slots[distance] = common(p, tr.slots[cfa-distance])
	}
}

// common returns a pointer of which only what holds of both a and b is known.
func common(a, b *pointer) *pointer {
	if a == nil || b == nil {
		return nil
	}
	if a == b {
		return a
	}
	both := *a
	if a.addr != a.block || b.addr != b.block {
		both.block = 0
	}
	if a.stale == nil || b.stale == nil || a.stale.site() != b.stale.site() {
		both.stale = nil
	}
	return &both
}

// inherit fills in the shadow of a trace that starts at a branch in f.
func (tr *trace) inherit(b *branch, f *function, cpu *x86.CPU) {
	if tr.stub != nil && tr.stub.stub == nil && b.stub != nil { // the stub has made a tail call
		tr.stub = b.stub
	}
	if tr.lock == unknown {
		tr.lock = b.lock
	}
	unavoidable := map[core.Addr]bool{}
	now := func(then *pointer, word core.Addr) *pointer {
		if then == nil || !tr.heap.moves(word) && !contains(tr.layout.static, word) {
			return nil
		}
		p := &pointer{addr: word, origin: then.origin}
		if then.addr == then.block && tr.heap.isBlock(word) {
			p.block = word
		} else if then.addr == then.block {
			return nil // an integer this time
		}
		if then.stale == nil {
			return p
		}
		site := then.stale.site()
		if _, known := unavoidable[site]; !known {
			unavoidable[site] = tr.dominates(f, site, cpu.PC)
		}
		if unavoidable[site] {
			p.stale = then.stale
		}
		return p
	}
	for n, p := range b.regs {
		tr.regs[n] = now(p, cpu.Reg(n))
	}
	cfa := tr.top().cfa
	for distance, then := range b.slots {
		if p := now(then, tr.t.Word(cfa-distance)); p != nil {
			tr.slots[cfa-distance] = p
		}
	}
}

// instructions decodes a function from its start.
func (tr *trace) instructions(f *function) iter.Seq[x86.Inst] {
	const longest = 1 << 16
	return x86.Instructions(f.start, tr.t.Code(f.start, int(min(f.end-f.start, longest))))
}

// casesOf returns where a jump table in f may lead: to code that nothing falls into.
func (tr *trace) casesOf(f *function) []core.Addr {
	if f.cases != nil {
		return f.cases
	}
	f.cases = []core.Addr{}
	reached := true
	for inst := range tr.instructions(f) {
		if !reached && (inst.Op == x86asm.NOP || inst.Op == x86asm.INT) { // padding
			continue
		}
		if !reached {
			f.cases = append(f.cases, inst.PC)
		}
		reached = inst.FallsThrough() && !tr.raisesAt(&inst)
	}
	return f.cases
}

func (tr *trace) raisesAt(inst *x86.Inst) bool {
	return inst.Op == x86asm.CALL && effectOf(tr.calleeAt(inst.Target()).name)&raises != 0
}

// dominates reports whether every path from the start of f to target runs the instruction at site.
func (tr *trace) dominates(f *function, site, target core.Addr) bool {
	code := map[core.Addr]x86.Inst{}
	for inst := range tr.instructions(f) {
		code[inst.PC] = inst
	}
	if _, ok := code[site]; !ok {
		return false
	}
	seen := map[core.Addr]bool{site: true}
	for todo := []core.Addr{f.start}; len(todo) > 0; todo = todo[1:] {
		inst, ok := code[todo[0]]
		if !ok || seen[inst.PC] {
			continue
		}
		seen[inst.PC] = true
		if inst.FallsThrough() && !tr.raisesAt(&inst) {
			todo = append(todo, inst.Next())
		}
		switch {
		case inst.Op == x86asm.JMP && inst.Target() == 0:
			todo = append(todo, tr.casesOf(f)...)
		case inst.Op != x86asm.CALL:
			todo = append(todo, inst.Target())
		}
	}
	return !seen[target]
}
