package ocaml_test

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/internal/fixture"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/ptrace"
)

// A block that is allocated and not yet filled in holds what the minor heap held before.
func TestTotalsAreWholeAtEveryInstruction(t *testing.T) {
	const steps = 80 // a few rounds of its loop
	p := fixture.Named(t, "5.3").Build(t, fixture.Program{Sources: []string{"faults/allocating.ml"}}).Start(t)
	ended := make(chan error)
	ptrace.OnTracerThread(func() {
		h := ptrace.Hold{PID: p.PID}
		err := h.Stop(t.Context())
		for i := 0; i < steps && err == nil; i++ {
			err = errors.Join(wantWhole(t, &h), ptrace.Request(syscall.PTRACE_SINGLESTEP, p.PID, 0))
			for err == nil && ptrace.Siginfo(p.PID) == nil && t.Context().Err() == nil {
				time.Sleep(100 * time.Microsecond)
			}
		}
		ended <- err
	})
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
}

func wantWhole(t *testing.T, h *ptrace.Hold) error {
	threads, err := h.Threads()
	if err != nil {
		return err
	}
	proc, err := core.Borrow(core.Borrowed{Arch: machine.HostArch(), PID: h.PID, Threads: threads}, core.Options{})
	if err != nil {
		return err
	}
	defer proc.Close()
	target, err := ocaml.New(proc)
	if err != nil || target.Moving() {
		return err
	}
	a, err := target.Heap(t.Context())
	if err == nil && len(a.Missing) > 0 {
		return fmt.Errorf("at %v, missing are %q", threads[0].Regs.PC, a.Missing)
	}
	return err
}
