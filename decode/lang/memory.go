package lang

import (
	"context"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/internal/account"
)

// A Ledger takes note of the memory that a runtime has allocated.
type Ledger struct {
	ledger     *account.Ledger
	heap, held account.Owner
}

// Own notes memory that holds objects, or room for them.
func (l Ledger) Own(start core.Addr, bytes int64) {
	if bytes > 0 {
		l.ledger.Assign(l.heap, account.Range{Start: start, End: start.Add(bytes)})
	}
}

// Refer notes words of objects that may point to what C code has allocated.
func (l Ledger) Refer(start core.Addr, bytes int64) {
	l.ledger.ReferRange(l.held, account.LiveBlock, account.Range{Start: start, End: start.Add(bytes)})
}

// Memory implements [MemoryAccountant].
func (r *Reader) Memory(ctx context.Context) (info.Memory, error) {
	a, err := r.Heap(ctx)
	if err != nil {
		m, fault := account.Process(ctx, r.proc)
		m.Missing = append(m.Missing, r.name+"'s heap counts as C's memory, or as unexplained: "+err.Error())
		return m, fault
	}
	live := &account.Part{Name: r.name + "'s heap, live", Contents: info.LiveBlocks, Advice: "top says which values hold it, and diff of two snapshots which of them grow."}
	garbage := &account.Part{Name: r.name + "'s heap, garbage", Contents: info.DeadBlocks, Advice: "The collector has yet to free it. find --garbage lists it."}
	rest := &account.Part{Name: r.name + "'s heap, free or overhead"}
	held := &account.Part{Name: "malloc, held by " + r.name + "'s objects", Conservative: true}

	l, err := account.Open(ctx, r.proc, nil)
	if err != nil {
		return info.Memory{}, err
	}
	r.model.Account(Ledger{l, l.NewOwner(account.Holding{Part: rest}), l.NewOwner(account.Holding{Part: held})})
	s, err := l.Finish(ctx)
	if err != nil {
		return info.Memory{}, err
	}
	// The ledger has given all of the heap to rest, from which the objects are taken out.
	takeOut := func(part *account.Part, bytes int64) {
		from, line := s.Line(rest), s.Line(part)
		line.Size, line.Resident = min(bytes, from.Size), min(bytes, from.Resident)
		from.Size, from.Resident = from.Size-line.Size, from.Resident-line.Resident
	}
	takeOut(live, a.Bytes)
	takeOut(garbage, a.Garbage)
	s.Line(live).Listed = s.Line(live).Resident
	m := s.Report()
	m.Missing = slices.Concat(m.Missing, a.Missing)
	return m, nil
}
