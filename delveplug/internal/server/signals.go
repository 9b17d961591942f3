package server

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/go-delve/delve/pkg/dwarf/op"
	"github.com/go-delve/delve/pkg/dwarf/regnum"
	"github.com/go-delve/delve/pkg/proc"
)

// HandleSignalsIn asks for a handler of signals in a process on Linux amd64.
type HandleSignalsIn struct {
	Signals []int
	// Handler runs once for a signal, which then has its default action again.
	Handler uint64
	// Restorer is the C library's return from a handler. Syscall is any such instruction.
	Restorer, Syscall uint64
}

// HandleSignals has the selected thread make the system calls that set the handler.
// Delve passes signals on without stopping, so a handler is the only place to see one.
func (s *service) HandleSignals(in HandleSignalsIn, _ *struct{}) (err error) {
	const sigaction, maskBytes, redZone = 13, 8, 128
	const withInfo, withRestorer, onSignalStack, once = 0x4, 0x04000000, 0x08000000, 0x80000000
	group, unlock := s.server.debugger.LockTargetGroup()
	defer unlock()
	thread := group.Selected.CurrentThread()
	saved, err := thread.Registers()
	if err == nil {
		saved, err = saved.Copy()
	}
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, thread.RestoreRegisters(saved))
		group.Selected.ClearCaches()
	}()
	var action []byte
	for _, word := range []uint64{in.Handler, withInfo | withRestorer | onSignalStack | once, in.Restorer, 0} {
		action = binary.LittleEndian.AppendUint64(action, word)
	}
	at := saved.SP() - redZone - uint64(len(action))
	if _, err := thread.ProcessMemory().WriteMemory(at, action); err != nil {
		return err
	}
	for _, signal := range in.Signals {
		if err := systemCall(group, map[uint64]uint64{
			regnum.AMD64_Rip: in.Syscall, regnum.AMD64_Rax: sigaction,
			regnum.AMD64_Rdi: uint64(signal), regnum.AMD64_Rsi: at, regnum.AMD64_Rdx: 0, regnum.AMD64_R10: maskBytes,
		}); err != nil {
			return err
		}
	}
	return nil
}

func systemCall(group *proc.TargetGroup, registers map[uint64]uint64) error {
	thread := group.Selected.CurrentThread()
	for n, word := range registers {
		if err := thread.SetReg(n, op.DwarfRegisterFromUint64(word)); err != nil {
			return err
		}
	}
	if err := group.StepInstruction(false); err != nil {
		return err
	}
	regs, err := thread.Registers()
	if err != nil {
		return err
	}
	if result := thread.BinInfo().Arch.RegistersToDwarfRegisters(0, regs).Uint64Val(regnum.AMD64_Rax); result != 0 {
		return fmt.Errorf("the system call failed with %d", int64(result))
	}
	return nil
}
