package core_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/fixture"
)

// TestMain lets the test binary stand in for camlscope, where a test needs a
// second process: one to kill, or one of another user.
func TestMain(m *testing.M) {
	target := os.Getenv("CORE_TEST_HOLD")
	if target == "" {
		os.Exit(m.Run())
	}
	os.Exit(hold(target))
}

func hold(target string) int {
	p, err := core.Open(context.Background(), target, core.Options{})
	if err != nil {
		fmt.Println(err)
		return 1
	}
	if at, err := strconv.ParseUint(os.Getenv("CORE_TEST_READ"), 0, 64); err == nil {
		_, whileHeld := p.Word(core.Addr(at))
		released := p.Release(context.Background())
		_, fromCopy := p.Word(core.Addr(at))
		if released != nil || fmt.Sprint(whileHeld) != fmt.Sprint(fromCopy) {
			fmt.Println("the copy differs")
		}
		fmt.Println(fromCopy)
	}
	_, found := p.Lookup("library_slot")
	fmt.Println("held", found)
	_, _ = io.Copy(io.Discard, os.Stdin)
	return 0
}

// startHolder attaches from another process, and returns the line that it printed.
func startHolder(t *testing.T, target string, user *syscall.Credential) (*exec.Cmd, string) {
	cmd := exec.Command("/proc/self/exe")
	cmd.Env, cmd.Dir, cmd.SysProcAttr = []string{"CORE_TEST_HOLD=" + target, "CORE_TEST_READ=" + os.Getenv("CORE_TEST_READ")}, "/", &syscall.SysProcAttr{Credential: user}
	must(cmd.StdinPipe())(t)
	out := must(cmd.StdoutPipe())(t)
	check(t, cmd.Start())
	t.Cleanup(func() { end(cmd) })
	return cmd, must(bufio.NewReader(out).ReadString('\n'))(t)
}

func end(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

// states returns the letter for the state of each thread of a process.
func states(pid int) (letters string) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, file := range files {
		data, _ := os.ReadFile(file)
		if _, rest, ok := strings.Cut(string(data), ") "); ok {
			letters += rest[:1]
		}
	}
	return letters
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never happened that %s", what)
		}
	}
}

func rounds() int {
	if fixture.Long() {
		return 3000
	}
	return 60
}

func TestReleasedProcessRunsOnAndItsCopyStandsStill(t *testing.T) {
	facts := build(t).start(t)
	p := open(t, facts.Target(), core.Options{})
	if got := states(facts.PID); got != "ttt" {
		t.Errorf("thread states %s while held", got)
	}
	check(t, p.Release(t.Context()))
	facts2 := *facts
	facts2.Next(t)
	agrees(t, p, facts)
	wantWord(t, open(t, facts.Target(), core.Options{}), addr(t, facts, "changed"), 43)
}

func TestAttachWhileThreadsComeAndGoAndSignalsArrive(t *testing.T) {
	facts := build(t).start(t, "churn")
	signal := syscall.Signal(facts.Int(t, "counted"))
	stop, sent := make(chan struct{}), make(chan int64)
	go func() {
		var n int64
		for {
			select {
			case <-stop:
				sent <- n
				return
			case <-time.After(100 * time.Microsecond):
				if syscall.Kill(facts.PID, signal) == nil {
					n++
				}
			}
		}
	}()
	for range rounds() {
		p := must(core.Open(t.Context(), facts.Target(), core.Options{}))(t)
		if got := strings.NewReplacer("Z", "", "X", "").Replace(states(facts.PID)); got != strings.Repeat("t", len(p.Threads())) {
			t.Errorf("thread states %s, with %d held", got, len(p.Threads()))
		}
		check(t, p.Close())
		time.Sleep(500 * time.Microsecond)
	}
	close(stop)
	want := <-sent
	eventually(t, fmt.Sprintf("all %d signals arrived", want), func() bool {
		facts.Next(t)
		return facts.Int(t, "signals") == want
	})
}

func TestStoppedProcessStaysStopped(t *testing.T) {
	facts := build(t).start(t)
	check(t, syscall.Kill(facts.PID, syscall.SIGSTOP))
	stopped := func() bool { return states(facts.PID) == "TTT" }
	eventually(t, "it stopped", stopped)
	p := open(t, facts.Target(), core.Options{})
	agrees(t, p, facts)
	check(t, p.Close())
	eventually(t, "it was stopped again", stopped)
	check(t, syscall.Kill(facts.PID, syscall.SIGCONT))
	facts.Next(t)
}

func TestProcessThatDiesWhileHeld(t *testing.T) {
	facts := build(t).start(t)
	p := open(t, facts.Target(), core.Options{})
	check(t, syscall.Kill(facts.PID, syscall.SIGKILL))
	eventually(t, "it died", func() bool { return strings.Trim(states(facts.PID), "Z") == "" })
	wantMissing(t, p, addr(t, facts, "sparse"), "has exited")
	wantError(t, p.Dump(t.Context(), filepath.Join(t.TempDir(), "snapshot")), "has exited")
	wantRefusal(t, facts.Target(), core.Options{}, "has exited")
}

func TestProcessWhoseMainThreadHasExited(t *testing.T) {
	facts := build(t).start(t, "headless")
	eventually(t, "the main thread exited", func() bool { return strings.Contains(states(facts.PID), "Z") })
	wantWord(t, open(t, dump(t, facts.Target(), "snapshot"), core.Options{}), addr(t, facts, "changed"), 42)
}

func TestThreadThatCannotStop(t *testing.T) {
	t.Parallel()
	facts := build(t).start(t, "stuck")
	eventually(t, "a thread got stuck", func() bool { return strings.Trim(states(facts.PID), "S") == "D" })
	p := open(t, facts.Target(), core.Options{})
	wantPartial(t, p, "uninterruptible")
	agreesOnThreads(t, p, facts)
	check(t, p.Close())
	facts.Next(t)
}

func TestKilledHolderLetsGo(t *testing.T) {
	facts := build(t).start(t)
	holder, _ := startHolder(t, facts.Target(), nil)
	wantRefusal(t, facts.Target(), core.Options{}, "already traced", fmt.Sprint(holder.Process.Pid))
	check(t, syscall.Kill(facts.PID, syscall.Signal(facts.Int(t, "counted"))))
	end(holder)
	eventually(t, "the signal arrived", func() bool {
		facts.Next(t)
		return facts.Int(t, "signals") == 1
	})
}

func TestOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	nobody := &syscall.Credential{Uid: 65534, Gid: 65534}
	s := build(t)
	if _, said := startHolder(t, s.start(t).Target(), nobody); !strings.Contains(said, "no permission") || !strings.Contains(said, "sudo") {
		t.Errorf("for root's process: %s", said)
	}

	for _, dir := range []string{filepath.Dir(s.dir), filepath.Dir(filepath.Dir(s.dir))} {
		check(t, os.Chmod(dir, 0o755))
	}
	own := fixture.Executable{Command: []string{fixture.Need(t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", s.exe}}.Start(t)
	check(t, os.RemoveAll(s.dir)) // as an upgrade does; only root can open a deleted library
	if _, said := startHolder(t, own.Target(), nobody); said != "held true\n" && !strings.Contains(said, "ptrace_scope") {
		t.Errorf("for the user's own process: %s", said)
	}
}

func TestBorrow(t *testing.T) {
	s := build(t)
	facts := s.start(t)
	held := open(t, facts.Target(), core.Options{})
	lent := core.Borrowed{Arch: held.Arch(), PID: held.PID()}
	for _, thread := range held.Threads() {
		lent.Threads = append(lent.Threads, core.Thread{ID: thread.ID, Regs: thread.Regs})
	}
	first := must(core.Borrow(lent, core.Options{}))(t)
	lent.Previous = first
	second := must(core.Borrow(lent, core.Options{}))(t)
	check(t, first.Close())
	agrees(t, second, facts)
	if second.Executable() != first.Executable() {
		t.Error("the executable was loaded anew")
	}
	snapshot := filepath.Join(t.TempDir(), "snapshot")
	check(t, second.Dump(t.Context(), snapshot))
	check(t, second.Close())
	if got := open(t, snapshot, core.Options{}).Threads()[0].Regs; got != held.Threads()[0].Regs || states(facts.PID) != "ttt" {
		t.Errorf("registers %x, thread states %s", got, states(facts.PID))
	}

	memory := must(os.Open("/proc/" + facts.Target() + "/mem"))(t)
	defer memory.Close()
	lent.Previous, lent.Memory, lent.ExeBias = nil, memory, held.Executable().Bias
	remote := must(core.Borrow(lent, core.Options{Exe: s.exe}))(t)
	defer remote.Close()
	agreesOnThreads(t, remote, facts)
	wantWord(t, remote, lookup(t, remote, "changed").Addr, 42)
	if _, err := remote.Bytes(addr(t, facts, "sparse"), 1<<36); err == nil {
		t.Error("read 64 GiB")
	}
}
