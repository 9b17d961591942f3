package flow

import (
	"encoding/binary"
	"slices"
)

// An analysis is a Flow in the making. It runs through the code in reverse
// postorder, supposing at first that no loop changes anything. Each pass that
// finds a supposition wrong drops it for good, so the passes end.
type analysis struct {
	*Flow
	Function
	machine
	loops map[*node]*loop
}

// A loop is what is supposed of each place at the head of one loop, by its index in a state.
type loop struct {
	// class is 0 for a place that the loop leaves alone. Places of one class hold the same value.
	class   map[int]int
	classes int
	lost    map[int]bool // it holds nothing on some way round
	stale   map[int]bool
}

// Bounds on the work for one function.
const (
	maxPasses = 64
	maxCells  = 1 << 25
)

// solve finds the state at each node, and reports whether it did so within its bounds.
func (a *analysis) solve(order []*node) bool {
	a.loops = map[*node]*loop{}
	for range maxPasses {
		a.Values, a.Calls, a.Stores, a.Used = nil, nil, nil, 0
		entry := a.entryState()
		for _, n := range order {
			if len(order)*len(a.places) > maxCells {
				return false
			}
			n.before = a.join(n, entry)
			n.after = a.execute(n)
		}
		settled := true
		for head, l := range a.loops {
			settled = a.check(head, l) && settled
		}
		if settled {
			a.closeLoops()
			return true
		}
	}
	return false
}

func (a *analysis) entryState() []cell {
	var s []cell
	a.Flow.Args = nil
	for i, p := range a.Function.Args {
		arg := a.define(Value{Op: Argument, PC: a.Flow.Entry, N: int64(i)})
		a.Flow.Args = append(a.Flow.Args, arg)
		s = a.set(s, p, arg.id)
	}
	cfa := a.define(Value{Op: frame})
	s = a.set(s, a.machine.sp, a.arithmetic(Add, a.Flow.Entry, cfa, a.constant(a.entrySP)).id)
	s = a.set(s, a.heap, a.define(Value{Op: Heap}).id)
	return a.set(s, a.domain, a.define(Value{Op: domain}).id)
}

func (a *analysis) define(v Value) *Value {
	v.id = cell(len(a.Values)+1) << 1
	a.Values = append(a.Values, &v)
	return &v
}

func (a *analysis) constant(n int64) *Value { return a.define(Value{Op: Const, N: n}) }

func (a *analysis) set(s []cell, p Place, c cell) []cell {
	i, ok := a.index[p]
	if !ok {
		i = len(a.places)
		a.index[p], a.places = i, append(a.places, p)
	}
	for len(s) <= i {
		s = append(s, 0)
	}
	s[i] = c
	return s
}

func (f *Flow) get(s []cell, p Place) cell {
	if i, ok := f.index[p]; ok {
		return at(s, i)
	}
	return 0
}

func at(s []cell, i int) cell {
	if i < len(s) {
		return s[i]
	}
	return 0
}

// incoming returns the states that reach n from before it, or else from round a loop.
func (a *analysis) incoming(n *node, backwards bool) (states [][]cell) {
	for _, e := range n.previous {
		if e.rank >= n.rank != backwards {
			continue
		}
		if e.raised == nil {
			states = append(states, e.after)
			continue
		}
		// A handler finds the stack, but no register.
		s := slices.Clone(e.after)
		for i := range s {
			if a.places[i].Kind != Stack {
				s[i] = 0
			}
		}
		for _, p := range []Place{a.machine.sp, a.domain} {
			s = a.set(s, p, a.get(e.raised.push.before, p))
		}
		states = append(states, s)
	}
	return states
}

// column returns what one place holds in each state, as a key. It is "" if any has nothing there.
func (a *analysis) column(states [][]cell, i int) (key string, cells []cell, staleness cell) {
	var packed []byte
	for _, s := range states {
		c := at(s, i)
		if c == 0 {
			return "", nil, 0
		}
		cells, staleness = append(cells, c&^stale), staleness|c&stale
		packed = binary.LittleEndian.AppendUint32(packed, uint32(c&^stale))
	}
	return string(packed), cells, staleness
}

// same reports whether the cells all hold one word. A stack pointer may be computed twice over.
func (a *analysis) same(first cell, cells []cell) bool {
	base, offset := a.value(first).Offset()
	return !slices.ContainsFunc(cells, func(c cell) bool {
		otherBase, otherOffset := a.value(c).Offset()
		return c != first && (base.Op != frame || otherBase != base || otherOffset != offset)
	})
}

// A classKey tells apart the places that need different Phi values.
type classKey struct {
	class  int
	inputs string
}

// join returns the state before n.
func (a *analysis) join(n *node, entry []cell) []cell {
	states := a.incoming(n, false)
	if n.rank == 1 {
		states = append(states, entry)
	}
	isHead := slices.ContainsFunc(n.previous, func(e edge) bool { return e.rank >= n.rank })
	isHandler := slices.ContainsFunc(n.previous, func(e edge) bool { return e.raised != nil })
	if len(states) == 1 && !isHead && !isHandler {
		return states[0]
	}
	l := a.loops[n]
	if l == nil {
		l = &loop{class: map[int]int{}, lost: map[int]bool{}, stale: map[int]bool{}}
	}
	if isHead {
		a.loops[n] = l
	}
	joined := make([]cell, len(states[0]))
	phis := map[classKey]*Value{}
	for i := range joined {
		inputs, cells, staleness := a.column(states, i)
		if inputs == "" || l.lost[i] {
			continue
		}
		if l.stale[i] {
			staleness = stale
		}
		key := classKey{l.class[i], inputs}
		if key.class == 0 && a.same(cells[0], cells) {
			joined[i] = cells[0] | staleness
			continue
		}
		if phis[key] == nil {
			phis[key] = a.define(Value{Op: Phi, PC: n.pc})
			for _, c := range cells {
				phis[key].Args = append(phis[key].Args, a.value(c))
			}
		}
		if a.places[i].Kind == FloatRegister {
			phis[key].N = floating
		}
		joined[i] = phis[key].id | staleness
	}
	if isHandler {
		joined = a.set(joined, Place{Register, 0}, a.define(Value{Op: Exception, PC: n.pc}).id)
		joined = a.set(joined, a.heap, a.define(Value{Op: Heap}).id)
	}
	return joined
}

// check drops what the last pass has shown to be wrong of a loop, and reports whether there was nothing.
func (a *analysis) check(head *node, l *loop) (settled bool) {
	settled = true
	states := a.incoming(head, true)
	first := map[cell]string{} // the inputs of each Phi
	fresh := map[classKey]int{}
	for i, c := range head.before {
		if c == 0 {
			continue
		}
		inputs, cells, staleness := a.column(states, i)
		if staleness > c&stale {
			l.stale[i], settled = true, false
		}
		c &^= stale
		if l.class[i] != 0 && first[c] == "" {
			first[c] = inputs
		}
		switch key := (classKey{int(c), inputs}); {
		case inputs == "":
			l.lost[i], settled = true, false
		case l.class[i] == 0 && !a.same(c, cells), l.class[i] != 0 && first[c] != inputs:
			if fresh[key] == 0 {
				l.classes++
				fresh[key] = l.classes
			}
			l.class[i], settled = fresh[key], false
		}
	}
	return settled
}

// closeLoops gives each Phi at the head of a loop the inputs that come round it.
func (a *analysis) closeLoops() {
	for head, l := range a.loops {
		states := a.incoming(head, true)
		closed := map[*Value]bool{}
		for i, c := range head.before {
			phi := a.value(c)
			if phi == nil || phi.Op != Phi || phi.PC != head.pc || closed[phi] || l.class[i] == 0 {
				continue
			}
			closed[phi] = true
			for _, s := range states {
				phi.Args = append(phi.Args, a.value(s[i]))
			}
		}
	}
}
