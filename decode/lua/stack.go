package lua

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/value"
)

const frameLang stack.Lang = "lua"

// A run is calls that one native frame carries out: a call of a C function, or
// Lua functions that called each other within one call of the interpreter.
type run struct {
	from, to int // among its thread's calls
	native   *lang.Frame
}

// runs divides a thread's calls, and finds the native frame of each run. Lua's
// own functions have no symbols, but that frame holds the run's innermost CallInfo.
// Calls that were made before a yield have no frame, and join the run above them.
func (t thread) runs(calls []call, holders map[core.Addr]*lang.Frame) (runs []run) {
	for i := 0; i < len(calls) && t.status() == 0; i++ {
		r := run{from: i}
		for !calls[i].isC() && calls[i].status&t.callIsFresh != t.callIsFresh && i+1 < len(calls) && !calls[i+1].isC() {
			i++
		}
		r.to = i + 1
		r.native = holders[calls[r.from].addr]
		last := len(runs) - 1
		switch {
		case last >= 0 && (r.native == nil || !r.native.Encloses(runs[last].native) || calls[r.from].callee.isNil()):
			runs[last].to = r.to
		case r.native != nil:
			if last < 0 {
				r.from = 0
				calls[0].updatePC(r.native)
			}
			runs = append(runs, r)
		}
	}
	return runs
}

// findHolders returns, for each word that Lua's own code holds, the outermost
// frame that holds it. Inner frames may merely inherit its register. Slots may be
// left over from earlier calls, so they count only for words that no register has.
func (vm *vm) findHolders(frames []*lang.Frame) map[core.Addr]*lang.Frame {
	inSlots, inRegisters := map[core.Addr]*lang.Frame{}, map[core.Addr]*lang.Frame{}
	for _, f := range frames {
		if vm.proc.ModuleAt(f.Site()) != vm.library {
			continue
		}
		for _, w := range f.Words(vm.proc) {
			if w.Slot == 0 {
				inRegisters[core.Addr(w.Value)] = f
			} else {
				inSlots[core.Addr(w.Value)] = f
			}
		}
	}
	maps.Copy(inSlots, inRegisters)
	return inSlots
}

func (r runtime) AddFrames(report *stack.Report, o stack.Options) {
	vm := r.vm
	var groups lang.FiberGroups
	var key []byte
	for _, t := range vm.allThreads(!o.NoFibers) {
		calls, err := t.calls()
		if t.splice(report, calls, err, o.Values) || o.NoFibers {
			continue
		}
		noun := t.noun(calls)
		if noun == "" {
			continue
		}
		key = append(key[:0], noun...)
		for _, c := range calls {
			key = binary.LittleEndian.AppendUint64(key, uint64(t.site(c)))
		}
		groups.Add(key, func() stack.Fibers {
			return stack.Fibers{Addr: t.addr, Noun: noun, Trace: t.trace(calls, run{to: len(calls)}, err, o.Values)}
		})
	}
	for i, t := range report.Threads {
		report.Threads[i].State = cmp.Or(t.State, stateOf(t.Frames))
	}
	groups.AddTo(report)
	if !o.NoFibers {
		_, missing := vm.coroutines()
		report.Missing = append(report.Missing, missing...)
	}
}

// thread returns the thread at addr. Its global state must lie just after the main thread that it names.
func (vm *vm) thread(addr core.Addr) (thread, bool) {
	const lowest = 1 << 16
	if addr%8 != 0 || addr < lowest {
		return thread{}, false
	}
	o, ok := vm.as(threadTag, uint64(addr))
	if !ok {
		return thread{}, false
	}
	main, err := vm.proc.Word(core.Addr(o.words[threadGlobal]) + core.Addr(8*vm.globalMainThread))
	return thread{vm, o}, err == nil && main+vm.threadSize == o.words[threadGlobal]
}

// allThreads returns the main threads and the coroutines. Unless parked ones are
// wanted, it takes only those that native frames hold, which needs no walk of the heap.
func (vm *vm) allThreads(parked bool) []thread {
	addrs := slices.Collect(maps.Keys(vm.holders()))
	if parked {
		coroutines, _ := vm.coroutines()
		addrs = slices.Clone(coroutines)
	}
	for _, s := range vm.states {
		addrs = append(addrs, s.main)
	}
	return vm.threadsAmong(addrs)
}

func (vm *vm) threadsAmong(addrs []core.Addr) (threads []thread) {
	slices.Sort(addrs)
	for _, addr := range slices.Compact(addrs) {
		if t, ok := vm.thread(addr); ok {
			threads = append(threads, t)
		}
	}
	return threads
}

// splice puts a running thread's calls among the native frames, and reports whether it could.
func (t thread) splice(report *stack.Report, calls []call, damage error, values bool) (shown bool) {
	for _, r := range t.runs(calls, t.holders()) {
		shown = r.native.Splice(report, t.trace(calls, r, damage, values)) != nil || shown
	}
	return shown
}

// stateOf says what a native thread is doing, or "" if it has no frame of Lua's.
func stateOf(frames []stack.Frame) string {
	switch i := slices.IndexFunc(frames, func(f stack.Frame) bool { return f.Lang == frameLang }); {
	case i < 0:
		return ""
	case frames[i].File == "":
		return "in C, called from Lua"
	}
	return "running Lua"
}

// updatePC takes a running function's position from a register of the interpreter,
// which stores it only before it calls or may fail.
func (c *call) updatePC(frame *lang.Frame) {
	if c.isC() {
		return
	}
	start, length := c.prototype.words[code.address], uint64(c.prototype.int32At(code.length))
	var inCode []uint64
	for _, w := range frame.Regs.All() {
		if w > start && w-start <= 4*length {
			inCode = append(inCode, w)
		}
	}
	if len(inCode) > 0 {
		c.pc = int(slices.Max(inCode)-start)/4 - 1
	}
}

// noun says what a thread that is not running is, or "" if it is of no interest.
func (t thread) noun(calls []call) string {
	switch {
	case t.status() == yielded:
		return "suspended coroutine"
	case t.status() > yielded:
		return "failed coroutine"
	case len(calls) > 1:
		return "Lua thread"
	case t.isUnstarted(calls):
		return "unstarted coroutine"
	case len(calls) == 1 && calls[0].end > 1:
		return "idle Lua thread"
	}
	return ""
}

// isUnstarted reports whether the thread has only the function that it was created with.
func (t thread) isUnstarted(calls []call) bool {
	slots := t.slots()
	return len(calls) == 1 && len(slots) == 4 && slotAt(slots, 2).tag&0x0f == luaClosureTag && !t.isMain(t.addr)
}

// whereStopped completes the text of a coroutine that has yielded or failed.
func (t thread) whereStopped() string {
	if t.status() == 0 {
		return ""
	}
	text := " suspended"
	if t.status() != yielded {
		text = " failed"
	}
	calls, _ := t.calls() // stack says what is missing
	if i := slices.IndexFunc(calls, func(c call) bool { return !c.isC() }); i >= 0 {
		text += " at " + calls[i].prototype.atLine(calls[i].prototype.line(calls[i].pc))
	}
	return text
}

// site identifies where a call stands.
func (t thread) site(c call) core.Addr {
	if c.callee.isNil() {
		return 0 // the host, whose slot has any bits
	}
	if c.isC() {
		return core.Addr(t.cCode(c.callee))
	}
	return core.Addr(c.prototype.words[code.address]).Add(4 * int64(c.pc+1))
}

func (t thread) trace(calls []call, r run, damage error, values bool) (trace stack.Trace) {
	var b stack.Builder
	for i := r.from; i < r.to; i++ {
		c := calls[i]
		if c.callee.isNil() && (c.end <= 1 || !values && len(calls) > 1) {
			continue // the host holds nothing to show
		}
		b.Add(t.site(c), func() []stack.Frame {
			f := t.frame(calls, i)
			if values {
				f.Values = t.values(c)
				f.Variables = variables(f.Values)
			}
			return []stack.Frame{f}
		})
	}
	trace.Frames = b.Frames()
	if damage != nil {
		trace.Incomplete = damage.Error()
	}
	return trace
}

func (t thread) frame(calls []call, i int) stack.Frame {
	c := calls[i]
	f := stack.Frame{Lang: frameLang, Function: t.callName(calls, i), PC: t.site(c)}
	if c.isC() {
		f.Function += " [C]"
	} else {
		f.File, f.Line = c.prototype.file(), c.prototype.line(c.pc)
	}
	return f
}

// variables returns the slots that have names.
func variables(slots []stack.Slot) (named []stack.Variable) {
	const room = 200
	for i, s := range slots {
		if s.Name == "" {
			continue
		}
		shadowed := slices.ContainsFunc(slots[i+1:], func(later stack.Slot) bool { return later.Name == s.Name })
		named = append(named, stack.Variable{Name: s.Name, Text: value.Summary(s.Value, room), Shadowed: shadowed, Value: s.Value})
	}
	return named
}

// values returns a Lua function's variables, or all that a C function has on its stack.
func (t thread) values(c call) (values []stack.Slot) {
	slots := t.slots()
	add := func(i int, place, name string) {
		if 2*i < len(slots) {
			s := slotAt(slots, 2*i)
			if s.isNil() || s.tag == falseTag || s.tag == trueTag {
				s.bits = 0 // they are left over from an earlier value
			}
			values = append(values, stack.Slot{Place: place, Name: name, Word: core.Addr(s.bits), Value: t.decode(s)})
		}
	}
	if c.isC() {
		for i := c.function + 1; i < min(c.end, len(slots)/2); i++ {
			add(i, fmt.Sprint("index ", i-c.function), "")
		}
		return values
	}
	for register, name := range c.prototype.locals(c.pc) {
		if identifier().MatchString(name) {
			add(c.function+1+register, fmt.Sprint("R", register), name)
		}
	}
	for i := range c.varargs {
		add(c.function-c.varargs+i, fmt.Sprint("...", i+1), "")
	}
	return values
}
