package tinyactor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/camlscope/camlscope/core"
)

type areaKind uint8

const (
	heapArea    areaKind = iota // from the heap's first object to the end of the stack
	otherArea                   // the other semispace
	chunkArea                   // part of the arena of a C call
	messageArea                 // the objects of one queued message
)

// An area is a stretch of an actor's memory whose objects lie side by side from its start.
type area struct {
	kind       areaKind
	owner      *actor
	index      int // among the owner's chunks or messages
	start, end core.Addr
	data       []byte // the part that holds objects
	smallest   int64  // the least size of an object
}

// holds reports whether addr lies among the objects of ar.
func (ar *area) holds(addr core.Addr) bool { return uint64(addr-ar.start) < uint64(len(ar.data)) }

// spans reports whether addr lies anywhere in ar.
func (ar *area) spans(addr core.Addr) bool { return addr >= ar.start && addr < ar.end }

func (ar *area) String() string {
	switch ar.kind {
	case otherArea:
		return fmt.Sprint("the other semispace of ", ar.owner)
	case chunkArea:
		return fmt.Sprintf("chunk %d of the arena of %v", ar.index, ar.owner)
	case messageArea:
		return fmt.Sprintf("message %d in the mailbox of %v", ar.index, ar.owner)
	default:
		return fmt.Sprint("the heap of ", ar.owner)
	}
}

// An areaMap holds the areas of all actors, in address order.
type areaMap []*area

func (vm *VM) mapAreas() (areas areaMap) {
	for _, a := range vm.actors().actors {
		for ar := range a.areas {
			if ar.end > ar.start {
				areas = append(areas, ar)
			}
		}
	}
	slices.SortFunc(areas, func(a, b *area) int { return cmp.Compare(a.start, b.start) })
	return areas
}

// find returns the area that spans addr, or nil.
func (m areaMap) find(addr core.Addr) *area {
	if i := sort.Search(len(m), func(i int) bool { return m[i].start > addr }); i > 0 && m[i-1].spans(addr) {
		return m[i-1]
	}
	return nil
}

// areaAt finds addr, looking first in near, which may be nil.
func (vm *VM) areaAt(addr core.Addr, near *area) *area {
	if near != nil && near.spans(addr) {
		return near
	}
	return vm.areas().find(addr)
}

// resolve reads the object that w points to. A value that is held in the area
// from can lead only to its owner's objects; from is nil for a bare address.
func (vm *VM) resolve(w word, from *area) (object, *area, error) {
	ar := vm.areaAt(w.addr(), from)
	switch {
	case ar == nil:
		return object{}, nil, errors.New("it lies in no actor's heap, mailbox or arena")
	case from != nil && ar.owner != from.owner:
		return object{}, ar, fmt.Errorf("%v cannot hold a pointer into %v", from.owner, ar)
	case !ar.holds(w.addr()):
		return object{}, ar, fmt.Errorf("it lies in the unused part of %v", ar)
	}
	o, err := ar.follow(w)
	if other := &ar.owner.other; errors.Is(err, errForwarded) && other.holds(ar.forwarding(w.addr())) {
		o, err = other.follow(box(w.tag(), uint64(ar.forwarding(w.addr()))))
		return o, other, err
	}
	return o, ar, err
}
