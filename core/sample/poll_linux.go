package sample

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/internal/procfs"
	"github.com/camlscope/camlscope/internal/ptrace"
)

// checkAccess explains, if it is so, that this user may not read a thread's memory.
func checkAccess(pid, tid int) error {
	f, err := os.Open(procfs.Dir(tid) + "/mem")
	if errors.Is(err, fs.ErrPermission) {
		return ptrace.AttachError(pid, tid, unix.EPERM)
	}
	if err != nil {
		return nil // reading its mappings says more
	}
	return f.Close()
}

// Poll samples the threads of a process once a period, until ctx is done or the
// process ends. It needs no perf events: it stops each running thread briefly.
func Poll(ctx context.Context, pid int, o Polling, handle Handler) error {
	p := poller{Polling: o, pid: pid, handle: handle, threads: map[int]*polledThread{}, registers: map[sleepSite]core.Regs{}}
	done := make(chan error)
	ptrace.OnTracerThread(func() {
		err := p.run(ctx)
		for _, t := range p.threads {
			p.forget(t)
		}
		done <- err
	})
	return <-done
}

type poller struct {
	Polling
	pid     int
	handle  Handler
	threads map[int]*polledThread
	// registers holds those of sleeping threads whose stacks need more than /proc tells.
	registers map[sleepSite]core.Regs
	holds     int // threads that have been asked to stop
	unguard   func()
}

// A sleepSite is where a thread sleeps. Its frame pointer is the same each time.
type sleepSite struct{ pc, sp core.Addr }

// A polledThread is what is known of a thread between its samples.
type polledThread struct {
	id                 int
	syscall, schedstat *os.File
	hold               *ptrace.Hold // set while it has been asked to stop

	sampled time.Time     // when its weight was last taken
	used    time.Duration // its processor time then
	asleep  string        // its scheduler statistics at its last sample, if it was asleep
}

func (p *poller) run(ctx context.Context) error {
	ticker := time.NewTicker(p.Period)
	defer ticker.Stop()
	for {
		tids := procfs.Threads(p.pid)
		if len(tids) == 0 {
			return nil
		}
		for _, tid := range tids {
			if p.threads[tid] == nil {
				p.threads[tid] = newPolledThread(tid)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		for _, t := range p.threads {
			err := p.sample(t)
			if errors.Is(err, procfs.ErrExited) {
				p.forget(t)
			} else if err != nil {
				return err
			}
		}
	}
}

func newPolledThread(tid int) *polledThread {
	t := &polledThread{id: tid, sampled: time.Now()}
	// Reading a file that did not open fails, as reading one of an ended thread does.
	t.syscall, _ = os.Open(procfs.Dir(tid) + "/syscall")
	t.schedstat, _ = os.Open(procfs.Dir(tid) + "/schedstat")
	t.used = usedTime(reread(t.schedstat))
	return t
}

func (p *poller) hold(t *polledThread) {
	if p.holds == 0 && p.Guard != nil {
		p.unguard = p.Guard()
	}
	p.holds++
	t.hold = &ptrace.Hold{PID: p.pid}
}

func (p *poller) release(t *polledThread) {
	t.hold.Release()
	t.hold = nil
	p.holds--
	if p.holds == 0 && p.Guard != nil {
		p.unguard()
	}
}

func (p *poller) forget(t *polledThread) {
	if t.hold != nil {
		// Only a thread that has stopped can have its system call restarted.
		if len(t.hold.Stuck) > 0 && !procfs.IsGone(t.id) {
			_, _ = t.hold.StopThread(t.id, ptrace.Patience)
		}
		p.release(t)
	}
	delete(p.threads, t.id)
	_ = t.syscall.Close() // they were only read
	_ = t.schedstat.Close()
}

// reread returns what a small file of /proc says now, or "".
func reread(f *os.File) string {
	var buf [256]byte
	if f == nil {
		return ""
	}
	n, err := unix.Pread(int(f.Fd()), buf[:], 0)
	if err != nil {
		return ""
	}
	return string(buf[:n])
}

// usedTime returns the processor time in a thread's scheduler statistics. It is
// zero on a kernel that keeps none.
func usedTime(schedstat string) time.Duration {
	first, _, _ := strings.Cut(schedstat, " ")
	n, _ := strconv.ParseInt(first, 10, 64)
	return time.Duration(n)
}

// takeWeight returns the time that has not been given to a sample of t yet.
func (p *poller) takeWeight(t *polledThread, schedstat string) time.Duration {
	now, used := time.Now(), usedTime(schedstat)
	weight := now.Sub(t.sampled)
	if !p.Wall && used != 0 {
		weight = used - t.used
	}
	t.sampled, t.used = now, used
	return weight
}

func (p *poller) sample(t *polledThread) error {
	s := Sample{Thread: core.Thread{ID: t.id}}
	schedstat := reread(t.schedstat)
	if t.hold == nil && schedstat == t.asleep && usedTime(schedstat) != 0 {
		s.Blocked, s.Repeat, s.Weight = true, true, p.takeWeight(t, schedstat)
		p.handle(&s)
		return nil
	}
	t.asleep = ""
	// The file says "running", or a system call and its arguments, then sp and pc.
	fields := strings.Fields(reread(t.syscall))
	if t.hold != nil || len(fields) < 3 {
		return p.sampleStopped(t, &s)
	}
	number, _ := strconv.Atoi(fields[0])
	sp, _ := strconv.ParseUint(fields[len(fields)-2], 0, 64)
	pc, _ := strconv.ParseUint(fields[len(fields)-1], 0, 64)
	if pc == 0 { // it is exiting, or is a worker of the kernel, as io_uring starts
		return nil
	}
	if !p.Wall {
		t.sampled = time.Now()
		return nil
	}
	s.Blocked, s.Syscall, s.Weight = true, syscallName(number), p.takeWeight(t, schedstat)
	return p.sampleAsleep(t, &s, sleepSite{pc: core.Addr(pc), sp: core.Addr(sp)}, schedstat)
}

// sampleAsleep avoids stopping the thread. A stop starts the timeout of some
// system calls afresh, so a thread that was stopped every period would never wake.
func (p *poller) sampleAsleep(t *polledThread, s *Sample, site sleepSite, schedstat string) error {
	const maxSites = 1 << 12
	regs, known := p.registers[site]
	regs.PC, regs.SP = site.pc, site.sp
	s.Thread.Regs, s.Partial = regs, !known
	s.moved = func() bool { return reread(t.schedstat) != schedstat }
	if p.handle(s) {
		t.asleep = schedstat
		return nil
	}
	s.Partial, s.moved = false, nil
	err := p.sampleStopped(t, s)
	if len(p.registers) == maxSites {
		clear(p.registers)
	}
	if s.Thread.Regs.SP == site.sp {
		p.registers[site] = s.Thread.Regs
	}
	return err
}

// sampleStopped stops t for its sample. A thread that is slow to stop, as when it
// waits for a processor or a disk, is sampled in a later period with all its weight.
func (p *poller) sampleStopped(t *polledThread, s *Sample) error {
	const limit = 20 * time.Millisecond
	if t.hold == nil {
		p.hold(t)
	}
	stopped, err := t.hold.StopThread(t.id, limit)
	if err != nil || !stopped {
		return err
	}
	defer p.release(t)
	threads, err := t.hold.Threads()
	if err != nil || len(threads) == 0 {
		return err
	}
	s.Thread = threads[0]
	s.Weight += p.takeWeight(t, reread(t.schedstat))
	if s.Weight > 0 {
		p.handle(s)
	}
	return nil
}
