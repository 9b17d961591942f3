package tracer

import (
	"maps"
	"os"
	"sync"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/procfs"
	"github.com/camlscope/camlscope/internal/raw"
	"github.com/camlscope/camlscope/internal/x86"
)

// A Thread is a traced thread. Its methods are for the time that it is stopped.
// Registers, breakpoints and steps are for amd64 alone.
type Thread struct {
	ID, PID int

	tracer *tracer
	space  *space

	regs    registers
	loaded  bool // regs holds the thread's registers
	changed bool // and they differ from the kernel's

	wantsStep bool         // the debugger asked for the step in progress
	stepFrom  machine.Addr // the instruction being stepped, or 0
	lifted    bool         // the breakpoint there is out for the step
	masked    bool         // signals are blocked until the steps end
	mask      uint64       // those that the program itself blocks

	lines map[machine.Addr]*line // read since the thread stopped

	fault *machine.Thread // as it was at its last fault that a handler took
}

// A space is the memory that some threads share.
type space struct {
	debugger    Debugger
	threads     int
	crashed     bool
	once        sync.Once
	shadowStack bool                        // the processor checks returns against calls, so both need a step
	breakpoints map[machine.Addr]breakpoint // every one that was ever set: its trap may still be on the way
}

type breakpoint struct {
	original byte
	set      bool
	lifts    int // threads that are stepping over it
}

const int3 = 0xcc

// fork returns the space of a child. Other threads may have changed breakpoints
// since the memory was copied, so the child's are written again when it first stops.
func (s *space) fork() *space {
	child := &space{breakpoints: maps.Clone(s.breakpoints)}
	for a, b := range child.breakpoints {
		b.lifts = 0
		child.breakpoints[a] = b
	}
	if s.debugger != nil {
		child.debugger = s.debugger.Fork()
	}
	return child
}

// SetBreakpoint stops every thread of t's process that reaches a. A thread can
// pass unseen in the instant that another steps over it.
func (t *Thread) SetBreakpoint(a machine.Addr) {
	b, known := t.space.breakpoints[a]
	if !known {
		var code [1]byte
		if !t.Read(a, code[:]) || code[0] == int3 {
			return
		}
		b.original = code[0]
	}
	if !b.set {
		b.set = true
		t.writeBreakpoint(a, b)
	}
}

// ClearBreakpoint removes the breakpoint at a, if there is one.
func (t *Thread) ClearBreakpoint(a machine.Addr) {
	if b := t.space.breakpoints[a]; b.set {
		b.set = false
		t.writeBreakpoint(a, b)
	}
}

func (t *Thread) writeBreakpoint(a machine.Addr, b breakpoint) {
	t.space.breakpoints[a] = b
	if b.set && b.lifts == 0 {
		t.poke(a, int3)
	} else {
		t.poke(a, b.original)
	}
}

// lift takes out the breakpoint at a for one more thread, or one fewer.
func (t *Thread) lift(a machine.Addr, by int) {
	b := t.space.breakpoints[a]
	b.lifts += by
	t.lifted = by > 0
	t.writeBreakpoint(a, b)
}

// Step has the thread run one instruction, and not run on.
func (t *Thread) Step() { t.wantsStep = true }

// Emulate runs the thread's next instruction, which is inst, without waking the
// thread. That takes a twentieth of the time of a step. It reports false, having
// changed nothing, if the instruction needs a step.
func (t *Thread) Emulate(inst *x86.Inst) bool {
	cpu := t.CPU()
	if t.space.shadowStack && (inst.Op == x86asm.CALL || inst.Op == x86asm.RET) || !x86.Execute(&cpu, inst, emulatedMemory{t, cpu.SP()}) {
		return false
	}
	t.setCPU(cpu)
	return true
}

// Entry returns where the program starts, once the dynamic linker has loaded its libraries.
func (t *Thread) Entry() machine.Addr {
	const atEntry, pairSize = 9, 16
	auxv, _ := os.ReadFile(procfs.Dir(t.ID) + "/auxv")
	for ; len(auxv) >= pairSize; auxv = auxv[pairSize:] {
		if raw.WordAt(auxv, 0) == atEntry {
			return machine.Addr(raw.WordAt(auxv, 8))
		}
	}
	return 0
}

// The kernel's user_regs_struct on amd64, as words.
type registers [27]uint64

const (
	slotPC    = 16
	slotFlags = 18
)

// CPU returns the thread's general registers.
func (t *Thread) CPU() x86.CPU {
	t.load()
	cpu := x86.CPU{PC: machine.Addr(t.regs[slotPC]), Flags: t.regs[slotFlags], TLS: machine.Addr(t.regs[machine.AMD64TLSSlot])}
	for n, slot := range machine.AMD64Slots[:x86.Registers] {
		cpu.Regs[n] = t.regs[slot]
	}
	return cpu
}

func (t *Thread) setCPU(cpu x86.CPU) {
	t.regs[slotPC], t.regs[slotFlags], t.changed = uint64(cpu.PC), cpu.Flags, true
	for n, slot := range machine.AMD64Slots[:x86.Registers] {
		t.regs[slot] = cpu.Regs[n]
	}
}

func (t *Thread) pc() machine.Addr {
	t.load()
	return machine.Addr(t.regs[slotPC])
}
