package ocaml

import (
	"errors"
	"fmt"
	"path"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/view"
)

// places answers the decoder's questions from the runtime's state.
type places struct {
	rt        *rt.Runtime
	noteMoved func()
	// readsGarbage says that a dead block is no fault.
	readsGarbage bool
}

func newPlaces(r *rt.Runtime) places {
	return places{rt: r, noteMoved: sync.OnceFunc(func() {
		r.Process().Observer().Notef("the process was stopped inside a minor collection, so a value that it was moving may be missing")
	})}
}

func (p places) Check(a core.Addr) error {
	place := p.rt.Locate(a)
	if p.readsGarbage && place.State == gcheap.Garbage && place.Block == a {
		return nil
	}
	switch place.State {
	case gcheap.Unknown, gcheap.Static:
		return nil // the header must speak for itself
	case gcheap.Outside:
		return view.ErrForeign
	case gcheap.Allocated:
		if place.Forwarded || p.rt.Copies() != nil {
			p.noteMoved()
		}
		if place.Value && place.Forwarded {
			return view.ErrMoved
		}
		if place.Value || a%repr.WordSize != 0 {
			return nil
		}
		return fmt.Errorf("points into the middle of the block at %v", place.Block)
	default:
		return errors.New("points to " + place.String())
	}
}

func (p places) Function(code core.Addr) (name, position string) {
	source := p.rt.Source(code)
	if source.File != "" {
		position = fmt.Sprintf("%s:%d", path.Base(source.File), source.Line)
	}
	return source.Name(), position
}

func (p places) EmptySlot() (repr.Word, bool) {
	none, err := p.rt.Global("caml_ephe_none")
	return repr.Word(none), err == nil
}
