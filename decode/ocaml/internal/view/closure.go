package view

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// application is the syntax of a function and the arguments that it has so far.
var application = &value.Syntax{Close: " (* partial application *)", Arguments: true}

func (d *Decoder) closure(b repr.Block, t *types.Type) value.Value {
	c, err := d.Closure(b)
	if err != nil {
		return value.Bad(b.Addr, err.Error())
	}
	if function, args, ok := d.Partial(c); ok {
		return d.partial(b, function, args)
	}
	name, position := d.Runtime.Function(c.Code)
	text := "fun " + cmp.Or(name, c.Code.String())
	switch {
	case c.Arity > 0:
		text += fmt.Sprintf(", arity %d", c.Arity)
	case c.Arity < 0:
		text += fmt.Sprintf(", arity %d tupled", -c.Arity)
	}
	if position != "" {
		text += ", " + position
	}
	v := opaque(value.Closure, b, text)
	v.Name = name
	if c.Env == c.Block.Wosize() {
		return v
	}
	// Steps count from the pointer, which for an infix one is not the start of the block.
	offset := int(b.Addr-c.Block.Addr) / repr.WordSize
	v.Loose = true
	shape := sync.OnceValue(func() *types.Shape { return d.fieldsOf(b, t) })
	return v.Indexed(held, c.Block.Wosize()-c.Env, func(i int) value.Child { return d.component(c.Block, shape(), c.Env+i, offset) })
}

func (d *Decoder) partial(b repr.Block, function repr.Word, args []repr.Word) value.Value {
	v := named(value.Closure, b, "")
	if f, err := d.pointee(function); err == nil {
		if c, err := d.Closure(f); err == nil {
			v.Name, _ = d.Runtime.Function(c.Code)
		}
	}
	words := append([]repr.Word{function}, args...)
	return v.Indexed(application, len(words), func(i int) value.Child { return value.Child{Value: d.untyped(words[i])} })
}
