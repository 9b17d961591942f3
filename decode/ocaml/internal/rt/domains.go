package rt

import (
	"debug/elf"
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/core"
)

// Saved is what a thread stores when it leaves OCaml code. It is never
// cleared, so it looks just as good when it is stale.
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
	sharedHeap   core.Addr

	Saved
}

// maxDomains is the most that any release can be asked to allow.
const maxDomains = 4096

var errNotStarted = errors.New("the OCaml runtime had not started yet, or had shut down")

// Domains returns the running domains in the order of their ids.
func (r *Runtime) Domains() ([]*Domain, error) {
	return r.domains.get(func() ([]*Domain, error) {
		if err := r.Supported(); err != nil {
			return nil, err
		}
		if r.multicore() {
			return r.readDomains()
		}
		d, err := r.readSoleDomain()
		if err != nil {
			return nil, err
		}
		return []*Domain{d}, nil
	})
}

func (r *Runtime) readSoleDomain() (*Domain, error) {
	m, d := r.peek(), &Domain{}
	if r.AtLeast(4, 10) {
		if d.State = m.global("Caml_state"); d.State == 0 && m.err == nil {
			return nil, errNotStarted
		}
	}
	get := func(f field) core.Addr { return m.field(d.State, f) }
	d.YoungStart, d.YoungPtr, d.YoungEnd = get(stateYoungAllocStart), get(stateYoungPtr), get(stateYoungAllocEnd)
	d.InMinorGC = m.int32(m.slot(d.State, stateInMinorGC)) != 0
	d.LocalRoots = get(stateLocalRoots)
	if r.bytecode {
		d.SP, d.StackHigh, d.Trap = get(stateExternSP), get(stateStackHigh), get(stateTrapSP)
		d.ExternalRaise = get(stateExternalRaise)
	} else {
		d.TopOfStack, d.BottomOfStack, d.LastReturn = get(stateTopOfStack), get(stateBottomOfStack), get(stateLastReturn)
		d.GCRegs, d.Trap = get(stateGCRegs), get(stateExceptionPtr)
	}
	switch {
	case m.err != nil:
		return nil, fmt.Errorf("reading the state of the OCaml runtime: %w", m.err)
	case d.YoungEnd == 0:
		return nil, errNotStarted
	}
	return d, nil
}

func (r *Runtime) readDomains() ([]*Domain, error) {
	m := r.peek()
	reserved := uint64(m.global("caml_minor_heaps_end") - m.global("caml_minor_heaps_start"))
	each := uint64(m.global("caml_minor_heap_max_wsz")) * wordSize
	switch {
	case m.err != nil:
		return nil, fmt.Errorf("reading the state of the OCaml runtime: %w", m.err)
	case each == 0:
		return nil, errNotStarted
	}
	first := r.firstDomainRecord()
	if first == 0 {
		return nil, r.layoutError("table of domains")
	}
	var domains []*Domain
	size := r.rel.domain.size + 2*(r.mutexSize()-amd64MutexSize)
	for id := range int(min(max(reserved/each, 1), maxDomains)) {
		if d := r.readDomain(first.Add(int64(id)*size), id); d != nil {
			domains = append(domains, d)
		}
	}
	if len(domains) == 0 {
		return nil, r.layoutError("state of the domains")
	}
	return domains, nil
}

func (r *Runtime) layoutError(what string) error {
	return fmt.Errorf("the %s is missing, damaged, or not laid out as in OCaml %s: "+
		"a later release or a fork is not supported", what, r.rel)
}

// firstDomainRecord returns the address of all_domains[0], or 0.
func (r *Runtime) firstDomainRecord() core.Addr {
	isFirst := func(record core.Addr) bool {
		m := r.peek()
		state := m.addr(record.Add(r.rel.domain.state))
		// The next word points to young_limit, with which a state begins.
		return m.int32(record) == 0 && state != 0 && m.addr(record.Add(r.rel.domain.state+wordSize)) == state
	}
	return r.staticTable("all_domains", "caml_init_domain_self", isFirst)
}

// staticTable finds a static table with an entry for each domain.
func (r *Runtime) staticTable(name, user string, isFirst func(entry core.Addr) bool) core.Addr {
	first := func(a core.Addr) core.Addr {
		if r.rel.tablesMoved {
			return r.peek().addr(a)
		}
		return a
	}
	return first(r.static(name, user, func(a core.Addr, _ []core.Addr) int { return scoreIf(isFirst(first(a))) }))
}

// readDomain returns nil for a record that no domain is using.
func (r *Runtime) readDomain(record core.Addr, id int) *Domain {
	m := r.peek()
	d := &Domain{ID: id, Record: record, State: m.addr(record.Add(r.rel.domain.state))}
	if d.State == 0 {
		return nil
	}
	get := func(f field) core.Addr { return m.field(d.State, f) }
	if d.sharedHeap = get(stateSharedHeap); d.sharedHeap == 0 || m.addr(d.sharedHeap+heapOwner) != d.State {
		return nil
	}
	d.YoungStart, d.YoungPtr, d.YoungEnd = get(stateYoungStart), get(stateYoungPtr), get(stateYoungEnd)
	d.CurrentStack, d.CStack, d.Trap = get(stateCurrentStack), get(stateCStack), get(stateExnHandler)
	d.GCRegs, d.LocalRoots = get(stateGCRegs), get(stateLocalRoots)
	pastMutex := record.Add(r.mutexSize() - amd64MutexSize)
	running, backupThread := pastMutex.Add(r.rel.domain.running), pastMutex.Add(r.rel.domain.backupThread)
	terminating := running + 4
	d.Changing = m.int32(running) == 0 || m.int32(terminating) != 0
	d.BackupThread, d.Lock = m.addr(backupThread), backupThread+2*wordSize
	if r.bytecode {
		d.ExternalRaise = get(stateExternalRaise)
	}
	if m.err != nil {
		return nil
	}
	return d
}

// DomainOf returns the domain that a thread belongs to, or nil. In OCaml 4
// every thread belongs to the one domain.
//
// caml_state is 0 during a blocking section, but the static domain_self, in
// the same small block of thread-local storage, keeps the domain's record.
func (r *Runtime) DomainOf(t core.Thread) *Domain {
	domains, err := r.Domains()
	if err != nil {
		return nil
	}
	if !r.multicore() {
		return domains[0]
	}
	state, ok := r.proc.Lookup("caml_state")
	if !ok {
		return nil
	}
	at, err := r.proc.ThreadLocal(t, state)
	if err != nil {
		return nil
	}
	m := r.peek()
	for slot := range m.array(at-state.Addr, tlsSize(state.Module)/wordSize, wordSize) {
		record := m.addr(slot)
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
