package core_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/go-delve/delve/pkg/proc"
	"github.com/go-delve/delve/pkg/proc/native"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/fixture"
)

// Neither of these writers lists the mapped files.

func TestDelveDump(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("elsewhere Delve writes threads in a format of its own")
	}
	s := build(t)
	facts := s.start(t)
	group := must(native.Attach(facts.PID, nil, nil))(t)
	path := filepath.Join(t.TempDir(), "dump")
	var state proc.DumpState
	group.Selected.Dump(must(os.Create(path))(t), 0, &state)
	check(t, group.Detach(false))
	check(t, state.Err)
	agrees(t, open(t, path, core.Options{}), facts)
	agrees(t, open(t, dump(t, path, "converted"), core.Options{}), facts)
}

func TestARM64CoreOfQemu(t *testing.T) {
	const root = "/usr/aarch64-linux-gnu"
	cc, qemu, dir := fixture.Need(t, "aarch64-linux-gnu-gcc"), fixture.Need(t, "qemu-aarch64-static"), t.TempDir()
	exe := filepath.Join(dir, "subject")
	fixture.Run(t, dir, cc, "-shared", "-fPIC", "-o", "libsubject.so", fixture.Path("core/library.c"))
	fixture.Run(t, dir, cc, "-pthread", "-o", exe, fixture.Path("core/subject.c"), "-L.", "-lsubject", "-Wl,-rpath,$ORIGIN")
	facts := fixture.Executable{Command: []string{qemu, "-L", root, exe}}.Launch(t, "fault")
	facts.AwaitCore(t) // qemu's own
	path := must(filepath.Glob(filepath.Join(facts.Dir, "qemu_*.core")))(t)[0]

	p := open(t, path, core.Options{Sysroot: root})
	snapshot := filepath.Join(dir, "snapshot")
	check(t, p.Dump(t.Context(), snapshot))
	for _, p := range []*core.Process{p, open(t, snapshot, core.Options{})} {
		agreesOnMemory(t, p, facts)
		first := p.Threads()[0]
		x0, _ := p.Arch().Register("x0")
		if at, _ := p.SymbolAt(first.Regs.PC); p.Arch() != core.ARM64 || at.Name != "fault" || first.Regs.GP[x0] != 0x18 || first.Signal.Name != "SIGSEGV" {
			t.Errorf("%s, stopped in %q with %+v and x0 = %#x", p.Arch(), at.Name, first.Signal, first.Regs.GP[x0])
		}
		// qemu records no thread pointer, but the subject's own variable tells it.
		var own core.Addr
		var id int
		must(fmt.Sscanf(facts.Facts("thread")[0], "%d %v", &id, &own))(t)
		thread := core.Thread{Regs: core.Regs{TLS: own - 16}}
		a := must(p.ThreadLocal(thread, lookup(t, p, "own")))(t)
		wantWord(t, p, a, uint64(id))
		wantWord(t, p, must(p.ThreadLocal(thread, lookup(t, p, "library_own")))(t), uint64(id))
	}
	wantRefusal(t, path, core.Options{Exe: build(t).exe}, "it is for amd64")
}
