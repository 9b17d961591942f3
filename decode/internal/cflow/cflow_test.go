package cflow_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/internal/cflow"
	"github.com/camlscope/camlscope/decode/internal/langtest"
	"github.com/camlscope/camlscope/internal/fixture"
)

// The program's source is the oracle.
func TestCompiledFunctions(t *testing.T) {
	for _, arch := range []core.Arch{core.AMD64, core.ARM64} {
		for _, level := range []string{"-O0", "-O2", "-Os"} {
			t.Run(fmt.Sprint(arch, level), func(t *testing.T) {
				p := crash(t, arch, level)
				checkLiveWords(t, p)
				checkLinks(t, p)
			})
		}
	}
}

func checkLiveWords(t *testing.T, p *core.Process) {
	const live, dead = 0x11fe00000000, 0xdead00000000
	functions := []string{"plain", "crowded", "branching", "pointing", "main"}
	counts := []uint64{1, 14, 2, 2, 1}
	got := map[string][]uint64{}
	for f, err := range unwind.New(p).Frames(p.Threads()[0]) {
		langtest.Check(t, err)
		function, _ := p.SymbolAt(f.Site())
		for _, w := range cflow.LiveWords(p, &f) {
			if w.Value&^0xfff == live || w.Value == dead {
				got[function.Name] = append(got[function.Name], w.Value)
			}
		}
	}
	for i, function := range functions {
		var want []uint64
		for n := range counts[i] {
			want = append(want, live+uint64(i+1)<<8+n)
		}
		slices.Sort(got[function])
		langtest.Equal(t, function, fmt.Sprintf("%x", slices.Compact(got[function])), fmt.Sprintf("%x", want))
	}
}

func checkLinks(t *testing.T, p *core.Process) {
	const field = 8 * 3000
	for name, want := range map[string]bool{"balanced": false, "nested": false, "returns_early": true, "never_unlinks": true, "plain": false} {
		function, _ := p.Lookup(name)
		langtest.Equal(t, name, cflow.ReturnsLinked(p, function.Addr, function.Addr.Add(int64(function.Size)), field), want)
	}
}

// Ubuntu's compilers start each function with an endbr64 by default.
func TestLinksPastALandingPad(t *testing.T) { checkLinks(t, crash(t, core.AMD64, "-fcf-protection")) }

// crash returns the core that qemu writes of the program.
func crash(t *testing.T, arch core.Arch, flag string) *core.Process {
	name := map[core.Arch]string{core.AMD64: "x86_64", core.ARM64: "aarch64"}[arch]
	exe := filepath.Join(t.TempDir(), "live")
	// Without the second flag, the compiler keeps values in the registers that it knows a callee to spare.
	fixture.Run(t, "", fixture.Need(t, name+"-linux-gnu-gcc"), flag, "-fno-ipa-ra", "-static", "-o", exe, fixture.Path("unwind/live.c"))
	process := fixture.Executable{Command: []string{fixture.Need(t, "qemu-"+name+"-static"), exe}}.Launch(t)
	process.AwaitCore(t) // of qemu itself
	cores, _ := filepath.Glob(filepath.Join(process.Dir, "qemu_*.core"))
	langtest.Equal(t, "cores", len(cores), 1)
	p, err := core.Open(t.Context(), cores[0], core.Options{Exe: exe})
	langtest.Check(t, err)
	t.Cleanup(func() { langtest.Check(t, p.Close()) })
	return p
}
