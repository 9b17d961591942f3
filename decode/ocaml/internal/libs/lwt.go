package libs

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

var lwt = []*Descriptor{
	{Name: "Lwt_sequence", Form: value.SequenceForm, Levels: 1, types: []string{"Lwt_sequence.t"}, evident: always, read: (*Reader).ring},
	{Name: "Lwt_dllist", Form: value.SequenceForm, Levels: 1, types: []string{"Lwt_dllist.t"}, read: (*Reader).ring},
	{Name: "Lwt_mutex", Form: value.RecordForm, types: []string{"Lwt_mutex.t"}, evident: always, read: (*Reader).lwtMutex},
	{Name: "Lwt_condition", Form: value.RecordForm, types: []string{"Lwt_condition.t"}, read: (*Reader).lwtCondition},
	{Name: "Lwt_mvar", Form: value.SequenceForm, types: []string{"Lwt_mvar.t"}, read: (*Reader).lwtMvar},
	{Name: "Lwt_pool", Form: value.RecordForm, types: []string{"Lwt_pool.t"}, evident: always, read: (*Reader).lwtPool},
	{Name: "Lwt_stream", Form: value.SequenceForm, Levels: 1, types: []string{"Lwt_stream.t"}, evident: always, read: (*Reader).lwtStream},
}

// A ring is an Lwt_sequence or an Lwt_dllist. Its head is {prev; next}, and each
// node {prev; next; data; active}.
const (
	ringHeadSize = 2
	ringNodeSize = 4
	ringNext     = 1
	ringData     = 2
)

// Ring starts a walk of the ring whose head is at w, if one is.
func (r *Reader) Ring(head repr.Word) (Cursor, bool) {
	f, ok := r.Record(head, ringHeadSize)
	if !ok || f[0].IsInt() || f[1].IsInt() {
		return nil, false
	}
	if f[0] != head || f[1] != head {
		first, isFirst := r.Record(f[ringNext], ringNodeSize)
		last, isLast := r.Record(f[0], ringNodeSize)
		ok = isFirst && isLast && first[0] == head && last[ringNext] == head
	}
	c := chain{r: r, next: f[ringNext], end: head, size: ringNodeSize, link: ringNext}
	return c.cursor(func(node *Fields) Entry { return Entry{Data: node[ringData]} }), ok
}

// RingNode returns the data in a node of a ring, and the node or head that follows it.
func (r *Reader) RingNode(w repr.Word) (data, next repr.Word, ok bool) {
	const active = 3
	f, ok := r.Record(w, ringNodeSize)
	return f[ringData], f[ringNext], ok && f[active].Int() == 1
}

func (r *Reader) ring(b repr.Block) (Contents, bool) {
	if b.Wosize() != ringHeadSize {
		return Contents{}, false
	}
	return r.ringAt(repr.Word(b.Addr))
}

func (r *Reader) ringAt(head repr.Word) (Contents, bool) {
	if _, ok := r.Ring(head); !ok {
		return Contents{}, false
	}
	return r.counted(func() Cursor {
		next, _ := r.Ring(head)
		return next
	})
}

// waiters returns the length of a ring, as a part of some state.
func (r *Reader) waiters(head repr.Word) (value.Child, bool) {
	c, ok := r.ringAt(head)
	if c.Len >= 0 {
		return state("waiters", value.Integer(int64(c.Len))), ok
	}
	return state("waiters", value.Value{Text: "<" + value.Count(r.Budget) + " or more>"}), ok
}

// lwtMutex reads {locked; waiters}.
func (r *Reader) lwtMutex(b repr.Block) (Contents, bool) {
	f, ok := r.fields(b, 0, 2)
	if !ok || !isBool(f[0]) {
		return Contents{}, false
	}
	waiters, ok := r.waiters(f[1])
	return Contents{State: []value.Child{state("locked", value.Bool(f[0] != repr.Unit)), waiters}}, ok
}

func (r *Reader) lwtCondition(b repr.Block) (Contents, bool) {
	waiters, ok := r.waiters(repr.Word(b.Addr))
	return Contents{State: []value.Child{waiters}}, ok
}

// lwtMvar reads {contents; writers; readers}, as a sequence of at most one element.
func (r *Reader) lwtMvar(b repr.Block) (Contents, bool) {
	f, ok := r.fields(b, 0, 3)
	if !ok || f[0] == repr.Unit {
		return indexed(0, nil), ok
	}
	content, ok := r.Boxed(f[0])
	return indexed(1, func(int) Entry { return Entry{Data: content} }), ok
}

// lwtPool reads {create; check; validate; dispose; cleared; max; count; list; waiters}.
func (r *Reader) lwtPool(b repr.Block) (Contents, bool) {
	f, ok := r.fields(b, 0, 9)
	if !ok || !natural(f[5]) || !f[6].IsInt() || !r.IsFunction(f[0]) {
		return Contents{}, false
	}
	idle, isQueue := r.queueAt(f[7])
	waiters, isRing := r.waiters(f[8])
	return Contents{State: []value.Child{
		state("max", value.Integer(f[5].Int())), state("count", value.Integer(f[6].Int())), state("idle", value.Integer(int64(idle.Len))), waiters,
	}}, isQueue && isRing
}

// lwtStream reads the elements that wait in {source; close; closed; node; last}, with or without closed.
// They are the nodes {next; data} before the one in last, which is its own next.
func (r *Reader) lwtStream(b repr.Block) (Contents, bool) {
	n := b.Wosize()
	if n != 4 && n != 5 {
		return Contents{}, false
	}
	f, ok := r.fields(b, 0, n)
	if !ok || f[0].IsInt() || f[1].IsInt() {
		return Contents{}, false
	}
	last, isRef := r.Boxed(f[n-1])
	end, isNode := r.Record(last, 2)
	if !isRef || !isNode || end[0] != last || end[1] != repr.Unit {
		return Contents{}, false
	}
	return r.counted(func() Cursor {
		next := chain{r: r, next: f[n-2], end: last, size: 2, link: 0}.cursor(func(node *Fields) Entry {
			element, isSome := r.Boxed(node[1])
			return Entry{Data: element, Absent: !isSome}
		})
		return func() (Entry, bool) {
			e, ok := next()
			return e, ok && !e.Absent // None ends the stream
		}
	})
}

// A PromiseState is the constructor of an Lwt promise's state.
type PromiseState repr.Tag

// The states.
const (
	Fulfilled PromiseState = iota
	Rejected
	Pending
	proxy
)

// A Promise is an Lwt promise, past any proxies.
type Promise struct {
	Word  repr.Word // the promise that the proxies lead to
	State PromiseState
	// StateWord is the block of the state, and Content its argument: the result, the exception or the callbacks.
	StateWord, Content repr.Word
}

// Promise reads the promise at w. Only a pending one has a shape that is evidence of a promise.
func (r *Reader) Promise(w repr.Word) (Promise, bool) {
	const maxProxies = 10_000
	for range maxProxies {
		stateWord, ok := r.Boxed(w)
		b, err := r.Pointee(stateWord)
		if !ok || err != nil || b.Tag() > repr.Tag(proxy) {
			break
		}
		f, ok := r.fields(b, b.Tag(), 1)
		if p := (Promise{w, PromiseState(b.Tag()), stateWord, f[0]}); !ok || p.State != proxy {
			return p, ok && (p.State != Pending || r.areCallbacks(p.Content))
		}
		w = f[0]
	}
	return Promise{}, false
}

// The fields of a pending promise's callbacks.
const (
	regularCallbacks = iota
	cancelCallbacks
	howToCancel
	cleanupsDeferred
	callbacksSize
)

func (r *Reader) areCallbacks(w repr.Word) bool {
	f, ok := r.Record(w, callbacksSize)
	isList := func(w repr.Word) bool { return w == repr.Unit || !w.IsInt() }
	return ok && isList(f[regularCallbacks]) && isList(f[cancelCallbacks]) && natural(f[cleanupsDeferred]) &&
		(!f[howToCancel].IsInt() || isBool(f[howToCancel]))
}

// Derived reports whether a pending promise was made from others, by bind, join or the like.
func (r *Reader) Derived(p Promise) bool {
	f, _ := r.Record(p.Content, callbacksSize)
	return !f[howToCancel].IsInt()
}

// eachLeaf visits the blocks in a tree of callbacks, whose inner nodes have tag 0, from the oldest on.
func (r *Reader) eachLeaf(tree repr.Word, visit func(tag repr.Tag, f Fields)) {
	const mostUnchecked = 64
	var seen map[repr.Word]bool // only damage makes a tree share its nodes, so a small one is not checked
	var first [8]repr.Word
	for stack, nodes := append(first[:0], tree), 0; len(stack) > 0; nodes++ {
		w := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		b, err := r.Pointee(w)
		if err != nil || b.Wosize() > 2 || seen[w] {
			continue
		}
		if nodes == mostUnchecked {
			seen = map[repr.Word]bool{}
		}
		f, ok := r.fields(b, b.Tag(), b.Wosize())
		switch {
		case !ok:
		case b.Tag() != 0:
			visit(b.Tag(), f)
		case seen != nil:
			seen[w] = true
			fallthrough
		default:
			stack = append(stack, f[0], f[1])
		}
	}
}

// Callbacks visits the closures that run when a pending promise is resolved.
func (r *Reader) Callbacks(p Promise, visit func(closure repr.Word)) {
	const plain, removable = 1, 2
	callbacks, _ := r.Record(p.Content, callbacksSize)
	r.eachLeaf(callbacks[regularCallbacks], func(tag repr.Tag, f Fields) {
		if tag == plain {
			visit(f[0])
		}
		if tag != removable {
			return
		}
		option, _ := r.Boxed(f[0])
		if closure, isSome := r.Boxed(option); isSome {
			visit(closure)
		}
	})
}

// CancelCallbacks visits what cancelling a pending promise undoes: the closures that it
// runs, and the nodes that it removes from their rings.
func (r *Reader) CancelCallbacks(p Promise, visit func(closureOrNode repr.Word)) {
	const callback, removeNode = 1, 2
	callbacks, _ := r.Record(p.Content, callbacksSize)
	r.eachLeaf(callbacks[cancelCallbacks], func(tag repr.Tag, f Fields) {
		switch tag {
		case callback:
			visit(f[1])
		case removeNode:
			visit(f[0])
		}
	})
}
