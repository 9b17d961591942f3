package typing

import (
	"context"
	"math"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A Doubt is a block that fits its type, but has a field that may not fit its own.
type Doubt struct {
	Addr core.Addr
	Type *types.Type
}

// Check reconstructs types, with no guesses, and returns the blocks in doubt by address.
// What a closure or a frame holds directly is never in doubt: if that contradicts
// its type, our reading of the code may be what is wrong.
func Check(ctx context.Context, a *heap.Analysis, sources Sources) ([]Doubt, error) {
	s, err := newSolver(ctx, a, sources)
	if err != nil {
		return nil, err
	}
	s.checking = true
	s.prove()
	var doubts []Doubt
	for i, addr := range a.Addresses() {
		if len(doubts) == s.doubts {
			break
		}
		if s.blocks[i]&doubted != 0 {
			doubts = append(doubts, Doubt{addr, s.types[s.blocks[i]&idMask].typ})
		}
	}
	return doubts, ctx.Err()
}

func (s *solver) doubt(from referrer) {
	if from != noReferrer && s.blocks[from-1]&doubted == 0 {
		s.blocks[from-1] |= doubted
		s.doubts++
	}
}

// checkInts doubts a block if one of its fields is an integer that its type does not admit.
func (s *solver) checkInts(in *instance, values []uint64, from referrer) {
	if in.limits == nil {
		for i := range len(in.fields) + 1 {
			in.limits = append(in.limits, s.limit(in.typeOf(i)))
		}
	}
	if in.elem == 0 {
		values = values[:min(len(values), len(in.fields))]
	}
	last := len(in.limits) - 1
	for i, w := range values {
		i = min(i, last)
		// A pointer becomes zero, so that there is only one branch, which is seldom taken.
		if w&-(w&1) > in.limits[i] && !s.types[in.typeOf(i)].typ.AdmitsInt(int64(w)>>1) {
			s.doubt(from)
			return
		}
	}
}

// limit returns a word up to which a type admits every integer.
func (s *solver) limit(typ id) uint64 {
	const mostConstants = 256
	t := s.types[typ].typ
	if t.AdmitsInt(math.MinInt64 / 2) {
		return math.MaxUint64
	}
	var n int64
	for n < mostConstants && t.AdmitsInt(n) {
		n++
	}
	return uint64(2 * n)
}

func (in *instance) typeOf(field int) id {
	if field < len(in.fields) {
		return in.fields[field]
	}
	return in.elem
}
