package threads

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A WaitKind is what a blocked thread waits for.
type WaitKind uint8

// The kinds of wait.
const (
	NoWait        WaitKind = iota
	MutexWait              // a Mutex.t, or any other pthread mutex
	ChannelWait            // the lock of a channel
	RuntimeWait            // its domain's runtime lock
	ConditionWait          // a Condition.t
	JoinWait               // the end of a systhread
	WorldWait              // every domain to stop for a collection
)

// A Wait is a thread's sleep on a futex.
type Wait struct {
	Kind WaitKind
	Addr core.Addr // of the pthread_mutex_t, if it waits for one
	// Thread is the ID of the thread that must act first, or 0.
	Thread int
	// Abandoned reports that that thread has ended.
	Abandoned bool
	// Late has, for a WorldWait, the domains that have not stopped.
	Late []*Domain
}

// WaitOf returns what a thread, stopped at s, waits for.
func (r *Stacks) WaitOf(t Thread, s Status) Wait {
	if late := r.awaitedDomains(t, s); late != nil {
		holder, _ := r.LockHolder(late[0])
		return Wait{Kind: WorldWait, Thread: holder, Late: late}
	}
	futex, mutex, ok := r.futexOf(s)
	switch {
	case !ok:
		return Wait{}
	case t.Domain != nil && (mutex != 0 && mutex == t.Domain.Lock ||
		r.calls(s, "caml_leave_blocking_section", "caml_thread_yield", "caml_c_thread_register")):
		holder, _ := r.LockHolder(t.Domain)
		return Wait{Kind: RuntimeWait, Thread: holder}
	case mutex != 0:
		owner, alive := r.mutexOwner(mutex)
		w := Wait{Kind: MutexWait, Addr: mutex, Thread: owner, Abandoned: owner != 0 && !alive}
		if r.callsPrefix(s, "caml_channel_lock", "caml_ml_output", "caml_ml_input", "caml_ml_flush", "caml_ml_close_channel") {
			w.Kind = ChannelWait
		}
		return w
	case r.calls(s, "caml_condition_wait", "caml_ml_condition_wait"):
		return Wait{Kind: ConditionWait}
	case t.Systhread != nil:
		// Thread.join may end in a tail call, so its frame cannot be asked for.
		if id := r.joinedThread(futex); id != 0 {
			return Wait{Kind: JoinWait, Thread: id}
		}
	}
	return Wait{}
}

// awaitedDomains returns the domains that keep t at the start of a stop-the-world section.
func (r *Stacks) awaitedDomains(t Thread, s Status) (late []*Domain) {
	if t.Domain == nil || t.Domain.Late || !r.Multicore() {
		return nil
	}
	domains, _ := r.Domains() // t's is among them
	for _, d := range domains {
		if d.Late {
			late = append(late, d)
		}
	}
	// The barrier itself is static, and these lead to it or are called by it.
	if late == nil || !r.calls(s, "caml_try_run_on_all_domains_with_spin_work", "caml_handle_gc_interrupt", "caml_handle_incoming_interrupts",
		"caml_plat_spin_wait", "caml_plat_spin_back_off", "caml_plat_latch_wait", "caml_plat_futex_wait") {
		return nil
	}
	return late
}

// joinedThread returns the systhread whose end is signalled through futex, or 0.
func (r *Stacks) joinedThread(futex core.Addr) int {
	const statusField = 2
	threads, _ := r.Threads()
	for _, t := range threads {
		if t.Systhread == nil || t.Systhread.Addr == 0 {
			continue
		}
		// The status is a custom block that points to a mutex, a flag and a condition.
		m := r.Peek()
		event := m.Addr(m.Addr(m.Addr(t.Systhread.Addr+threadDescr)+statusField*repr.WordSize) + repr.WordSize)
		if m.Err == nil && r.waitsOnCondition(futex, event.Add(r.MutexSize()+repr.WordSize)) {
			return t.ID
		}
	}
	return 0
}

// LockHolder returns the ID of the thread that holds a domain's runtime lock,
// or 0 if it is free. OCaml 4 has no such lock without the Thread library.
func (r *Stacks) LockHolder(d *Domain) (id int, exists bool) {
	busy, exists := r.MasterLockBusy(d)
	if t, ok := r.activeThreadOf(d); busy && ok {
		return t.ID, true
	}
	if r.Multicore() {
		id, _ = r.mutexOwner(d.Lock)
		return id, true
	}
	return 0, exists
}

// IsBackup reports whether t is the thread that joins collections for its
// domain while that is in a blocking section.
func (t Thread) IsBackup() bool {
	const largestPthread = 4096 // on arm64 the thread pointer follows that structure
	return t.Domain != nil && t.Domain.BackupThread != 0 && t.Regs.TLS-t.Domain.BackupThread < largestPthread
}

// IsTick reports whether t, stopped at s, is the thread that makes systhreads
// take turns. Its function has no symbol once stripped, but lies near the
// library's other functions and calls only the C library.
func (r *Stacks) IsTick(t Thread, s Status) bool {
	const librarySize = 16 << 10
	near, ok := r.Lookup("caml_thread_self")
	if !ok || t.Systhread != nil || s.Activity != OutsideOCaml {
		return false
	}
	if r.Exports("caml_thread_tick") {
		return r.calls(s, "caml_thread_tick")
	}
	for _, f := range slices.Backward(s.Frames) {
		if r.Process().ModuleAt(f.PC) != near.Module {
			continue
		}
		if r.SymbolName(f.Site()) != "" {
			return false
		}
		return !r.callsPrefix(s, "caml_") && max(f.PC, near.Addr)-min(f.PC, near.Addr) < librarySize && r.WaitOf(t, s).Kind == NoWait
	}
	return false
}
