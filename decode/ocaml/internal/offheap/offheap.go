// Package offheap accounts for the memory of an OCaml process: it tells package
// account what the runtime allocated, and charges C's memory to the values that hold it.
package offheap

import (
	"cmp"
	"context"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/internal/account"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/graph"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
)

const (
	// worthSweeping is the inverse of the share of the heap's size that C's
	// memory must have, for the whole heap to be searched for its owners.
	worthSweeping = 200
	// leastListed is the size from which memory that no value holds gets a root
	// in the dominator tree. Every program has a little, in libc and the runtime.
	leastListed = 256 << 10
	// rankOutside puts those roots after all others.
	rankOutside = 100
)

// An Accountant is a heap graph that is also a [heap.Charger].
type Accountant struct {
	*graph.Graph
	rt *rt.Runtime

	// Charge sets the rest.
	heap        *heap.Analysis
	ledger      *account.Ledger
	regions     []gcheap.Region
	variables   []account.Range // the runtime's
	descriptors []account.Range // of threads
	// pooled has the owners that each stand for all memory of one use.
	pooled map[use]account.Owner
	// blocks has the block of each owner that is one.
	blocks map[account.Owner]core.Addr
	roots  []root
}

var _ heap.Charger = (*Accountant)(nil)

// A use is a part of the report, and a detail within it.
type use struct {
	part *account.Part
	name string
}

// A root is an owner that is no block, and how the dominator tree shows it.
type root struct {
	account.Owner
	name string
	// family, if set, is the part whose roots are all listed if they are large together.
	family *account.Part
	// pieces names what it holds, and count says how many there are, if not one for each chunk.
	pieces string
	count  int64
}

// New returns an accountant for the heap that g describes.
func New(g *graph.Graph, r *rt.Runtime) *Accountant {
	return &Accountant{Graph: g, rt: r, pooled: map[use]account.Owner{}, blocks: map[account.Owner]core.Addr{}}
}

func (x *Accountant) owner(part *account.Part, name string) account.Owner {
	u := use{part, name}
	if x.pooled[u] == 0 {
		x.pooled[u] = x.ledger.NewOwner(account.Holding{Part: part, Name: name})
	}
	return x.pooled[u]
}

// Charge implements [heap.Charger]. What is known for certain is assigned first,
// and then the owners take their turns, from the likeliest to the least.
func (x *Accountant) Charge(ctx context.Context, a *heap.Analysis, handles []core.Addr) (heap.Charges, error) {
	x.heap = a
	if err := x.open(ctx); err != nil {
		return heap.Charges{}, err
	}
	x.variables = x.runtimeVariables()
	x.assignBuffers(handles)
	x.assignRuntime()
	x.assignFibers()
	x.assignChannels()
	// The runtime's tables are assigned later, so that a stale word in them takes nothing from a value.
	swept := x.isWorthSweeping(x.ledger.Unowned() - x.ledger.Near(x.variables...))
	x.referHandles(handles)
	if swept {
		x.referGarbage(ctx)
	}
	x.addRoots(x.ledger.ReferGlobals(x.isRuntimeVariable))
	if err := x.ledger.Trace(ctx); err != nil {
		return heap.Charges{}, err
	}
	if err := x.traceRuntime(ctx); err != nil {
		return heap.Charges{}, err
	}
	searched, err := x.traceBarePointers(ctx)
	if err != nil {
		return heap.Charges{}, err
	}
	rest, err := x.ledger.TraceRest(ctx)
	if err != nil {
		return heap.Charges{}, err
	}
	x.addRoots(rest)
	if swept && searched && len(x.ledger.Missing) == 0 && x.sawWholeHeap() {
		for _, leak := range x.ledger.AssignLeaks() {
			h := x.ledger.Holding(leak.Owner)
			x.roots = append(x.roots, root{Owner: leak.Owner, name: "leaked: " + leak.Kind, family: h.Part, pieces: h.Name})
		}
	}
	x.ledger.Close()
	return x.charges(), nil
}

// open starts the ledger with the collector's own memory.
func (x *Accountant) open(ctx context.Context) error {
	var err error
	x.regions, err = x.rt.Regions()
	if err != nil {
		return err
	}
	domains, err := x.rt.Domains()
	if err != nil {
		return err
	}
	var minor, pools []account.Range
	for _, d := range domains {
		minor = append(minor, account.Range{Start: d.YoungStart, End: d.YoungEnd})
	}
	for _, r := range x.regions {
		if r.Kind != gcheap.PoolRegion {
			continue
		}
		start, end := r.Pool()
		if n := len(pools); n > 0 && pools[n-1].End == start {
			pools[n-1].End = end
		} else {
			pools = append(pools, account.Range{Start: start, End: end})
		}
	}
	var mapped []account.Range // by the runtime itself, where OCaml 4 calls malloc
	if x.rt.Multicore() {
		mapped = append(minor, pools...) //nolint:gocritic // minor is only read afterwards
	}
	x.ledger, err = account.Open(ctx, x.rt.Process(), mapped)
	if err != nil {
		return err
	}
	for _, r := range minor {
		x.ledger.Assign(x.owner(minorHeaps, ""), r)
	}
	major := x.owner(majorFree, "")
	for _, r := range pools {
		x.ledger.Assign(major, r)
	}
	for _, r := range x.regions {
		if r.Kind == gcheap.ChunkRegion || r.Kind == gcheap.LargeRegion {
			x.ledger.Assign(major, account.Range{Start: r.Start, End: r.End})
		}
	}
	return nil
}

func (x *Accountant) sawWholeHeap() bool { return len(x.heap.Missing)+len(x.Missing()) == 0 }

func (x *Accountant) isWorthSweeping(bytes int64) bool {
	return bytes*worthSweeping >= x.heap.Bytes+x.heap.Garbage
}

func (x *Accountant) addRoots(owners []account.Owner) {
	for _, o := range owners {
		x.roots = append(x.roots, root{Owner: o, name: x.ledger.Holding(o).Name, pieces: "malloc chunk"})
	}
}

// charges turns the holdings of blocks, and those of large roots, into buffers.
func (x *Accountant) charges() (c heap.Charges) {
	buffers := map[account.Owner]*heap.Buffer{}
	buffer := func(o account.Owner, name string) *heap.Buffer {
		if buffers[o] == nil {
			h := x.ledger.Holding(o)
			h.Listed = true
			buffers[o] = &heap.Buffer{Addr: h.Addr, Bytes: h.Bytes, Estimate: true, Name: name, Pieces: h.Pieces, Conservative: h.Part.Conservative}
		}
		return buffers[o]
	}
	for o, block := range x.blocks {
		if h := x.ledger.Holding(o); h.Pieces > 0 {
			c.Claims = append(c.Claims, heap.Claim{Holder: block, Buffer: buffer(o, h.Name)})
		}
	}
	for _, s := range x.ledger.Shares {
		holder, isBlock := x.blocks[s.From]
		if !isBlock {
			holder = x.ledger.Holding(s.From).Addr
		}
		c.Claims = append(c.Claims, heap.Claim{Holder: holder, Buffer: buffer(s.To, x.ledger.Holding(s.To).Name)})
	}
	families := map[*account.Part]int64{}
	for _, r := range x.roots {
		if r.family != nil {
			families[r.family] += x.ledger.Holding(r.Owner).Bytes
		}
	}
	for _, r := range x.roots {
		if bytes := x.ledger.Holding(r.Owner).Bytes; bytes == 0 || max(bytes, families[r.family]) < leastListed {
			continue
		}
		b := buffer(r.Owner, r.pieces)
		b.Pieces = cmp.Or(r.count, b.Pieces)
		c.Claims = append(c.Claims, heap.Claim{Buffer: b})
		c.Roots = append(c.Roots, heap.Root{Name: "<" + r.name + ">", Addr: b.Addr, Rank: rankOutside})
	}
	return c
}
