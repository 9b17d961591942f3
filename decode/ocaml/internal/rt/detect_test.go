package rt

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestNotOCaml(t *testing.T) {
	sleep := exec.Command(fixture.Need(t, "sleep"), "60")
	if err := sleep.Start(); err != nil {
		t.Fatal(err)
	}
	defer sleep.Wait()         //nolint:errcheck // it is killed
	defer sleep.Process.Kill() //nolint:errcheck // it may have ended
	p, err := core.Open(t.Context(), strconv.Itoa(sleep.Process.Pid), core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if _, err := Detect(p); !errors.Is(err, ErrNoRuntime) {
		t.Errorf("Detect gave %v", err)
	}
}

var idle = fixture.Program{Sources: []string{"runtime/probe_stubs.c", "runtime/probe.ml", "runtime/places.ml"}, Libraries: []string{"unix", "threads"}, Strip: true}

func detect(t *testing.T, c fixture.Compiler, program fixture.Program) *Runtime {
	t.Helper()
	p, err := core.Open(t.Context(), c.Build(t, program).Start(t).KernelCore(t), core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	r, err := Detect(p)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestSymbolsMarkTheRelease(t *testing.T) {
	interpreted := idle
	interpreted.Bytecode, interpreted.Strip, interpreted.Flags = true, false, []string{"-custom"}
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		for _, program := range []fixture.Program{idle, interpreted} {
			if marked := newestMarked(detect(t, c, program).Process()); !strings.HasPrefix(c.Version, marked.String()) {
				t.Errorf("its symbols mark it as %s", marked)
			}
		}
	})
}

func TestUnknownReleasesAreRefusedByName(t *testing.T) {
	r := detect(t, fixture.Named(t, "5.3"), idle)
	for version, refused := range map[string]bool{
		"5.3.1+dev0-2025-01-08": false, "5.3.0~rc1": false, "5.5.0": true, "6.0.0": true, "5.2.0+ox": true, "4.12.0+domains": true,
	} {
		other := *r.Program
		other.build = &cmem.Build{Release: r.Release}
		identify(other.build, r.Process(), version)
		if _, err := other.At(r.Process()).Regions(); strings.Contains(fmt.Sprint(err), version) != refused {
			t.Errorf("%s: Regions gave %v", version, err)
		}
	}
}

func TestASecondStopParsesNoTables(t *testing.T) {
	first := detect(t, fixture.Named(t, "5.3"), idle)
	all, _ := first.Threads()
	pcs, err := first.AppendPCs(nil, all[0])
	i := slices.IndexFunc(pcs, func(pc code.PC) bool { return pc.Kind == code.OCaml })
	if err != nil || i < 0 {
		t.Fatalf("no OCaml frame in %v: %v", pcs, err)
	}
	second := first.Program.At(first.Process())
	if second.DescriptorAt(pcs[i].Addr) != first.DescriptorAt(pcs[i].Addr) {
		t.Error("the frame table was parsed again")
	}
	if again, _ := second.AppendPCs(nil, all[0]); !slices.Equal(again, pcs) {
		t.Errorf("the second stop walks %v, and the first %v", again, pcs)
	}
}
