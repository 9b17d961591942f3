package tinyactor

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/stack"
)

const frameLang stack.Lang = "tinyactor"

// Stacks returns the stack of every thread, with the frames of the actor that
// it runs in their place. The other actors are its fibers.
func (vm *VM) Stacks(ctx context.Context, o stack.Options) (stack.Report, error) {
	return lang.Stacks(ctx, vm.proc, []lang.Runtime{vm}, o)
}

// AddFrames adds those frames and fibers to a report of native frames.
func (vm *VM) AddFrames(report *stack.Report, o stack.Options) {
	report.Missing = append(report.Missing, vm.actors().missing...)
	shown := map[*actor]bool{}
	for _, w := range vm.workers() {
		i := slices.IndexFunc(report.Threads, func(t stack.Thread) bool { return t.ID == w.id })
		if i < 0 || w.actor == nil {
			continue
		}
		report.Threads[i].State = fmt.Sprint("running ", w.actor)
		shown[w.actor] = w.interpreter != nil && w.interpreter.Splice(report, vm.trace(w.actor, o.Values)) != nil
	}
	if o.NoFibers {
		return
	}
	var groups lang.FiberGroups
	var key []byte
	for _, a := range vm.actors().actors {
		if shown[a] {
			continue
		}
		key = append(key[:0], a.state...)
		for f := range a.frames {
			key = binary.LittleEndian.AppendUint32(key, uint32(f.pc))
		}
		groups.Add(key, func() stack.Fibers {
			return stack.Fibers{Addr: a.addr, Noun: string(a.state) + " actor", Example: a.String(), Trace: vm.trace(a, o.Values)}
		})
	}
	groups.AddTo(report)
}

func (vm *VM) trace(a *actor, values bool) (t stack.Trace) {
	var b stack.Builder
	for f, err := range a.frames {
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
	t.Frames = b.Frames()
	if a.faults != nil {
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
