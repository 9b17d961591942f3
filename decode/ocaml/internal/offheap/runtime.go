package offheap

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/account"
	"github.com/camlscope/camlscope/decode/malloc"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// assignRuntime assigns what the runtime allocated for threads, and the cells that
// register global roots. Those point into C's structures without owning them.
// It keeps the threads' descriptors for traceRuntime.
func (x *Accountant) assignRuntime() {
	for _, cell := range x.rt.GlobalRootCells() {
		x.ledger.Assign(x.owner(runtimeTables, ""), account.Span(cell, repr.WordSize))
	}
	all, _ := x.rt.Threads() // a broken ring is among what the heap misses
	for _, t := range all {
		if t.Systhread == nil {
			continue
		}
		if t.Systhread.Addr != 0 {
			x.ledger.Assign(x.owner(threadDescriptors, ""), account.Span(t.Systhread.Addr, repr.WordSize))
		}
		if c, ok := x.ledger.Malloc.At(t.Systhread.Addr); ok {
			x.descriptors = append(x.descriptors, account.Span(c.Addr, c.Usable()))
		}
		for start, end := range x.rt.FiberStacks(t.Systhread.CurrentStack) {
			x.ledger.Assign(x.owner(fiberStacks, "stack that a thread runs on"), account.Range{Start: start, End: end})
		}
	}
}

// assignFibers finds the stacks that neither a thread nor a continuation holds.
// Nothing points to that of a dropped continuation, so they are known by their form.
func (x *Accountant) assignFibers() {
	if !x.rt.Multicore() {
		return
	}
	dropped := droppedFibers
	if !x.sawWholeHeap() { // its continuation may only have been missed
		dropped = fiberStacks
	}
	owners := map[backtrace]account.Owner{}
	named := map[string]bool{}
	x.ledger.AssignEach(func(c malloc.Chunk) account.Owner {
		isStack, suspended := x.rt.StackIn(c.Addr, c.Usable())
		if !isStack {
			return 0
		}
		if !suspended {
			return x.owner(fiberStacks, "stack kept for reuse")
		}
		trace := x.backtraceOf(c.Addr)
		if owners[trace] != 0 {
			return owners[trace]
		}
		where := x.whereStopped(trace)
		name := "fiber stack that stopped in " + where
		owners[trace] = x.owner(dropped, name)
		if !named[name] && dropped == droppedFibers {
			named[name] = true
			x.roots = append(x.roots, root{Owner: owners[trace], name: "dropped continuations of " + where, family: droppedFibers, pieces: name})
		}
		return owners[trace]
	})
}

// A backtrace is the innermost frames of a fiber.
type backtrace [6]code.PC

func (x *Accountant) backtraceOf(stack core.Addr) (trace backtrace) {
	n := 0
	_ = x.rt.WalkStack(stack, func(f *threads.Frame) bool { // what could be walked is enough for a name
		if f.Kind != code.Glue {
			trace[n] = f.Code()
			n++
		}
		return n < len(trace) && f.Handler == 0
	})
	return trace
}

// whereStopped names the innermost frame, and the first in another library: a
// scheduler suspends all its fibers in the same place.
func (x *Accountant) whereStopped(trace backtrace) string {
	var inner code.Location
	library := func(l code.Location) string {
		top, _, _ := strings.Cut(l.Name(), ".")
		top, _, _ = strings.Cut(top, "_")
		return top
	}
	for _, pc := range trace {
		if pc.Addr == 0 {
			break
		}
		for _, l := range x.rt.LocationsAt(pc) {
			switch {
			case l.Function == "" || library(l) == "Stdlib":
			case inner.Function == "":
				inner = l
			case library(l) != library(inner):
				return inner.String() + ", under " + l.String()
			}
		}
	}
	if inner.Function == "" {
		return "an unknown place"
	}
	return inner.String()
}

// assignChannels assigns the channels that are on the runtime's list, and that no reachable
// block holds. The collector will free those that have nothing to flush.
func (x *Accountant) assignChannels() {
	r := root{Owner: x.owner(listedChannels, ""), name: "the runtime's list of channels", pieces: "unflushed channel"}
	for channel := range x.rt.Channels() {
		_, walked := x.ledger.Malloc.At(channel)
		switch {
		case !walked:
		case !x.rt.IsUnflushed(channel):
			x.assignChannel(x.owner(heldByGarbage, "part of a channel"), channel)
		case x.assignChannel(r.Owner, channel):
			r.count++
		}
	}
	x.roots = append(x.roots, r)
}

// runtimeVariables returns where the runtime's variables lie. It is linked after
// all stubs, so they end the initialised data and the zeroed data. These symbols
// are among the first of each, in one release or another.
func (x *Accountant) runtimeVariables() []account.Range {
	zeroed, ok := x.rt.Lookup("caml_global_roots")
	if !ok {
		return nil
	}
	boundary, _ := zeroed.Module.Lookup("__bss_start")
	data := account.Range{Start: boundary.Addr, End: boundary.Addr}
	bss := account.Range{Start: zeroed.Addr, End: x.ledger.ModuleEnd(zeroed.Addr)}
	for _, name := range []string{
		"caml_init_percent_free", "caml_custom_major_ratio", "caml_enter_blocking_section_hook",
		"caml_cleanup_on_exit", "caml_atom_table", "caml_event_count", "caml_minor_heaps_end",
	} {
		switch s, ok := zeroed.Module.Lookup(name); {
		case !ok || boundary.Addr == 0:
		case s.Addr < boundary.Addr:
			data.Start = min(data.Start, s.Addr)
		default:
			bss.Start = min(bss.Start, s.Addr)
		}
	}
	return []account.Range{data, bss}
}

// isRuntimeVariable reports whether the word at a is the runtime's. Older C compilers
// put the variables that stubs export among the runtime's, as common symbols.
func (x *Accountant) isRuntimeVariable(a core.Addr) bool {
	if !slices.ContainsFunc(x.variables, func(r account.Range) bool { return a >= r.Start && a < r.End }) {
		return false
	}
	s, ok := x.rt.Process().SymbolAt(a)
	if !ok || uint64(a-s.Addr) >= s.Size || strings.HasPrefix(strings.ToLower(s.Name), "caml_") {
		return true
	}
	exported, _, _ := s.Module.Section(".dynstr")
	return !bytes.Contains(exported, []byte("\x00"+s.Name+"\x00"))
}

// traceRuntime gives the runtime what its variables and its threads lead to.
func (x *Accountant) traceRuntime(ctx context.Context) error {
	if err := x.ledger.TraceStarts(ctx, x.owner(runtimeTables, ""), x.variables...); err != nil {
		return err
	}
	return x.ledger.TraceStarts(ctx, x.owner(threadDescriptors, ""), x.descriptors...)
}
