package graph

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/gcheap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
)

// The ranks of roots: shared memory is named after the first that holds it.
const (
	rankGlobal   = iota
	rankHidden   // a slot that the unit's type does not name, often a copy of a submodule's
	rankFunction // in bytecode, a function captures the globals that it uses
	rankC
	rankStack
	rankRuntime
)

// modules knows the blocks whose fields are roots. Following those fields too
// would make every global of a module that is passed around look shared.
type modules struct {
	slots map[core.Addr]bool
	// filter has a bit for each such block in the heap, where bytecode keeps them.
	filter [1 << 10]uint64
}

func (m *modules) bit(a core.Addr) (word *uint64, mask uint64) {
	return &m.filter[a/512%core.Addr(len(m.filter))], 1 << (a / 8 % 64)
}

func (m *modules) add(a core.Addr) {
	word, mask := m.bit(a)
	*word |= mask
}

func (m *modules) mayHave(b *heap.Block) bool {
	word, mask := m.bit(b.Addr)
	return b.Static || *word&mask != 0
}

func (m *modules) has(b *heap.Block, fields []uint64) bool {
	i := slices.IndexFunc(fields, func(w uint64) bool { return !repr.Word(w).IsInt() })
	return i >= 0 && m.slots[b.Addr.Add(int64(i)*repr.WordSize)]
}

// Roots implements [heap.Runtime].
func (g *Graph) Roots(ctx context.Context) (heap.Roots, error) {
	set, err := g.rt.CompactRoots(ctx)
	if err != nil {
		return heap.Roots{}, err
	}
	var roots heap.Roots
	for _, part := range set.Missing {
		roots.Missing = append(roots.Missing, "roots are missing: "+part)
	}
	units := map[string]*code.Unit{}
	list, _ := g.rt.Units() // their absence is among what is missing
	for i, u := range list {
		units[u.Name] = &list[i]
	}
	g.modules.slots, g.statics = map[core.Addr]bool{}, map[core.Addr]int{}
	roots.Repeats = map[int][]uint64{}
	weak, _ := g.rt.Ephemerons() // a fault is reported below
	for i, r := range set.Roots {
		if weak.Empty(r.Value) { // Weak.get keeps the mark of an empty slot in a local root
			continue
		}
		if more := set.Repeats[i]; more != nil {
			roots.Repeats[len(g.roots)] = more
		}
		if !r.Conservative {
			g.addRoot(r, units[r.Unit])
			continue
		}
		for _, w := range g.valuesAt(r.Value) {
			r.Value = w
			g.addRoot(r, nil)
		}
	}
	roots.Strong, roots.Name, roots.NameLater = g.roots, g.nameGlobals, g.nameLater
	roots.Ephemerons, err = g.ephemerons()
	if err != nil {
		roots.Missing = append(roots.Missing, err.Error())
	}
	return roots, nil
}

// StrongRoots returns the roots of the analysis, and the data of each ephemeron as if it were one.
func (g *Graph) StrongRoots() []heap.Root {
	roots := slices.Clone(g.roots)
	ephemerons, _ := g.ephemerons() // the analysis has reported any fault
	for _, e := range ephemerons {
		roots = append(roots, heap.Root{Name: "<an ephemeron>", Addr: e.Data, Rank: rankRuntime})
	}
	return roots
}

// RootName returns the best name for one of the StrongRoots. It may read type files.
func (g *Graph) RootName(i int) string {
	if i >= len(g.roots) {
		return "<an ephemeron>"
	}
	g.nameGlobals()
	return g.roots[i].Name
}

// isValue reports whether a word that may be anything points to a block.
func (g *Graph) isValue(w repr.Word) bool {
	p := g.rt.Locate(w.Addr())
	return p.Value && p.State == gcheap.Allocated
}

func (g *Graph) addRoot(r gcheap.Root, u *code.Unit) {
	root := heap.Root{Name: "<" + r.Name + ">", Addr: r.Value.Addr(), Rank: rankRuntime}
	switch r.Kind {
	case gcheap.GlobalRoot:
		g.modules.slots[r.Slot] = true
		switch {
		case r.Index == gcheap.WholeUnit:
			g.addModule(u)
			root.Name = "<module blocks>"
		case r.Unit != "":
			g.addGlobal(u, r.Index, r.Value)
			return
		case g.rt.Bytecode():
			root.Name = "<constants>"
		default:
			root.Name, root.Rank = r.Name, rankHidden
			if g.inHeap(root.Addr) {
				g.statics[r.Slot] = len(g.roots)
			}
		}
	case gcheap.NamedRoot, gcheap.CGlobalRoot:
		root.Rank = rankC
	case gcheap.StackRoot:
		// Frames pass values to each other, so that hardly any retains much alone.
		if _, thread, ok := strings.Cut(r.Name, " in "); ok {
			root.Holder = "<stack of " + thread + ">"
		}
		root.Rank = rankStack
	}
	if g.rt.Bytecode() && (r.Kind == gcheap.GlobalRoot || r.Kind == gcheap.RuntimeRoot) {
		g.modules.add(root.Addr) // a module block, or the table of them
	}
	g.roots = append(g.roots, root)
}

// addModule makes roots of the fields of a module block in the heap, so that
// bytecode's globals are like those of native code.
func (g *Graph) addModule(u *code.Unit) {
	b, err := g.reader.Block(u.Block)
	for i := 0; err == nil && b.Tag() == 0 && i < b.Wosize(); i++ {
		if w, err := g.reader.Field(b, i); err == nil && !w.IsInt() {
			g.modules.slots[b.FieldAddr(i)] = true
			g.addGlobal(u, i, w)
		}
	}
}

// A global is a root that is a field of a unit's block.
type global struct {
	root  int
	unit  *code.Unit
	field int
}

func (g *Graph) addGlobal(u *code.Unit, field int, w repr.Word) {
	// Most units hold nothing but static data, and are not worth reading type files for.
	if g.inHeap(w.Addr()) {
		g.unnamed = append(g.unnamed, global{len(g.roots), u, field})
	}
	g.roots = append(g.roots, heap.Root{Name: fmt.Sprintf("%s.(%d)", repr.UnitName(u.Name), field), Addr: w.Addr()})
}

// nameGlobals gives the globals their names, types and ranks.
func (g *Graph) nameGlobals() {
	g.naming.Do(func() {
		g.ownGlobals = map[string]bool{}
		for _, v := range g.deferSmallUnits(g.unnamed) {
			g.nameGlobal(v)
			g.ownGlobals[g.roots[v.root].Name] = g.isUsers()(v.unit.Name)
		}
		g.nameStatics()
		// The user's names for types go first.
		slices.SortStableFunc(g.globals, func(a, b typing.Root) int { return g.unitRank(a.Unit) - g.unitRank(b.Unit) })
		g.unnamed = nil
		g.named.Store(true)
	})
}

func (g *Graph) unitRank(unit string) int {
	if g.isUsers()(unit) {
		return 0
	}
	return 1
}

func (g *Graph) nameGlobal(v global) {
	shape := g.shape(v.unit.Block, g.names.Scope.UnitType(*v.unit))
	root := &g.roots[v.root]
	g.globals = append(g.globals, typing.Root{Addr: root.Addr, Type: shape.Type(v.field), Unit: v.unit.Name})
	name := repr.UnitName(v.unit.Name) + shape.Step(v.field)
	// Native code gives the values of a submodule slots in the unit too.
	inner := strings.LastIndexByte(shape.Step(v.field), '.') > 0
	root.Type = g.handle(pathType{typ: shape.Type(v.field)})
	switch {
	case inner && g.names.Resolve(name) != root.Addr: // a signature has made a copy
		root.Rank = rankHidden
		return
	case inner && g.holds(g.names.Resolve(name[:strings.LastIndexByte(name, '.')]), root.Addr):
		root.Addr = 0
	case g.isClosure(root.Addr):
		root.Rank = rankFunction
	case shape != nil && shape.Type(v.field) == nil:
		root.Rank = rankHidden
	}
	root.Name = name
}

func (g *Graph) isClosure(a core.Addr) bool {
	b, err := g.reader.Block(a)
	return err == nil && b.Tag().IsFunction()
}

// holds reports whether a module block lies in the heap and has a as a field.
func (g *Graph) holds(module, a core.Addr) bool {
	b, err := g.reader.Block(module)
	if err != nil || !g.inHeap(module) {
		return false
	}
	for i := range b.Wosize() {
		if w, _ := g.reader.Field(b, i); w.Addr() == a {
			return true
		}
	}
	return false
}

// ephemerons returns those that have data.
func (g *Graph) ephemerons() ([]heap.Ephemeron, error) {
	all, listErr := g.rt.Ephemerons()
	var list []heap.Ephemeron
	for _, a := range all.Blocks {
		b, err := g.reader.Block(a)
		if err != nil {
			continue // if it is reachable, marking reports it
		}
		data, err := g.reader.Field(b, gcheap.EphemeronData)
		if err != nil || data.IsInt() || all.Empty(data) {
			continue
		}
		e := heap.Ephemeron{Holder: a, Data: data.Addr()}
		for i := gcheap.EphemeronFirstKey; i < b.Wosize(); i++ {
			if key, err := g.reader.Field(b, i); err == nil && !key.IsInt() && !all.Empty(key) {
				e.Keys = append(e.Keys, g.enclosing(key.Addr()))
			}
		}
		list = append(list, e)
	}
	return list, listErr
}

// enclosing returns the closure that an infix pointer points into, or else a.
func (g *Graph) enclosing(a core.Addr) core.Addr {
	b, err := g.reader.Block(a)
	if err == nil {
		b, err = g.reader.Enclosing(b)
	}
	if err != nil {
		return a
	}
	return b.Addr
}
