package ptrace

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/internal/procfs"
)

// StopThread stops one thread, and leaves the others running. If that takes
// longer than limit it reports false, and the thread will still stop: the caller
// must call it again until it reports true or fails, and then call Release.
func (h *Hold) StopThread(tid int, limit time.Duration) (stopped bool, err error) {
	if len(h.Stuck) == 0 {
		if err := interrupt(tid); err != nil {
			if procfs.IsGone(tid) {
				return false, procfs.ErrExited
			}
			return false, AttachError(h.PID, tid, err)
		}
		h.Stuck = []int{tid}
	}
	// Go's own timers round a short sleep up to a millisecond.
	pause := unix.NsecToTimespec(int64(5 * time.Microsecond))
	for deadline := time.Now().Add(limit); Siginfo(tid) == nil; {
		if time.Now().After(deadline) {
			return false, h.reapIfGone(tid)
		}
		_ = unix.Nanosleep(&pause, nil) // an interrupted sleep is only shorter
	}
	RestartCall(tid)
	h.stopped, h.Stuck = h.Stuck, nil
	return true, nil
}

// reapIfGone lets go of a thread that exited before it could stop. Otherwise it
// would stay a zombie for as long as its tracer lives. The main thread is left
// for its parent, which may be this program.
func (h *Hold) reapIfGone(tid int) error {
	if !procfs.IsGone(tid) {
		return nil
	}
	if tid != h.PID {
		_, _, _ = Wait(tid, unix.WNOHANG) // it may have been reaped already
	}
	return procfs.ErrExited
}
