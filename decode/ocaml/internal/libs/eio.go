package libs

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

var eio = []*Descriptor{
	{Name: "Eio.Mutex", Form: value.RecordForm, types: []string{"Eio.Eio_mutex.t", "Eio.Mutex.t"}, evident: always, read: (*Reader).eioMutex},
	{Name: "Eio.Stream", Form: value.SequenceForm, Levels: 3, types: []string{"Eio.Stream.t"}, read: (*Reader).eioStream},
	{Name: "Eio.Stream", Form: value.SequenceForm, Levels: 2, types: []string{"Eio.Stream.Locking.t"}, evident: always, read: (*Reader).eioLockingStream},
}

// EioMutexWaiters returns the ring of waiters, if b is a mutex: {id; mutex; state; waiters}.
func (r *Reader) EioMutexWaiters(b repr.Block) (repr.Word, bool) {
	f, ok := r.fields(b, 0, 4)
	if !ok || !f[0].IsInt() || f[1].IsInt() || f[3].IsInt() {
		return 0, false
	}
	_, ok = r.CustomBlock(f[1], repr.MutexID)
	return f[3], ok
}

func (r *Reader) eioMutex(b repr.Block) (Contents, bool) {
	head, ok := r.EioMutexWaiters(b)
	if !ok {
		return Contents{}, false
	}
	waiters, ok := r.waiters(head)
	status, _ := r.Field(b, 2) // read before
	if !status.IsInt() {
		return Contents{State: []value.Child{state("poisoned", value.Bool(true))}}, ok
	}
	return Contents{State: []value.Child{state("locked", value.Bool(status != repr.Unit)), waiters}}, ok
}

// eioStream reads Sync, which holds nothing, or Locking.
func (r *Reader) eioStream(b repr.Block) (Contents, bool) {
	if _, isSync := r.fields(b, 0, 1); isSync {
		return indexed(0, nil), true
	}
	f, ok := r.fields(b, 1, 1)
	locking, err := r.Pointee(f[0])
	if !ok || err != nil {
		return Contents{}, false
	}
	return r.eioLockingStream(locking)
}

// An EioStream has the queues of {mutex; id; capacity; items; readers; writers}.
type EioStream struct {
	Items, Readers, Writers repr.Word
}

// EioStream reads a stream whose capacity is not 0.
func (r *Reader) EioStream(b repr.Block) (EioStream, bool) {
	f, ok := r.fields(b, 0, 6)
	if !ok || f[0].IsInt() || !f[1].IsInt() || !natural(f[2]) {
		return EioStream{}, false
	}
	_, isMutex := r.CustomBlock(f[0], repr.MutexID)
	_, isRing := r.Ring(f[4])
	return EioStream{f[3], f[4], f[5]}, isMutex && isRing
}

func (r *Reader) eioLockingStream(b repr.Block) (Contents, bool) {
	s, ok := r.EioStream(b)
	if !ok {
		return Contents{}, false
	}
	return r.queueAt(s.Items)
}

// An EioFiber is a fiber's context: {tid; cancel_context; cancel_node; cancel_fn; vars}.
type EioFiber struct {
	// Context is its cancellation context, and Cancel the closure that ends its present wait.
	Context, Cancel repr.Word
	Variables       repr.Word
}

// EioFiber reads the context of a fiber.
func (r *Reader) EioFiber(w repr.Word) (EioFiber, bool) {
	f, ok := r.Record(w, 5)
	if !ok || !f[0].IsInt() || !r.IsFunction(f[3]) {
		return EioFiber{}, false
	}
	_, ok = r.EioContext(f[1])
	return EioFiber{f[1], f[3], f[4]}, ok
}

// An EioContext is a cancellation context: {id; state; children; fibers; protected; domain}.
type EioContext struct {
	ID       int64
	Children Cursor
}

// EioContext reads a cancellation context.
func (r *Reader) EioContext(w repr.Word) (EioContext, bool) {
	f, ok := r.Record(w, 6)
	if !ok || !f[0].IsInt() || !isBool(f[4]) {
		return EioContext{}, false
	}
	children, ok := r.Ring(f[2])
	return EioContext{f[0].Int(), children}, ok
}

// EioSwitch returns the cancellation context, if b is a switch:
// {fibers; daemon_fibers; exs; on_release_lock; on_release; waiter; cancel}.
func (r *Reader) EioSwitch(b repr.Block) (repr.Word, bool) {
	f, ok := r.fields(b, 0, 7)
	if !ok || !natural(f[0]) || !natural(f[1]) {
		return 0, false
	}
	_, ok = r.EioContext(f[6])
	return f[6], ok
}

// EioDescriptor returns the number of the open descriptor in {ops; fd}, both of which are atomic.
func (r *Reader) EioDescriptor(w repr.Word) (int, bool) {
	f, isRecord := r.Record(w, 2)
	ops, _ := r.Boxed(f[0])
	status, _ := r.Boxed(f[1])
	fd, isOpen := r.Boxed(status)
	return int(fd.Int()), isRecord && isOpen && natural(ops) && natural(fd)
}

// IsEioPromise reports whether w is an unresolved promise: {id; state}, whose state is atomic.
func (r *Reader) IsEioPromise(w repr.Word) bool {
	const unresolved = 1
	f, isRecord := r.Record(w, 2)
	status, _ := r.Boxed(f[1])
	_, isUnresolved := r.Constructor(status, unresolved, 1)
	return isRecord && f[0].IsInt() && isUnresolved
}

// Int64 reads a boxed int64.
func (r *Reader) Int64(w repr.Word) (int64, bool) {
	b, ok := r.CustomBlock(w, repr.Int64ID)
	n, err := r.Field(b, 1)
	return int64(n), ok && err == nil
}
