package stress

import (
	"cmp"
	"encoding/binary"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/tracer"
	"github.com/camlscope/camlscope/internal/x86"
)

// A trace follows one call on one thread. It steps through the binding's own
// code, and waits at a breakpoint while other code runs.
type trace struct {
	*process
	heap heap
	t    *tracer.Thread
	shadow

	stub    *function // that OCaml called; nil on a thread that C started
	noalloc bool
	// whole says that every instruction of the stub's call has been seen.
	whole bool
	// outer is the suspended trace whose call has led here through C alone, or nil.
	outer  *trace
	frames []frame // outermost first
	entry  *frame  // the stub's, at its first instruction
	lock   lockState

	collected  *gcPoint // the latest
	epoch      epoch
	youngStart core.Addr // the allocation pointer when the trace began

	unfilled   []*unfilledBlock
	keeps      []*keptPointer     // what it has put in C's memory
	major      []core.Addr        // blocks made in the major heap since the last GC point
	rawStrings bool               // it has made a string with a general allocator, and so writes the padding itself
	calledBack bool               // OCaml code may have run, so young blocks need not be its own
	handedOut  bool               // it has passed a pointer to code that is not traced, which may have stored it
	registered map[core.Addr]bool // global roots that this call has registered
	entered    bool               // its thread is known to be registered
	// blocksMixed says that the code reaches one block by an offset from another, as
	// an optimised loop may. A pointer's block is then no guide to its bounds.
	blocksMixed bool

	written   core.Addr // the block that was last written to, since the last GC point
	lastWrite step
	recent    []core.Addr // the latest instructions
	visited   map[core.Addr]bool
	idle      int // steps since an instruction ran for the first time in this call
	done      bool

	step step     // in progress
	call outgoing // in progress
}

// An epoch numbers the time from one GC point of a trace to the next, in which no block moves.
type epoch uint64

func (prog *program) nextEpoch() epoch {
	prog.epochs++
	return prog.epochs
}

// A frame is a call of a traced function.
type frame struct {
	cfa, ret core.Addr
	// regs is the registers before the latest instruction that ran in it.
	regs x86.CPU
}

// top returns the innermost frame.
func (tr *trace) top() *frame { return &tr.frames[len(tr.frames)-1] }

// A callStack is a copy of a trace's frames, from which variables can be named later.
type callStack struct {
	frames []frame // outermost first
	base   core.Addr
	words  []byte
}

func (tr *trace) here() callStack {
	const most = 1 << 14
	base := tr.step.before.SP() - redZone
	words, _ := liveMemory{tr.t}.Bytes(base, int(min(tr.frames[0].cfa-base, most)))
	return callStack{slices.Clone(tr.frames), base, words}
}

// site returns the address of the instruction in the innermost frame.
func (s *callStack) site() core.Addr { return s.frames[len(s.frames)-1].regs.PC }

// wordAt returns the word that was at a, or 0 if that is not in the frames.
func (s *callStack) wordAt(a core.Addr) core.Addr {
	if a < s.base || a-s.base+wordSize > core.Addr(len(s.words)) {
		return 0
	}
	return core.Addr(binary.LittleEndian.Uint64(s.words[a-s.base:]))
}

// A step is an instruction, and what it found.
type step struct {
	inst    *x86.Inst
	before  x86.CPU
	memory  access
	sources []*pointer
	guard   *guard
}

// A lockState says whether a thread holds the runtime lock.
type lockState uint8

const (
	unknown lockState = iota
	held
	released
)

// mostRecent is enough instructions to reach from a function's end to its return statement.
const mostRecent = 32

// run follows the thread until it has to run by itself.
func (tr *trace) run() {
	for !tr.done && tr.call.resumeAt == 0 {
		cpu := tr.t.CPU()
		inst, ok := tr.fetch(cpu.PC)
		if !ok || inst.Op == x86asm.SYSCALL {
			return
		}
		if tr.idle > mostIdleSteps {
			tr.leaveLoop()
			return
		}
		tr.prepare(inst, &cpu)
		switch {
		case tr.done:
		case inst.Repeats():
			tr.runRepeated(inst, &cpu)
		case tr.t.Emulate(inst):
			tr.executed()
		default:
			tr.stepping[tr.t.ID] = tr
			tr.t.Step()
			return
		}
	}
}

// fetch returns the instruction at pc, and marks it as covered.
func (tr *trace) fetch(pc core.Addr) (*x86.Inst, bool) {
	tr.idle++
	if !tr.visited[pc] {
		tr.visited[pc], tr.idle = true, 0
	}
	if inst, ok := tr.covered[pc]; ok {
		return inst, true
	}
	if tr.branches[pc] != nil {
		delete(tr.branches, pc)
		tr.refresh(tr.t, pc)
	}
	inst, ok := x86.Decode(pc, tr.t.Code(pc, x86.MaxLength))
	if ok {
		tr.covered[pc] = &inst
	}
	return &inst, ok
}

// prepare checks an instruction that is about to run.
func (tr *trace) prepare(inst *x86.Inst, cpu *x86.CPU) {
	memory, hasMemory := tr.accessOf(inst, cpu)
	tr.step = step{inst: inst, before: *cpu, memory: memory, sources: tr.sources(inst, memory)}
	tr.top().regs = *cpu
	tr.recent = append(tr.recent[max(len(tr.recent)-mostRecent, 0):], inst.PC)
	tr.noteReads(inst)
	if hasMemory && inst.Accesses() && memory.through != nil {
		tr.checkAccess(memory)
	}
	if inst.Op == x86asm.RET {
		tr.checkReturn(cpu)
	}
}

// executed takes in the instruction that has just run.
func (tr *trace) executed() {
	cpu, inst := tr.t.CPU(), tr.step.inst
	tr.propagate(&tr.step, &cpu)
	tr.checkGuard(tr.step.guard, "")
	switch {
	case inst.Op == x86asm.RET:
		tr.returned()
	case inst.Op == x86asm.CALL:
		tr.frames = append(tr.frames, frame{cfa: cpu.SP() + wordSize, ret: inst.Next()})
		tr.enter(&cpu)
	case inst.IsBranch() || inst.Op == x86asm.JMP:
		tr.jumped(inst, &cpu)
	}
}

// jumped notes the ways that a jump did not go, and takes one out of its function for a call.
func (tr *trace) jumped(inst *x86.Inst, cpu *x86.CPU) {
	from, to := tr.functionAt(inst.PC), tr.functionAt(cpu.PC)
	switch {
	case inst.IsBranch():
		tr.noteBranch(inst.Next(), cpu)
		tr.noteBranch(inst.Target(), cpu)
	case inst.Target() == 0 && from == to:
		for _, target := range tr.casesOf(from) {
			tr.noteBranch(target, cpu)
		}
	}
	switch tail := cpu.SP()+wordSize == tr.top().cfa; {
	case from == to:
	case tail:
		// The caller's frame is gone, but findings should still name its line.
		tr.frames = append(tr.frames, frame{cfa: tr.top().cfa, ret: tr.top().ret})
		tr.enter(cpu)
	case to == nil: // and not to the cold part of the same function
		tr.done = true
	}
}

// enter decides whether to follow a call that has just been made.
func (tr *trace) enter(cpu *x86.CPU) {
	to := tr.calleeAt(cpu.PC)
	to.name = cmp.Or(to.name, tr.imports[tr.step.memory.addr].name)
	f, caller := tr.functionAt(to.addr), tr.functionAt(tr.step.inst.PC)
	handed := slices.ContainsFunc(x86.Arguments[:], func(reg int) bool { return tr.regs[reg] != nil })
	switch {
	case f == nil:
		tr.callOut(to, effectOf(to.name), cpu)
	// A plain C function is followed only one call deep, and only if it may have been given a pointer.
	case !f.binding && (!handed || caller == nil || !caller.binding):
		tr.callOut(to, 0, cpu)
	case to.addr != cpu.PC: // through the dynamic linker
		tr.suspend(outgoing{resumeAt: to.addr, sp: cpu.SP(), regs: *cpu, passing: true})
	}
}

// returned leaves the innermost frame, and those that made tail calls to it.
func (tr *trace) returned() {
	cfa := tr.top().cfa
	tr.frames = slices.DeleteFunc(tr.frames, func(f frame) bool { return f.cfa <= cfa })
	tr.unread = [x86.Registers]bool{x86.RAX: tr.unread[x86.RAX]}
	if len(tr.frames) == 0 {
		tr.finish()
	}
}

// finish ends a trace whose call has returned or raised.
func (tr *trace) finish() {
	tr.settleKept()
	tr.done = true
	if tr.outer != nil && tr.collected != nil {
		tr.outer.call.collected = true
	}
}

// checkReturn checks what a function leaves behind as it returns. The stack
// pointer is at the return address.
func (tr *trace) checkReturn(cpu *x86.CPU) {
	const largestFrame = 1 << 20
	if roots := tr.heap.field(release.LocalRoots); tr.lock == held && roots < cpu.SP() && cpu.SP()-roots < largestFrame {
		tr.report(verify.BadRoot, roots, (*findingWriter).plainReturn)
		tr.done = true // the next collection or CAMLparam would walk into the dead frame
		return
	}
	if !contains(tr.layout.fromCaml, tr.top().ret) {
		return
	}
	result := tr.passed(x86.RAX)
	switch {
	case tr.lock == released:
		tr.report(verify.NoLock, 0, (*findingWriter).returnWithoutLock)
	case result.isStale():
		tr.reportStale(result, "returns it")
	case tr.checkFilled(func(block core.Addr) bool { return block == cpu.Reg(x86.RAX) }, "returns"):
		tr.checkResult(cpu.Reg(x86.RAX))
	}
}
