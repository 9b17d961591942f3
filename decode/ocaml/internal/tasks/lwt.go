package tasks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/libs"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/task"
)

// addPromises makes a node of each pending promise, and an edge of each callback on one.
func (f *finder) addPromises() {
	if !f.isLinked("Lwt") {
		return
	}
	f.report.Libraries = append(f.report.Libraries, "lwt")
	if !f.knowsLwt() {
		f.report.Missing = append(f.report.Missing, "Lwt's tasks: this version of Lwt is not one that camlscope knows (5 and 6 are)")
		return
	}
	if f.r.Bytecode && f.Runtime.DebugEvents() != nil {
		f.report.Missing = append(f.report.Missing, "Lwt's tasks, which are told by the names of functions: "+f.Runtime.DebugEvents().Error())
		return
	}
	var proxies []core.Addr
	f.eachBlock("Finding promises", func(b repr.Block) {
		if b.Tag() != 0 || b.Wosize() != 1 {
			return
		}
		switch p, ok := f.r.Promise(repr.Word(b.Addr)); {
		case !ok || p.State != libs.Pending:
		case p.Word.Addr() != b.Addr:
			proxies = append(proxies, b.Addr)
		default:
			f.nodes = append(f.nodes, node{addr: b.Addr, wait: none, input: none})
		}
	})
	f.promises = len(f.nodes)
	f.edges = make([]edge, 0, f.promises) // most have one callback
	sites := map[siteKey]int32{}
	for n := range int32(f.promises) {
		f.addCallbacks(n, sites)
	}
	f.addLwtWaits(proxies)
}

// knowsLwt looks for a function that only the known design of promises has. Bytecode has no symbols to tell by.
func (f *finder) knowsLwt() bool {
	for symbol := range f.Runtime.Process().Executable().Symbols() {
		if strings.HasPrefix(symbol.Name, "camlLwt") && strings.Contains(symbol.Name, "make_into_proxy") {
			return true
		}
	}
	return f.r.Bytecode
}

// promiseNode returns the node of the promise at w, or none if that is no pending promise.
func (f *finder) promiseNode(w repr.Word) int32 {
	p, ok := f.r.Promise(w)
	if !ok || p.State != libs.Pending {
		return none
	}
	n, found := slices.BinarySearchFunc(f.nodes[:f.promises], p.Word.Addr(), func(n node, a core.Addr) int { return cmp.Compare(n.addr, a) })
	if !found {
		return none
	}
	return int32(n)
}

// A siteKey is a callback's function, and those of its first calls.
type siteKey [6]*function

func (f *finder) addCallbacks(n int32, sites map[siteKey]int32) {
	p, _ := f.r.Promise(repr.Word(f.nodes[n].addr)) // read before
	f.nodes[n].firstEdge = int32(len(f.edges))
	var buffer [8]call
	f.r.Callbacks(p, func(w repr.Word) {
		callback, competes, ok := f.callbackAt(w)
		if !ok {
			return
		}
		calls := f.appendCalls(buffer[:0], callback)
		key := siteKey{callback.function}
		for i, c := range calls[:min(len(calls), len(key)-1)] {
			key[i+1] = c.function
		}
		id, known := sites[key]
		if !known {
			var functions []*function
			for _, c := range calls {
				functions = append(functions, c.function)
			}
			id = f.addSite(functions)
			sites[key] = id
		}
		e := edge{word: w, from: n, to: f.resolvedBy(callback), site: id, competes: competes, task: none, after: none}
		if e.to != none {
			to := &f.nodes[e.to]
			to.inputs++
			to.needs = to.inputs
			if competes {
				to.needs = 1
			}
		}
		f.noteHolder(callback, calls, int32(len(f.edges)))
		f.edges = append(f.edges, e)
	})
	f.nodes[n].endEdge = int32(len(f.edges))
	// A block of the same shape that is no promise has no callback of Lwt's, and must not hide what it holds.
	if f.nodes[n].endEdge > f.nodes[n].firstEdge || f.r.Derived(p) {
		f.barriers = append(f.barriers, p.StateWord.Addr())
	}
}

// callbackAt reads a callback of Lwt's own making. One that competes with others is within a wrapper that removes them all.
func (f *finder) callbackAt(w repr.Word) (c closure, competes, ok bool) {
	c, ok = f.closureAt(w)
	if !ok || c.module() != "Lwt" {
		return c, false, false
	}
	if !c.within("self_removing_callback_wrapper") {
		return c, false, true
	}
	for held := range f.held(c) {
		if inner, ok := f.closureAt(held); ok && inner.within("callback") {
			return inner, true, true
		}
	}
	return c, true, true
}

// resolvedBy returns the node of the promise that a callback resolves, or none.
func (f *finder) resolvedBy(callback closure) int32 {
	for w := range f.held(callback) {
		if n := f.promiseNode(w); n != none {
			return n
		}
	}
	return none
}

// appendCalls appends what a callback will call. If that is nothing but Lwt's core, it appends the callback itself.
func (f *finder) appendCalls(calls []call, callback closure) []call {
	// The functions come in the order of the parameters: the ppx's recorder of locations, then what
	// goes on with a result, then what handles an exception.
	skip := callback.within("backtrace_bind", "backtrace_catch", "backtrace_try_bind")
	var role task.Role
	if callback.within("catch", "backtrace_catch", "on_failure", "dont_wait") {
		role = task.Handler
	}
	for w := range f.held(callback) {
		c, ok := f.appliedAt(w)
		switch {
		case !ok:
		case c.module() == "Lwt":
			if c.within("finalize", "backtrace_finalize") && len(calls) == 0 {
				calls = f.appendFinaliser(calls, c)
			}
		case skip:
			skip = false
		default:
			calls, role = f.appendCall(calls, call{c, role}), task.Handler
		}
	}
	if len(calls) == 0 {
		return append(calls, call{closure: callback})
	}
	return calls
}

// appendFinaliser appends the function that one of finalize's own closures holds. The ppx's recorder of locations may precede it.
func (f *finder) appendFinaliser(calls []call, of closure) []call {
	var last closure
	for w := range f.held(of) {
		if c, ok := f.appliedAt(w); ok && c.module() != "Lwt" {
			last = c
		}
	}
	if last.function == nil {
		return calls
	}
	return append(calls, call{last, task.Finaliser})
}

// appendCall appends c. If that is one of Lwt's combinators, it also appends the function that the program gave it.
func (f *finder) appendCall(calls []call, c call) []call {
	calls = append(calls, c)
	if !c.isLwt() {
		return calls
	}
	for w := range f.held(c.closure) {
		if given, ok := f.appliedAt(w); ok && !given.library {
			calls = append(calls, call{given, task.Callback})
		}
	}
	return calls
}

// combinator returns the name by which programs know the function that made a callback.
func combinator(fn closure) string {
	if fn.first == fn.whole.Wosize() { // it makes no call that the frame tables would name it by
		return "Lwt.async"
	}
	for _, part := range fn.path[1:] {
		if part != "" && part[0] >= 'a' && part[0] <= 'z' {
			return "Lwt." + strings.TrimPrefix(part, "backtrace_")
		}
	}
	return fn.Function
}

// noteHolder records that an edge holds a mutex or a member of a pool, if it is the one that gives that back.
func (f *finder) noteHolder(callback closure, calls []call, e int32) {
	for _, c := range calls {
		size := 0
		switch {
		case c.module() == "Lwt_mutex" && c.role == task.Finaliser:
			size = lwtMutexSize
		case c.module() == "Lwt_pool" && callback.within("catch"):
			size = lwtPoolSize
		case !c.library && c.role != task.Callback:
			f.noteUnlocks(c.closure, e)
			continue
		default:
			continue
		}
		for w := range f.held(c.closure) {
			if fields, ok := f.r.Record(w, size); ok && !fields[size-1].IsInt() {
				f.holders[w] = append(f.holders[w], holder{edge: e})
			}
		}
	}
}
