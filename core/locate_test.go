package core_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/fixture"
)

// listening returns options whose notes gather in the result.
func listening(o core.Options) (core.Options, *strings.Builder) {
	notes := new(strings.Builder)
	o.Observer.Note = func(s string) { notes.WriteString(s + "\n") }
	return o, notes
}

const otherGreeting = `"a constant, but of a different and much longer build"`

func TestReplacedExecutable(t *testing.T) {
	for id, difference := range map[string]string{"sha1": "its build id is", "none": "no build id to compare"} {
		t.Run(id, func(t *testing.T) {
			s := build(t, "-Wl,--build-id="+id)
			facts := s.start(t)
			right := filepath.Join(t.TempDir(), "right")
			fixture.Run(t, "", fixture.Need(t, "strip"), "-g", "-o", right, s.exe)
			s.compile(t, "-Wl,--build-id="+id, "-DGREETING="+otherGreeting)

			live := open(t, facts.Target(), core.Options{})
			agrees(t, live, facts)
			check(t, live.Close())
			wantRefusal(t, facts.Target(), core.Options{Exe: s.exe}, "does not match", difference)

			kernel := facts.KernelCore(t)
			wantRefusal(t, kernel, core.Options{}, s.exe, difference, "--exe")
			wantRefusal(t, kernel, core.Options{Exe: s.library}, s.library, "does not match")
			wantRefusal(t, kernel, core.Options{Exe: fixture.Path("core/subject.c")}, "not an ELF file")
			wantRefusal(t, kernel, core.Options{Exe: "typo"}, "typo is missing")
			agrees(t, open(t, kernel, core.Options{Exe: right}), facts)

			check(t, os.Remove(s.exe))
			wantRefusal(t, kernel, core.Options{}, s.exe+" is missing", "--exe")
			check(t, os.Rename(right, filepath.Join(filepath.Dir(kernel), filepath.Base(s.exe))))
			agrees(t, open(t, kernel, core.Options{}), facts)
		})
	}
}

func TestReplacedLibrary(t *testing.T) {
	s := build(t)
	facts := s.start(t)
	s.compileLibrary(t, "-DLIBRARY_GREETING="+otherGreeting)
	live := open(t, facts.Target(), core.Options{})
	agrees(t, live, facts)
	check(t, live.Close())

	kernel := facts.KernelCore(t)
	wantRefusal(t, kernel, core.Options{}, s.library, "its build id is", "--sysroot")

	check(t, os.Remove(s.library))
	o, notes := listening(core.Options{})
	p := open(t, kernel, o)
	wantWord(t, p, addr(t, facts, "changed"), 42)
	wantMissing(t, p, addr(t, facts, "library"), s.library+", which is missing")
	if !strings.Contains(notes.String(), s.library+" is missing") {
		t.Errorf("notes: %q", notes)
	}
}

// gcore writes out every page of a file that was deleted.
func TestModulesRebuiltFromMemory(t *testing.T) {
	s := build(t)
	facts := s.start(t)
	frames := func(p *core.Process) string {
		data, a, _ := p.Executable().Section(".eh_frame")
		return a.String() + strings.TrimRight(string(data), "\x00")
	}
	want := frames(open(t, dump(t, facts.Target(), "snapshot"), core.Options{}))
	check(t, os.RemoveAll(s.dir))
	gcore := facts.Gcore(t)
	for _, target := range []string{gcore, dump(t, gcore, "converted")} {
		p := open(t, target, core.Options{})
		agrees(t, p, facts)
		if frames(p) != want {
			t.Errorf("%s: the call-frame information differs from the file's", target)
		}
	}
}

func TestSysroot(t *testing.T) {
	s := build(t)
	facts := s.start(t)
	kernel := facts.KernelCore(t)
	root := t.TempDir()
	check(t, os.MkdirAll(filepath.Join(root, filepath.Dir(s.dir)), 0o755))
	check(t, os.Rename(s.dir, filepath.Join(root, "moved")))
	check(t, os.Symlink("/moved", filepath.Join(root, s.dir))) // which is right only within the root

	wantRefusal(t, kernel, core.Options{}, "is missing", "--sysroot")
	p := open(t, kernel, core.Options{Sysroot: root})
	agrees(t, p, facts)
	if data, err := p.ReadFile(s.library); !strings.HasPrefix(string(data), "\x7fELF") {
		t.Errorf("ReadFile: %v", err)
	}
}

func TestProcessWithItsOwnMounts(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make a mount namespace")
	}
	s := build(t)
	inside := t.TempDir()
	check(t, os.WriteFile(filepath.Join(s.dir, "data"), []byte("inside"), 0o600))
	facts := fixture.Executable{Command: []string{
		fixture.Need(t, "unshare"), "--mount", "/bin/sh", "-c", `mount --bind "$0" "$1" && cd "$1" && exec "$1/the subject"`, s.dir, inside,
	}}.Start(t)
	p := open(t, facts.Target(), core.Options{})
	agrees(t, p, facts)
	if data, err := p.ReadFile("data"); string(data) != "inside" {
		t.Errorf("ReadFile gives %q, %v", data, err)
	}
}

func TestSeparateDebugFile(t *testing.T) {
	for _, id := range []string{"sha1", "none"} {
		s := build(t, "-Wl,--build-id="+id)
		objcopy, debug := fixture.Need(t, "objcopy"), filepath.Join(s.dir, "symbols")
		fixture.Run(t, "", objcopy, "--only-keep-debug", "--compress-debug-sections", s.exe, debug)
		fixture.Run(t, "", objcopy, "--strip-all", "--add-gnu-debuglink="+debug, s.exe)
		kernel := s.start(t).KernelCore(t)
		snapshot := dump(t, kernel, "snapshot")
		hasDebug := func(target string, o core.Options) bool {
			p := open(t, target, o)
			_, static := p.Lookup("worker")
			if _, err := p.Executable().DWARF(); static != (err == nil) {
				t.Errorf("build id %s: static symbols %v, but DWARF: %v", id, static, err)
			}
			return static
		}
		if !hasDebug(kernel, core.Options{}) || !hasDebug(snapshot, core.Options{}) {
			t.Errorf("build id %s: the debug file was not used", id)
		}
		wantRefusal(t, kernel, core.Options{Exe: debug}, "does not match")

		root := t.TempDir()
		installed := filepath.Join(root, "usr/lib/debug", debug)
		if _, hex, ok := strings.Cut(fixture.Run(t, "", fixture.Need(t, "readelf"), "-n", s.exe), "Build ID: "); ok {
			installed = filepath.Join(root, "usr/lib/debug/.build-id", hex[:2], hex[2:40]+".debug")
		}
		check(t, os.MkdirAll(filepath.Dir(installed), 0o755))
		check(t, os.Rename(debug, installed))
		check(t, os.Link(s.library, debug))
		if hasDebug(kernel, core.Options{}) || !hasDebug(kernel, core.Options{Sysroot: root}) {
			t.Errorf("build id %s: want the debug file under the sysroot, and not the wrong one", id)
		}
	}
}
