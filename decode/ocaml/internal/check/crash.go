package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/malloc"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/value"
	"github.com/camlscope/camlscope/decode/verify"
)

// A crash is the thread that brought the process down, whose last act may show
// a fault that has left no trace in the heap.
type crash struct {
	*checker
	thread threads.Thread
	frames []threads.Frame // innermost first
	stub   int             // index of the innermost frame of a stub, or -1
}

func (c *checker) checkCrash(faults []fault) {
	const mostFrames = 256
	all, _ := c.Runtime.Threads() // what is lost is among the missing roots
	if len(all) == 0 || !hasCrashed(all[0], c.functions(c.Runtime.StatusOf(all[0]))) {
		return
	}
	cr := crash{checker: c, thread: all[0]}
	// A partial stack says as much as can be known.
	_ = c.Runtime.Walk(cr.thread, func(f *threads.Frame) bool {
		cr.frames = append(cr.frames, *f)
		return len(cr.frames) < mostFrames
	})
	cr.stub = slices.IndexFunc(cr.frames, func(f threads.Frame) bool { return f.Kind == code.C && c.owners.inStub(f.Site()) })
	if !cr.checkLock() && !cr.checkClosure() {
		cr.checkFrames(faults)
	}
}

// faultedAt reports whether the process crashed on reading the block that a would be.
func (c *checker) faultedAt(a core.Addr) bool {
	const reach = 256
	signal := c.proc.Threads()[0].Signal
	return signal != nil && signal.Fault && signal.Addr+wordSize-a < reach
}

func (c *crash) stubName() string { return lang.CFunction(c.proc, c.frames[c.stub].Site()) }

// runtimeCallee returns the function of the runtime that the stub was calling, or "".
func (c *crash) runtimeCallee() string {
	if c.stub < 1 || c.proc.ModuleAt(c.frames[c.stub-1].Site()) != c.owners.runtime {
		return ""
	}
	name := c.Runtime.Unwinder().Function(c.frames[c.stub-1].Site())
	if !strings.HasPrefix(name, "caml_") || strings.HasPrefix(name, "caml_stat_") { // which need no lock
		return ""
	}
	return name
}

// checkLock reports a stub that was calling the runtime when it had no right to.
func (c *crash) checkLock() bool {
	callee := c.runtimeCallee()
	if callee == "" {
		return false
	}
	inside := c.frames[:c.stub]
	// OCaml code that the stub has called back may have released the lock properly.
	calledOut := slices.IndexFunc(inside, func(f threads.Frame) bool { return f.Kind == code.OCaml || f.Kind == code.Bytecode }) > 0
	switching := anyHasPrefix(c.functions(threads.Status{Frames: inside}), "caml_leave_blocking_section", "caml_c_thread_", "caml_thread_")
	kind, when, cause, fix := verify.NoLock, "after releasing the runtime lock", CauseNoLock, FixNoLock
	if c.unregistered() && !strings.HasPrefix(callee, "caml_c_thread_") {
		kind, cause, fix = verify.UnregisteredThread, CauseUnregistered, FixUnregistered
		when = fmt.Sprintf("on thread %d, which the runtime does not know", c.thread.ID)
	} else if !c.lacksLock() || calledOut || switching {
		return false
	}
	c.groups.Add(verify.Error, kind, "", c.frames[c.stub].PC, func(out *verify.Finding) {
		out.Path, out.Cause, out.Fix = lang.CName(c.proc, c.frames[c.stub].Site()), cause, fix
		out.Message = fmt.Sprintf("the function %s called %s %s", c.stubName(), CName(callee), when)
	})
	return true
}

// CName returns the name under which C source calls a function of the runtime.
func CName(symbol string) string {
	switch symbol {
	case "caml_enter_blocking_section":
		return "caml_release_runtime_system"
	case "caml_leave_blocking_section":
		return "caml_acquire_runtime_system"
	case "caml_bad_caml_state":
		return "CAMLparam"
	}
	return symbol
}

func (c *crash) unregistered() bool {
	_, err := c.Runtime.Threads()
	return err == nil && !c.Runtime.Knows(c.thread)
}

func (c *crash) lacksLock() bool {
	if c.thread.Domain == nil {
		return false
	}
	if state, ok := c.proc.Lookup("caml_state"); ok && c.multicore() {
		slot, err := c.proc.ThreadLocal(c.thread.Thread, state)
		word, readErr := c.proc.Word(slot)
		return err == nil && readErr == nil && word == 0
	}
	holder, exists := c.Runtime.LockHolder(c.thread.Domain)
	return exists && holder != c.thread.ID
}

// checkClosure reports a call of something in the heap that is not a closure.
func (c *crash) checkClosure() bool {
	closure, found := c.calledNonClosure()
	if !found {
		return false
	}
	subject, stub := "the closure that OCaml code was calling", ""
	if strings.HasPrefix(c.runtimeCallee(), "caml_callback") {
		subject = fmt.Sprintf("the closure that %s gave to %s", c.stubName(), c.runtimeCallee())
		stub = lang.CName(c.proc, c.frames[c.stub].Site())
	}
	c.groups.Add(verify.Error, verify.Dangling, "closure", closure, func(out *verify.Finding) {
		out.Path = stub
		out.Message = fmt.Sprintf("%s is stale: %v is no closure, but lies in %v", subject, closure, c.Runtime.LocateExactly(closure))
		out.Evidence = c.copiesInC(closure)
		out.Cause, out.Fix = causeUnrooted, fixUnrooted
		if len(out.Evidence) > 0 {
			out.Cause = "C code kept the closure between calls without telling the collector, which moved it."
			out.Fix = "Call caml_register_generational_global_root on the address where it is kept, and remove the root before that memory goes."
		}
	})
	return true
}

// calledNonClosure looks among the registers for what the thread was calling.
func (c *crash) calledNonClosure() (core.Addr, bool) {
	regs := c.thread.Regs
	notClosure := func(a core.Addr) bool {
		pointee := c.Runtime.LocateExactly(a)
		b, err := c.reader.Block(a)
		isClosure := err == nil && b.Tag().IsFunction() && pointee.Value && pointee.State == gcheap.Allocated
		return (c.isYoung(a) || pointee.Region.Major()) && a%wordSize == 0 && !isClosure
	}
	// A function's closure follows its arguments, which caml_callback2 and its like count in their names.
	arguments := map[string]int{"caml_callback": 1, "caml_callback2": 2, "caml_callback3": 3}
	n, byStub := arguments[strings.TrimSuffix(strings.TrimSuffix(c.runtimeCallee(), "_exn"), "_res")]
	started := slices.ContainsFunc(c.frames[:max(c.stub, 0)], func(f threads.Frame) bool {
		return f.Kind == code.OCaml && !strings.HasPrefix(c.Runtime.Unwinder().Function(f.Site()), "caml_")
	})
	if c.Runtime.Bytecode() || len(c.frames) == 0 {
		return 0, false
	}
	after := func(n int) core.Addr {
		a, _ := c.Runtime.Register(&c.frames[0].Frame, [...]string{"rbx", "rdi", "rsi", "rdx"}[n-1], fmt.Sprint("x", n))
		return a
	}
	if byStub && !started && notClosure(after(n)) {
		return after(n), true
	}
	if mapping, _ := c.proc.MappingAt(regs.PC); mapping.Perm&core.Exec != 0 {
		return 0, false
	}
	// The thread has jumped to what it took for the closure's code, in its first field or its third.
	for n := 1; n <= 4; n++ {
		if a := after(n); notClosure(a) && (c.word(a) == regs.PC || c.word(a+2*wordSize) == regs.PC) {
			return a, true
		}
	}
	return 0, false
}

// copiesInC says where C's globals and malloc's memory hold a word with no root.
func (c *crash) copiesInC(word core.Addr) (found []string) {
	const most, largestChunk = 3, 1 << 16
	isCopy := func(slot core.Addr, w uint64) bool {
		return core.Addr(w) == word && len(found) < most && c.Runtime.Locate(slot).State == gcheap.Outside &&
			!slices.ContainsFunc(c.roots.Roots, func(r gcheap.Root) bool { return r.Slot == slot })
	}
	for _, module := range c.owners.modules {
		for start, end := range lang.VariableSections(module) {
			end = RuntimeStart(c.proc, start, end) // some releases have their signal stack there
			for i, w := range lang.ReadWords(c.proc, start, int(end-start)/wordSize) {
				if slot := start.Add(int64(i) * wordSize); isCopy(slot, w) {
					found = append(found, fmt.Sprintf("it lay in the C global %s, with no root", lang.CName(c.proc, slot)))
				}
			}
		}
	}
	chunks, err := malloc.Walk(c.ctx, c.proc, nil)
	if err != nil {
		c.skipf("whether the closure came from malloc's memory: %v", err)
		return found
	}
	for _, chunk := range chunks.Chunks() {
		// A fiber's stack comes from malloc too, and so does the one on which a signal saved the registers.
		size := chunk.Usable()
		if chunk.State.Freed() || size > largestChunk || c.thread.Regs.SP-chunk.Addr < core.Addr(size) {
			continue
		}
		words := lang.ReadWords(c.proc, chunk.Addr, int(size/wordSize))
		if slices.Contains(words, uint64(c.thread.Regs.SP)) {
			continue
		}
		for i, w := range words {
			if isCopy(chunk.Addr.Add(int64(i)*wordSize), w) {
				found = append(found, fmt.Sprintf("it lay in malloc's memory, with no root: at offset %d of the %s at %v", i*wordSize, value.Plural(size, "byte"), chunk.Addr))
			}
		}
	}
	return found
}
