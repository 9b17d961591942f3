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

// A solver holds what is needed only while a Typing is made.
type solver struct {
	*Typing
	Sources
	ctx     context.Context
	unifier types.Unifier
	ids     map[*types.Type]id
	joins   map[[2]id]joined
	recent  [1 << 10]joined // of joins

	stack   []pointer
	batch   batch
	open    []core.Addr // blocks whose fields have variables to solve
	frames  []openFrame
	slots   []uint64 // the values of frames
	changes int      // how often a block's type has been set
	mark    uint32   // guessed, while guesses spread

	checking bool
	doubts   int

	functions  map[functionKey]*function
	byLayout   map[*closures.Layout]*function
	extensions map[extensionKey]*plan
	objects    []core.Addr
	fibers     []core.Addr
	gaps       gaps
	schemes    map[*Frame]*scheme
	block      heap.Block
}

func newSolver(ctx context.Context, a *heap.Analysis, sources Sources) (*solver, error) {
	blocks, err := a.NewTable()
	return &solver{
		Typing:  &Typing{analysis: a, blocks: blocks, types: []*entry{{typ: types.Hole}}},
		Sources: sources, ctx: ctx,
		ids: map[*types.Type]id{types.Hole: 0}, joins: map[[2]id]joined{}, schemes: map[*Frame]*scheme{},
		functions: map[functionKey]*function{}, byLayout: map[*closures.Layout]*function{}, extensions: map[extensionKey]*plan{},
	}, err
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
	return s.joined(a, b).both
}

// A joined is what two types of one block say together.
type joined struct {
	pair [2]id
	both id
	// differ says that they may disagree on the block itself. It is set only for [Check].
	differ bool
}

func (s *solver) joined(a, b id) *joined {
	pair := [2]id{a, b}
	j := &s.recent[(a*0x9e3779b1+b*0x85ebca6b)>>22]
	if j.pair == pair {
		return j
	}
	known, ok := s.joins[pair]
	if !ok {
		x, y := s.types[a].typ, s.types[b].typ
		known = joined{pair, s.number(s.unifier.Join(x, y)), s.checking && !types.SameDefinition(x, y)}
		s.joins[pair] = known
	}
	*j = known
	return j
}

// prove gives the blocks all the types that follow from the sources.
func (s *solver) prove() {
	for _, r := range s.Roots {
		if r.Type == nil {
			s.addGap(r.Addr, r.Unit)
			continue
		}
		s.push(uint64(r.Addr), s.close(r.Type, nil))
		s.propagate()
	}
	s.Stacks.Threads(s.addStackFrame)
	s.findClosures()
	s.typeFibers()
	s.typeObjects()
	s.solve()
}

func header(b *heap.Block) repr.Header { return repr.Header(b.Words[b.Index-1]) }

// contents returns the words of a block whose Size is not zero.
func contents(b *heap.Block) []uint64 { return b.Words[b.Index : b.Index+header(b).Wosize()] }

func (s *solver) set(word *uint32, typ id, flags uint32) {
	*word = *word&(waiting|doubted) | typ | flags | s.mark
	s.types[typ].occurs = true
	s.changes++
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
			if s.analysis.Scan(&s.block, a) && s.solveBlock(index, &s.block) {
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
func (s *solver) solveBlock(index int, b *heap.Block) bool {
	word := &s.blocks[index]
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
	s.refine(in, contents(b), referrerAt(index))
	if s.checking {
		s.checkInts(in, contents(b), referrerAt(index))
	}
	return in.complete
}

// refine is spread for fields that have been pushed before: it leaves out those that gain nothing.
func (s *solver) refine(in *instance, values []uint64, from referrer) {
	first := len(s.stack)
	s.spread(in, values, from)
	gaining := slices.DeleteFunc(s.stack[first:], func(p pointer) bool {
		i, ok := s.analysis.Index(core.Addr(p.addr))
		return !ok || !s.tells(s.blocks[i]&idMask, p.typ)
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
