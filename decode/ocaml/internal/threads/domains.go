package threads

import (
	"debug/elf"
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// Saved is what a thread stores when it leaves OCaml code. It is never cleared, so a stale one
// cannot be told from a current one.
type Saved struct {
	LocalRoots, GCRegs, Trap              core.Addr
	TopOfStack, BottomOfStack, LastReturn core.Addr // 4.x native
	SP, StackHigh                         core.Addr // 4.x bytecode
	CurrentStack, CStack                  core.Addr // 5.x
	ExternalRaise                         core.Addr // bytecode: a jump buffer on the C stack
}

// A Domain is a minor heap and the threads that take turns to use it. OCaml 4
// has exactly one.
type Domain struct {
	ID    int
	State core.Addr // 0 before 4.10, which has no domain state

	// The minor heap. YoungPtr is as last saved.
	YoungStart, YoungPtr, YoungEnd core.Addr
	InMinorGC                      bool // 4.x only

	// OCaml 5 only.
	Record       core.Addr // its dom_internal
	Lock         core.Addr // its domain_lock, a pthread_mutex_t
	BackupThread core.Addr // the pthread_t of its backup thread
	Changing     bool      // it is starting or terminating
	Late         bool      // it has been asked to stop for a collection, and has not yet
	SharedHeap   core.Addr // its caml_heap_state

	Saved
}

// heapOwner is the offset in a caml_heap_state of its domain.
const heapOwner = 1048

// MaxDomains is the most that any release can be asked to allow.
const MaxDomains = 4096

var errNotStarted = errors.New("the OCaml runtime had not started yet, or had shut down")

// Domains returns the running domains in the order of their ids.
func (r *Stacks) Domains() ([]*Domain, error) {
	return r.domains.Get(func() ([]*Domain, error) {
		if err := r.Supported(); err != nil {
			return nil, err
		}
		if r.Multicore() {
			return r.readDomains()
		}
		d, err := r.readSoleDomain()
		if err != nil {
			return nil, err
		}
		return []*Domain{d}, nil
	})
}

func (r *Stacks) readSoleDomain() (*Domain, error) {
	m, d := r.Peek(), &Domain{}
	if r.AtLeast(4, 10) {
		d.State = m.Global("Caml_state")
		if d.State == 0 && m.Err == nil {
			return nil, errNotStarted
		}
	}
	get := func(f release.Field) core.Addr { return m.Field(d.State, f) }
	d.YoungStart, d.YoungPtr, d.YoungEnd = get(release.YoungAllocStart), get(release.YoungPtr), get(release.YoungAllocEnd)
	d.InMinorGC = m.Int32(m.Slot(d.State, release.InMinorGC)) != 0
	d.LocalRoots = get(release.LocalRoots)
	if r.Bytecode() {
		d.SP, d.StackHigh, d.Trap = get(release.ExternSP), get(release.StackHigh), get(release.TrapSP)
		d.ExternalRaise = get(release.ExternalRaise)
	} else {
		d.TopOfStack, d.BottomOfStack, d.LastReturn = get(release.TopOfStack), get(release.BottomOfStack), get(release.LastReturn)
		d.GCRegs, d.Trap = get(release.GCRegs), get(release.ExceptionPtr)
	}
	switch {
	case m.Err != nil:
		return nil, fmt.Errorf("reading the state of the OCaml runtime: %w", m.Err)
	case d.YoungEnd == 0:
		return nil, errNotStarted
	}
	return d, nil
}

func (r *Stacks) readDomains() ([]*Domain, error) {
	m := r.Peek()
	reserved := uint64(m.Global("caml_minor_heaps_end") - m.Global("caml_minor_heaps_start"))
	each := uint64(m.Global("caml_minor_heap_max_wsz")) * repr.WordSize
	switch {
	case m.Err != nil:
		return nil, fmt.Errorf("reading the state of the OCaml runtime: %w", m.Err)
	case each == 0:
		return nil, errNotStarted
	}
	first := r.firstDomainRecord()
	if first == 0 {
		return nil, r.layoutError("table of domains")
	}
	var domains []*Domain
	size := r.Release.Domain.Size + 2*(r.MutexSize()-release.MutexSize)
	for id := range int(min(max(reserved/each, 1), MaxDomains)) {
		if d := r.readDomain(first.Add(int64(id)*size), id); d != nil {
			domains = append(domains, d)
		}
	}
	if len(domains) == 0 {
		return nil, r.layoutError("state of the domains")
	}
	return domains, nil
}

func (r *Stacks) layoutError(what string) error {
	return fmt.Errorf("the %s is missing, damaged, or not laid out as in OCaml %s: "+
		"a later release or a fork is not supported", what, r.Release)
}

// firstDomainRecord returns the address of all_domains[0], or 0.
func (r *Stacks) firstDomainRecord() core.Addr {
	return r.staticTable("all_domains", "caml_init_domain_self", func(record core.Addr) bool { return IsFirstDomain(r.Memory, record) })
}

// IsFirstDomain reports whether the dom_internal of a running domain 0 lies at record.
func IsFirstDomain(r *cmem.Memory, record core.Addr) bool {
	m, at := r.Peek(), record.Add(r.Release.Domain.State)
	state := m.Addr(at)
	// The next word points to young_limit, with which a state begins.
	return m.Int32(record) == 0 && state != 0 && m.Addr(at+repr.WordSize) == state &&
		m.Addr(m.Field(state, release.SharedHeap)+heapOwner) == state
}

// staticTable finds a static table with an entry for each domain.
func (r *Stacks) staticTable(name, user string, isFirst func(entry core.Addr) bool) core.Addr {
	first := func(a core.Addr) core.Addr {
		if r.Release.TablesMoved {
			return r.Peek().Addr(a)
		}
		return a
	}
	return first(r.Static(name, user, func(a core.Addr, _ []core.Addr) int { return cmem.ScoreIf(isFirst(first(a))) }))
}

// readDomain returns nil for a record that no domain is using.
func (r *Stacks) readDomain(record core.Addr, id int) *Domain {
	m := r.Peek()
	d := &Domain{ID: id, Record: record, State: m.Addr(record.Add(r.Release.Domain.State))}
	if d.State == 0 {
		return nil
	}
	get := func(f release.Field) core.Addr { return m.Field(d.State, f) }
	d.SharedHeap = get(release.SharedHeap)
	if d.SharedHeap == 0 || m.Addr(d.SharedHeap+heapOwner) != d.State {
		return nil
	}
	d.YoungStart, d.YoungPtr, d.YoungEnd = get(release.YoungStart), get(release.YoungPtr), get(release.YoungEnd)
	d.CurrentStack, d.CStack, d.Trap = get(release.CurrentStack), get(release.CStack), get(release.ExnHandler)
	d.GCRegs, d.LocalRoots = get(release.GCRegs), get(release.LocalRoots)
	pastMutex := record.Add(r.MutexSize() - release.MutexSize)
	running, backupThread := pastMutex.Add(r.Release.Domain.Running), pastMutex.Add(r.Release.Domain.BackupThread)
	terminating, interruptPending := running+4, running+16
	d.Late = m.Word(interruptPending) != 0
	d.Changing = m.Int32(running) == 0 || m.Int32(terminating) != 0
	d.BackupThread, d.Lock = m.Addr(backupThread), backupThread+2*repr.WordSize
	if r.Bytecode() {
		d.ExternalRaise = get(release.ExternalRaise)
	}
	if m.Err != nil {
		return nil
	}
	return d
}

// DomainOf returns the domain that a thread belongs to, or nil. In OCaml 4
// every thread belongs to the one domain.
//
// caml_state is 0 during a blocking section, but the static domain_self, in
// the same small block of thread-local storage, keeps the domain's record.
func (r *Stacks) DomainOf(t core.Thread) *Domain {
	domains, err := r.Domains()
	if err != nil {
		return nil
	}
	if !r.Multicore() {
		return domains[0]
	}
	runtime, _ := r.Lookup("caml_minor_heaps_start") // which the domains were found by
	block, err := r.Process().ThreadLocal(t, core.Symbol{Kind: core.TLS, Module: runtime.Module})
	if err != nil {
		return nil
	}
	m := r.Peek()
	for slot := range m.Array(block, tlsSize(runtime.Module)/repr.WordSize, repr.WordSize) {
		record := m.Addr(slot)
		for _, d := range domains {
			if d.Record == record {
				return d
			}
		}
	}
	return nil
}

func tlsSize(module *core.Module) uint64 {
	if file, err := module.ELF(); err == nil {
		for _, prog := range file.Progs {
			if prog.Type == elf.PT_TLS {
				return prog.Memsz
			}
		}
	}
	return 0
}
