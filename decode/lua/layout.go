package lua

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/lang"
)

// A tag is the type of a value or an object: a basic type, and its variant above it.
type tag uint8

const (
	nilTag           tag = 0x00
	falseTag         tag = 0x01
	trueTag          tag = 0x11
	lightUserdataTag tag = 0x02
	integerTag       tag = 0x03
	floatTag         tag = 0x13
	shortStringTag   tag = 0x04
	longStringTag    tag = 0x14
	tableTag         tag = 0x05
	luaClosureTag    tag = 0x06
	cFunctionTag     tag = 0x16
	cClosureTag      tag = 0x26
	userdataTag      tag = 0x07
	threadTag        tag = 0x08
	upvalueTag       tag = 0x09
	prototypeTag     tag = 0x0a

	// collectable is set in the tag of a value that points to an object.
	collectable tag = 0x40
)

func (t tag) isString() bool { return t&0x0f == shortStringTag }

func (t tag) String() string {
	names := []string{"nil", "boolean", "light userdata", "number", "string", "table", "function", "userdata", "thread", "upvalue", "prototype"}
	if int(t&0x0f) < len(names) {
		return names[t&0x0f]
	}
	return fmt.Sprintf("type %d", uint8(t))
}

// The sizes of Lua's structs on a 64-bit machine, in bytes. See also [release].
const (
	slotSize      = 16
	nodeSize      = 24
	stringHeader  = 24
	tableSize     = 56
	closureHeader = 32
	upvalueSize   = 40
	prototypeSize = 128
	callInfoSize  = 64
	threadExtra   = 8 // the application's own space, just before a thread

	// extraSlots lie beyond the end of every stack, for the core's own use.
	extraSlots = 5
)

// The fields of those structs, by word. Word 0 of an object links it into a
// list, and word 1 starts with its tag.
const (
	stringLength = 2

	tableArray     = 2
	tableNodes     = 3
	tableLastFree  = 4
	tableMetatable = 5

	closureCode = 3 // a prototype, or a C function

	userdataLength    = 2
	userdataMetatable = 3
	userdataValues    = 5

	upvalueSlot = 2

	threadTop    = 2
	threadGlobal = 3
	threadCall   = 4

	globalBytes       = 2
	globalDebt        = 3
	globalStrings     = 6
	globalStringCount = 7 // with the size of the string table above it
	globalRegistry    = 8
	globalCollector   = 12 // its phase and mode are bytes 5 and 6
	globalAll         = 14
	globalFinalizable = 16
	globalFinalizing  = 22
	globalFixed       = 23

	basicTypes = 9
	modeEvent  = 3
)

// A slot is a value with its tag: a TValue.
type slot struct {
	bits uint64
	tag  tag
}

func slotAt(words []uint64, i int) slot { return slot{words[i], tag(words[i+1])} }

func (s slot) isNil() bool { return s.tag&0x0f == nilTag }

// pointer returns the object that s holds, or 0.
func (s slot) pointer() uint64 {
	if s.tag&collectable == 0 {
		return 0
	}
	return s.bits
}

// A state is a global_State: one heap, with its registry and its main thread.
type state struct {
	main   core.Addr
	global []uint64
	prefix string // of its names; the first state has none
}

func (s *state) bytes() int64 { return int64(s.global[globalBytes] + s.global[globalDebt]) }

func (s *state) stringTableBytes() int64 { return 8 * int64(s.global[globalStringCount]>>32%(1<<30)) }

func (s *state) registry() core.Addr { return core.Addr(s.global[globalRegistry]) }

// An object is anything that the collector manages.
type object struct {
	addr  core.Addr
	tag   tag
	words []uint64 // its own struct, with any slots that follow it
}

// count returns the byte, or the two, that follow the tag and the mark.
func (o object) count() int {
	if o.tag == userdataTag {
		return int(uint16(o.words[1] >> 16))
	}
	return int(uint8(o.words[1] >> 16))
}

// A view is memory at hand, which is quicker to read than the process.
type view struct {
	*vm
	start core.Addr
	near  []uint64
}

// far returns a view that has nothing at hand.
func (vm *vm) far() *view { return &view{vm: vm} }

// around returns a view of the region that holds a block.
func (vm *vm) around(b *heap.Block) *view {
	return &view{vm, b.Addr.Add(-8 * int64(b.Index)), b.Words}
}

func (v *view) read(addr uint64, n int) []uint64 {
	if i := (addr - uint64(v.start)) / 8; addr%8 == 0 && i < uint64(len(v.near)) && uint(n) <= uint(len(v.near))-uint(i) {
		return v.near[i : int(i)+n]
	}
	return lang.ReadWords(v.proc, core.Addr(addr), n)
}

func (vm *vm) read(addr uint64, n int) []uint64 { return lang.ReadWords(vm.proc, core.Addr(addr), n) }

// load returns the object at addr, or false if none can lie there.
func (v *view) load(addr uint64) (object, bool) {
	const leastWords = 3
	o := object{addr: core.Addr(addr), words: v.read(addr, leastWords)}
	if o.words == nil || addr%8 != 0 {
		return o, false
	}
	o.tag = tag(o.words[1])
	var size int
	switch o.tag {
	case shortStringTag, longStringTag:
		return o, true
	case tableTag:
		size = tableSize
	case luaClosureTag:
		size = closureHeader + 8*o.count()
	case cClosureTag:
		size = closureHeader + slotSize*o.count()
	case userdataTag:
		size = 8 * (userdataMetatable + 1)
		if o.count() > 0 {
			size = 8*userdataValues + slotSize*o.count()
		}
	case threadTag:
		size = int(v.threadSize)
	case upvalueTag:
		size = upvalueSize
	case prototypeTag:
		size = prototypeSize
	}
	o.words = v.read(addr, size/8)
	return o, size > 0 && o.words != nil
}

func (vm *vm) object(addr core.Addr) (object, error) {
	o, ok := vm.far().load(uint64(addr))
	if ok {
		return o, nil
	}
	if _, err := vm.proc.Word(addr); err != nil {
		return o, err
	}
	return o, fmt.Errorf("no Lua object lies at %v", addr)
}

// as returns the object at addr, if it has the tag.
func (vm *vm) as(t tag, addr uint64) (object, bool) {
	o, ok := vm.far().load(addr)
	return o, ok && o.tag == t
}

func (o object) stringLength() int {
	if o.tag == shortStringTag {
		return int(uint8(o.words[1] >> 24))
	}
	return int(o.words[stringLength] & (1<<48 - 1))
}

func (o object) userdataBytes() int64 { return int64(o.words[userdataLength] % (1 << 40)) }

// text returns the contents of the string at addr, or nil if none can be read there.
func (vm *vm) text(addr uint64) []byte {
	o, ok := vm.far().load(addr)
	if !ok || !o.tag.isString() {
		return nil
	}
	text, err := vm.proc.Bytes(o.addr+stringHeader, o.stringLength()+1)
	if err != nil {
		return nil
	}
	return text[:len(text)-1]
}
