package view

import (
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

var errCyclic = errors.New("the chain of cells runs in a circle")

// A chain walks cells that are linked through their last field: a list, a
// Queue, or a bucket of a Hashtbl. It finds a cycle by Brent's method.
type chain struct {
	d    *Decoder
	next repr.Word
	size int // of a cell, in words

	tortoise     repr.Word
	steps, power int
}

func (c *chain) done() bool { return c.next == repr.Unit }

// step returns the next cell. After an error, next is the word at fault.
func (c *chain) step() (repr.Block, error) {
	if c.next == c.tortoise && c.power > 0 {
		return repr.Block{}, errCyclic
	}
	cell, err := c.d.node(c.next, c.size)
	if err != nil {
		return cell, err
	}
	link, err := c.d.Field(cell, c.size-1)
	if err != nil {
		return cell, err
	}
	if c.steps == c.power {
		c.tortoise, c.steps, c.power = c.next, 0, 2*c.power+1
	}
	c.steps++
	c.next = link
	return cell, nil
}

// node returns the block at w, which must have tag 0 and the given size.
func (d *Decoder) node(w repr.Word, size int) (repr.Block, error) {
	b, err := d.pointee(w)
	if err == nil && (b.Tag() != 0 || b.Wosize() != size) {
		err = fmt.Errorf("a block with tag %d and %d fields, where tag 0 and %d fields belong", b.Tag(), b.Wosize(), size)
	}
	return b, err
}

// cursor yields a child for each cell, and ends with an invalid one at any fault.
func (c chain) cursor(child func(cell repr.Block) value.Value) value.Cursor {
	return func() (value.Child, bool) {
		if c.done() {
			return value.Child{}, false
		}
		cell, err := c.step()
		if err != nil {
			bad := value.Bad(c.next.Addr(), err.Error())
			c.next = repr.Unit
			return value.Child{Value: bad}, true
		}
		return value.Child{Value: child(cell)}, true
	}
}

// sequence returns v with children that can only be reached in order.
func sequence(v value.Value, s *value.Syntax, n int, start func() value.Cursor) value.Value {
	v.Syntax, v.Len = s, n
	v.Children = func(from int) value.Cursor {
		next := start()
		for ok := true; ok && from > 0; from-- {
			_, ok = next()
		}
		return next
	}
	return v
}

// A listEnd is how a chain of pairs ends.
type listEnd uint8

const (
	nilEnd     listEnd = iota
	unknownEnd         // beyond the budget
	cyclicEnd
	badEnd
)

// An extent is what a walk along a list found.
type extent struct {
	cells int
	end   listEnd
	last  repr.Word // the tail of the last cell
}

// measure walks the pairs from w. If accept refuses a cell, the list ends badly before it.
func (d *Decoder) measure(w repr.Word, accept func(cell repr.Block) bool) extent {
	c := chain{d: d, next: w, size: 2}
	for n := 0; ; n++ {
		at := c.next
		if c.done() {
			return extent{n, nilEnd, at}
		}
		if n == d.budget() {
			return extent{n, unknownEnd, at}
		}
		cell, err := c.step()
		if errors.Is(err, errCyclic) {
			return d.lasso(w, c.steps)
		}
		if err != nil || !accept(cell) {
			return extent{n, badEnd, at}
		}
	}
}

// lasso measures a list that runs into a circle of the given length: two walks
// that far apart meet where the circle begins.
func (d *Decoder) lasso(w repr.Word, circle int) extent {
	tail := func(w repr.Word) repr.Word {
		next, _ := d.Word(w.Addr().Add(repr.WordSize)) // read before
		return repr.Word(next)
	}
	ahead, n := w, circle
	for range circle {
		ahead = tail(ahead)
	}
	for ; w != ahead; n++ {
		w, ahead = tail(w), tail(ahead)
	}
	return extent{n, cyclicEnd, w}
}

// cons is the syntax of a list that does not end in [].
var cons = &value.Syntax{Sep: " ::", Arguments: true}

func (d *Decoder) measuredList(b repr.Block, l extent, decode element) value.Value {
	v := describe(value.Block, b).As(value.SequenceForm)
	heads := func() value.Cursor {
		c := chain{d: d, next: repr.Word(b.Addr), size: 2}
		return c.cursor(func(cell repr.Block) value.Value { return d.field(cell, 0, decode) })
	}
	switch l.end {
	case nilEnd:
		return sequence(v, value.List, l.cells, heads)
	case unknownEnd:
		return sequence(v, value.List, -1, heads)
	}
	v.Loose = true
	return sequence(v, cons, l.cells+1, func() value.Cursor {
		next, n := heads(), 0
		return func() (value.Child, bool) {
			switch n++; {
			case n <= l.cells:
				return next()
			case l.end == cyclicEnd:
				return value.Child{Value: value.CycleAt(l.last.Addr())}, n == l.cells+1
			}
			return value.Child{Value: d.untyped(l.last)}, n == l.cells+1
		}
	})
}
