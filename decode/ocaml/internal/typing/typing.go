// Package typing gives a type to each block of a heap.
//
// Types are carried down from globals, frames and pinned addresses. The code of a closure
// tells its own type and those of its captured values. Where these have type variables,
// as in polymorphic code, a block's referrers and its fields are unified until nothing
// changes (Goldberg and Gloger, 1992). A block that contradicts its type stays untyped.
//
// All that is kept for a block is the number of its type.
package typing

import (
	"context"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/closures"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/scope"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// Sources is what types are reconstructed from.
type Sources struct {
	Reader   *repr.Reader
	Scope    *scope.Scope
	Closures *closures.Index
	Observer core.Observer
	// Roots has the values whose types are known. The first to reach a block names it.
	Roots  []Root
	Stacks Stacks
	// Follows, if set, picks by their unit the closures whose captured values are typed.
	Follows func(unit string) bool
}

// Stacks calls visit for each frame that holds values. The slice is valid during the call.
type Stacks interface {
	Threads(visit func(f *Frame, values []uint64))
	Fiber(continuation core.Addr, visit func(f *Frame, values []uint64))
}

// A Root is a value outside the heap's blocks. If its Type is nil, Unit is the one whose type
// files would have told it.
type Root struct {
	Addr core.Addr
	Type *types.Type
	Unit string
}

// A Frame has the types of the values that frames hold at one call. They share their variables.
type Frame struct {
	Types []*types.Type
	// Missing is the unit of the code, if it has no .cmt.
	Missing string
}

// An id is the number of a closed type. Zero stands for no type.
type id = uint32

// The bits of a block's word beside the id.
const (
	// private marks a type that says nothing to the block's referrers, as each may see another.
	// The compiler shares static data between types, and an unknown function may be polymorphic.
	private = 1 << (31 - iota)
	guessed
	waiting // the block is among those with variables to solve
	doubted // one of its fields may contradict its type
	idMask  = doubted - 1
)

// A Typing has the types of the reachable blocks. Once made, it is safe for concurrent use.
type Typing struct {
	analysis *heap.Analysis
	blocks   []uint32 // by Index
	types    []*entry // by id
	costs    []Cost
	classes  map[uint64]*closures.Class // by array of methods
}

// An entry is what is known of one closed type.
type entry struct {
	typ    *types.Type
	occurs bool
	plans  []*plan           // the last for each tag
	more   map[planKey]*plan // all of them
}

// Reconstruct types a heap.
func Reconstruct(ctx context.Context, a *heap.Analysis, sources Sources) (*Typing, error) {
	s, err := newSolver(ctx, a, sources)
	if err != nil {
		return nil, err
	}
	defer sources.Observer.Step(task, int64(a.Len()), int64(a.Len()))
	s.prove()
	s.guess()
	s.costs = s.findCosts()
	return s.Typing, ctx.Err()
}

// Of returns the type of the block at a, or nil. A part that is not known is a [types.Hole].
func (t *Typing) Of(a core.Addr) (typ *types.Type, guess bool) {
	n, guess := t.Number(a)
	if n == 0 {
		return nil, false
	}
	return t.types[n].typ, guess
}

// Shared returns the type that the block at a has for every one of its referrers, or nil. It is no guess.
func (t *Typing) Shared(a core.Addr) *types.Type {
	i, ok := t.analysis.Index(a)
	if !ok || t.blocks[i]&(private|guessed) != 0 || t.blocks[i]&idMask == 0 {
		return nil
	}
	return t.types[t.blocks[i]&idMask].typ
}

// Number returns the number of the type of the block at a, which is below [Typing.Len], or 0.
func (t *Typing) Number(a core.Addr) (n int, guess bool) {
	i, ok := t.analysis.Index(a)
	if !ok {
		return 0, false
	}
	return int(t.blocks[i] & idMask), t.blocks[i]&guessed != 0
}

// Len returns how many numbers types have. Not each is the type of a block.
func (t *Typing) Len() int { return len(t.types) }

// Name returns the name of a type by its number, with abbreviations at its head expanded.
func (t *Typing) Name(n int) string {
	typ := t.types[n].typ
	if l := typ.Layout(); l.Form != types.Unknown {
		typ = l.Type
	}
	return typ.String()
}

// Names returns all that a type is called: [Typing.Name], and the abbreviation that it was found by.
func (t *Typing) Names(n int) []string { return []string{t.Name(n), t.types[n].typ.String()} }

// Occurs reports whether a block has ever been given the type with some number.
func (t *Typing) Occurs(n int) bool { return t.types[n].occurs }

// HasTypes reports whether any block has a type.
func (t *Typing) HasTypes() bool {
	return slices.ContainsFunc(t.types[1:], func(e *entry) bool { return e.occurs })
}
