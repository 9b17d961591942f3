package gcheap

import (
	"context"
	"fmt"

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
			set.Missing = append(set.Missing, fmt.Sprintf("part of the stack of %s: %v", t.Label(), err))
		}
	}
}

func (r *Heap) frameRoots(ctx context.Context, t threads.Thread, set *RootSet) error {
	const pollEvery = 1 << 16
	names := map[core.Addr]string{}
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
		name, ok := names[frame.PC]
		if !ok {
			name = r.frameName(frame) + " in " + t.Label()
			names[frame.PC] = name
		}
		set.Roots = append(set.Roots, Root{Kind: StackRoot, Name: name, Slot: s.Addr, Value: s.Value, Conservative: s.Conservative})
		return true
	}
	count := 0
	return r.Walk(t, func(f *threads.Frame) bool {
		frame = f
		count++
		return r.EachSlot(f, add) && (count%pollEvery != 0 || ctx.Err() == nil)
	})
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
