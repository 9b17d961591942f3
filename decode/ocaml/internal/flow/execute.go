package flow

import (
	"slices"

	"github.com/camlscope/camlscope/core"
)

// execute returns the state after n.
func (a *analysis) execute(n *node) []cell {
	switch {
	case n.control == call:
		return a.call(n)
	case n.control == jump && len(n.next) == 0:
		a.Calls = append(a.Calls, &Call{PC: n.pc, Target: n.target})
	}
	if len(n.assignments) == 0 {
		return n.before
	}
	s := slices.Clone(n.before)
	for _, as := range n.assignments {
		s = a.assign(n, s, as)
	}
	return s
}

// assign stores into s. Its operands are read from the state before n.
func (a *analysis) assign(n *node, s []cell, as assignment) []cell {
	dst := as.dst
	if dst.op == register && dst.place == a.heap {
		return a.set(s, dst.place, a.define(Value{Op: Heap, PC: n.pc}).id)
	}
	c := a.evaluate(n, as.src)
	if dst.op == register {
		if v := a.value(c); v.Op == Opaque && v.PC == n.pc && dst.place.Kind == FloatRegister {
			v.N = floating
		}
		return a.set(s, dst.place, c)
	}
	if dst.op == Const {
		return s
	}
	address := a.value(a.evaluate(n, dst.a))
	p, isPlace := placeAt(address)
	switch _, isTracked := a.index[p]; {
	case !isPlace:
		a.Stores = append(a.Stores, Store{n.pc, address, a.value(c), dst.n, dst.op == LoadFloat})
	case p.Kind == Stack && dst.n == wordSize:
		return a.set(s, p, c)
	case isTracked:
		return a.set(s, p, 0)
	}
	return s
}

func placeAt(address *Value) (Place, bool) {
	base, offset := address.Offset()
	if base.Op == frame {
		return Place{Stack, offset}, true
	}
	return Place{Domain, offset}, base.Op == domain
}

// evaluate never returns an empty cell: what is unknown is a new value.
func (a *analysis) evaluate(n *node, o *operand) cell {
	var c cell
	switch {
	case o == nil:
	case o.op == Const:
		c = a.define(Value{Op: Const, PC: n.pc, N: o.n}).id
	case o.op == register:
		c = a.get(n.before, o.place)
	case o.op == Load || o.op == LoadFloat:
		c = a.load(n, o)
	case o.op.IsArithmetic():
		x, y := a.evaluate(n, o.a), a.evaluate(n, o.b)
		c = a.arithmetic(o.op, n.pc, a.value(x), a.value(y)).id
		if c == x&^stale {
			c = x
		}
	}
	if c == 0 {
		return a.define(Value{Op: Opaque, PC: n.pc}).id
	}
	if v := a.value(c); v.Op == Argument {
		a.Used = max(a.Used, int(v.N)+1)
	}
	return c
}

func (a *analysis) load(n *node, o *operand) cell {
	address := a.value(a.evaluate(n, o.a))
	if p, ok := placeAt(address); ok {
		if o.n != wordSize {
			return 0
		}
		return a.get(n.before, p)
	}
	if address.Op == Const {
		if word, ok := a.Constant(core.Addr(address.N), o.n); ok {
			return a.define(Value{Op: Const, PC: n.pc, N: int64(word)}).id
		}
	}
	return a.define(Value{Op: o.op, PC: n.pc, N: o.n, Args: []*Value{address}}).id
}

// arithmetic folds constants, so that an address is a base and one offset.
func (a *analysis) arithmetic(op Op, pc core.Addr, x, y *Value) *Value {
	switch {
	case x.Op == Const && y.Op == Const && op.IsExact():
		return a.define(Value{Op: Const, PC: pc, N: int64(Compute(op, uint64(x.N), uint64(y.N)))})
	case op == Sub && y.Op == Const:
		return a.arithmetic(Add, pc, x, a.constant(-y.N))
	case op == Add && y.Op == Const && y.N == 0:
		return x
	case op == Add && y.Op == Const:
		if base, offset := x.Offset(); base.Op == frame || base.Op == Heap {
			x, y = base, a.constant(offset+y.N)
		}
	}
	return a.define(Value{Op: op, PC: pc, Args: []*Value{x, y}})
}

// call returns the state once the call at n has returned.
func (a *analysis) call(n *node) []cell {
	c := &Call{Callee: n.callee, PC: n.pc, Return: n.instruction.next, Target: n.target}
	a.Calls = append(a.Calls, c)
	s := slices.Clone(n.before)
	sp, onStack := State{a.Flow, s}.SP()
	for i, p := range a.places[:len(s)] {
		switch {
		case s[i] == 0 || p == a.machine.sp || p == a.domain || p == a.heap:
		case !c.preserves(p) || p.Kind == Stack && onStack && p.N < sp:
			s[i] = 0
		case c.Collects && !c.isLive(p, sp, onStack):
			s[i] |= stale
		}
	}
	if c.Allocates {
		s = a.set(s, a.heap, a.define(Value{Op: Heap, PC: n.pc}).id)
	}
	if c.SlowPath {
		c.Heap = a.value(a.get(s, a.heap))
		return s
	}
	c.Result, c.FloatResult = a.define(Value{Op: Result, PC: n.pc}), a.define(Value{Op: Result, PC: n.pc, N: floating})
	s = a.set(s, Place{Register, 0}, c.Result.id)
	return a.set(s, Place{FloatRegister, 0}, c.FloatResult.id)
}

func (c *Callee) preserves(p Place) bool {
	switch p.Kind {
	case Stack:
		return true
	case Domain: // a collection may run finalisers, which pass their own arguments there
		return c.SlowPath && !c.Collects
	default:
		return slices.Contains(c.Keeps, p)
	}
}

func (c *Callee) isLive(p Place, sp int64, onStack bool) bool {
	if p.Kind == Register {
		return slices.Contains(c.LiveRegisters, int(p.N))
	}
	return p.Kind == Stack && onStack && slices.Contains(c.LiveOffsets, p.N-sp)
}
