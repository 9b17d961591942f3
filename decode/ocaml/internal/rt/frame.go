package rt

import (
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/core/unwind"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// A Frame is one call in progress. It occupies [SP, CFA) of its stack, unless
// it is glue code that switches stacks. A frame that was found through the
// frame tables knows no registers. Walks reuse a Frame: copy one to keep it.
type Frame struct {
	unwind.Frame
	Kind CodeKind
	// Handler is set in the outermost frame of a fiber, to its stack_handler.
	Handler core.Addr

	descriptor *descriptor
	gcRegs     core.Addr // where a call of the collector saved the registers
	stackHigh  core.Addr // of the interpreter's stack
	unmapped   bool      // it holds values, but nothing says where
}

// Exact reports whether the frame tables say which slots of f hold values. For
// native OCaml they do everywhere but in the top frame and at a noalloc call.
func (f *Frame) Exact() bool { return !f.unmapped }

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

// RegisterName returns the name of a general register, given its DWARF number.
func (r *Runtime) RegisterName(n int) string {
	switch {
	case r.proc.Arch() == core.ARM64:
		return fmt.Sprintf("x%d", n)
	case n < 8:
		return [...]string{"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"}[n]
	}
	return fmt.Sprintf("r%d", n)
}

// A fiber's handler starts with the closures for its result, an exception and an effect.
const handlerClosures = 3

// maxUnmapped bounds the bytes searched for values in one frame.
const maxUnmapped = 1 << 16

// Slots yields the values that a frame keeps alive.
func (r *Runtime) Slots(f *Frame) iter.Seq[Slot] {
	return func(yield func(Slot) bool) { r.eachSlot(f, yield) }
}

func (r *Runtime) eachSlot(f *Frame, yield func(Slot) bool) bool {
	switch {
	case f.Kind == ByteCode:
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

func (r *Runtime) eachHandlerSlot(f *Frame, yield func(Slot) bool) bool {
	return f.Handler == 0 || r.eachWord(f.Handler, f.Handler+handlerClosures*wordSize, false, yield)
}

// eachWord yields the words in [start, end).
func (r *Runtime) eachWord(start, end core.Addr, conservative bool, yield func(Slot) bool) bool {
	for a := start; a < end; a += wordSize {
		w, err := r.proc.Word(a)
		if err != nil {
			break
		}
		if !yield(Slot{Addr: a, Register: -1, Value: repr.Word(w), Conservative: conservative}) {
			return false
		}
	}
	return true
}

func (r *Runtime) eachLiveSlot(f *Frame, yield func(Slot) bool) bool {
	d := f.descriptor
	if d.live == 0 {
		return true
	}
	locations, _ := r.proc.Bytes(d.at+descriptorHead, 2*int(d.live))
	for ; len(locations) > 0; locations = locations[2:] {
		location := int64(binary.LittleEndian.Uint16(locations))
		slot := Slot{Addr: f.SP.Add(location), Register: -1}
		if n := location >> 1; location&1 == 1 {
			slot.Register, slot.Addr = r.dwarfRegister(n), f.gcRegs.Add(n*wordSize)
			if f.gcRegs == 0 {
				continue // the frame before this one holds them
			}
		}
		w, err := r.proc.Word(slot.Addr)
		if slot.Value = repr.Word(w); err == nil && !yield(slot) {
			return false
		}
	}
	return true
}
