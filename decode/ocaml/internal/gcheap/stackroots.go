package gcheap

import (
	"context"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
)

// stackRoots appends the pointers that the frames of every thread hold.
func (r *Heap) stackRoots(ctx context.Context, set *RootSet) {
	all, _ := r.Threads() // the ring's damage is reported with its local roots
	for _, t := range all {
		if err := r.frameRoots(ctx, t, set); threads.CostsRoots(err) {
			set.Missing.add("part of the stack of "+t.Label(), err)
		}
	}
}

func (r *Heap) frameRoots(ctx context.Context, t threads.Thread, set *RootSet) error {
	const pollEvery = 1 << 16
	sites := map[core.Addr]*callSite{}
	// A deep recursion holds the same few values in each of millions of frames.
	var recent [256]repr.Word
	var frame *threads.Frame
	add := func(s threads.Slot) bool { //nolint:unparam // a yield function, made once for all frames
		last := &recent[s.Value/repr.WordSize%repr.Word(len(recent))]
		if s.Value.IsInt() || s.Value == 0 || *last == s.Value {
			return true
		}
		if !s.Conservative {
			*last = s.Value
		}
		site := sites[frame.PC]
		if site == nil {
			site = &callSite{name: r.frameName(frame) + " in " + t.Label()}
			sites[frame.PC] = site
		}
		site.add(set, s)
		return true
	}
	count := 0
	return r.Walk(t, func(f *threads.Frame) bool {
		frame = f
		count++
		return r.EachSlot(f, add) && (count%pollEvery != 0 || ctx.Err() == nil)
	})
}

// A callSite gathers the roots in all frames of one thread that wait at one call.
type callSite struct {
	name  string
	roots int
	// repeats is room for more values like the root whose index is latest.
	repeats []uint64
	latest  int
}

func (c *callSite) add(set *RootSet, s threads.Slot) {
	// Lists of a fixed size are never copied to grow them.
	const leastRepeats, mostRepeats = 64, 1 << 16
	c.roots++
	if !s.Conservative && len(c.repeats) < cap(c.repeats) {
		c.repeats = append(c.repeats, uint64(s.Value))
		set.Repeats[c.latest] = c.repeats
		return
	}
	if !s.Conservative && set.Repeats != nil && c.roots >= leastRepeats {
		c.latest, c.repeats = len(set.Roots), make([]uint64, 0, min(c.roots, mostRepeats))
	}
	set.Roots = append(set.Roots, Root{Kind: StackRoot, Name: c.name, Slot: s.Addr, Value: s.Value, Conservative: s.Conservative})
}

func (r *Heap) frameName(f *threads.Frame) string {
	if f.Handler != 0 && f.Kind == code.Glue {
		return "an effect handler"
	}
	locs := r.Locations(f)
	if name := locs[len(locs)-1].String(); name != "" {
		return "frame of " + name
	}
	return "a frame"
}
