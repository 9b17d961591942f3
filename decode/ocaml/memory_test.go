package ocaml_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/ocaml"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/fixture"
)

// An accounting is what the tests ask of one target.
type accounting struct {
	info.Memory
	t       *testing.T
	target  *ocaml.Target
	entries []heap.Entry
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func accountFor(t *testing.T, name string) accounting {
	t.Helper()
	target := must(ocaml.Open(t.Context(), name, core.Options{}))(t)
	t.Cleanup(func() { _ = target.Close() })
	a := accounting{Memory: must(target.Memory(t.Context()))(t), t: t, target: target}
	tree := must(must(target.Heap(t.Context()))(t).Tree(t.Context()))(t)
	a.entries = must(tree.Top(t.Context(), 0))(t)
	sum := a.Unexplained
	for _, part := range a.Parts {
		sum += part.Resident
	}
	if sum != a.Resident {
		t.Errorf("the parts add up to %d of %d", sum, a.Resident)
	}
	return a
}

func (a accounting) part(prefix string) info.MemoryPart {
	a.t.Helper()
	i := slices.IndexFunc(a.Parts, func(p info.MemoryPart) bool { return strings.HasPrefix(p.Name, prefix) })
	if i < 0 {
		a.t.Fatalf("no part %q in %+v", prefix, a.Parts)
	}
	return a.Parts[i]
}

func (a accounting) entry(part string) heap.Entry {
	a.t.Helper()
	i := slices.IndexFunc(a.entries, func(e heap.Entry) bool { return strings.Contains(e.Path, part) })
	if i < 0 {
		a.t.Fatalf("no entry %q", part)
	}
	return a.entries[i]
}

func (a accounting) between(what string, got, low, high int64) {
	a.t.Helper()
	if got < low || got > high {
		a.t.Errorf("%s: got %d, want %d to %d", what, got, low, high)
	}
}

// residentSize asks the kernel, which counts it page by page for this file.
func residentSize(t *testing.T, p *fixture.Process) int64 {
	t.Helper()
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/"+p.Target()+"/smaps_rollup"))(t)), "Rss:")
	return must(strconv.ParseInt(strings.Fields(rest)[0], 10, 64))(t) << 10
}

func startOutside(t *testing.T, c fixture.Compiler) *fixture.Process {
	t.Helper()
	return c.Build(t, fixture.Program{
		Sources: []string{"memory/outside_stubs.c", "memory/outside.ml"}, Libraries: []string{"unix", "threads"}, Strip: true,
	}).Start(t)
}

func TestMemoryOutsideTheHeap(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		p := startOutside(t, c)
		a := accountFor(t, p.Target())
		// A thread that wakes may touch a few more pages.
		a.between("resident", residentSize(t, p), a.Resident, a.Resident+1<<20)
		if len(a.Missing) > 0 || a.Estimated {
			t.Errorf("missing %q, estimated %v", a.Missing, a.Estimated)
		}
		for _, name := range []string{"db", "cursors", "pair"} {
			size := must(a.target.Size(t.Context(), "Outside."+name, value.Options{}))(t)
			a.between("size of "+name, size.ExternalBytes, p.Int(t, name), p.Int(t, name))
			a.between("retained by "+name, a.entry("Outside."+name).Retained, p.Int(t, name), p.Int(t, name)+size.Bytes)
			if !size.Conservative {
				t.Errorf("the size of %s is not marked as conservative", name)
			}
		}
		a.between("behind a tagged pointer", a.entry("Outside.bare").Retained, p.Int(t, "bare"), p.Int(t, "bare")+16)
		a.between("held by a C global", a.entry("C global outside_cache").Retained, p.Int(t, "cache"), p.Int(t, "cache"))
		a.between("held by garbage", a.part("outside the heap, held by garbage").Size, p.Int(t, "dropped"), p.Int(t, "dropped"))
		a.between("unflushed channels", a.entry("list of channels").Pieces, p.Int(t, "channels"), p.Int(t, "channels"))
		// A stale word may still point to a few.
		a.between("leaked", a.part("malloc, leaked").Size, p.Int(t, "leaked")*95/100, p.Int(t, "leaked")+100_000)
		if leak := a.entry("<leaked"); !strings.Contains(leak.Name, `3,000 bytes, with text such as "lost and gone"`) {
			t.Errorf("the leak is %+v", leak)
		}
		a.between("free in malloc", a.part("malloc, free").Resident, 450*20_000-p.Int(t, "dropped")-100_000, 450*20_000+1<<20)
		a.between("mapped", a.part("shared mapping "+filepath.Join(p.Dir, "table.bin")).Resident, 1<<20, 1<<20)
		a.between("unexplained", a.Unexplained, 1<<20, 1<<20+200_000)
		if hugePages, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled"); !strings.Contains(string(hugePages), "[always]") {
			a.between("Bigarrays", a.part("Bigarray").Resident, 2_000_000, 2_020_000)
			a.between("live", a.part("major heap, live").Resident, 1, 200_000)
		}
	})
}

func TestMemoryOfSnapshotsAndCores(t *testing.T) {
	p := startOutside(t, fixture.Named(t, "5.3"))
	path := filepath.Join(t.TempDir(), "snapshot")
	live := accountFor(t, p.Target())
	if err := live.target.Dump(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	snapshot, plain := accountFor(t, path), accountFor(t, p.Gcore(t))
	if snapshot.Resident != live.Resident || snapshot.Estimated || !plain.Estimated {
		t.Errorf("resident: %d live, %d in the snapshot; estimated: %v, and %v for the core", live.Resident, snapshot.Resident, snapshot.Estimated, plain.Estimated)
	}
	for _, name := range []string{"malloc, held by OCaml values", "malloc, leaked", "malloc, free", "Bigarray"} {
		want := live.part(name).Resident
		snapshot.between(name, snapshot.part(name).Resident, want, want)
		plain.between(name, plain.part(name).Resident, want*95/100, want*105/100)
	}
}

func TestDroppedContinuations(t *testing.T) {
	fixture.Each(t, func(t *testing.T, c fixture.Compiler) {
		if !c.AtLeast(5, 0) {
			return
		}
		p := c.Build(t, fixture.Program{Sources: []string{"memory/dropped.ml"}, Strip: true}).Start(t)
		a := accountFor(t, p.Target())
		if e := a.entry("dropped continuations"); e.Pieces != p.Int(t, "dropped") || !strings.Contains(e.Name, "Dropped.job (dropped.ml:4)") {
			t.Errorf("got %+v", e)
		}
		details := a.part("fiber stacks of dropped").Details
		if len(details) != 1 {
			t.Errorf("got %+v", details)
		}
		for _, e := range a.entries {
			if e.Conservative {
				t.Errorf("the runtime's own memory is listed as %+v", e)
			}
		}
	})
}

func TestCompactionIsForecast(t *testing.T) {
	for _, name := range []string{"4.14", "5.3"} {
		t.Run(name, func(t *testing.T) {
			p := fixture.Named(t, name).Build(t, fixture.Program{Sources: []string{"memory/sparse.ml"}}).Start(t)
			before := accountFor(t, p.Target())
			before.between("live", before.part("major heap, live").Resident, p.Int(t, "live")*98/100, p.Int(t, "live"))
			_, forecast, _ := strings.Cut(before.part("major heap, free").Remark, "would return about ")
			megabytes := must(strconv.ParseFloat(strings.TrimSuffix(forecast, " MB"), 64))(t)
			p.Next(t)
			major := func(a accounting) (bytes int64) {
				for _, part := range a.Parts {
					if strings.HasPrefix(part.Name, "major heap") {
						bytes += part.Resident
					}
				}
				return bytes
			}
			returned := major(before) - major(accountFor(t, p.Target()))
			before.between("forecast", int64(megabytes*1e6), returned*8/10, returned*12/10)
		})
	}
}

func TestMemoryOfAServer(t *testing.T) {
	p := fixture.Host(t, "sqlite3").Dune(t, "memory/reports", "reports.exe").Stripped(t).Start(t)
	a := accountFor(t, p.Target())
	a.between("unexplained", a.Unexplained, 0, a.Resident/100)
	// Each statement has a blob of 20,000 bytes. All of them are linked to each other.
	blobs := p.Int(t, "served") * 20_000
	i := slices.IndexFunc(a.entries, func(e heap.Entry) bool { return e.Count == p.Int(t, "served") && e.Retained >= blobs })
	if i < 0 {
		t.Errorf("the statements do not retain their blobs: %+v", a.entries[:10])
	}
	a.between("leaked buffers", a.entry("<leaked").Pieces, p.Int(t, "served")*95/100, p.Int(t, "served"))
}

func TestOverrunChunkIsAFinding(t *testing.T) {
	p := startOutside(t, fixture.Named(t, "5.3"))
	p.Next(t)
	a := accountFor(t, p.Target())
	if len(a.Missing) == 0 || slices.ContainsFunc(a.Parts, func(p info.MemoryPart) bool { return strings.Contains(p.Name, "leaked") }) {
		t.Errorf("a walk that stopped gives missing %q and parts %+v", a.Missing, a.Parts)
	}
	findings := must(a.target.Verify(t.Context()))(t).Findings
	victim := core.Addr(p.Int(t, "overrun")).String()
	if !slices.ContainsFunc(findings, func(f verify.Finding) bool {
		return f.Kind == verify.BadMalloc && strings.Contains(strings.Join(f.Evidence, ""), victim)
	}) {
		t.Errorf("%s was overrun, but got %+v", victim, findings)
	}
}
