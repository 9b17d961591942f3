package tinyactor

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
)

const (
	// vmSymbol is a pointer to the VM. Stripping removes it, and embedders lack it.
	vmSymbol = "g_sig_vm"
	// currentActorSymbol is an exported thread-local pointer to the actor last run.
	currentActorSymbol = "tls_current_proc"
	// maxActors is the capacity of every VM's table of actors.
	maxActors = 1 << 20
	// longestName bounds the name of a symbol or a function.
	longestName = 1 << 16
)

// A header is the VM's own struct.
type header struct {
	addr                                   core.Addr
	procs, code, functions, names, symbols table
	mainPID                                int32
}

// A table is an array in the VM.
type table struct {
	addr core.Addr
	len  int32
}

// name reads entry i of a table of C strings.
func (t table) name(p *core.Process, i int64) (string, bool) {
	if i < 0 || i >= int64(t.len) {
		return "", false
	}
	pointer, err := p.Word(t.addr.Add(8 * i))
	if err != nil {
		return "", false
	}
	s, err := p.CString(core.Addr(pointer), longestName)
	return s, err == nil
}

func findVM(p *core.Process, l vmLayout) (header, error) {
	if s, ok := p.Lookup(vmSymbol); ok {
		addr, _ := p.Word(s.Addr) // 0 if it cannot be read
		if h, ok := readHeader(p, l, core.Addr(addr)); ok {
			return h, nil
		}
	}
	capacity := binary.LittleEndian.AppendUint32(nil, maxActors)
	for start, data := range lang.Writable(p) {
		for i := bytes.Index(data, capacity); i >= 0; i = bytes.Index(data, capacity) {
			if h, ok := readHeader(p, l, start.Add(int64(i)-int64(l.capacity))); ok {
				return h, nil
			}
			start, data = start.Add(int64(i+1)), data[i+1:]
		}
	}
	if _, ok := p.Lookup(currentActorSymbol); ok && len(p.Partial()) == 0 {
		return header{}, unknownLayout("it has not started, or its struct VM is not as expected")
	}
	return header{}, ErrNoVM
}

// readHeader reads a VM at addr. It knows one by the first symbols that every VM interns.
func readHeader(p *core.Process, l vmLayout, addr core.Addr) (header, bool) {
	if addr%8 != 0 {
		return header{}, false
	}
	b, err := p.Bytes(addr, l.size)
	if err != nil {
		return header{}, false
	}
	h := header{
		addr: addr, mainPID: l.mainPID.in(b),
		procs:     table{l.procs.in(b), min(l.nextPID.in(b), maxActors)},
		code:      table{l.code.in(b), l.codeLen.in(b)},
		functions: table{l.functions.in(b), l.functionCount.in(b)},
		names:     table{l.names.in(b), l.nameCount.in(b)},
		symbols:   table{l.symbols.in(b), l.symbolCount.in(b)},
	}
	for i, want := range []string{"quote", "define", "lambda"} {
		if name, _ := h.symbols.name(p, int64(i)); name != want {
			return header{}, false
		}
	}
	return h, true
}

// procStructs yields the id and the address of each actor that has not been retired.
func (vm *VM) procStructs(missing func(error)) iter.Seq2[int32, core.Addr] {
	return func(yield func(int32, core.Addr) bool) {
		for pid := range vm.procs.len {
			addr, err := vm.proc.Word(vm.procs.addr.Add(8 * int64(pid)))
			if err != nil {
				missing(err)
				return
			}
			if addr != 0 && !yield(pid, core.Addr(addr)) {
				return
			}
		}
	}
}

// chooseLayout finds the layout in which the first actors make sense.
func (vm *VM) chooseLayout(candidates layouts) (*procLayout, error) {
	const enough = 64
	if candidates.refusal != nil {
		return nil, candidates.refusal
	}
	examined := 0
	for pid, addr := range vm.procStructs(func(error) {}) {
		for _, l := range candidates.procs {
			b, err := vm.proc.Bytes(addr, l.size)
			switch {
			case err != nil || l.pid.in(b) != pid || !l.fromDWARF && !vm.sharesCode(l, b):
			case vm.hasLaterTags(l, b):
				return nil, errLayoutC
			case l.fromDWARF || vm.tailFits(l, addr, b):
				return l, nil
			}
		}
		examined++
		if examined == enough {
			break
		}
	}
	if examined > 0 && len(vm.proc.Partial()) == 0 {
		return nil, unknownLayout("perhaps layout C: its actors fit neither")
	}
	undecided := *candidates.procs[0] // it hardly matters, with no actor to read
	if !undecided.fromDWARF {
		undecided.name = "A or B"
	}
	return &undecided, nil
}

// sharesCode reports whether an actor has its copies of the VM's pointers where l says.
func (vm *VM) sharesCode(l *procLayout, b []byte) bool {
	return l.code.in(b) == vm.code.addr && l.functions.in(b) == vm.functions.addr
}

// hasLaterTags looks at the return address of an actor's frame, which is a tagged integer.
func (vm *VM) hasLaterTags(l *procLayout, b []byte) bool {
	w, err := vm.proc.Word(l.mem.in(b).Add(int64(l.memSize.in(b)) + 8*(int64(l.fp.in(b))+returnSlot)))
	return err == nil && word(w).tag() >= firstLaterTag
}

// tailFits checks the end of the struct, where the VM's revisions differ most.
func (vm *VM) tailFits(l *procLayout, addr core.Addr, b []byte) bool {
	if !l.hasArena() {
		roots, count := l.roots.in(b), l.rootCount.in(b)
		_, err := vm.proc.Bytes(roots, 8*int(count))
		return l.fd.in(b) >= -1 && (count == 0 || err == nil)
	}
	if l.currentChunk.in(b) != 0 {
		capacity := capacityField.in(b[l.firstChunk:])
		_, err := vm.proc.Word(l.currentChunk.in(b))
		return err == nil && capacity > 0 && capacity%8 == 0 && capacity <= max(l.heapEnd.in(b), defaultFirstChunk)
	}
	// Zeroes would fit any layout, so malloc's own record of the size must agree.
	size, err := vm.proc.Word(addr.Add(-8))
	return err == nil && size&^15 == uint64(l.size+8+15)&^15
}
