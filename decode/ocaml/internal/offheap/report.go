package offheap

import (
	"context"
	"fmt"
	"slices"

	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/internal/account"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/value"
)

// Report divides the resident size. The heap must have been analysed with x as its runtime.
func (x *Accountant) Report(ctx context.Context) (info.Memory, error) {
	s, err := x.ledger.Statement(ctx)
	if err != nil {
		return info.Memory{}, err
	}
	usage, err := x.rt.Usage()
	if err != nil {
		return info.Memory{}, err
	}
	c := x.census(ctx)
	minor := s.Line(minorHeaps)
	minor.Listed = min(minor.Resident, c.young)

	live, garbage, free := s.Line(majorLive), s.Line(majorGarbage), s.Line(majorFree)
	live.Size = x.heap.Bytes - c.young
	garbage.Size = max(0, usage.MajorUsed-live.Size)
	free.Size = max(0, free.Size-live.Size-garbage.Size)
	total := free.Resident
	live.Resident = min(total, max(0, live.Size-c.absentLive))
	garbage.Resident = min(total-live.Resident, max(0, garbage.Size-c.absentGarbage))
	free.Resident = total - live.Resident - garbage.Resident
	live.Listed = live.Resident
	if len(x.heap.Missing) > 0 {
		garbage.Name, garbage.Advice = "major heap, unreached", ""
		garbage.Remark = "the analysis is incomplete, so some of it may be live"
	}
	if total > 0 {
		x.describeFree(free, total, live.Resident)
	}

	r := s.Report()
	r.Missing = slices.Concat(r.Missing, x.heap.Missing)
	return r, ctx.Err()
}

// A census counts the bytes that the heap's totals get wrong for the resident size.
type census struct {
	young                     int64 // reachable, but not in the major heap
	absentLive, absentGarbage int64 // in the major heap, but not resident
}

// census walks the minor heaps, and the regions that are only partly resident.
func (x *Accountant) census(ctx context.Context) (c census) {
	for _, region := range x.regions {
		whole := account.Range{Start: region.Start, End: region.End}
		if ctx.Err() != nil || region.Major() && x.ledger.Resident(whole) == int64(whole.End-whole.Start) {
			continue
		}
		for b := range x.rt.Blocks(region) {
			if b.State != gcheap.Allocated && b.State != gcheap.Garbage {
				continue
			}
			bytes := b.Header.Bytes()
			_, reachable := x.heap.Index(b.Addr)
			switch {
			case !region.Major() && reachable:
				c.young += bytes
			case !region.Major():
			case reachable:
				c.absentLive += bytes - x.ledger.Resident(account.Span(b.Addr-repr.WordSize, bytes))
			default:
				c.absentGarbage += bytes - x.ledger.Resident(account.Span(b.Addr-repr.WordSize, bytes))
			}
		}
	}
	return c
}

// describeFree says how fragmented the major heap is, and what a compaction would do about it.
func (x *Accountant) describeFree(free *account.Line, total, live int64) {
	free.Remark = fmt.Sprintf("fragmentation is %d%% of the major heap", free.Resident*100/total)
	if x.rt.Multicore() && !x.rt.AtLeast(5, 2) {
		free.Remark += ", and this release cannot compact"
		free.Advice = "The runtime will reuse it, but returns it only from OCaml 5.2 on, with Gc.compact ()."
		return
	}
	returned := total - x.rt.SizeAfterCompaction(live)
	if returned*10 < free.Resident {
		free.Remark += "; a compaction would return next to nothing"
		return
	}
	free.Remark += "; a compaction would return about " + value.Bytes(returned)
	free.Advice = "Gc.compact () would return about " + value.Bytes(returned) + ", garbage included."
}
