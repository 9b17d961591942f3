package types

import (
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A Shape is what a type says about one block. A nil *Shape says nothing.
type Shape struct {
	Name        string       // of the type, with abbreviations at its head expanded
	Constructor *Constructor // if the block is a case of a variant
	Fields      []Field      // by position in the block
	Elem        *Type        // the type of every field, in an array or a forced lazy value
}

// Type returns the type of field i.
func (s *Shape) Type(i int) *Type {
	switch {
	case s == nil:
		return nil
	case i < len(s.Fields):
		return s.Fields[i].Type
	}
	return s.Elem
}

// Step returns the expression suffix that selects field i: ".name" or ".(3)".
func (s *Shape) Step(i int) string {
	if s != nil && i < len(s.Fields) && s.Fields[i].IsSelectable() {
		return "." + s.Fields[i].Name
	}
	return ".(" + strconv.Itoa(i) + ")"
}

// BoxesFloats reports whether a block with some tag has pointers where an array of floats has the floats themselves.
func (s *Shape) BoxesFloats(tag repr.Tag) bool {
	return tag == 0 && s != nil && s.Elem.Layout().Form == Float
}

// IsSelectable reports whether an expression can select the field by its name.
func (f Field) IsSelectable() bool {
	return f.Name != "" && !f.Shadowed && !strings.ContainsFunc(f.Name, endsPath)
}

func endsPath(r rune) bool { return r != '.' && !isIdentRune(r) }

// Shape describes a block of type t, given its tag, its wosize and the raw word
// in its first field, which tells polymorphic variants apart. The result is nil if
// the type is not known, and ok is false if no value of the type is such a block.
// After the first call for a type it takes constant time and allocates nothing.
func (t *Type) Shape(tag repr.Tag, size int, first uint64) (s *Shape, ok bool) {
	l := t.Unwrapped(tag).Layout()
	if l.Form == Unknown {
		return nil, true
	}
	s = l.shape(tag, size, first)
	return s, s != nil || l.Partial
}

// ShapeOf is [Type.Shape] for a block that r can read.
func (t *Type) ShapeOf(r *repr.Reader, b repr.Block) (s *Shape, ok bool) {
	first, _ := r.Word(b.Addr) // an empty block has none, and needs none
	return t.Shape(b.Tag(), b.Wosize(), first)
}

// AdmitsInt reports whether the immediate integer n may be a value of type t.
func (t *Type) AdmitsInt(n int64) bool {
	l := t.Unwrapped(0).Layout()
	return l.Form == Unknown || l.Partial || l.Form == Int || l.Form == Char && 0 <= n && n <= 255 || l.Constant(n) != nil
}

// Unwrapped returns the type whose layout a block of type t has, given its tag. Unboxed types
// leave no trace in memory, and neither does a forced lazy value once the collector has dropped its box.
func (t *Type) Unwrapped(tag repr.Tag) *Type {
	for range maxExpansions {
		l := t.Layout()
		switch inner, unboxed := l.Wrapped(); {
		case unboxed:
			t = inner.Type
		case l.Form == Lazy && tag != repr.LazyTag && tag != repr.ForcingTag && tag != repr.ForwardTag:
			t = l.Elem
		default:
			return t
		}
	}
	return nil
}

func (l *Layout) shape(tag repr.Tag, size int, first uint64) *Shape {
	switch {
	case l.Form == Variant:
		if int(tag) < len(l.Shapes) && size == len(l.Shapes[tag].Fields) {
			return &l.Shapes[tag]
		}
	case l.Form == Tags:
		if s := l.tags[int64(first)>>1]; s != nil && first&1 == 1 && tag == 0 && size == 2 && len(s.Fields) == 2 {
			return s
		}
	case l.Form == Lazy && tag == repr.ForwardTag:
		return &l.Shapes[1]
	case l.admitsBlock(tag, size):
		return &l.Shapes[0]
	}
	return nil
}

func (l *Layout) admitsBlock(tag repr.Tag, size int) bool {
	switch l.Form {
	case Float:
		return tag == repr.DoubleTag
	case String, Bytes:
		return tag == repr.StringTag
	case Custom:
		return tag == repr.CustomTag
	case Array:
		if tag == repr.DoubleArrayTag {
			form := l.Elem.Unwrapped(repr.LazyTag).Layout().Form
			return form == Unknown || form == Float
		}
		return tag == 0
	case Lazy:
		return true // Unwrapped has seen its tag
	case Function:
		return tag.IsFunction()
	case Object:
		return tag == repr.ObjectTag
	case Extensible:
		return tag == repr.ObjectTag && size == 2 || tag == 0 && size >= 2
	case Tuple, Record:
		return size == len(l.Fields) && (l.Flat && tag == repr.DoubleArrayTag || !l.Flat && tag == 0)
	case Module:
		return tag == 0 && size >= len(l.Fields) // a unit's block also holds its hidden values
	}
	return false
}
