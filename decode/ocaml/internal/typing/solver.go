package typing

import (
	"context"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/closures"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

const task = "Reconstructing types"

// A pointer waits to be followed, with the type that its referrer gives it.
type pointer struct {
	addr core.Addr
	typ  id
}

// A solver holds what is needed only while a Typing is made.
type solver struct {
	*Typing
	Sources
	ctx     context.Context
	unifier types.Unifier
	ids     map[*types.Type]id
	joins   map[[2]id]id

	stack   []pointer
	open    []core.Addr // blocks whose fields have variables to solve
	frames  []openFrame
	slots   []uint64 // the values of frames
	changes int      // how often a block's type has been set
	mark    uint32   // guessed, while guesses spread

	functions  map[functionKey]*function
	byLayout   map[*closures.Layout]*function
	extensions map[extensionKey]*plan
	objects    []core.Addr
	fibers     []core.Addr
	schemes    map[*Frame]*scheme
	block      heap.Block
}

func newSolver(ctx context.Context, a *heap.Analysis, blocks []uint32, sources Sources) *solver {
	return &solver{
		Typing:  &Typing{analysis: a, blocks: blocks, types: []*entry{{typ: types.Hole}}},
		Sources: sources, ctx: ctx,
		ids: map[*types.Type]id{types.Hole: 0}, joins: map[[2]id]id{}, schemes: map[*Frame]*scheme{},
		functions: map[functionKey]*function{}, byLayout: map[*closures.Layout]*function{}, extensions: map[extensionKey]*plan{},
	}
}

// number returns the id of a closed type.
func (s *solver) number(closed *types.Type) id {
	n, ok := s.ids[closed]
	if !ok && len(s.types) < idMask {
		n = id(len(s.types))
		s.ids[closed], s.types = n, append(s.types, &entry{typ: closed})
	}
	return n
}

// close returns the id of any type.
func (s *solver) close(t *types.Type, b types.Bindings) id { return s.number(s.unifier.Close(t, b)) }

func (s *solver) join(a, b id) id {
	switch {
	case a == 0:
		return b
	case b == 0 || a == b:
		return a
	}
	both, ok := s.joins[[2]id{a, b}]
	if !ok {
		both = s.number(s.unifier.Join(s.types[a].typ, s.types[b].typ))
		s.joins[[2]id{a, b}] = both
	}
	return both
}

func (s *solver) root(r Root) {
	if r.Type == nil {
		s.addGap(r.Addr, r.Unit)
		return
	}
	s.push(uint64(r.Addr), s.close(r.Type, nil))
	s.propagate()
}

func (s *solver) push(w uint64, typ id) {
	if typ != 0 && !repr.Word(w).IsInt() {
		s.stack = append(s.stack, pointer{core.Addr(w), typ})
	}
}

// propagate follows the pointers on the stack, and those that they lead to. It takes
// them in batches, one step at a time, so that their cache misses overlap.
func (s *solver) propagate() {
	const batchSize = 32
	var batch [batchSize]pointer
	var words [batchSize]*uint32
	a := s.analysis
	for round := 1; len(s.stack) > 0; round++ {
		if round%4096 == 0 {
			if s.ctx.Err() != nil {
				s.stack = nil
				return
			}
			s.Observer.Step(task, int64(min(s.changes, a.Len()-1)), int64(a.Len()))
		}
		n := copy(batch[:], s.stack[max(0, len(s.stack)-batchSize):])
		s.stack = s.stack[:len(s.stack)-n]
		for _, p := range batch[:n] {
			a.Prefetch(p.addr) //nolint:staticcheck // it is deprecated only outside this module
		}
		fresh := batch[:0]
		for _, p := range batch[:n] {
			if i, ok := a.Index(p.addr); ok && s.blocks[i]&idMask != p.typ {
				words[len(fresh)], fresh = &s.blocks[i], append(fresh, p)
			}
		}
		for i, p := range fresh {
			old := *words[i] & idMask
			if old != 0 && (s.mark != 0 || s.join(old, p.typ) == old) {
				continue
			}
			if a.Scan(&s.block, p.addr) {
				s.visit(words[i], &s.block, p.typ)
			}
		}
	}
}

func header(b *heap.Block) repr.Header { return repr.Header(b.Words[b.Index-1]) }

// contents returns the words of a block whose Size is not zero.
func contents(b *heap.Block) []uint64 { return b.Words[b.Index : b.Index+header(b).Wosize()] }

func (s *solver) set(word *uint32, typ id, flags uint32) {
	*word = *word&waiting | typ | flags | s.mark
	s.types[typ].occurs = true
	s.changes++
}

// visit gives a block the type that a referrer has for it, and pushes its fields.
func (s *solver) visit(word *uint32, b *heap.Block, typ id) {
	switch {
	case b.Damaged:
		return
	case header(b).Tag().IsFunction():
		s.visitClosure(word, b, typ)
		return
	case b.Size == 0: // it has been moved
		if *word == 0 && len(b.Fields) == 1 {
			s.set(word, typ, private)
			s.push(b.Fields[0], typ)
		}
		return
	}
	p := s.plan(typ, b)
	if old := *word & idMask; p != nil && old != 0 {
		p = s.plan(s.join(old, p.typ), b)
		if p != nil && p.typ == old {
			return
		}
	}
	if p == nil {
		return
	}
	var flags uint32
	if b.Static {
		flags = private
	}
	s.set(word, p.typ, flags)
	if p.missing != "" {
		s.addGap(b.Addr, p.missing)
	}
	if p.collection != nil {
		s.spreadEntries(p.collection, b)
	}
	if p.key.tag >= repr.ContTag {
		s.setAside(word, b)
	}
	s.spread(&p.instance, contents(b))
	if p.scheme != nil && !b.Static {
		s.wait(word, b.Addr)
	}
}

// spread pushes the fields of a block or the slots of a frame.
func (s *solver) spread(in *instance, values []uint64) {
	if in.elem != 0 {
		for _, w := range values {
			s.push(w, in.elem)
		}
	}
	for i, typ := range in.fields[:min(len(in.fields), len(values))] {
		s.push(values[i], typ)
	}
}

func (s *solver) wait(word *uint32, a core.Addr) {
	if *word&waiting == 0 && s.mark == 0 {
		*word |= waiting
		s.open = append(s.open, a)
	}
}

// solve learns variables from the fields that have them, until nothing changes. Fields
// come before the blocks that hold them, so that one round goes all the way up a list.
func (s *solver) solve() {
	const mostRounds = 32
	for round, before := 0, -1; round < mostRounds && s.changes != before && s.ctx.Err() == nil; round++ {
		before = s.changes
		for i, a := range slices.Backward(s.open) {
			index, _ := s.analysis.Index(a)
			if s.analysis.Scan(&s.block, a) && s.solveBlock(&s.blocks[index], &s.block) {
				s.blocks[index] &^= waiting
				s.open[i] = 0
			}
		}
		s.open = slices.DeleteFunc(s.open, func(a core.Addr) bool { return a == 0 })
		s.frames = slices.DeleteFunc(s.frames, s.solveFrame)
		s.propagate()
	}
}

// solveBlock reports whether all the variables of a block are now known.
func (s *solver) solveBlock(word *uint32, b *heap.Block) bool {
	if header(b).Tag().IsFunction() {
		return s.solveClosure(word, b)
	}
	old := *word & idMask
	p := s.plan(old, b)
	if p == nil || p.scheme == nil {
		return true
	}
	in := s.instance(p.scheme, s.learn(p.scheme, 0, contents(b)))
	if typ := s.join(old, in.own); typ != old && s.plan(typ, b) != nil {
		s.set(word, typ, 0)
	}
	s.refine(in, contents(b))
	return in.complete
}

// refine is spread for fields that have been pushed before: it leaves out those that gain nothing.
func (s *solver) refine(in *instance, values []uint64) {
	first := len(s.stack)
	s.spread(in, values)
	gaining := slices.DeleteFunc(s.stack[first:], func(p pointer) bool {
		i, ok := s.analysis.Index(p.addr)
		return !ok || s.join(s.blocks[i]&idMask, p.typ) == s.blocks[i]&idMask
	})
	s.stack = s.stack[:first+len(gaining)]
}

// setAside keeps objects and continuations for when the blocks around them are typed.
func (s *solver) setAside(word *uint32, b *heap.Block) {
	switch tag := header(b).Tag(); {
	case tag == repr.ObjectTag:
		s.noteObject(word, b)
	case s.Reader.IsCont(tag) && *word&waiting == 0:
		*word |= waiting
		s.fibers = append(s.fibers, b.Addr)
	}
}
