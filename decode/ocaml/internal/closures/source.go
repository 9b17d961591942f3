// Package closures finds the source of compiled functions, and from that the names and
// types of what their closures hold.
package closures

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/scope"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// An Index keeps what is known of one program's functions. It is safe for concurrent use.
type Index struct {
	runtime func() *rt.Runtime
	scope   *scope.Scope
	flambda func() bool

	mu      sync.Mutex
	origins map[core.Addr]*origin
	layouts map[layoutKey]*Layout
	counted map[*typedtree.Unit]bool
	names   map[*typedtree.Unit]map[string][]*typedtree.Func
	traces
}

// New returns an index that has read nothing yet. Runtime returns the latest stop.
func New(runtime func() *rt.Runtime, s *scope.Scope) *Index {
	x := &Index{runtime: runtime, scope: s}
	x.flambda = sync.OnceValue(func() bool { return runtime().Flambda() })
	x.Reset()
	return x
}

// Reset forgets what came from type files.
func (x *Index) Reset() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.origins, x.layouts = map[core.Addr]*origin{}, map[layoutKey]*Layout{}
	x.names, x.counted = map[*typedtree.Unit]map[string][]*typedtree.Func{}, map[*typedtree.Unit]bool{}
	x.traces = newTraces()
}

// An origin is the places in the source that a compiled function may come from.
type origin struct {
	unit string
	tree *typedtree.Unit
	err  error // why there is no tree

	funcs []*typedtree.Func
	// applications are partial ones, for which the compiler makes a function.
	applications []*typedtree.Expr
}

// Function returns the source of the function that starts at entry, or nil unless it is
// certain. The inner function of one with default arguments has the same source as that one.
func (x *Index) Function(entry core.Addr) (*typedtree.Func, *typedtree.Unit) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.source(entry), x.identify(entry).tree
}

func (x *Index) source(entry core.Addr) *typedtree.Func { return x.identify(entry).only() }

// only returns the function that o is certainly of, or nil.
func (o *origin) only() *typedtree.Func {
	if len(o.funcs) != 1 || len(o.applications) > 0 {
		return nil
	}
	return o.funcs[0]
}

// identify is origin, and then goes by a function's number if nothing else tells its source.
func (x *Index) identify(entry core.Addr) *origin {
	o := x.origin(entry)
	if o.tree == nil || len(o.funcs) == 1 || len(o.applications) > 0 || x.counted[o.tree] || x.runtime().Bytecode() || x.flambda() {
		return o
	}
	s, _ := x.runtime().Process().SymbolAt(entry) // it has told the unit
	if symbol := repr.ParseSymbol(s.Name); symbol.Name == "fun" && symbol.Stamp != 0 && x.runtime().AtLeast(4, 11) {
		x.counted[o.tree] = true
		x.countOff(o.tree, s)
	}
	return o
}

func (x *Index) origin(entry core.Addr) *origin {
	if x.origins[entry] == nil {
		o := new(origin)
		if x.runtime().Bytecode() {
			x.findBytecode(o, entry)
		} else {
			x.findNative(o, entry)
		}
		x.origins[entry] = o
	}
	return x.origins[entry]
}

const innerSuffix = "_inner"

func (x *Index) findNative(o *origin, entry core.Addr) {
	r := x.runtime()
	s, ok := r.Process().SymbolAt(entry)
	symbol := r.FunctionSymbol(s)
	if !ok || s.Addr != entry || symbol.Unit == "" {
		return
	}
	o.unit = symbol.Unit
	o.tree, o.err = x.scope.Tree(symbol.Unit)
	isEntry := symbol.Name == "entry" && symbol.Stamp == 0
	if !isEntry && x.flambda() && x.findOptimised(o, s, symbol.Name) || o.err != nil {
		return
	}
	if isEntry {
		o.funcs = []*typedtree.Func{o.tree.Top}
		return
	}
	named := x.named(o.tree, symbol.Name)
	for _, f := range named {
		if f.Var != nil && f.Var.Stamp == symbol.Stamp && !x.flambda() {
			o.funcs = []*typedtree.Func{f}
			return
		}
	}
	if p, ok := r.Definition(entry); ok {
		o.fromDefinition(p, named)
		return
	}
	o.funcs = x.fromSites(o.tree, s, named)
	if len(o.funcs) == 0 && symbol.Name == "fun" {
		o.funcs = x.methodOf(o.tree, s)
	}
	if len(o.funcs) == 0 && len(named) == 1 && !isAnonymous(named) && !x.flambda() { // which copies other units' functions here
		o.funcs = named
	}
}

// named returns the functions whose symbols would have a name.
func (x *Index) named(tree *typedtree.Unit, name string) []*typedtree.Func {
	byName := x.names[tree]
	if byName == nil {
		byName = map[string][]*typedtree.Func{}
		for _, f := range tree.Funcs[1:] {
			own := f.Name
			if f.Kind == typedtree.Method { // most releases leave it anonymous
				byName["method_"+own], own = append(byName["method_"+own], f), ""
			}
			byName[own] = append(byName[own], f)
		}
		x.names[tree] = byName
	}
	if found := byName[name]; found != nil {
		return found
	}
	name = strings.TrimSuffix(name, innerSuffix)
	if name == "fun" || strings.HasPrefix(name, "anon_fn") { // flambda's
		return byName[""]
	}
	return byName[name]
}

// fromDefinition finds what is at the place where the function's closures are allocated.
func (o *origin) fromDefinition(p typedtree.Position, named []*typedtree.Func) {
	for _, e := range o.tree.At(p) {
		switch {
		case isPartial(e) && isAnonymous(named): // the body of a let* has the place of its continuation too
			o.applications = append(o.applications, e)
		case e.Kind == typedtree.Function && len(e.Func.Group) > 1:
			for _, f := range e.Func.Group {
				if slices.Contains(named, f) {
					o.funcs = append(o.funcs, f)
				}
			}
		case e.Kind == typedtree.Function:
			o.funcs = append(o.funcs, e.Func) // its symbol may have the name of a variable that it was passed as
		}
	}
}

func isAnonymous(named []*typedtree.Func) bool { return len(named) == 0 || named[0].Var == nil }

// fromSites returns those candidates that hold the most of a function's own calls and
// allocations, or without any, that start at its first line.
func (x *Index) fromSites(tree *typedtree.Unit, s core.Symbol, candidates []*typedtree.Func) []*typedtree.Func {
	r := x.runtime()
	votes, most := map[*typedtree.Func]int{}, 0
	for _, site := range x.sitesOf(s) {
		p, _ := site.Own()
		for _, e := range tree.At(p) {
			// The function that is made for a partial application has the callee inlined.
			if !isPartial(e) || len(site.Positions) <= 1 {
				votes[e.In]++
			}
		}
	}
	for _, f := range candidates {
		most = max(most, votes[f])
	}
	_, line, hasLine := r.Unwinder().FirstLine(s.Addr)
	if rows := r.Unwinder().Lines(s.Addr, s.Addr+1); len(rows) == 0 || rows[0].PC != s.Addr {
		hasLine = false // that line is of the function before
	}
	if most == 0 && !r.AtLeast(4, 11) && isAnonymous(candidates) && slices.ContainsFunc(tree.OnLine(line), isPartial) {
		return nil // it may be the function that is made for that application
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(f *typedtree.Func) bool {
		return votes[f] < most || hasLine && f.Span.Line != line && (most == 0 || f.Kind != typedtree.Method) || most == 0 && !hasLine
	})
}

// methodOf returns the method whose expressions a function's lines are of, if there is just
// one. Nothing else places a method that makes no call.
func (x *Index) methodOf(tree *typedtree.Unit, s core.Symbol) (methods []*typedtree.Func) {
	r := x.runtime()
	for _, row := range r.Unwinder().Lines(s.Addr, s.Addr+core.Addr(s.Size)) {
		for _, e := range tree.OnLine(row.Line) {
			isThere := e.Span.Column == row.Column && path.Base(e.Span.File) == path.Base(row.File)
			if isThere && e.In.Kind == typedtree.Method && !slices.Contains(methods, e.In) {
				methods = append(methods, e.In)
			}
		}
	}
	if len(methods) != 1 {
		return nil
	}
	return methods
}

// findBytecode goes by the debugging event at the start of a function.
func (x *Index) findBytecode(o *origin, entry core.Addr) {
	e, ok := x.runtime().FunctionEvent(entry)
	if !ok {
		return
	}
	o.unit = e.Unit
	o.tree, o.err = x.scope.Tree(e.Unit)
	if o.err != nil {
		return
	}
	for _, expr := range o.tree.At(typedtree.Position{File: e.File, Line: e.Line, Start: e.Start, End: e.End}) {
		f := expr.In
		if !e.InBody {
			f = expr.Func
		}
		if f != nil && !slices.Contains(o.funcs, f) {
			o.funcs = append(o.funcs, f)
		}
	}
}
