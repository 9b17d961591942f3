package cora

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/stack"
)

const frameLang stack.Lang = "cora"

// runs returns the native frames of a VM's trampoline, innermost first.
func (p *process) runs(vm *vm) (runs []*lang.Frame) {
	holdsVM := func(w lang.CWord) bool { return w.Value == uint64(vm.addr) }
	for _, f := range p.native() {
		if lang.CName(p.proc, f.Site()) == trampoline && slices.ContainsFunc(f.Words(p.proc), holdsVM) {
			runs = append(runs, f)
		}
	}
	return runs
}

// AddFrames gives each run of the trampoline the frames up to the next mark.
func (r runtime) AddFrames(report *stack.Report, o stack.Options) {
	p := r.p
	var groups lang.FiberGroups
	for _, vm := range p.vms {
		frames := vm.frames()
		for _, run := range p.runs(vm) {
			mark := slices.IndexFunc(frames, func(f frame) bool { return f.code == 0 })
			if mark < 0 {
				break
			}
			if shown := run.Splice(report, p.trace(frames[:mark], o.Values)); shown != nil {
				shown.State = cmp.Or(shown.State, "running cora")
			}
			frames = frames[mark+1:]
		}
		frames = slices.DeleteFunc(frames, func(f frame) bool { return f.code == 0 })
		if len(frames) > 0 {
			groups.Add([]byte(vm.prefix), func() stack.Fibers {
				return stack.Fibers{Addr: vm.addr, Noun: "cora VM", Trace: p.trace(frames, o.Values)}
			})
		}
		if !o.NoFibers {
			p.addContinuations(&groups, vm, o.Values)
		}
	}
	groups.AddTo(report)
}

// addContinuations adds those that have not been collected. A continuation shares
// its slots with the stack once it is resumed, so their values are in doubt.
func (p *process) addContinuations(groups *lang.FiberGroups, vm *vm, values bool) {
	for found := range vm.objects {
		if found.kind != continuationKind {
			continue
		}
		o, _ := p.object(found.addr) // a damaged one has no frames
		var key []byte
		for _, f := range o.frames() {
			key = fmt.Append(key, f.code, f.label, " ")
		}
		groups.Add(key, func() stack.Fibers {
			return stack.Fibers{Addr: found.addr, Noun: "captured continuation", Trace: p.trace(o.frames(), values)}
		})
	}
}

func (p *process) trace(frames []frame, values bool) stack.Trace {
	var b stack.Builder
	for _, f := range frames {
		site := f.code.Add(int64(f.label))
		b.Add(site, func() []stack.Frame {
			shown := stack.Frame{Lang: frameLang, Function: p.codeName(f.code), PC: site}
			if values {
				shown.Values = p.slots(f)
			}
			return []stack.Frame{shown}
		})
	}
	return stack.Trace{Frames: b.Frames()}
}

// slots returns what a frame holds. Slot 0 has its function, which says how many
// arguments follow. The rest may not have been assigned yet, so they are in doubt.
func (p *process) slots(f frame) (slots []stack.Slot) {
	words := f.slots(p.proc)
	arguments := 0
	if len(words) > 0 {
		if self, err := p.object(word(words[0]).pointer()); err == nil && self.kind == nativeKind {
			arguments = int(int32(self.words[1]))
		}
	}
	for i, w := range words {
		if i <= arguments || p.isAllocated(word(w).pointer()) {
			slots = append(slots, stack.Slot{Place: fmt.Sprintf("R[%d]", i), Word: core.Addr(w), Unsure: i > arguments, Value: p.decode(word(w))})
		}
	}
	return slots
}
