// Package locals says what each frame of OCaml holds, by name and type.
//
// The debug information of native code has no variables. So package flow follows every word
// through a function's machine code, this package evaluates the function's typed source
// symbolically, and the two are matched. Calls and allocations are matched by their
// positions in the frame tables, and tie their arguments and results to registers.
// Arithmetic and field loads are matched by fingerprint, and joins and loops by shape.
// What cannot be matched beyond doubt is left without a name.
package locals

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/closures"
	"github.com/camlscope/camlscope/decode/ocaml/internal/code"
	"github.com/camlscope/camlscope/decode/ocaml/internal/flow"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/rt"
	"github.com/camlscope/camlscope/decode/ocaml/internal/scope"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
)

// An Index keeps what is known of one program's functions. It is safe for concurrent use.
type Index struct {
	runtime  func() *rt.Runtime
	scope    *scope.Scope
	closures *closures.Index

	mu        sync.Mutex
	functions map[core.Addr]*Function // by entry
	sites     map[core.Addr]*Site     // by return address
	running   map[code.PC]*Site
	units     map[*typedtree.Func]string // by their top level
}

// New returns an index that has read nothing yet. Runtime returns the latest stop.
func New(runtime func() *rt.Runtime, s *scope.Scope, c *closures.Index) *Index {
	x := &Index{runtime: runtime, scope: s, closures: c}
	x.Reset()
	return x
}

// Reset forgets what came from type files.
func (x *Index) Reset() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.functions, x.sites = map[core.Addr]*Function{}, map[core.Addr]*Site{}
	x.running, x.units = map[code.PC]*Site{}, map[*typedtree.Func]string{}
}

// Source returns that of the function that starts at entry, or nil, without analysing its code.
func (x *Index) Source(entry core.Addr) (*typedtree.Func, *typedtree.Unit) {
	return x.closures.Function(entry)
}

// UnitOf returns the name of the unit whose top level is top. That must be a unit
// of some function that the index has returned, or of one inlined there.
func (x *Index) UnitOf(top *typedtree.Func) string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.units[top]
}

// Function returns the function of native OCaml around pc, or nil.
func (x *Index) Function(pc core.Addr) *Function {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.function(pc)
}

func (x *Index) function(pc core.Addr) *Function {
	r := x.runtime()
	s, ok := r.Process().SymbolAt(pc)
	if !ok || s.Kind != core.Func || r.CodeKind(pc) != code.OCaml {
		return nil
	}
	if x.functions[s.Addr] == nil {
		x.functions[s.Addr] = x.analyse(r, s)
	}
	return x.functions[s.Addr]
}

// likelyArguments is how many are followed in a function whose source is not known.
const likelyArguments = 16

func (x *Index) analyse(r *rt.Runtime, s core.Symbol) *Function {
	f := &Function{Symbol: s, roundsEachStep: r.Process().Arch() != core.ARM64}
	f.Source, f.Unit = x.closures.Function(s.Addr)
	if f.Source != nil && f.Source.Kind == typedtree.Class {
		f.Source = nil // it stands for several functions
	}
	for _, line := range r.Unwinder().Lines(s.Addr, s.Addr+core.Addr(s.Size)) {
		f.rows = append(f.rows, row{line.PC, line.File, line.Line, line.Column})
	}
	arguments := likelyArguments
	if f.Source != nil {
		arguments = max(f.Source.Arity(), -f.Source.Arity())
	}
	var traced *closures.Convention
	if f.Source != nil && x.closures.Flambda() {
		traced = new(x.closures.Convention(s.Addr))
		arguments = max(arguments, traced.Closure)
	}
	f.Flow = flow.Analyse(flow.Function{
		Arch: r.Process().Arch(), Entry: s.Addr, Code: r.Code(s), Args: r.ArgumentPlaces(arguments + 1),
		Callee: r.Callee, CallsItself: f.callsItself, Constant: r.Constants(s.Module),
	})
	if f.Source == nil {
		f.StaticArity = r.StaticArity(s)
		return f
	}
	x.units[f.Unit.Top] = f.Unit.Name
	f.readSites(r)
	name := repr.ParseSymbol(s.Name).Name
	f.match(convention{
		registers:        slices.DeleteFunc(r.ArgumentPlaces(likelyArguments), func(p flow.Place) bool { return p.Kind != flow.Register }),
		cRegisters:       r.CArgumentPlaces(),
		arity:            func(c *flow.Call) int { return r.AppliedArity(c.Target) },
		calleeName:       r.SymbolName,
		inlinedGlobal:    func(path string) *typedtree.Func { return x.inlinedGlobal(f, path) },
		isInner:          strings.HasSuffix(name, "_inner") && name != f.Source.Name,
		traced:           traced,
		knowsAllocations: r.AtLeast(4, 11),
	})
	return f
}

// readSites finds the position of each call and allocation.
func (f *Function) readSites(r *rt.Runtime) {
	for _, c := range f.Flow.Calls {
		d := r.DescriptorAt(c.Return)
		if c.Return == 0 || d == nil {
			continue
		}
		offset := int64(repr.WordSize)
		for i, s := range r.Sites(d) {
			found := site{call: c, index: i, positions: s.Positions}
			if s.Words > 0 && c.Heap != nil {
				found.block = f.Flow.BlockAt(c.Heap, offset)
			}
			offset += s.Words * repr.WordSize
			slices.Reverse(found.positions)
			if len(found.positions) > 0 {
				f.sites = append(f.sites, found)
			}
		}
	}
	slices.SortFunc(f.sites, compareSites)
}

// inlinedGlobal returns the top-level function at a path, if f has code from its file.
func (x *Index) inlinedGlobal(f *Function, dotted string) *typedtree.Func {
	names := strings.Split(dotted, ".")
	if len(names) < 2 || !f.drawsOn(names[len(names)-2]) {
		return nil
	}
	u, n := x.scope.FindUnit(names)
	if n != len(names)-1 {
		return nil
	}
	tree, err := x.scope.Tree(u.Name)
	if err != nil {
		return nil
	}
	x.units[tree.Top] = tree.Name
	var last *typedtree.Func
	for _, item := range tree.Top.Body.Args {
		for _, b := range item.Bindings {
			b.Pattern.Variables(func(v *typedtree.Var) {
				if v.Name == names[n] && isDefinition(item) {
					last = (&typedtree.Expr{Kind: typedtree.Local, Var: v}).Definition()
				}
			})
		}
	}
	return last
}

// drawsOn reports whether any of f's code is from the file of a module.
func (f *Function) drawsOn(module string) bool {
	isOf := func(file string) bool { return strings.EqualFold(path.Base(file), module+".ml") }
	return slices.ContainsFunc(f.rows, func(r row) bool { return isOf(r.File) }) ||
		slices.ContainsFunc(f.sites, func(s site) bool { return isOf(s.positions[len(s.positions)-1].File) })
}
