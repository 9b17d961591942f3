package tasks

import (
	"maps"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/libs"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/task"
)

// eioHeap is what the heap says of Eio's fibers.
type eioHeap struct {
	fibers   map[int32]libs.EioFiber // by node
	queues   map[repr.Word]wait      // by the head of a ring of waiters
	timers   map[int32]int64         // by node
	ready    map[int32]bool
	switches map[repr.Word]repr.Word // by cancellation context
}

// addEioWaits refines the wait of each fiber that Eio has suspended.
func (f *finder) addEioWaits() {
	h := eioHeap{map[int32]libs.EioFiber{}, map[repr.Word]wait{}, map[int32]int64{}, map[int32]bool{}, map[repr.Word]repr.Word{}}
	f.eachBlock("Finding Eio's fibers", func(b repr.Block) { f.noteEioBlock(b, &h) })
	f.spreadSwitches(h.switches)
	strangers := 0
	for n := int32(f.promises); n < int32(len(f.nodes)) && f.ctx.Err() == nil; n++ {
		fiber, known := h.fibers[n]
		e := f.nodes[n].firstEdge
		if !known {
			if functions := f.sites[f.edges[e].site].functions; len(functions) > 0 && strings.HasPrefix(functions[0].module(), "Eio") {
				strangers++
			}
			continue
		}
		f.eioFibers[n] = fiber
		frames := f.framesOf(f.nodes[n].addr)
		w := &f.waits[f.nodes[n].wait]
		f.readEioWait(w, n, frames, &h)
		f.noteEioHoldings(frames, e, w)
		f.noteEioNames(frames)
		if scope := h.switches[fiber.Context]; scope != 0 {
			f.switches[e] = scope
			if w.object != scope {
				f.holders[scope] = append(f.holders[scope], holder{edge: e})
			}
		}
	}
	if strangers > 0 && len(h.fibers) == 0 {
		f.report.Missing = append(f.report.Missing, "what Eio's fibers wait for: this version of Eio is not one that camlscope knows (1.x is)")
	}
}

// suspended returns the node of the fiber, if w is the {fiber; k} in which a backend keeps one.
func (f *finder) suspended(w repr.Word) (n int32, context repr.Word, ok bool) {
	fields, ok := f.r.Record(w, 2)
	if !ok || fields[0].IsInt() || fields[1].IsInt() {
		return none, 0, false
	}
	n, ok = f.handles[fields[1].Addr()]
	return n, fields[0], ok && int(n) >= f.promises
}

func (f *finder) noteEioBlock(b repr.Block, h *eioHeap) {
	self := repr.Word(b.Addr)
	if b.Wosize() == 2 && b.Tag() <= 1 {
		f.noteEioPair(b, h)
	}
	if head, ok := f.r.EioMutexWaiters(b); ok {
		h.queues[head] = wait{kind: task.Mutex, object: self, capacity: 1}
	}
	if stream, ok := f.r.EioStream(b); ok {
		h.queues[stream.Readers] = wait{kind: task.Stream, object: self, action: "take"}
		h.queues[stream.Writers] = wait{kind: task.Stream, object: self, action: "put"}
	}
	if context, ok := f.r.EioSwitch(b); ok {
		h.switches[context] = self
	}
}

// noteEioPair reads a suspended fiber, an entry of the run queue, or a sleeper's {time; item}.
func (f *finder) noteEioPair(b repr.Block, h *eioHeap) {
	pair, _ := f.r.Constructor(repr.Word(b.Addr), b.Tag(), 2)
	if n, context, ok := f.suspended(repr.Word(b.Addr)); ok {
		if fiber, ok := f.r.EioFiber(context); ok {
			h.fibers[n] = fiber
			// Every fiber can be reached through its context, to be cancelled. That is no means to end its wait.
			f.barriers = append(f.barriers, context.Addr())
		}
		return
	}
	if n, _, ok := f.suspended(pair[0]); ok {
		h.ready[n] = h.ready[n] || f.isReachable(b.Addr)
		return
	}
	if at, isTime := f.r.Int64(pair[0]); isTime {
		item, _ := f.r.Boxed(pair[1])
		if n, _, ok := f.suspended(item); ok {
			h.timers[n] = at
		}
	}
}

// spreadSwitches gives each cancellation context the nearest switch around it.
func (f *finder) spreadSwitches(switches map[repr.Word]repr.Word) {
	pending := slices.Collect(maps.Keys(switches))
	for len(pending) > 0 {
		parent := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		context, ok := f.r.EioContext(parent)
		for ok {
			var child libs.Entry
			child, ok = context.Children()
			if ok && child.Err == nil && switches[child.Data] == 0 {
				switches[child.Data] = switches[parent]
				pending = append(pending, child.Data)
			}
		}
	}
}

// eioWaits tells a wait by the function that would cancel it, or else by the fiber's innermost frame.
var eioWaits = []struct {
	names  []string // any of which is a part of the function's name
	kind   task.Kind
	action string
}{
	{[]string{"Promise"}, task.Promise, ""},
	{[]string{"Condition"}, task.Condition, ""},
	{[]string{"Semaphore"}, task.Semaphore, ""},
	{[]string{"Pool"}, task.Pool, ""},
	{[]string{"Sync"}, task.Stream, ""},
	{[]string{"await_cancel"}, task.Cancel, ""},
	{[]string{"await_idle", "await_protect"}, task.Switch, ""},
	{[]string{"Thread_pool", "Domain_mgr", "Domain_manager"}, task.Job, ""},
	{[]string{"await_readable", "read", "readv", "read_upto", "recv_msg", "accept"}, task.IO, "read"},
	{[]string{"await_writable", "write", "writev", "writev_single", "send_msg", "connect"}, task.IO, "write"},
	{[]string{"with_cancel_hook"}, task.IO, ""},
}

func (f *finder) readEioWait(w *wait, n int32, frames []fiberFrame, h *eioHeap) {
	cancel, _ := f.closureAt(h.fibers[n].Cancel) // EioFiber has checked
	at, sleeps := h.timers[n]
	switch {
	case h.ready[n]:
		w.kind = task.Scheduler
	case sleeps:
		w.kind = task.Timer
		w.due, w.hasDue = f.secondsUntil(at)
	case cancel.function == nil || len(frames) == 0:
	case cancel.within("Waiters"):
		owner, known := h.queues[f.waitersOf(cancel)]
		if !known {
			owner = wait{kind: task.Queue, object: w.object}
		}
		w.kind, w.object, w.action, w.capacity = owner.kind, owner.object, owner.action, owner.capacity
	default:
		w.kind, w.action = eioKind(cancel.function, frames)
		f.findEioObject(w, frames)
	}
}

// waitersOf returns the head of the ring from which a closure would remove its fiber. It holds a ref to a hook, whose first field is the node.
func (f *finder) waitersOf(cancel closure) repr.Word {
	for held := range f.held(cancel) {
		hook, _ := f.r.Boxed(held)
		if b, err := f.r.Pointee(hook); err == nil {
			node, _ := f.r.Field(b, 0) // no node, then
			if head := f.ringHead(node); head != 0 {
				return head
			}
		}
	}
	return 0
}

func eioKind(cancel *function, frames []fiberFrame) (kind task.Kind, action string) {
	candidates := []*function{cancel}
	for _, frame := range frames[:min(len(frames), 2)] {
		candidates = append(candidates, frame.functions...)
	}
	kind = task.Effect
	for _, fn := range candidates {
		for _, known := range eioWaits {
			// The hook of io_uring does not say in which direction, but a frame may.
			refines := kind == task.IO && action == "" && known.kind == task.IO
			if strings.HasPrefix(fn.module(), "Eio") && fn.within(known.names...) && (kind == task.Effect || refines) {
				kind, action = known.kind, known.action
			}
		}
	}
	return kind, action
}

// findEioObject looks in a fiber's frames for the promise, switch or descriptor that it waits for.
func (f *finder) findEioObject(w *wait, frames []fiberFrame) {
	for _, frame := range frames {
		for _, pointer := range frame.pointers {
			b, _ := f.r.Pointee(pointer) // none of them, then
			_, isSwitch := f.r.EioSwitch(b)
			fd, isDescriptor := f.r.EioDescriptor(pointer)
			switch {
			case w.kind == task.IO && isDescriptor && frame.in("Rcfd", "use"):
				w.fd = int32(fd)
			case w.kind == task.Switch && isSwitch:
			case w.kind == task.Promise && f.r.IsEioPromise(pointer) && frame.in("Promise", "await"):
			default:
				continue
			}
			w.object = pointer
			return
		}
	}
}

// noteEioHoldings records the mutexes that a fiber is within, and the switches that it runs.
func (f *finder) noteEioHoldings(frames []fiberFrame, e int32, w *wait) {
	// The innermost use of a mutex is the one that waits for it, if any does.
	waiting := w.kind == task.Mutex
	for _, frame := range frames {
		usesMutex := frame.in("utex", "use_rw", "use_ro")
		if waiting && slices.ContainsFunc(frame.functions, func(fn *function) bool { return !fn.library }) && !usesMutex {
			waiting = false // the program itself has called lock
		}
		if waiting && usesMutex {
			waiting = false
			continue
		}
		for _, pointer := range frame.pointers {
			b, _ := f.r.Pointee(pointer) // neither, then
			if _, ok := f.r.EioMutexWaiters(b); ok && usesMutex {
				f.holders[pointer] = append(f.holders[pointer], holder{edge: e})
			}
			if _, ok := f.r.EioSwitch(b); ok && frame.in("Switch", "run_internal") {
				f.openers[pointer] = e
			}
		}
	}
}

// noteEioNames records what a fiber's variables call the mutexes and streams that they hold.
func (f *finder) noteEioNames(frames []fiberFrame) {
	for _, frame := range frames {
		for i, name := range frame.names {
			object := frame.pointers[i]
			if wrapped, isStream := f.r.Constructor(object, 1, 1); isStream {
				object = wrapped[0]
			}
			b, _ := f.r.Pointee(object) // neither, then
			_, isMutex := f.r.EioMutexWaiters(b)
			_, isStream := f.r.EioStream(b)
			if (isMutex || isStream) && f.names[object] == "" {
				f.names[object] = name
			}
		}
	}
}
