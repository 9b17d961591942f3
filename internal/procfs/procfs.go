// Package procfs reads what Linux tells of a live process, without stopping it.
package procfs

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrExited says that a process is gone.
var ErrExited = errors.New("it has exited")

// Dir returns the folder of a process or a thread.
func Dir(id int) string { return "/proc/" + strconv.Itoa(id) }

// Status returns a field of a thread's status file, or "" if it is gone.
func Status(tid int, key string) string {
	data, _ := os.ReadFile(filepath.Join(Dir(tid), "status"))
	_, rest, _ := strings.Cut("\n"+string(data), "\n"+key+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Threads lists the threads of a process. It may skip some while others exit.
func Threads(pid int) []int {
	entries, _ := os.ReadDir(Dir(pid) + "/task")
	tids := make([]int, len(entries))
	for i, entry := range entries {
		tids[i], _ = strconv.Atoi(entry.Name())
	}
	return tids
}

// ThreadName returns a thread's name, or "" if it is gone.
func ThreadName(tid int) string {
	name, _ := os.ReadFile(Dir(tid) + "/comm")
	return strings.TrimSuffix(string(name), "\n")
}

// IsGone reports whether a thread has exited.
func IsGone(tid int) bool {
	state := Status(tid, "State")
	return state == "" || strings.ContainsAny(state[:1], "ZX")
}

// IsHandled reports whether a thread catches or ignores a signal.
func IsHandled(tid int, signal unix.Signal) bool {
	caught, _ := strconv.ParseUint(Status(tid, "SigCgt"), 16, 64)
	ignored, _ := strconv.ParseUint(Status(tid, "SigIgn"), 16, 64)
	return (caught|ignored)&(1<<(signal-1)) != 0
}
