package stress

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/check"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/tracer"
	"github.com/camlscope/camlscope/internal/x86"
)

// An outgoing is a stretch of code that a trace lets run at full speed: a call
// of the runtime or of a C library, or a repeated instruction.
type outgoing struct {
	resumeAt, sp core.Addr
	regs         x86.CPU // before it
	// passing says that it is not a call, so that the registers stay as they are.
	passing bool

	callee    string
	effect    effect
	arguments []*pointer
	roots     map[core.Addr]bool
	guards    []*guard
	youngPtr  core.Addr
	epoch     epoch
	collected bool // as a trace within it has seen
	passedBy  int  // how often other calls have hit its breakpoint
}

// callOut checks a call that the trace does not follow, and waits for its return.
// The thread is at the callee's first instruction.
func (tr *trace) callOut(to callee, does effect, cpu *x86.CPU) {
	callee := *tr.top()
	tr.frames = tr.frames[:len(tr.frames)-1]
	call := outgoing{resumeAt: callee.ret, sp: callee.cfa, regs: *cpu, callee: cmp.Or(to.name, "a C function"), effect: does, epoch: tr.epoch}
	if tr.lock != released {
		call.roots, call.youngPtr = tr.localRoots(), tr.heap.field(release.YoungPtr)
	} else {
		call.roots = tr.call.roots
	}
	tr.checkPermitted(&call)
	tr.checkArguments(&call, cpu)
	if does&(collects|releases) != 0 {
		tr.checkRoots(&call)
	}
	switch {
	case tr.done:
	case does&raises != 0:
		tr.finish()
	default:
		tr.suspend(call)
	}
}

// checkPermitted checks that the thread may call this function of the runtime now.
func (tr *trace) checkPermitted(call *outgoing) {
	switch {
	case tr.lock != held && call.effect&(needsLock|acquires) != 0 && tr.stub == nil && !tr.entered && tr.isUnregistered():
		tr.report(verify.UnregisteredThread, 0, func(w *findingWriter) { w.unregistered(call.callee) })
	case tr.lock == released && call.effect&needsLock != 0:
		tr.report(verify.NoLock, 0, func(w *findingWriter) { w.withoutLock("calls " + check.CName(call.callee)) })
	case tr.lock == held && call.effect&acquires != 0:
		tr.report(verify.NoLock, 0, (*findingWriter).acquiredTwice)
	case tr.noalloc && call.effect&needsState != 0:
		tr.report(verify.Noalloc, 0, func(w *findingWriter) { w.inNoalloc(call.callee, call.effect) })
	default:
		return
	}
	tr.done = true // the runtime's state cannot be trusted from here on
}

// isUnregistered reports whether the runtime has never heard of the thread.
func (tr *trace) isUnregistered() bool {
	others, err := tr.t.StopOthers()
	if err != nil {
		return false
	}
	r, err := tr.read(tr.t, others)
	if err != nil {
		return false
	}
	all, err := r.Threads()
	tr.entered = err != nil || r.Knows(all[0])
	return !tr.entered
}

func (tr *trace) checkArguments(call *outgoing, cpu *x86.CPU) {
	for i, reg := range x86.Arguments {
		p := tr.passed(reg)
		switch late, readsLate := lateReads[call.callee]; {
		case tr.done:
			return
		case p.isStale():
			tr.reportStale(p, "passes it to "+call.callee)
		case p != nil && tr.lock == released && call.effect&registers == 0:
			tr.report(verify.NoLock, p.addr, func(w *findingWriter) {
				w.withoutLock(fmt.Sprintf("passes %s to %s", w.pointerInto(p), call.callee))
			})
		case readsLate && late == i && tr.regs[reg] != nil && call.effect != 0:
			p = tr.regs[reg]
			tr.report(verify.Unrooted, p.addr, func(w *findingWriter) { w.readLate(p, call.callee) })
		case p != nil && call.effect == 0:
			tr.handOver(p, call.callee)
		}
		if p := tr.regs[reg]; p != nil && !p.isStale() {
			call.arguments = append(call.arguments, p)
		}
	}
	first := cpu.Reg(x86.RDI)
	switch {
	case call.effect&stores != 0:
		tr.checkModify(first, tr.regs[x86.RDI], tr.regs[x86.RSI], cpu.Reg(x86.RSI))
	case call.effect&registers != 0:
		tr.register(first)
	case takesArray(call.callee):
		const mostArguments = 256
		for i := range min(core.Addr(uint32(cpu.Regs[x86.RSI])), mostArguments) {
			if p := tr.slot(cpu.Reg(x86.RDX) + i*wordSize); p.isStale() {
				tr.reportStale(p, "passes it to "+call.callee)
			}
		}
	case call.effect == 0:
		tr.handedOut = tr.handedOut || len(call.arguments) > 0 && !strings.HasPrefix(call.callee, "caml_")
		for _, p := range call.arguments {
			tr.mayWrite(call, p.block)
		}
		for _, reg := range x86.Arguments { // it may assign a variable through its address
			if tr.slots[cpu.Reg(reg)].isStale() {
				delete(tr.slots, cpu.Reg(reg))
			}
		}
	}
}

// mayWrite guards a block that a call is handed. The call may fill it, as memcpy does.
func (tr *trace) mayWrite(call *outgoing, block core.Addr) {
	call.guards = append(call.guards, tr.guardBlock(block, true))
	tr.unfilled = slices.DeleteFunc(tr.unfilled, func(b *unfilledBlock) bool { return b.addr == block })
}

// checkRoots checks what the collector would find in the local roots.
func (tr *trace) checkRoots(call *outgoing) {
	rooted := map[core.Addr]bool{}
	for slot := range call.roots {
		p := tr.slot(slot)
		if p.isStale() {
			tr.reportStale(p, "has it in a root at its call of "+call.callee)
		} else if p != nil {
			rooted[p.addr] = true
		}
	}
	tr.checkFilled(func(block core.Addr) bool { return rooted[block] }, "calls "+call.callee)
}

// runRepeated lets a string instruction run, which a step would take one byte at a time.
func (tr *trace) runRepeated(inst *x86.Inst, cpu *x86.CPU) {
	call := outgoing{resumeAt: inst.Next(), sp: cpu.SP(), regs: *cpu, passing: true}
	if p := tr.regs[x86.RDI]; p != nil {
		tr.mayWrite(&call, p.block)
	}
	if p := tr.regs[x86.RSI]; p != nil && inst.ReadsString() {
		tr.checkAccess(access{addr: p.addr, through: p})
	}
	tr.regs[x86.RDI], tr.regs[x86.RSI], tr.regs[x86.RCX] = nil, nil, nil
	tr.suspend(call)
}

func (tr *trace) suspend(call outgoing) {
	tr.call = call
	tr.suspended[tr.t.ID] = append(tr.suspended[tr.t.ID], tr)
	tr.t.SetBreakpoint(call.resumeAt)
}

// awaiting returns the trace that t's breakpoint is for, if any, and drops those
// that will never resume: an exception has left their frames, or other calls
// hit their breakpoint so often that the program would crawl.
func (p *process) awaiting(t *tracer.Thread, cpu *x86.CPU) (found *trace) {
	const mostPassersBy = 100
	var dropped []*trace
	for id, traces := range p.suspended {
		p.suspended[id] = slices.DeleteFunc(traces, func(tr *trace) bool {
			if id == t.ID && tr.call.endsAt(cpu) {
				found = tr
				return true
			}
			if tr.call.resumeAt == cpu.PC {
				tr.call.passedBy++
			}
			if gone := id == t.ID && tr.call.sp <= cpu.SP(); !gone && tr.call.passedBy < mostPassersBy {
				return false
			}
			dropped = append(dropped, tr)
			return true
		})
		if len(p.suspended[id]) == 0 {
			delete(p.suspended, id)
		}
	}
	for _, tr := range dropped {
		// The code after the call still has to be checked, by some later call.
		pc, site := tr.call.resumeAt, tr.step.inst.PC
		if _, covered := p.covered[pc]; !covered && p.functionAt(pc) != nil && p.functionAt(pc) == p.functionAt(site) {
			p.branches[pc] = &branch{}
		}
		p.refresh(t, pc)
	}
	return found
}

// endsAt reports whether cpu is the end of this very call, and not of a later one from the same place.
func (call *outgoing) endsAt(cpu *x86.CPU) bool {
	return cpu.PC == call.resumeAt && cpu.SP() == call.sp &&
		!slices.ContainsFunc(x86.CalleeSaved[:], func(reg int) bool { return cpu.Regs[reg] != call.regs.Regs[reg] })
}

// resume takes in what the code that ran unseen has done.
func (tr *trace) resume() {
	call, cpu := tr.call, tr.t.CPU()
	tr.call.resumeAt = 0
	if call.passing {
		for _, g := range call.guards {
			tr.checkGuard(g, "")
		}
		return
	}
	tr.clobber()
	maps.DeleteFunc(tr.slots, func(slot core.Addr, _ *pointer) bool { return slot < cpu.SP() })
	wasLocked := tr.lock != released
	tr.noteLock(call.effect, &cpu)
	result := cpu.Reg(x86.RAX)
	moved := wasLocked && tr.lock != released && tr.heap.field(release.YoungPtr) != call.youngPtr
	atom := call.effect&allocates != 0 && tr.heap.header(result).Wosize() == 0
	if !wasLocked && tr.lock == held || call.effect&acquires != 0 {
		call.roots = tr.localRoots() // the trace may have started after the release
	}
	// Without the lock there is no list of roots to go by, and the release has made its pointers stale.
	stayedUnlocked := !wasLocked && tr.lock == released
	if !stayedUnlocked && (call.effect&(collects|releases|acquires) != 0 && !atom || moved || call.collected) {
		tr.collect(&gcPoint{callee: call.callee, effect: call.effect, callStack: tr.here(), roots: call.roots, entry: tr.entry})
	} else if wasLocked {
		for _, g := range call.guards {
			tr.checkGuard(g, call.callee)
		}
	}
	tr.set(x86.RAX, tr.resultOf(&call, result))
	if tr.top().cfa == cpu.SP() && !tr.done { // it was a tail call
		cpu.Regs[x86.RSP] -= wordSize
		tr.checkReturn(&cpu)
		tr.returned()
	}
}

func (tr *trace) noteLock(does effect, cpu *x86.CPU) {
	tr.entered = tr.entered || does&entersThread != 0
	switch {
	case tr.layout.multicore():
		tr.updateLock(cpu)
	case does&releases != 0, does&entersThread != 0 && uint32(cpu.Regs[x86.RAX]) != 0:
		tr.lock = released
	case does&acquires != 0:
		tr.lock = held
	case tr.heap.state == 0: // the call may have started the runtime
		tr.heap.state = tr.heap.lockedState(cpu)
	}
}

// resultOf returns what is known of the word that a call has returned.
func (tr *trace) resultOf(call *outgoing, word core.Addr) *pointer {
	if call.effect&(allocates|callsBack) != 0 || call.effect == collects {
		if !tr.heap.isBlock(word) {
			return nil
		}
		if call.effect&allocates != 0 {
			tr.noteAllocation(word, call)
		}
		return toBlock(word, "the result of "+call.callee)
	}
	if p := tr.handedBack(word); p != nil && call.effect == 0 {
		return p
	}
	for _, p := range call.arguments { // as from memchr
		if size := tr.heap.header(p.block).Wosize(); p.block != 0 && tr.epoch == call.epoch && word-p.block < core.Addr(size)*repr.WordSize {
			return p.moved(word)
		}
	}
	return nil
}
