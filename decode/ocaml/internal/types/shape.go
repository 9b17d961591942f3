package types

import (
	"strconv"
	"strings"
)

// The block tags that a form implies. They are the same in every release.
const (
	tagForcing     = 244
	tagLazy        = 246
	tagClosure     = 247
	tagObject      = 248
	tagInfix       = 249
	tagForward     = 250
	tagString      = 252
	tagDouble      = 253
	tagDoubleArray = 254
	tagCustom      = 255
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

// IsSelectable reports whether an expression can select the field by its name.
func (f Field) IsSelectable() bool {
	return f.Name != "" && !f.Shadowed && !strings.ContainsFunc(f.Name, endsPath)
}

func endsPath(r rune) bool { return r != '.' && !isIdentRune(r) }

// Shape describes a block of type t, given its tag, its wosize and the raw word
// in its first field, which tells polymorphic variants apart. The result is nil if
// the type is not known, and ok is false if no value of the type is such a block.
// After the first call for a type it takes constant time and allocates nothing.
func (t *Type) Shape(tag, size int, first uint64) (s *Shape, ok bool) {
	l := t.represented(tag == tagLazy || tag == tagForcing || tag == tagForward)
	if l == nil {
		return nil, true
	}
	s = l.shape(tag, size, first)
	return s, s != nil || l.Partial
}

// AdmitsInt reports whether the immediate integer n may be a value of type t.
func (t *Type) AdmitsInt(n int64) bool {
	l := t.represented(false)
	return l == nil || l.Partial || l.Form == Int || l.Form == Char && 0 <= n && n <= 255 || l.Constant(n) != nil
}

// represented returns the layout that decides what a word of type t looks like,
// or nil if none does. Unboxed types leave no trace in memory, and neither does a
// forced lazy value once the collector has dropped its box.
func (t *Type) represented(lazyBox bool) *Layout {
	for i := 0; i < maxExpansions && t != nil; i++ {
		l := t.Layout()
		switch inner, unboxed := l.Wrapped(); {
		case unboxed:
			t = inner.Type
		case l.Form == Lazy && !lazyBox:
			t = l.Elem
		case l.Form == Unknown:
			return nil
		default:
			return l
		}
	}
	return nil
}

func (l *Layout) shape(tag, size int, first uint64) *Shape {
	switch {
	case l.Form == Variant:
		if tag < len(l.shapes) && size == len(l.shapes[tag].Fields) {
			return &l.shapes[tag]
		}
	case l.Form == Tags:
		if s := l.tags[int64(first)>>1]; s != nil && first&1 == 1 && tag == 0 && size == 2 && len(s.Fields) == 2 {
			return s
		}
	case l.Form == Lazy && tag == tagForward:
		return &l.shapes[1]
	case l.admitsBlock(tag, size):
		return &l.shapes[0]
	}
	return nil
}

func (l *Layout) admitsBlock(tag, size int) bool {
	switch l.Form {
	case Float:
		return tag == tagDouble
	case String, Bytes:
		return tag == tagString
	case Custom:
		return tag == tagCustom
	case Array:
		if tag == tagDoubleArray {
			elem := l.Elem.represented(true)
			return elem == nil || elem.Form == Float
		}
		return tag == 0
	case Lazy:
		return true // represented has seen its tag
	case Function:
		return tag == tagClosure || tag == tagInfix
	case Object:
		return tag == tagObject
	case Extensible:
		return tag == tagObject && size == 2 || tag == 0 && size >= 2
	case Tuple, Record:
		return size == len(l.Fields) && (l.Flat && tag == tagDoubleArray || !l.Flat && tag == 0)
	case Module:
		return tag == 0 && size >= len(l.Fields) // a unit's block also holds its hidden values
	}
	return false
}
