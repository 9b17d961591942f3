package tinyactor

import (
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/cstruct"
)

//go:embed structs.h
var structs []byte

// The offsets of the two kinds of field, each of which reads itself from a struct.
type (
	intField     int64
	pointerField int64
)

func (f intField) in(b []byte) int32 { return int32(binary.LittleEndian.Uint32(b[f:])) }

func (f pointerField) in(b []byte) core.Addr { return core.Addr(binary.LittleEndian.Uint64(b[f:])) }

// The fields of a message's header and of a chunk's. They are the same in every layout.
const (
	nextField     pointerField = 0
	usedField     intField     = 8
	capacityField intField     = 12
	messageRoot   pointerField = 16

	chunkHeaderSize   = 16
	messageHeaderSize = 24
)

type vmLayout struct {
	size                                                                       int
	procs, code, functions, names, symbols                                     pointerField
	capacity, nextPID, mainPID, codeLen, functionCount, nameCount, symbolCount intField
}

type procLayout struct {
	name      string // "A" or "B"
	fromDWARF bool
	size      int

	code, functions, mem, mailbox, other                                  pointerField
	pid, state, pc, sp, fp, memSize, heapEnd, queued, skipped, fd, copied intField

	// Only in A.
	roots     pointerField
	rootCount intField

	// Only in B.
	firstChunk                                  int64
	currentChunk                                pointerField
	arenaTotal, inCall, converge, promote, gate intField
}

func (l *procLayout) hasArena() bool { return l.name == "B" }

// A fieldFinder looks up the fields of one struct, and keeps the first failure.
type fieldFinder struct {
	t   *cstruct.Type
	err error
}

var (
	errNoField = errors.New("no such field")
	errLayoutC = errors.New("this tinyactor VM has layout C, with other tags and its arena on the C stack; only layouts A and B can be read")
)

func (f *fieldFinder) has(name string) bool {
	_, err := f.t.Offset(name)
	return err == nil
}

func (f *fieldFinder) offset(name string, size int64) int64 {
	i := slices.IndexFunc(f.t.Fields, func(field cstruct.Field) bool { return field.Name == name })
	switch {
	case f.err != nil:
	case i < 0:
		f.err = errNoField
	case f.t.Fields[i].BitField || f.t.Fields[i].Type.Size != size:
		f.err = unknownLayout(fmt.Sprintf("%s in its %s does not take %d bytes", name, f.t.Name, size))
	default:
		return f.t.Fields[i].Offset
	}
	return 0
}

func (f *fieldFinder) int(name string) intField         { return intField(f.offset(name, 4)) }
func (f *fieldFinder) pointer(name string) pointerField { return pointerField(f.offset(name, 8)) }

func newVMLayout(t *cstruct.Type) (vmLayout, error) {
	f := fieldFinder{t: t}
	l := vmLayout{
		size: int(t.Size), procs: f.pointer("procs"), capacity: f.int("procs_cap"),
		nextPID: f.int("next_pid"), mainPID: f.int("main_pid"),
		code: f.pointer("code"), codeLen: f.int("code_len"),
		functions: f.pointer("fn_table"), functionCount: f.int("fn_count"),
		names: f.pointer("fn_names"), nameCount: f.int("fn_names_count"),
		symbols: f.pointer("symbols"), symbolCount: f.int("sym_count"),
	}
	return l, f.err
}

func newProcLayout(t *cstruct.Type) (*procLayout, error) {
	f := fieldFinder{t: t}
	l := &procLayout{
		size: int(t.Size), pid: f.int("pid"), state: f.int("state"), pc: f.int("pc"), sp: f.int("sp"), fp: f.int("fp"),
		code: f.pointer("code"), functions: f.pointer("fn_table"),
		mem: f.pointer("mem"), memSize: f.int("mem_size"), heapEnd: f.int("heap_ptr"),
		mailbox: f.pointer("mbox_frag_head"), queued: f.int("mbox_count"), skipped: f.int("peek_index"),
		fd: f.int("wait_fd"), other: f.pointer("gc_to"), copied: f.int("gc_to_size"),
	}
	switch {
	case f.has("ccall"):
		return nil, errLayoutC
	case f.has("gc_roots"):
		l.name, l.roots, l.rootCount = "A", f.pointer("gc_roots"), f.int("gc_root_count")
	case f.has("gc_ck_head"):
		l.name, l.firstChunk, l.currentChunk = "B", f.offset("gc_ck_head", chunkHeaderSize), f.pointer("gc_ck_cur")
		l.arenaTotal, l.inCall, l.gate = f.int("gc_ck_total"), f.int("in_ccall"), f.int("gc_gate")
		l.converge, l.promote = f.int("gc_ck_converge"), f.int("gc_ck_promote")
	case f.err == nil:
		return nil, unknownLayout("its struct Proc has neither gc_roots nor gc_ck_head")
	}
	return l, f.err
}

func unknownLayout(why string) error {
	return fmt.Errorf("this tinyactor VM has an unknown layout (%s); only layouts A and B can be read", why)
}

// layouts are the ones that a process may have.
type layouts struct {
	vm    vmLayout
	procs []*procLayout
	// refusal is why the DWARF rules them all out. It counts only if there is
	// a VM, since any program may have a struct Proc.
	refusal error
}

// loadLayouts lays out the known structs, unless the program's DWARF describes its own.
func loadLayouts(p *core.Process) (l layouts, err error) {
	known, err := cstruct.Parse("structs.h", structs, cstruct.Options{ABI: cstruct.ABIOf(p)})
	if err != nil {
		return l, err
	}
	var errs [3]error
	l.vm, errs[0] = layOut(known, "struct VM", newVMLayout)
	l.procs = make([]*procLayout, 2)
	l.procs[0], errs[1] = layOut(known, "struct ProcA", newProcLayout)
	l.procs[1], errs[2] = layOut(known, "struct ProcB", newProcLayout)
	if debug := debugTypes(p); debug != nil {
		if vm, err := layOut(debug, "VM", newVMLayout); err == nil {
			l.vm = vm
		}
		if t, err := debug.Lookup("Proc"); err == nil {
			l.prefer(t)
		}
	}
	return l, errors.Join(errs[:]...)
}

// prefer takes the program's own struct Proc, unless its fields have other names.
func (l *layouts) prefer(t *cstruct.Type) {
	switch proc, err := newProcLayout(t); {
	case err == nil:
		proc.fromDWARF = true
		l.procs = []*procLayout{proc}
	case !errors.Is(err, errNoField):
		l.refusal = err
	}
}

func layOut[L any](f *cstruct.File, name string, build func(*cstruct.Type) (L, error)) (l L, err error) {
	t, err := f.Lookup(name)
	if err != nil {
		return l, err
	}
	return build(t)
}

// debugTypes returns the types of the module that holds the VM, or nil.
func debugTypes(p *core.Process) *cstruct.File {
	module := p.Executable()
	if s, ok := p.Lookup(currentActorSymbol); ok {
		module = s.Module
	}
	if module == nil {
		return nil
	}
	data, err := module.DWARF()
	if err != nil {
		return nil
	}
	f, _ := cstruct.FromDWARF(data, cstruct.ABIOf(p)) // damaged DWARF is as good as none
	return f
}
