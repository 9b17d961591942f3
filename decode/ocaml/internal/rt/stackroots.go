package rt

import (
	"context"
	"errors"
	"fmt"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
)

// stackRoots appends the pointers that the frames of every thread hold.
func (r *Runtime) stackRoots(ctx context.Context, set *RootSet) {
	threads, _ := r.Threads() // the ring's damage is reported with its local roots
	for _, t := range threads {
		if err := r.frameRoots(ctx, t, set); err != nil && !errors.As(err, new(foreignError)) {
			set.Missing = append(set.Missing, fmt.Sprintf("part of the stack of %s: %v", t.Label(), err))
		}
	}
}

// Label names a thread in a sentence.
func (t Thread) Label() string {
	if t.ID == 0 && t.Systhread != nil {
		return fmt.Sprintf("systhread %d", t.Systhread.ID)
	}
	return fmt.Sprintf("thread %d", t.ID)
}

func (r *Runtime) frameRoots(ctx context.Context, t Thread, set *RootSet) error {
	const pollEvery = 1 << 16
	names := map[core.Addr]string{}
	// A deep recursion holds the same few values in each of millions of frames.
	var recent [256]repr.Word
	var frame *Frame
	add := func(s Slot) bool { //nolint:unparam // a yield function, made once for all frames
		last := &recent[s.Value/wordSize%repr.Word(len(recent))]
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
	return r.Walk(t, func(f *Frame) bool {
		frame = f
		count++
		return r.eachSlot(f, add) && (count%pollEvery != 0 || ctx.Err() == nil)
	})
}

func (r *Runtime) frameName(f *Frame) string {
	if f.Handler != 0 && f.Kind == GlueCode {
		return "an effect handler"
	}
	locs := r.Locations(f)
	if name := locs[len(locs)-1].String(); name != "" {
		return "frame of " + name
	}
	return "a frame"
}
