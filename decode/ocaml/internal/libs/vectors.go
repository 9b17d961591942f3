package libs

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// vectors describes the growable arrays of Batteries and Containers. An array and
// a length are too common to be evidence, so both need their type.
var vectors = []*Descriptor{
	{Name: "BatDynArray", Form: value.SequenceForm, Levels: 1, types: []string{"BatDynArray.t"}, read: (*Reader).batDynArray},
	{Name: "CCVector", Form: value.SequenceForm, Levels: 1, types: []string{"CCVector.t"}, read: (*Reader).ccVector},
}

// batDynArray reads {arr; len; resize}.
func (r *Reader) batDynArray(b repr.Block) (Contents, bool) {
	f, isRecord := r.fields(b, 0, 3)
	c, ok := r.prefix(f[0], f[1])
	return c, isRecord && ok
}

// ccVector reads {size; vec}.
func (r *Reader) ccVector(b repr.Block) (Contents, bool) {
	f, isRecord := r.fields(b, 0, 2)
	c, ok := r.prefix(f[1], f[0])
	return c, isRecord && ok
}
