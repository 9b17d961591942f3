package core

import (
	"debug/elf"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Arch is a processor architecture.
type Arch uint8

// The architectures whose processes can be read.
const (
	AMD64 Arch = iota + 1
	ARM64
)

// String returns "amd64" or "arm64".
func (a Arch) String() string {
	if a == ARM64 {
		return "arm64"
	}
	return "amd64"
}

func (a Arch) machine() elf.Machine {
	if a == ARM64 {
		return elf.EM_AARCH64
	}
	return elf.EM_X86_64
}

// Register returns the DWARF number, an index into [Regs.GP], of a general
// register such as "rax" or "x0". On amd64 that includes "rip".
func (a Arch) Register(name string) (dwarf int, ok bool) {
	if a == AMD64 {
		dwarf = slices.Index([]string{
			"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
			"r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rip",
		}, name)
		return dwarf, dwarf >= 0
	}
	if i := slices.Index([]string{"fp", "lr", "sp"}, name); i >= 0 {
		return 29 + i, true
	}
	digits, ok := strings.CutPrefix(name, "x")
	n, err := strconv.ParseUint(digits, 10, 8)
	return int(n), ok && err == nil && n <= 30
}

// Regs holds a thread's registers.
type Regs struct {
	PC, SP Addr
	// TLS is the thread pointer: fs_base or tpidr_el0.
	TLS Addr
	// GP holds the general registers by DWARF number.
	GP [32]uint64
	// FP holds the low halves of the vector registers.
	FP [32]uint64
}

// A Thread is a thread of the operating system.
type Thread struct {
	ID int
	// Name is empty in a core file, which does not record it.
	Name string
	Regs Regs
	// Signal is nil unless this thread took the signal that ended the process.
	Signal *Signal

	state threadState
}

// A Signal is a fatal signal.
type Signal struct {
	// Number is the signal's number on Linux, and Name is as in "SIGSEGV".
	Number int
	Name   string
	// Fault is set when an instruction raised the signal, and nobody sent it.
	// Addr is then the address at fault.
	Fault bool
	Addr  Addr
}

// Linux numbers its signals alike on both architectures; the host may not.
const (
	sigILL  = 4
	sigTRAP = 5
	sigBUS  = 7
	sigFPE  = 8
	sigSEGV = 11
	sigSTOP = 19
)

func signalName(n int) string {
	names := strings.Fields(`HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
		CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`)
	if n < 1 || n > len(names) {
		return fmt.Sprintf("signal %d", n)
	}
	return "SIG" + names[n-1]
}

// newSignal describes signal n from its siginfo_t, which may be missing.
func newSignal(n int, info []byte) *Signal {
	s := &Signal{Number: n, Name: signalName(n)}
	if len(info) < 24 || int(le.Uint32(info)) != n {
		return s
	}
	fromKernel := int32(le.Uint32(info[8:])) > 0
	if fromKernel && slices.Contains([]int{sigILL, sigTRAP, sigBUS, sigFPE, sigSEGV}, n) {
		s.Fault, s.Addr = true, Addr(le.Uint64(info[16:]))
	}
	return s
}

// threadState is a thread as the kernel describes it, to ptrace and in core
// notes alike. Snapshots write it back unchanged.
type threadState struct {
	general, float, tls, siginfo []byte
}

// generalSize is the size of the kernel's elf_gregset_t.
func (a Arch) generalSize() int {
	if a == ARM64 {
		return 34 * 8
	}
	return 27 * 8
}

// amd64Slots gives, for each DWARF register, its place in user_regs_struct.
var amd64Slots = [...]int{10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16}

const (
	amd64TLSSlot   = 21
	amd64XMMOffset = 160 // in the fxsave area
	arm64PCSlot    = 32

	fxsaveSize  = 512 // the extended state starts with this area
	siginfoSize = 128
)

// regs decodes the registers. Those that s lacks are zero.
func (s threadState) regs(arch Arch) Regs {
	var r Regs
	slot := func(i int) uint64 { return wordAt(s.general, 8*i) }
	if arch == ARM64 {
		for i := range r.GP {
			r.GP[i], r.FP[i] = slot(i), wordAt(s.float, 16*i)
		}
		r.PC, r.SP, r.TLS = Addr(slot(arm64PCSlot)), Addr(r.GP[31]), Addr(wordAt(s.tls, 0))
		return r
	}
	for i, n := range amd64Slots {
		r.GP[i] = slot(n)
	}
	for i := range 16 {
		r.FP[i] = wordAt(s.float, amd64XMMOffset+16*i)
	}
	r.PC, r.SP, r.TLS = Addr(r.GP[16]), Addr(r.GP[7]), Addr(slot(amd64TLSSlot))
	return r
}

// wordAt returns the word at offset off of b, or zero past its end.
func wordAt(b []byte, off int) uint64 {
	if off+8 > len(b) {
		return 0
	}
	return le.Uint64(b[off:])
}
