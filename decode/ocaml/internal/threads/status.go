package threads

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// An Activity is the kind of code in which a thread is stopped.
type Activity uint8

// The activities.
const (
	OutsideOCaml Activity = iota // no OCaml frame is on its stack
	InC                          // called from OCaml, with the runtime's state saved
	InNoalloc                    // called from OCaml, with that state still in registers
	InGlue                       // between OCaml and C
	InOCaml
)

// A Collection is the work that the collector is in the middle of.
type Collection uint8

// The collections, each of which may run those before it.
const (
	NoCollection Collection = iota
	MinorCollection
	MajorCollection
	Compaction
)

// String returns a phrase such as "a minor collection".
func (c Collection) String() string {
	return [...]string{"no collection", "a minor collection", "a major collection", "a compaction"}[c]
}

// A Status says where a thread is stopped.
type Status struct {
	Activity Activity
	// Frames holds the innermost frames, up to and with the first OCaml frame.
	Frames []Frame
}

// maxStatusFrames bounds the C frames that a Status keeps.
const maxStatusFrames = 256

// StatusOf returns where a thread is stopped.
func (r *Stacks) StatusOf(t Thread) Status {
	var s Status
	// A partial stack says as much as can be known.
	_ = r.Walk(t, func(f *Frame) bool {
		ocaml := f.Kind == code.OCaml || f.Kind == code.Bytecode
		if ocaml || len(s.Frames) < maxStatusFrames {
			s.Frames = append(s.Frames, *f)
		}
		return !ocaml
	})
	s.Activity = activity(s.Frames)
	return s
}

func activity(frames []Frame) Activity {
	if len(frames) == 0 {
		return OutsideOCaml
	}
	switch last := frames[len(frames)-1]; {
	case last.Kind != code.OCaml && last.Kind != code.Bytecode:
		return OutsideOCaml
	case last.Interrupted && (len(frames) == 1 || last.Kind == code.OCaml):
		return InOCaml
	case slices.ContainsFunc(frames, func(f Frame) bool { return f.Kind == code.Glue && f.Interrupted }):
		return InGlue
	case last.unmapped || last.Interrupted:
		return InNoalloc
	}
	return InC
}

// functionOf returns the name of a frame's function, or "" in the C library and its kin.
// They have no function of the runtime, and their symbols are slow to load.
func (r *Stacks) functionOf(f *unwind.Frame) string {
	if m := r.Process().ModuleAt(f.Site()); m == nil || m.IsPlatform() {
		return ""
	}
	return r.SymbolName(f.Site())
}

// calls reports whether one of the thread's C frames is in one of the runtime's functions.
func (r *Stacks) calls(s Status, functions ...string) bool {
	return slices.ContainsFunc(s.Frames, func(f Frame) bool {
		return f.Kind != code.OCaml && slices.Contains(functions, r.functionOf(&f.Frame))
	})
}

// callsPrefix is calls for the functions whose names start in some ways.
func (r *Stacks) callsPrefix(s Status, prefixes ...string) bool {
	return slices.ContainsFunc(s.Frames, func(f Frame) bool {
		name := r.functionOf(&f.Frame)
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

// collectors lists the functions that do each collection, in order of precedence.
// Only exported ones count, so that stripped programs give the same answer.
var collectors = []struct {
	collection Collection
	functions  []string
}{
	{MinorCollection, []string{
		"caml_empty_minor_heap_promote", "caml_empty_minor_heap_domain_clear", "caml_oldify_one", "caml_oldify_mopup",
		"caml_oldify_local_roots", "caml_empty_minor_heap_no_major_slice_from_stw",
	}},
	{Compaction, []string{"caml_compact_heap"}},
	{MajorCollection, []string{
		"caml_major_collection_slice", "caml_finish_major_cycle", "caml_finish_marking", "caml_finish_sweeping",
		"caml_opportunistic_major_collection_slice", "caml_cycle_heap", "caml_cycle_heap_stw", "caml_darken_all_roots_start",
		"caml_sweep", "caml_darken_all_roots_slice",
	}},
	{MinorCollection, []string{
		"caml_empty_minor_heap", "caml_empty_minor_heaps_once", "caml_try_empty_minor_heap_on_all_domains",
		"caml_try_stw_empty_minor_heap_on_all_domains",
	}},
}

// CollectionOf returns the collection that a thread is taking part in.
func (r *Stacks) CollectionOf(s Status) Collection {
	var running [Compaction + 1]bool
	for _, f := range s.Frames {
		if f.Kind != code.OCaml {
			running[CollectionIn(r.functionOf(&f.Frame))] = true
		}
	}
	for _, c := range collectors {
		if running[c.collection] {
			return c.collection
		}
	}
	return NoCollection
}

// CollectionIn returns the collection that a function of the runtime does.
func CollectionIn(function string) Collection {
	for _, c := range collectors {
		if slices.Contains(c.functions, function) {
			return c.collection
		}
	}
	return NoCollection
}

// Collecting returns the collection that the process was stopped in. If domains differ, a
// compaction comes first, then a minor collection, then a major one.
func (r *Stacks) Collecting() Collection {
	return r.collecting.Value(func() Collection {
		var running [Compaction + 1]bool
		threads, _ := r.Threads()
		for _, t := range threads {
			if !t.HasYielded() {
				running[r.CollectionOf(r.StatusOf(t))] = true
			}
			running[MinorCollection] = running[MinorCollection] || t.Domain != nil && t.Domain.InMinorGC
		}
		for _, c := range []Collection{Compaction, MinorCollection, MajorCollection} {
			if running[c] {
				return c
			}
		}
		return NoCollection
	})
}

// YoungPtr returns the allocation pointer of a domain. OCaml code keeps it in
// a register, and saves it only to call C. It is exact if blocks tile the heap
// from there. Otherwise the lowest words may be reserved but not yet written.
func (r *Stacks) YoungPtr(d *Domain) (ptr core.Addr, exact bool) {
	if r.Bytecode() {
		return d.YoungPtr, !r.isInterpreting(d)
	}
	t, ok := r.activeThreadOf(d)
	if !ok {
		return d.YoungPtr, true
	}
	stop := r.StatusOf(t)
	switch {
	case stop.Activity == OutsideOCaml, r.reloadsYoungPtr(t.Regs.PC):
		return d.YoungPtr, true
	case stop.Activity == InC && !r.calls(stop, "caml_stash_backtrace", "caml_runstack"):
		// An allocation that found no room has moved the pointer already.
		return d.YoungPtr, !r.calls(stop, "caml_call_gc")
	}
	const largestAllocation = 257 * repr.WordSize
	for _, f := range stop.Frames {
		if ptr, ok := r.Register(&f.Frame, "r15", "x27"); ok && f.Kind != code.C && ptr >= d.YoungStart-largestAllocation && ptr <= d.YoungEnd {
			return max(ptr, d.YoungStart), stop.Activity == InNoalloc
		}
	}
	return d.YoungPtr, false
}

// reloadsYoungPtr reports whether the instruction at pc loads r15 from the domain state.
// One does just after a call of C, which has allocated without that register.
func (r *Stacks) reloadsYoungPtr(pc core.Addr) bool {
	inst, _ := r.Process().Bytes(pc, 3) // code that cannot be read is neither of the two
	return r.Process().Arch() == core.AMD64 && r.CodeKind(pc) != code.C && (string(inst) == "\x4d\x8b\x3e" || string(inst) == "\x4d\x8b\x7e")
}

// activeThreadOf returns the thread that held a domain's lock last.
func (r *Stacks) activeThreadOf(d *Domain) (Thread, bool) {
	threads, _ := r.Threads()
	for i := range threads {
		if t := &threads[i]; t.Domain == d && t.ID != 0 && t.Systhread != nil && t.Systhread.Active {
			return *t, true
		}
	}
	return Thread{}, false
}

func (r *Stacks) isInterpreting(d *Domain) bool {
	t, ok := r.activeThreadOf(d)
	return ok && r.StatusOf(t).Activity != InC
}
