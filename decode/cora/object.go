package cora

import (
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
)

// A word is a float, or else a quiet NaN with a tag above 48 bits of payload.
type word uint64

const (
	quietNaN    = 0x7ff8 << 48
	payloadBits = 48
)

// The tags. Those from bytesTag on point into the heap.
const (
	floatTag = iota
	immediateTag
	foreignTag
	symbolTag
	bytesTag
	consTag
	nativeTag
	otherTag
)

// The immediates.
const (
	undefined word = quietNaN | immediateTag<<payloadBits + iota
	empty
	trueWord
	falseWord
)

func (w word) tag() int {
	if w&quietNaN != quietNaN {
		return floatTag
	}
	return int(w >> payloadBits & 7)
}

func (w word) addr() core.Addr { return core.Addr(w & (1<<payloadBits - 1)) }

// pointer returns the address of the object that w points to, or 0.
func (w word) pointer() core.Addr {
	if w.tag() < bytesTag {
		return 0
	}
	return w.addr()
}

// A kind is the type in an object's header.
type kind uint8

const (
	gensymKind kind = iota + 2
	consKind
	bytesKind
	vectorKind
	continuationKind
	nativeKind
)

func (k kind) String() string {
	return [...]string{"symbol", "cons", "string", "vector", "continuation", "native"}[k-gensymKind]
}

// An object is an allocation that is in use. Its header has its size in bytes,
// its kind, and the version of the last collection that it will outlive.
type object struct {
	addr  core.Addr
	kind  kind
	size  int      // of its slot
	words []uint64 // its own
}

// code returns the C function of a native.
func (o object) code() core.Addr { return core.Addr(o.words[2]) }

// fields returns the words that hold values, and the number of the first. A
// continuation's values lie in frames outside the heap.
func (o object) fields() (fields []uint64, first int) {
	const count = 3 // the word that has the length of a vector, or what a native has captured
	switch o.kind {
	case consKind:
		return o.words[1:3], 1
	case gensymKind:
		return o.words[len(o.words)-1:], len(o.words) - 1
	case vectorKind, nativeKind:
		return o.words[count+1:][:min(int(uint32(o.words[count])), len(o.words)-count-1)], count + 1
	}
	return nil, 0
}

// frames returns those that a continuation has captured, innermost first.
func (o object) frames() []frame {
	if o.kind != continuationKind {
		return nil
	}
	return framesIn(o.words[2:][:frameWords*min(int(o.words[1]>>32), (len(o.words)-2)/frameWords)])
}

func (p *process) text(o object) []byte {
	const data = 12
	if o.kind != bytesKind {
		return nil
	}
	text, _ := p.proc.Bytes(o.addr, 8*len(o.words)) // which has been read as words
	return text[data:][:min(int(uint32(o.words[1])), len(text)-data)]
}

// arenaAt returns the arena that holds addr, or nil.
func (p *process) arenaAt(addr core.Addr) *arena {
	for _, a := range p.arenas {
		if uint64(addr-a.start) < uint64(a.size) {
			return a
		}
	}
	return nil
}

// slotSize returns the room that an object at addr has, or 0 if none can start there.
func (a *arena) slotSize(addr core.Addr, header uint64) int {
	row := a.table[int(addr-a.start)/blockSize*rowWords:]
	if a.large && row[rowFirstSlot] == uint64(addr) {
		return min((int(uint32(header))+blockSize-1)&^(blockSize-1), a.size-int(addr-a.start))
	}
	size, offset := int(int32(row[rowSlotSize])), int(addr%blockSize)
	if a.large || size < 16 || offset%size != 0 || offset+size > blockSize {
		return 0
	}
	return size
}

// inUse reports whether a header is that of an object which has not been collected.
// Versions have six bits, and wrap around.
func (vm *vm) inUse(header uint64) bool {
	k, ahead := kind(header>>32), (header>>40-vm.gc[gcVersion])%64
	return gensymKind <= k && k <= nativeKind && ahead < 32
}

var leastWords = map[kind]int{gensymKind: 4, consKind: 3, bytesKind: 2, vectorKind: 4, continuationKind: 2, nativeKind: 4}

func (p *process) object(addr core.Addr) (object, error) {
	a := p.arenaAt(addr)
	if a == nil {
		return object{}, fmt.Errorf("%v is not in the heap", addr)
	}
	header, err := p.proc.Word(addr)
	if err != nil {
		return object{}, err
	}
	o := object{addr: addr, kind: kind(header >> 32), size: a.slotSize(addr, header)}
	words := (int(uint32(header)) + 7) / 8
	switch {
	case o.size == 0:
		return object{}, fmt.Errorf("no object can start at %v", addr)
	case !a.vm.inUse(header):
		return object{}, fmt.Errorf("the object at %v has been collected", addr)
	case 8*words <= o.size && words >= leastWords[o.kind]:
		o.words = lang.ReadWords(p.proc, addr, words)
	}
	if o.words == nil {
		return object{}, fmt.Errorf("the object at %v is damaged or missing", addr)
	}
	return o, nil
}

func (p *process) isAllocated(addr core.Addr) bool {
	_, err := p.object(addr)
	return err == nil
}
