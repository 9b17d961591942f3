package view

import (
	"cmp"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/value"
)

// A container of a known type is shown as an expression that would rebuild it.
var (
	ofList     = &value.Syntax{Open: " (List.to_seq [", Sep: ";", Close: "])"}
	ofReversed = &value.Syntax{Open: " (List.to_seq (List.rev [", Sep: ";", Close: "]))"}
	ofString   = &value.Syntax{Open: " (String.to_seq ", Close: ")"}
)

// maker returns the module whose functions build a container.
func maker(l *types.Layout) string {
	return value.Safe(cmp.Or(l.Maker, strings.TrimSuffix(l.Type.Decl.Name, ".t")))
}

// container shows b by its contents. It reports false if l is no container, or if b
// breaks its invariants; the block can then still be shown as the record that it is.
func (d *Decoder) container(b repr.Block, l *types.Layout) (v value.Value, ok bool) {
	if l.Container == types.NoContainer {
		return v, false
	}
	args := [2]*types.Type{}
	copy(args[:], l.Type.Args)
	first, second, syntax := d.as(args[0]), d.as(args[1]), ofList
	switch l.Container {
	case types.List:
		return d.list(b, l.Type)
	case types.Atomic:
		_, ok = d.record(b, 1)
		return d.fields(named(value.Block, b, "Atomic.make").As(value.BoxForm), value.Apply, b, 0, first), ok
	case types.Weak:
		return d.weakArray(b, first)
	case types.Promise:
		return d.promise(b, l.Type)
	case types.Map:
		v, ok = d.mapOf(b, first, second)
	case types.Set:
		v, ok = d.setOf(b, first)
	case types.Hashtbl:
		v, ok = d.hashtblOf(b, first, second)
	case types.Queue:
		v, ok = d.queueOf(b, first)
	case types.Stack:
		v, ok = d.stack(b, first)
		syntax = ofReversed
	case types.Buffer:
		v, ok = d.buffer(b)
		syntax = ofString
	}
	v.Text, v.Syntax = maker(l)+".of_seq", syntax
	return v, ok
}

func anyCell(repr.Block) bool { return true }

func (d *Decoder) list(b repr.Block, t *types.Type) (value.Value, bool) {
	l := d.measure(repr.Word(b.Addr), anyCell)
	if l.cells == 0 || len(t.Args) != 1 {
		return value.Value{}, false
	}
	v := d.measuredList(b, l, d.as(t.Args[0]))
	if l.end != badEnd {
		return v, true
	}
	// The tail that is no list is where the type is contradicted.
	return sequence(v, v.Syntax, v.Len, func() value.Cursor {
		next, n := v.Children(0), 0
		return func() (value.Child, bool) {
			if n++; n == v.Len {
				next()
				return value.Child{Value: d.as(t)(l.last)}, true
			}
			return next()
		}
	}), true
}

// stack shows {c; len} from the top down.
func (d *Decoder) stack(b repr.Block, decode element) (value.Value, bool) {
	f, ok := d.record(b, 2)
	if !ok || !natural(f[1]) {
		return value.Value{}, false
	}
	length := int(f[1].Int())
	if l := d.measure(f[0], anyCell); l.end != unknownEnd && (l.end != nilEnd || l.cells != length) {
		return value.Value{}, false
	}
	return sequence(named(value.Block, b, "Stack").As(value.SequenceForm), value.ApplyList, length, func() value.Cursor {
		return chain{d: d, next: f[0], size: 2}.cursor(func(cell repr.Block) value.Value { return d.field(cell, 0, decode) })
	}), true
}

// promise shows an Lwt promise by its state, past the proxies that lead to that.
func (d *Decoder) promise(b repr.Block, t *types.Type) (value.Value, bool) {
	const maxProxies = 10_000
	stateType := t.Layout().Fields[0].Type
	for at, n := repr.Word(b.Addr), 0; n < maxProxies; n++ {
		record, err := d.node(at, 1)
		if err != nil {
			break
		}
		at, _ = d.Field(record, 0) // pointee refuses what could not be read
		state, err := d.pointee(at)
		shape, _ := d.shape(stateType, state)
		if err != nil || shape == nil {
			break
		}
		result := func(function string) value.Value {
			return named(value.Block, b, function).With(value.Apply, value.Child{Value: d.component(state, shape, 0).Value})
		}
		switch shape.Constructor.Name {
		case "Fulfilled":
			return result("Lwt.return"), true
		case "Rejected":
			return result("Lwt.fail"), true
		case "Pending":
			return opaque(value.Block, b, "pending promise"), true
		}
		at, _ = d.Field(state, 0)
	}
	return value.Value{}, false
}
