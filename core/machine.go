package core

import "github.com/camlscope/camlscope/internal/machine"

type (
	// An Addr is an address in the target's memory. It prints, and is written to
	// JSON, in hexadecimal.
	Addr = machine.Addr
	// A Mapping is a range of the address space, from Start to End, with one
	// Perm and one origin: anonymous memory, or a File from an Offset on.
	Mapping = machine.Mapping
	// Perm is the set of accesses that a mapping allows.
	Perm = machine.Perm
	// Arch is a processor architecture.
	Arch = machine.Arch
	// A Thread is a thread of the operating system: its ID, its Name, its Regs
	// and, if it took the one that ended the process, its Signal.
	Thread = machine.Thread
	// Regs holds a thread's registers.
	Regs = machine.Regs
	// A Signal is a fatal signal.
	Signal = machine.Signal
	// Residency says how many bytes of a Mapping were Resident, how many of those
	// were Anonymous, and how many were Swapped.
	Residency = machine.Residency
	// A Descriptor is an open file descriptor: its FD, its Kind, and its Path or
	// its Local and Remote addresses.
	Descriptor = machine.Descriptor
	// Clocks are the Wall, Monotonic and Boot times of a stop.
	Clocks = machine.Clocks
)

// The accesses that a mapping may allow.
const (
	Exec  = machine.Exec
	Write = machine.Write
	Read  = machine.Read
)

// The architectures whose processes can be read.
const (
	AMD64 = machine.AMD64
	ARM64 = machine.ARM64
)
