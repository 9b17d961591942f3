package gcheap

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/cmem"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// The structures of memprof.c. Gc.Memprof keeps an entry for each block that it
// tracks, whose data is a root. The block itself is not.
const (
	memprofEntrySize = 48

	// A table starts with its entries. From 4.12 on these follow.
	memprofLeast  = 8 // the least capacity, which tells the kinds of table apart
	memprofCount  = 24
	memprofConfig = 56 // 5.x only

	memprofMainCapacity   = 128
	memprofOrphanCapacity = 16

	// memprofBeforeTrigger places memprof, in the 5.x domain state, by the field after it.
	memprofBeforeTrigger = 8

	memprofName = "what a Gc.Memprof tracker returned"
)

func (r *Heap) memprofRoots(set *RootSet, domains []*threads.Domain) {
	m := r.Peek()
	switch {
	case r.AtLeast(5, 3):
		r.memprofRoots5(m, set, domains)
	case r.AtLeast(4, 11) && !r.Multicore():
		r.memprofRoots4(m, set, domains[0])
	}
	set.Missing.take(m, "those of Gc.Memprof")
}

func (r *Heap) memprofRoots4(m *cmem.Peeker, set *RootSet, d *threads.Domain) {
	const data, count411, contextTable, threadContext = 24, 16, 16, 104
	add := func(table core.Addr, countOffset int64) {
		for entry := range m.Array(m.Addr(table), m.Word(table.Add(countOffset)), memprofEntrySize) {
			set.add(m, Root{Kind: RuntimeRoot, Name: memprofName, Slot: entry + data})
		}
	}
	if !r.AtLeast(4, 12) {
		table := r.Static("trackst", "caml_memprof_do_roots", func(a core.Addr, all []core.Addr) int {
			return cmem.ScoreIf(len(all) == 0 || a == slices.Min(all))
		})
		if r.foundMemprofTable(m, table, d) {
			add(table, count411)
		}
		return
	}
	table := r.Static("entries_global", "caml_memprof_do_roots", func(a core.Addr, _ []core.Addr) int {
		return cmem.ScoreIf(r.Peek().Word(a+memprofLeast) == memprofMainCapacity)
	})
	if !r.foundMemprofTable(m, table, d) {
		return
	}
	add(table, memprofCount)
	// Entries stay with their thread until their first callback has run.
	all, _ := r.Systhreads(d) // a broken ring is reported with the threads' own roots
	for _, t := range all {
		if t.Addr != 0 {
			add(m.Addr(t.Addr+threadContext)+contextTable, memprofCount)
		} else if main, err := r.Symbol("caml_memprof_main_ctx"); err == nil {
			add(main+contextTable, memprofCount)
		}
	}
}

// foundMemprofTable fails m for a missing table, unless Memprof shows no sign of use.
func (r *Heap) foundMemprofTable(m *cmem.Peeker, table core.Addr, d *threads.Domain) bool {
	if table == 0 && r.Peek().Global("caml_memprof_young_trigger") > d.YoungStart {
		m.Failf("their table was not found")
	}
	return table != 0
}

func (r *Heap) memprofRoots5(m *cmem.Peeker, set *RootSet, domains []*threads.Domain) {
	const (
		data                                      = 8
		domainTable, domainOrphans, domainThreads = 8, 72, 88
		threadTable, threadNext                   = 24, 96
		orphanNext                                = 64
	)
	add := func(table core.Addr) {
		set.add(m, Root{Kind: RuntimeRoot, Name: "a Gc.Memprof profile", Slot: table + memprofConfig})
		for entry := range m.Array(m.Addr(table), m.Word(table+memprofCount), memprofEntrySize) {
			set.add(m, Root{Kind: RuntimeRoot, Name: memprofName, Slot: entry + data})
		}
	}
	for _, d := range domains {
		domain := m.Addr(m.Slot(d.State, release.MemprofTrigger) - memprofBeforeTrigger)
		if domain == 0 {
			continue // the domain is starting or ending
		}
		if m.Addr(domain) != d.State || m.Word(domain+domainTable+memprofLeast) != memprofMainCapacity {
			m.Failf("%v is not the state of domain %d", domain, d.ID)
		}
		add(domain + domainTable)
		for thread := range m.List(m.Addr(domain+domainThreads), threadNext) {
			add(thread + threadTable)
		}
		for table := range m.List(m.Addr(domain+domainOrphans), orphanNext) {
			add(table)
		}
	}
	// Domains that have ended leave their tables for the next collection to adopt.
	isTable := func(a core.Addr) bool { return r.Peek().Word(a+memprofLeast) == memprofOrphanCapacity }
	for table := range m.List(r.orphanedWork("caml_memprof_delete_domain", isTable), orphanNext) {
		add(table)
	}
}
