package flow

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// A node is an instruction in the control-flow graph.
type node struct {
	instruction
	callee Callee // of a call
	trap   *trap  // the innermost handler in force
	rank   int    // in reverse postorder, from 1; 0 if it is never reached

	next, previous []edge
	before, after  []cell
}

// An edge leads to another node.
type edge struct {
	*node
	// raised is the trap that an exception pops on this edge, or nil.
	raised *trap
}

// A trap is an exception handler.
type trap struct {
	push  *node
	outer *trap
}

func (f *Flow) nodeAt(pc core.Addr) *node {
	i, ok := slices.BinarySearchFunc(f.nodes, pc, func(n *node, pc core.Addr) int { return cmp.Compare(n.pc, pc) })
	if !ok {
		return nil
	}
	return f.nodes[i]
}

// afterPrologue returns the first instruction that neither checks the stack nor makes the frame.
func afterPrologue(code []instruction) core.Addr {
	i := slices.IndexFunc(code, func(i instruction) bool { return !i.prologue })
	return code[max(i, 0)].pc
}

// link finds the edges, and returns the nodes that can be reached in reverse
// postorder. It returns nil if control goes somewhere that it cannot follow.
func (a *analysis) link() []*node {
	type visit struct {
		*node
		done int // how many of its edges
	}
	var order []*node
	seen := map[*node]bool{a.nodes[0]: true}
	if !a.connect(a.nodes[0]) {
		return nil
	}
	for path := []visit{{node: a.nodes[0]}}; len(path) > 0; {
		top := &path[len(path)-1]
		if top.done == len(top.next) {
			order, path = append(order, top.node), path[:len(path)-1]
			continue
		}
		e := top.next[top.done]
		top.done++
		e.previous = append(e.previous, edge{top.node, e.raised})
		if seen[e.node] {
			continue
		}
		seen[e.node], e.trap = true, top.trapAfter(e)
		if !a.connect(e.node) {
			return nil
		}
		path = append(path, visit{node: e.node})
	}
	slices.Reverse(order)
	for i, n := range order {
		n.rank = i + 1
	}
	return order
}

func (n *node) trapAfter(e edge) *trap {
	switch {
	case e.raised != nil:
		return e.raised.outer
	case n.control == pushTrap:
		return &trap{n, n.trap}
	case n.control == popTrap && n.trap != nil:
		return n.trap.outer
	}
	return n.trap
}

// connect gives n its outgoing edges, and reports whether they all lead to instructions.
func (a *analysis) connect(n *node) bool {
	var targets []core.Addr
	mayRaise := false
	switch n.control {
	case call:
		n.callee = a.Callee(n.instruction.next, n.target)
		mayRaise = n.callee.Collects || n.callee.NoReturn
		if !n.callee.NoReturn {
			targets = append(targets, n.instruction.next)
		}
	case jump:
		if !a.isTailCall(n) {
			targets = append(targets, n.target)
		}
	case branch:
		// Failed bounds checks may share one call, whatever handlers they are in.
		to := a.nodeAt(n.target)
		mayRaise = to != nil && to.control == call && a.Callee(to.instruction.next, to.target).NoReturn
		targets = append(targets, n.target, n.instruction.next)
	case switchTo:
		targets = n.cases
		if len(targets) == 0 {
			return false
		}
	case raise:
		mayRaise = true
	case leave:
	default:
		targets = append(targets, n.instruction.next)
	}
	if mayRaise && n.trap != nil {
		handler := a.nodeAt(n.trap.push.target)
		if handler == nil {
			return false
		}
		n.next = append(n.next, edge{handler, n.trap})
	}
	for _, pc := range targets {
		to := a.nodeAt(pc)
		if to == nil && a.contains(pc) {
			return false
		}
		if to != nil && !slices.Contains(n.next, edge{node: to}) {
			n.next = append(n.next, edge{node: to})
		}
	}
	return true
}

func (fn *Function) contains(pc core.Addr) bool {
	return fn.Entry <= pc && pc < fn.Entry.Add(int64(len(fn.Code)))
}

// isTailCall reports whether a jump starts another call, of any function.
func (a *analysis) isTailCall(n *node) bool {
	if !a.contains(n.target) {
		return true
	}
	if n.target != a.Body || n.endsSlowPath() || !a.CallsItself(n.pc) {
		return false
	}
	a.Reentry = n.target
	return true
}

func (n *node) endsSlowPath() bool {
	return len(n.previous) > 0 && n.previous[0].callee.SlowPath
}
