package typing

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/closures"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A function is the scheme of the closures that have one layout.
type function struct {
	*closures.Layout
	scheme *scheme
	// checked counts the closures whose fields have been compared with their types.
	checked int
	refuted bool
}

// A functionKey has the words that tell closures apart: the first, and the third if that is code.
type functionKey [2]uint64

// functionOf returns the function of a closure, and the words of its captured values.
func (s *solver) functionOf(b *heap.Block) (*function, []uint64) {
	h, start := header(b), b.Index
	if h.Tag() == repr.InfixTag {
		start -= h.Wosize() // Scan has checked that
	}
	whole := b.Words[start:]
	whole = whole[:min(len(whole), repr.Header(b.Words[start-1]).Wosize())]
	f := s.lookUp(b, whole[min(len(whole), b.Index-start):])
	return f, whole[min(f.First, len(whole)):]
}

func (s *solver) lookUp(b *heap.Block, words []uint64) *function {
	var key functionKey
	copy(key[:], words)
	key[1] = 0
	if f := s.functions[key]; f != nil {
		return f
	}
	if len(words) > 2 {
		key[1] = words[2]
		if f := s.functions[key]; f != nil {
			return f
		}
	}
	block := repr.Block{Addr: b.Addr, Header: header(b)}
	l := s.Closures.LayoutIn(block, s.Follows)
	f := s.byLayout[l]
	if f == nil {
		f = newFunction(l)
		s.byLayout[l] = f
	}
	// All partial applications share their code.
	if c, err := s.Reader.Closure(block); err == nil && !l.Applied {
		if uint64(c.Code) == key[0] {
			key[1] = 0
		}
		s.functions[key] = f
	}
	return f
}

// newFunction leaves out the variables that no captured value has. The function may be
// polymorphic in them, so that each referrer sees another type.
func newFunction(l *closures.Layout) *function {
	fields := types.Of(l.Fields)
	variables := linking(l.Type, fields)
	if l.Applied {
		variables = types.Variables(append(slices.Clip(fields), l.Type)...)
	}
	return &function{Layout: l, scheme: newScheme(l.Type, fields, nil, variables)}
}

// trusts reports whether the captured values of a closure are what its layout says. Each
// of the first few is checked, and one that is not refutes the layout for the rest.
func (s *solver) trusts(f *function, captured []uint64) bool {
	const enough = 16
	if f.checked < enough {
		f.checked++
		for i, field := range f.Fields {
			f.refuted = f.refuted || i >= len(captured) || !s.Closures.Admits(field.Type, repr.Word(captured[i]))
		}
	}
	return !f.refuted
}

func (s *solver) visitClosure(word *uint32, b *heap.Block, by pointer) {
	old, typ := *word&idMask, by.typ
	claimed := s.unifier.Close(s.types[typ].typ.Unwrapped(repr.ClosureTag), nil)
	switch form := claimed.Layout().Form; {
	case form == types.Function || form == types.Unknown:
		typ = s.number(claimed)
	case old != 0:
		s.doubt(by.from)
		return
	default:
		s.doubt(by.from)
		typ = 0
	}
	var f *function
	var captured []uint64
	if !b.Static { // reading the source of every function of every library is not worth it
		f, captured = s.functionOf(b)
	}
	if f == nil || f.Type == nil && len(f.Fields) == 0 {
		if typ != 0 && (old == 0 || s.types[old].typ.Layout().Form == types.Unknown && claimed.Layout().Form == types.Function) {
			s.set(word, typ, private)
		}
		if f != nil && f.Err != nil && *word&waiting == 0 {
			*word |= waiting
			s.addGap(b.Addr, f.Unit)
		}
		return
	}
	in := s.instance(f.scheme, s.join(s.match(f.scheme, f.Type, old), s.match(f.scheme, f.Type, typ)))
	own := s.join(old, in.own)
	if f.Type == nil { // a functor
		own = s.join(old, typ)
	}
	if own == old && old != 0 {
		return
	}
	s.set(word, own, 0)
	if s.trusts(f, captured) {
		s.spread(in, captured, noReferrer)
		if !in.complete {
			s.wait(word, b.Addr)
		}
	}
}

func (s *solver) solveClosure(word *uint32, b *heap.Block) bool {
	f, captured := s.functionOf(b)
	old := *word & idMask
	in := s.instance(f.scheme, s.learn(f.scheme, s.match(f.scheme, f.Type, old), captured))
	if own := s.join(old, in.own); own != old {
		s.set(word, own, 0)
	}
	s.refine(in, captured, noReferrer)
	return in.complete
}

// staticFunction returns the type of a closure that captures nothing, and 0 for any other block.
func (s *solver) staticFunction(a core.Addr) id {
	var b heap.Block
	if !s.analysis.Scan(&b, a) || !b.Static || b.Damaged || !header(&b).Tag().IsFunction() {
		return 0
	}
	f, _ := s.functionOf(&b)
	return s.instance(f.scheme, 0).own
}

// findClosures visits the closures that no typed block has led to, and finds the other blocks
// that tell their own types.
func (s *solver) findClosures() {
	for i, a := range s.analysis.Addresses() {
		if s.blocks[i] != 0 || !s.analysis.Scan(&s.block, a) || s.block.Static || s.block.Damaged {
			continue
		}
		switch tag := header(&s.block).Tag(); {
		case tag.IsFunction():
			s.visitClosure(&s.blocks[i], &s.block, pointer{})
		case tag >= repr.ContTag && s.block.Size > 0:
			s.setAside(&s.blocks[i], &s.block)
		default:
			continue
		}
		s.propagate()
		if s.ctx.Err() != nil {
			return
		}
	}
}
