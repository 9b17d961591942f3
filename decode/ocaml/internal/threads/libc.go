package threads

import (
	"cmp"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
)

// What glibc and musl lay out in their own ways.
const (
	glibcOwner    = 8   // in a pthread_mutex_t, whose futex comes first
	glibcThreadID = 720 // in a struct pthread, on amd64

	muslLock     = 4  // in a pthread_mutex_t: the futex, which holds the owner
	muslThreadID = 48 // in a struct pthread, on amd64
	muslPrevious = 16 // likewise: all threads form a ring
	muslNext     = 24

	muslWaiters     = 8 // in a pthread_cond_t: a list, whose cells are on the waiters' stacks
	muslNextWaiter  = 8
	muslWaiterFutex = 20
)

// libcSymbol returns the address of a symbol of the C library, or 0.
func (r *Stacks) libcSymbol(name string) core.Addr {
	s, _ := r.Process().Lookup(name)
	return s.Addr
}

// isMusl tells the C library by its ring of threads, since it may have no symbols.
func (r *Stacks) isMusl() bool {
	self, m := r.Process().Threads()[0].Regs.TLS, r.Peek()
	return r.Process().Arch() == core.AMD64 && self != 0 && m.Addr(m.Addr(self+muslNext)+muslPrevious) == self
}

// futexOf returns the futex that a thread sleeps on, from the arguments of its
// system call, and the mutex that it is part of, or 0.
func (r *Stacks) futexOf(s Status) (futex, mutex core.Addr, ok bool) {
	const futexWait, futexWaitBitset, futexFlags = 0, 9, 128 | 256
	const glibcContended, muslContended = 2, 1 << 31
	if len(s.Frames) == 0 || !r.atSyscall(s.Frames[0].PC) {
		return 0, 0, false
	}
	top := &s.Frames[0].Frame
	futex, _ = r.Register(top, "rdi", "x0")
	operation, _ := r.Register(top, "rsi", "x1")
	expected, _ := r.Register(top, "rdx", "x2")
	plainWait := uint32(operation)&^futexFlags == futexWait
	if r.libcSymbol("pthread_mutex_lock") != 0 {
		ok = slices.ContainsFunc(s.Frames, r.isPthreadFunction)
	} else { // the C library has no symbols, so the arguments must do
		_, err := r.Process().Uint32(futex)
		ok = err == nil && (plainWait || uint32(operation)&^futexFlags == futexWaitBitset)
	}
	switch {
	case !ok || !plainWait:
	case r.isMusl():
		if expected&muslContended != 0 {
			mutex = futex - muslLock
		}
	case uint32(expected) == glibcContended:
		mutex = futex
	}
	return futex, mutex, ok
}

func (r *Stacks) isPthreadFunction(f Frame) bool {
	name := r.SymbolName(f.Site())
	return strings.Contains(name, "pthread_mutex_") || strings.Contains(name, "pthread_cond_")
}

// atSyscall reports whether pc is just after a system call, or at one that
// the kernel is to restart.
func (r *Stacks) atSyscall(pc core.Addr) bool {
	instruction := "\x0f\x05"
	if r.Process().Arch() == core.ARM64 {
		instruction = "\x01\x00\x00\xd4"
	}
	n := len(instruction)
	around, err := r.Process().Bytes(pc.Add(-int64(n)), 2*n)
	return err == nil && (string(around[:n]) == instruction || string(around[n:]) == instruction)
}

// waitsOnCondition reports whether futex is what a waiter of a pthread_cond_t sleeps on.
func (r *Stacks) waitsOnCondition(futex, condition core.Addr) bool {
	const size = 48
	if !r.isMusl() {
		return futex-condition < size
	}
	m := r.Peek()
	for waiter := range m.List(m.Addr(condition+muslWaiters), muslNextWaiter) {
		if waiter+muslWaiterFutex == futex {
			return true
		}
	}
	return false
}

// mutexOwner returns the thread that holds a mutex, or 0.
func (r *Stacks) mutexOwner(mutex core.Addr) (id int, alive bool) {
	const muslKind, muslOwner = 3, 1<<30 - 1
	var owner int
	switch m := r.Peek(); {
	case r.isMusl():
		if m.Int32(mutex)&muslKind != 0 { // a plain mutex records none, but OCaml's check for errors
			owner = m.Int32(mutex+muslLock) & muslOwner
		}
	case r.Process().Arch() == core.AMD64 || r.libcSymbol("gnu_get_libc_version") != 0:
		owner = m.Int32(mutex + glibcOwner)
	}
	if owner <= 0 {
		return 0, false
	}
	// In a container, a thread knows itself by another number than the one we see.
	ids := r.threadIDs.Value(func() map[int]int {
		ids := map[int]int{}
		for _, t := range r.Process().Threads() {
			ids[cmp.Or(r.ownID(t), t.ID)] = t.ID
		}
		return ids
	})
	id, alive = ids[owner]
	return cmp.Or(id, owner), alive
}

// ownID returns the ID that the C library keeps for a thread, or 0.
func (r *Stacks) ownID(t core.Thread) int {
	const offsetInDescriptor = 8
	m, pthread := r.Peek(), t.Regs.TLS
	switch amd64 := r.Process().Arch() == core.AMD64; {
	case r.isMusl():
		return m.Int32(pthread + muslThreadID)
	case amd64 && r.libcSymbol("_thread_db_pthread_tid") == 0:
		return m.Int32(pthread + glibcThreadID)
	case !amd64:
		pthread = pthread.Add(-int64(m.Int32(r.libcSymbol("_thread_db_sizeof_pthread"))))
	}
	// glibc publishes the offset for debuggers.
	return m.Int32(pthread.Add(int64(m.Int32(r.libcSymbol("_thread_db_pthread_tid") + offsetInDescriptor))))
}
