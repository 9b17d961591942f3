package ocaml

import (
	"cmp"
	"context"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
	"github.com/camlscope/camlscope/decode/value"
)

// quickHeap is the size of the largest heap that is analysed only to print a value better.
const quickHeap = 256 << 20

// solvingDecoder returns a decoder that asks the whole heap what a type variable stands for.
func (t *Target) solvingDecoder(o value.Options) *view.Decoder {
	d := t.decoder(o)
	if o.Raw || o.Type != "" {
		return d
	}
	d.Reconstructed = func(a core.Addr) *types.Type {
		var all *typing.Typing
		if t.graph != nil {
			all = t.graph.Typed()
		}
		if all == nil && t.debug == nil { // a debugger would wait at every stop
			all = t.quickTyping()
		}
		if all == nil {
			return nil
		}
		return cmp.Or(all.Shared(a), t.constantFunction(a))
	}
	return d
}

// constantFunction returns the type of a closure that captures nothing, and nil for any other block.
func (t *Target) constantFunction(a core.Addr) *types.Type {
	b, err := t.rt.Reader().Block(a)
	if err != nil || !b.Tag().IsFunction() {
		return nil
	}
	if c, err := t.rt.Reader().Closure(b); err != nil || c.Env != c.Block.Wosize() {
		return nil
	}
	return t.program.closures.Layout(b).Type
}

// typeIfQuick returns the types of all blocks, or nil where they are not worth the wait.
func (t *Target) typeIfQuick() *typing.Typing {
	switch usage, _ := t.rt.Usage(); { // the analysis reports a heap that cannot be read
	case !t.names().HasOwnFiles():
		return nil
	case t.graph == nil && usage.MajorUsed > quickHeap:
		t.proc.Observer().Notef("the heap is large, so values of polymorphic type go by their shape; printing an address analyses it, and gives the type")
		return nil
	}
	all, err := t.typing(context.Background())
	if err != nil {
		t.proc.Observer().Notef("values of polymorphic type go by their shape, as the heap cannot be analysed: %v", err)
		return nil
	}
	return all
}
