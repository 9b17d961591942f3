package sample

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/procfs"
)

// Events are perf events on every thread of a process, and on those that they start.
type Events struct {
	pid   int
	rings []*ring
	fds   []int
	// probes gives the probe of an event's id. The clock has none.
	probes map[uint64]*Probe
	period time.Duration
	lost   atomic.Int64

	wake    int // an eventfd that ends the readers
	readers sync.WaitGroup
	mu      *sync.Mutex // held while a sample is handled
}

// NewEvents prepares to sample a process. Add a clock or probes, then call Start.
func NewEvents(pid int) (*Events, error) {
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	e := &Events{pid: pid, wake: wake, probes: map[uint64]*Probe{}}
	e.rings, err = openRings()
	if err != nil {
		e.Close()
		return nil, refusal(err)
	}
	return e, nil
}

// refusal explains an error of perf_event_open, and names the fix.
func refusal(err error) error {
	level, _ := os.ReadFile("/proc/sys/kernel/perf_event_paranoid")
	switch paranoid := strings.TrimSpace(string(level)); {
	case errors.Is(err, unix.ESRCH):
		return procfs.ErrExited
	case errors.Is(err, unix.EACCES) && os.Geteuid() != 0:
		return fmt.Errorf("%w: kernel.perf_event_paranoid is %s; lower it, or run with sudo", ErrRefused, paranoid)
	case errors.Is(err, unix.EACCES), errors.Is(err, unix.EPERM):
		return fmt.Errorf("%w: %w; start a container with --cap-add=PERFMON", ErrRefused, err)
	case errors.Is(err, unix.ENOSPC):
		return fmt.Errorf("%w: the processor's debug registers are in use, as by a debugger or another recording", ErrRefused)
	}
	return fmt.Errorf("%w: %w", ErrRefused, err)
}

// stackCopy is how much of the stack a sample holds. What lies further up
// changes seldom, and is read from the process.
const stackCopy = 16 << 10

func newAttr(kind uint32) unix.PerfEventAttr {
	return unix.PerfEventAttr{
		Type: kind, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Sample_type: unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ADDR |
			unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Bits:             unix.PerfBitDisabled | unix.PerfBitInherit | unix.PerfBitExcludeHv | unix.PerfBitUseClockID,
		Clockid:          unix.CLOCK_MONOTONIC,
		Wakeup:           1,
		Sample_regs_user: registerMask, Sample_stack_user: stackCopy,
	}
}

// AddClock samples each thread whenever it has run for a period. It reports
// whether that includes time in the kernel, which takes more privilege.
func (e *Events) AddClock(period time.Duration) (kernel bool, err error) {
	attr := newAttr(unix.PERF_TYPE_SOFTWARE)
	attr.Config, attr.Sample = unix.PERF_COUNT_SW_CPU_CLOCK, uint64(period)
	e.period = period
	fds, err := e.open(&attr)
	kernel = !errors.Is(err, unix.EACCES)
	if !kernel {
		attr.Bits |= unix.PerfBitExcludeKernel
		fds, err = e.open(&attr)
	}
	if err == nil {
		err = control(fds, unix.PERF_EVENT_IOC_ENABLE, nil)
	}
	if err != nil {
		return false, refusal(err)
	}
	return kernel, nil
}

// open opens an event for each thread on each processor. A thread that starts
// meanwhile may or may not have inherited them, so then it begins again.
func (e *Events) open(attr *unix.PerfEventAttr) ([]int, error) {
	const attempts = 10
	for attempt := 1; ; attempt++ {
		tids := procfs.Threads(e.pid)
		fds, err := e.openFor(attr, tids)
		if err != nil {
			closeAll(fds)
			return nil, err
		}
		isNew := func(tid int) bool { return !slices.Contains(tids, tid) }
		if attempt == attempts || !slices.ContainsFunc(procfs.Threads(e.pid), isNew) {
			e.fds = append(e.fds, fds...)
			return fds, nil
		}
		closeAll(fds)
	}
}

// inheritThread keeps an event from passing to forked processes. Linux has it since 5.13.
const inheritThread = unix.CBitFieldMaskBit35

func (e *Events) openFor(attr *unix.PerfEventAttr, tids []int) (fds []int, err error) {
	attr.Bits |= inheritThread
	for _, tid := range tids {
		for _, r := range e.rings {
			fd, err := unix.PerfEventOpen(attr, tid, r.cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
			if errors.Is(err, unix.EINVAL) && attr.Bits&inheritThread != 0 {
				attr.Bits &^= inheritThread
				fd, err = unix.PerfEventOpen(attr, tid, r.cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
			}
			if errors.Is(err, unix.ESRCH) {
				break
			}
			if err != nil {
				return fds, err
			}
			fds = append(fds, fd)
			if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, r.fd); err != nil {
				return fds, err
			}
		}
	}
	if len(fds) == 0 {
		return nil, unix.ESRCH
	}
	return fds, nil
}

func control(fds []int, request uintptr, arg unsafe.Pointer) error {
	for _, fd := range fds {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg)); errno != 0 {
			return errno
		}
	}
	return nil
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd) // nothing was written
	}
}

// A Probe is a hardware breakpoint or watchpoint, in every thread. A hit takes a
// sample, and sends no signal. A processor has four.
type Probe struct {
	attr unix.PerfEventAttr
	fds  []int
}

// The kinds of breakpoint, from linux/hw_breakpoint.h.
const (
	breakOnWrite   = 2
	breakOnExecute = 4
)

// AddWatchpoint returns a probe that is hit just after a write to a word. It is not set yet.
func (e *Events) AddWatchpoint() (*Probe, error) { return e.addProbe(breakOnWrite) }

// AddBreakpoint returns a probe that is hit just before an instruction. It is not set yet.
func (e *Events) AddBreakpoint() (*Probe, error) { return e.addProbe(breakOnExecute) }

func (e *Events) addProbe(kind uint32) (*Probe, error) {
	const wordSize = 8
	p := &Probe{attr: newAttr(unix.PERF_TYPE_BREAKPOINT)}
	p.attr.Bits |= unix.PerfBitExcludeKernel
	p.attr.Sample, p.attr.Bp_type, p.attr.Ext1, p.attr.Ext2 = 1, kind, pageSize, wordSize
	var err error
	p.fds, err = e.open(&p.attr)
	if err != nil {
		return nil, refusal(err)
	}
	for i := range p.fds {
		var id uint64
		if err := control(p.fds[i:i+1], unix.PERF_EVENT_IOC_ID, unsafe.Pointer(&id)); err != nil {
			return nil, err
		}
		e.probes[id] = p
	}
	return p, nil
}

// Set moves the probe to a, and turns it on.
func (p *Probe) Set(a core.Addr) error {
	p.attr.Ext1 = uint64(a)
	p.attr.Bits &^= unix.PerfBitDisabled
	return control(p.fds, unix.PERF_EVENT_IOC_MODIFY_ATTRIBUTES, unsafe.Pointer(&p.attr))
}

// Clear turns the probe off.
func (p *Probe) Clear() error { return control(p.fds, unix.PERF_EVENT_IOC_DISABLE, nil) }

// Start passes samples to handle, with mu locked, until Close.
func (e *Events) Start(mu *sync.Mutex, handle Handler) {
	e.mu = mu
	for _, r := range e.rings {
		e.readers.Go(func() { RunPromptly(func() { e.read(r, handle) }) })
	}
}

// Lost returns how many samples the kernel has dropped.
func (e *Events) Lost() int64 { return e.lost.Load() }

// Close removes the events from the process, and returns once the samples
// that remain have been handled.
func (e *Events) Close() {
	_ = control(e.fds, unix.PERF_EVENT_IOC_DISABLE, nil)      // closing them does as much
	_, _ = unix.Write(e.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // a counter at zero has room
	e.readers.Wait()
	closeAll(append(e.fds, e.wake))
	for _, r := range e.rings {
		r.close()
	}
}
