package tracer

import (
	"context"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/procfs"
	"github.com/camlscope/camlscope/internal/ptrace"
	"github.com/camlscope/camlscope/internal/x86"
)

// Requests fail only for a thread that was killed, whose end the tracer will hear of.

func (t *Thread) load() {
	if !t.loaded {
		ptrace.RequestAt(unix.PTRACE_GETREGS, t.ID, 0, unsafe.Pointer(&t.regs))
		t.loaded = true
	}
}

// flush hands changed registers to the kernel.
func (t *Thread) flush() {
	if t.changed {
		ptrace.RequestAt(unix.PTRACE_SETREGS, t.ID, 0, unsafe.Pointer(&t.regs))
		t.changed = false
	}
}

func (t *Thread) poke(a machine.Addr, b byte) {
	_, _ = unix.PtracePokeData(t.ID, uintptr(a), []byte{b}) // the code may have been unmapped
}

func (t *Thread) write(a machine.Addr, data []byte) bool {
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(len(data))
	n, _ := unix.ProcessVMWritev(t.ID, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(a), Len: len(data)}}, 0)
	return n == len(data)
}

// blockSignals blocks all but faults, so that no handler runs between two steps.
func (t *Thread) blockSignals() {
	if !t.masked {
		ptrace.RequestAt(unix.PTRACE_GETSIGMASK, t.ID, unsafe.Sizeof(t.mask), unsafe.Pointer(&t.mask))
		t.masked = true
	}
	all := ^uint64(0)
	for _, signal := range faults {
		all &^= 1 << (signal - 1)
	}
	all |= t.mask
	ptrace.RequestAt(unix.PTRACE_SETSIGMASK, t.ID, unsafe.Sizeof(all), unsafe.Pointer(&all))
}

func (t *Thread) unblockSignals() {
	if t.masked {
		ptrace.RequestAt(unix.PTRACE_SETSIGMASK, t.ID, unsafe.Sizeof(t.mask), unsafe.Pointer(&t.mask))
		t.masked = false
	}
}

// State returns all the registers of the thread.
func (t *Thread) State() machine.Thread {
	t.flush()
	return ptrace.ReadThread(t.ID, 0)
}

// StopOthers stops the other threads of t's process until t runs on, and returns them.
func (t *Thread) StopOthers() ([]machine.Thread, error) {
	hold := ptrace.Hold{PID: t.PID}
	// There is no second chance at a crash, so nothing cancels this.
	if err := hold.Stop(context.Background()); err != nil {
		return nil, err
	}
	all, err := hold.Threads()
	return slices.DeleteFunc(all, func(other machine.Thread) bool { return other.ID == t.ID }), err
}

// KillAll ends the program and every process that is followed.
func (t *Thread) KillAll() {
	t.tracer.killing = true
	for _, other := range t.tracer.threads {
		_ = unix.Kill(other.PID, unix.SIGKILL) // it may just have ended
	}
}

// resume lets the thread run on, or step. A breakpoint under it is lifted for one step.
func (t *Thread) resume() {
	if t.space.breakpoints[t.pc()].set && (t.wantsStep || !t.emulateNext()) {
		t.lift(t.pc(), 1)
	}
	if t.lifted || t.wantsStep {
		t.stepFrom = t.pc()
	}
	t.proceed(0)
}

func (t *Thread) emulateNext() bool {
	inst, ok := x86.Decode(t.pc(), t.Code(t.pc(), x86.MaxLength))
	return ok && t.Emulate(&inst)
}

// proceed lets the thread go on as it was going, with a signal or 0.
func (t *Thread) proceed(signal unix.Signal) {
	t.flush()
	t.loaded = false
	clear(t.lines)
	request := unix.PTRACE_SINGLESTEP
	if t.stepFrom == 0 {
		request = unix.PTRACE_CONT
		t.unblockSignals()
	}
	_ = ptrace.Request(request, t.ID, int(signal))
}

// endStep forgets the step in progress, and reports whether the debugger asked for it.
func (t *Thread) endStep() (wanted bool) {
	if t.lifted {
		t.lift(t.stepFrom, -1)
	}
	wanted, t.wantsStep, t.stepFrom = t.wantsStep, false, 0
	return wanted
}

// rewind reports whether a SIGTRAP comes from one of our breakpoints. If so it
// puts the thread back before the instruction.
func (t *Thread) rewind() bool {
	if len(t.space.breakpoints) == 0 {
		return false
	}
	at := t.pc() - 1
	if _, ours := t.space.breakpoints[at]; !ours || t.stepFrom != 0 && t.stepFrom != at {
		return false
	}
	// A step over an instruction of one byte ends at the same address.
	const codeOffset, fromKernel = 8, 0x80
	if info := ptrace.Siginfo(t.ID); info == nil || info[codeOffset] != fromKernel {
		return false
	}
	t.regs[slotPC], t.changed = uint64(at), true
	return true
}

// trapped handles a SIGTRAP, and reports whether it was ours.
func (t *Thread) trapped() bool {
	switch stepping := t.stepFrom != 0; {
	case t.rewind():
		if stepping { // another thread set the breakpoint just then
			t.wantsStep = t.endStep()
		} else if t.space.breakpoints[t.pc()].set {
			t.space.once.Do(t.readFeatures)
			t.space.debugger.Breakpoint(t)
		}
	case !stepping:
		return false
	case t.endStep():
		t.space.debugger.Stepped(t)
	default: // it has passed a breakpoint, and may be about to meet the next
		t.proceed(0)
		return true
	}
	t.resume()
	return true
}

// readFeatures runs at the first breakpoint, when the dynamic linker has had its say.
func (t *Thread) readFeatures() {
	t.space.shadowStack = strings.Contains(procfs.Status(t.ID, "x86_Thread_features"), "shstk")
}

// detach lets the thread go for good, with a signal or 0.
func (t *Thread) detach(signal unix.Signal) {
	if signal == unix.SIGTRAP && (t.rewind() || t.stepFrom != 0) {
		signal = 0
	}
	t.endStep()
	for a := range t.space.breakpoints {
		t.ClearBreakpoint(a)
	}
	t.flush()
	t.unblockSignals()
	ptrace.RestartCall(t.ID)
	_ = ptrace.Request(unix.PTRACE_DETACH, t.ID, int(signal))
}
