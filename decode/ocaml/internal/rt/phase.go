package rt

import (
	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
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

func (r *Runtime) colours() liveness {
	live, _ := r.liveness.get(func() (liveness, error) {
		m, live := r.peek(), liveness{garbage: noColour}
		switch {
		case r.multicore():
			// The three words are MARKED, UNMARKED and GARBAGE, which rotate.
			live.garbage = repr.Header(m.word(m.symbol("caml_global_heap_state") + 2*wordSize)).Colour()
		case m.int32(m.symbol("caml_gc_phase")) == phaseClean:
			live.garbage = white
		case m.int32(m.symbol("caml_gc_phase")) == phaseSweep && r.Collecting() <= MinorCollection:
			// During a major slice the sweeper whitens live blocks ahead of this variable.
			live = liveness{garbage: white, from: m.global("caml_gc_sweep_hp")}
		}
		if m.err != nil {
			live.garbage = noColour
		}
		return live, nil
	})
	return live
}

// Phase says where the major collector is in its cycle, whether or not it is
// running at this instant. It is "" if unknown.
func (r *Runtime) Phase() string {
	names := []string{"marking", "cleaning ephemerons", "sweeping", "idle"}
	if r.multicore() {
		names = []string{"sweeping and marking", "marking finalisers", "sweeping ephemerons"}
	}
	m := r.peek()
	phase := m.int32(m.symbol("caml_gc_phase"))
	if r.Supported() != nil || m.err != nil || uint(phase) >= uint(len(names)) {
		return ""
	}
	return names[phase]
}

// ColourName returns what the colour in the header of a major block means now.
func (r *Runtime) ColourName(colour uint8) string {
	if !r.multicore() {
		return [...]string{"white", "gray", "blue", "black"}[colour]
	}
	m := r.peek()
	state := m.symbol("caml_global_heap_state")
	for i, name := range []string{"marked", "unmarked", "garbage"} {
		if repr.Header(m.word(state.Add(int64(i)*wordSize))).Colour() == colour && m.err == nil {
			return name
		}
	}
	return "not markable"
}
