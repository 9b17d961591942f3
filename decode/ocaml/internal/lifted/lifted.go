// Package lifted finds the names and types of the values that flambda lifts out of a
// unit's top level, into static blocks of their own. The module block gets a copy of
// one only if it is exported, and only once the top level ends.
//
// The symbol of such a block is no guide, and may be stripped. What counts is the
// word that the top level stores there: the result of a call or an allocation, whose
// position in the frame table leads to an expression.
package lifted

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/closures"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/evidence"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/scope"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// An Index keeps what is known of one program's units. It is safe for concurrent use.
type Index struct {
	runtime  func() *rt.Runtime
	scope    *scope.Scope
	closures *closures.Index

	mu      sync.Mutex
	statics map[string][]Static // by unit
}

// New returns an index that has read nothing yet. Runtime returns the latest stop.
func New(runtime func() *rt.Runtime, s *scope.Scope, c *closures.Index) *Index {
	return &Index{runtime: runtime, scope: s, closures: c, statics: map[string][]Static{}}
}

// Reset forgets what came from type files.
func (x *Index) Reset() {
	x.mu.Lock()
	defer x.mu.Unlock()
	clear(x.statics)
}

// A Static is a field of a static block.
type Static struct {
	Slot core.Addr
	Path string // within the unit, such as "Inner.cache"; "" if the value has no name
	Type *types.Type
}

// Statics returns those of a unit whose source is certain, in the order of their
// computation. It returns none unless flambda compiled the unit and its .cmt is there.
func (x *Index) Statics(u code.Unit) []Static {
	x.mu.Lock()
	defer x.mu.Unlock()
	statics, known := x.statics[u.Name]
	if !known && x.closures.Flambda() {
		statics = x.findStatics(x.runtime(), u)
		x.statics[u.Name] = statics
	}
	// A call with more arguments than its function takes has two results, at one position.
	return slices.DeleteFunc(slices.Clone(statics), func(s Static) bool {
		w := repr.Word(x.runtime().Peek().Word(s.Slot))
		b, err := x.runtime().Reader().Block(w.Addr())
		return !w.IsInt() && err == nil && b.Tag().IsFunction() && !x.closures.Admits(s.Type, w)
	})
}

func (x *Index) findStatics(r *rt.Runtime, u code.Unit) (statics []Static) {
	slots := map[core.Addr]bool{}
	for _, slot := range r.StaticSlots(u) {
		slots[slot] = true
	}
	entry, ok := r.Entry(u)
	tree, err := x.scope.Tree(u.Name)
	if !ok || err != nil {
		return nil
	}
	x.closures.Trace(entry.Addr, func(f *evidence.Function) {
		statics = topLevel{f, x.scope, r, u.Name, tree}.statics(slots)
	})
	return statics
}

// statics describes what the top level stores in some slots.
func (t topLevel) statics(slots map[core.Addr]bool) (statics []Static) {
	names := topLevelNames(t.top)
	for _, store := range t.stores() {
		base, offset := store.Address.Offset()
		slot := core.Addr(base.N + offset)
		if base.Op != flow.Const || !slots[slot] {
			continue
		}
		sources := t.sources(store.Value, 0)
		named := len(statics)
		for _, name := range names {
			if len(sources) > 0 && !slices.ContainsFunc(sources, func(e *typedtree.Expr) bool { return !name.value.Yields(e) }) {
				statics = append(statics, Static{Slot: slot, Path: name.path, Type: name.Type()})
			}
		}
		if len(statics) > named {
			continue
		}
		fact := t.Of(store.Value)
		s := Static{Slot: slot, Path: inlinedName(names, fact.Vars), Type: fact.Type}
		if len(sources) == 1 {
			s.Type = sources[0].Type()
		}
		if slices.ContainsFunc(statics, func(other Static) bool { return other.Path == s.Path }) {
			s.Path = "" // its function was inlined twice
		}
		if s.Type != nil {
			statics = append(statics, s)
		}
	}
	return statics
}

// inlinedName returns a name such as "main.cache" for a variable of one of the unit's
// functions, which flambda has inlined in the top level. It returns "" if there is none among vars.
func inlinedName(names []topLevelName, vars []*typedtree.Var) string {
	for _, v := range vars {
		i := slices.IndexFunc(names, func(n topLevelName) bool { return n.Var == v.In.Var })
		if i >= 0 && v.Value != nil {
			return names[i].path + "." + v.Name
		}
	}
	return ""
}

// A topLevel leads from the values of a unit's top level to its source.
type topLevel struct {
	*evidence.Function
	scope *scope.Scope
	r     *rt.Runtime
	unit  string
	top   *typedtree.Unit
}

// stores returns the plain stores, and the calls of caml_initialize that OCaml 5 makes of them.
func (t topLevel) stores() []flow.Store {
	stores, args := slices.Clone(t.Flow.Stores), t.r.CArgumentPlaces()
	for _, c := range t.Flow.Calls {
		state := t.Flow.Before(c.PC)
		address, value := state.At(args[0]), state.At(args[1])
		if name := t.r.SymbolName(c.Target); !c.Collects && address != nil && value != nil && (name == "" || name == "caml_initialize") {
			stores = append(stores, flow.Store{PC: c.PC, Address: address, Value: value})
		}
	}
	slices.SortFunc(stores, func(a, b flow.Store) int { return cmp.Compare(a.PC, b.PC) })
	return stores
}

// maxJoins is how deep joins are followed.
const maxJoins = 4

// sources returns the expressions of the top level that v is the value of, on
// each path where it is no constant. It returns nil if that is not known of one.
func (t topLevel) sources(v *flow.Value, depth int) (found []*typedtree.Expr) {
	if v.Op != flow.Phi {
		if e := t.resultOf(t.siteOf(v)); e != nil {
			return []*typedtree.Expr{e}
		}
		return nil
	}
	for _, arg := range v.Args {
		if arg != nil && arg.Op == flow.Const {
			continue
		}
		if arg == nil || depth == maxJoins {
			return nil
		}
		more := t.sources(arg, depth+1)
		if more == nil {
			return nil
		}
		found = append(found, more...)
	}
	return slices.Compact(found)
}

// siteOf returns the call or the allocation that gives v, or the zero Site.
func (t topLevel) siteOf(v *flow.Value) code.Site {
	base, offset := v.Offset()
	i := slices.IndexFunc(t.Flow.Calls, func(c *flow.Call) bool { return c.Result == v && !c.SlowPath || c.Heap == base })
	if i < 0 || t.r.DescriptorAt(t.Flow.Calls[i].Return) == nil {
		return code.Site{}
	}
	for _, site := range t.r.Sites(t.r.DescriptorAt(t.Flow.Calls[i].Return)) {
		if site.Words == 0 && offset == 0 || offset == repr.WordSize {
			return site
		}
		offset -= site.Words * repr.WordSize
	}
	return code.Site{}
}

// resultOf returns the expression of the top level whose value a site gives, or nil. If
// the site was inlined, it must give the result of every function on the way.
func (t topLevel) resultOf(site code.Site) *typedtree.Expr {
	for i, p := range site.Positions {
		unit, _, _ := strings.Cut(site.Definitions[i], ".")
		tree, err := t.scope.Tree(t.scope.UnitOf(unit, t.unit))
		if err != nil {
			return nil
		}
		at := tree.At(p)
		switch last := i == len(site.Positions)-1; {
		case last && len(at) > 0 && at[0].In == t.top.Top:
			return at[0]
		case !last && len(at) == 0 && site.Definitions[i] == unit:
			// It is the function that a unit makes to export an external.
		case last, !slices.ContainsFunc(at, isResult):
			return nil
		}
	}
	return nil
}

// isResult reports whether e gives the result of its function. The wrapper that fills in
// default arguments calls the function proper at the position of the whole.
func isResult(e *typedtree.Expr) bool {
	return e.Kind == typedtree.Function || e.In.Kind == typedtree.Ordinary && e.In.Body.Yields(e)
}
