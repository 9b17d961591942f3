package chibi

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/stack"
)

const frameLang stack.Lang = "scheme"

// An activation is one call of the interpreter from C.
type activation struct {
	frame     *lang.Frame
	context   object // whose stack it uses
	procedure word   // that it is running
}

// activations returns them innermost first. The interpreter preserves three
// variables, of which the first is the running procedure.
func (vm *vm) activations() (all []activation) {
	const variables = 3
	saves := vm.preserved()
	for i, s := range saves {
		isFirst := i >= variables-1 && saves[i-variables+1].frame.Site() == s.frame.Site() && (i+1 == len(saves) || saves[i+1].frame != s.frame)
		if isFirst && vm.functionOf(s.frame) == interpreter {
			all = append(all, activation{s.frame, vm.runningContext(s), s.value})
		}
	}
	slices.SortStableFunc(all, func(a, b activation) int {
		return cmp.Or(a.frame.Thread.ID-b.frame.Thread.ID, a.frame.Index-b.frame.Index)
	})
	return all
}

// runningContext returns the context that an activation has switched to. It began
// with the one that holds its saves, which may be a parked green thread by now.
func (vm *vm) runningContext(s save) object {
	parked := vm.parked(s.context.heap)
	if !slices.Contains(parked, word(s.context.addr)) {
		return s.context
	}
	for _, w := range s.frame.Words(vm.proc) {
		if context, ok := vm.as(contextTag, word(w.Value)); ok && !slices.Contains(parked, word(w.Value)) {
			return context
		}
	}
	return s.context
}

// parked returns the green threads that are ready to run, and those that wait.
func (vm *vm) parked(h *schemeHeap) (contexts []word) {
	for _, list := range []int{globalRunnable, globalPaused} {
		for cell := range vm.chain(word(h.globals[list]), pairCdr) {
			contexts = append(contexts, cell.field(pairCar))
		}
	}
	return contexts
}

// A call is one frame of a Scheme stack.
type call struct {
	procedure object
	offset    int    // in its bytecode, or -1 if that is not known
	arguments []word // last first
}

// A walk descends a Scheme stack. Above its arguments, each frame has their number,
// and then the caller's offset, procedure and frame.
type walk struct {
	*vm
	stack object
	top   int
}

const frameHeader = 4

func (vm *vm) newWalk(context object) *walk {
	s, _ := vm.as(stackTag, context.field(contextStack)) // a damaged one has no frames
	// The top is stored before a call has pushed its header.
	return &walk{vm, s, min(int(s.field(stackTop)%(1<<40))+frameHeader-1, len(s.words)-stackData)}
}

func (w *walk) at(i int) word { return w.stack.field(stackData + i) }

// header returns the caller of the frame at fp, if a frame can lie there.
func (w *walk) header(fp int) (caller object, ok bool) {
	count, offset, previous := w.at(fp), w.at(fp+1), w.at(fp+3)
	if fp < 0 || !count.isFixnum() || !offset.isFixnum() || !previous.isFixnum() || uint(count.fixnum()) > uint(fp) || previous.fixnum() >= fp {
		return caller, false
	}
	caller, ok = w.as(procedureTag, w.at(fp+2))
	bytecode, _ := w.as(bytecodeTag, caller.field(procedureCode))
	return caller, ok && uint(offset.fixnum()) <= uint(bytecode.field(bytecodeLength))
}

// next returns the calls of the next activation, given the procedure that it is
// running and a pointer into that. The frame pointer is in a register, so the
// innermost frame is the first that has a sound header.
func (w *walk) next(running word, pointers []lang.CWord) (calls []call) {
	fp := w.top - frameHeader
	for ; fp >= 0; fp-- {
		if _, ok := w.header(fp); ok {
			break
		}
	}
	procedure, _ := w.as(procedureTag, running)
	c := call{procedure: procedure, offset: w.offsetIn(procedure, pointers)}
	for {
		caller, ok := w.header(fp)
		if !ok {
			w.top = 0
			return calls
		}
		w.top = fp - w.at(fp).fixnum()
		for i := fp - 1; i >= w.top; i-- {
			c.arguments = append(c.arguments, w.at(i))
		}
		calls = append(calls, c)
		if uint64(caller.addr) == w.stack.heap.globals[globalResumer] {
			return calls
		}
		c, fp = call{procedure: caller, offset: w.at(fp + 1).fixnum()}, w.at(fp+3).fixnum()
	}
}

// offsetIn returns the offset of the first pointer that lies within a procedure's bytecode, or -1.
func (vm *vm) offsetIn(procedure object, pointers []lang.CWord) int {
	bytecode, _ := vm.as(bytecodeTag, procedure.field(procedureCode)) // a damaged one has no length
	for _, p := range pointers {
		if offset := p.Value - uint64(bytecode.addr) - 8*bytecodeData; 0 < offset && offset <= uint64(bytecode.field(bytecodeLength)) {
			return int(offset)
		}
	}
	return -1
}

// position returns the source of the instruction before an offset. The compiler
// leaves a vector of (offset file . line), or one (file . line) for the whole procedure.
func (vm *vm) position(procedure object, offset int) (file string, line int) {
	bytecode, _ := vm.as(bytecodeTag, procedure.field(procedureCode)) // a damaged one has no source
	source := bytecode.field(bytecodeSource)
	if rows, ok := vm.as(vectorTag, source); ok {
		for i := range rows.fields {
			if row, ok := vm.as(pairTag, rows.field(rows.first+i)); ok && (i == 0 || row.field(pairCar).fixnum() < offset) {
				source = row.field(pairCdr)
			}
		}
	}
	pair, ok := vm.as(pairTag, source)
	if !ok || offset < 0 || !pair.field(pairCdr).isFixnum() {
		return "", 0
	}
	return vm.nameOf(pair.field(pairCar)), pair.field(pairCdr).fixnum()
}

func (c call) site() core.Addr {
	return core.Addr(c.procedure.field(procedureCode)).Add(int64(8*bytecodeData + c.offset))
}

func (vm *vm) trace(calls []call, values bool) stack.Trace {
	var b stack.Builder
	for _, c := range calls {
		b.Add(c.site(), func() []stack.Frame {
			f := stack.Frame{Lang: frameLang, Function: vm.procedureName(c.procedure), PC: c.site()}
			if f.Function == "#f" {
				f.Function = "(lambda)"
			}
			f.File, f.Line = vm.position(c.procedure, c.offset)
			for i := 0; values && i < len(c.arguments); i++ {
				f.Values = append(f.Values, vm.slot(fmt.Sprint("arg ", i+1), c.arguments[i]))
			}
			return []stack.Frame{f}
		})
	}
	return stack.Trace{Frames: b.Frames()}
}

func (vm *vm) slot(place string, w word) stack.Slot {
	return stack.Slot{Place: place, Word: core.Addr(w), Value: vm.decode(w)}
}

func (r runtime) AddFrames(report *stack.Report, o stack.Options) {
	vm := r.vm
	for _, s := range slices.Backward(vm.preserved()) {
		if shown, at := s.frame.In(report); shown != nil && o.Values {
			place := fmt.Sprintf("preserved sp+%d", s.variable-s.frame.SP)
			shown.Frames[at].Values = append(shown.Frames[at].Values, vm.slot(place, s.value))
		}
	}
	for _, context := range vm.census().contexts {
		if _, broken, _ := vm.chainOf(context); broken != 0 && vm.isCurrent(context) {
			report.Missing = append(report.Missing, "some Scheme frames: a chain of preserved variables is broken; run verify")
		}
	}
	walks := map[word]*walk{} // by stack, which contexts may share
	for _, a := range vm.activations() {
		s := a.context.field(contextStack)
		if walks[s] == nil {
			walks[s] = vm.newWalk(a.context)
		}
		trace := vm.trace(walks[s].next(a.procedure, a.frame.Words(vm.proc)), o.Values)
		if a.frame.Index == 0 {
			trace.Incomplete = "the interpreter was running, so its innermost calls may have returned already"
		}
		if shown := a.frame.Splice(report, trace); shown != nil {
			shown.State = cmp.Or(shown.State, "running Scheme")
		}
	}
	if !o.NoFibers {
		vm.addGreenThreads(report, walks, o.Values)
	}
}

// isCurrent reports whether a context is a root, or one that a root is evaluating
// in. Any other may be garbage, whose chain means nothing.
func (vm *vm) isCurrent(context object) bool {
	const deepest = 1000
	at, ok := vm.as(contextTag, word(context.heap.root))
	for n := 0; ok && n < deepest && at.addr != context.addr; n++ {
		at, ok = vm.as(contextTag, at.field(contextChild))
	}
	return at.addr == context.addr
}

func (vm *vm) addGreenThreads(report *stack.Report, shown map[word]*walk, values bool) {
	var groups lang.FiberGroups
	for _, h := range vm.heaps {
		for _, w := range vm.parked(h) {
			context, ok := vm.as(contextTag, w)
			if !ok || shown[context.field(contextStack)] != nil {
				continue
			}
			walk := vm.newWalk(context)
			walk.top -= frameHeader - 1 // the top of a parked thread is exact
			calls := walk.next(context.field(contextProcedure), []lang.CWord{{Value: uint64(context.field(contextIP))}})
			var key []byte
			for _, c := range calls {
				key = binary.LittleEndian.AppendUint64(key, uint64(c.site()))
			}
			groups.Add(key, func() stack.Fibers {
				return stack.Fibers{Addr: context.addr, Noun: "green thread", Trace: vm.trace(calls, values)}
			})
		}
	}
	groups.AddTo(report)
}
