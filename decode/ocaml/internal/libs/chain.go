package libs

import (
	"errors"

	"github.com/camlscope/camlscope/decode/internal/cycle"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

var errCyclic = errors.New("the chain of cells runs in a circle")

// A chain walks cells that are linked through one field, up to a given word.
type chain struct {
	r          *Reader
	next, end  repr.Word
	size, link int    // of a cell, in words, and the field that leads on
	cell       Fields // the last that was read
	check      cycle.Check[repr.Word]
}

// cells returns the chain of a list, a Queue or a bucket, whose link is the last field.
func (r *Reader) cells(first repr.Word, size int) chain {
	return chain{r: r, next: first, end: repr.Unit, size: size, link: size - 1}
}

func (c *chain) done() bool { return c.next == c.end }

// step reads the next cell. After an error, next is the word at fault.
func (c *chain) step() error {
	if c.check.Repeats(c.next) {
		return errCyclic
	}
	err := c.r.node(&c.cell, c.next, c.size)
	if err == nil {
		c.next = c.cell[c.link]
	}
	return err
}

// cursor yields an entry for each cell, and ends with a damaged one at any fault.
func (c chain) cursor(entry func(cell *Fields) Entry) Cursor {
	return func() (Entry, bool) {
		if c.done() {
			return Entry{}, false
		}
		if err := c.step(); err != nil {
			at := c.next
			c.next = c.end
			return damaged(at, err), true
		}
		return entry(&c.cell), true
	}
}

func firstField(cell *Fields) Entry { return Entry{Data: cell[0]} }

// An End is how a chain of pairs ends.
type End uint8

// The ends.
const (
	NilEnd     End = iota
	UnknownEnd     // beyond the budget
	CyclicEnd
	BadEnd
)

// An Extent is what a walk along a list found.
type Extent struct {
	Cells int
	End   End
	Last  repr.Word // the tail of the last cell
}

// MeasureList walks the pairs from w. If accept is set and refuses a head, the list ends badly before it.
func (r *Reader) MeasureList(w repr.Word, accept func(head repr.Word) bool) Extent {
	c := r.cells(w, 2)
	for n := 0; ; n++ {
		at := c.next
		if c.done() {
			return Extent{n, NilEnd, at}
		}
		if n == r.Budget {
			return Extent{n, UnknownEnd, at}
		}
		err := c.step()
		if errors.Is(err, errCyclic) {
			entry, cells := c.check.Entry(w, func(w repr.Word) repr.Word {
				cell, _ := r.Record(w, 2) // read before
				return cell[1]
			})
			return Extent{cells, CyclicEnd, entry}
		}
		if err != nil || accept != nil && !accept(c.cell[0]) {
			return Extent{n, BadEnd, at}
		}
	}
}

// List starts a walk of the list at w, at element number from.
func (r *Reader) List(w repr.Word, from int) Cursor {
	return sequential(func() Cursor { return r.cells(w, 2).cursor(firstField) })(from)
}
