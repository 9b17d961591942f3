package code

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/release"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

func registers(kind flow.PlaceKind, numbers ...int) []flow.Place {
	places := make([]flow.Place, len(numbers))
	for i, n := range numbers {
		places[i] = flow.Place{Kind: kind, N: int64(n)}
	}
	return places
}

// ArgumentPlaces returns where the first n arguments of a function arrive. On
// arm64 it knows only those that come in registers.
func (r *Index) ArgumentPlaces(n int) []flow.Place {
	const amd64Registers, arm64Registers, inDomain = 10, 16, 64
	var places []flow.Place
	for i := range int64(n) {
		extra := i - amd64Registers
		switch first := r.Release.State[release.ExtraParams]; {
		case r.Process().Arch() == core.ARM64 && i >= arm64Registers:
			return places
		case r.Process().Arch() == core.ARM64 || extra < 0:
			places = append(places, flow.Place{Kind: flow.Register, N: int64(r.DwarfRegister(i))})
		case first == 0:
			places = append(places, flow.Place{Kind: flow.Stack, N: extra * repr.WordSize})
		case extra < inDomain:
			places = append(places, flow.Place{Kind: flow.Domain, N: first + extra*repr.WordSize})
		default:
			places = append(places, flow.Place{Kind: flow.Stack, N: (extra - inDomain) * repr.WordSize})
		}
	}
	return places
}

// CArgumentPlaces returns the registers in which C takes its first integers and pointers.
func (r *Index) CArgumentPlaces() []flow.Place {
	if r.Process().Arch() == core.ARM64 {
		return registers(flow.Register, 0, 1, 2, 3, 4, 5, 6, 7)
	}
	return registers(flow.Register, 5, 4, 1, 2, 8, 9) // rdi rsi rdx rcx r8 r9
}

// Callee describes the call of target that returns to ret.
func (r *Index) Callee(ret, target core.Addr) flow.Callee {
	site, mapped := r.CallSite(ret)
	c := flow.Callee{Collects: mapped, LiveRegisters: site.Registers, LiveOffsets: site.Offsets}
	switch name := r.SymbolName(target); {
	case name == "caml_raise_exn", name == "caml_reraise_exn":
		c.NoReturn = true
	case strings.HasPrefix(name, "caml_ml_array_bound_error"):
		c.NoReturn, c.SlowPath = true, true
	case strings.HasPrefix(name, "caml_call_gc"), name == "caml_call_realloc_stack":
		c.SlowPath, c.Keeps = true, r.savedBySlowPaths()
	case strings.HasPrefix(name, "caml_alloc") && r.CodeKind(target) == Glue:
		c.SlowPath, c.Allocates, c.Keeps = true, true, r.savedBySlowPaths()
	case !mapped && r.Process().Arch() == core.ARM64: // a C function that does not allocate
		c.Keeps = append(registers(flow.Register, 19, 20, 21, 22, 23, 24, 25, 29), registers(flow.FloatRegister, 8, 9, 10, 11, 12, 13, 14, 15)...)
	case !mapped:
		c.Keeps = registers(flow.Register, 3, 6, 12, 13) // rbx rbp r12 r13
	}
	return c
}

// AppliedArity returns how many arguments a call of a closure passes, given its target, which
// is 0 if it is indirect. It returns 0 for a direct call.
func (r *Index) AppliedArity(target core.Addr) int {
	if target == 0 {
		return 1
	}
	digits, isGeneric := strings.CutPrefix(r.SymbolName(target), "caml_apply")
	n, err := strconv.Atoi(digits)
	if !isGeneric || err != nil {
		return 0
	}
	return n
}

// savedBySlowPaths returns the registers that compiled code expects back from the collector.
func (r *Index) savedBySlowPaths() (places []flow.Place) {
	const rbp = 6
	general, floats := int64(23), int64(32)
	if r.Process().Arch() == core.AMD64 {
		general, floats, places = 10, 16, registers(flow.Register, rbp)
	}
	for n := range general {
		if clobbered := n == 0 && r.Process().Arch() == core.AMD64 && !r.AtLeast(4, 11); !clobbered {
			places = append(places, flow.Place{Kind: flow.Register, N: int64(r.DwarfRegister(n))})
		}
	}
	for n := range floats {
		places = append(places, flow.Place{Kind: flow.FloatRegister, N: n})
	}
	return places
}

// Code returns a function's instructions from its file, where no breakpoint has changed them.
func (r *Index) Code(s core.Symbol) []byte {
	text, start, ok := s.Module.Section(".text")
	if offset := uint64(s.Addr - start); ok && offset <= uint64(len(text)) && s.Size <= uint64(len(text))-offset {
		return text[offset : offset+s.Size]
	}
	code, _ := r.Process().Bytes(s.Addr, int(s.Size)) // without code, nothing is claimed about it
	return code
}

// Constants returns a reader of the memory of m that never changes: its literals, jump
// tables and global offset table.
func (r *Index) Constants(m *core.Module) func(a core.Addr, size int64) (uint64, bool) {
	return func(a core.Addr, size int64) (uint64, bool) {
		for _, name := range []string{".got", ".rodata", ".text"} {
			section, start, _ := m.Section(name)
			if a < start || a.Add(size) > start.Add(int64(len(section))) {
				continue
			}
			data, err := r.Process().Bytes(a, int(size)) // as relocated
			var word [repr.WordSize]byte
			copy(word[:], data)
			return binary.LittleEndian.Uint64(word[:]), err == nil
		}
		return 0, false
	}
}

// StaticArity looks for the closure that the compiler lays out for a function that
// captures nothing. It returns its arity, which is negative if tupled, or 0.
func (r *Index) StaticArity(fn core.Symbol) int {
	section, start, _ := fn.Module.Section(".data")
	data, _ := r.Process().Bytes(start, len(section)) // as relocated
	pointer := binary.LittleEndian.AppendUint64(nil, uint64(fn.Addr))
	for at := 0; ; at++ {
		i := bytes.Index(data[at:], pointer)
		if i < 0 {
			return 0
		}
		at += i
		for _, field := range []int{0, 2} { // field 0 has the code of a unary function, and else a stub
			block, err := r.Reader().Block(start.Add(int64(at - field*repr.WordSize)))
			if err != nil || !block.Tag().IsFunction() {
				continue
			}
			if c, err := r.Reader().Closure(block); err == nil && c.Code == fn.Addr {
				return c.Arity
			}
		}
	}
}
