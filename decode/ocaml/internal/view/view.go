// Package view turns OCaml's words into value trees: by what memory says, by
// heuristics, and by type where one is known.
package view

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/libs"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// A Ref is a word, and what is known about it.
type Ref struct {
	Word repr.Word
	// Type is nil if it is not known.
	Type *types.Type
	// Unset says that the word is in a slot which its unit's top level has yet to fill.
	Unset bool
	// Unit says that the word is a compilation unit's module block.
	Unit bool
	// Flat says that the word is the bits of an unboxed float.
	Flat bool
	// Cast says that the user gave the type, whose "_" asks for the heuristics.
	Cast bool
	// Decoded, if set, is the value. It stands for what is no word of memory, such as a map's binding.
	Decoded *value.Value
}

// As returns r at another type.
func (r Ref) As(t *types.Type) (Ref, error) {
	if r.Decoded != nil && r.Decoded.Addr == 0 {
		return r, fmt.Errorf("%v is no word of memory, so it cannot be read at another type", r.Decoded)
	}
	return Ref{Word: r.Word, Flat: r.Flat, Unit: r.Unit, Type: t, Cast: true}, nil
}

// A Runtime knows what the words of a value alone cannot tell.
type Runtime interface {
	// Check says what is wrong with a as a pointer to a block, judging by where it
	// lies. It returns [ErrForeign] for an address outside OCaml's memory, and
	// [ErrMoved] for a block that has a newer copy.
	Check(a core.Addr) error
	// Function returns the name of the function at code and its "file:line", each if known.
	Function(code core.Addr) (name, position string)
	// EmptySlot returns the word in a slot of a weak array that holds nothing.
	EmptySlot() (repr.Word, bool)
}

// A Decoder decodes values one level at a time.
type Decoder struct {
	*repr.Reader
	Runtime Runtime
	// Options.Raw and Options.Thorough apply.
	Options value.Options
	// CustomPayload, if set, gets the first chance to decode the payload of a custom block.
	CustomPayload func(c repr.Custom) (value.Value, bool)
	// Extension, if set, finds the declaration of an exception or extension constructor.
	Extension func(name string) (types.Constructor, bool)
	// Variables, if set, returns what is known of the fields of a closure or an object of
	// some type, by their index in the whole block.
	Variables func(b repr.Block, t *types.Type) []types.Field
	// Reconstructed, if set, returns the type that the whole heap has for a block, or nil.
	// It may be slow the first time, so it is asked only where a type is polymorphic.
	Reconstructed func(a core.Addr) *types.Type

	structures *libs.Reader              // see libs
	guessWork  int                       // see guesser
	guesses    map[core.Addr]value.Value // see guess
}

// Decode returns the value that r refers to.
func (d *Decoder) Decode(r Ref) value.Value {
	if r.Decoded != nil && (!d.Options.Raw || r.Decoded.Addr == 0) {
		return *r.Decoded
	}
	if d.Options.Raw {
		r.Type = nil
	}
	if r.Unit && r.Type.Layout().Form == types.Unknown {
		if b, err := d.pointee(r.Word); err == nil && b.Tag() == 0 {
			return withoutType(d.fields(describe(value.Block, b).As(value.TupleForm), value.Tuple, b, 0))
		}
	}
	return d.typed(r, 0)
}
