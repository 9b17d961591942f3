package threads

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// MaxBacktrace is how many frames the runtime records of one exception.
const MaxBacktrace = 1024

// Backtrace returns the last exception for which a domain recorded a backtrace,
// and its frames, innermost first. Recording is off unless the program turns it on.
func (r *Stacks) Backtrace(d *Domain) (exception repr.Word, frames []code.PC) {
	m := r.Peek()
	// The count and the buffer lie just before the exception, in 5.x with a flag between them.
	slot := m.Slot(d.State, release.LastException)
	count, buffer := slot-2*repr.WordSize, slot-repr.WordSize
	if r.Multicore() {
		count -= repr.WordSize
	}
	for entry := range m.Array(m.Addr(buffer), uint64(min(max(m.Int32(count), 0), MaxBacktrace)), repr.WordSize) {
		pc := code.PC{Addr: m.Addr(entry), Kind: code.Bytecode}
		if !r.Bytecode() { // the entry is a frame descriptor, which starts with its return address
			pc = code.PC{Addr: m.Addr(pc.Addr), Kind: code.OCaml}
		}
		frames = append(frames, pc)
	}
	if m.Err != nil {
		return repr.Unit, nil
	}
	return repr.Word(m.Word(slot)), frames
}

// Knows reports whether t is a thread that the runtime started or has registered.
func (r *Stacks) Knows(t Thread) bool {
	if r.Multicore() {
		return t.Domain != nil
	}
	return t.Systhread != nil || t.ID == r.Process().PID()
}
