package sample

import (
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// RunPromptly runs f on a thread of its own, which the scheduler is asked to run
// as soon as it wakes. f should sleep most of the time, in [Sleep] and [Lock].
//
// A real-time thread may spin for another thread of this program, which then
// needs a second processor.
func RunPromptly(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so no other goroutine gets the thread
		if runtime.NumCPU() == 1 || unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1}, 0) != nil {
			askShortSlice()
		}
		f()
	}()
	<-done
}

// askShortSlice needs no privilege. From Linux 6.12 a short time slice preempts a longer one.
func askShortSlice() {
	if attr, err := unix.SchedGetAttr(0, 0); err == nil {
		attr.Runtime = uint64(100 * time.Microsecond)
		_ = unix.SchedSetAttr(0, attr, 0) // a refusal shows as late samples
	}
}

// Sleep is [time.Sleep] for short times, which Go's own timers round up to a millisecond.
func Sleep(d time.Duration) {
	left := syscall.NsecToTimespec(int64(d))
	for errno := syscall.EINTR; errno == syscall.EINTR; {
		errno = ppoll(nil, 0, &left)
	}
}

// Lock locks mu from a prompt thread. Waiting in mu.Lock, it could be woken only
// by an ordinary one. Lock reports whether it had to give up its processor.
func Lock(mu *sync.Mutex) (slept bool) {
	const spin, pause = 50 * time.Microsecond, 50 * time.Microsecond
	for began := time.Now(); !mu.TryLock(); {
		if time.Since(began) > spin {
			Sleep(pause)
			slept = true
		}
	}
	return slept
}
