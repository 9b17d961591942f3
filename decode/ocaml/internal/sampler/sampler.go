// Package sampler reads the samples of a running OCaml program: their stacks, and
// the blocks that they allocate.
package sampler

import (
	"errors"
	"slices"
	"strconv"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// A Sampler implements [lang.AllocationSampler].
type Sampler struct {
	// r keeps what it has read of domains and threads, so it is replaced to see them anew.
	r         *rt.Runtime
	threads   map[int]*knownThread
	installed func(module string) bool
	// program is the code of caml_program, which runs the units' top levels. It is
	// called once, so startup, the frames beyond it, never changes.
	program core.Symbol
	startup []lang.Site
	allocations
}

var _ lang.AllocationSampler = (*Sampler)(nil)

// A knownThread is the result of looking for a thread among the runtime's.
type knownThread struct {
	handle threads.Handle
	found  bool
	domain string
	// failures counts the walks in a row that have failed without the saved state. Such
	// a walk is slow, so after two of them none is tried.
	failures int
	ttl      int // samples until it is looked for again
}

// New returns a sampler for a runtime that has started. Installed tells a library's
// top-level module from the program's own.
func New(r *rt.Runtime, installed func(module string) bool) (*Sampler, error) {
	if _, err := r.Domains(); err != nil {
		return nil, err
	}
	if r.Bytecode() && r.Peek().Global("caml_global_data") <= 1 { // still zero, or unit
		return nil, errors.New("the interpreter has not loaded its program yet")
	}
	s := &Sampler{r: r, installed: installed, threads: map[int]*knownThread{}}
	s.byPC = map[core.Addr]code.Allocation{}
	if start, err := r.Symbol("caml_program"); err == nil {
		s.program, _ = r.Process().SymbolAt(start)
	}
	return s, nil
}

func (s *Sampler) refresh() { s.r = s.r.Program.At(s.r.Process()) }

// Walk implements [lang.Sampler].
func (s *Sampler) Walk(t core.Thread, stack *lang.Stack) {
	// Native OCaml 4 has one stack, which leads from the registers to the thread's start.
	if !s.r.Multicore() && !s.r.Bytecode() {
		s.walk(threads.Thread{Thread: t}, stack)
		return
	}
	known := s.threads[t.ID]
	if known == nil || known.ttl == 0 {
		known = s.lookUp(t)
	}
	known.ttl--
	stack.Domain = known.domain
	// So do fibers, outside callbacks and raises. That spares most samples a read of the runtime's state.
	if !known.found || known.failures < 2 && !s.r.Bytecode() {
		s.walk(threads.Thread{Thread: t}, stack)
		if !known.found || stack.Whole || len(stack.Sites) == lang.MaxSites {
			known.failures = 0
			return
		}
		known.failures++
	}
	s.walk(s.r.Current(known.handle, t), stack)
}

func (s *Sampler) walk(t threads.Thread, stack *lang.Stack) {
	stack.Sites = stack.Sites[:0]
	room, program := true, 0
	err := s.r.Walk(t, func(f *threads.Frame) bool {
		if f.PC != 0 { // the interpreter's stack may hold values and no call
			room = stack.Add(siteOf(f.Code()))
		}
		if f.PC-s.program.Addr < core.Addr(s.program.Size) {
			program = len(stack.Sites)
		}
		return room && (program == 0 || s.startup == nil)
	})
	stack.Whole = err == nil && room
	switch {
	case program == 0:
	case s.startup != nil:
		stack.Sites = append(stack.Sites, s.startup...)
	case stack.Whole:
		s.startup = slices.Clone(stack.Sites[program:])
	}
	if s.r.Bytecode() && t.Systhread == nil {
		stack.Whole = stack.Whole && !s.interprets(stack)
	}
}

// interprets reports whether the interpreter is among the C frames of a stack.
func (s *Sampler) interprets(stack *lang.Stack) bool {
	return slices.ContainsFunc(stack.Sites, func(site lang.Site) bool {
		name := s.r.SymbolName(site.PC - 1)
		return name == "caml_interprete" || name == "caml_bytecode_interpreter"
	})
}

// lookUp finds a thread among the runtime's by its C frames, since a sample has
// no thread pointer.
func (s *Sampler) lookUp(t core.Thread) *knownThread {
	const maxThreads, foundTTL, missingTTL = 1 << 12, 256, 4
	var low, high core.Addr
	frames := 0
	_ = s.r.Walk(threads.Thread{Thread: t}, func(f *threads.Frame) bool { // any C frames will do
		if f.Kind == code.C {
			if low == 0 || f.SP < low {
				low = f.SP
			}
			high = max(high, f.SP)
		}
		frames++
		return frames < lang.MaxSites
	})
	s.refresh()
	known := &knownThread{ttl: missingTTL}
	known.handle, known.found = s.r.HandleOf(low, high)
	if known.found {
		known.ttl = foundTTL
	}
	if known.found && s.r.Multicore() {
		known.domain = strconv.Itoa(known.handle.Domain)
	}
	if old := s.threads[t.ID]; old != nil && old.found && !known.found {
		known.handle, known.found, known.domain = old.handle, true, old.domain
	}
	if len(s.threads) == maxThreads {
		clear(s.threads)
	}
	s.threads[t.ID] = known
	return known
}
