package tasks

import (
	"slices"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/task"
)

// linkTasks cuts the graph into tasks. One starts at each edge of a node that has no
// inputs. Where a promise has several callbacks, the task that computes it ends and
// one starts for each. So no path is shared but for its end, and stacks are numbered from there.
func (f *finder) linkTasks() {
	order := f.sortNodes()
	for _, n := range slices.Backward(order) {
		f.dropBookkeeping(n)
	}
	for _, n := range order {
		f.passOn(n)
	}
	stacks := map[[2]int32]int32{}
	for _, n := range slices.Backward(order) {
		for e := f.nodes[n].firstEdge; e < f.nodes[n].endEdge; e++ {
			f.numberStack(&f.edges[e], stacks)
		}
	}
}

// sortNodes returns the nodes with each after its inputs. In a cycle of promises, one node is made to start a task.
func (f *finder) sortNodes() []int32 {
	order := make([]int32, 0, len(f.nodes))
	waiting := make([]int32, len(f.nodes))
	for n, node := range f.nodes {
		waiting[n] = node.inputs
		if node.inputs == 0 {
			order = append(order, int32(n))
		}
	}
	done := 0
	drain := func() {
		for ; done < len(order); done++ {
			for _, e := range f.edgesOf(order[done]) {
				if e.to == none {
					continue
				}
				waiting[e.to]--
				if waiting[e.to] == 0 {
					order = append(order, e.to)
				}
			}
		}
	}
	drain()
	if len(order) == len(f.nodes) {
		return order
	}
	before := make([]int32, len(f.nodes)) // an input of each node that is left, which is left too
	for _, e := range f.edges {
		if e.to != none && waiting[e.from] > 0 {
			before[e.to] = e.from
		}
	}
	passed := make([]bool, len(f.nodes))
	for start := range int32(len(f.nodes)) {
		for waiting[start] > 0 {
			n := start
			for !passed[n] && waiting[before[n]] > 0 {
				passed[n], n = true, before[n]
			}
			f.nodes[n].startsTask, waiting[n] = true, 0
			order = append(order, n)
			drain()
		}
	}
	return order
}

// dropBookkeeping drops the callbacks of a promise that lead to none of the program's own code, if another does.
// Of those that libraries alone have put on a promise that is being computed, it keeps the first.
func (f *finder) dropBookkeeping(n int32) {
	edges := f.edgesOf(n)
	node := &f.nodes[n]
	for i := range edges {
		e := &edges[i]
		e.ownAfter = f.sites[e.site].own || e.to != none && f.nodes[e.to].leadsToOwn
		node.leadsToOwn = node.leadsToOwn || e.ownAfter
	}
	kept := 0
	for i := range edges {
		e := &edges[i]
		e.dropped = e.dropped || node.inputs > 0 && !e.ownAfter && (node.leadsToOwn || kept > 0)
		if !e.dropped {
			kept++
		}
	}
	node.startsTask = node.startsTask || node.inputs == 0 || kept > 1
}

// passOn says which task runs through each edge of a node, and offers those edges to the nodes that they resolve.
func (f *finder) passOn(n int32) {
	node := f.nodes[n]
	for i := node.firstEdge; i < node.endEdge; i++ {
		e := &f.edges[i]
		e.task, e.ownBefore = i, f.sites[e.site].own
		if !node.startsTask {
			input := f.edges[node.input]
			e.task, e.ownBefore = input.task, e.ownBefore || input.ownBefore
		}
		if e.to == none {
			continue
		}
		if to := &f.nodes[e.to]; to.input == none || f.weight(i) > f.weight(to.input) {
			to.input = i
		}
	}
}

// weight orders the inputs of a node by how well each explains its wait.
func (f *finder) weight(e int32) int {
	edge := f.edges[e]
	weight := 0
	if f.nodes[edge.from].canWake == f.nodes[edge.to].canWake {
		weight += 4
	}
	switch f.awaited(edge.task).kind {
	case task.Promise:
		weight++
	case task.Timer:
	default:
		weight += 2
	}
	return weight
}

// waitOf returns the wait of the task that starts at an edge. It is nil if the task waits for a promise that another computes.
func (f *finder) waitOf(e int32) *wait {
	if w := f.nodes[f.edges[e].from].wait; w != none {
		return &f.waits[w]
	}
	return nil
}

// awaited is waitOf, except that a promise which another task computes is a wait too.
func (f *finder) awaited(e int32) wait {
	if w := f.waitOf(e); w != nil {
		return *w
	}
	return wait{kind: task.Promise, object: repr.Word(f.nodes[f.edges[e].from].addr), fd: none, reach: unreached}
}

// next returns the edge that follows e in its task, or none.
func (f *finder) next(e *edge) int32 {
	if e.to == none || f.nodes[e.to].startsTask {
		return none
	}
	// What follows a pick does not wait for a branch that cannot wake.
	if !f.nodes[e.from].canWake && f.nodes[e.to].canWake {
		return none
	}
	i := slices.IndexFunc(f.edgesOf(e.to), func(e edge) bool { return !e.dropped })
	if i < 0 {
		return none
	}
	return f.nodes[e.to].firstEdge + int32(i)
}

// numberStack numbers the sites from e on. The depth of a recursion does not count.
func (f *finder) numberStack(e *edge, stacks map[[2]int32]int32) {
	e.repeats, e.after = 1, f.next(e)
	key := [2]int32{e.site, none}
	if e.after != none {
		next := f.edges[e.after]
		if next.site == e.site {
			e.stack, e.repeats, e.after = next.stack, next.repeats+1, next.after
			return
		}
		key[1] = next.stack
	}
	id, known := stacks[key]
	if !known {
		id = int32(len(stacks))
		stacks[key] = id
	}
	e.stack = id
}

// dropIdleBranches drops the tasks that are only a library's way out of a wait for something else:
// a bare promise that competes with input or output, as in every read of an Lwt_io channel.
func (f *finder) dropIdleBranches() {
	for _, e := range f.edges {
		if !e.competes || e.to == none || e.ownBefore || f.awaited(e.task).kind != task.Promise || f.waitOf(e.task) == nil {
			continue
		}
		rival := f.edges[f.nodes[e.to].input]
		after := f.edgesOf(e.to)
		inLibrary := len(after) == 0 || !f.sites[after[0].site].own
		isAbandoned := !f.nodes[e.from].canWake && f.nodes[e.to].canWake
		if kind := f.awaited(rival.task).kind; isAbandoned || inLibrary && (kind == task.IO || kind == task.Job) {
			f.edges[e.task].dropped = true
		}
	}
}
