package debugger

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-delve/delve/service/api"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/delveplug/internal/server"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/raw"
	"github.com/camlscope/camlscope/internal/x86"
)

// Delve hands every signal straight to the process, so a fault can be seen only where
// the process has a handler. OCaml 4 has one for SIGSEGV, to detect stack overflow. A
// process that we start gets the C library's raise as the handler of each fatal signal,
// once only. That sends the signal again, so the process ends as it would have.

// fatalSignals are SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV, by their numbers on Linux.
var fatalSignals = []int{4, 6, 7, 8, 11}

// handleFaults gives a process that is at its entry the handler. Another server than ours cannot.
func (d *Debugger) handleFaults() {
	const sigreturn = "\x48\xc7\xc0\x0f\x00\x00\x00" + "\x0f\x05" // mov $15, %rax; syscall
	d.signalHandler, d.sawFault = 0, false
	stop, err := d.Stop()
	if err != nil || stop.Target == nil || stop.Process.Arch() != core.AMD64 || d.hasGo() {
		return
	}
	raise, ok := stop.Process.Lookup("raise")
	if !ok {
		return
	}
	text, start, _ := raise.Module.Section(".text")
	at := bytes.Index(text, []byte(sigreturn))
	if at < 0 {
		return
	}
	restorer := start.Add(int64(at))
	in := server.HandleSignalsIn{
		Signals: fatalSignals, Handler: uint64(raise.Addr),
		Restorer: uint64(restorer), Syscall: uint64(restorer) + uint64(len(sigreturn)) - 2,
	}
	if d.RPCClient.CallAPI("HandleSignals", in, &struct{}{}) == nil {
		d.signalHandler, d.signalReturn = raise.Addr, restorer
	}
	d.invalidate()
}

// faultHandlers returns the addresses of the process's handlers of faults.
func (d *Debugger) faultHandlers() (addrs []uint64) {
	if d.stop == nil || d.stop.Target == nil || d.stop.Process.Arch() != core.AMD64 {
		return nil
	}
	if s, ok := d.stop.Process.Lookup("segv_handler"); ok && s.Kind == core.Func {
		addrs = append(addrs, uint64(s.Addr))
	}
	if d.signalHandler != 0 {
		addrs = append(addrs, uint64(d.signalHandler))
	}
	return addrs
}

// checkFault looks at a thread that is entering the handler, and reports
// whether the fault is fatal. It then shows the thread as it was at the fault.
func (m *runCommand) checkFault(thread int) (bool, error) {
	const siAddr, gregs = 16, 40 // in siginfo_t and ucontext_t
	stop, err := m.Stop()
	if err != nil {
		return false, err
	}
	t, _ := stop.thread(thread)
	isOurs := t.Regs.PC == m.signalHandler
	if ret, _ := stop.Process.Word(t.Regs.SP); isOurs && core.Addr(ret) != m.signalReturn {
		return false, nil // an ordinary call
	}
	info, err := stop.Process.Bytes(core.Addr(t.Regs.GP[x86.RSI]), siAddr+8)
	if err != nil {
		return false, err
	}
	t.Signal = machine.NewSignal(int(int32(t.Regs.GP[x86.RDI])), info)
	order := strings.Fields("r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip")
	saved, err := stop.Process.Bytes(core.Addr(t.Regs.GP[x86.RDX]+gregs), 8*len(order))
	if err != nil {
		return false, err
	}
	for i, name := range order {
		n, _ := core.AMD64.Register(name)
		t.Regs.GP[n] = raw.WordAt(saved, 8*i)
	}
	t.Regs.PC, t.Regs.SP = core.Addr(t.Regs.GP[x86.RIP]), core.Addr(t.Regs.GP[x86.RSP])
	// The runtime probes this far below the stack before it calls C.
	const probe = 1 << 16
	fault, sp := raw.WordAt(info, siAddr), uint64(t.Regs.SP)
	if !isOurs && fault+probe > sp && fault < sp+probe {
		return false, nil // an overflow, which becomes Stack_overflow
	}
	text := t.Signal.Name
	if t.Signal.Fault {
		text += " at address " + t.Signal.Addr.String()
	}
	h := &hit{
		breakpoint: &api.Breakpoint{ID: -1, Name: t.Signal.Name, TotalHitCount: 1},
		info:       &api.BreakpointInfo{},
		Event:      Event{Kind: "signal", Value: value.Value{Text: text}},
		thread:     &t,
	}
	m.sawFault = true
	m.record(thread, h)
	m.invalidate()
	m.collect(h, thread)
	return true, nil
}

// noteDeath says how to catch a process that has died of a fault. Delve gives
// the signal as a negative status.
func (d *Debugger) noteDeath(status int) {
	if slices.Contains(fatalSignals, -status) && !d.sawFault {
		d.config.Options.Observer.Notef("the process died of %s, which Delve passes on without stopping. "+
			"For a snapshot at the fault: camlscope run -- PROGRAM ARG...", machine.NewSignal(-status, nil).Name)
	}
}
