package locals

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// Bytecode needs no data flow: the debug event after a call says where each variable is on the
// stack. It gives the compiler's number for the variable, which the .cmt has too.

// interpretedSite is SiteOf for a frame of bytecode.
func (x *Index) interpretedSite(f *threads.Frame) *Site {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.sites[f.PC] == nil {
		x.sites[f.PC] = x.readEvent(f.PC)
	}
	// A signal or a collection may save the same code pointer in another way.
	site := x.sites[f.PC]
	if saved, err := x.runtime().Process().Word(f.SP.Add(site.returnOffset)); err != nil || core.Addr(saved) != f.PC {
		return &unknownSite
	}
	return site
}

func (x *Index) readEvent(ret core.Addr) *Site {
	frame, ok := x.runtime().FrameAt(ret)
	if !ok {
		return &unknownSite
	}
	site := &Site{Unit: frame.Unit, returnOffset: frame.Return}
	tree, err := x.scope.Tree(frame.Unit)
	if err != nil {
		return site
	}
	for _, v := range frame.Variables {
		if source := tree.Variable(v.Name, v.Stamp); source != nil {
			site.Source = source.In
			site.Slots = append(site.Slots, Slot{Offset: v.Offset, Register: -1, Name: typedtree.Label(source.Name), Type: source.Type()})
		}
	}
	return site
}
