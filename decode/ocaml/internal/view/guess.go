package view

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/libs"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// A value has one budget for guessing, counted in blocks looked at. In a dense
// graph every block can start a long list, and each walk would take the most.
const (
	guessBudget = 30_000
	// lateBudget is how far each guess may still look after that.
	lateBudget = 8
)

// guesser returns the reader for the next guess.
func (d *Decoder) guesser() *libs.Reader {
	guesser := *d.libs()
	guesser.Check = func(w repr.Word) (repr.Block, error) {
		d.guessWork++
		return d.pointee(w)
	}
	if d.guessWork > guessBudget && !d.Options.Thorough {
		guesser.Budget = lateBudget
	}
	return &guesser
}

// guess shows a constructor's block as what its invariants say that it is.
// A value may be laid out several times before it fits the screen, so the guesses
// that the budget has paid for are kept.
func (d *Decoder) guess(b repr.Block) value.Value {
	if v, ok := d.guesses[b.Addr]; ok {
		return v
	}
	before := d.guessWork
	v := d.guessAnew(b)
	if before <= guessBudget && d.guessWork-before > lateBudget {
		if d.guesses == nil {
			d.guesses = map[core.Addr]value.Value{}
		}
		d.guesses[b.Addr] = v
	}
	return v
}

func (d *Decoder) guessAnew(b repr.Block) value.Value {
	if b.Tag() != 0 {
		return d.block(b)
	}
	if c, ok := d.guesser().Guess(b); ok {
		return guessed(d.contents(b, collection{Contents: c}), c.Name)
	}
	if b.Wosize() == 2 {
		return d.pair(b)
	}
	if v, ok := d.exception(b); ok {
		return guessed(v, "exception")
	}
	if b.Wosize() == 1 && d.isPending(b) {
		return guessed(opaque(value.Block, b, "pending promise"), "Lwt promise")
	}
	if d.looksLikeArray(b) {
		return guessed(d.fields(describe(value.Block, b).As(value.SequenceForm), value.Array, b, 0), "array")
	}
	return d.block(b)
}

func (d *Decoder) isPending(b repr.Block) bool {
	p, ok := d.guesser().Promise(repr.Word(b.Addr))
	return ok && p.State == libs.Pending
}

func guessed(v value.Value, what string) value.Value {
	v.Guess = what
	return v
}

// pair decides between a list, an exception with one argument and a tuple.
func (d *Decoder) pair(b repr.Block) value.Value {
	var heads classes
	l := d.guesser().MeasureList(repr.Word(b.Addr), func(head repr.Word) bool { return heads.add(d, head) })
	isList := heads.uniform() && (l.End != libs.BadEnd || l.Cells > 2 && d.invalid(l.Last))
	if v, ok := d.exception(b); ok && (!isList || l.Cells == 1) {
		return guessed(v, "exception")
	}
	if isList {
		return guessed(d.list(b, l, nil, nil), "list")
	}
	return d.pairs(b, l.Cells)
}

// pairs shows the next n cells of a chain that is no list as tuples. Asking
// again at each cell whether the rest is a list would take quadratic time, so
// only a short rest is asked.
func (d *Decoder) pairs(b repr.Block, n int) value.Value {
	const short = 8
	return withoutType(describe(value.Block, b).As(value.TupleForm)).Indexed(value.Tuple, 2, func(i int) value.Child {
		decode := d.untyped
		if i == 1 && n > short {
			decode = func(w repr.Word) value.Value {
				next, _ := d.pointee(w) // measured already
				return d.pairs(next, n-1)
			}
		}
		return value.Child{Step: step(i), Value: d.field(b, i, decode)}
	})
}

func (d *Decoder) invalid(w repr.Word) bool {
	_, err := d.pointee(w)
	return err != nil && !w.IsInt()
}

// exception recognises a constructor followed by its arguments.
func (d *Decoder) exception(b repr.Block) (value.Value, bool) {
	first, err := d.Field(b, 0)
	if err != nil || b.Wosize() < 2 {
		return value.Value{}, false
	}
	name, ok := d.ExtensionName(first)
	if !ok {
		return value.Value{}, false
	}
	v := named(value.Block, b, value.Safe(name)).As(value.ConstructorForm)
	v.Name = name
	if b.Wosize() == 2 {
		return d.fields(v, value.Apply, b, 1), true
	}
	return d.fields(v, value.ApplyMany, b, 1), true
}

// looksLikeArray reports whether b is longer than tuples are, with fields that could share a type.
func (d *Decoder) looksLikeArray(b repr.Block) bool {
	const shortest, sample = 8, 64
	var fields classes
	for i := range min(b.Wosize(), sample) {
		w, _ := d.Field(b, i) // one that cannot be read has no class
		fields.add(d, w)
	}
	return b.Wosize() >= shortest && fields.uniform()
}

// classes is a set of sorts of value, such that one type's values are all of one sort.
type classes uint8

const (
	variantClass classes = 1 << iota // integers and constructors' blocks
	stringClass
	doubleClass
	closureClass
)

// add adds the class of w, and reports whether the set is still uniform.
func (c *classes) add(d *Decoder, w repr.Word) bool {
	if w.IsInt() {
		*c |= variantClass
	} else if field, err := d.Block(w.Addr()); err == nil {
		switch tag := field.Tag(); {
		case tag == repr.StringTag:
			*c |= stringClass
		case tag == repr.DoubleTag:
			*c |= doubleClass
		case tag.IsFunction():
			*c |= closureClass
		case d.Ordinary(tag):
			*c |= variantClass
		}
	}
	return c.uniform()
}

func (c classes) uniform() bool { return c&(c-1) == 0 }
