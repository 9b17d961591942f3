package heap

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"sync"
	"unsafe"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/internal/prefetch"
	"github.com/camlscope/camlscope/internal/arena"
	"github.com/camlscope/camlscope/internal/mapped"
)

// A node is a vertex of the heap graph. They are numbered in this order: the
// top, which refers to every holder; the holders, by rank; the reachable
// blocks, by address; the buffers.
type node = uint32

const top node = 0

// maxNodes leaves room for the sentinels of lists. It bounds edges too.
const maxNodes = math.MaxUint32 - 2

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
	store    *arena.Store // its arrays last only while the Analysis is reachable
	space    *space
	marked   bitset
	again    bitset
	shapes   *[1 << 16]tally
	pointers []int // by section of marked, how many its blocks hold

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
	if _, err := m.run(ctx, [][]uint64{{uint64(from)}}, Roots{}); err != nil {
		return Totals{}, err
	}
	c := m.census()
	m.store.Free()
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

func prepare(ctx context.Context, rt Runtime, o core.Observer) (mem Memory, m *marking, err error) {
	mem, err = rt.Memory(ctx)
	if err != nil {
		return mem, nil, err
	}
	s, err := newSpace(mem)
	if err != nil {
		return mem, nil, err
	}
	err = mapped.Catch(func() error {
		m = newMarking(rt, arena.NewStore(mem.MaxMemory), s, mem.Used, o)
		return nil
	})
	return mem, m, err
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
	a := &Analysis{rt: rt, observer: o, store: m.store, space: m.space, roots: roots}
	a.ephemerons, err = m.run(ctx, roots.addresses(), roots)
	if err != nil {
		return nil, err
	}
	c := m.census()
	a.marked, a.again, a.shapes, a.pointers = m.marked, m.again, c.shapes, c.pointers
	a.claims, a.buffers = c.claims, buffersOf(c.claims)
	a.Totals = c.totals(mem)
	a.Missing = append(a.Missing, roots.Missing...)
	a.Garbage, a.Free = max(mem.Used-a.Bytes, 0), mem.Free
	if err := mapped.Catch(func() error { return a.number(a.marked.count(a.store)) }); err != nil {
		return nil, err
	}
	return a, a.charge(ctx, c.handles)
}

// number lays out the node numbers. It sets one aside for each root, as their holders are not known yet.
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

// Index numbers the reachable blocks, static ones included, from 0 to below
// [Analysis.Len] in address order. It returns false for any other address.
func (a *Analysis) Index(addr core.Addr) (int, bool) {
	position := a.space.position(addr)
	if addr%8 != 0 || !a.marked.has(position) {
		return 0, false
	}
	i := a.marked.rank(position)
	runtime.KeepAlive(a)
	return int(i), true
}

// Len returns the number of blocks that have an Index.
func (a *Analysis) Len() int { return int(a.firstBuffer - a.firstBlock) }

// NewTable returns a zero for each Index. The table counts towards the limit on
// memory, and may be used only while a is reachable.
func (a *Analysis) NewTable() ([]uint32, error) { return a.newTable(a.Len()) }

func (a *Analysis) newTable(n int) (table []uint32, err error) {
	err = mapped.Catch(func() error {
		table = arena.Make[uint32](a.store, n)
		return nil
	})
	return table, err
}

// Scan makes b the reachable block at addr, or returns false if there is none.
func (a *Analysis) Scan(b *Block, addr core.Addr) bool {
	position := a.space.position(addr)
	if addr%8 != 0 || !a.marked.has(position) {
		return false
	}
	a.space.region(addr, position).scan(a.rt, b, addr)
	return true
}

// Prefetch says that Scan or Index will soon be called for addr. A walk that
// announces a few dozen blocks at a time waits for memory only once for them all.
//
// Deprecated: It is a detail of this module's own walks, and may come to do nothing.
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
