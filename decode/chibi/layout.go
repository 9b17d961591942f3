package chibi

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/cycle"
	"github.com/camlscope/camlscope/decode/lang"
)

// A word is a sexp. Its low bits tell an immediate from a pointer.
type word uint64

// The immediates that are not numbers, characters or symbols.
const (
	falseWord word = 0x03e
	trueWord  word = 0x13e
	nullWord  word = 0x23e
	eofWord   word = 0x33e
)

func (w word) isPointer() bool { return w&3 == 0 && w != 0 }
func (w word) isFixnum() bool  { return w&1 == 1 }
func (w word) fixnum() int     { return int(int64(w) >> 1) }

// The tags of the types that get special treatment. The type table describes all.
const (
	typeTag      = 1
	pairTag      = 6
	symbolTag    = 7
	bytesTag     = 8
	stringTag    = 9
	vectorTag    = 10
	flonumTag    = 11
	bignumTag    = 12
	ratioTag     = 13
	complexTag   = 14
	exceptionTag = 19
	procedureTag = 20
	closureTag   = 22 // a syntactic closure
	envTag       = 23
	bytecodeTag  = 24
	opcodeTag    = 27
	stackTag     = 35
	contextTag   = 36
	coreTypes    = 41
)

// The fields of objects and of chunks, by word. Word 0 of an object starts with its tag.
const (
	pairCar, pairCdr, pairSource = 1, 2, 3

	typeName, typeSlots = 1, 3

	procedureCode, procedureArity = 1, 3

	bytecodeName, bytecodeSource, bytecodeLength, bytecodeData = 1, 3, 4, 6

	envParent, envBindings, envRenames = 1, 3, 4

	stackTop, stackData = 2, 3

	contextStack, contextEnv, contextChild, contextGlobals = 1, 2, 4, 5
	contextProcedure, contextHeap                          = 8, 14
	contextSaves, contextIP                                = 3088, 3090
	contextSize                                            = 24776

	chunkSize, chunkNext, chunkData = 0, 4, 5
)

// The items of a context's vector of globals.
const (
	globalTypes     = 2
	globalTypeCount = 4
	globalModules   = 11
	globalResumer   = 29
	globalPreserved = 37
	globalRunnable  = 42
	globalPaused    = 44
)

// Objects start at multiples of alignment, and fill them.
const alignment = 32

func align(n uint64) uint64 { return (n + alignment - 1) &^ (alignment - 1) }

// A layout is a row of the type table. An object's size, and its number of
// fields, are each a base plus a scale times one of its own words.
type layout struct {
	addr                                   core.Addr
	firstField, fields, lengthAt, perField int
	size, sizeAt, perSize                  int
}

// A chunk is one allocation of the heap, tiled by objects and free space.
type chunk struct {
	header, start, end core.Addr
	heap               *schemeHeap
}

// A schemeHeap is the memory of one root context, and of the contexts that it made.
type schemeHeap struct {
	root    core.Addr
	chunks  []chunk
	types   []layout
	globals []uint64
	prefix  string // of its names; the first heap has none
}

func (vm *vm) readHeap(header, root core.Addr) (*schemeHeap, error) {
	const mostChunks, mostTypes, vectorData = 1 << 10, 1 << 16, 2
	h := &schemeHeap{root: root}
	for header != 0 {
		words := lang.ReadWords(vm.proc, header, chunkData+1)
		if words == nil || len(h.chunks) == mostChunks || words[chunkData] != align(uint64(header)+48) || words[chunkSize]>>40 != 0 {
			return nil, fmt.Errorf("the chunk at %v is damaged", header)
		}
		start := core.Addr(words[chunkData])
		h.chunks = append(h.chunks, chunk{header, start, start + core.Addr(words[chunkSize]), h})
		header = core.Addr(words[chunkNext])
	}
	globals, _ := vm.proc.Word(root + 8*contextGlobals) // findHeaps has read it
	h.globals = slices.Clone(lang.ReadWords(vm.proc, core.Addr(globals)+8*vectorData, globalPaused+1))
	if h.globals == nil {
		return nil, errors.New("its globals cannot be read")
	}
	count := min(word(h.globals[globalTypeCount]).fixnum(), mostTypes)
	for _, addr := range lang.ReadWords(vm.proc, core.Addr(h.globals[globalTypes])+8*vectorData, count) {
		h.types = append(h.types, vm.readLayout(core.Addr(addr)))
	}
	if len(h.types) < coreTypes || h.types[contextTag].size != contextSize || h.types[pairTag].size != alignment {
		return nil, errors.New("its type table is not as expected")
	}
	return h, nil
}

// readLayout returns a layout of size 0, which no object has, if it cannot be read.
func (vm *vm) readLayout(addr core.Addr) layout {
	const numbers = 84 // the offset of the first
	data, err := vm.proc.Bytes(addr+numbers, 16)
	if err != nil {
		return layout{}
	}
	at := func(i int) int { return int(binary.LittleEndian.Uint16(data[2*i:])) }
	return layout{addr: addr, firstField: at(0) / 8, fields: at(2), lengthAt: at(3) / 8, perField: at(4), size: at(5), sizeAt: at(6) / 8, perSize: at(7)}
}

// An object is one allocation.
type object struct {
	addr  core.Addr
	tag   int
	words []uint64 // all of it
	// The fields that the collector follows are words[first:][:fields].
	first, fields int
	heap          *schemeHeap
}

func (o object) field(i int) word {
	if uint(i) >= uint(len(o.words)) {
		return 0
	}
	return word(o.words[i])
}

// parse returns the object that some words start with, or false if none fits in them.
func (h *schemeHeap) parse(addr core.Addr, words []uint64) (object, bool) {
	o := object{addr: addr, heap: h}
	size, ok := h.sizeOf(words)
	if !ok || size > len(words) {
		return o, false
	}
	o.tag, o.words = int(uint32(words[0])), words[:size]
	l := &h.types[o.tag]
	o.first, o.fields = l.firstField, l.fields+l.perField*int(o.field(l.lengthAt)%(1<<40))
	return o, o.first+o.fields <= size
}

// sizeOf returns the number of words in the object that some words start with.
func (h *schemeHeap) sizeOf(words []uint64) (int, bool) {
	if len(words) == 0 || uint32(words[0]) >= uint32(len(h.types)) {
		return 0, false
	}
	l := &h.types[uint32(words[0])]
	if l.size == 0 || l.sizeAt >= len(words) || l.perSize != 0 && words[l.sizeAt]>>40 != 0 {
		return 0, false
	}
	return int(align(uint64(l.size)+uint64(l.perSize)*words[l.sizeAt]) / 8), true
}

// chunkAt returns the chunk that holds addr, or one without a heap.
func (vm *vm) chunkAt(addr core.Addr) chunk {
	for _, c := range vm.chunks {
		if c.start <= addr && addr < c.end {
			return c
		}
	}
	return chunk{}
}

func (vm *vm) object(addr core.Addr) (object, error) {
	const leading = 6 // words, among which is the one that gives an object's size
	c := vm.chunkAt(addr)
	if c.heap == nil {
		return object{}, fmt.Errorf("%v is not in the heap", addr)
	}
	room := int(c.end-addr) / 8
	size, _ := c.heap.sizeOf(lang.ReadWords(vm.proc, addr, min(leading, room))) // parse refuses none
	o, ok := c.heap.parse(addr, lang.ReadWords(vm.proc, addr, min(size, room)))
	if !ok || addr%alignment != 0 {
		return object{}, fmt.Errorf("no object lies at %v", addr)
	}
	return o, nil
}

// as returns the object that w points to, if it has the tag.
func (vm *vm) as(tag int, w word) (object, bool) {
	if !w.isPointer() {
		return object{}, false
	}
	o, err := vm.object(core.Addr(w))
	if err != nil || o.tag != tag {
		return object{}, false
	}
	return o, true
}

// chain yields pairs that are linked through one of their fields.
func (vm *vm) chain(first word, link int) iter.Seq[object] {
	return func(yield func(object) bool) {
		var check cycle.Check[core.Addr]
		pair, ok := vm.as(pairTag, first)
		for ok && !check.Repeats(pair.addr) && yield(pair) {
			pair, ok = vm.as(pairTag, pair.field(link))
		}
	}
}

// text returns the bytes of a string, a symbol or a bytevector, or nil for any other object.
func (vm *vm) text(o object) []byte {
	const length, data = 1, 2
	const stringBytes, stringOffset, stringLength = 1, 2, 3
	start, n := word(0), o.field(length)
	switch o.tag {
	case stringTag:
		start, n = o.field(stringOffset), o.field(stringLength)
		o, _ = vm.as(bytesTag, o.field(stringBytes))
	case symbolTag, bytesTag:
	default:
		return nil
	}
	if start > o.field(length) || n > o.field(length)-start {
		return nil
	}
	text, err := vm.proc.Bytes(o.addr+8*data+core.Addr(start), int(n)+1)
	if err != nil {
		return nil
	}
	return text[:n]
}
