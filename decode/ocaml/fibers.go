package ocaml

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/lang"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/threads"
	"github.com/camlscope/camlscope/decode/stack"
)

// addFibers groups the continuations that can still be resumed by their
// return addresses, and traces one of each group.
func (tr *tracer) addFibers(ctx context.Context, report *stack.Report) error {
	conts, err := tr.continuations(ctx)
	var gathered lang.FiberGroups
	var key []byte
	var handler core.Addr // of the latest frame
	note := func(f *threads.Frame) bool {
		key, handler = binary.LittleEndian.AppendUint64(key, uint64(f.PC)), f.Handler
		return !tr.running[handler]
	}
	for _, cont := range conts {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		key, handler = key[:0], 0
		damaged := tr.rt.WalkFiber(cont, note) != nil // the trace of its group will say how
		// During a callback, the runtime keeps the parents of a running fiber in a continuation.
		// That one leads into a thread's frames, where a parked one ends at the start of a fiber.
		if tr.running[handler] || handler == 0 && !damaged {
			continue
		}
		group := gathered.Add(key, func() stack.Fibers { return stack.Fibers{Addr: cont} })
		if group.Count > 1 {
			group.Others = append(group.Others, cont)
		}
	}
	gathered.AddTo(report)
	for i, group := range report.Fibers {
		report.Fibers[i].Trace = tr.fiber(ctx, group.Addr)
	}
	return err
}

func (tr *tracer) fiber(ctx context.Context, cont core.Addr) stack.Trace {
	return tr.trace(ctx, func(visit func(*threads.Frame) bool) error { return tr.rt.WalkFiber(cont, visit) })
}

// continuations returns the reachable blocks that hold a fiber. Looking for
// candidates first spares most programs the marking of their heap.
func (tr *tracer) continuations(ctx context.Context) ([]core.Addr, error) {
	conts, err := tr.unresumed(ctx)
	if len(conts) == 0 {
		return nil, err
	}
	reachable, err := tr.Heap(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(conts, func(cont core.Addr) bool {
		_, ok := reachable.Index(cont)
		return !ok
	}), nil
}

func (tr *tracer) unresumed(ctx context.Context) ([]core.Addr, error) {
	regions, err := tr.rt.Regions()
	var conts []core.Addr
	for _, region := range regions {
		// A continuation has one or two fields, and a pool has slots of one size.
		if region.Kind == gcheap.LargeRegion || region.Kind == gcheap.PoolRegion && region.Slot > 3 || ctx.Err() != nil {
			continue
		}
		for b := range tr.rt.Blocks(region) {
			if b.State == gcheap.Allocated && b.Header.Tag() == repr.ContTag && tr.rt.IsParked(b.Addr) {
				conts = append(conts, b.Addr)
			}
		}
	}
	return conts, err
}
