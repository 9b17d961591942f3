package typing

import (
	"strings"

	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/libs"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// A collection is an abstract type that package libs can read, even without its library's .cmt.
type collection struct {
	*libs.Descriptor
	key, data id
}

// collectionOf returns nil for any other type.
func (s *solver) collectionOf(closed *types.Type) *collection {
	d, key, data := libs.For(closed)
	if d == nil {
		return nil
	}
	c := &collection{Descriptor: d, data: s.close(data, nil)}
	if d.Form == value.MapForm {
		c.key = s.close(key, nil)
	}
	return c
}

// spreadEntries pushes the keys and data of a collection. The cells between stay untyped.
func (s *solver) spreadEntries(c *collection, b *heap.Block) {
	contents, ok := c.Read(&libs.Reader{Reader: s.Reader, Budget: s.analysis.Len()}, repr.Block{Addr: b.Addr, Header: header(b)})
	if !ok || contents.Entries == nil {
		return
	}
	next := contents.Entries(0)
	for range s.analysis.Len() {
		e, more := next()
		if !more || e.Err != nil {
			return
		}
		if !e.Flat && !e.Absent {
			s.push(uint64(e.Key), c.key)
			s.push(uint64(e.Data), c.data)
		}
	}
}

// ephemeronData returns the type of the data of an ephemeron, or nil for any other type.
// Each of the standard library's ephemerons has it as its last parameter.
func ephemeronData(closed *types.Type) *types.Type {
	for _, alias := range append([]*types.Type{closed}, closed.Layout().Names...) {
		if d := alias.Decl; strings.HasPrefix(d.Name, "Ephemeron.") && d.Arity > 0 && d.Arity <= len(alias.Args) {
			return alias.Args[d.Arity-1]
		}
	}
	return nil
}

// erasedElement returns the type of the elements of an array that its library declares as
// one of Obj.t, or nil for any other type. Base's queues and stacks are made of these.
func erasedElement(t *types.Type) *types.Type {
	for _, alias := range t.Layout().Names {
		if name := alias.Decl.Name; len(alias.Args) == 1 && (name == "Base.Option_array.t" || name == "Base.Uniform_array.t") {
			return alias.Args[0]
		}
	}
	return nil
}
