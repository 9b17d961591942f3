package core_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/fixture"
)

// A subject is testdata/core/subject.c, built in a folder of the test's own.
type subject struct{ dir, exe, library string }

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// build compiles the subject. Every test thereby has a space and an accent in its paths.
func build(t testing.TB, flags ...string) subject {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "mon café")
	check(t, os.Mkdir(dir, 0o755))
	s := subject{dir, filepath.Join(dir, "the subject"), filepath.Join(dir, "libsubject.so")}
	s.compileLibrary(t)
	s.compile(t, flags...)
	return s
}

func (s subject) compileLibrary(t testing.TB, flags ...string) {
	_ = os.Remove(s.library)
	fixture.Run(t, s.dir, fixture.Need(t, "cc"), append(flags, "-shared", "-fPIC", "-o", s.library, fixture.Path("core/library.c"))...)
}

func (s subject) compile(t testing.TB, flags ...string) {
	_ = os.Remove(s.exe)
	link := []string{"-rdynamic", "-L.", "-lsubject", "-Wl,-rpath,$ORIGIN"}
	if slices.ContainsFunc(flags, func(f string) bool { return strings.HasPrefix(f, "-static") }) {
		link = []string{fixture.Path("core/library.c")}
	}
	fixture.Run(t, s.dir, fixture.Need(t, "cc"), slices.Concat(flags, []string{"-g", "-pthread", "-o", s.exe, fixture.Path("core/subject.c")}, link)...)
}

func (s subject) start(t testing.TB, args ...string) *fixture.Process {
	return fixture.Executable{Path: s.exe, Command: []string{s.exe}}.Start(t, args...)
}

func open(t testing.TB, target string, o core.Options) *core.Process {
	t.Helper()
	p := must(core.Open(t.Context(), target, o))(t)
	t.Cleanup(func() { check(t, p.Close()) })
	return p
}

// dump snapshots a target, and returns the snapshot's path.
func dump(t testing.TB, target, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, open(t, target, core.Options{}).Dump(t.Context(), path))
	return path
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func wantRefusal(t testing.TB, target string, o core.Options, parts ...string) {
	t.Helper()
	p, err := core.Open(t.Context(), target, o)
	if err == nil {
		check(t, p.Close())
	}
	wantError(t, err, parts...)
}

func addr(t testing.TB, facts *fixture.Process, key string) core.Addr {
	return core.Addr(facts.Int(t, key))
}

func wantWord(t testing.TB, p *core.Process, a core.Addr, want uint64) {
	t.Helper()
	if got, err := p.Word(a); got != want || err != nil {
		t.Errorf("Word(%s) = %#x, %v; want %#x", a, got, err, want)
	}
}

func wantMissing(t testing.TB, p *core.Process, a core.Addr, reason string) {
	t.Helper()
	_, err := p.Word(a)
	wantError(t, err, a.String(), reason)
}

func lookup(t testing.TB, p *core.Process, name string) core.Symbol {
	t.Helper()
	s, ok := p.Lookup(name)
	if !ok {
		t.Fatalf("no symbol %s", name)
	}
	return s
}

// agrees checks p against everything that the subject said of itself.
func agrees(t testing.TB, p *core.Process, facts *fixture.Process) {
	t.Helper()
	if p.PID() != facts.PID || len(p.Partial()) > 0 {
		t.Errorf("process %d, partial %q; want %d, whole", p.PID(), p.Partial(), facts.PID)
	}
	agreesOnMemory(t, p, facts)
	agreesOnThreads(t, p, facts)
}

func agreesOnMemory(t testing.TB, p *core.Process, facts *fixture.Process) {
	t.Helper()
	for name, kind := range map[string]core.SymbolKind{"constant": core.Data, "changed": core.Data, "fault": core.Func} {
		s := lookup(t, p, name)
		if at, _ := p.SymbolAt(s.Addr + 3); s.Addr != addr(t, facts, name) || s.Kind != kind || s.Module != p.Executable() || at != s {
			t.Errorf("%s is %+v, and %+v by address; want it at %s", name, s, at, addr(t, facts, name))
		}
	}
	for name, want := range map[string]string{"constant": "a constant of the executable", "library": "a constant of the library"} {
		if got, err := p.CString(addr(t, facts, name), 100); got != want {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
	if m, _ := p.MappingAt(addr(t, facts, "fault")); m.Perm != core.Read|core.Exec || m.File != p.Executable().Path {
		t.Errorf("code lies in %+v", m)
	}
	if frames, _, _ := p.Executable().Section(".eh_frame"); len(frames) == 0 {
		t.Error("no call-frame information")
	}
	wantWord(t, p, addr(t, facts, "changed"), 42)
	wantWord(t, p, lookup(t, p, "zeroed").Addr+8*4095, 43)
	wantWord(t, p, addr(t, facts, "shared"), 0xfeed)
	for off, want := range map[core.Addr]uint64{0: 0xfeed, 4 << 20: 0, 8 << 20: 0xfeed, 16<<20 - 8: 0xfeed} {
		wantWord(t, p, addr(t, facts, "sparse")+off, want)
	}
	wantMissing(t, p, 0x18, "is not mapped")
}

func agreesOnThreads(t testing.TB, p *core.Process, facts *fixture.Process) {
	t.Helper()
	if got, want := len(p.Threads()), len(facts.Facts("thread")); got != want {
		t.Fatalf("%d threads, want %d", got, want)
	}
	for _, fact := range facts.Facts("thread") {
		var id int
		var own, libraryOwn, frame core.Addr
		must(fmt.Sscanf(fact, "%d %v %v %v", &id, &own, &libraryOwn, &frame))(t)
		i := slices.IndexFunc(p.Threads(), func(t core.Thread) bool { return t.ID == id })
		if i < 0 {
			t.Fatalf("no thread %d", id)
		}
		thread := p.Threads()[i]
		if distance := int64(thread.Regs.SP - frame); max(distance, -distance) > 16<<10 {
			t.Errorf("thread %d has its stack pointer at %s, want near %s", id, thread.Regs.SP, frame)
		}
		for name, want := range map[string]core.Addr{"own": own, "library_own": libraryOwn} {
			if got, err := p.ThreadLocal(thread, lookup(t, p, name)); got != want {
				t.Errorf("%s of thread %d is at %s, %v; want %s", name, id, got, err, want)
			}
		}
		wantWord(t, p, own, uint64(id))
	}
}
