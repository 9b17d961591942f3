package check

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A Mismatch is a part of a value that cannot be of its type.
type Mismatch struct {
	Path  string // from the value, such as ".name"; "" for the value itself
	Type  *types.Type
	Word  repr.Word
	Found string // what is there, such as "the integer 2"
	// Slot is the field that holds Word, or 0. InArray says that it is an array's.
	Slot    core.Addr
	InArray bool
}

// A Comparer compares single values with their types.
type Comparer struct {
	*repr.Reader
	// BoxesFloatArrays is for a compiler that was configured without flat ones.
	BoxesFloatArrays bool
	// Enter says whose fields to look at. Excuse, if set, passes over a mismatch.
	Enter  func(block core.Addr) bool
	Excuse func(Mismatch) bool
}

// Contradiction compares one value with its type, nearest parts first, up to a thousand words.
func (r Comparer) Contradiction(w repr.Word, t *types.Type) (Mismatch, bool) {
	const mostWords = 1000
	queue := []Mismatch{{Type: t, Word: w}}
	for i := 0; i < len(queue); i++ {
		at := queue[i]
		block, shape, found := r.compare(at.Word, at.Type)
		at.Found = found
		if found != "" && (r.Excuse == nil || !r.Excuse(at)) {
			return at, true
		}
		if shape == nil || block.Tag() >= repr.ForcingTag || !r.Enter(block.Addr) {
			continue
		}
		for n := range min(block.Wosize(), mostWords-len(queue)) {
			field, err := r.Field(block, n)
			if err == nil && shape.Type(n) != nil {
				queue = append(queue, Mismatch{Path: at.Path + shape.Step(n), Type: shape.Type(n), Word: field, Slot: block.FieldAddr(n), InArray: shape.Elem != nil})
			}
		}
	}
	return Mismatch{}, false
}

// compare says what w is, if it cannot be a t. Otherwise it returns the shape of its block, if that is known.
func (r Comparer) compare(w repr.Word, t *types.Type) (b repr.Block, shape *types.Shape, found string) {
	if w.IsInt() {
		if !t.AdmitsInt(w.Int()) {
			found = fmt.Sprintf("the integer %d", w.Int())
		}
		return b, nil, found
	}
	b, err := r.Block(w.Addr())
	if err != nil {
		// Only a type of which nothing is known admits an object with no fields.
		if _, anything := t.Shape(repr.ObjectTag, 0, 0); !anything {
			found = fmt.Sprintf("the word %v, which is neither a tagged integer nor a block", w.Addr())
		}
		return b, nil, found
	}
	shape, ok := t.ShapeOf(r.Reader, b)
	if !ok || shape.BoxesFloats(b.Tag()) && b.Wosize() > 0 && !r.BoxesFloatArrays {
		return b, nil, kindOf(r.Reader, b)
	}
	if want := t.Layout().Identifier; b.Tag() == repr.CustomTag && isBoxedInteger(want) {
		if custom, err := r.Custom(b); err == nil && custom.ID != want {
			return b, nil, fmt.Sprintf("a custom block of kind %q", custom.ID)
		}
	}
	return b, shape, ""
}

func isBoxedInteger(id string) bool {
	return id == repr.Int32ID || id == repr.Int64ID || id == repr.NativeintID
}
