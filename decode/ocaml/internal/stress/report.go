package stress

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/check"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/verify"
	"github.com/camlscope/camlscope/internal/stubs"
	"github.com/camlscope/camlscope/internal/x86"
)

// A faultKey is equal for repeats of one fault.
type faultKey struct {
	kind   verify.Kind
	stub   *function
	pc     core.Addr
	origin string // of a stale pointer
}

// report records a fault at the instruction in progress, which describe puts
// into words. Unless the run is to keep going, it ends it.
func (tr *trace) report(kind verify.Kind, addr core.Addr, describe func(*findingWriter)) {
	key := faultKey{kind: kind, stub: tr.stub, pc: tr.step.inst.PC}
	if tr.done || tr.reported[key] {
		return
	}
	tr.reported[key] = true
	c := tr.checker
	others, _ := tr.t.StopOthers() // one thread is enough for the finding
	r, err := tr.read(tr.t, others)
	if err != nil {
		c.skipf("a fault of kind %s at %v, since the process could not be read: %v", kind, key.pc, err)
		return
	}
	w := &findingWriter{trace: tr, rt: r}
	w.Finding.Finding = verify.Finding{Severity: verify.Error, Kind: kind, Addr: cmp.Or(addr, key.pc), Count: 1}
	w.Executable = tr.file.path
	w.blame(w.locate(key.pc))
	if tr.stub != nil {
		w.Stub = lang.CName(r.Process(), tr.stub.start)
	}
	describe(w)
	w.Message, w.Path = "the function "+w.Message, w.Function
	if w.Variable != "" {
		w.Path = w.Variable + " in " + w.Function
	}
	w.addFrames()
	c.add(w.Finding)
	if len(c.report.Findings) == 1 && c.report.Snapshot == nil {
		tr.snapshot(others)
	}
	if !c.options.KeepGoing {
		tr.done = true
		tr.t.KillAll()
	}
}

func (tr *trace) snapshot(others []core.Thread) {
	copied, err := borrow(tr.t, others, tr.checker.options.Open)
	if err == nil {
		tr.checker.report.Snapshot = copied
		err = copied.Release(context.Background())
	}
	if err != nil {
		tr.checker.options.Open.Observer.Notef("no snapshot: %v", err)
	}
}

// reportStale records the use of a stale pointer. The use completes "it then", as in "returns it".
func (tr *trace) reportStale(p *pointer, use string) {
	// Each copy and each use of one variable is the same mistake.
	key := faultKey{kind: verify.Unrooted, origin: p.origin}
	if p.kept != nil {
		key.pc = p.kept.site()
	} else {
		key.pc, key.stub = p.stale.site(), tr.stub
	}
	if tr.reported[key] {
		return
	}
	tr.report(verify.Unrooted, p.addr, func(w *findingWriter) {
		if p.kept != nil {
			w.keptWithoutRoot(p.kept, use)
		} else {
			w.heldAcross(p, use)
		}
	})
	tr.reported[key] = true
}

// A findingWriter is a finding that is being put into words, at a stop that has names and lines.
type findingWriter struct {
	stubs.Finding
	trace *trace
	rt    *rt.Runtime
}

// A location is a place in C's source.
type location unwind.Location

// String returns "name (file:line)", or only the name without debug information.
func (l location) String() string {
	if l.Line == 0 {
		return l.Function
	}
	return fmt.Sprintf("%s (%s)", l.Function, l.position())
}

func (l location) position() string { return fmt.Sprintf("%s:%d", path.Base(l.File), l.Line) }

// after returns " at file:line" or " in name (file:line)" for a location that is
// mentioned after another, or "" if that would say nothing new.
func (l location) after(other location) string {
	switch {
	case l.Function != other.Function:
		return " in " + l.String()
	case l.Line == 0:
		return ""
	}
	return " at " + l.position()
}

// locations returns the functions at pc, outermost first, less those inlined from system headers.
func (w *findingWriter) locations(pc core.Addr) (found []location) {
	for _, l := range slices.Backward(w.rt.Unwinder().Source(pc)) {
		if len(found) > 0 && (strings.Contains(l.File, "/caml/") || strings.Contains(l.File, "/usr/include/")) {
			break
		}
		if f := w.trace.functionAt(pc); l.Function == "" && f != nil {
			l.Function = lang.CName(w.rt.Process(), f.start)
		}
		found = append(found, location(l))
	}
	return found
}

func (w *findingWriter) locate(pc core.Addr) location {
	all := w.locations(pc)
	return all[len(all)-1]
}

// blame makes l the place to mend.
func (w *findingWriter) blame(l location) { w.Function, w.File, w.Line = l.Function, l.File, l.Line }

// now returns the location of the instruction in progress.
func (w *findingWriter) now() location { return w.locate(w.trace.step.inst.PC) }

// variables returns those of one frame of a stack.
func (w *findingWriter) variables(s *callStack, f frame) []check.Variable {
	native := unwind.Frame{PC: f.regs.PC, SP: f.regs.SP(), CFA: f.cfa, Interrupted: true}
	for n := range x86.Registers {
		native.Regs.Set(n, f.regs.Regs[n])
	}
	found, _ := check.FrameVariables(w.rt.Process(), &native, s.wordAt)
	return found
}

// findVariable returns the variable of a stack that scores highest, above zero,
// and where its frame was. Of equals it takes the innermost that is still in scope.
func (w *findingWriter) findVariable(s *callStack, score func(check.Variable) int) (best check.Variable, at location, found bool) {
	bestScore := 0
	for i, f := range s.frames {
		for _, v := range w.variables(s, f) {
			n := 2 * score(v)
			if n == 0 {
				continue
			}
			all := w.locations(f.regs.PC)
			if v.Inlined >= len(all) {
				continue
			}
			if w.isLive(i, f, v.Inlined, all[v.Inlined].Function) {
				n++
			}
			if n > bestScore || n == bestScore && at != all[v.Inlined] {
				best, at, bestScore = v, all[v.Inlined], n
			}
		}
	}
	return best, at, bestScore > 0
}

// parameter returns the name of the stub's parameter that a pointer came from, or "".
// An optimiser often stops describing a parameter that it still keeps.
func (w *findingWriter) parameter(entry *frame, origin string) string {
	for i, reg := range x86.Arguments {
		if entry == nil || origin != argumentName(i) {
			continue
		}
		for _, v := range w.variables(&callStack{}, *entry) {
			if v.Slot == 0 && v.Inlined == 0 && v.Word == entry.regs.Reg(reg) {
				return v.Name
			}
		}
	}
	return ""
}

// isLive reports whether a function, inlined so deep in frame i of an earlier stack, has yet to return.
func (w *findingWriter) isLive(i int, f frame, inlined int, function string) bool {
	frames := w.trace.frames
	if i >= len(frames) || frames[i].cfa != f.cfa || frames[i].ret != f.ret {
		return false
	}
	now := w.locations(frames[i].regs.PC)
	return inlined < len(now) && now[inlined].Function == function
}

// liveLocation returns where an earlier stack was in the innermost function that has not returned since.
func (w *findingWriter) liveLocation(s *callStack) location {
	live := w.locate(s.site())
	for i, f := range s.frames {
		for inlined, l := range w.locations(f.regs.PC) {
			if w.isLive(i, f, inlined, l.Function) {
				live = l
			}
		}
	}
	return live
}

// name sets Variable to the one that now holds p or its block, and returns words for it.
func (w *findingWriter) name(p *pointer) string {
	here := w.trace.here()
	v, _, ok := w.findVariable(&here, func(v check.Variable) int { return match(v, p.addr, p.block) })
	w.Variable = v.Name
	if !ok {
		w.Variable = w.parameter(w.trace.entry, p.origin)
	}
	return cmp.Or(w.Variable, p.origin, "a block")
}

// match scores a variable for holding a pointer itself, or the block that it came from.
func match(v check.Variable, addr, block core.Addr) int {
	switch {
	case v.Word == addr:
		return 2
	case v.Word == block && block != 0:
		return 1
	}
	return 0
}

// addFrames adds the innermost frames of the thread, up to a few of OCaml's.
func (w *findingWriter) addFrames() {
	const mostC, mostOCaml = 32, 4
	all, _ := w.rt.Threads() // they start with this one, whatever else is lost
	depth := 0
	_ = w.rt.Walk(all[0], func(f *threads.Frame) bool {
		if f.Kind == code.Glue {
			return true
		}
		frames := w.rt.Describe(&f.Frame, f.Kind, w.rt.Locations(f))
		if frames[0].Lang == stack.OCaml {
			depth++
			w.Caller = cmp.Or(w.Caller, &frames[0])
		} else if depth > 0 {
			return false
		}
		w.Frames = append(w.Frames, frames...)
		return depth < mostOCaml && len(w.Frames) < mostC+mostOCaml
	})
}
