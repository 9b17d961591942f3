package rt

import (
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/repr"
)

// A Systhread is a thread of the Thread library, or the one thread of a domain
// that has not used it.
type Systhread struct {
	Addr   core.Addr // of its caml_thread_struct; 0 without the library
	ID     int       // as Thread.id gives it
	Active bool      // it held the runtime lock last, and Saved is the domain's
	Saved
}

// Offsets in a caml_thread_struct that all releases share.
const (
	threadDescr = 0
	threadNext  = 8
	threadPrev  = 16
)

// maxSysthreads is above what Linux lets a process have.
const maxSysthreads = 1 << 22

// Systhreads returns the threads of a domain, the active one first. If the
// ring is broken, it returns those that it found, and an error.
func (r *Runtime) Systhreads(d *Domain) ([]Systhread, error) {
	active := r.activeThread(d)
	threads := []Systhread{{Addr: active, Active: true, Saved: d.Saved}}
	if active == 0 {
		return threads, nil
	}
	threads[0].ID = r.threadID(active)
	m := r.peek()
	seen := map[core.Addr]bool{active: true}
	for a := m.addr(active + threadNext); m.err == nil && a != active; a = m.addr(a + threadNext) {
		if seen[a] || len(seen) > maxSysthreads {
			m.failf("the ring does not close")
		}
		seen[a] = true
		if saved := m.savedByThread(a); m.err == nil {
			threads = append(threads, Systhread{Addr: a, ID: r.threadID(a), Saved: saved})
		}
	}
	if m.err != nil {
		return threads, fmt.Errorf("reading the threads of domain %d: %w", d.ID, m.err)
	}
	return threads, nil
}

func (r *Runtime) threadID(thread core.Addr) int {
	m := r.peek()
	return int(repr.Word(m.word(m.addr(thread + threadDescr))).Int())
}

func (m *peeker) savedByThread(a core.Addr) Saved {
	at := func(offset int64) core.Addr { return m.addr(a.Add(offset)) }
	switch {
	case m.r.multicore():
		return Saved{CurrentStack: at(32), CStack: at(40), LocalRoots: at(48), GCRegs: at(80), Trap: at(96)}
	case m.r.bytecode:
		return Saved{StackHigh: at(32), SP: at(48), Trap: at(56), LocalRoots: at(64)}
	}
	return Saved{TopOfStack: at(24), BottomOfStack: at(32), LastReturn: at(40), GCRegs: at(48), Trap: at(56), LocalRoots: at(64)}
}

// threadLastException returns the offset of backtrace_last_exn in a thread.
func (r *Runtime) threadLastException() int64 {
	if r.multicore() {
		return 72
	}
	return 96
}

// activeThread returns the thread that held the domain's lock last, or 0.
func (r *Runtime) activeThread(d *Domain) core.Addr {
	if entry := r.threadEntry(d); entry != 0 {
		return r.peek().addr(entry)
	}
	return 0
}

// threadEntry returns where the active thread of a domain is stored, or 0.
func (r *Runtime) threadEntry(d *Domain) core.Addr {
	first, _ := r.threadTable.get(func() (core.Addr, error) {
		// A ring may be half linked, so only its links' presence is asked for.
		holdsThread := func(entry core.Addr) bool {
			m := r.peek()
			thread := m.addr(entry)
			m.word(m.addr(thread + threadNext))
			m.word(m.addr(thread + threadPrev))
			return m.err == nil
		}
		if r.multicore() {
			return r.staticTable("thread_table", "caml_thread_self", holdsThread), nil
		}
		return r.static("curr_thread", "caml_thread_self", func(a core.Addr, _ []core.Addr) int {
			return scoreIf(holdsThread(a))
		}), nil
	})
	if first == 0 {
		return 0
	}
	return first.Add(int64(d.ID) * (r.rel.threadTable + r.mutexSize() - amd64MutexSize))
}

// MasterLockBusy reports whether the active systhread of a domain still holds
// the runtime lock. That is unknown where the Thread library is not in use.
func (r *Runtime) MasterLockBusy(d *Domain) (busy, known bool) {
	if r.activeThread(d) == 0 {
		return false, false
	}
	var flag core.Addr
	if r.multicore() {
		flag = r.threadEntry(d).Add(2*wordSize + r.mutexSize())
	} else {
		// Thread.yield reads the count of waiters, which follows the flag.
		lock := r.static("caml_master_lock", "caml_thread_yield", func(a core.Addr, all []core.Addr) int {
			return scoreIf(slices.Contains(all, a.Add(r.mutexSize()+4)))
		})
		flag = lock.Add(r.mutexSize())
	}
	m := r.peek()
	busy = m.int32(flag) != 0
	return busy, m.err == nil
}
