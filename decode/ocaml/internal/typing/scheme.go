package typing

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A scheme has the types of a block and its fields in terms of some variables. What those
// stand for in one block is a tuple type, so that it has an id too. Every step on such
// ids is remembered, and the blocks of a large structure cost a few look-ups each.
type scheme struct {
	own       *types.Type
	fields    []*types.Type
	elem      *types.Type
	variables []*types.Type
	open      []int // the fields that have any of them

	matches   map[match]id
	instances map[id]*instance
}

// A match is a part of a scheme with the type that it has in some block.
type match struct {
	part *types.Type
	typ  id
}

// An instance is a scheme with what is known of its variables filled in.
type instance struct {
	own, elem id
	fields    []id
	complete  bool // every variable is known
	// limits has, for each field and then for the elements, a word up to which integers are admitted.
	limits []uint64
}

func newScheme(own *types.Type, fields []*types.Type, elem *types.Type, variables []*types.Type) *scheme {
	sc := &scheme{own: own, fields: fields, elem: elem, variables: variables, matches: map[match]id{}, instances: map[id]*instance{}}
	for i, f := range fields {
		if sc.mentions(f) {
			sc.open = append(sc.open, i)
		}
	}
	return sc
}

func (sc *scheme) mentions(t *types.Type) bool {
	return slices.ContainsFunc(types.Variables(t), func(v *types.Type) bool { return slices.Contains(sc.variables, v) })
}

// linking returns the variables through which one part can tell of another: those that
// occur in a field, and also in own or in another field.
func linking(own *types.Type, fields []*types.Type) (variables []*types.Type) {
	seen := types.Variables(own)
	for _, f := range fields {
		for _, v := range types.Variables(f) {
			if !slices.Contains(seen, v) {
				seen = append(seen, v)
			} else if !slices.Contains(variables, v) {
				variables = append(variables, v)
			}
		}
	}
	return variables
}

// match returns what the variables stand for if a part of the scheme has a type.
func (s *solver) match(sc *scheme, part *types.Type, typ id) id {
	if typ == 0 || len(sc.variables) == 0 {
		return 0
	}
	known, ok := sc.matches[match{part, typ}]
	if !ok {
		b := types.Bindings{}
		s.unifier.Match(part, s.types[typ].typ, b)
		known = s.close(&types.Type{Kind: types.KindTuple, Args: sc.variables}, b)
		sc.matches[match{part, typ}] = known
	}
	return known
}

// learn adds to what is known of the variables all that some values tell.
func (s *solver) learn(sc *scheme, known id, values []uint64) id {
	for _, i := range sc.open {
		if i < len(values) {
			typ := s.told(values[i])
			if typ == 0 {
				known = s.learnFromModule(sc, known, sc.fields[i], values[i])
			}
			known = s.join(known, s.match(sc, sc.fields[i], typ))
		}
	}
	if sc.elem != nil {
		var last id
		for _, w := range values {
			if typ := s.told(w); typ != last {
				known, last = s.join(known, s.match(sc, sc.elem, typ)), typ
			}
		}
	}
	return known
}

// learnFromModule is learn for a part that is a constant module. Its block has no one type, but its functions do.
func (s *solver) learnFromModule(sc *scheme, known id, part *types.Type, w uint64) id {
	var b heap.Block
	l := part.Layout()
	if l.Form != types.Module || repr.Word(w).IsInt() || !s.analysis.Scan(&b, core.Addr(w)) {
		return known
	}
	if !b.Static || b.Damaged || header(&b).Tag() != 0 || header(&b).Wosize() != len(l.Fields) {
		return known
	}
	for i, field := range contents(&b) {
		known = s.join(known, s.match(sc, l.Fields[i].Type, s.told(field)))
	}
	return known
}

// told returns the type that a value has for every one of its referrers.
func (s *solver) told(w uint64) id {
	if repr.Word(w).IsInt() {
		return 0
	}
	i, ok := s.analysis.Index(core.Addr(w))
	switch {
	case !ok:
		return 0
	case s.blocks[i]&private == 0 && s.blocks[i]&idMask != 0:
		return s.blocks[i] & idMask
	}
	return s.staticFunction(core.Addr(w))
}

func (s *solver) instance(sc *scheme, known id) *instance {
	if in := sc.instances[known]; in != nil {
		return in
	}
	b, tuple := types.Bindings{}, s.types[known].typ
	for i, t := range tuple.Args {
		b[sc.variables[i]] = t
	}
	in := &instance{own: s.close(sc.own, b), elem: s.close(sc.elem, b), complete: len(sc.variables) == 0 || !s.unifier.IsOpen(tuple)}
	for _, f := range sc.fields {
		in.fields = append(in.fields, s.close(f, b))
	}
	sc.instances[known] = in
	return in
}
