package check

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/prefetch"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/internal/mapped"
)

// The typed walk remembers how it came to each block, which a large heap has no
// room or time for. Beyond its nearest blocks a screen takes over: several
// goroutines follow the same types through tables, and hand back only the blocks
// that have a field in doubt. The walk then looks at those, and has the last word.

// A screen holds the tables, which are filled as types are met.
type screen struct {
	*typedWalk
	pending []screened

	mu    sync.Mutex // guards the types too, which read files as they unfold
	rules map[*types.Type]*typeRule
}

// A screened block matches the type that it was reached by. Its fields are yet to be looked at.
type screened struct {
	addr core.Addr
	form *form
}

// A typeRule says which words may have one type.
type typeRule struct {
	typ    *types.Type
	anyInt bool
	ints   uint64                   // it admits those from zero up to below this, and perhaps others
	forms  [16]atomic.Pointer[form] // by the low bits of their tag
}

// A form is the blocks of one type that have one shape. It never changes.
type form struct {
	next *form // in its rule
	tag  repr.Tag
	size int // or anySize
	// first is the value of the first field, if that is the constructor of a polymorphic variant.
	first   uint64
	byFirst bool

	typ    *types.Type
	shape  *types.Shape // nil if it has no fields to look at
	fields []*typeRule  // nil for a field of unknown type
	elem   *typeRule
}

const anySize = -1

// rule returns the rule of a type, which may be nil. The caller holds s.mu, or is alone.
func (s *screen) rule(t *types.Type) *typeRule {
	if t != nil && s.rules[t] == nil {
		r := &typeRule{typ: t, anyInt: t.AdmitsInt(math.MinInt64 / 2)}
		for !r.anyInt && r.ints < 256 && t.AdmitsInt(int64(r.ints)) {
			r.ints++
		}
		s.rules[t] = r
	}
	return s.rules[t]
}

// formOf returns the form of a block at some type, or nil if the block is in doubt.
func (s *screen) formOf(r *typeRule, h repr.Header, first uint64) *form {
	list := &r.forms[int(h.Tag())%len(r.forms)]
	for f := list.Load(); f != nil; f = f.next {
		if f.tag == h.Tag() && (f.size == h.Wosize() || f.size == anySize) && (!f.byFirst || f.first == first) {
			return f
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.newForm(r.typ, h, first)
	if f != nil {
		f.next = list.Load()
		list.Store(f)
	}
	return f
}

func (s *screen) newForm(t *types.Type, h repr.Header, first uint64) *form {
	shape, ok := t.Shape(int(h.Tag()), h.Wosize(), first)
	if !ok || isBoxedFloatArray(repr.Block{Header: h}, shape) && !s.Runtime.BoxesFloatArrays() {
		return nil
	}
	same := func(size int, first uint64) bool {
		other, ok := t.Shape(int(h.Tag()), size, first)
		return ok && other == shape
	}
	f := &form{tag: h.Tag(), size: h.Wosize(), first: first, byFirst: !same(h.Wosize(), 0), typ: t}
	if shape == nil && t.Layout().Form == types.Tags { // an open row, whose other constructors may be known
		f.byFirst = repr.Word(first).IsInt()
	}
	if !f.byFirst && same(1, first) && same(2, first) && same(h.Wosize()+1, first) {
		f.size = anySize
	}
	if shape == nil || !h.Tag().Scanned() || len(shape.Fields) == 0 && shape.Elem == nil {
		return f
	}
	f.shape, f.elem = shape, s.rule(shape.Elem)
	for i := range shape.Fields {
		f.fields = append(f.fields, s.rule(shape.Type(i)))
	}
	return f
}

// add leaves to the screen a block that matches its type.
func (s *screen) add(b repr.Block, t *types.Type, first uint64) {
	if f := s.formOf(s.rule(t), b.Header, first); f != nil && f.shape != nil {
		s.pending = append(s.pending, screened{b.Addr, f})
	}
}

// run screens all that is pending and all that it leads to, and returns the blocks in doubt by address.
func (s *screen) run() (doubtful []screened) {
	screeners := make([]screener, min(runtime.GOMAXPROCS(0), 8))
	screeners[0].stack, s.pending = s.pending, nil
	for s.ctx.Err() == nil && rebalance(screeners) {
		mapped.Parallel(len(screeners), func(i int) {
			screeners[i].screen = s
			screeners[i].round()
		})
	}
	for i := range screeners {
		doubtful = append(doubtful, screeners[i].doubtful...)
	}
	slices.SortFunc(doubtful, func(a, b screened) int { return cmp.Compare(a.addr, b.addr) })
	return slices.Compact(doubtful)
}

// rebalance gives each idle screener the older half of the longest stack. It returns false if all are idle.
func rebalance(screeners []screener) (busy bool) {
	for i := range screeners {
		fullest := &screeners[0]
		for j := range screeners {
			if len(screeners[j].stack) > len(fullest.stack) {
				fullest = &screeners[j]
			}
		}
		busy = len(fullest.stack) > 0
		if half := len(fullest.stack) / 2; len(screeners[i].stack) == 0 {
			screeners[i].stack = append(screeners[i].stack, fullest.stack[:half]...)
			fullest.stack = slices.Delete(fullest.stack, 0, half)
		}
	}
	return busy
}

// A screener is one goroutine's share of a screen.
type screener struct {
	*screen
	stack, doubtful []screened
	batch           []screenedField // whose targets are being fetched

	start core.Addr // of span, the memory read last
	span  []byte
}

// A screenedField is a pointer, with the memory from the header of its target on.
type screenedField struct {
	holder screened
	rule   *typeRule
	target core.Addr
	data   []byte
}

// round screens some blocks, few enough that no other screener is idle for long.
func (k *screener) round() {
	const blocks = 1 << 14
	for range blocks {
		if len(k.stack) == 0 {
			k.flush()
		}
		if len(k.stack) == 0 {
			break
		}
		b := k.stack[len(k.stack)-1]
		k.stack = k.stack[:len(k.stack)-1]
		k.visit(b)
	}
	k.flush()
}

// from returns the memory from the header of the block at a on. That has at least two words, or is nil.
func (k *screener) from(a core.Addr) []byte {
	offset := uint64(a - wordSize - k.start)
	if offset >= uint64(len(k.span)) {
		k.start, k.span, _ = k.proc.Span(a - wordSize) // the walk reports what cannot be read
		offset = uint64(a - wordSize - k.start)
	}
	if offset >= uint64(len(k.span)) || uint64(len(k.span))-offset < 2*wordSize {
		return nil
	}
	return k.span[offset:]
}

func (k *screener) visit(b screened) {
	data := k.from(b.addr)
	if data == nil || repr.Header(wordAt(data, 0)).Wosize() >= len(data)/wordSize {
		k.doubtful = append(k.doubtful, b)
		return
	}
	for i := range repr.Header(wordAt(data, 0)).Wosize() {
		rule, word := b.form.elem, wordAt(data, 1+i)
		if i < len(b.form.fields) {
			rule = b.form.fields[i]
		}
		switch {
		case rule == nil:
		case !word.IsInt():
			target := k.from(word.Addr())
			prefetch.Word(unsafe.Pointer(unsafe.SliceData(target)))
			k.batch = append(k.batch, screenedField{b, rule, word.Addr(), target})
			if len(k.batch) == lookahead {
				k.flush()
			}
		case !rule.anyInt && uint64(word.Int()) >= rule.ints && !k.admitsInt(rule, word.Int()):
			k.doubt(b)
		}
	}
}

func (k *screener) admitsInt(r *typeRule, n int64) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return r.typ.AdmitsInt(n)
}

func (k *screener) doubt(b screened) {
	if n := len(k.doubtful); n == 0 || k.doubtful[n-1] != b {
		k.doubtful = append(k.doubtful, b)
	}
}

func (k *screener) flush() {
	for _, x := range k.batch {
		if !k.starts.has(x.target) {
			if k.naked > 0 && k.proc.ModuleAt(x.target) == nil {
				k.doubt(x.holder)
			}
			continue
		}
		if x.data == nil {
			k.doubt(x.holder)
			continue
		}
		h, first := repr.Header(wordAt(x.data, 0)), uint64(wordAt(x.data, 1))
		f := k.formOf(x.rule, h, first)
		switch {
		case f == nil:
			k.doubt(x.holder)
		case f.shape != nil && k.seen.claim(x.target):
			k.stack = append(k.stack, screened{x.target, f})
		}
	}
	k.batch = k.batch[:0]
}

// finish screens what the walk has left, and has it look at each block in doubt.
func (s *screen) finish() {
	for len(s.pending) > 0 && s.ctx.Err() == nil {
		for _, doubtful := range s.run() {
			b, err := s.reader.Block(doubtful.addr)
			if err != nil {
				continue
			}
			n := len(s.queue)
			s.queue = append(s.queue, typedBlock{Block: b, typ: doubtful.form.typ, shape: doubtful.form.shape, parent: unknownParent})
			s.visit(n)
			s.flush()
			s.queue = s.queue[:n]
		}
	}
}
