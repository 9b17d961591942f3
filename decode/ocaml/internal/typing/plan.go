package typing

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A plan says what becomes of the blocks of one type that have one form.
type plan struct {
	key planKey
	typ id // to give them; 0 if they contradict the type
	// plain is isPlain, and is set once a block has the type.
	plain bool
	instance
	scheme      *scheme // nil if their fields have nothing to tell
	missing     string  // the unit whose type files would tell more
	collection  *collection
	byFirst     bool // the first field is part of the form
	boxesFloats bool // they are arrays of floats, and yet have pointers
	form        types.Form
}

// isPlain reports whether a header alone decides on the plan, and spreading the instance is all there is to it.
func (p *plan) isPlain() bool {
	return !p.byFirst && p.form != types.Extensible && !p.boxesFloats && p.scheme == nil && p.missing == "" && p.collection == nil
}

type planKey struct {
	tag   repr.Tag
	size  int // or anySize
	first uint64
}

// anySize stands for the sizes of a string or an array.
const anySize = -1

// plan returns what to do with a block of some type, or nil if it cannot have that type.
func (s *solver) plan(typ id, b *heap.Block) *plan {
	e, h := s.types[typ], header(b)
	p := e.lastPlan(h)
	if p == nil || p.byFirst && p.key.first != first(b) {
		p = s.findPlan(e, b)
	}
	switch {
	case p.typ == 0:
		return nil
	case p.form == types.Extensible && h.Tag() == 0:
		return s.extensionPlan(p, b)
	}
	return p
}

// lastPlan returns the plan that was last used for blocks like this one, or nil.
func (e *entry) lastPlan(h repr.Header) *plan {
	if int(h.Tag()) >= len(e.plans) {
		return nil
	}
	p := e.plans[h.Tag()]
	if p == nil || p.key.size != h.Wosize() && p.key.size != anySize {
		return nil
	}
	return p
}

func first(b *heap.Block) uint64 {
	if header(b).Wosize() == 0 {
		return 0
	}
	return b.Words[b.Index]
}

func (s *solver) findPlan(e *entry, b *heap.Block) *plan {
	h := header(b)
	typ := e.typ.Unwrapped(h.Tag())
	key, form := planKey{tag: h.Tag(), size: h.Wosize()}, typ.Layout().Form
	switch form {
	case types.Tags:
		if repr.Word(first(b)).IsInt() {
			key.first = first(b)
		}
	case types.String, types.Bytes, types.Array:
		key.size = anySize
	}
	p := e.more[key]
	if p == nil {
		p = s.newPlan(s.unifier.Close(typ, nil), b)
		p.key, p.byFirst = key, form == types.Tags
		if e.more == nil {
			e.more = map[planKey]*plan{}
		}
		e.more[key] = p
	}
	if missing := int(h.Tag()) + 1 - len(e.plans); missing > 0 {
		e.plans = append(e.plans, make([]*plan, missing)...)
	}
	e.plans[h.Tag()] = p
	return p
}

func (s *solver) newPlan(closed *types.Type, b *heap.Block) *plan {
	h := header(b)
	own := s.unifier.Generalise(closed)
	shape, fits := own.Shape(h.Tag(), h.Wosize(), first(b))
	if shape == nil {
		if cast := s.Scope.Cast(own); cast != nil {
			shape, _ = cast.Shape(h.Tag(), h.Wosize(), first(b))
			if shape != nil && !fits {
				own, closed = cast, s.unifier.Close(cast, nil)
			}
		}
	}
	switch form := own.Layout().Form; {
	case shape != nil:
		p := s.planFor(own, shape.Fields, cmp.Or(erasedElement(own), shape.Elem), h.Tag().Scanned() && !s.Reader.IsCont(h.Tag()))
		p.typ, p.form, p.boxesFloats = s.number(closed), form, shape.BoxesFloats(h.Tag())
		return p
	case own.Layout().Type.IsAnything(): // an abbreviation of Obj.t
	case fits && form == types.Unknown && closed.Kind == types.KindNamed: // it is abstract
		p := &plan{typ: s.number(closed), missing: s.Scope.Hider(closed), collection: s.collectionOf(closed)}
		if data := ephemeronData(closed); data != nil && h.Tag() == repr.AbstractTag {
			p.fields = []id{gcheap.EphemeronData: s.close(data, nil)}
		}
		return p
	}
	return &plan{}
}

// planFor returns a plan without its type.
func (s *solver) planFor(own *types.Type, fields []types.Field, elem *types.Type, scanned bool) *plan {
	if !scanned {
		return &plan{}
	}
	parts := types.Of(fields)
	sc := newScheme(own, parts, elem, linking(own, append(slices.Clip(parts), elem)))
	p := &plan{instance: *s.instance(sc, 0)}
	if len(sc.variables) > 0 {
		p.scheme = sc
	}
	return p
}

type extensionKey struct {
	*plan
	constructor uint64
}

// extensionPlan types the arguments of an exception, an effect or another extension. The
// first field is the constructor, and its first field is its name.
func (s *solver) extensionPlan(bare *plan, b *heap.Block) *plan {
	key := extensionKey{bare, first(b)}
	p := s.extensions[key]
	if p == nil {
		p = bare
		own := s.unifier.Generalise(s.types[bare.typ].typ)
		name, _ := s.Reader.ExtensionName(repr.Word(key.constructor))
		if c, ok := s.Scope.Extension(name); ok && len(c.Fields) == header(b).Wosize()-1 {
			slot := types.Field{Type: s.Scope.Env().Builtin("extension_constructor").Apply()}
			p = s.planFor(own, append([]types.Field{slot}, c.For(own.Layout().Type).Fields...), nil, true)
			p.typ = bare.typ
		}
		s.extensions[key] = p
	}
	return p
}
