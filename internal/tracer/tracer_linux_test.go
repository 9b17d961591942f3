package tracer_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/arch/x86/x86asm"

	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/procfs"
	"github.com/camlscope/camlscope/internal/tracer"
	"github.com/camlscope/camlscope/internal/x86"
)

// A debugger calls a function at each breakpoint and step.
type debugger func(*tracer.Thread)

func (d debugger) Breakpoint(t *tracer.Thread) { d(t) }
func (d debugger) Stepped(t *tracer.Thread)    { d(t) }
func (d debugger) Fork() tracer.Debugger       { return d }
func (d debugger) Close()                      {}

func needAMD64(t *testing.T) {
	t.Helper()
	if machine.HostArch() != machine.AMD64 {
		t.Skip("breakpoints and steps are for amd64")
	}
}

// recorder reads a thread's memory, and notes a store without making it.
type recorder struct {
	*tracer.Thread
	addr machine.Addr
	data []byte
}

func (r *recorder) Write(a machine.Addr, data []byte) bool {
	r.addr, r.data = a, data
	return true
}

// The processor is the oracle: each instruction of a real program is emulated, and then stepped.
func TestEmulationAgreesWithTheProcessor(t *testing.T) {
	needAMD64(t)
	const steps = 20_000
	var inst x86.Inst
	var want x86.CPU
	var memory recorder
	emulated, count, kinds := false, 0, map[x86asm.Op]bool{}
	step := func(thread *tracer.Thread) {
		got := thread.CPU()
		if emulated {
			const overflow = 1 << 11
			flags := uint64(x86.ArithmeticFlags)
			if inst.Op == x86asm.SHL || inst.Op == x86asm.SHR || inst.Op == x86asm.SAR {
				flags &^= overflow // which a shift by more than one leaves undefined
			}
			stored := make([]byte, len(memory.data))
			thread.Read(memory.addr, stored)
			if got.Regs != want.Regs || got.PC != want.PC || (got.Flags^want.Flags)&flags != 0 || !bytes.Equal(stored, memory.data) {
				t.Errorf("%v gives %x and stores %x, and its emulation %x and %x", inst.Inst, got, stored, want, memory.data)
			}
			kinds[inst.Op] = true
		}
		inst, _ = x86.Decode(got.PC, thread.Code(got.PC, x86.MaxLength))
		want, memory = got, recorder{Thread: thread}
		emulated = x86.Execute(&want, &inst, &memory)
		count++
		if count < steps && !t.Failed() {
			thread.Step()
		}
	}
	_, err := tracer.Run(exec.Command("/bin/sh", "-c", "i=0; while [ $i -lt 99 ]; do i=$((i + 1)); done"), tracer.Options{
		Exec: func(thread *tracer.Thread) tracer.Debugger {
			thread.SetBreakpoint(thread.Entry())
			return debugger(step)
		},
	})
	if err != nil || count != steps || len(kinds) < 25 {
		t.Errorf("%d steps, with %d kinds of instruction: %v", count, len(kinds), err)
	}
}

func TestChildrenAreFollowedAndThoseLeftAreLetGo(t *testing.T) {
	needAMD64(t)
	dir := t.TempDir()
	// The last child waits, with the shell's breakpoint in its memory, until the file is there.
	cmd := exec.Command("/bin/sh", "-c", `/bin/true; (/bin/true); (until [ -e go ]; do :; done; echo >ended) & echo $! >pid; exit 5`)
	cmd.Dir = dir
	var started []string
	outcome, err := tracer.Run(cmd, tracer.Options{Children: true, Exec: func(thread *tracer.Thread) tracer.Debugger {
		thread.SetBreakpoint(thread.Entry())
		return debugger(func(thread *tracer.Thread) { started = append(started, procfs.ThreadName(thread.ID)) })
	}})
	if err != nil || outcome.Status != 5 || strings.Join(started, " ") != "sh true true" {
		t.Errorf("%+v, having started %q: %v", outcome, started, err)
	}
	text, _ := os.ReadFile(filepath.Join(dir, "pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if by := procfs.Status(pid, "TracerPid"); by != "0" {
		t.Errorf("the child's tracer is %q", by)
	}
	if err := os.WriteFile(filepath.Join(dir, "go"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for !procfs.IsGone(pid) {
		time.Sleep(time.Millisecond)
	}
	if _, err := os.Stat(filepath.Join(dir, "ended")); err != nil {
		t.Errorf("the child did not run to its end: %v", err)
	}
}
