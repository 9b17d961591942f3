package sample

import (
	"encoding/binary"
	"math/bits"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/core"
)

// read handles the samples of one processor until the events are closed.
//
// A sample copies one stack, but a runtime may keep frames elsewhere: in other
// fibers, or in an interpreter's own stack. Those must be read before they
// change. So the reader runs on the processor that took the sample, and takes it
// over from the thread for the few microseconds that this needs.
func (e *Events) read(r *ring, handle Handler) {
	var only unix.CPUSet
	only.Set(r.cpu)
	_ = unix.SchedSetaffinity(0, &only) // a refusal shows as late samples
	var s Sample
	visit := func(kind uint32, flags uint16, body []byte) {
		switch kind {
		case unix.PERF_RECORD_LOST:
			e.lost.Add(int64(binary.LittleEndian.Uint64(body[8:])))
		case unix.PERF_RECORD_SAMPLE:
			e.deliver(&s, flags, body, handle)
		}
	}
	fds := []unix.PollFd{{Fd: int32(r.fd), Events: unix.POLLIN}, {Fd: int32(e.wake), Events: unix.POLLIN}}
	for fds[1].Revents == 0 {
		_ = ppoll(unsafe.Pointer(&fds[0]), len(fds), nil) // after an interruption there is merely nothing to drain
		r.drain(visit)
		// Go preempts what has not yielded for 10 ms, even if it slept meanwhile. That would delay the next sample.
		runtime.Gosched()
	}
}

// lateAfter is longer than a switch to the reader takes, and shorter than a time slice.
const lateAfter = 250 * time.Microsecond

// Age returns how long ago a perf event took the sample.
func (s *Sample) Age() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // this clock always exists
	return time.Duration(now.Nano()) - s.taken
}

func (e *Events) deliver(s *Sample, flags uint16, body []byte, handle Handler) {
	word := func() uint64 {
		w := binary.LittleEndian.Uint64(body)
		body = body[8:]
		return w
	}
	*s = Sample{Probe: e.probes[word()], InKernel: flags&unix.PERF_RECORD_MISC_CPUMODE_MASK == unix.PERF_RECORD_MISC_KERNEL}
	ids := word()
	if int(uint32(ids)) != e.pid {
		return // a forked process, on a kernel that cannot leave those out
	}
	s.Thread.ID = int(ids >> 32)
	s.taken = time.Duration(word())
	s.Addr = core.Addr(word())
	if word() != unix.PERF_SAMPLE_REGS_ABI_64 {
		e.lost.Add(1)
		return
	}
	for i := range bits.OnesCount64(registerMask) {
		setRegister(&s.Thread.Regs, i, word())
	}
	if room := word(); room > 0 {
		s.Stack = body[:binary.LittleEndian.Uint64(body[room:])]
	}
	if s.Probe == nil {
		s.Weight = e.period
	}
	s.late = Lock(e.mu)
	defer e.mu.Unlock()
	s.late = s.late || s.Age() > lateAfter
	handle(s)
}
