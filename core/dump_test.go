package core_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestSnapshotIsSmallPrivateAndOpensInGDB(t *testing.T) {
	s := build(t)
	facts := s.start(t)
	snapshot := dump(t, facts.Target(), "snapshot")
	if info := must(os.Stat(snapshot))(t); info.Size() > 3<<20 || info.Mode() != 0o600 {
		t.Errorf("%d bytes with mode %v, for a process that reserves over 20 MB and touches little", info.Size(), info.Mode())
	}
	out := fixture.Run(t, "", fixture.Need(t, "gdb"), "-nx", "-batch", "-ex", "print changed", "-ex", "print constant",
		"-ex", fmt.Sprintf("x/2gx %s", addr(t, facts, "sparse")+8<<20-8), "-ex", "thread apply all bt", s.exe, snapshot)
	for _, want := range []string{"= 42", "a constant of the executable", "0x0000000000000000\t0x000000000000feed", " in worker ", " in main "} {
		if !strings.Contains(out, want) {
			t.Errorf("gdb did not print %q:\n%s", want, out)
		}
	}
}

func TestSnapshotCarriesFilesThatWereRead(t *testing.T) {
	facts := build(t).start(t)
	check(t, os.WriteFile(filepath.Join(facts.Dir, "program"), []byte("bytecode"), 0o600))
	p := open(t, facts.Target(), core.Options{})
	must(p.ReadFile("program"))(t)
	snapshot := filepath.Join(t.TempDir(), "snapshot")
	check(t, p.Dump(t.Context(), snapshot))
	check(t, os.Remove(filepath.Join(facts.Dir, "program")))
	if data, err := open(t, snapshot, core.Options{}).ReadFile("program"); string(data) != "bytecode" {
		t.Errorf("ReadFile gives %q, %v", data, err)
	}
}

func TestFailedDumpLosesNothing(t *testing.T) {
	facts := build(t).start(t)
	dir := t.TempDir()
	earlier := save(t, dir, []byte("earlier"))
	ctx, cancel := context.WithCancel(t.Context())
	p := open(t, facts.Target(), core.Options{Observer: core.Observer{Progress: func(task string, _, _ int64) {
		if strings.HasPrefix(task, "writing") {
			cancel()
		}
	}}})
	if err := p.Dump(ctx, earlier); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	if len(must(os.ReadDir(dir))(t)) != 1 || string(must(os.ReadFile(earlier))(t)) != "earlier" {
		t.Error("a cancelled dump changed its folder")
	}
	wantError(t, p.Dump(t.Context(), "/dev/full"), "no space left")
	wantError(t, p.Dump(t.Context(), filepath.Join(dir, "absent/snapshot")), "absent/snapshot", "no such file")
	facts.Next(t) // it runs, though p is still open
}

func TestDamagedSnapshots(t *testing.T) {
	facts := build(t).start(t)
	whole := must(os.ReadFile(dump(t, facts.Target(), "snapshot")))(t)
	edited := func(from, to string) string {
		return save(t, t.TempDir(), bytes.Replace(whole, []byte(from), []byte(to), 1))
	}
	wantRefusal(t, edited(`{"version":1`, `{"version":2`), core.Options{}, "version 2", "upgrade")
	wantRefusal(t, edited(`"mappings":[`, `"mappings":!`), core.Options{}, "damaged")

	p := open(t, save(t, t.TempDir(), whole[:len(whole)-300<<10]), core.Options{})
	wantPartial(t, p, fmt.Sprintf("expected %d bytes", len(whole)))
	wantWord(t, p, lookup(t, p, "changed").Addr, 42)
	wantMissing(t, p, p.Threads()[0].Regs.SP, "truncated")
}

// Users keep snapshots, so each version of the format must open for ever.
func TestStoredFormats(t *testing.T) {
	p := open(t, "testdata/format-1.zst", core.Options{})
	changed := lookup(t, p, "changed")
	for off, want := range map[uint64]uint64{0: 42, changed.Size / 2: 0, changed.Size - 8: 43} {
		wantWord(t, p, changed.Addr+core.Addr(off), want)
	}
	constant := must(p.CString(lookup(t, p, "constant").Addr, 100))(t)
	thread := p.Threads()[0]
	at, _ := p.SymbolAt(thread.Regs.PC)
	if got, want := fmt.Sprint(p.Args(), constant, " ", at.Name, " ", thread.Signal.Name), "[./tiny an-argument]a constant _start SIGILL"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	must(p.Executable().DWARF())(t)
}
