package graph

import (
	"context"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A typing gives a type name to each block that a typed global leads to.
type typing struct {
	names  numbering[string] // the first is empty
	blocks []uint32          // by Index: a name's number, with the opaque bit

	ofShape map[*types.Shape]uint32
	ofType  map[*types.Type]uint32
}

// opaque marks a name that came from an abstract type. It says nothing of the
// block's fields, and gives way to a type that does.
const opaque = 1 << 31

func isOpen(name uint32) bool { return name == 0 || name&opaque != 0 }

// nameOf returns the number of a block's type name, or 0.
func (t *typing) nameOf(a *heap.Analysis, b *heap.Block) uint32 {
	i, _ := a.Index(b.Addr)
	return t.blocks[i] &^ opaque
}

// A typedPointer waits to be followed.
type typedPointer struct {
	addr core.Addr
	typ  *types.Type
}

// carryTypes follows typed pointers from the roots. A block that contradicts
// its type, as after Obj.magic, stays untyped.
func (g *Graph) carryTypes(ctx context.Context, a *heap.Analysis) (*typing, error) {
	if g.typed != nil {
		return g.typed, nil
	}
	const task, batchSize = "Following types", 32
	observer := g.rt.Process().Observer()
	defer observer.Step(task, int64(a.Len()), int64(a.Len()))
	t := &typing{blocks: make([]uint32, a.Len()), ofShape: map[*types.Shape]uint32{}, ofType: map[*types.Type]uint32{}}
	t.names.number("")
	g.nameGlobals()
	var stack []typedPointer
	for _, r := range g.roots {
		if typ := g.places.value(int(r.Type)).typ; typ != nil {
			stack = append(stack, typedPointer{r.Addr, typ})
		}
	}
	var batch [batchSize]typedPointer
	var names [batchSize]*uint32
	var b heap.Block
	for round, done := 0, 0; len(stack) > 0; round++ {
		if round%4096 == 0 {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			observer.Step(task, int64(min(done, a.Len()-1)), int64(a.Len()))
		}
		n := copy(batch[:], stack[max(0, len(stack)-batchSize):])
		stack, done = stack[:len(stack)-n], done+n
		for _, p := range batch[:n] {
			a.Prefetch(p.addr)
		}
		// A loop with nothing but look-ups has their cache misses overlap.
		open := batch[:0]
		for _, p := range batch[:n] {
			if i, ok := a.Index(p.addr); ok && isOpen(t.blocks[i]) {
				names[len(open)], open = &t.blocks[i], append(open, p)
			}
		}
		for i, p := range open {
			if isOpen(*names[i]) && a.Scan(&b, p.addr) {
				stack = t.visit(stack, names[i], &b, p.typ)
			}
		}
	}
	g.typed = t
	return t, nil
}

// visit names a block and pushes its fields.
func (t *typing) visit(stack []typedPointer, name *uint32, b *heap.Block, typ *types.Type) []typedPointer {
	if b.Size == 0 {
		if len(b.Fields) == 1 && *name == 0 { // a signpost
			*name = opaque
			stack = append(stack, typedPointer{core.Addr(b.Fields[0]), typ})
		}
		return stack
	}
	h := header(b)
	s, ok := typ.Shape(int(h.Tag()), h.Wosize(), b.Words[b.Index])
	if s == nil {
		if ok && typ.Kind == types.KindNamed {
			*name = opaque | numberOnce(t, t.ofType, typ, typ.String)
		}
		return stack
	}
	*name = numberOnce(t, t.ofShape, s, func() string { return s.Name })
	if h.Tag() == repr.ClosureTag {
		return stack
	}
	for i, w := range b.Fields {
		if field := s.Type(i); field != nil && !repr.Word(w).IsInt() {
			stack = append(stack, typedPointer{core.Addr(w), field})
		}
	}
	return stack
}

func numberOnce[K comparable](t *typing, known map[K]uint32, key K, name func() string) uint32 {
	n, ok := known[key]
	if !ok {
		n = uint32(t.names.number(name()))
		known[key] = n
	}
	return n
}
