// Package graph presents an OCaml heap to package heap: its regions and roots,
// the pointers in each block, and names for all of them.
package graph

import (
	"sync"
	"sync/atomic"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/closures"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/lifted"
	"github.com/camlscope/camlscope/decode/ocaml/internal/locals"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/scope"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
)

// A Graph is a [heap.Runtime] for OCaml.
type Graph struct {
	rt     *rt.Runtime
	reader *repr.Reader
	names  Names

	// What Scan needs of the release, ready to hand.
	freeColour uint8 // of a free block; noColour if none tells
	hasEnv     bool  // closures say where their environment starts
	hasCont    bool

	minor       []gcheap.Region
	copies      gcheap.Copies
	regions     []heap.Region
	roots       []heap.Root
	unnamed     []global // the roots that types may give a better name
	deferred    deferred
	economising atomic.Bool
	statics     map[core.Addr]int // likewise for flambda, by slot
	modules     modules

	customs   memo[custom]
	customIDs numbering[string]
	codes     memo[codeLayout]
	sources   memo[string]
	pathTypes numbering[pathType]

	brokenFiber atomic.Pointer[string]

	// What follows is for names and types, and is worked out when they are first needed.
	analysis       *heap.Analysis
	naming         sync.Once
	named          atomic.Bool
	globals        []typing.Root
	ownGlobals     map[string]bool
	isUsers        func() func(unit string) bool
	functions      memo[function]
	stackVariables func() map[core.Addr]heap.Variable
	typed          struct {
		sync.Mutex
		result *typing.Typing
	}
}

// Names is what type files tell.
type Names struct {
	Scope    *scope.Scope
	Closures *closures.Index
	Locals   *locals.Index
	Lifted   *lifted.Index
	// Resolve returns the value that a dotted name has in an expression, or zero.
	Resolve func(name string) core.Addr
}

// New returns the graph of a runtime's heap.
func New(r *rt.Runtime, names Names) *Graph {
	const blue, noColour = 2, 4
	g := &Graph{rt: r, reader: r.WholeReader(), copies: r.Copies(), names: names, freeColour: blue, hasEnv: r.AtLeast(4, 12)}
	if r.AtLeast(5, 0) {
		g.freeColour, g.hasCont = noColour, true
	}
	g.pathTypes.number(pathType{})
	g.isUsers, g.stackVariables = sync.OnceValue(names.Scope.Users), sync.OnceValue(g.findStackVariables)
	return g
}

// A pathType is what a [heap.Type] stands for: what is known about a pointer from
// the way to it.
type pathType struct {
	typ *types.Type
	// infix is how many words into the block the pointer was. Fields count from there.
	infix int
}

func (g *Graph) handle(p pathType) heap.Type { return heap.Type(g.pathTypes.number(p)) }

// A memo remembers the results of a function of an address, for several
// goroutines. It is asked once for each block, so most answers take no lock.
type memo[V any] struct {
	recent [1 << 12]atomic.Pointer[answer[V]]
	mu     sync.Mutex
	all    map[core.Addr]*answer[V]
}

type answer[V any] struct {
	key   core.Addr
	value V
}

func (m *memo[V]) get(key core.Addr, compute func() V) V {
	slot := &m.recent[key/8%core.Addr(len(m.recent))]
	if a := slot.Load(); a != nil && a.key == key {
		return a.value
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.all == nil {
		m.all = map[core.Addr]*answer[V]{}
	}
	if m.all[key] == nil {
		m.all[key] = &answer[V]{key, compute()}
	}
	slot.Store(m.all[key])
	return m.all[key].value
}

// A numbering gives values consecutive numbers, for several goroutines.
type numbering[T comparable] struct {
	mu      sync.Mutex
	values  []T
	numbers map[T]int
}

func (n *numbering[T]) number(v T) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	i, ok := n.numbers[v]
	if !ok {
		if n.numbers == nil {
			n.numbers = map[T]int{}
		}
		i, n.numbers[v] = len(n.values), len(n.values)
		n.values = append(n.values, v)
	}
	return i
}

func (n *numbering[T]) value(i int) T {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.values[i]
}
