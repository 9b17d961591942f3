package tinyactor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
)

// A State is what an actor is doing.
type State string

// The states. A running actor may be waiting for its turn.
const (
	Running   State = "running"
	Receiving State = "receiving"
	WaitingIO State = "io_wait"
	Dead      State = "dead"
	Damaged   State = "damaged" // its struct holds no known state
)

// defaultFirstChunk is the size of the chunk that layout B keeps below each heap.
const defaultFirstChunk = 256

// An actor is what one struct Proc holds and leads to.
type actor struct {
	addr                core.Addr
	pid, pc, sp, fp, fd int32
	state               State
	allocated           int64 // the size of the block that holds its heap and its stack

	heap, other area
	stack       []byte // the slots in use, youngest first
	cRoots      []byte // the values that C code has protected
	cRootsAddr  core.Addr
	messages    []message
	skipped     int32 // messages that a selective receive has passed over
	chunks      []area

	inCall     bool // its heap is frozen for a C call
	frozen     bool // no collection may run
	copyingOut bool // the result of a C call is on its way to the heap

	faults []fault
}

// A message is one entry of a mailbox.
type message struct {
	area
	root word
}

// A fault is damage to an actor's own bookkeeping.
type fault struct {
	addr core.Addr
	err  error
	// transient says that a count was off, as it is while another thread changes it.
	transient bool
}

func (a *actor) String() string { return fmt.Sprint("actor ", a.pid) }

func (a *actor) faultf(addr core.Addr, format string, args ...any) {
	a.faults = append(a.faults, fault{addr: addr, err: fmt.Errorf(format, args...)})
}

// areas yields all the areas of a.
func (a *actor) areas(yield func(*area) bool) {
	more := yield(&a.heap) && yield(&a.other)
	for i := 0; more && i < len(a.chunks); i++ {
		more = yield(&a.chunks[i])
	}
	for i := 0; more && i < len(a.messages); i++ {
		more = yield(&a.messages[i].area)
	}
}

// slots returns the number of stack slots in use. The VM numbers them from -1 down.
func (a *actor) slots() int32 { return int32(len(a.stack) / 8) }

func (a *actor) slot(i int32) word          { return wordAt(a.stack, int(a.slots()+i)) }
func (a *actor) slotAddr(i int32) core.Addr { return a.heap.end.Add(8 * int64(i)) }

// copying reports whether a collection has begun to fill the other semispace.
func (a *actor) copying() bool { return len(a.other.data) > 0 }

// A census holds the actors in order of id.
type census struct {
	actors  []*actor
	missing []string // why there may be more
}

func (c census) find(pid int64) *actor {
	if i, ok := slices.BinarySearchFunc(c.actors, pid, func(a *actor, pid int64) int { return cmp.Compare(int64(a.pid), pid) }); ok {
		return c.actors[i]
	}
	return nil
}

// lookup is find for an id that a user gave.
func (c census) lookup(pid int64) (*actor, error) {
	if a := c.find(pid); a != nil {
		return a, nil
	}
	return nil, fmt.Errorf("there is no actor %d: it has ended, or was never spawned", pid)
}

func (vm *VM) readActors() (c census) {
	missing := func(err error) { c.missing = append(c.missing, "the rest of the table of actors: "+err.Error()) }
	for pid, addr := range vm.procStructs(missing) {
		a := &actor{addr: addr, pid: pid, state: Damaged}
		a.heap, a.other = area{owner: a}, area{kind: otherArea, owner: a}
		switch b, err := vm.proc.Bytes(addr, vm.layout.size); {
		case err != nil:
			a.faultf(addr, "its struct cannot be read: %w", err)
		case vm.layout.pid.in(b) != pid:
			a.faultf(addr, "its struct claims to be that of actor %d", vm.layout.pid.in(b))
		default:
			vm.readActor(a, b)
		}
		c.actors = append(c.actors, a)
	}
	return c
}

// readActor fills in a from b, its struct.
func (vm *VM) readActor(a *actor, b []byte) {
	l := vm.layout
	a.pc, a.sp, a.fp, a.fd, a.skipped = l.pc.in(b), l.sp.in(b), l.fp.in(b), l.fd.in(b), l.skipped.in(b)
	if state := l.state.in(b); state >= 0 && state < 4 {
		a.state = [...]State{Running, Receiving, WaitingIO, Dead}[state]
	} else {
		a.faultf(a.addr, "its state is %d", state)
	}
	vm.readMailbox(a, l.mailbox.in(b), l.queued.in(b))
	if l.mem.in(b) == 0 { // it has not been given memory yet
		return
	}
	var firstChunk int64
	if l.hasArena() {
		firstChunk = int64(cmp.Or(capacityField.in(b[l.firstChunk:]), defaultFirstChunk))
	}
	if !vm.readMemory(a, b, firstChunk) {
		return
	}
	if l.hasArena() {
		vm.readArena(a, b)
	} else if count := l.rootCount.in(b); count != 0 {
		a.cRootsAddr = l.roots.in(b)
		a.cRoots = vm.read(a, "its C roots", a.cRootsAddr, 8*int64(count))
	}
}

// read returns n bytes of a's memory, or nil after noting a fault.
func (vm *VM) read(a *actor, what string, addr core.Addr, n int64) []byte {
	if n == 0 {
		return nil
	}
	b, err := vm.proc.Bytes(addr, int(n))
	if err != nil {
		a.faultf(addr, "%s cannot be read: %w", what, err)
	}
	return b
}

// readMemory reads the block that holds the heap, from offset bottom up, and
// the stack, from its end down. It reports whether their bounds make sense.
func (vm *VM) readMemory(a *actor, b []byte, bottom int64) bool {
	l := vm.layout
	mem, size, top, stack := l.mem.in(b), int64(l.memSize.in(b)), int64(l.heapEnd.in(b)), -8*int64(a.sp)
	overlap := int64(0)
	if a.state == Running {
		overlap = 8 // a push claims its slot before it makes room
	}
	if mem%8 != 0 || size%8 != 0 || bottom < 0 || top < bottom || top > size || stack < 0 || top+stack > size+overlap {
		a.faultf(a.addr, "a heap of %d bytes and a stack of %d do not fit its %d bytes at %v", top, stack, size, mem)
		return false
	}
	a.allocated = size
	a.heap.start, a.heap.end = mem.Add(bottom), mem.Add(size)
	a.heap.data = vm.read(a, "its heap", a.heap.start, top-bottom)
	a.stack = vm.read(a, "its stack", a.slotAddr(a.sp), stack)
	if l.hasArena() {
		a.heap.smallest, a.other.smallest = 16, 16
	}
	if other := l.other.in(b); other != 0 {
		a.other.start, a.other.end = other.Add(bottom), other.Add(size)
		if copied := int64(l.copied.in(b)); copied > bottom && a.state == Running {
			a.other.end = max(a.other.end, other.Add(copied))
			a.other.data = vm.read(a, "its other semispace", a.other.start, copied-bottom)
		}
	}
	return true
}

// chain visits the blocks of a linked list, each by its header, until visit returns false.
func (vm *VM) chain(a *actor, what string, first core.Addr, headerSize int64, visit func(core.Addr, []byte) bool) {
	var seen map[core.Addr]bool // needed only by a list that has more than one block
	for addr := first; addr != 0; {
		b := vm.read(a, what, addr, headerSize)
		if b == nil || !visit(addr, b) {
			return
		}
		addr = nextField.in(b)
		if addr == 0 {
			return
		}
		if seen == nil {
			seen = map[core.Addr]bool{first: true}
		}
		if seen[addr] {
			a.faultf(addr, "%s loops back to %v", what, addr)
			return
		}
		seen[addr] = true
	}
}

func (vm *VM) readMailbox(a *actor, first core.Addr, count int32) {
	vm.chain(a, "its mailbox", first, messageHeaderSize, func(addr core.Addr, b []byte) bool {
		m := message{area{kind: messageArea, owner: a, index: len(a.messages), start: addr.Add(messageHeaderSize)}, word(messageRoot.in(b))}
		m.data = vm.read(a, "a message", m.start, (int64(usedField.in(b))+7)&^7)
		m.end = m.start.Add(int64(len(m.data)))
		a.messages = append(a.messages, m)
		return true
	})
	if len(a.messages) != int(count) && a.faults == nil {
		a.faults = append(a.faults, fault{a.addr, fmt.Errorf("its mailbox holds %d messages, but counts %d", len(a.messages), count), true})
	}
}

// readArena reads the chunks of a C call. The first lies below the heap, and
// its header in the actor's struct; outside a call it is empty.
func (vm *VM) readArena(a *actor, b []byte) {
	l := vm.layout
	a.copyingOut = l.converge.in(b) != 0 || l.promote.in(b) != 0
	a.inCall = l.inCall.in(b) != 0 || a.copyingOut
	a.frozen = a.inCall || l.gate.in(b) > 0
	a.chunks = []area{{kind: chunkArea, owner: a, start: l.mem.in(b), end: a.heap.start, smallest: 16}}
	if !a.inCall {
		return
	}
	var total int64
	vm.chain(a, "its arena", a.addr.Add(l.firstChunk), chunkHeaderSize, func(addr core.Addr, header []byte) bool {
		chunk, used := a.chunks[0], int64(usedField.in(header))
		if addr == a.addr.Add(l.firstChunk) {
			a.chunks = nil
		} else {
			chunk.index, chunk.start = len(a.chunks), addr.Add(chunkHeaderSize)
			chunk.end = chunk.start.Add(int64(capacityField.in(header)))
		}
		if used < 0 || chunk.end < chunk.start.Add(used) {
			a.faultf(addr, "chunk %d of its arena claims %d bytes of %d; was it freed?", chunk.index, used, int64(chunk.end-chunk.start))
			return false
		}
		chunk.data, total = vm.read(a, "a chunk", chunk.start, used), total+used
		a.chunks = append(a.chunks, chunk)
		return true
	})
	if counted := int64(l.arenaTotal.in(b)); counted != total && a.faults == nil {
		a.faults = append(a.faults, fault{a.addr, fmt.Errorf("its arena holds %d bytes, but counts %d", total, counted), true})
	}
}
