package graph

import (
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/lifted"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typing"
)

// nameStatics gives names and types to the roots in flambda's static blocks. It follows
// the naming of module blocks, since what one of those holds needs no second name.
func (g *Graph) nameStatics() {
	if len(g.statics) == 0 {
		return
	}
	named := map[core.Addr]bool{}
	for _, root := range g.globals {
		named[root.Addr] = true
	}
	units, _ := g.rt.Units() // the roots came from them
	for _, u := range units {
		g.nameStaticsOf(u, named)
	}
	for _, i := range g.statics {
		if root := &g.roots[i]; root.Rank == rankHidden && named[root.Addr] {
			root.Addr = 0
		}
	}
	g.statics = nil
}

func (g *Graph) nameStaticsOf(u code.Unit, named map[core.Addr]bool) {
	// Most units hold nothing in the heap that lacks a name, and are not worth analysing.
	wanted := func(slot core.Addr) bool {
		i, ok := g.statics[slot]
		return ok && !named[g.roots[i].Addr]
	}
	if !slices.ContainsFunc(g.rt.StaticSlots(u), wanted) {
		return
	}
	for _, s := range slices.DeleteFunc(g.names.Lifted.Statics(u), func(s lifted.Static) bool { return !wanted(s.Slot) }) {
		root := &g.roots[g.statics[s.Slot]]
		if named[root.Addr] {
			continue // an alias
		}
		g.globals = append(g.globals, typing.Root{Addr: root.Addr, Type: s.Type, Unit: u.Name})
		root.Type = g.handle(pathType{typ: s.Type})
		if s.Path != "" {
			root.Name, root.Rank, named[root.Addr] = repr.UnitName(u.Name)+"."+s.Path, rankGlobal, true
			g.ownGlobals[root.Name] = g.isUsers()(u.Name)
		}
	}
}
