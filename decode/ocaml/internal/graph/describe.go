package graph

import (
	"cmp"
	"fmt"
	"math/bits"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/libs"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// longestRecord is the most fields that a block can have without being taken for an array.
const longestRecord = 32

// shape returns what a type says of the block at a: nil if nothing, or if they disagree.
func (g *Graph) shape(a core.Addr, t *types.Type) *types.Shape {
	if t == nil {
		return nil
	}
	b, err := g.reader.Block(a)
	if err != nil {
		return nil
	}
	s, _ := t.ShapeOf(g.reader, b)
	return s
}

// Step implements [heap.Runtime].
func (g *Graph) Step(from core.Addr, t heap.Type, i int) (string, heap.Type) {
	p := g.pathTypes.value(int(t))
	word, _ := g.reader.Word(from - repr.WordSize) // the block has been scanned
	switch h := repr.Header(word); {
	case h == 0:
		return "", t
	case h.Tag() == repr.InfixTag:
		return "", g.handle(pathType{p.typ, h.Wosize()})
	case g.reader.IsCont(h.Tag()):
		return heap.Elided, 0
	case h.Tag() == repr.ClosureTag:
		return g.closureField(repr.Block{Addr: from, Header: h}, i, p.infix), 0
	case h.Tag() == repr.ObjectTag:
		s := &types.Shape{Fields: g.instanceVariables(from)}
		return s.Step(i), 0
	}
	typ, guess := g.typeAt(from, p.typ)
	if guess {
		return fmt.Sprintf(".(%d)", i), 0
	}
	s := g.shape(from, typ)
	return s.Step(i), g.handle(pathType{typ: s.Type(i)})
}

// Describe implements [heap.Runtime].
func (g *Graph) Describe(a core.Addr, t heap.Type) heap.Description {
	b, err := g.reader.Block(a)
	if err != nil {
		return heap.Description{Kind: "invalid", Shape: "invalid", Name: "damaged block"}
	}
	d := g.describe(b)
	if d.Code {
		return d
	}
	typ, guess := g.typeAt(a, g.pathTypes.value(int(t)).typ)
	if s := g.shape(a, typ); s != nil {
		g.countTyped(&d, b, typ)
		if s.Elem != nil && b.Tag() != repr.ForwardTag {
			d.Elements = int64(b.Wosize())
		}
		d.Name, d.Chain, d.Guess = cmp.Or(libs.PublicName(typ), s.Name), s.Name, guess
		d.Links, d.Joint = links(typ, s)
	} else if typ != nil && typ.Kind == types.KindNamed && typ.Layout().Form == types.Unknown {
		g.countTyped(&d, b, typ)
		d.Name, d.Guess = typ.String(), guess
	}
	return d
}

// links returns the fields of a constructor that have its own type, and whether
// those are all. A record with such a field is a ring, which has no first cell.
func links(t *types.Type, s *types.Shape) (fields uint32, all bool) {
	own := t.Layout()
	if own.Form != types.Variant || len(s.Fields) > longestRecord {
		return 0, false
	}
	for i, f := range s.Fields {
		if f.Type != nil && f.Type.Layout().Form == types.Variant && f.Type.Layout().Type.String() == s.Name {
			fields |= 1 << i
		}
	}
	return fields, bits.OnesCount32(fields) == len(s.Fields)
}

func sized(n int, noun string) string {
	if n >= largeShape {
		return fmt.Sprintf("%d or more %ss", largeShape, noun)
	}
	return value.Plural(n, noun)
}

// describe says what memory alone tells of a block.
func (g *Graph) describe(b repr.Block) heap.Description {
	named := func(kind, name string) heap.Description {
		return heap.Description{Kind: kind, Shape: name + ", " + sized(b.Wosize(), "word"), Name: name}
	}
	switch tag := b.Tag(); {
	case g.reader.Ordinary(tag):
		return g.describeOrdinary(b)
	case tag == repr.StringTag:
		return named("string", "string")
	case tag == repr.DoubleTag:
		return heap.Description{Kind: "double", Shape: "float", Name: "float"}
	case tag == repr.DoubleArrayTag:
		d := named("double_array", "float array")
		d.Elements = int64(b.Wosize())
		return d
	case tag.IsFunction():
		d := named("closure", "closure")
		d.Name, d.Code = "closure "+abridge(g.source(g.slowCode(b))), true
		return d
	case tag == repr.CustomTag:
		c, _ := g.reader.Custom(b) // Scan has called it damaged otherwise
		return heap.Description{Kind: "custom", Shape: "custom " + c.ID, Name: customName(c)}
	case tag == repr.ObjectTag:
		return named("object", "object")
	case tag == repr.ForwardTag:
		return named("forward", "forced lazy value")
	case g.reader.IsCont(tag):
		return named("continuation", "continuation")
	case tag == repr.AbstractTag:
		d := named("abstract", "abstract block")
		if all, _ := g.rt.Ephemerons(); all.Contains(b.Addr) {
			d.Name = "weak array or ephemeron"
		}
		return d
	}
	return named("lazy", "lazy value")
}

func customName(c repr.Custom) string {
	if c.IsBigarray() {
		return "Bigarray"
	}
	known := map[string]string{
		repr.Int32ID: "int32", repr.Int64ID: "int64", repr.NativeintID: "nativeint",
		repr.ChannelID: "channel", repr.MutexID: "Mutex.t", repr.ZarithID: "Z.t",
	}
	return cmp.Or(known[c.ID], "custom block "+c.ID)
}
