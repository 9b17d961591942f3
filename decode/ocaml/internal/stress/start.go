package stress

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/internal/tracer"
	"github.com/camlscope/camlscope/internal/x86"
)

// start returns a trace for a thread that has hit a breakpoint, or nil if this call needs none.
func (p *process) start(t *tracer.Thread, cpu *x86.CPU) *trace {
	tr := &trace{
		process: p, t: t, heap: heap{layout: p.layout, t: t}, epoch: p.nextEpoch(),
		shadow: shadow{slots: map[core.Addr]*pointer{}}, visited: map[core.Addr]bool{}, registered: map[core.Addr]bool{},
	}
	tr.heap.state = tr.heap.lockedState(cpu)
	f, taken := p.functionAt(cpu.PC), p.branches[cpu.PC]
	atEntry := f != nil && f.start == cpu.PC && f.watched > 0
	if taken == nil && (!atEntry || !tr.wanted(f, cpu)) {
		return nil
	}
	if ret := t.Word(cpu.SP()); atEntry && contains(p.layout.fromCaml, ret) {
		tr.startStub(f, ret, cpu)
	} else if !tr.startWithin(cpu, atEntry) {
		delete(p.branches, cpu.PC)
		return nil
	}
	if taken != nil {
		tr.inherit(taken, f, cpu)
		tr.checkLoop()
	}
	if tr.stub != nil && tr.stub.stub != nil {
		tr.stub.stub.Ran = true
		tr.stub.stub.Checked++
	}
	tr.youngStart = tr.heap.field(release.YoungPtr)
	return tr
}

// A callShape is equal for calls that are likely to show the same faults.
type callShape struct {
	caller    core.Addr
	arguments [4]uint16
}

// wanted counts a call of f, and reports whether to trace it.
func (tr *trace) wanted(f *function, cpu *x86.CPU) bool {
	const mostShapes = 16
	shape := callShape{caller: tr.t.Word(cpu.SP())}
	if tr.layout.multicore() && !tr.layout.bytecode && !contains(tr.layout.compiled, shape.caller) && tr.heap.state != 0 {
		// The call came through caml_c_call, which left the return address on the fiber.
		top := tr.t.Word(tr.heap.field(release.CurrentStack))
		shape.caller = tr.t.Word(top)
		if !contains(tr.layout.compiled, shape.caller) { // it is a frame pointer
			shape.caller = tr.t.Word(top + wordSize)
		}
	}
	for i := range shape.arguments {
		if word := cpu.Reg(x86.Arguments[i]); tr.heap.isBlock(word) {
			header := tr.heap.header(word)
			shape.arguments[i] = uint16(header.Tag())<<8 | uint16(bits.Len(uint(header.Wosize())))
		}
	}
	wanted := f.forced > 0 || !f.seen[shape] && len(f.seen) < mostShapes
	if f.seen == nil {
		f.seen = map[callShape]bool{}
	}
	f.seen[shape], f.watched, f.forced = true, f.watched-1, max(f.forced-1, 0)
	return wanted
}

// startStub starts at the first instruction of a function that OCaml has called.
func (tr *trace) startStub(f *function, ret core.Addr, cpu *x86.CPU) {
	tr.stub, tr.whole, tr.lock = f, true, held
	tr.frames = []frame{{cfa: cpu.SP() + wordSize, ret: ret}}
	tr.entry = &frame{cfa: cpu.SP() + wordSize, ret: ret, regs: *cpu}
	// In OCaml 4, caml_c_call notes the return address and then jumps.
	tr.noalloc = contains(tr.layout.compiled, ret) && (tr.layout.multicore() || tr.heap.field(release.LastReturn) != ret)
	for i, reg := range x86.Arguments {
		if word := cpu.Reg(reg); tr.heap.isBlock(word) {
			tr.regs[reg] = toBlock(word, argumentName(i))
		}
	}
	// The rest are on the stack. A stub with fewer never reads these words.
	const mostOnStack = 16
	for i := range mostOnStack {
		slot := cpu.SP().Add(int64(i+1) * wordSize)
		if word := tr.t.Word(slot); tr.heap.isBlock(word) {
			tr.slots[slot] = toBlock(word, argumentName(len(x86.Arguments)+i))
		}
	}
}

func argumentName(i int) string { return fmt.Sprintf("argument %d", i+1) }

// startWithin starts anywhere else, for which it has to walk the stack. It
// reports false if that fails, or if the options leave this call out.
func (tr *trace) startWithin(cpu *x86.CPU, atEntry bool) bool {
	r, err := tr.read(tr.t, nil)
	if err != nil {
		return false
	}
	status := r.StatusOf(threads.Thread{Thread: r.Process().Threads()[0]})
	if !tr.takeFrames(status.Frames) {
		return false
	}
	if i := slices.IndexFunc(status.Frames, func(f threads.Frame) bool { return contains(tr.layout.fromCaml, f.PC) }); i > 0 {
		tr.stub = tr.functionAt(status.Frames[i-1].Site())
		tr.noalloc = tr.stub != nil && status.Frames[i].Kind == code.OCaml && r.DescriptorAt(status.Frames[i].PC) == nil
	} else {
		tr.whole = atEntry
	}
	if tr.stub != nil && tr.stub.skipped || tr.stub == nil && !tr.checker.options.Selects(r.SymbolName(cpu.PC)) {
		return false
	}
	if waiting := tr.suspended[tr.t.ID]; len(waiting) > 0 && atEntry && len(tr.frames) == 1 {
		tr.nest(waiting[len(waiting)-1], status.Frames)
	}
	tr.readLock(r, cpu)
	if atEntry && len(tr.frames) == 1 {
		for _, reg := range x86.Arguments {
			tr.regs[reg] = tr.handedBack(cpu.Reg(reg))
		}
	}
	return true
}

// takeFrames keeps the innermost frame, and its callers as long as they are the binding's.
func (tr *trace) takeFrames(stack []threads.Frame) bool {
	for i := 0; i+1 < len(stack) && stack[i].CFA != 0; i++ {
		f := tr.functionAt(stack[i].Site())
		if i > 0 && (f == nil || !f.binding && !strings.Contains(f.name, ".cold")) {
			break
		}
		kept := frame{cfa: stack[i].CFA, ret: stack[i+1].PC, regs: x86.CPU{PC: stack[i].Site()}}
		for n := range kept.regs.Regs {
			kept.regs.Regs[n], _ = stack[i].Regs.Get(n)
		}
		tr.frames = slices.Insert(tr.frames, 0, kept)
	}
	return len(tr.frames) > 0
}

// nest joins a function that a C library calls to the trace that called the library.
func (tr *trace) nest(outer *trace, stack []threads.Frame) {
	i := slices.IndexFunc(stack, func(f threads.Frame) bool { return f.SP == outer.call.sp && f.PC == outer.call.resumeAt })
	isBinding := func(f threads.Frame) bool {
		function := tr.functionAt(f.Site())
		return function != nil && function.binding
	}
	if i < 1 || outer.call.effect != 0 || slices.ContainsFunc(stack[1:i], isBinding) {
		return
	}
	tr.outer, tr.whole, tr.lock = outer, outer.whole, outer.lock
	tr.stub, tr.noalloc, tr.handedOut = outer.stub, outer.noalloc, outer.handedOut
	if !outer.call.collected {
		tr.epoch = outer.epoch
	}
}

// readLock works out whether the thread holds the runtime lock. OCaml 4 shows
// only which thread held it last, by the top of that thread's stack.
func (tr *trace) readLock(r *rt.Runtime, cpu *x86.CPU) {
	if tr.layout.multicore() {
		tr.updateLock(cpu)
		return
	}
	top := tr.heap.field(release.TopOfStack)
	stack, _ := r.Process().MappingAt(cpu.SP())
	// The C library puts a thread's own storage at the top of its stack.
	if stack.Contains(cpu.TLS) && tr.t.ID != tr.t.PID && top != 0 && (top < stack.Start || top > cpu.TLS) {
		tr.lock = released
	}
}

// updateLock reads the lock's state on OCaml 5, where each thread has a variable for it.
func (tr *trace) updateLock(cpu *x86.CPU) {
	tr.lock = released
	if state := tr.heap.lockedState(cpu); state != 0 {
		tr.lock, tr.heap.state = held, state
	}
}
