package tinyactor

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
)

// The slots of a frame's header, counted from fp. Arguments and captures lie
// above it, and locals below.
const (
	calleeSlot   = -1
	returnSlot   = -2
	callerFPSlot = -3
	callerSPSlot = -4

	outermost = -1 // the return address of an actor's first frame
)

// A frame is one call on an actor's stack.
type frame struct {
	pc, fp    int32
	low, high int32 // it has the slots from low to below high
}

// frames yields the calls of a, innermost first, and then why the rest cannot be found, if so.
func (a *actor) frames(yield func(frame, error) bool) {
	f := frame{pc: a.pc, fp: a.fp, low: -a.slots()}
	for a.slots() > 0 {
		if f.fp > 0 || int64(f.fp)+callerSPSlot < int64(f.low) || a.slot(f.fp+returnSlot).tag() != intTag {
			yield(frame{}, fmt.Errorf("no frame is at slot %d", f.fp))
			return
		}
		pc, fp, sp := a.slot(f.fp+returnSlot).int(), a.slot(f.fp+callerFPSlot), a.slot(f.fp+callerSPSlot).int()
		f.high = 0
		if pc != outermost {
			f.high = int32(min(max(sp, int64(f.fp)), max(fp.int()+callerSPSlot, int64(f.fp)), 0))
		}
		if !yield(f, nil) || pc == outermost {
			return
		}
		if fp.tag() != intTag || fp.int() <= int64(f.fp) || fp.int() > 0 {
			yield(frame{}, fmt.Errorf("the frame at slot %d has no caller", f.fp))
			return
		}
		f = frame{pc: int32(pc), fp: int32(fp.int()), low: f.high}
	}
}

// inheritedSlot returns the slot in which a spawned actor keeps the closure that
// it was spawned from, or 0. That closure was never copied from the parent's
// heap. A tail call replaces the first frame, but leaves this slot behind.
func (a *actor) inheritedSlot() int32 {
	const mostCaptures = 256
	for i := int32(-1); i > max(-a.slots(), -mostCaptures-2); i-- {
		if a.slot(i-1) != box(intTag, math.MaxUint64) {
			continue
		}
		switch a.slot(i).tag() {
		case closureTag:
			return i
		case nilTag, functionTag:
			return 0
		}
	}
	return 0
}

// frameName names a frame by its callee, or else by where its code lies.
func (vm *VM) frameName(a *actor, f frame) string {
	switch callee := a.slot(f.fp + calleeSlot); {
	case callee.tag() == functionTag:
		return vm.functionName(callee.int())
	case callee.tag() == closureTag && a.heap.holds(callee.addr()):
		if o, err := a.heap.follow(callee); err == nil {
			return vm.functionName(o.function())
		}
	}
	name, known := vm.pcNames[f.pc]
	if !known {
		name = vm.nameAt(f.pc)
		vm.pcNames[f.pc] = name
	}
	return name
}

func (vm *VM) functionName(id int64) string {
	if name, ok := vm.names.name(vm.proc, id); ok {
		return name
	}
	return fmt.Sprint("fn#", id)
}

// An extent is the code of one function.
type extent struct {
	id, start, end int32
}

// readExtents returns the functions in order of their start. A lambda lies
// inside its parent, behind a jump to its end; any other runs up to the next.
func (vm *VM) readExtents() []extent {
	const jumpOpcode, jumpSize = 26, 5
	starts, err := vm.proc.Bytes(vm.functions.addr, 4*int(vm.functions.len))
	if err != nil {
		return nil
	}
	extents := make([]extent, len(starts)/4)
	for id := range extents {
		e := extent{int32(id), intField(4 * id).in(starts), vm.code.len}
		if e.start >= jumpSize {
			jump, err := vm.proc.Bytes(vm.code.addr.Add(int64(e.start-jumpSize)), jumpSize)
			if err == nil && jump[0] == jumpOpcode && intField(1).in(jump) > e.start {
				e.end = min(e.end, intField(1).in(jump))
			}
		}
		extents[id] = e
	}
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	return extents
}

// nameAt names the innermost function that holds pc.
func (vm *VM) nameAt(pc int32) string {
	extents := vm.extents()
	for _, e := range slices.Backward(extents[:sort.Search(len(extents), func(i int) bool { return extents[i].start > pc })]) {
		if pc < e.end {
			return vm.functionName(int64(e.id))
		}
	}
	return fmt.Sprint("code at ", pc)
}
