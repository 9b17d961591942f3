package locals

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A Frame reads the variables of one call in progress.
type Frame struct {
	*Function
	// PC is the next instruction if Interrupted, and otherwise a return address.
	PC          core.Addr
	Interrupted bool
	// Global, if set, returns a value of a unit: e is a Global, or a Local that its unit keeps.
	Global func(e *typedtree.Expr) (repr.Word, bool)
	// Float, if set, returns the bits in a floating-point register.
	Float func(n int) (uint64, bool)

	runtime *rt.Runtime
	memory  *repr.Reader
	native  threads.Frame
}

// Frame returns the reader of a frame at the latest stop. It is nil unless that is one of native OCaml.
func (x *Index) Frame(native *threads.Frame) *Frame {
	f := x.Function(native.Site())
	if f == nil || native.Kind != code.OCaml {
		return nil
	}
	r := x.runtime()
	return &Frame{Function: f, PC: native.PC, Interrupted: native.Code().Interrupted, runtime: r, memory: r.Reader(), native: *native}
}

// read returns the word in a place of the frame.
func (fr *Frame) read(p flow.Place) (uint64, bool) {
	const r14 = 14
	base := fr.native.CFA
	switch {
	case p.Kind == flow.FloatRegister && fr.Interrupted && fr.Float != nil:
		return fr.Float(int(p.N))
	case p.Kind == flow.FloatRegister:
		return 0, false
	case p.Kind == flow.Register && !fr.native.Exact():
		return fr.native.Regs.Get(int(p.N))
	case p.Kind == flow.Register:
		for slot := range fr.runtime.Slots(&fr.native) {
			if slot.Register == int(p.N) {
				return uint64(slot.Value), true
			}
		}
		return 0, false
	case p.Kind == flow.Domain:
		state, _ := fr.native.Regs.Get(r14)
		base = core.Addr(state)
	}
	word, err := fr.memory.Word(base.Add(p.N))
	return word, err == nil && base != 0
}

// isStatic reports whether an address is in a program's or a library's own data.
func (fr *Frame) isStatic(a core.Addr) bool { return fr.runtime.Process().ModuleAt(a) != nil }

// A Content is the value of a variable.
type Content struct {
	Word repr.Word
	// IsFloat says that Word is the bits of a float, which has no box.
	IsFloat bool
}

// state returns what the frame's places hold.
func (fr *Frame) state() flow.State {
	if fr.Interrupted {
		return fr.Flow.Before(fr.PC)
	}
	return fr.Flow.During(fr.PC)
}

// Value returns what a variable of one of the frame's scopes holds: for a ref in a
// register, its contents. It returns false if nothing in the frame leads to that any more.
func (fr *Frame) Value(v Variable) (Content, bool) {
	if v.term == nil {
		return Content{}, false
	}
	e := &evaluation{Frame: fr, copies: map[*flow.Value][]flow.Copy{}, results: map[*term]*uint64{}, isExact: v.isExact}
	for c := range fr.state().Copies() {
		e.copies[c.Value] = append(e.copies[c.Value], c)
	}
	if word, ok := e.value(v.term); ok {
		return Content{Word: repr.Word(word)}, true
	}
	if v.term.unboxed == nil {
		return Content{}, false
	}
	bits, ok := e.value(v.term.unboxed)
	return Content{repr.Word(bits), true}, ok
}

// An evaluation finds terms in a frame.
type evaluation struct {
	*Frame
	copies  map[*flow.Value][]flow.Copy
	results map[*term]*uint64 // nil for one that cannot be had, or is being sought
	isExact bool              // every match that binds a variable in scope is known to have succeeded
}

func (e *evaluation) value(t *term) (uint64, bool) {
	if result, ok := e.results[t]; ok {
		if result == nil {
			return 0, false
		}
		return *result, true
	}
	e.results[t] = nil
	for _, way := range []func(*term) (uint64, bool){e.held, e.derived, e.recovered} {
		word, ok := way(t)
		if ok && t == e.closure {
			_, ok = e.asOwnClosure(repr.Word(word))
		}
		if ok {
			e.results[t] = &word
			return word, true
		}
	}
	return 0, false
}

// held looks for t itself in the frame.
func (e *evaluation) held(t *term) (uint64, bool) {
	for _, v := range t.values {
		if v.Op == flow.Const {
			return uint64(v.N), true
		}
		if e.Flow.IsUnfilled(v, e.PC) {
			continue
		}
		for _, c := range e.copies[v] {
			if word, ok := e.read(c.Place); ok && (!c.Stale || t.isFloat || t.op == flow.ShiftRightSigned || !e.mayMove(repr.Word(word))) {
				return word, true
			}
		}
	}
	return 0, false
}

// mayMove reports whether the collector could have moved what a word points to.
func (fr *Frame) mayMove(w repr.Word) bool { return !w.IsInt() && !fr.isStatic(w.Addr()) }

// derived computes t from what it is made of.
func (e *evaluation) derived(t *term) (uint64, bool) {
	switch {
	case t.kind == constant:
		return uint64(t.n), true
	case t.kind == operation && (t.op < flow.FloatAdd || e.roundsEachStep && t.op.IsExact()):
		a, hasA := e.value(t.args[0])
		b, hasB := e.value(t.args[1])
		return flow.Compute(t.op, a, b), hasA && hasB
	case t.kind == load && (e.isExact || !t.refutable):
		if word, ok := e.load(t); ok {
			return word, true
		}
	case t.kind == static && e.Global != nil && (t.expr.Kind == typedtree.Global || t.expr.Kind == typedtree.Local):
		word, ok := e.Global(t.expr)
		return uint64(word), ok
	case t.kind != box && t.isStatic():
		return e.findStatic(t)
	}
	// A float's fallback is a load through its box.
	if t.fallback != nil {
		return e.value(t.fallback)
	}
	return 0, false
}

func (e *evaluation) load(t *term) (uint64, bool) {
	address, ok := e.value(t.args[0])
	if !ok {
		return 0, false
	}
	bytes, err := e.memory.Bytes(core.Addr(address), int(t.n))
	var word uint64
	for _, b := range slices.Backward(bytes) {
		word = word<<8 | uint64(b)
	}
	return word, err == nil
}

// recovered gets t back from something that was made of it, and that the frame still holds.
func (e *evaluation) recovered(t *term) (uint64, bool) {
	for _, user := range t.users {
		word, ok := e.held(user)
		switch {
		case !ok:
		case user.kind == block:
			field, err := e.memory.Word(core.Addr(word).Add(int64(slices.Index(user.args, t)) * repr.WordSize))
			return field, err == nil
		case user.op == flow.ShiftRightSigned && user.args[1].n == 1: // an untagged integer
			return word<<1 | 1, true
		}
	}
	return 0, false
}

// findStatic looks for a constant among the addresses that the code mentions.
func (e *evaluation) findStatic(t *term) (uint64, bool) {
	for _, v := range e.Flow.Values {
		if v.Op == flow.Const && e.isStatic(core.Addr(v.N)) && e.isConstant(repr.Word(v.N), t) {
			return uint64(v.N), true
		}
	}
	return 0, false
}

// isConstant reports whether w has the contents of the constant t.
func (e *evaluation) isConstant(w repr.Word, t *term) bool {
	if t.kind == constant || w.IsInt() {
		return t.kind == constant && int64(w) == t.n
	}
	if t.kind == static {
		text, err := e.memory.String(w, len(t.expr.Text))
		return t.expr.Kind == typedtree.Constant && err == nil && string(text) == t.expr.Text && formOf(t.expr.Type) == types.String
	}
	b, err := e.memory.Block(w.Addr())
	if err != nil || t.kind == box {
		bits, _ := e.memory.Word(w.Addr())
		return err == nil && b.Tag() == repr.DoubleTag && int64(bits) == t.unboxed.n
	}
	for i, field := range t.args {
		if word, err := e.memory.Field(b, i); err != nil || !e.isConstant(word, field) {
			return false
		}
	}
	return int64(b.Tag()) == t.expr.Int && b.Wosize() == len(t.args)
}

// asOwnClosure reports whether w is a closure of the function, laid out as expected.
// A function that needs none finds anything at all in that register.
func (fr *Frame) asOwnClosure(w repr.Word) (repr.Closure, bool) {
	block, err := fr.memory.Block(w.Addr())
	if err != nil || !block.Tag().IsFunction() {
		return repr.Closure{}, false
	}
	c, err := fr.memory.Closure(block)
	if err != nil || c.Code != fr.Symbol.Addr {
		return c, false
	}
	return c, fr.captures == 0 || c.Block.FieldAddr(c.Env) == w.Addr().Add(int64(fr.firstCapture)*repr.WordSize) && c.Block.Wosize()-c.Env >= fr.captures
}

// An Unnamed is an OCaml value in a frame that no variable in scope accounts for.
type Unnamed struct {
	Place flow.Place
	Word  repr.Word
}

// Unnamed returns those of the frame, given the variables that are shown.
func (fr *Frame) Unnamed(shown []Variable) (list []Unnamed) {
	named := map[*flow.Value]bool{}
	for _, v := range shown {
		for i := 0; v.term != nil && i < len(v.term.values); i++ {
			named[v.term.values[i]] = true
		}
	}
	start := fr.PC
	if c := fr.Flow.CallAt(fr.PC); c != nil && !fr.Interrupted {
		start = c.PC
	}
	kept := fr.Flow.Kept(start)
	copies := slices.Collect(fr.state().Copies())
	slices.SortStableFunc(copies, func(a, b flow.Copy) int { return int(b.Place.Kind) - int(a.Place.Kind) })
	for _, c := range copies {
		if !kept[c.Value] || named[c.Value] || c.Stale || fr.Flow.IsUnfilled(c.Value, fr.PC) {
			continue
		}
		if word, ok := fr.read(c.Place); ok {
			list, named[c.Value] = append(list, Unnamed{c.Place, repr.Word(word)}), true
		}
	}
	return list
}
