package core

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// attach stops a process, given its id or that of one of its threads.
func (p *Process) attach(ctx context.Context, id int) error {
	pid, err := strconv.Atoi(procStatus(id, "Tgid"))
	if err != nil {
		return fmt.Errorf("no such process or file: %d", id)
	}
	if pid == os.Getpid() {
		return fmt.Errorf("cannot attach to process %d: it is this one", pid)
	}
	attached, resumed, done := make(chan error), make(chan struct{}), make(chan struct{})
	onTracerThread(func() {
		defer close(done)
		h := hold{pid: pid}
		defer h.release()
		err := h.stop(ctx)
		if err == nil {
			err = h.describe(p)
		}
		attached <- err
		<-resumed
	})
	resume := sync.OnceFunc(func() {
		close(resumed)
		<-done
	})
	if err := <-attached; err != nil {
		resume()
		return err
	}
	return p.loadLive(resume)
}

// attachError explains why a thread refused ptrace, and names the fix.
func attachError(pid, tid int, err error) error {
	if !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.EACCES) {
		return fmt.Errorf("cannot attach to process %d: %w", pid, err)
	}
	if tracer, _ := strconv.Atoi(procStatus(tid, "TracerPid")); tracer != 0 {
		return fmt.Errorf("cannot attach to process %d: it is already traced by %s (process %s); detach that first",
			pid, procStatus(tracer, "Name"), procStatus(tracer, "Tgid"))
	}
	return fmt.Errorf("no permission to attach to process %d: %s", pid, permissionFix(tid))
}

func permissionFix(tid int) string {
	owner, _, _ := strings.Cut(procStatus(tid, "Uid"), "\t")
	data, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	switch scope := strings.TrimSpace(string(data)); {
	case procStatus(tid, "VmSize") == "":
		return "it is a kernel thread"
	case scope == "3":
		return "kernel.yama.ptrace_scope is 3, which forbids it until a reboot; open a core file instead"
	case os.Geteuid() == 0:
		return "ptrace needs CAP_SYS_PTRACE; start a container with --cap-add=SYS_PTRACE"
	case owner != strconv.Itoa(os.Geteuid()):
		return fmt.Sprintf("it belongs to user %s; run with sudo, or as that user", owner)
	case scope == "1" || scope == "2":
		return "run with sudo, or allow ptrace with `sudo sysctl kernel.yama.ptrace_scope=0`"
	}
	return "it is not dumpable, or a sandbox forbids ptrace; run with sudo, or with CAP_SYS_PTRACE"
}
