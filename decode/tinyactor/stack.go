package tinyactor

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/stack"
)

const frameLang stack.Lang = "tinyactor"

// Stacks returns the stack of every thread, with the frames of the actor that
// it runs in their place. The other actors are its fibers.
func (vm *VM) Stacks(ctx context.Context, o stack.Options) (stack.Report, error) {
	report := stack.Native(vm.proc)
	report.Missing = vm.actors().missing
	shown := map[*actor]bool{}
	for _, w := range vm.workers() {
		i := slices.IndexFunc(report.Threads, func(t stack.Thread) bool { return t.ID == w.thread.ID })
		if i < 0 || w.actor == nil {
			continue
		}
		t := &report.Threads[i]
		t.State = fmt.Sprint("running ", w.actor)
		// Functions inlined into the interpreter share its pc, and belong with it.
		if at := slices.IndexFunc(t.Frames, func(f stack.Frame) bool { return slices.Contains(interpreters(), f.Function) }); at >= 0 {
			at = slices.IndexFunc(t.Frames, func(f stack.Frame) bool { return f.PC == t.Frames[at].PC })
			trace := vm.trace(w.actor, o.Values)
			t.Frames, t.Incomplete = slices.Insert(t.Frames, at, trace.Frames...), cmp.Or(t.Incomplete, trace.Incomplete)
			shown[w.actor] = true
		}
	}
	if !o.NoFibers {
		report.Fibers = vm.groups(shown, o.Values)
	}
	return report, ctx.Err()
}

// groups gathers the actors that have equal stacks and states.
func (vm *VM) groups(skip map[*actor]bool, values bool) []stack.Fibers {
	groups := []stack.Fibers{}
	index := map[string]int{}
	var key []byte
	for _, a := range vm.actors().actors {
		if skip[a] {
			continue
		}
		key = append(key[:0], a.state...)
		for f := range a.frames() {
			key = binary.LittleEndian.AppendUint32(key, uint32(f.pc))
		}
		i, seen := index[string(key)]
		if !seen {
			i, index[string(key)] = len(groups), len(groups)
			groups = append(groups, stack.Fibers{Addr: a.addr, Noun: string(a.state) + " actor", Example: a.String(), Trace: vm.trace(a, values)})
		}
		groups[i].Count++
	}
	slices.SortStableFunc(groups, func(a, b stack.Fibers) int { return cmp.Compare(b.Count, a.Count) })
	return groups
}

func (vm *VM) trace(a *actor, values bool) (t stack.Trace) {
	var b stack.Builder
	for f, err := range a.frames() {
		if err != nil {
			t.Incomplete = err.Error()
			break
		}
		pc := vm.code.addr.Add(int64(f.pc))
		b.Add(pc, func() []stack.Frame {
			frame := stack.Frame{Lang: frameLang, Function: vm.frameName(a, f), PC: pc}
			if values {
				frame.Values = vm.slots(a, f)
			}
			return []stack.Frame{frame}
		})
	}
	if t.Frames = b.Frames(); a.faults != nil {
		t.Incomplete = a.faults[0].err.Error()
	}
	return t
}

// slots returns a frame's arguments, captures and locals. It leaves out the
// slots that were never written, and whatever lies above an outermost frame.
func (vm *VM) slots(a *actor, f frame) (slots []stack.Slot) {
	high := f.high
	if sp := a.slot(f.fp + callerSPSlot).int(); high == 0 && sp >= int64(f.fp) {
		high = int32(min(sp, 0))
	}
	for i := high - 1; i >= f.low; i-- {
		if w := a.slot(i); (i >= f.fp || i < f.fp+callerSPSlot) && (w != 0 || i < f.fp || f.high != 0) {
			slots = append(slots, stack.Slot{Place: fmt.Sprintf("fp%+d", i-f.fp), Word: core.Addr(w), Value: decoder{VM: vm}.decode(w, &a.heap)})
		}
	}
	return slots
}
