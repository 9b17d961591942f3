package rt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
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

// Systhreads returns the threads of a domain, the active one first. None is
// active if the last to hold the lock has ended. If the ring is broken, it
// returns those that it found, and an error.
func (r *Runtime) Systhreads(d *Domain) ([]Systhread, error) {
	active := r.activeThread(d)
	first := cmp.Or(r.oldestThread(), active)
	if first == 0 {
		return []Systhread{{Active: true, Saved: d.Saved}}, nil
	}
	var threads []Systhread
	m := r.peek()
	seen := map[core.Addr]bool{}
	a := first
	for ; m.err == nil && !seen[a]; a = m.addr(a + threadNext) {
		seen[a] = true
		switch t := (Systhread{Addr: a, ID: r.threadID(a), Saved: m.savedByThread(a)}); {
		case a == active:
			t.Active, t.Saved = true, d.Saved
			threads = slices.Insert(threads, 0, t)
		case m.err == nil:
			threads = append(threads, t)
		}
	}
	if a != first {
		m.failf("the ring does not close")
	}
	if m.err != nil {
		return threads, fmt.Errorf("reading the threads of domain %d: %w", d.ID, m.err)
	}
	return threads, nil
}

// oldestThread returns all_threads of 4.x, or 0. It is the way into the ring
// when curr_thread has ended and been freed.
func (r *Runtime) oldestThread() core.Addr {
	if r.multicore() {
		return 0
	}
	current := r.threadEntry(0)
	return r.peek().addr(r.static("all_threads", "caml_thread_initialize", func(a core.Addr, _ []core.Addr) int {
		return scoreIf(a != current && r.holdsThread(a))
	}))
}

// holdsThread reports whether the word at a points to a member of a ring. That
// may be half linked, so its neighbours need only exist.
func (r *Runtime) holdsThread(a core.Addr) bool {
	m := r.peek()
	thread := m.addr(a)
	m.word(m.addr(thread + threadNext))
	m.word(m.addr(thread + threadPrev))
	return m.err == nil && r.proc.ModuleAt(thread) == nil
}

func (r *Runtime) threadID(thread core.Addr) int {
	m := r.peek()
	return int(repr.Word(m.word(m.addr(thread + threadDescr))).Int())
}

func (m *peeker) savedByThread(a core.Addr) Saved {
	at := func(offset int64) core.Addr { return m.addr(a.Add(offset)) }
	var saved Saved
	switch {
	case m.r.multicore():
		saved = Saved{CurrentStack: at(32), CStack: at(40), LocalRoots: at(48), GCRegs: at(80), Trap: at(96)}
	case m.r.bytecode:
		saved = Saved{StackHigh: at(32), SP: at(48), Trap: at(56), LocalRoots: at(64)}
	default:
		saved = Saved{TopOfStack: at(24), BottomOfStack: at(32), LastReturn: at(40), GCRegs: at(48), Trap: at(56), LocalRoots: at(64)}
	}
	if m.r.bytecode {
		saved.ExternalRaise = at(m.r.rel.threadRaise)
	}
	return saved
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
	if entry := r.threadEntry(d.ID); entry != 0 {
		return r.peek().addr(entry)
	}
	return 0
}

// threadEntry returns where the active thread of a domain is stored, or 0.
func (r *Runtime) threadEntry(domain int) core.Addr {
	first, _ := r.threadTable.get(func() (core.Addr, error) {
		if r.multicore() {
			return r.staticTable("thread_table", "caml_thread_self", r.holdsThread), nil
		}
		// It may point to freed memory, but the function uses no other variable.
		return r.static("curr_thread", "caml_thread_self", func(core.Addr, []core.Addr) int { return 1 }), nil
	})
	if first == 0 {
		return 0
	}
	return first.Add(int64(domain) * (r.rel.threadTable + r.mutexSize() - amd64MutexSize))
}

// MasterLockBusy reports whether the active systhread of a domain still holds
// the runtime lock. That is unknown where the Thread library is not in use.
func (r *Runtime) MasterLockBusy(d *Domain) (busy, known bool) {
	if r.activeThread(d) == 0 {
		return false, false
	}
	var flag core.Addr
	if r.multicore() {
		flag = r.threadEntry(d.ID).Add(2*wordSize + r.mutexSize())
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
