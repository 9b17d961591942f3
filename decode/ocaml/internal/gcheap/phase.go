package gcheap

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// Colours with a fixed meaning.
const (
	white    = 0 // 4.x
	blue     = 2 // 4.x: on the free list
	black    = 3 // and in 5.x NOT_MARKABLE: either way, the colour of static data
	noColour = 4

	colourBits repr.Header = 3 << 8
)

// The values of caml_gc_phase in 4.x that make white mean dead.
const (
	phaseClean = 1
	phaseSweep = 2
)

// liveness tells dead major blocks: they have this colour, and a header at or
// above this address.
type liveness struct {
	garbage uint8
	from    core.Addr
}

func (r *Heap) colours() liveness {
	return r.liveness.Value(func() liveness {
		m, live := r.Peek(), liveness{garbage: noColour}
		switch {
		case r.Multicore():
			// The three words are MARKED, UNMARKED and GARBAGE, which rotate.
			live.garbage = repr.Header(m.Word(m.Symbol("caml_global_heap_state") + 2*repr.WordSize)).Colour()
		case m.Int32(m.Symbol("caml_gc_phase")) == phaseClean:
			live.garbage = white
		case m.Int32(m.Symbol("caml_gc_phase")) == phaseSweep && r.Collecting() <= threads.MinorCollection:
			// During a major slice the sweeper whitens live blocks ahead of this variable.
			live = liveness{garbage: white, from: m.Global("caml_gc_sweep_hp")}
		}
		if m.Err != nil {
			live.garbage = noColour
		}
		return live
	})
}

// Phase says where the major collector is in its cycle, whether or not it is
// running at this instant. It is "" if unknown.
func (r *Heap) Phase() string {
	names := []string{"marking", "cleaning ephemerons", "sweeping", "idle"}
	if r.Multicore() {
		names = []string{"sweeping and marking", "marking finalisers", "sweeping ephemerons"}
	}
	m := r.Peek()
	phase := m.Int32(m.Symbol("caml_gc_phase"))
	if r.Supported() != nil || m.Err != nil || uint(phase) >= uint(len(names)) {
		return ""
	}
	return names[phase]
}

// ColourName returns what the colour in the header of a major block means now.
func (r *Heap) ColourName(colour uint8) string {
	if !r.Multicore() {
		return [...]string{"white", "gray", "blue", "black"}[colour]
	}
	m := r.Peek()
	state := m.Symbol("caml_global_heap_state")
	for i, name := range []string{"marked", "unmarked", "garbage"} {
		if repr.Header(m.Word(state.Add(int64(i)*repr.WordSize))).Colour() == colour && m.Err == nil {
			return name
		}
	}
	return "not markable"
}
