package account

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sort"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/internal/raw"
)

// The parts of malloc's heap that C's own roots hold.
var (
	heldByGlobals = &Part{
		Name: "malloc, held by C globals", Conservative: true,
		Advice: "C code keeps it on purpose, as a cache or a list. top names the variable, if it has a symbol.",
	}
	heldByThreads    = &Part{Name: "malloc, held by C stacks", Conservative: true}
	heldByMappings   = &Part{Name: "malloc, held from other mappings", Conservative: true}
	threadStacksPart = &Part{
		Name: "thread stacks", Contents: info.Stacks,
		Advice: "A stack stays as large as its deepest call made it. stack shows how many threads there are, and what they do.",
	}
)

// A stack is the system stack of a thread, with its thread-local variables unless it is the main one.
type stack struct {
	Range
	thread core.Thread
}

// threadStacks returns the stacks in order of address. The C library puts a
// thread's own storage at the top of its stack, and the main stack lies above all else.
func threadStacks(p *core.Process) []stack {
	const descriptorRoom, storageRoom = 2560, 64 << 10
	threads := slices.SortedFunc(slices.Values(p.Threads()), func(a, b core.Thread) int { return cmp.Compare(a.Regs.TLS, b.Regs.TLS) })
	var stacks []stack
	var previous core.Addr // with guard regions, neighbouring stacks are one mapping
	for _, t := range threads {
		m, ok := p.MappingAt(t.Regs.TLS)
		if !ok || t.ID == p.PID() || m.File != "" {
			continue
		}
		s := stack{Range{Start: max(m.Start, previous), End: m.End}, t}
		if m.End-t.Regs.TLS > storageRoom {
			s.End = raw.AlignUp(t.Regs.TLS+descriptorRoom, pageSize)
		}
		stacks, previous = append(stacks, s), s.End
	}
	main := slices.IndexFunc(threads, func(t core.Thread) bool { return t.ID == p.PID() })
	for _, m := range slices.Backward(p.Mappings()) {
		if main >= 0 && m.Perm&core.Write != 0 && m.File == "" && m.Start >= previous {
			return append(stacks, stack{Range{Start: m.Start, End: m.End}, threads[main]})
		}
	}
	return stacks
}

// ReferGlobals refers the variables of every module, each under its symbol if it
// has one. It leaves out those that except, if not nil, picks, and returns the owners that it made.
func (l *Ledger) ReferGlobals(except func(core.Addr) bool) (owners []Owner) {
	named := map[string]Owner{}
	for module, r := range l.moduleData {
		l.scan(r, func(at core.Addr, word uint64) {
			i, _, ok := l.chunkOf(word)
			if !ok || l.owners[i] != 0 || except != nil && except(at) {
				return
			}
			name := "C globals of " + filepath.Base(module.Path)
			if s, ok := l.proc.SymbolAt(at); ok && uint64(at-s.Addr) < s.Size {
				name = "C global " + core.Demangle(s.Name)
			}
			if named[name] == 0 {
				named[name] = l.NewOwner(Holding{Part: heldByGlobals, Name: name})
				owners = append(owners, named[name])
			}
			l.Refer(named[name], Global, word)
		})
	}
	return owners
}

// moduleData yields the writable memory of each module.
func (l *Ledger) moduleData(yield func(*core.Module, Range) bool) {
	for _, m := range l.proc.Mappings() {
		if m.Perm&core.Write == 0 {
			continue
		}
		module, r := l.moduleIn(Range{Start: m.Start, End: m.End})
		if module != nil && !yield(module, r) {
			return
		}
	}
}

// moduleIn returns the module with which a range starts, if any, and the pages that it takes.
// The kernel joins a module's zeroed data to the anonymous memory that follows it.
func (l *Ledger) moduleIn(r Range) (*core.Module, Range) {
	module := l.proc.ModuleAt(r.Start)
	if module == nil {
		// A segment need not start with its page.
		module = l.proc.ModuleAt(min(r.End, r.Start+pageSize) - 1)
	}
	if module == nil {
		return nil, Range{}
	}
	more := sort.Search(int((r.End-r.Start-1)/pageSize), func(i int) bool {
		return l.proc.ModuleAt(r.Start+core.Addr(i+1)*pageSize) != module
	})
	return module, Range{Start: r.Start, End: min(r.End, r.Start+core.Addr(more+1)*pageSize)}
}

// ModuleEnd returns where the data of the module at a ends, or a if there is none.
func (l *Ledger) ModuleEnd(a core.Addr) core.Addr {
	module := l.proc.ModuleAt(a)
	for m, r := range l.moduleData {
		if m == module {
			a = max(a, r.End)
		}
	}
	return a
}

// TraceRest traces from the registers and stacks of threads, and then from all
// anonymous memory that has no owner. It returns the owners that it made.
func (l *Ledger) TraceRest(ctx context.Context) (owners []Owner, err error) {
	const redZone = 128
	for _, s := range l.stacks {
		o := l.NewOwner(Holding{Part: heldByThreads, Name: fmt.Sprintf("C stack of thread %d", s.thread.ID)})
		owners = append(owners, o)
		for _, word := range s.thread.Regs.GP {
			l.Refer(o, LiveBlock, word)
		}
		if sp := s.thread.Regs.SP; sp >= s.Start+redZone && sp < s.End {
			s.Start = sp - redZone
		}
		if l.unowned > 0 {
			l.ReferRange(o, LiveBlock, s.Range)
		}
	}
	if err := l.Trace(ctx); err != nil {
		return nil, err
	}
	o := l.NewOwner(Holding{Part: heldByMappings, Name: "anonymous mappings of C code"})
	for m, gap := range l.gaps {
		if m.File == "" && m.Perm&core.Write != 0 && l.unowned > 0 && l.proc.ModuleAt(gap.End-pageSize) == nil {
			l.ReferRange(o, LiveBlock, gap)
		}
	}
	return append(owners, o), l.Trace(ctx)
}

// gaps yields the parts of each mapping that are neither assigned nor malloc's.
func (l *Ledger) gaps(yield func(core.Mapping, Range) bool) {
	taken := slices.Clone(l.extents)
	for r := range l.Malloc.Segments() {
		taken = append(taken, extent{Range: r})
	}
	taken = disjoint(taken)
	for _, m := range l.proc.Mappings() {
		for a := m.Start; a < m.End; {
			for len(taken) > 0 && taken[0].End <= a {
				taken = taken[1:]
			}
			gap := Range{Start: a, End: m.End}
			a = m.End
			if len(taken) > 0 && taken[0].Start < m.End {
				gap.End, a = taken[0].Start, taken[0].End
			}
			if gap.Start < gap.End && !yield(m, gap) {
				return
			}
		}
	}
}

// disjoint sorts extents, and cuts from each what an earlier one covers.
func disjoint(extents []extent) []extent {
	slices.SortStableFunc(extents, func(a, b extent) int { return cmp.Compare(a.Start, b.Start) })
	kept := extents[:0]
	var end core.Addr
	for _, e := range extents {
		e.Start = max(e.Start, end)
		if e.Start < e.End {
			kept, end = append(kept, e), e.End
		}
	}
	return kept
}
