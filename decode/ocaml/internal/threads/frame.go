package threads

import (
	"encoding/binary"
	"iter"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A Frame is one call in progress. It occupies [SP, CFA) of its stack, unless
// it is glue code that switches stacks. A frame that was found through the
// frame tables knows no registers. Walks reuse a Frame: copy one to keep it.
type Frame struct {
	unwind.Frame
	Kind code.Kind
	// Handler is set in the outermost frame of a fiber, to its stack_handler.
	Handler core.Addr

	descriptor *code.Descriptor
	gcRegs     core.Addr // where a call of the collector saved the registers
	stackHigh  core.Addr // of the interpreter's stack
	unmapped   bool      // it holds values, but nothing says where
}

// Exact reports whether the frame tables say which slots of f hold values. For
// native OCaml they do everywhere but in the top frame and at a noalloc call.
func (f *Frame) Exact() bool { return !f.unmapped }

// Code returns where the frame is in the code.
func (f *Frame) Code() code.PC {
	return code.PC{Addr: f.PC, Kind: f.Kind, Interrupted: f.Interrupted || f.Signal}
}

// Locations is [code.Index.LocationsAt] for a frame.
func (r *Stacks) Locations(f *Frame) []code.Location { return r.LocationsAt(f.Code()) }

// A Slot is a place in a frame that holds a value.
type Slot struct {
	Addr     core.Addr // 0 for a register that was not saved to memory
	Register int       // by DWARF number; -1 for a slot of the stack
	Value    repr.Word
	// Conservative marks a word that may be dead, or no value at all.
	Conservative bool
}

// Holds tells the slots of f itself from those of its fiber's handler.
func (f *Frame) Holds(s Slot) bool { return s.Register >= 0 || s.Addr < f.CFA }

// A fiber's handler starts with the closures for its result, an exception and an effect.
const handlerClosures = 3

// maxUnmapped bounds the bytes searched for values in one frame.
const maxUnmapped = 1 << 16

// Slots yields the values that a frame keeps alive.
func (r *Stacks) Slots(f *Frame) iter.Seq[Slot] {
	return func(yield func(Slot) bool) { r.EachSlot(f, yield) }
}

// EachSlot is Slots for a caller that visits millions of frames.
func (r *Stacks) EachSlot(f *Frame, yield func(Slot) bool) bool {
	switch {
	case f.Kind == code.Bytecode:
		values := func(s Slot) bool { return r.isControlWord(s.Addr, s.Value.Addr(), f.stackHigh) || yield(s) }
		return r.eachWord(f.SP, f.CFA, false, values) && r.eachHandlerSlot(f, yield)
	case f.unmapped:
		for n, v := range f.Regs.All() {
			if !yield(Slot{Register: n, Value: repr.Word(v), Conservative: true}) {
				return false
			}
		}
		sp := max(f.SP, f.CFA-maxUnmapped)
		return r.eachWord(sp, f.CFA, true, yield)
	case f.descriptor != nil:
		return r.eachLiveSlot(f, yield) && r.eachHandlerSlot(f, yield)
	}
	return true
}

func (r *Stacks) eachHandlerSlot(f *Frame, yield func(Slot) bool) bool {
	return f.Handler == 0 || r.eachWord(f.Handler, f.Handler+handlerClosures*repr.WordSize, false, yield)
}

// eachWord yields the words in [start, end).
func (r *Stacks) eachWord(start, end core.Addr, conservative bool, yield func(Slot) bool) bool {
	for a := start; a < end; a += repr.WordSize {
		w, err := r.Process().Word(a)
		if err != nil {
			break
		}
		if !yield(Slot{Addr: a, Register: -1, Value: repr.Word(w), Conservative: conservative}) {
			return false
		}
	}
	return true
}

func (r *Stacks) eachLiveSlot(f *Frame, yield func(Slot) bool) bool {
	for locations := r.LiveLocations(f.descriptor); len(locations) > 0; locations = locations[2:] {
		location := int64(binary.LittleEndian.Uint16(locations))
		slot := Slot{Addr: f.SP.Add(location), Register: -1}
		if n := location >> 1; location&1 == 1 {
			slot.Register, slot.Addr = r.DwarfRegister(n), f.gcRegs.Add(n*repr.WordSize)
			if f.gcRegs == 0 {
				continue // the frame before this one holds them
			}
		}
		w, err := r.Process().Word(slot.Addr)
		slot.Value = repr.Word(w)
		if err == nil && !yield(slot) {
			return false
		}
	}
	return true
}
