// Package tinyactor reads a tinyactor VM in a core file or a live process: its
// actors, their heaps and mailboxes, and the arenas of their C calls.
//
// tinyactor is an Erlang-like VM with NaN-boxed values and a small semispace
// heap for each actor. Two layouts of its structs are known: A, in which C code
// protects values with explicit roots, and B, in which a C call allocates in an
// arena while the heap stays frozen.
package tinyactor

import (
	"errors"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
)

// ErrNoVM is the error for a process that holds no tinyactor VM.
var ErrNoVM = errors.New("no tinyactor VM")

// A VM is a tinyactor VM stopped at one instant. It keeps what it has worked
// out, and is for one goroutine at a time.
type VM struct {
	// The heap is all that actors keep alive: in their heaps, in their mailboxes, and
	// in the arenas of their C calls. In a query, a tag is an object's type, from 1 to 4.
	lang.HeapAnalyzer

	proc *core.Process
	header
	layout *procLayout

	actors  func() census
	areas   func() areaMap
	workers func() []worker
	extents func() []extent
	pcNames map[int32]string
}

// New finds the VM in a process, with or without symbols. A VM whose layout is
// not known is refused.
func New(p *core.Process) (*VM, error) {
	layouts, err := loadLayouts(p)
	if err != nil {
		return nil, err
	}
	vm := &VM{proc: p, pcNames: map[int32]string{}}
	vm.header, err = findVM(p, layouts.vm)
	if err != nil {
		return nil, err
	}
	vm.layout, err = vm.chooseLayout(layouts)
	if err != nil {
		return nil, err
	}
	vm.actors, vm.areas = sync.OnceValue(vm.readActors), sync.OnceValue(vm.mapAreas)
	vm.workers, vm.extents = sync.OnceValue(vm.findWorkers), sync.OnceValue(vm.readExtents)
	vm.HeapAnalyzer = lang.NewObjectAnalyzer(p, vm, heapRuntime{vm})
	return vm, nil
}

// Name returns "tinyactor".
func (vm *VM) Name() string { return "tinyactor" }

var (
	_ lang.Describer    = (*VM)(nil)
	_ lang.Explainer    = (*VM)(nil)
	_ lang.Interpreter  = (*VM)(nil)
	_ lang.StackWalker  = (*VM)(nil)
	_ lang.HeapAnalyzer = (*VM)(nil)
	_ lang.Verifier     = (*VM)(nil)
)

// Detector finds a tinyactor VM. Without its symbols, that takes a search of all writable memory.
func Detector() lang.Detector {
	return lang.Detector{
		Name:   "tinyactor",
		Probe:  lang.Exports(currentActorSymbol),
		Open:   func(p *core.Process) (lang.Runtime, error) { return New(p) },
		Absent: ErrNoVM,
	}
}
