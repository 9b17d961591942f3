package tinyactor

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/lang"
)

// interpreters are the names of the function that runs an actor's code. The VM
// exports its functions, so they outlast stripping.
var interpreters = []string{"vm_step", "vm_run_proc"}

// A worker is a thread that may be running an actor.
type worker struct {
	id    int
	actor *actor // nil if the program does not say which
	// interpreter is nil in a program that does not name it. The frames are the
	// native ones that it has called, or else all of them.
	interpreter *lang.Frame
	frames      []*lang.Frame
	moving      bool // it is collecting or resizing a heap
}

func (vm *VM) findWorkers() (workers []worker) {
	named := lang.Exports(interpreters...)(vm.proc)
	u := unwind.New(vm.proc)
	for _, t := range vm.proc.Threads() {
		w := newWorker(u, t)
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

// newWorker takes the frames of t up to the interpreter.
func newWorker(u *unwind.Unwinder, t core.Thread) worker {
	w := worker{id: t.ID}
	frames, _ := lang.Unwind(u, t, lang.MaxFrames)
	for _, f := range frames {
		switch name := u.Function(f.Site()); {
		case slices.Contains(interpreters, name):
			w.interpreter = f
			return w
		case name == "gc_collect", name == "gc_fixup_heap_pointers", name == "proc_grow", name == "realloc":
			w.moving = true
		}
		w.frames = append(w.frames, f)
	}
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
