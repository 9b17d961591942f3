package core_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/fixture"
)

func TestEveryKindOfTargetAgrees(t *testing.T) {
	for _, link := range []string{"-pie", "-no-pie", "-static", "-static-pie", "-s", "-Wl,--build-id=none"} {
		t.Run(link, func(t *testing.T) {
			s := build(t, link)
			args := []string{s.exe, "", strings.Repeat("longer than a note holds ", 9)}
			facts := s.start(t, args[1:]...)
			try := func(name, target string, prepare func(*core.Process)) {
				t.Run(name, func(t *testing.T) {
					p := open(t, target, core.Options{})
					prepare(p)
					agrees(t, p, facts)
					if !slices.Equal(p.Args(), args) || p.Executable().Path != s.exe {
						t.Errorf("%s ran as %q", p.Executable().Path, p.Args())
					}
					if signal := p.Threads()[0].Signal; (signal != nil) != strings.Contains(name, "kernel") {
						t.Errorf("signal %+v", signal)
					}
				})
			}
			asIs := func(*core.Process) {}
			try("live", facts.Target(), asIs)
			try("released", facts.Target(), func(p *core.Process) { check(t, p.Release(t.Context())) })
			try("gcore", facts.Gcore(t), asIs)
			snapshot := dump(t, facts.Target(), "snapshot")
			kernel := facts.KernelCore(t)
			try("kernel", kernel, asIs)
			converted := dump(t, kernel, "converted.zst")
			check(t, os.RemoveAll(s.dir))
			try("snapshot", snapshot, asIs)
			try("snapshot of kernel", converted, asIs)
			try("snapshot of snapshot", dump(t, snapshot, "again"), asIs)
		})
	}
}

func TestReadsAreBounded(t *testing.T) {
	facts := build(t).start(t)
	for _, target := range []string{facts.Target(), dump(t, facts.Target(), "snapshot")} {
		p := open(t, target, core.Options{})
		sparse := addr(t, facts, "sparse")
		for _, n := range []int{-1, 1 << 40, 1<<63 - 1} {
			if _, err := p.Bytes(sparse, n); err == nil {
				t.Errorf("read %d bytes", n)
			}
		}
		wantMissing(t, p, addr(t, facts, "reserved"), "no access")
		_, err := p.CString(addr(t, facts, "constant"), 5)
		wantError(t, err, "up to 5 bytes")
		if n := testing.AllocsPerRun(10, func() { wantWord(t, p, sparse, 0xfeed) }); n > 0 {
			t.Errorf("Word allocates %v times", n)
		}
		_, held, _ := p.Span(sparse + 5<<20)
		if p.Live() && len(held) > 1<<20 {
			t.Errorf("a span of a held process has %d bytes", len(held))
		}
		check(t, p.Release(t.Context()))
		if start, data, err := p.Span(sparse + 5<<20); start > sparse || start+core.Addr(len(data)) < sparse+16<<20 {
			t.Errorf("span of %d bytes at %s, %v; want the whole mapping at %s", len(data), start, err, sparse)
		}
		wantMissing(t, p, addr(t, facts, "secret"), "MADV_DONTDUMP")
	}
}

// nm is the oracle. Its list is long enough to pass from scans to indexes.
func TestSymbolsAgreeWithNm(t *testing.T) {
	s := build(t, "-static")
	p := open(t, s.start(t).Target(), core.Options{})
	checked := 0
	for line := range strings.Lines(fixture.Run(t, s.dir, fixture.Need(t, "nm"), "-gS", "--defined-only", s.exe)) {
		var a, size uint64
		var kind, name string
		if n, _ := fmt.Sscanf(line, "%x %x %s %s", &a, &size, &kind, &name); n < 4 || kind != "T" {
			continue
		}
		checked++
		got := lookup(t, p, name)
		last, _ := p.SymbolAt(core.Addr(a + size - 1))
		if got.Addr != core.Addr(a) || got.Size != size || got.Kind != core.Func || last.Addr < got.Addr {
			t.Errorf("%s is %+v and ends in %+v; want %s", name, got, last, line)
		}
	}
	if _, ok := p.Lookup("no_such_symbol"); ok || checked < 100 {
		t.Errorf("found a symbol that is not there: %v; checked %d", ok, checked)
	}
}

func TestAddedSymbolsAreFoundInAStrippedProgram(t *testing.T) {
	facts := build(t, "-static", "-s").start(t)
	p := open(t, facts.Target(), core.Options{})
	want := core.Symbol{Name: "fault", Addr: addr(t, facts, "fault"), Size: 8, Kind: core.Func, Module: p.Executable()}
	if _, ok := p.Lookup(want.Name); ok {
		t.Fatal("the program is not stripped")
	}
	p.Executable().AddSymbols(want)
	p.Executable().AddSymbols(core.Symbol{Name: "changed", Addr: addr(t, facts, "changed"), Kind: core.Data})
	if at, _ := p.SymbolAt(want.Addr + 3); at != want || lookup(t, p, want.Name) != want {
		t.Errorf("got %+v by address, and %+v by name", at, lookup(t, p, want.Name))
	}
	wantWord(t, p, lookup(t, p, "changed").Addr, 42)

	check(t, p.Release(t.Context()))
	if later := open(t, facts.Target(), core.Options{Previous: p}); lookup(t, later, want.Name) != want {
		t.Error("a later stop does not share the module")
	}
}

func TestDemangle(t *testing.T) {
	for name, want := range map[string]string{"_ZN3foo3barEi": "foo::bar", "caml_alloc": "caml_alloc"} {
		if got := core.Demangle(name); got != want {
			t.Errorf("Demangle(%s) = %s", name, got)
		}
	}
}

func TestBadInput(t *testing.T) {
	dir := t.TempDir()
	header := func(class, machine byte) []byte {
		h := append([]byte{0x7f, 'E', 'L', 'F', class, 1, 1}, make([]byte, 57)...)
		h[16], h[18] = 4, machine
		return h
	}
	for want, data := range map[string][]byte{
		"an empty file":                     nil,
		"not a core file":                   []byte("let () = ()\n"),
		"another architecture (riscv)":      header(2, 243),
		"another architecture (32-bit 386)": header(1, 3),
		"truncated within its ELF header":   header(2, 62)[:30],
		"does not say what program":         header(2, 62),
		"apport-unpack":                     []byte("ProblemType: Crash\nArchitecture: amd64\n"),
		"an archive":                        append(bytes.Repeat([]byte{'a'}, 257), "ustar"...),
		"cannot unpack":                     []byte("\x1f\x8bbroken"),
	} {
		path := filepath.Join(dir, "input")
		check(t, os.WriteFile(path, data, 0o600))
		wantRefusal(t, path, core.Options{}, path, want)
	}
	wantRefusal(t, must(os.Executable())(t), core.Options{}, "an executable or a library, not a core")
	wantRefusal(t, dir, core.Options{}, "a folder")
	wantRefusal(t, filepath.Join(dir, "absent"), core.Options{}, "no such file")
	wantRefusal(t, "2000000000", core.Options{}, "no such process")
	wantRefusal(t, dir, core.Options{Sysroot: "/no/such/root"}, "sysroot", "not a folder")
}
