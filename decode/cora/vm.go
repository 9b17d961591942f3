package cora

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/value"
)

// The fields of a VM, by word. A vector is its address, and then its length.
const (
	vmFrame        = 0
	vmCalls        = 4
	vmSegmentStart = 8
	vmSegmentEnd   = 9
	vmSegments     = 10
	vmResult       = 12
	vmBindings     = 13
	vmHashFunction = 14
	vmGlobals      = 16
	vmCollector    = 22
	vmWords        = 23

	segmentSize = 256 * 8
)

// The fields of a collector, by word.
const (
	gcPhase     = 0
	gcArenas    = 20
	gcLarge     = 22
	gcVersion   = 23
	gcAllocated = 30
	gcTrigger   = 31
	gcWords     = 40
)

// An arena is a mapping divided into blocks. A table in its header gives the one
// size of each block's objects, unless the whole arena is for large ones.
const (
	arenaStart, arenaNext, arenaUsed, arenaTable = 0, 1, 2, 3

	blockSize    = 4096
	arenaBlocks  = 16384
	rowWords     = 5
	rowSlotSize  = 0
	rowFirstSlot = 2
)

type arena struct {
	vm    *vm
	start core.Addr
	size  int      // of the blocks in use
	table []uint64 // a row for each of them
	large bool
}

// A vm is a struct Cora, with its collector.
type vm struct {
	proc      *core.Process
	addr      core.Addr
	words, gc []uint64
	arenas    []*arena
	prefix    string // of its names; the first VM has none
}

func readVM(p *core.Process, addr core.Addr) (*vm, bool) {
	vm := &vm{proc: p, addr: addr, words: slices.Clone(lang.ReadWords(p, addr, vmWords))}
	if vm.words == nil || p.ModuleAt(core.Addr(vm.words[vmHashFunction])) == nil {
		return nil, false
	}
	segments := vm.vector(vmSegments, 1)
	vm.gc = slices.Clone(lang.ReadWords(p, core.Addr(vm.words[vmCollector]), gcWords))
	if len(segments) == 0 || segments[len(segments)-1] != vm.words[vmSegmentStart] || vm.gc == nil || vm.gc[gcVersion]%2 != 0 {
		return nil, false
	}
	return vm, vm.readArenas(vm.gc[gcArenas]) && vm.readArenas(vm.gc[gcLarge])
}

func (vm *vm) readArenas(next uint64) bool {
	const most = 1 << 12
	for next != 0 {
		header := lang.ReadWords(vm.proc, core.Addr(next), arenaTable)
		if header == nil || len(vm.arenas) == most || header[arenaStart]%blockSize != 0 || uint32(header[arenaUsed]) > arenaBlocks {
			return false
		}
		table := core.Addr(next) + 8*arenaTable
		large, _ := vm.proc.Uint32(table + 8*rowWords*arenaBlocks) // a page that was never touched holds 0
		rows := lang.ReadWords(vm.proc, table, rowWords*int(uint32(header[arenaUsed])))
		vm.arenas = append(vm.arenas, &arena{vm, core.Addr(header[arenaStart]), len(rows) / rowWords * blockSize, slices.Clone(rows), uint8(large) != 0})
		next = header[arenaNext]
	}
	return true
}

// vector returns the items of one of the VM's vectors, each of some words.
func (vm *vm) vector(field, words int) []uint64 {
	return lang.ReadWords(vm.proc, core.Addr(vm.words[field]), words*int(int32(vm.words[field+1])))
}

// A frame is a call: where it goes on, and its slots. One without code marks
// where C code ran the trampoline.
type frame struct {
	code       core.Addr
	label      int
	start, end core.Addr
}

const frameWords = 4

func frameAt(words []uint64) frame {
	return frame{core.Addr(words[0]), int(int32(words[1])), core.Addr(words[2]), core.Addr(words[3])}
}

func framesIn(words []uint64) (frames []frame) {
	for row := range slices.Chunk(words, frameWords) {
		frames = append(frames, frameAt(row))
	}
	slices.Reverse(frames)
	return frames
}

// frames returns the running frame and then its callers.
func (vm *vm) frames() []frame {
	return append([]frame{frameAt(vm.words[vmFrame:])}, framesIn(vm.vector(vmCalls, frameWords))...)
}

// slots returns a frame's slots. Those that it has not yet assigned hold anything.
func (f frame) slots(p *core.Process) []uint64 {
	if f.end-f.start > segmentSize {
		return nil
	}
	return lang.ReadWords(p, f.start, int(f.end-f.start)/8)
}

// A global is a top-level variable.
type global struct {
	name  string
	value word
}

// globals returns those that have a value. Their names are the keys of a trie,
// whose nodes have four children, and then a key and a binding at odd offsets.
func (vm *vm) globals() (all []global) {
	const children, nodeWords, most = 4, 9, 1 << 22
	values := vm.vector(vmGlobals, 1)
	named := make([]bool, len(values))
	pending := []uint64{vm.words[vmBindings]}
	for n := 0; len(pending) > 0 && n < most; n++ {
		node := lang.ReadWords(vm.proc, core.Addr(pending[0]), nodeWords)
		pending = pending[1:]
		if node == nil {
			continue
		}
		symbol, index := word(node[6]>>32|node[7]<<32), int(node[7]>>32)
		if index >= len(values) || named[index] {
			continue
		}
		named[index], pending = true, append(pending, node[:children]...)
		if name, ok := symbolName(vm.proc, symbol); ok && word(values[index]) != undefined {
			all = append(all, global{vm.prefix + value.Safe(name), word(values[index])})
		}
	}
	return all
}

// symbolName reads an interned symbol, which is a string in C's heap after its capacity and length.
func symbolName(p *core.Process, w word) (string, bool) {
	const longest = 1 << 12
	name, err := p.CString(w.addr()+8, longest)
	return name, err == nil && w.tag() == symbolTag
}
