package typing

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// guess names each untyped block that only one of the program's own types fits, and lets
// that spread. A tuple may look the same, so all of this is marked as guessed.
func (s *solver) guess() {
	var candidates map[planKey][]*types.Type
	s.mark = guessed | private
	var b heap.Block
	for i, a := range s.analysis.Addresses() {
		if s.blocks[i]&idMask != 0 || !s.analysis.Scan(&b, a) || b.Static || b.Size == 0 || !s.Reader.Ordinary(header(&b).Tag()) {
			continue
		}
		if candidates == nil {
			candidates = s.candidates()
		}
		if len(candidates) == 0 || s.ctx.Err() != nil {
			return
		}
		if t := s.onlyFit(candidates[planKey{tag: header(&b).Tag(), size: header(&b).Wosize()}], a); t != nil {
			s.push(uint64(a), s.close(t, nil))
			s.propagate()
		}
	}
}

// candidates returns the records and variants of the program's own units, by the form of their blocks.
func (s *solver) candidates() map[planKey][]*types.Type {
	const leastFields = 2 // one says too little
	found, named := map[planKey][]*types.Type{}, map[string]bool{}
	for _, decl := range s.Scope.OwnTypes() {
		t := decl.AnyInstance()
		l := t.Layout()
		if l.Unboxed || l.Container != types.NoContainer || l.Form != types.Record && l.Form != types.Variant || named[l.Type.String()] {
			continue
		}
		named[l.Type.String()] = true
		for tag, shape := range l.Shapes {
			// A fit is evidence only if the type of every field is known.
			if len(shape.Fields) >= leastFields && !slices.ContainsFunc(shape.Fields, isUnknown) {
				key := planKey{tag: repr.Tag(tag), size: len(shape.Fields)}
				found[key] = append(found[key], t)
			}
		}
	}
	return found
}

func isUnknown(f types.Field) bool { return f.Type.Layout().Form == types.Unknown }

// onlyFit returns the one candidate that the block at a fits, unless it fits a list too.
func (s *solver) onlyFit(candidates []*types.Type, a core.Addr) (only *types.Type) {
	const depth = 3
	for _, t := range candidates {
		if s.fits(t, uint64(a), depth) {
			if only != nil {
				return nil
			}
			only = t
		}
	}
	if only != nil && s.fits(s.Scope.Env().Builtin("list").Apply(types.Hole), uint64(a), depth) {
		return nil
	}
	return only
}

// fits reports whether a value agrees with a type down to some depth, and with the types
// that its parts are known to have.
func (s *solver) fits(t *types.Type, w uint64, depth int) bool {
	const mostFields = 64
	if repr.Word(w).IsInt() {
		return t.AdmitsInt(repr.Word(w).Int())
	}
	var b heap.Block
	if !s.analysis.Scan(&b, core.Addr(w)) || b.Size == 0 {
		return t.Layout().Form == types.Unknown || t.Layout().Form == types.Function
	}
	h := header(&b)
	shape, ok := t.Shape(h.Tag(), h.Wosize(), first(&b))
	if shape == nil || !h.Tag().Scanned() || h.Tag().IsFunction() {
		return ok
	}
	if i, _ := s.analysis.Index(b.Addr); s.blocks[i]&private == 0 && s.blocks[i]&idMask != 0 {
		return types.SameDefinition(s.types[s.blocks[i]&idMask].typ, t.Unwrapped(h.Tag()))
	}
	for i, field := range contents(&b)[:min(h.Wosize(), mostFields)] {
		if depth > 0 && !s.fits(shape.Type(i), field, depth-1) {
			return false
		}
	}
	return true
}
