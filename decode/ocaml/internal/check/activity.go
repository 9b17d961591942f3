package check

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// An activity is what the threads were doing, as far as that can make a healthy
// heap look damaged. A thread that has crashed excuses nothing, and neither
// does one that waits in a system call.
type activity struct {
	// minorGC says that young blocks are being copied out. Some pointers to
	// them are not updated yet, and the copies are not filled in yet.
	minorGC bool

	// youngUnsure says that a minor heap may have been emptied ahead of the
	// pointers into it.
	youngUnsure bool

	// busy says that a thread is running C code, which may have the heap's
	// lists or a run of headers half written. Whatever looks like a block is
	// then taken for one.
	busy bool

	// unmarshalling says that such a thread is reading a marshalled value, any
	// number of whose blocks are half built.
	unmarshalling bool

	// crashed says that a thread brought the process down.
	crashed bool

	// collectorHeld has the words of a thread that crashed in a minor collection.
	collectorHeld []core.Addr

	// inUse has, in order, the words that such threads hold. The blocks that
	// they point into may be half built, or between a store and its barrier.
	inUse []core.Addr

	// copies has, in order, the blocks that the minor collection has made.
	copies []core.Addr
}

func (c *checker) readActivity() activity {
	var m activity
	all, _ := c.Runtime.Threads() // what is lost is among the missing roots
	domains, _ := c.Runtime.Domains()
	crashedInGC := false
	mayHaveBegun := !c.Runtime.AwaitsDomain()
	for _, t := range all {
		if t.ID == 0 || t.Domain == nil && t.Systhread == nil {
			continue
		}
		stop := c.Runtime.StatusOf(t)
		names := c.functions(stop)
		collection := c.Runtime.CollectionOf(stop)
		if hasCrashed(t, names) {
			minor := collection == threads.MinorCollection || t.Domain != nil && t.Domain.InMinorGC
			m.crashed, crashedInGC = true, minor || collection != threads.NoCollection
			if minor {
				m.collectorHeld = c.appendHeld(nil, t, stop)
			}
			continue
		}
		if t.HasYielded() {
			continue // it has given up the runtime lock, and with it the heap
		}
		if anyHasPrefix(names, "caml_try_run_on_all_domains", "caml_handle_incoming_interrupts") {
			m.minorGC, m.youngUnsure, m.busy = mayHaveBegun, mayHaveBegun, true
		}
		if collection != threads.NoCollection || c.Runtime.RunsC(t, stop) {
			m.busy = true
			m.unmarshalling = m.unmarshalling || anyHasPrefix(names, "caml_input_val")
			m.inUse = c.appendHeld(m.inUse, t, stop)
		}
	}
	if mayHaveBegun && c.Runtime.Collecting() == threads.MinorCollection {
		m.minorGC, m.youngUnsure = true, m.youngUnsure || !crashedInGC || len(domains) > 1
	}
	if slices.ContainsFunc(domains, func(d *threads.Domain) bool { return d.Changing }) {
		m.minorGC, m.youngUnsure, m.busy = true, true, true
	}
	m.busy = m.busy || m.youngUnsure
	slices.Sort(m.inUse)
	return m
}

// reportActivity says what the activity rules out.
func (c *checker) reportActivity() {
	if collection := c.Runtime.Collecting(); collection != threads.NoCollection {
		c.notef("the process was stopped inside %v", collection)
	}
	if c.activity.youngUnsure {
		c.skipf("the minor heap and pointers into it, which a collection may have been rewriting")
	}
	if c.activity.unmarshalling {
		c.skipf("the contents of blocks, because a thread was unmarshalling a value")
	}
	if c.activity.busy {
		c.skipf("C local roots, the blocks that running C code held, and stale pointers to what still looks like a block")
	}
}

// Settled reports whether every check can be made of a runtime as it stands.
func Settled(r *rt.Runtime) bool {
	c := checker{Target: Target{Runtime: r}, proc: r.Process()}
	return !c.readActivity().busy
}

// functions returns the names of a stop's frames.
func (c *checker) functions(stop threads.Status) []string {
	var names []string
	for _, f := range stop.Frames {
		names = append(names, c.Runtime.Unwinder().Function(f.Site()))
	}
	return names
}

func anyHasPrefix(names []string, prefixes ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

// hasCrashed tells a thread that brought the process down from one that only
// happened to take a signal sent from outside.
func hasCrashed(t threads.Thread, functions []string) bool {
	return t.Signal != nil && (t.Signal.Fault || anyHasPrefix(functions, "abort", "__GI_abort", "caml_fatal_error"))
}

// maxFrame bounds the bytes that are searched of one C frame.
const maxFrame = 1 << 16

// redZone is how many bytes below the stack pointer a C function may use.
const redZone = 128

// appendHeld adds the registers of a thread and the words of its C frames,
// among which are its local roots.
func (c *checker) appendHeld(held []core.Addr, t threads.Thread, stop threads.Status) []core.Addr {
	for _, w := range t.Regs.GP {
		held = append(held, core.Addr(w))
	}
	add := func(start, end core.Addr) {
		for a := start; a < min(end, start+maxFrame); a += wordSize {
			held = append(held, c.word(a))
		}
	}
	add(t.Regs.SP-redZone, t.Regs.SP)
	for _, f := range stop.Frames {
		if f.Kind == code.C {
			for _, w := range f.Regs.All() {
				held = append(held, core.Addr(w))
			}
			add(f.SP, f.CFA)
		}
	}
	return held
}

// awaitsFields reports whether b may be a copy on a minor collection's to-do
// list, which runs through second fields. Such a copy is not among activity.copies
// if its original's domain has already reset its minor heap.
func (c *checker) awaitsFields(b gcheap.Block) bool {
	if !c.activity.youngUnsure || b.Header.Wosize() < 2 {
		return false
	}
	next := c.word(b.Addr + wordSize)
	return next == 0 || c.isYoung(next)
}

// unfinished reports whether a thread may be in the middle of writing a block.
func (m *activity) unfinished(g gcheap.Region, b gcheap.Block) bool {
	if m.unmarshalling || g.Kind == gcheap.MinorRegion && (m.youngUnsure || g.Unsettled(b.Addr) && !m.crashed) {
		return true
	}
	if _, copied := slices.BinarySearch(m.copies, b.Addr); copied {
		return true
	}
	i, _ := slices.BinarySearch(m.inUse, b.Addr-wordSize)
	return i < len(m.inUse) && m.inUse[i] <= b.End
}
