package heap

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/prefetch"
)

// A node is a vertex of the heap graph. They are numbered in this order: the
// top, which refers to every holder; the holders, by rank; the reachable
// blocks, by address; the buffers.
type node = uint32

const top node = 0

// maxNodes leaves room for the sentinels of lists. It bounds edges too.
const maxNodes = math.MaxUint32 - 2

// A holder is some roots that retain memory together.
type holder struct {
	name  string
	rank  int
	roots []Root
}

// An Analysis is the set of reachable blocks of a stopped program. It is safe
// for concurrent use, and valid as long as the memory of its regions is.
type Analysis struct {
	// Totals measures everything that is reachable.
	Totals
	// Garbage counts the bytes of blocks that are unreachable but not yet
	// collected, and Free those that the heap has in reserve.
	Garbage, Free int64

	rt       Runtime
	observer core.Observer
	space    *space
	marked   bitset
	again    bitset
	shapes   *[1 << 16]tally

	roots      Roots
	ephemerons []Ephemeron
	charges    Charges
	claims     []Claim // the blocks' own and the charged ones, in order of buffer
	buffers    []Claim

	firstBlock, firstBuffer, nodes node

	mu      sync.Mutex // guards the later stages
	holders []holder
	links   *links
	tree    *Tree
}

// Measure returns the totals of what is reachable from one block. It needs no roots.
func Measure(ctx context.Context, rt Runtime, from core.Addr, o core.Observer) (Totals, error) {
	return MeasureCharged(ctx, rt, from, nil, o)
}

// MeasureCharged is Measure with what the analysis of the whole heap charges to
// those blocks. It calls whole, which may be nil, only if one of them is a handle.
func MeasureCharged(ctx context.Context, rt Runtime, from core.Addr, whole func(context.Context) (*Analysis, error), o core.Observer) (Totals, error) {
	mem, m, err := prepare(ctx, rt, o)
	if err != nil {
		return Totals{}, err
	}
	if !isPointer(uint64(from)) || m.space.region(from, m.space.position(from)) == nil {
		return Totals{}, fmt.Errorf("%v is not a block of the heap or of static data", from)
	}
	if _, err := m.run(ctx, []uint64{uint64(from)}, nil); err != nil {
		return Totals{}, err
	}
	c := m.census()
	if c.metHandle && whole != nil {
		a, err := whole(ctx)
		if err != nil {
			return Totals{}, err
		}
		c.claims = append(c.claims, a.chargedTo(c.handles)...)
		sortClaims(c.claims)
	}
	return c.totals(mem), nil
}

func prepare(ctx context.Context, rt Runtime, o core.Observer) (Memory, *marking, error) {
	mem, err := rt.Memory(ctx)
	if err != nil {
		return mem, nil, err
	}
	s, err := newSpace(mem.Regions)
	if err != nil {
		return mem, nil, err
	}
	return mem, newMarking(rt, s, mem.Used, o), nil
}

// Analyze marks everything that the roots keep alive.
func Analyze(ctx context.Context, rt Runtime, o core.Observer) (*Analysis, error) {
	mem, m, err := prepare(ctx, rt, o)
	if err != nil {
		return nil, err
	}
	roots, err := rt.Roots(ctx)
	if err != nil {
		return nil, err
	}
	a := &Analysis{rt: rt, observer: o, space: m.space, roots: roots}
	from := make([]uint64, len(roots.Strong))
	for i, r := range roots.Strong {
		from[i] = uint64(r.Addr)
	}
	if a.ephemerons, err = m.run(ctx, from, roots.Ephemerons); err != nil {
		return nil, err
	}
	c := m.census()
	a.marked, a.again, a.shapes, a.claims, a.buffers = m.marked, m.again, c.shapes, c.claims, buffersOf(c.claims)
	a.Totals = c.totals(mem)
	a.Missing = append(a.Missing, roots.Missing...)
	a.Garbage, a.Free = max(mem.Used-a.Bytes, 0), mem.Free
	if err := a.number(a.marked.count()); err != nil {
		return nil, err
	}
	return a, a.charge(ctx, c.handles)
}

// number lays out the node numbers.
func (a *Analysis) number(blocks int) error {
	roots := len(a.roots.Strong) + len(a.charges.Roots)
	nodes := 1 + roots + blocks + len(a.buffers)
	if nodes > maxNodes {
		return fmt.Errorf("the heap has %d reachable blocks and roots, and at most %d can be analysed; size still works on single values", nodes, maxNodes)
	}
	a.firstBlock = node(1 + roots)
	a.firstBuffer = a.firstBlock + node(blocks)
	a.nodes = node(nodes)
	return nil
}

// groupRoots returns the holders by rank, and after them empty ones for the rest
// of the node numbers that were set aside.
func groupRoots(roots []Root) []holder {
	type reference struct {
		holder int
		addr   core.Addr
	}
	var holders []holder
	byName := map[string]int{}
	seen := map[reference]bool{}
	for _, r := range roots {
		if !isPointer(uint64(r.Addr)) {
			continue
		}
		name := cmp.Or(r.Holder, r.Name)
		i, ok := byName[name]
		if !ok {
			i = len(holders)
			byName[name] = i
			holders = append(holders, holder{name: name, rank: r.Rank})
		}
		if ref := (reference{i, r.Addr}); !seen[ref] {
			seen[ref] = true
			holders[i].roots = append(holders[i].roots, r)
		}
	}
	slices.SortStableFunc(holders, func(a, b holder) int { return cmp.Compare(a.rank, b.rank) })
	return append(holders, make([]holder, len(roots)-len(holders))...)
}

// Index numbers the reachable blocks, static ones included, from 0 to below
// [Analysis.Len] in address order. It returns false for any other address.
func (a *Analysis) Index(addr core.Addr) (int, bool) {
	position := a.space.position(addr)
	if addr%8 != 0 || !a.marked.has(position) {
		return 0, false
	}
	return int(a.marked.rank(position)), true
}

// Len returns the number of blocks that have an Index.
func (a *Analysis) Len() int { return int(a.firstBuffer - a.firstBlock) }

// Scan makes b the reachable block at addr, or returns false if there is none.
func (a *Analysis) Scan(b *Block, addr core.Addr) bool {
	position := a.space.position(addr)
	if addr%8 != 0 || !a.marked.has(position) {
		return false
	}
	a.space.region(addr, position).load(b, addr)
	a.rt.Scan(b)
	return true
}

// Prefetch says that Scan or Index will soon be called for addr. A walk that
// announces a few dozen blocks at a time waits for memory only once for them all.
func (a *Analysis) Prefetch(addr core.Addr) {
	position := a.space.position(addr)
	if r := a.space.region(addr, position); r != nil {
		prefetch.Block(unsafe.Pointer(&r.words[(addr-r.start)/8]))
		prefetch.Words(unsafe.Pointer(&a.marked.ranks[position/64]), unsafe.Pointer(&a.marked.words[position/64]))
	}
}

func (a *Analysis) node(addr core.Addr) (node, bool) {
	i, ok := a.Index(addr)
	return a.firstBlock + node(i), ok
}

func (a *Analysis) isHolder(v node) bool { return v != top && v < a.firstBlock }
func (a *Analysis) isBuffer(v node) bool { return v >= a.firstBuffer }

// address returns where a block or buffer lies, and zero for other nodes.
func (a *Analysis) address(v node) core.Addr {
	switch {
	case v < a.firstBlock:
		return 0
	case a.isBuffer(v):
		return a.buffers[v-a.firstBuffer].Addr
	}
	return a.space.address(a.marked.member(v - a.firstBlock))
}

// sweep calls visit for every reachable block, from several goroutines that
// it tells apart by a number below workers(). Each gets rising addresses.
func (a *Analysis) sweep(ctx context.Context, task string, visit func(worker int, v node, b *Block)) error {
	const stretch = 1 << 12 // bitmap words: 2 MiB of heap
	stretches := int64(len(a.marked.words)+stretch-1) / stretch
	observer := a.observer
	if task == "" { // part of a larger task
		observer = core.Observer{}
	}
	defer observer.Step(task, stretches, stretches)
	var next atomic.Int64
	parallel(func(worker int) {
		for i := next.Add(1) - 1; i < stretches && ctx.Err() == nil; i = next.Add(1) - 1 {
			if worker == 0 {
				observer.Step(task, i, stretches)
			}
			lo := int(i) * stretch
			a.sweepStretch(worker, lo, min(lo+stretch, len(a.marked.words)), visit)
		}
	})
	return ctx.Err()
}

func (a *Analysis) sweepStretch(worker, lo, hi int, visit func(int, node, *Block)) {
	b, r := new(Block), new(region)
	v := a.firstBlock + a.marked.ranks[lo]
	for position := range a.marked.between(lo, hi) {
		addr := a.space.address(position)
		if !r.contains(addr) {
			r = a.space.region(addr, position)
		}
		r.load(b, addr)
		// The processor does not fetch ahead into the next page by itself.
		if ahead := b.Index + 512; ahead < len(b.Words) {
			prefetch.Block(unsafe.Pointer(&b.Words[ahead]))
		}
		a.rt.Scan(b)
		visit(worker, v, b)
		v++
	}
}

// Each calls visit for every reachable block, static ones included, from
// several goroutines at once. The task names the work in progress reports.
func (a *Analysis) Each(ctx context.Context, task string, visit func(*Block)) error {
	return a.sweep(ctx, task, func(_ int, _ node, b *Block) { visit(b) })
}
