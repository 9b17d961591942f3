package tasks

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/task"
)

// The sizes of Lwt's records that end in a ring of waiters.
const (
	lwtMutexSize      = 2 // {locked; waiters}
	lwtMvarSize       = 3 // {contents; writers; readers}, and a channel's {state; channel; queued}
	lwtDescriptorSize = 8 // {fd; ...; hooks_readable; hooks_writable}
	lwtPoolSize       = 9 // {...; max; count; list; waiters}
)

// addLwtWaits says what each promise without inputs waits for.
func (f *finder) addLwtWaits(proxies []core.Addr) {
	// A promise that has proxies was made by bind or the like. Its resolver is one of them, and not the promise itself.
	proxied := map[int32]bool{}
	for _, proxy := range proxies {
		if n := f.promiseNode(repr.Word(proxy)); n != none && f.nodes[n].inputs == 0 {
			f.handles[proxy], proxied[n] = n, true
		}
	}
	queues := map[repr.Word]wait{}
	for n := range int32(f.promises) {
		if f.nodes[n].inputs > 0 {
			continue
		}
		if !proxied[n] {
			f.handles[f.nodes[n].addr] = n
		}
		w := f.lwtWait(n)
		f.addWait(n, w)
		if w.kind == task.Queue {
			queues[w.object] = w
		}
	}
	if len(queues) == 0 {
		return
	}
	f.eachBlock("Finding locks", func(b repr.Block) { f.noteLwtOwner(b, queues) })
	for i := range f.waits {
		if w := &f.waits[i]; w.kind == task.Queue {
			owner := queues[w.object]
			w.kind, w.object, w.action, w.capacity = owner.kind, owner.object, owner.action, owner.capacity
		}
	}
}

// lwtWait tells a wait by what cancelling it would undo, and by the code that goes on after it.
func (f *finder) lwtWait(n int32) wait {
	p, _ := f.r.Promise(repr.Word(f.nodes[n].addr)) // read before
	w := wait{kind: task.Promise, object: p.Word, fd: none}
	if f.r.Derived(p) && f.isReachable(p.Word.Addr()) {
		w.kind = task.Scheduler // the callback that resolves it has been taken off its promise, and is running
	}
	f.r.CancelCallbacks(p, func(undo repr.Word) {
		c, isClosure := f.closureAt(undo)
		switch {
		case !isClosure:
			w.setQueue(f.ringHead(undo))
		case c.module() == "Lwt_unix":
			f.readUnixWait(c, &w)
		case c.module() == "Lwt_mvar":
			for node := range f.held(c) {
				w.setQueue(f.ringHead(node))
			}
		}
	})
	edges := f.edgesOf(n)
	for i := range edges {
		switch next := f.nextFunction(&edges[i]); {
		case next.module() == "Lwt_condition" && w.kind == task.Queue:
			w.kind = task.Condition
		case w.kind != task.Promise:
		case next.module() == "Lwt_stream" && next.within("bounded_push_impl#push", "push"):
			w.kind, w.action = task.Stream, "put"
		case next.module() == "Lwt_stream":
			w.kind, w.action = task.Stream, "take"
		case next.module() == "Lwt_preemptive":
			w.kind = task.Job
		case next.within("run_job_aux"):
			// This callback only serves Lwt_unix.wait_for_jobs.
			w.kind, edges[i].dropped = task.Job, len(edges) > 1
		}
	}
	return w
}

func (w *wait) setQueue(head repr.Word) {
	if head != 0 {
		w.kind, w.object = task.Queue, head
	}
}

// nextFunction returns the first function that an edge calls, past Lwt.protected.
func (f *finder) nextFunction(e *edge) *function {
	fn := f.sites[e.site].functions[0]
	if fn.within("protected") && e.to != none && len(f.edgesOf(e.to)) > 0 {
		return f.sites[f.edgesOf(e.to)[0].site].functions[0]
	}
	return fn
}

// noteLwtOwner gives a queue its kind, if b is the record that it belongs to.
func (f *finder) noteLwtOwner(b repr.Block, queues map[repr.Word]wait) {
	size := b.Wosize()
	if b.Tag() != 0 || size != lwtMutexSize && size != lwtMvarSize && size != lwtPoolSize {
		return
	}
	fields, _ := f.r.Record(repr.Word(b.Addr), size)
	own := func(head repr.Word, w wait) {
		if _, waited := queues[head]; waited {
			w.object = repr.Word(b.Addr)
			queues[head] = w
		}
	}
	last := fields[size-1]
	_, waited := queues[last]
	switch {
	case size == lwtMutexSize && fields[0].IsInt() && fields[0].Int() == 1:
		own(last, wait{kind: task.Mutex, capacity: 1})
	case size == lwtPoolSize && f.r.IsFunction(fields[0]):
		own(last, wait{kind: task.Pool, capacity: int(fields[6].Int())})
	case size != lwtMvarSize:
	case f.isRing(fields[1]) && f.isRing(last):
		own(fields[1], wait{kind: task.Mailbox, action: "put"})
		own(last, wait{kind: task.Mailbox, action: "take"})
	case waited && !fields[1].IsInt():
		own(last, wait{kind: task.Channel})
	}
}

func (f *finder) isRing(w repr.Word) bool {
	_, ok := f.r.Ring(w)
	return ok
}

// readUnixWait reads the closure with which Lwt_unix would stop waiting for a descriptor or a timer.
func (f *finder) readUnixWait(c closure, w *wait) {
	var head, writers repr.Word
	for held := range f.held(c) {
		if fd, ok := f.r.Record(held, lwtDescriptorSize); ok && fd[0].IsInt() {
			w.kind, w.object, w.fd, writers = task.IO, held, int32(fd[0].Int()), fd[lwtDescriptorSize-1]
		}
		// This is the ref that holds a hook's node, or an engine's event.
		content, _ := f.r.Boxed(held)
		if event, ok := f.r.Record(content, 2); ok {
			f.readTimer(event[0], event[1], w)
		} else if ring := f.ringHead(content); ring != 0 {
			head = ring
		}
		if f.ringHead(held) != 0 { // only the wait for a child holds its node with no ref around it
			w.kind = task.Process
		}
	}
	switch {
	case w.kind == task.IO && head == writers:
		w.action = "write"
	case w.kind == task.IO:
		w.action = "read"
	}
}

// readTimer reads an engine's event: a lazy value that stops it, and a node with (delay, repeat, f, g, event).
func (f *finder) readTimer(stop, node repr.Word, w *wait) {
	data, _, _ := f.r.RingNode(node)
	timer, _ := f.r.Record(data, 5)
	delay, isTimer := f.float(timer[0])
	if !isTimer {
		return
	}
	w.kind, w.seconds = task.Timer, delay
	clocks, hasClocks := f.Runtime.Process().Clocks()
	thunk, _ := f.r.Constructor(stop, repr.LazyTag, 1)
	c, ok := f.closureAt(thunk[0])
	if !ok || !hasClocks {
		return
	}
	for held := range f.held(c) {
		due := math.NaN()
		if sleeper, ok := f.r.Record(held, 3); ok { // {time; stopped; action}
			at, _ := f.float(sleeper[0])
			due = at - float64(clocks.Wall.UnixNano())/float64(time.Second)
		} else if at, ok := f.libevDeadline(held); ok {
			due = at - clocks.Monotonic.Seconds()
		}
		const day = 24 * 60 * 60 // a timer that seems later than that has been misread
		if -day < due && due <= delay+1 {
			w.due, w.hasDue = due, true
		}
	}
}

func (f *finder) float(w repr.Word) (float64, bool) {
	bits, ok := f.r.Constructor(w, repr.DoubleTag, 1)
	return math.Float64frombits(uint64(bits[0])), ok
}

// libevDeadline returns when the watcher in a custom block is due, on the monotonic clock.
func (f *finder) libevDeadline(w repr.Word) (float64, bool) {
	const atOffset = 32 // in struct ev_timer, after active, pending, priority, data and cb
	b, ok := f.r.CustomBlock(w, "lwt.libev.watcher")
	if !ok {
		return 0, false
	}
	watcher, _ := f.r.Field(b, 1) // if it cannot be read, nor can what it points to
	bits, err := f.r.Word(watcher.Addr().Add(atOffset))
	return math.Float64frombits(bits), err == nil
}

// nameLwtQueue tells the rings that Lwt keeps in its own globals, by the root that leads to one.
func nameLwtQueue(w *wait, root string) {
	switch unit, _, _ := strings.Cut(root, "."); {
	case w.kind != task.Queue:
	case slices.Contains([]string{"Lwt", "Lwt_main"}, unit):
		w.kind = task.Scheduler
	case unit == "Lwt_preemptive":
		w.kind = task.Job
	}
}
