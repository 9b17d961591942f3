package graph

import (
	"maps"
	"slices"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/heap"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
)

// Naming a unit's globals takes its .cmt file. Those of a program's libraries can cost
// as much time and memory as a large heap, of which most of them hold next to nothing.
// Their globals are therefore named only when they are shown.

// deferred has the globals that are named when shown, by the name that they have until then.
type deferred struct {
	sync.Mutex
	waiting map[string]global
	named   map[string]heap.Root
}

// deferSmallUnits returns the globals to name at once.
func (g *Graph) deferSmallUnits(globals []global) []global {
	const share, mostBytes = 2000, 1 << 20
	if g.analysis == nil || g.analysis.Len() < largeHeap {
		return globals
	}
	byUnit := map[*code.Unit][]core.Addr{}
	for _, v := range globals {
		byUnit[v.unit] = append(byUnit[v.unit], g.roots[v.root].Addr)
	}
	isSmall := map[*code.Unit]bool{}
	for u, roots := range byUnit {
		isSmall[u] = !g.isUsers()(u.Name) && g.reachesLess(roots, min(g.analysis.Bytes/share, mostBytes))
	}
	g.deferred.waiting, g.deferred.named = map[string]global{}, map[string]heap.Root{}
	return slices.DeleteFunc(globals, func(v global) bool {
		if isSmall[v.unit] {
			root := &g.roots[v.root]
			root.Rank, g.deferred.waiting[root.Name] = rankHidden, v
		}
		return isSmall[v.unit]
	})
}

// reachesLess reports whether less than limit bytes are reachable from some blocks.
func (g *Graph) reachesLess(stack []core.Addr, limit int64) bool {
	seen := map[core.Addr]bool{}
	var b heap.Block
	for len(stack) > 0 {
		a := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if seen[a] || !g.analysis.Scan(&b, a) {
			continue
		}
		seen[a] = true
		limit -= b.Footprint()
		if limit <= 0 || b.Handle { // which may hold any amount
			return false
		}
		for _, field := range b.Fields {
			if field%8 == 0 {
				stack = append(stack, core.Addr(field))
			}
		}
	}
	return true
}

// nameLater is [heap.Roots.NameLater].
func (g *Graph) nameLater(r heap.Root) heap.Root {
	g.deferred.Lock()
	defer g.deferred.Unlock()
	g.nameDeferred(r.Name)
	if named, ok := g.deferred.named[r.Name]; ok {
		return named
	}
	return r
}

func (g *Graph) nameAllDeferred() {
	g.deferred.Lock()
	defer g.deferred.Unlock()
	for _, name := range slices.Sorted(maps.Keys(g.deferred.waiting)) {
		g.nameDeferred(name)
	}
}

func (g *Graph) nameDeferred(name string) {
	if v, ok := g.deferred.waiting[name]; ok {
		delete(g.deferred.waiting, name)
		g.nameGlobal(v)
		g.deferred.named[name] = g.roots[v.root]
	}
}
