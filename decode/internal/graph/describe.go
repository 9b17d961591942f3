package graph

import (
	"fmt"
	"math/bits"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/repr"
	"github.com/camlscope/camlscope/decode/types"
	"github.com/camlscope/camlscope/decode/value"
)

// shape returns what a type says of the block at a: nil if nothing, or if they disagree.
func (g *Graph) shape(a core.Addr, t *types.Type) *types.Shape {
	if t == nil {
		return nil
	}
	b, err := g.reader.Block(a)
	if err != nil {
		return nil
	}
	first, _ := g.reader.Field(b, 0) // an atom has none
	s, _ := t.Shape(int(b.Tag()), b.Wosize(), uint64(first))
	return s
}

// Step implements [heap.Runtime].
func (g *Graph) Step(from core.Addr, t heap.Type, i int) (string, heap.Type) {
	p := g.places.value(int(t))
	word, _ := g.reader.Word(from - repr.WordSize) // the block has been scanned
	switch h := repr.Header(word); {
	case h == 0:
		return "", t
	case h.Tag() == repr.InfixTag:
		return "", g.handle(place{p.typ, h.Wosize()})
	case g.reader.IsCont(h.Tag()):
		return heap.Elided, 0
	case h.Tag() == repr.ClosureTag:
		if g.hasEnv {
			start, _ := g.reader.EnvStart(repr.Block{Addr: from, Header: h})
			i += start
		}
		return fmt.Sprintf(".(%d)", i-p.infix), 0
	}
	s := g.shape(from, p.typ)
	return s.Step(i), g.handle(place{typ: s.Type(i)})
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
	typ := g.places.value(int(t)).typ
	if s := g.shape(a, typ); s != nil {
		if d.Guess && !isContainer(typ) {
			d.Elements, d.Levels = 0, 0
		}
		if s.Elem != nil && b.Tag() != repr.ForwardTag {
			d.Elements = int64(b.Wosize())
		}
		d.Name, d.Chain, d.Guess = s.Name, s.Name, false
	} else if typ != nil && typ.Kind == types.KindNamed && typ.Layout().Form == types.Unknown {
		d.Name, d.Guess = typ.String(), false
	}
	return d
}

func isContainer(t *types.Type) bool { return t.Layout().Container != types.NoContainer }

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
	case tag == repr.ClosureTag || tag == repr.InfixTag:
		d := named("closure", "closure")
		d.Name, d.Code = "closure "+g.source(g.slowCode(b)), true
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
	if name, ok := known[c.ID]; ok {
		return name
	}
	return "custom block " + c.ID
}

// describeOrdinary recognises the standard collections by their first block or
// two, since a description must not cost a walk.
func (g *Graph) describeOrdinary(b repr.Block) heap.Description {
	const longestRecord = 32
	d := heap.Description{Kind: "block", Shape: fmt.Sprintf("tag %d, %s", b.Tag(), sized(b.Wosize(), "field"))}
	d.Name = value.Count(b.Wosize()) + "-field block"
	if b.Tag() != 0 {
		d.Name += fmt.Sprintf(" with tag %d", b.Tag())
		return d
	}
	switch {
	case b.Wosize() > longestRecord:
		d.Name, d.Elements = "array", int64(b.Wosize())
	case g.isHashtbl(b):
		d.Name, d.Elements, d.Levels = "Hashtbl", g.number(b, 0), 2
	case g.isQueue(b):
		d.Name, d.Elements, d.Levels = "Queue", g.number(b, 0), 1
	case b.Wosize() == 5 && g.isBalanced(b):
		d.Name, d.Chain = "Map", "Map"
	case b.Wosize() == 4 && g.isBalanced(b):
		d.Name, d.Chain = "Set", "Set"
	case b.Wosize() == 2 && g.sub(b, 1).Wosize() == 2:
		d.Chain = "list"
	default:
		return d
	}
	d.Guess = true
	return d
}

// number returns the integer in a field, or -1.
func (g *Graph) number(b repr.Block, i int) int64 {
	if w, err := g.reader.Field(b, i); err == nil && w.IsInt() {
		return w.Int()
	}
	return -1
}

// sub returns the block of tag 0 in a field, or one of size 0.
func (g *Graph) sub(b repr.Block, i int) repr.Block {
	if w, err := g.reader.Field(b, i); err == nil && !w.IsInt() {
		if sub, err := g.reader.Block(w.Addr()); err == nil && sub.Tag() == 0 {
			return sub
		}
	}
	return repr.Block{}
}

// isHashtbl checks for {size; data; seed; initial_size}. The last is negated during an iteration.
func (g *Graph) isHashtbl(b repr.Block) bool {
	initial, err := g.reader.Field(b, 3)
	buckets := g.sub(b, 1).Wosize()
	return b.Wosize() == 4 && err == nil && initial.IsInt() && g.number(b, 0) >= 0 && g.number(b, 2) >= 0 &&
		buckets >= 16 && bits.OnesCount(uint(buckets)) == 1 && bits.OnesCount64(uint64(max(initial.Int(), -initial.Int()))) == 1
}

// isQueue checks for {length; first; last}.
func (g *Graph) isQueue(b repr.Block) bool {
	first, last := g.sub(b, 1), g.sub(b, 2)
	return b.Wosize() == 3 && g.number(b, 0) > 1 && first.Wosize() == 2 && last.Wosize() == 2 &&
		g.number(last, 1) == 0 && g.sub(first, 1).Wosize() == 2
}

// isBalanced checks for a node of a Map or Set, with its subtrees first and
// last but one, and its height last.
func (g *Graph) isBalanced(b repr.Block) bool {
	last := b.Wosize() - 1
	height := func(i int) int64 {
		if sub := g.sub(b, i); sub.Wosize() == b.Wosize() {
			return g.number(sub, last)
		} else if g.number(b, i) == 0 {
			return 0
		}
		return -1
	}
	l, r := height(0), height(last-1)
	return min(l, r) >= 0 && max(l, r) > 0 && max(l, r)-min(l, r) <= 2 && g.number(b, last) == max(l, r)+1
}
