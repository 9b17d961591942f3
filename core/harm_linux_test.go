package core_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/fixture"
)

// startWaiter runs testdata/core/waiter.c after a prefix such as setpriv, until all its threads sleep.
func startWaiter(t *testing.T, prefix ...string) *fixture.Process {
	dir := t.TempDir()
	check(t, os.Chmod(filepath.Dir(dir), 0o755))
	fixture.Run(t, dir, fixture.Need(t, "cc"), "-pthread", "-o", "waiter", fixture.Path("core/waiter.c"))
	facts := fixture.Executable{Command: append(prefix, filepath.Join(dir, "waiter"))}.Start(t)
	awaitWaiters(t, facts)
	return facts
}

// awaitWaiters returns once the waiters sleep in their calls, and not at the barrier before those.
func awaitWaiters(t *testing.T, facts *fixture.Process) {
	eventually(t, "the waiters slept", func() bool {
		for _, tid := range facts.Facts("waiter") {
			call, _ := os.ReadFile("/proc/" + tid + "/syscall")
			if strings.HasPrefix(string(call), fmt.Sprint(syscall.SYS_FUTEX, " ")) || strings.HasPrefix(string(call), "running") {
				return false
			}
		}
		return states(facts.PID) == "SSSS"
	})
}

func interruptions(t *testing.T, facts *fixture.Process) int64 {
	awaitWaiters(t, facts)
	later := *facts
	later.Next(t)
	return later.Int(t, "interruptions")
}

func TestNoCallIsInterrupted(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("calls are restarted on amd64 only")
	}
	facts := startWaiter(t)
	signalWaiters := func(signal syscall.Signal) {
		for _, tid := range facts.Facts("waiter") {
			check(t, syscall.Tgkill(facts.PID, must(strconv.Atoi(tid))(t), signal))
		}
	}
	for range rounds() {
		p := open(t, facts.Target(), core.Options{})
		signalWaiters(syscall.SIGWINCH) // which is ignored, but queued for a traced thread
		check(t, p.Close())
	}
	holder, _ := startHolder(t, facts.Target(), nil)
	end(holder)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := core.Open(cancelled, facts.Target(), core.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled Open gives %v", err)
	}
	if n := interruptions(t, facts); n != 0 {
		t.Fatalf("%d calls gave EINTR", n)
	}

	p := open(t, facts.Target(), core.Options{})
	signalWaiters(syscall.SIGUSR1)
	check(t, p.Close())
	if n := interruptions(t, facts); n != 3 {
		t.Errorf("%d of 3 calls gave EINTR for a signal that has a handler", n)
	}
}

// resident returns the kernel's count of a process's resident kilobytes.
func resident(t *testing.T, facts *fixture.Process) int {
	rollup := must(os.ReadFile("/proc/" + facts.Target() + "/smaps_rollup"))(t)
	_, rest, _ := strings.Cut(string(rollup), "Rss:")
	return must(strconv.Atoi(strings.Fields(rest)[0]))(t)
}

// eachForm checks a live process while it is held, then its copy, then its snapshot.
func eachForm(t *testing.T, facts *fixture.Process, test func(*core.Process)) {
	p := open(t, facts.Target(), core.Options{})
	test(p)
	check(t, p.Close())
	p = open(t, facts.Target(), core.Options{})
	check(t, p.Release(t.Context()))
	test(p)
	snapshot := dump(t, facts.Target(), "snapshot")
	test(open(t, snapshot, core.Options{}))
	test(open(t, dump(t, snapshot, "again.zst"), core.Options{}))
}

func TestResidentSizeDoesNotGrow(t *testing.T) {
	facts := startWaiter(t)
	before := resident(t, facts)
	eachForm(t, facts, func(p *core.Process) {
		shared, file := addr(t, facts, "shared"), addr(t, facts, "file")
		wantWord(t, p, shared, 0xfeed)
		if os.Geteuid() == 0 {
			wantWord(t, p, shared+8<<20, 0xfeed)
			wantWord(t, p, shared+32<<20, 0)
		}
		wantWord(t, p, file, 0xfeed)
		wantWord(t, p, file+8<<20, 0xf11e)
		wantWord(t, p, file+8<<20+8, 0)
		wantMissing(t, p, file+9<<20, "cannot be read")
		for _, m := range p.Mappings() {
			_, _ = p.Bytes(m.Start, int(min(m.Size(), 16<<20)))
		}
	})
	const vdso = 16 // the kernel's own pages have no file
	if after := resident(t, facts); after > before+vdso {
		t.Errorf("the resident size went from %d kB to %d kB", before, after)
	}
}

func TestOrdinaryUserLeavesUntouchedSharedMemoryAlone(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	facts := startWaiter(t, fixture.Need(t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups")
	before := resident(t, facts)
	t.Setenv("CORE_TEST_READ", fmt.Sprint(addr(t, facts, "shared")+8<<20))
	_, said := startHolder(t, facts.Target(), &syscall.Credential{Uid: 65534, Gid: 65534})
	if !strings.Contains(said, "shared memory that the process has not touched") && !strings.Contains(said, "ptrace_scope") {
		t.Errorf("the reader said %s", said)
	}
	if after := resident(t, facts); after > before+16 {
		t.Errorf("the resident size went from %d kB to %d kB", before, after)
	}
}

func TestGuardPagesSpoilNothingElse(t *testing.T) {
	facts := startWaiter(t)
	if facts.Int(t, "guards") == 0 {
		t.Skip("guard pages need Linux 6.13")
	}
	guarded := addr(t, facts, "guarded")
	eachForm(t, facts, func(p *core.Process) {
		for _, page := range []core.Addr{1, 3, 4} {
			wantWord(t, p, guarded+page*4096, uint64(page))
		}
		wantMissing(t, p, guarded+2*4096, "cannot be read")
		if m, _ := p.MappingAt(guarded); !m.Contains(guarded + 1<<20 - 1) {
			t.Errorf("the mapping was split: %+v", m)
		}
	})
}

func TestSystemStateIsKeptInSnapshots(t *testing.T) {
	facts := startWaiter(t)
	started := time.Now()
	eachForm(t, facts, func(p *core.Process) {
		for _, fact := range append(facts.Facts("fd"), facts.Fact(t, "file-fd")+" file "+filepath.Join(facts.Dir, "data")) {
			fd, want, _ := strings.Cut(fact, " ")
			if got, _ := p.Descriptor(must(strconv.Atoi(fd))(t)); got.String() != want {
				t.Errorf("descriptor %s is %q, want %q", fd, got, want)
			}
		}

		all, _ := p.Residency()
		var total uint64
		for _, r := range all {
			total += r.Resident
		}
		if want := resident(t, facts); int(total>>10) > want || int(total>>10) < want-16 {
			t.Errorf("%d kB are resident, want %d", total>>10, want)
		}
		guarded := addr(t, facts, "guarded")
		if got, _ := p.ResidentBytes(guarded, guarded+1<<20); got != 3*4096 {
			t.Errorf("%d bytes of three pages are resident", got)
		}
		if got, _ := p.ResidentBytes(guarded+4000, guarded+4100); got != 4 {
			t.Errorf("%d of the 4 bytes on a resident page are", got)
		}

		clocks, _ := p.Clocks()
		later := *facts
		if states(facts.PID) != "tttt" {
			later.Next(t)
			if now := time.Duration(later.Int(t, "monotonic")); clocks.Monotonic > now {
				t.Errorf("the stop at %v came after %v", clocks.Monotonic, now)
			}
		}
		if clocks.Monotonic < time.Duration(facts.Int(t, "monotonic")) || clocks.Wall.Sub(started).Abs() > time.Hour {
			t.Errorf("the clocks are %+v", clocks)
		}
	})

	for _, target := range []string{"testdata/format-1.zst", dump(t, facts.KernelCore(t), "snapshot")} {
		p := open(t, target, core.Options{})
		_, residency := p.Residency()
		_, descriptors := p.Descriptors()
		if _, clocks := p.Clocks(); residency || descriptors || clocks {
			t.Errorf("%s claims residency %v, descriptors %v, clocks %v", target, residency, descriptors, clocks)
		}
	}
}

func running(facts *fixture.Process) func() bool {
	return func() bool { return !strings.Contains(states(facts.PID), "t") }
}

func TestPauseEndsByItself(t *testing.T) {
	facts := build(t).start(t)
	p := open(t, facts.Target(), core.Options{MaxPause: time.Millisecond})
	later := *facts
	later.Next(t) // which changes a variable, once the process runs
	agrees(t, p, facts)
	check(t, p.Err())
}

func TestCancelledReleaseCanBeRepeated(t *testing.T) {
	facts := build(t).start(t)
	p := open(t, facts.Target(), core.Options{})
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := p.Release(cancelled); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled Release gives %v", err)
	}
	agrees(t, p, facts)
	check(t, p.Release(t.Context()))
	eventually(t, "it ran on", running(facts))
	agrees(t, p, facts)
}

func TestCopyThatDoesNotFitInMemory(t *testing.T) {
	facts := build(t).start(t)
	core.LimitRoom(t, 0, "/dev/shm", filepath.Join(t.TempDir(), "absent"))
	wantRefusal(t, facts.Target(), core.Options{WillRelease: true}, "was not stopped", "TMPDIR")

	p := open(t, facts.Target(), core.Options{MaxPause: time.Millisecond})
	eventually(t, "it ran on", running(facts))
	wantError(t, p.Err(), "no room on a disk")
	wantMissing(t, p, addr(t, facts, "changed"), "was not copied")

	core.LimitRoom(t, 0, "/dev/shm", "testdata")
	p = open(t, facts.Target(), core.Options{WillRelease: true})
	check(t, p.Release(t.Context()))
	agrees(t, p, facts)
	if maps := must(os.ReadFile("/proc/self/maps"))(t); !strings.Contains(string(maps), "testdata/camlscope-") {
		t.Error("the copy is not in a file")
	}
}

func TestCoreThatChangesWhileOpen(t *testing.T) {
	snapshot := dump(t, build(t).start(t).Target(), "snapshot")
	p := open(t, snapshot, core.Options{})
	check(t, p.Err())
	check(t, os.Truncate(snapshot, 4096))
	wantError(t, p.Err(), snapshot, "truncated")
}
