// Package flow follows every word through the machine code that ocamlopt wrote for
// one function, on amd64 and arm64. OCaml's debug information has no variables, but
// the code shows how each word is computed and where it is copied, and the frame
// tables show which copies a collection keeps right.
//
// The result is the function in static single assignment form. A place holds a
// value at some instruction only if it does on every path there.
package flow

import (
	"cmp"
	"iter"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// A Function is the code to analyse.
type Function struct {
	Arch  core.Arch
	Entry core.Addr
	Code  []byte
	// Args holds where each argument arrives. It may list more than there are.
	Args []Place
	// Callee describes the call that returns to ret. The target is 0 if it is indirect.
	Callee func(ret, target core.Addr) Callee
	// CallsItself reports whether the jump at pc, which goes to the start of the
	// function's body, is a tail call and not the end of a loop.
	CallsItself func(pc core.Addr) bool
	// Constant reads size bytes of memory that never changes: a jump table, a float
	// literal or the global offset table.
	Constant func(a core.Addr, size int64) (uint64, bool)
}

// A Callee is what one call does to its caller.
type Callee struct {
	NoReturn bool
	// SlowPath marks a routine of the runtime that allocates, collects, grows the
	// stack or fails a bounds check. It gives no result.
	SlowPath bool
	// Allocates says that it moves the allocation pointer on its caller's behalf.
	Allocates bool
	// Keeps lists the registers that it leaves alone.
	Keeps []Place
	// Collects says that it may run the collector, which updates only the live
	// registers, and the slots at the live offsets from the stack pointer.
	Collects      bool
	LiveRegisters []int
	LiveOffsets   []int64
}

// A Flow is the result of the analysis. It no longer needs the process.
type Flow struct {
	Entry core.Addr
	// Body is the first instruction past the prologue.
	Body core.Addr
	// Reentry is where a tail call of the function itself goes, past the prologue. It is 0 if there is none.
	Reentry core.Addr
	// Args holds a value for each of the function's Args.
	Args []*Value
	// Used is a lower bound on the number of arguments: the code reads the last of them.
	Used int
	// Values holds every value, operands first except for those of a Phi.
	Values []*Value
	Calls  []*Call // in address order, as are the next two
	Stores []Store
	Loops  []Loop

	nodes   []*node
	places  []Place // by their index in a state
	index   map[Place]int
	sp      Place
	blocks  map[blockKey]*Block
	filling []*Block // in the order of the code
}

// A Call is a call or a tail call.
type Call struct {
	Callee
	PC     core.Addr
	Return core.Addr // 0 for a tail call
	Target core.Addr // 0 if it is indirect
	// Result and FloatResult are what it leaves in the registers for those. Both are nil for a tail call.
	Result, FloatResult *Value
	// Heap is the lowest address allocated, for a slow path.
	Heap *Value
	// Exception is what the innermost handler of this function receives. It is nil if there is none.
	Exception *Value
}

// A Store writes to memory outside the frame.
type Store struct {
	PC             core.Addr
	Address, Value *Value
	Size           int64
	IsFloat        bool
}

// A Loop is the code from the head of a loop to the last jump back there.
type Loop struct{ Head, End core.Addr }

// maxCode bounds the bytes of a function that are analysed.
const maxCode = 1 << 20

// Analyse follows the values of fn. If its code is beyond the analysis, the result
// knows only that the arguments are in their places at its entry.
func Analyse(fn Function) *Flow {
	a := &analysis{Function: fn, machine: amd64, Flow: &Flow{Entry: fn.Entry, index: map[Place]int{}}}
	if fn.Arch == core.ARM64 {
		a.machine = arm64
	}
	a.Flow.sp = a.machine.sp
	var code []instruction
	if len(fn.Code) <= maxCode {
		code = a.decode(&fn)
	}
	for _, inst := range code {
		a.nodes = append(a.nodes, &node{instruction: inst})
	}
	var order []*node
	if len(code) > 0 {
		a.Body = afterPrologue(code)
		order = a.link()
	}
	if order == nil || !a.solve(order) {
		entry := &node{instruction: instruction{pc: fn.Entry}, rank: 1}
		a.nodes, a.Reentry = []*node{entry}, 0
		a.solve(a.nodes)
	}
	a.summarise()
	return a.Flow
}

// A State is what the places of a frame hold at one moment. The zero State holds nothing.
type State struct {
	flow  *Flow
	cells []cell
}

// Before returns the state before the instruction at pc runs.
func (f *Flow) Before(pc core.Addr) State {
	if n := f.nodeAt(pc); n != nil {
		return State{f, n.before}
	}
	return State{}
}

// During returns the state while the call that returns to ret is in progress.
func (f *Flow) During(ret core.Addr) State {
	c := f.CallAt(ret)
	if c == nil {
		return State{}
	}
	cells := slices.Clone(f.nodeAt(c.PC).after)
	for i := range cells {
		if v := f.value(cells[i]); v != nil && v.PC == c.PC && v.Op == Result {
			cells[i] = 0
		}
	}
	return State{f, cells}
}

// CallAt returns the call that returns to ret, or nil.
func (f *Flow) CallAt(ret core.Addr) *Call {
	i, _ := slices.BinarySearchFunc(f.Calls, ret, func(c *Call, pc core.Addr) int { return cmp.Compare(c.PC, pc) })
	if i > 0 && f.Calls[i-1].Return == ret {
		return f.Calls[i-1]
	}
	return nil
}

// At returns the value in a place, or nil.
func (s State) At(p Place) *Value {
	if s.flow == nil {
		return nil
	}
	return s.flow.value(s.flow.get(s.cells, p))
}

// SP returns the stack pointer less the CFA, unless it is on another stack.
func (s State) SP() (int64, bool) {
	if s.flow == nil || s.At(s.flow.sp) == nil {
		return 0, false
	}
	base, offset := s.At(s.flow.sp).Offset()
	return offset, base.Op == frame
}

// Copies yields what each place holds.
func (s State) Copies() iter.Seq[Copy] {
	return func(yield func(Copy) bool) {
		sp, onStack := s.SP()
		for i, c := range s.cells {
			p := s.flow.places[i]
			if c == 0 || p.Kind == compared || p.Kind == Stack && onStack && p.N < sp {
				continue
			}
			if !yield(Copy{p, s.flow.value(c), c&stale != 0}) {
				return
			}
		}
	}
}

// A cell is the content of a place: twice the number of a value, from 1, plus the stale bit. 0 is nothing.
type cell int32

const stale cell = 1

func (f *Flow) value(c cell) *Value {
	if c == 0 {
		return nil
	}
	return f.Values[c>>1-1]
}
