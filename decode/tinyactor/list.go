package tinyactor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/value"
)

// An Order says which actors come first.
type Order string

// The orders. All but ByPID put the largest first.
const (
	ByLive    Order = "live"    // bytes that its roots reach
	ByUsed    Order = "used"    // bytes in its heap, garbage included
	ByMailbox Order = "mailbox" // queued messages
	ByPID     Order = "pid"
)

// A Query chooses actors, and how much to say of each. In each limit, 0 means all.
type Query struct {
	Order Order // ByLive if it is empty
	PIDs  []int // only these, if there are any
	// Limit bounds the actors, and Length the frames, messages and objects of each.
	Limit, Length int
}

// A Listing answers a Query.
type Listing struct {
	Actors []Actor `json:"actors"`
	Totals
}

// Totals count the chosen actors before any limit, and sum their figures.
type Totals struct {
	Total     int   `json:"total"`
	UsedBytes int64 `json:"used_bytes"`
	LiveBytes int64 `json:"live_bytes"`
	Messages  int   `json:"messages"`
	// Missing says why the figures may be too low.
	Missing []string `json:"missing,omitempty"`
}

// An Actor is one of the VM's processes.
type Actor struct {
	PID   int   `json:"pid"`
	State State `json:"state"`
	Main  bool  `json:"main,omitempty"`
	FD    *int  `json:"wait_fd,omitempty"` // what it waits for, in WaitingIO

	// UsedBytes counts the objects in its heap, and LiveBytes those that its
	// roots reach. Queued messages lie outside the heap.
	UsedBytes int64 `json:"used_bytes"`
	LiveBytes int64 `json:"live_bytes"`

	// Depth counts its calls, of which Frames has the innermost.
	Depth  int     `json:"depth"`
	Frames []Frame `json:"frames"`

	// Messages counts its queued messages, of which Mailbox has the oldest.
	// A selective receive has passed over the first Skipped.
	Messages     int           `json:"messages"`
	Skipped      int           `json:"skipped,omitempty"`
	MailboxBytes int64         `json:"mailbox_bytes"`
	Mailbox      []value.Value `json:"mailbox"`

	// Arena is nil unless the actor is inside a C call in layout B.
	Arena []Chunk `json:"arena,omitempty"`
	// Damage says what could not be read.
	Damage []string `json:"damage,omitempty"`
}

// A Frame is one call. PC is an offset in the VM's bytecode.
type Frame struct {
	Function string `json:"function"`
	PC       int    `json:"pc"`
}

// A Chunk is part of the arena in which a C call allocates.
type Chunk struct {
	Addr     core.Addr `json:"addr"`
	Used     int64     `json:"used"`
	Capacity int64     `json:"capacity"`
	// Count is the number of its objects, of which Objects has the oldest.
	Count   int           `json:"count"`
	Objects []value.Value `json:"objects"`
}

// An actorSize is an actor and its live bytes.
type actorSize struct {
	*actor
	live int64
}

// Actors lists the actors. Its cost is linear in their number and their memory.
func (vm *VM) Actors(ctx context.Context, q Query) (Listing, error) {
	size, ok := map[Order]func(actorSize) int64{
		ByLive:    func(m actorSize) int64 { return m.live },
		ByUsed:    func(m actorSize) int64 { return int64(len(m.heap.data)) },
		ByMailbox: func(m actorSize) int64 { return int64(len(m.messages)) },
		ByPID:     func(actorSize) int64 { return 0 },
	}[cmp.Or(q.Order, ByLive)]
	if !ok {
		return Listing{}, fmt.Errorf("actors cannot be sorted by %q", q.Order)
	}
	actors, err := vm.chosen(q.PIDs)
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Totals: Totals{Total: len(actors), Missing: vm.gaps()}}
	all := make([]actorSize, len(actors))
	var m marker
	for i, a := range actors {
		if err := ctx.Err(); err != nil {
			return Listing{}, err
		}
		all[i] = actorSize{a, m.trace(&a.heap, a.roots, nil)}
		listing.UsedBytes += int64(len(a.heap.data))
		listing.LiveBytes += all[i].live
		listing.Messages += len(a.messages)
	}
	slices.SortFunc(all, func(a, b actorSize) int { return cmp.Or(cmp.Compare(size(b), size(a)), cmp.Compare(a.pid, b.pid)) })
	listing.Actors = make([]Actor, atMost(len(all), q.Limit))
	for i := range listing.Actors {
		listing.Actors[i] = vm.describeActor(all[i], q)
	}
	return listing, nil
}

func atMost(n, limit int) int { return min(n, cmp.Or(max(limit, 0), n)) }

func (vm *VM) chosen(pids []int) ([]*actor, error) {
	if len(pids) == 0 {
		return vm.actors().actors, nil
	}
	var actors []*actor
	for _, pid := range slices.Compact(slices.Sorted(slices.Values(pids))) {
		a, err := vm.actors().lookup(int64(pid))
		if err != nil {
			return nil, err
		}
		actors = append(actors, a)
	}
	return actors, nil
}

func (a *actor) mailboxBytes() (n int64) {
	for i := range a.messages {
		n += int64(len(a.messages[i].data))
	}
	return n
}

func (vm *VM) describeActor(m actorSize, q Query) Actor {
	a := Actor{
		PID: int(m.pid), State: m.state, Main: m.pid == vm.mainPID,
		UsedBytes: int64(len(m.heap.data)), LiveBytes: m.live, Frames: []Frame{},
		Messages: len(m.messages), Skipped: int(m.skipped), MailboxBytes: m.mailboxBytes(),
		Mailbox: make([]value.Value, atMost(len(m.messages), q.Length)),
	}
	if m.state == WaitingIO {
		a.FD = new(int(m.fd))
	}
	for _, f := range m.faults {
		a.Damage = append(a.Damage, f.err.Error())
	}
	for f, err := range m.frames {
		if err != nil {
			a.Damage = append(a.Damage, err.Error())
			continue
		}
		a.Depth++
		if atMost(a.Depth, q.Length) == a.Depth {
			a.Frames = append(a.Frames, Frame{vm.frameName(m.actor, f), int(f.pc)})
		}
	}
	for i := range a.Mailbox {
		a.Mailbox[i] = decoder{VM: vm}.decode(m.messages[i].root, &m.messages[i].area)
	}
	for i := 0; m.inCall && i < len(m.chunks); i++ {
		a.Arena = append(a.Arena, vm.describeChunk(&m.chunks[i], q.Length))
	}
	return a
}

func (vm *VM) describeChunk(ar *area, limit int) Chunk {
	c := Chunk{Addr: ar.start, Used: int64(len(ar.data)), Capacity: int64(ar.end - ar.start), Objects: []value.Value{}}
	for o, err := range ar.objects {
		c.Count++
		if err != nil {
			c.Objects = append(c.Objects, value.Bad(o.addr, err.Error()))
		} else if atMost(c.Count, limit) == c.Count {
			c.Objects = append(c.Objects, decoder{VM: vm}.decode(o.word(), ar))
		}
	}
	return c
}
