package tinyactor

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/lang"
)

// interpreters are the names of the function that runs an actor's code. The VM
// exports its functions, so they outlast stripping.
func interpreters() []string { return []string{"vm_step", "vm_run_proc"} }

// A worker is a thread that may be running an actor.
type worker struct {
	thread lang.Thread
	actor  *actor // nil if the program does not say which
	// frames are the native ones that the interpreter has called, or all of
	// them in a program that does not name its interpreter.
	frames []unwind.Frame
	moving bool // it is collecting or resizing a heap
}

func (vm *VM) findWorkers() (workers []worker) {
	named := slices.ContainsFunc(interpreters(), func(name string) bool {
		_, ok := vm.proc.Lookup(name)
		return ok
	})
	u := unwind.New(vm.proc)
	for _, t := range lang.Threads(vm.proc, u) {
		w, interpreting := nativeCalls(u, t)
		if named && !interpreting {
			continue
		}
		var known bool
		w.actor, known = vm.lastRun(t.Thread)
		if !known || w.actor != nil && w.actor.state == Running {
			workers = append(workers, w)
		}
	}
	return workers
}

// nativeCalls takes the frames of t up to the interpreter, and reports whether it met that.
func nativeCalls(u *unwind.Unwinder, t lang.Thread) (w worker, interpreting bool) {
	w.thread = t
	for _, f := range t.Frames {
		switch name := u.Function(f.Site()); {
		case slices.Contains(interpreters(), name):
			return w, true
		case name == "gc_collect", name == "gc_fixup_heap_pointers", name == "proc_grow", name == "realloc":
			w.moving = true
		}
		w.frames = append(w.frames, f)
	}
	return w, false
}

// lastRun returns the actor that t ran last, which it goes on naming while idle.
func (vm *VM) lastRun(t core.Thread) (a *actor, known bool) {
	symbol, ok := vm.proc.Lookup(currentActorSymbol)
	if !ok || symbol.Kind != core.TLS {
		return nil, false
	}
	slot, err := vm.proc.ThreadLocal(t, symbol)
	if err != nil {
		return nil, false
	}
	addr, _ := vm.proc.Word(slot) // 0 if it cannot be read
	pid, err := vm.proc.Uint32(core.Addr(addr).Add(int64(vm.layout.pid)))
	a = vm.actors().find(int64(pid))
	if err != nil || a == nil || a.addr != core.Addr(addr) {
		return nil, true
	}
	return a, true
}

// workerOf returns the thread that is running a, or nil.
func (vm *VM) workerOf(a *actor) *worker {
	if a.state != Running {
		return nil
	}
	workers := vm.workers()
	if i := slices.IndexFunc(workers, func(w worker) bool { return w.actor == a }); i >= 0 {
		return &workers[i]
	}
	return nil
}
