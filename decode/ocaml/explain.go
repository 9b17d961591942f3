package ocaml

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/value"
)

// Explain returns the picture of the block that an expression points to, with
// at most limit of its words, 0 meaning all.
func (t *Target) Explain(expr string, o value.Options, limit int) (value.Picture, error) {
	ref, err := t.eval(expr, o)
	if err != nil {
		return value.Picture{}, err
	}
	var place gcheap.Pointee
	if !ref.Flat && !ref.Word.IsInt() {
		place = t.rt.LocateExactly(ref.Word.Addr())
	}
	picture := t.decoder(o).Explain(ref, limit, func(colour uint8) string {
		switch {
		case place.Region.Major():
			return t.rt.ColourName(colour)
		case place.Region.Kind == gcheap.MinorRegion:
			return "means nothing in a minor heap"
		}
		return "never collected"
	})
	if place.State != gcheap.Unknown {
		picture.Region = place.String()
	}
	return picture, nil
}
