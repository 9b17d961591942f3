// Package threads reads the runtime's domains, threads and fibers, and walks their stacks.
package threads

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
)

// Stacks is the threads of one stop. It reads each thing on first use.
type Stacks struct {
	*code.Index
	domains     cmem.Once[[]*Domain]
	threadTable cmem.Once[core.Addr]
	threads     cmem.Once[[]Thread]
	threadIDs   cmem.Once[map[int]int]
	collecting  cmem.Once[Collection]
	promoting   cmem.Once[bool]
	walkers     sync.Pool // a program may have millions of fibers
}

// A Thread joins a thread of the operating system to what the runtime knows of
// it. Its ID is 0 if only the runtime knows it, as just before it starts.
type Thread struct {
	core.Thread
	Domain    *Domain    // nil if it belongs to none
	Systhread *Systhread // nil if it does not run OCaml code
}

// Threads returns the process's threads in its order, then those that only the
// runtime knows. With an error, it still returns what is known.
func (r *Stacks) Threads() ([]Thread, error) {
	return r.threads.Get(func() ([]Thread, error) {
		var threads []Thread
		for _, t := range r.Process().Threads() {
			threads = append(threads, Thread{Thread: t})
		}
		domains, err := r.Domains()
		var known []Thread
		for _, d := range domains {
			systhreads, ringErr := r.Systhreads(d)
			err = errors.Join(err, ringErr)
			for i := range systhreads {
				known = append(known, Thread{Domain: d, Systhread: &systhreads[i]})
			}
		}
		threads = r.match(threads, known)
		for i := range threads {
			if t := &threads[i]; t.Domain == nil && r.Multicore() {
				t.Domain = r.DomainOf(t.Thread)
			}
		}
		return threads, err
	})
}

// match gives each of the runtime's threads to the one on whose stack it runs,
// and appends those that are left.
func (r *Stacks) match(threads, known []Thread) []Thread {
	// The C library puts a thread's own storage at the top of its stack, and
	// the main thread's stack lies above all of them.
	var byTop []*Thread
	var main *Thread
	for i := range threads {
		byTop = append(byTop, &threads[i])
		if threads[i].ID == r.Process().PID() {
			main = &threads[i]
		}
	}
	slices.SortFunc(byTop, func(a, b *Thread) int { return cmp.Compare(a.Regs.TLS, b.Regs.TLS) })
	var left []Thread
	// An active thread that has ended leaves its fields behind, so it chooses last.
	for _, k := range slices.Backward(known) {
		var owner *Thread
		a := k.Systhread.onSystemStack()
		switch i := sort.Search(len(byTop), func(i int) bool { return byTop[i].Regs.TLS > a }); {
		case a != 0 && i < len(byTop):
			owner = byTop[i]
		case a != 0 || len(known) == 1:
			owner = main
		}
		if owner == nil || owner.Systhread != nil {
			left = append(left, k)
			continue
		}
		owner.Domain, owner.Systhread = k.Domain, k.Systhread
	}
	return append(threads, left...)
}

// onSystemStack returns some address on the thread's system stack, or 0.
func (s *Saved) onSystemStack() core.Addr {
	return cmp.Or(s.ExternalRaise, s.CStack, s.BottomOfStack, s.TopOfStack, s.LocalRoots)
}

// HasYielded reports whether another systhread has held the runtime lock since t did.
func (t Thread) HasYielded() bool { return t.Systhread != nil && !t.Systhread.Active }

// Label names a thread in a sentence.
func (t Thread) Label() string {
	if t.ID == 0 && t.Systhread != nil {
		return fmt.Sprintf("systhread %d", t.Systhread.ID)
	}
	return fmt.Sprintf("thread %d", t.ID)
}
