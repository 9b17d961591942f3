package unwind

import (
	"encoding/binary"

	"github.com/camlscope/camlscope/core"
)

// An abi holds what unwinding needs to know about an architecture on Linux.
// Registers go by their DWARF numbers.
type abi struct {
	regs        int // how many general registers there are
	sp, ra      int
	calleeSaved uint32
	callPush    int64  // bytes that a call instruction pushes
	codeMask    uint64 // drops the authentication code of a signed return address

	sigreturn string // the code of the signal trampoline
	sigRegs   int64  // where the saved registers lie, from the trampoline's stack pointer
	sigOrder  []int  // their order; the program counter follows them
}

func abiOf(arch core.Arch) abi {
	if arch == core.ARM64 {
		order := make([]int, 32)
		for n := range order {
			order[n] = n
		}
		return abi{
			regs: 32, sp: 31, ra: 30,
			calleeSaved: 0x7ff << 19, // x19 to x29
			codeMask:    1<<48 - 1,
			sigreturn:   "\x68\x11\x80\xd2\x01\x00\x00\xd4", // mov x8, #139; svc 0
			sigRegs:     128 + 176 + 8,                      // siginfo, head of ucontext, fault address
			sigOrder:    order,
		}
	}
	return abi{
		regs: 16, sp: 7, ra: 16,
		calleeSaved: 1<<3 | 1<<6 | 0xf<<12, // rbx, rbp, r12 to r15
		callPush:    8,
		codeMask:    1<<64 - 1,
		sigreturn:   "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", // mov $15, %rax; syscall
		sigRegs:     40,                                     // head of ucontext
		sigOrder:    []int{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7},
	}
}

// entryRow returns the rules that hold at the first instruction of any function.
func (a *abi) entryRow() *row {
	r := &row{cfa: rule{kind: ruleRegister, reg: a.sp, offset: a.callPush}, ra: a.ra}
	if a.callPush != 0 {
		r.regs[a.ra] = rule{kind: ruleOffset, offset: -a.callPush}
	}
	return r
}

// atSigreturn recognises the signal trampoline by its code. Call-frame
// information will not do: some C libraries and kernels give it none, and
// runtimes that switch stacks mark ordinary functions as signal frames.
func (u *Unwinder) atSigreturn(pc core.Addr) bool {
	code, err := u.proc.Bytes(pc, len(u.abi.sigreturn))
	return err == nil && string(code) == u.abi.sigreturn
}

// stepSignal returns the frame that a signal interrupted, from the context
// that the kernel saved.
func (u *Unwinder) stepSignal(f *Frame) (Frame, error) {
	f.Signal = true
	order := u.abi.sigOrder
	saved, err := u.proc.Bytes(f.SP.Add(u.abi.sigRegs), 8*(len(order)+1))
	if err != nil {
		return Frame{}, err
	}
	caller := Frame{PC: core.Addr(binary.LittleEndian.Uint64(saved[8*len(order):])), Interrupted: true}
	for i, n := range order {
		caller.Regs.Set(n, binary.LittleEndian.Uint64(saved[8*i:]))
	}
	caller.SP = core.Addr(caller.Regs.values[u.abi.sp])
	f.CFA = f.SP.Add(u.abi.sigRegs + int64(len(saved))) // the interrupted frame may be on another stack
	return caller, nil
}
