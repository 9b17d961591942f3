package sample

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/machine"
	"github.com/camlscope/camlscope/internal/procfs"
)

// A Target is a running process, with its memory as of the latest sample.
// It is for one goroutine at a time.
type Target struct {
	pid     int
	options core.Options
	proc    *core.Process
	memory  memory
}

// Attach returns the process that has this process or thread id. It neither
// stops nor reads it: [Target.Reload] comes next.
func Attach(id int, o core.Options) (*Target, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("only a process on Linux can be sampled")
	}
	pid, err := strconv.Atoi(procfs.Status(id, "Tgid"))
	if err != nil {
		return nil, fmt.Errorf("no such process: %d", id)
	}
	if pid == os.Getpid() {
		return nil, fmt.Errorf("cannot sample process %d: it is this one", pid)
	}
	return &Target{pid: pid, options: o}, nil
}

// PID returns the process's id.
func (t *Target) PID() int { return t.pid }

// Process returns the process as last loaded, or nil. What is read from it is
// valid until the next Focus or Reload.
func (t *Target) Process() *core.Process { return t.proc }

// Reload reads the process's mappings again, and replaces [Target.Process] if
// force is set or its modules have changed. It reports whether it did.
func (t *Target) Reload(force bool) (replaced bool, err error) {
	tid, ok := t.liveThread()
	if !ok {
		return false, fmt.Errorf("cannot read process %d: %w", t.pid, procfs.ErrExited)
	}
	if err := checkAccess(t.pid, tid); err != nil {
		return false, err
	}
	t.memory.from = procfs.Memory(tid)
	t.Focus(nil)
	p, err := core.Borrow(core.Borrowed{Arch: machine.HostArch(), PID: t.pid, Threads: []core.Thread{{ID: tid}}, Previous: t.proc}, t.options)
	if err != nil {
		return false, err
	}
	if !force && t.proc != nil && slices.Equal(p.Modules(), t.proc.Modules()) {
		return false, p.Close()
	}
	p.ReadThrough(&t.memory)
	err = t.Close()
	t.proc, t.memory.proc = p, p
	return true, err
}

// liveThread returns a thread through which the process can be read. The main
// one may have exited.
func (t *Target) liveThread() (int, bool) {
	if !procfs.IsGone(t.pid) {
		return t.pid, true
	}
	for _, tid := range procfs.Threads(t.pid) {
		if !procfs.IsGone(tid) {
			return tid, true
		}
	}
	return 0, false
}

// Exited reports whether the process has ended.
func (t *Target) Exited() bool {
	_, ok := t.liveThread()
	return !ok
}

// ThreadName returns the name of one of the process's threads, or "" if it is gone.
func (t *Target) ThreadName(tid int) string { return procfs.ThreadName(tid) }

// Focus forgets the memory that has been read. From now on, reads see the stack
// that s copied, if s is not nil, and the running process elsewhere.
func (t *Target) Focus(s *Sample) { t.memory.reset(s) }

// ReadBeyondSample reports whether, since Focus, a read has gone to the running
// process for anything but the data of its modules.
func (t *Target) ReadBeyondSample() bool { return t.memory.beyond }

// Close frees what t holds. The process runs on.
func (t *Target) Close() error {
	if t.proc == nil {
		return nil
	}
	return t.proc.Close()
}
