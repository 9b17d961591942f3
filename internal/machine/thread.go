package machine

import (
	"encoding/binary"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/internal/raw"
)

var le = binary.LittleEndian

// Arch is a processor architecture.
type Arch uint8

// The architectures whose processes can be read.
const (
	AMD64 Arch = iota + 1
	ARM64
)

// HostArch returns the architecture of this machine, and so of its processes.
func HostArch() Arch {
	if runtime.GOARCH == "arm64" {
		return ARM64
	}
	return AMD64
}

// String returns "amd64" or "arm64".
func (a Arch) String() string {
	if a == ARM64 {
		return "arm64"
	}
	return "amd64"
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

	state ThreadState
}

// A ThreadState is a thread as the kernel describes it, to ptrace and in core
// notes alike. Snapshots write it back unchanged.
type ThreadState struct {
	General, Float, TLS, Siginfo []byte
}

// GeneralSize is the size of the kernel's elf_gregset_t.
func GeneralSize(a Arch) int {
	if a == ARM64 {
		return 34 * 8
	}
	return 27 * 8
}

// AMD64Slots gives, for each DWARF register, its place in user_regs_struct.
var AMD64Slots = [...]int{10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16}

// AMD64TLSSlot is the place of fs_base there.
const AMD64TLSSlot = 21

const (
	amd64XMMOffset = 160 // in the fxsave area
	arm64PCSlot    = 32
)

// Sizes of the kernel's structures.
const (
	FxsaveSize  = 512 // the extended state starts with this area
	SiginfoSize = 128
)

// NewThread decodes what the kernel says of a thread. The signal that it is
// about to die of is zero for none.
func NewThread(id int, arch Arch, s ThreadState, signal int) Thread {
	t := Thread{ID: id, Regs: s.regs(arch), state: s}
	if signal != 0 {
		t.Signal = NewSignal(signal, s.Siginfo)
	}
	return t
}

// regs decodes the registers. Those that s lacks are zero.
func (s ThreadState) regs(arch Arch) Regs {
	var r Regs
	slot := func(i int) uint64 { return raw.WordAt(s.General, 8*i) }
	if arch == ARM64 {
		for i := range r.GP {
			r.GP[i], r.FP[i] = slot(i), raw.WordAt(s.Float, 16*i)
		}
		r.PC, r.SP, r.TLS = Addr(slot(arm64PCSlot)), Addr(r.GP[31]), Addr(raw.WordAt(s.TLS, 0))
		return r
	}
	for i, n := range AMD64Slots {
		r.GP[i] = slot(n)
	}
	for i := range 16 {
		r.FP[i] = raw.WordAt(s.Float, amd64XMMOffset+16*i)
	}
	r.PC, r.SP, r.TLS = Addr(r.GP[16]), Addr(r.GP[7]), Addr(slot(AMD64TLSSlot))
	return r
}

// StateOf returns what NewThread was given or, for a thread that a debugger lent,
// what the kernel would have said of it.
func StateOf(t Thread, arch Arch) ThreadState {
	if t.state.General != nil {
		return t.state
	}
	const floatSize = 32*16 + 16
	r := t.Regs
	s := ThreadState{General: make([]byte, GeneralSize(arch)), Float: make([]byte, floatSize)}
	set := func(slot int, v uint64) { le.PutUint64(s.General[8*slot:], v) }
	if arch == ARM64 {
		r.GP[31] = uint64(r.SP)
		for i := range r.GP {
			set(i, r.GP[i])
			le.PutUint64(s.Float[16*i:], r.FP[i])
		}
		set(arm64PCSlot, uint64(r.PC))
		s.TLS = le.AppendUint64(nil, uint64(r.TLS))
	} else {
		r.GP[7], r.GP[16] = uint64(r.SP), uint64(r.PC)
		for i, slot := range AMD64Slots {
			set(slot, r.GP[i])
		}
		for i, v := range r.FP[:16] {
			le.PutUint64(s.Float[amd64XMMOffset+16*i:], v)
		}
		set(AMD64TLSSlot, uint64(r.TLS))
		s.Float = s.Float[:FxsaveSize]
	}
	if t.Signal != nil && t.Signal.Fault {
		s.Siginfo = make([]byte, SiginfoSize)
		s.Siginfo[0], s.Siginfo[8] = byte(t.Signal.Number), 1
		le.PutUint64(s.Siginfo[16:], uint64(t.Signal.Addr))
	}
	return s
}

// NTARMTLS names arm64's thread pointer among the register sets.
const NTARMTLS = 0x401
