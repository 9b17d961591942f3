package machine

import (
	"fmt"
	"slices"
	"strings"
)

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
)

// SigSTOP is the signal with which debuggers stop a process.
const SigSTOP = 19

func signalName(n int) string {
	names := strings.Fields(`HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
		CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`)
	if n < 1 || n > len(names) {
		return fmt.Sprintf("signal %d", n)
	}
	return "SIG" + names[n-1]
}

// NewSignal describes signal n from its siginfo_t, which may be missing.
func NewSignal(n int, info []byte) *Signal {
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
