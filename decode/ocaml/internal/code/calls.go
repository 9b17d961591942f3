package code

import (
	"encoding/binary"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/argflow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// ArgumentPlaces returns where the first n arguments of a function arrive. On
// arm64 it knows only those that come in registers.
func (r *Index) ArgumentPlaces(n int) []argflow.Place {
	const amd64Registers, arm64Registers, inDomain = 10, 16, 64
	var places []argflow.Place
	for i := range int64(n) {
		extra := i - amd64Registers
		switch first := r.Release.State[release.ExtraParams]; {
		case r.Process().Arch() == core.ARM64 && i >= arm64Registers:
			return places
		case r.Process().Arch() == core.ARM64 || extra < 0:
			places = append(places, argflow.Place{Kind: argflow.Register, N: int64(r.DwarfRegister(i))})
		case first == 0:
			places = append(places, argflow.Place{Kind: argflow.Stack, N: extra * repr.WordSize})
		case extra < inDomain:
			places = append(places, argflow.Place{Kind: argflow.Domain, N: first + extra*repr.WordSize})
		default:
			places = append(places, argflow.Place{Kind: argflow.Stack, N: (extra - inDomain) * repr.WordSize})
		}
	}
	return places
}

// Callee describes, for amd64, the call of target that returns to ret.
func (r *Index) Callee(ret, target core.Addr) argflow.Call {
	const rbx, rbp, r12, r13 = 3, 6, 12, 13
	site, mapped := r.CallSite(ret)
	call := argflow.Call{Collects: mapped, LiveRegisters: site.Registers, LiveOffsets: site.Offsets}
	switch name := r.SymbolName(target); {
	case name == "caml_raise_exn", name == "caml_reraise_exn", name == "caml_ml_array_bound_error":
		call.NoReturn = true
	case r.IsSlowPath(target), strings.HasPrefix(name, "caml_alloc") && r.CodeKind(target) == Glue:
		for _, p := range r.ArgumentPlaces(10) {
			call.Keeps = append(call.Keeps, int(p.N))
		}
		call.Keeps, call.KeepsDomain = append(call.Keeps, rbp), name == "caml_call_realloc_stack"
		if !r.AtLeast(4, 11) {
			call.Keeps = call.Keeps[1:] // allocation clobbers rax
		}
	case !mapped: // a C function that does not allocate
		call.Keeps = []int{rbx, rbp, r12, r13}
	}
	return call
}

// IsSlowPath reports whether target is a routine that compiled code calls only
// now and then, out of line: to collect, to grow the stack, or to fail a bounds check.
func (r *Index) IsSlowPath(target core.Addr) bool {
	name := r.SymbolName(target)
	return strings.HasPrefix(name, "caml_call_gc") || name == "caml_call_realloc_stack" || name == "caml_ml_array_bound_error"
}

// CallSize returns the length of a direct call instruction.
func (r *Index) CallSize() int64 {
	if r.Process().Arch() == core.ARM64 {
		return 4
	}
	return 5
}

// A CallSite describes a native frame at the moment of a call.
type CallSite struct {
	Size      int64   // of the frame, return address included
	Offsets   []int64 // from the stack pointer, of the slots that hold values
	Registers []int   // that hold values, by DWARF number; only at calls of the collector
}

// CallSite returns what the frame tables say of a return address.
func (r *Index) CallSite(pc core.Addr) (CallSite, bool) {
	d := r.DescriptorAt(pc)
	if d == nil || d.Boundary() {
		return CallSite{}, false
	}
	site := CallSite{Size: d.Size()}
	for live := r.LiveLocations(d); len(live) > 0; live = live[2:] {
		if location := int64(binary.LittleEndian.Uint16(live)); location&1 == 0 {
			site.Offsets = append(site.Offsets, location)
		} else {
			site.Registers = append(site.Registers, r.DwarfRegister(location>>1))
		}
	}
	return site, true
}

// LiveLocations returns two bytes for each value in the frame: an even offset, or
// twice the number of a register plus one.
func (r *Index) LiveLocations(d *Descriptor) []byte {
	if d.live == 0 {
		return nil
	}
	locations, _ := r.Process().Bytes(d.at+descriptorHead, 2*int(d.live)) // a table that parsed has them
	return locations
}

// DwarfRegister translates the compiler's number for a register.
func (r *Index) DwarfRegister(n int64) int {
	if r.Process().Arch() == core.ARM64 {
		if n >= 16 {
			n += 3 // x16 to x18 are not allocated
		}
		return int(n)
	}
	// rax rbx rdi rsi rdx rcx r8 r9 r12 r13 r10 r11 rbp
	order := [...]int{0, 3, 5, 4, 1, 2, 8, 9, 12, 13, 10, 11, 6}
	return order[min(n, int64(len(order)-1))]
}
