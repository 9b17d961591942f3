package debugger

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// Delve hands every signal straight to the process, so a fault can be seen
// only where the process has a handler. OCaml 4 has one for SIGSEGV, to detect
// stack overflow. Installing one elsewhere would change the program.

// faultHandlers returns the address of the runtime's handler of SIGSEGV, if it has one.
func (d *Debugger) faultHandlers() []uint64 {
	if d.stop == nil || d.stop.Target == nil || d.stop.Process.Arch() != core.AMD64 {
		return nil
	}
	if s, ok := d.stop.Process.Lookup("segv_handler"); ok && s.Kind == core.Func {
		return []uint64{uint64(s.Addr)}
	}
	return nil
}

// checkFault looks at a thread that is entering the handler, and reports
// whether the fault is fatal. It then shows the thread as it was at the fault.
func (m *motion) checkFault(thread int) (bool, error) {
	const rdx, rsi, rsp, rip, siAddr, gregs, sigSEGV = 1, 4, 7, 16, 16, 40, 11
	stop, err := m.Stop()
	if err != nil {
		return false, err
	}
	t, _ := stop.thread(thread)
	fault, err := stop.Process.Word(core.Addr(t.Regs.GP[rsi] + siAddr))
	if err != nil {
		return false, err
	}
	order := strings.Fields("r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip")
	saved, err := stop.Process.Bytes(core.Addr(t.Regs.GP[rdx]+gregs), 8*len(order))
	if err != nil {
		return false, err
	}
	for i, name := range order {
		n, _ := core.AMD64.Register(name)
		t.Regs.GP[n] = binary.LittleEndian.Uint64(saved[8*i:])
	}
	t.Regs.PC, t.Regs.SP = core.Addr(t.Regs.GP[rip]), core.Addr(t.Regs.GP[rsp])
	// The runtime probes this far below the stack before it calls C.
	const probe = 1 << 16
	if sp := t.Regs.GP[rsp]; fault+probe > sp && fault < sp+probe {
		return false, nil // an overflow, which becomes Stack_overflow
	}
	t.Signal = &core.Signal{Number: sigSEGV, Name: "SIGSEGV", Fault: true, Addr: core.Addr(fault)}
	h := &hit{
		breakpoint: &api.Breakpoint{ID: -1, Name: "SIGSEGV", TotalHitCount: 1},
		info:       &api.BreakpointInfo{},
		Event:      Event{"signal", value.Value{Text: fmt.Sprintf("SIGSEGV at address %#x", fault)}},
		thread:     &t,
	}
	m.record(thread, h)
	m.invalidate()
	m.collect(h, thread)
	return true, nil
}

// noteDeath says how to catch a process that has died of a fault. Delve gives
// the signal as a negative status.
func (d *Debugger) noteDeath(status int) {
	if name, ok := map[int]string{4: "SIGILL", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 11: "SIGSEGV"}[-status]; ok {
		d.config.Options.Observer.Notef("the process died of %s, which Delve passes on without stopping. "+
			"For a snapshot at the fault: camlscope run -- PROGRAM ARG...", name)
	}
}
