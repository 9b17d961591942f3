package tracer

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/procfs"
	"github.com/camlscope/camlscope/internal/ptrace"
)

func dumpsCore(signal unix.Signal) bool {
	return slices.Contains(faults, signal) || slices.Contains([]unix.Signal{unix.SIGQUIT, unix.SIGABRT, unix.SIGXCPU, unix.SIGXFSZ}, signal)
}

// crashOf reports whether the signal that t is about to receive ends its process
// with a core. If so it returns t as it was at the fault.
func (t *Thread) crashOf(signal unix.Signal) (culprit machine.Thread, fatal bool) {
	if !dumpsCore(signal) {
		return culprit, false
	}
	culprit = ptrace.ReadThread(t.ID, int(signal))
	if procfs.IsHandled(t.ID, signal) || procfs.Status(t.ID, "Tgid") != strconv.Itoa(t.PID) {
		if culprit.Signal.Fault {
			t.fault = &culprit
		}
		return culprit, false
	}
	if t.fault != nil && reraises(culprit, *t.fault) {
		return *t.fault, true
	}
	return culprit, true
}

// reraises reports whether t's signal is its handler giving up on an earlier
// fault. The thread is then back at the fault, or still above the signal frame,
// which holds the stack pointer and the program counter side by side.
func reraises(t, fault machine.Thread) bool {
	if t.Signal.Fault || t.Signal.Number != fault.Signal.Number {
		return false
	}
	if t.Regs.PC == fault.Regs.PC && t.Regs.SP == fault.Regs.SP {
		return true
	}
	stack := make([]byte, 64<<10)
	n, _ := procfs.Memory(t.ID).ReadAt(stack, int64(t.Regs.SP))
	saved := binary.LittleEndian.AppendUint64(nil, uint64(fault.Regs.SP))
	saved = binary.LittleEndian.AppendUint64(saved, uint64(fault.Regs.PC))
	return bytes.Contains(stack[:n], saved)
}
