package tinyactor

import (
	"slices"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/lang"
)

// interpreters are the names of the function that runs an actor's code. The VM
// exports its functions, so they outlast stripping.
var interpreters = []string{"vm_step", "vm_run_proc"}

// movers are the functions that collect or resize a heap.
var movers = []string{"gc_collect", "gc_fixup_heap_pointers", "proc_grow", "realloc"}

// A worker is a thread that may be running an actor.
type worker struct {
	id          int
	actor       *actor         // nil if the program does not say which
	interpreter *lang.Frame    // nil in a program that does not name it
	locals      func() []local // of the frames that the interpreter has called, or else of all
	moving      bool           // one of those frames is a mover's
}

func (vm *VM) findWorkers() (workers []worker) {
	named := lang.Exports(interpreters...)(vm.proc)
	u := unwind.New(vm.proc)
	for _, t := range vm.proc.Threads() {
		w := vm.newWorker(u, t)
		if named && w.interpreter == nil {
			continue
		}
		var known bool
		w.actor, known = vm.lastRun(t)
		if !known || w.actor != nil && w.actor.state == Running {
			workers = append(workers, w)
		}
	}
	return workers
}

func (vm *VM) newWorker(u *unwind.Unwinder, t core.Thread) worker {
	w := worker{id: t.ID}
	frames, _ := lang.Unwind(u, t, lang.MaxFrames)
	innermost := func(functions []string) int {
		return slices.IndexFunc(frames, func(f *lang.Frame) bool { return slices.Contains(functions, u.Function(f.Site())) })
	}
	if i := innermost(interpreters); i >= 0 {
		w.interpreter, frames = frames[i], frames[:i]
	}
	w.moving = innermost(movers) >= 0
	w.locals = sync.OnceValue(func() []local { return vm.localsOf(frames) })
	return w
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
