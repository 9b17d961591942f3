package lua

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/core"
)

// callIsC is the bit of a call's status that says that the function is written in C.
const callIsC = 1 << 1

// yielded is the status of a suspended coroutine. Larger ones are errors.
const yielded = 1

// A thread is a coroutine: a stack of slots, and a chain of calls that divide it.
type thread struct {
	*vm
	object
}

// A call is a CallInfo. Its slots are counted from the bottom of the stack.
type call struct {
	addr     core.Addr
	status   uint16
	function int // the slot that holds what was called
	end      int // the slot after the last in use
	limit    int // the slot after the last that it has room for
	varargs  int // how many extra arguments lie below the function

	callee    slot
	prototype prototype // of a function written in Lua
	pc        int
}

func (c call) isC() bool { return c.status&callIsC != 0 }

func (t thread) status() int { return t.count() }

// callInfos counts those that the thread has allocated, in use or not.
func (t thread) callInfos() int { return int(uint16(t.words[1] >> 32)) }

func (t thread) index(addr uint64) int { return int(int64(addr-t.words[t.threadStack]) / slotSize) }

func (t thread) slotAddr(i int) core.Addr {
	return core.Addr(t.words[t.threadStack]).Add(int64(i) * slotSize)
}

func (t thread) capacity() int { return t.index(t.words[t.threadStackEnd]) + extraSlots }

// slots returns the part of the stack that the collector marks. While a Lua
// function runs, the top is not kept up, and all its registers count.
func (t thread) slots() []uint64 {
	top := t.index(t.words[threadTop])
	if info := t.read(t.words[threadCall], callInfoSize/8); info != nil && info[7]>>48&callIsC == 0 {
		top = max(top, t.index(info[1]))
	}
	return t.read(t.words[t.threadStack], min(top, t.capacity())*slotSize/8)
}

// mostCalls is Lua's own limit on the slots of a stack.
const mostCalls = 1_000_200

// calls returns the calls in progress, innermost first. The last stands for the
// C code that owns the thread, and has called nothing. An error says why the rest are missing.
func (t thread) calls() (calls []call, err error) {
	slots := t.slots()
	end := max(len(slots)/2, t.index(t.words[threadTop]))
	for addr := t.words[threadCall]; addr != 0; {
		info := t.read(addr, callInfoSize/8)
		if info == nil {
			return calls, fmt.Errorf("the call at %v cannot be read", core.Addr(addr))
		}
		c := call{addr: core.Addr(addr), status: uint16(info[7] >> 48), function: t.index(info[0]), end: end, limit: t.index(info[1])}
		if c.function < 0 || c.function >= min(end, len(slots)/2) || len(calls) == mostCalls {
			return calls, fmt.Errorf("the call at %v lies outside its stack", c.addr)
		}
		c.callee, end = slotAt(slots, 2*c.function), c.function
		if !c.isC() {
			closure, _ := t.far().load(c.callee.pointer())
			p, ok := t.prototypeOf(closure)
			if !ok {
				return calls, errors.New("a function was being replaced by its results, or is damaged")
			}
			c.prototype, c.pc = p, int(int64(info[4]-p.words[code.address])/4)-1
			// Such a function moves itself and its parameters above its extra arguments.
			if fixed, varargs := p.parameters(); varargs && c.pc >= 0 {
				c.varargs = max(min(int(int32(info[5]>>32)), end-fixed-1), 0)
				end -= c.varargs + fixed + 1
			}
		}
		calls, addr = append(calls, c), info[2]
	}
	return calls, nil
}

// callName names calls[i] as debug.traceback does.
func (t thread) callName(calls []call, i int) string {
	c := calls[i]
	name := t.loaded()[t.cCode(c.callee)]
	if i+1 < len(calls) && c.status&t.callIsTail == 0 {
		if caller := calls[i+1]; caller.status&t.callFinalizes != 0 {
			name = cmp.Or(name, "__gc")
		} else if caller.status&t.callIsHooked != 0 {
			name = cmp.Or(name, "hook")
		} else if !caller.isC() {
			name = cmp.Or(name, caller.prototype.calleeName(caller.pc))
		}
	}
	switch {
	case name != "":
		return name
	case c.callee.isNil():
		return "the host"
	case c.isC():
		return t.cFunctionName(t.cCode(c.callee))
	case c.prototype.int32At(prototypeFirstLine) == 0:
		return "main chunk"
	}
	return "function <" + c.prototype.position() + ">"
}

// cCode returns the address of the code of a function written in C, and the bits of any other value.
func (vm *vm) cCode(f slot) uint64 {
	if o, ok := vm.as(cClosureTag, f.pointer()); ok {
		return o.words[closureCode]
	}
	return f.bits
}

// localNames returns the names of the slots that hold local variables. A name
// that several have is left to the outermost.
func (t thread) localNames() map[int]string {
	calls, _ := t.calls() // what is missing goes by its number
	slots := map[string]int{}
	for _, c := range calls {
		if c.isC() {
			continue
		}
		for i, name := range c.prototype.locals(c.pc) {
			if identifier().MatchString(name) && c.function+1+i < c.end {
				slots[name] = c.function + 1 + i
			}
		}
	}
	names := map[int]string{}
	for name, i := range slots {
		names[i] = name
	}
	return names
}
