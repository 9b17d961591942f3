package threads

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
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
func (r *Stacks) Systhreads(d *Domain) ([]Systhread, error) {
	active := r.activeThread(d)
	first := cmp.Or(r.oldestThread(), active)
	if first == 0 {
		return []Systhread{{Active: true, Saved: d.Saved}}, nil
	}
	var threads []Systhread
	m := r.Peek()
	seen := map[core.Addr]bool{}
	a := first
	for ; m.Err == nil && !seen[a]; a = m.Addr(a + threadNext) {
		seen[a] = true
		switch t := (Systhread{Addr: a, ID: r.threadID(a), Saved: r.savedByThread(m, a)}); {
		case a == active:
			t.Active, t.Saved = true, d.Saved
			threads = slices.Insert(threads, 0, t)
		case m.Err == nil:
			threads = append(threads, t)
		}
	}
	if a != first {
		m.Failf("the ring does not close")
	}
	if m.Err != nil {
		return threads, fmt.Errorf("reading the threads of domain %d: %w", d.ID, m.Err)
	}
	return threads, nil
}

// oldestThread returns all_threads of 4.x, or 0. It is the way into the ring
// when curr_thread has ended and been freed.
func (r *Stacks) oldestThread() core.Addr {
	if r.Multicore() {
		return 0
	}
	current := r.threadEntry(0)
	return r.Peek().Addr(r.Static("all_threads", "caml_thread_initialize", func(a core.Addr, _ []core.Addr) int {
		return cmem.ScoreIf(a != current && r.holdsThread(a))
	}))
}

// holdsThread reports whether the word at a points to a member of a ring. That
// may be half linked, so its neighbours need only exist.
func (r *Stacks) holdsThread(a core.Addr) bool {
	m := r.Peek()
	thread := m.Addr(a)
	m.Word(m.Addr(thread + threadNext))
	m.Word(m.Addr(thread + threadPrev))
	return m.Err == nil && r.Process().ModuleAt(thread) == nil
}

func (r *Stacks) threadID(thread core.Addr) int {
	m := r.Peek()
	return int(repr.Word(m.Word(m.Addr(thread + threadDescr))).Int())
}

func (r *Stacks) savedByThread(m *cmem.Peeker, a core.Addr) Saved {
	at := func(offset int64) core.Addr { return m.Addr(a.Add(offset)) }
	var saved Saved
	switch {
	case r.Multicore():
		saved = Saved{CurrentStack: at(32), CStack: at(40), LocalRoots: at(48), GCRegs: at(80), Trap: at(96)}
	case r.Bytecode():
		saved = Saved{StackHigh: at(32), SP: at(48), Trap: at(56), LocalRoots: at(64)}
	default:
		saved = Saved{TopOfStack: at(24), BottomOfStack: at(32), LastReturn: at(40), GCRegs: at(48), Trap: at(56), LocalRoots: at(64)}
	}
	if r.Bytecode() {
		saved.ExternalRaise = at(r.Release.ThreadRaise)
	}
	return saved
}

// ThreadRoots returns where a thread's structure holds its Thread.t and backtrace_last_exn.
func (r *Stacks) ThreadRoots(t Systhread) (handle, lastException core.Addr) {
	if r.Multicore() {
		return t.Addr + threadDescr, t.Addr + 72
	}
	return t.Addr + threadDescr, t.Addr + 96
}

// activeThread returns the thread that held the domain's lock last, or 0.
func (r *Stacks) activeThread(d *Domain) core.Addr {
	if entry := r.threadEntry(d.ID); entry != 0 {
		return r.Peek().Addr(entry)
	}
	return 0
}

// threadEntry returns where the active thread of a domain is stored, or 0.
func (r *Stacks) threadEntry(domain int) core.Addr {
	first := r.threadTable.Value(func() core.Addr {
		if r.Multicore() {
			return r.staticTable("thread_table", "caml_thread_self", r.holdsThread)
		}
		// It may point to freed memory, but the function uses no other variable.
		return r.Static("curr_thread", "caml_thread_self", func(core.Addr, []core.Addr) int { return 1 })
	})
	if first == 0 {
		return 0
	}
	return first.Add(int64(domain) * (r.Release.ThreadTable + r.MutexSize() - release.MutexSize))
}

// MasterLockBusy reports whether the active systhread of a domain still holds
// the runtime lock. That is unknown where the Thread library is not in use.
func (r *Stacks) MasterLockBusy(d *Domain) (busy, known bool) {
	if r.activeThread(d) == 0 {
		return false, false
	}
	var flag core.Addr
	if r.Multicore() {
		flag = r.threadEntry(d.ID).Add(2*repr.WordSize + r.MutexSize())
	} else {
		// Thread.yield reads the count of waiters, which follows the flag.
		lock := r.Static("caml_master_lock", "caml_thread_yield", func(a core.Addr, all []core.Addr) int {
			return cmem.ScoreIf(slices.Contains(all, a.Add(r.MutexSize()+4)))
		})
		flag = lock.Add(r.MutexSize())
	}
	m := r.Peek()
	busy = m.Int32(flag) != 0
	return busy, m.Err == nil
}
