package view

import (
	"fmt"

	"github.com/camlscope/camlscope/decode/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// Index returns field i of the block that r points to, without a type.
func (d *Decoder) Index(r Ref, i int) (Ref, error) {
	b, err := d.pointee(r.Word)
	_, weak := d.weakArray(b)
	if err != nil || r.Flat || !b.Tag().Scanned() && b.Tag() != repr.DoubleArrayTag && !weak {
		const brief = 200
		return r, fmt.Errorf("%s has no field %d", value.Summary(d.Decode(r), brief), i)
	}
	if b.Tag() == repr.InfixTag {
		outer, err := d.Enclosing(b)
		if err != nil {
			return r, err
		}
		b, i = outer, i+b.Wosize()
	}
	w, err := d.Field(b, i)
	return Ref{Word: w, Flat: b.Tag() == repr.DoubleArrayTag}, err
}
