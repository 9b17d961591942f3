package view

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/libs"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// cons is the syntax of a list that does not end in [].
var cons = &value.Syntax{Sep: " ::", Arguments: true}

func (d *Decoder) typedList(b repr.Block, t *types.Type) (value.Value, bool) {
	l := d.libs().MeasureList(repr.Word(b.Addr), nil)
	if l.Cells == 0 || len(t.Args) != 1 {
		return value.Value{}, false
	}
	return d.list(b, l, t.Args[0], t), true
}

// list shows the cells that a walk from b has found. A tail that is no list comes last, as
// a value of the list's own type, which it contradicts.
func (d *Decoder) list(b repr.Block, l libs.Extent, element, own *types.Type) value.Value {
	heads := func(from int) value.Cursor {
		return entries(d.libs().List(repr.Word(b.Addr), from), func(e libs.Entry) value.Value { return d.typed(Ref{Word: e.Data, Type: element}, 0) })
	}
	v := describe(value.Block, b).As(value.SequenceForm)
	v.Syntax, v.Len, v.Children = value.List, l.Cells, heads
	switch l.End {
	case libs.NilEnd:
		return v
	case libs.UnknownEnd:
		v.Len = -1
		return v
	}
	v.Syntax, v.Len, v.Loose = cons, l.Cells+1, true
	v.Children = func(i int) value.Cursor {
		next := heads(min(i, l.Cells))
		return func() (value.Child, bool) {
			i++
			switch {
			case i <= l.Cells:
				return next()
			case i > l.Cells+1:
				return value.Child{}, false
			case l.End == libs.CyclicEnd:
				return value.Child{Value: value.CycleAt(l.Last.Addr())}, true
			}
			return value.Child{Value: d.typed(Ref{Word: l.Last, Type: own}, 0)}, true
		}
	}
	return v
}
