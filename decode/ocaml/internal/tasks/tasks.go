// Package tasks finds what Lwt's promises and parked fibers wait for.
//
// Both become one graph. A node is a pending promise or a fiber, and an edge is what
// runs when its node wakes: a callback, which may resolve another promise, or the fiber
// itself. A task is a path from a node that waits for something outside the graph.
//
// Whether a task can ever wake is decided by marking the heap again, this time entering
// an edge only once its node is known to be able to wake; see marker.
package tasks

import (
	"context"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/closures"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/libs"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/task"
)

// A Target is what the search needs of a stopped program.
type Target struct {
	Runtime  *rt.Runtime
	Heap     *heap.Analysis
	Roots    []heap.Root
	RootName func(i int) string
	Closures *closures.Index
	// Installed reports whether a function, named with its modules, is from a library.
	Installed func(function string) bool
	// Global returns the value with a dotted name, and its type if that is known.
	Global     func(name string) (repr.Word, *types.Type, bool)
	TraceFiber func(cont core.Addr) stack.Trace
	// SlotName returns the variable in a slot of a frame, or "".
	SlotName func(*threads.Frame, threads.Slot) string
	// Captured returns the variables of a closure. It is nil if they are not wanted.
	Captured func(closure repr.Block) []stack.Variable
}

// none stands for no node, edge or other index.
const none = -1

// A node is a pending promise or a parked fiber.
type node struct {
	addr                core.Addr // of the promise or the continuation
	firstEdge, endEdge  int32
	inputs              int32 // edges that lead here
	needs               int32 // how many more of those must be able to run before this can wake
	wait                int32 // if there are no inputs, or else none
	input               int32 // the edge whose task is taken to go on through here, or none
	canWake, startsTask bool
	leadsToOwn          bool // the program's own code is among what follows
}

// An edge is a callback on a promise, or a fiber's continuation.
type edge struct {
	word     repr.Word // the closure or the continuation
	from, to int32     // nodes; it may resolve none
	site     int32
	// task is the edge at which the task that runs through here starts.
	task int32
	// stack numbers the sites from here on. It is equal for equal ones.
	stack int32
	// repeats counts the edges from here on that have this site, and after is the next edge, or none.
	repeats, after int32
	// competes says that the first of its node's inputs to run resolves it, as with Lwt.pick.
	competes bool
	// dropped says that it is a library's own bookkeeping, and no part of a task.
	dropped bool
	// ownBefore and ownAfter say that the program's own code is on the path up to here, or from here on.
	ownBefore, ownAfter bool
}

// A wait is what a node without inputs waits for.
type wait struct {
	kind task.Kind
	// object is the lock, queue or promise. Nodes that wait for one thing have the same.
	object repr.Word
	// action refines the kind, as in "read".
	action string
	fd     int32 // or none
	// seconds is a timer's whole delay, if known, and due how much of it is left, if hasDue.
	seconds, due float64
	hasDue       bool
	// capacity is how many holders a lock can have. If all are known, only they can end the wait.
	capacity int
	// reach is how the marker came to the node, and so who can end the wait.
	reach reach
	// blocker is an edge that must run first, or none.
	blocker int32
}

// A holder is an edge that will release a lock, or that belongs to a switch.
type holder struct {
	edge  int32
	guess bool
}

type finder struct {
	Target
	ctx    context.Context
	r      *libs.Reader
	report task.Report

	nodes   []node
	edges   []edge
	waits   []wait
	sites   []site
	holders map[repr.Word][]holder // by a wait's object
	// promises counts the nodes that are promises. They come first, in order of address.
	promises int
	// handles are the blocks through which a node can be woken, and barriers those that
	// lead to a node's edges, or to its node without any means to wake it.
	handles  map[core.Addr]int32
	barriers []core.Addr

	marked bitset // by the heap's index: what code that can still run is able to reach

	eioFibers map[int32]libs.EioFiber // by node
	switches  map[int32]repr.Word     // by a fiber's edge
	openers   map[repr.Word]int32     // the edge of the fiber that runs each switch

	usesMutexes bool                 // Lwt_mutex is linked
	names       map[repr.Word]string // of locks and the like, from the source that uses them
	afterLock   map[int32]repr.Word  // the mutex that the chain up to a node waits for

	holdsOwnLock map[int32]bool // by the edge at which a task starts: it holds what it waits for
	groupOf      []*group       // by the edge at which a task starts

	// These keep what has been worked out.
	functions map[core.Addr]*function
	callSites map[core.Addr][]*function
	ringHeads map[repr.Word]repr.Word
	globals   map[string]repr.Word
}

// List returns the tasks of a program.
func List(ctx context.Context, t Target) (task.Report, error) {
	f := &finder{
		Target: t, ctx: ctx, r: &libs.Reader{Reader: t.Runtime.WholeReader(), Budget: 1},
		report:  task.Report{Tasks: []task.Group{}, Libraries: []string{}, Missing: slices.Clone(t.Heap.Missing)},
		holders: map[repr.Word][]holder{}, handles: map[core.Addr]int32{}, names: map[repr.Word]string{},
		eioFibers: map[int32]libs.EioFiber{}, switches: map[int32]repr.Word{}, openers: map[repr.Word]int32{},
		functions: map[core.Addr]*function{}, callSites: map[core.Addr][]*function{},
		ringHeads: map[repr.Word]repr.Word{}, globals: map[string]repr.Word{}, holdsOwnLock: map[int32]bool{},
	}
	f.usesMutexes = f.isLinked("Lwt_mutex")
	for _, step := range []func(){f.addPromises, f.addFibers, f.mark, f.linkTasks, f.dropIdleBranches, f.findStuckHolders, f.group} {
		step()
		if ctx.Err() != nil {
			return task.Report{}, ctx.Err()
		}
	}
	return f.report, nil
}

// eachBlock visits the heap's blocks in order of address, garbage included.
func (f *finder) eachBlock(activity string, visit func(b repr.Block)) {
	regions, _ := f.Runtime.Regions() // the analysis has reported any fault
	observer := f.Runtime.Process().Observer()
	defer observer.Step(activity, int64(len(regions)), int64(len(regions)))
	for i, region := range regions {
		if f.ctx.Err() != nil {
			return
		}
		observer.Step(activity, int64(i), int64(len(regions)))
		for b := range f.Runtime.Blocks(region) {
			if b.State == gcheap.Allocated || b.State == gcheap.Garbage {
				visit(repr.Block{Addr: b.Addr, Header: b.Header})
			}
		}
	}
}

func (f *finder) isLinked(unit string) bool {
	units, _ := f.Runtime.Units() // the analysis has reported any fault
	return slices.ContainsFunc(units, func(u code.Unit) bool { return u.Name == unit })
}

func (f *finder) isReachable(a core.Addr) bool {
	_, ok := f.Heap.Index(a)
	return ok
}

func (f *finder) addWait(n int32, w wait) {
	w.blocker, w.reach = none, unreached
	f.nodes[n].wait = int32(len(f.waits))
	f.waits = append(f.waits, w)
}

func (f *finder) edgesOf(n int32) []edge { return f.edges[f.nodes[n].firstEdge:f.nodes[n].endEdge] }

// ringHead returns the head of the ring that a node is in, or 0. Each ring is walked once.
func (f *finder) ringHead(w repr.Word) repr.Word {
	var passed []repr.Word
	head, known := f.ringHeads[w]
	for !known {
		_, next, isNode := f.r.RingNode(w)
		if !isNode {
			if _, isHead := f.r.Ring(w); isHead && passed != nil {
				head = w
			}
			break
		}
		f.ringHeads[w] = 0 // ends the walk if damage has left a ring without a head
		passed, w = append(passed, w), next
		head, known = f.ringHeads[w]
	}
	for _, node := range passed {
		f.ringHeads[node] = head
	}
	return head
}
