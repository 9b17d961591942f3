package ptrace

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/procfs"
)

// AttachError explains why a thread refused ptrace, and names the fix.
func AttachError(pid, tid int, err error) error {
	if !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.EACCES) {
		return fmt.Errorf("cannot attach to process %d: %w", pid, err)
	}
	if tracer, _ := strconv.Atoi(procfs.Status(tid, "TracerPid")); tracer != 0 {
		return fmt.Errorf("cannot attach to process %d: it is already traced by %s (process %s); detach that first",
			pid, procfs.Status(tracer, "Name"), procfs.Status(tracer, "Tgid"))
	}
	return fmt.Errorf("no permission to attach to process %d: %s", pid, permissionFix(tid))
}

func permissionFix(tid int) string {
	owner, _, _ := strings.Cut(procfs.Status(tid, "Uid"), "\t")
	data, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	switch scope := strings.TrimSpace(string(data)); {
	case procfs.Status(tid, "VmSize") == "":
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
