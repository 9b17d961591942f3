package cmi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A Function is what the source says about a function. The compiler may split its
// parameters over several functions, or pass the parts of a tuple apart.
type Function struct {
	Params []Variable
	Result *types.Type
	// Captured are the variables that it takes from enclosing functions, in the order of
	// a closure's environment. That may also hold modules, so check the count.
	Captured []Variable
}

// A Variable is a parameter or a captured variable.
type Variable struct {
	Name       string // empty for a pattern that binds no single name
	Label      string // without its ~ or ?
	Optional   bool   // Type is then an option, as the caller passes it
	HasDefault bool
	Type       *types.Type
	Parts      []Variable // the components of a tuple pattern
}

// Tags of Typedtree's expressions and patterns, which are the same in every release.
const (
	expIdent    = 0
	expLet      = 2
	expFunction = 3

	patVar   = 0
	patAlias = 1
	patTuple = 3
)

// Function finds a function in a unit's .cmt by its unqualified name, and by a line
// within it unless that is 0. One with no name is called "fun".
func (l *Library) Function(unit, name string, line int) (Function, bool) {
	l.begin()
	defer l.end()
	top := l.unit(unit).implementation().contents()
	if top == nil {
		return Function{}, false
	}
	tree, _ := l.source.Implementation(UnitKey(unit)) // it has just been read
	s := functionSearch{name: name, line: line}
	if s.structure(top, tree.structure); s.frame == nil {
		return Function{}, false
	}
	return s.describe(), true
}

// A functionSearch keeps the last match in source order, which is also the innermost.
type functionSearch struct {
	name string
	line int

	frame *frame
	self  ident
	expr  marshal.Value
}

func (s *functionSearch) spans(loc marshal.Value) bool {
	const posLine = 1
	return s.line == 0 || loc.Field(0).Field(posLine).Int() <= s.line && s.line <= loc.Field(1).Field(posLine).Int()
}

func (s *functionSearch) structure(f *frame, structure marshal.Value) {
	for entry := range structure.Field(0).List() {
		tag := entry.Field(0).Tag()
		if s.spans(entry.Field(1)) && tag != strModule && tag != strRecModule && tag != strOpen && tag != strInclude {
			s.expressions(f, entry.Field(0))
		}
	}
	for p := range parts(structure) {
		owner := f.owner
		if !p.spliced {
			owner = owner.inner(p.module.name)
		}
		s.module(f, p.expr, owner)
	}
}

func (s *functionSearch) module(f *frame, expr marshal.Value, owner *module) {
	if !s.spans(expr.Field(1)) || !f.lib.enter() {
		return
	}
	defer f.lib.leave()
	switch desc := expr.Field(0); {
	case desc.Tag() == modStructure:
		s.structure(f.structure(desc.Field(0), owner), desc.Field(0))
	case desc.Tag() == modFunctor:
		s.module(f.with(parameter(desc), f.lib.emptyModule(parameter(desc).name)), last(desc, 0), owner)
	case desc.Tag() == modApply:
		s.module(f, desc.Field(0), owner)
		s.module(f, desc.Field(1), owner)
	case isConstraint(desc):
		s.module(f, desc.Field(0), owner)
	}
}

func isFunction(v marshal.Value) bool {
	return isNode(v) && v.Field(nodeDesc).Tag() == expFunction && v.Field(nodeDesc).Size() > 1 // a tuple pattern has that tag too
}

func (s *functionSearch) expressions(f *frame, root marshal.Value) {
	claimed := map[marshal.Value]bool{} // functions that have a name, or continue another
	for v := range blocks(root) {
		name, expr, loc := ident{name: "fun"}, v, v.Field(nodeLoc)
		if binding := isNode(v.Field(0)) && isFunction(v.Field(1)) && isLocation(last(v, 0)); binding {
			name, expr, loc = cmp.Or(boundBy(v.Field(0)), name), v.Field(1), last(v, 0)
		}
		if !isFunction(expr) || claimed[expr] {
			continue
		}
		for inner := expr; isFunction(inner) && !claimed[inner]; _, inner = layer(inner) {
			claimed[inner] = true
		}
		if name.name == s.name && s.spans(loc) {
			s.frame, s.self, s.expr = f, name, expr
		}
	}
}

// boundBy returns the name that a pattern gives to the whole of its value.
func boundBy(pattern marshal.Value) ident {
	switch desc := pattern.Field(nodeDesc); desc.Tag() {
	case patVar:
		return identOf(desc.Field(0))
	case patAlias:
		return identOf(desc.Field(1))
	}
	return ident{}
}

// A param is a parameter as the typed tree has it.
type param struct {
	label      string
	pattern    marshal.Value // not valid for a "function" of several cases
	hasDefault bool
}

// layer returns the parameters of one Texp_function, and its body if that takes the next.
func layer(function marshal.Value) (params []param, body marshal.Value) {
	desc := function.Field(nodeDesc)
	if desc.Size() == 2 { // from 5.2: all the parameters, then a body or cases
		const fpLabel, fpKind, withDefault, bodyCases = 0, 3, 1, 1
		for p := range desc.Field(0).List() {
			params = append(params, param{argumentLabel(p.Field(fpLabel)), p.Field(fpKind).Field(0), p.Field(fpKind).Tag() == withDefault})
		}
		if desc.Field(1).Tag() == bodyCases {
			params = append(params, param{pattern: onlyCase(desc.Field(1).Field(0)).Field(0)})
		}
		return params, marshal.Value{}
	}
	only := onlyCase(desc.Field(2))
	p, body := param{label: argumentLabel(desc.Field(0)), pattern: only.Field(0)}, last(only, 0)
	// "?(x = default)" is "?x:*opt* -> let x = ... in".
	if let := body.Field(nodeDesc); strings.HasPrefix(boundBy(p.pattern).name, "*opt") && let.Tag() == expLet {
		p.pattern, p.hasDefault, body = let.Field(1).Field(0).Field(0), true, let.Field(2)
	}
	return []param{p}, body
}

func onlyCase(cases marshal.Value) marshal.Value {
	if cases.Field(1).IsBlock() {
		return marshal.Value{}
	}
	return cases.Field(0)
}

func (s *functionSearch) describe() Function {
	c := s.frame.converter()
	fn := Function{Result: c.convert(s.expr.Field(nodeType))}
	for expr := s.expr; isFunction(expr) && len(fn.Params) < maxArity; {
		var params []param
		params, expr = layer(expr)
		for _, p := range params {
			v := c.variable(p.pattern)
			v.Label, v.Optional = strings.CutPrefix(p.label, "?")
			v.HasDefault = p.hasDefault
			if arrow := fn.Result; arrow != nil && arrow.Kind == types.KindArrow {
				v.Type, fn.Result = arrow.Args[0], arrow.Args[1]
			} else {
				fn.Result = nil // behind an abbreviation
			}
			fn.Params = append(fn.Params, v)
		}
	}
	fn.Captured = s.captured(c)
	return fn
}

func (c converter) variable(pattern marshal.Value) Variable {
	v := Variable{Name: boundBy(pattern).name, Type: c.convert(pattern.Field(nodeType))}
	if desc := pattern.Field(nodeDesc); desc.Tag() == patTuple {
		for part := range desc.Field(0).List() {
			if c.format >= ocaml54 {
				part = part.Field(1) // after its label
			}
			v.Parts = append(v.Parts, Variable{Name: boundBy(part).name, Type: c.convert(part.Field(nodeType))})
		}
	}
	return v
}

// captured finds the local variables that the function uses and that are bound before it.
func (s *functionSearch) captured(c converter) (vars []Variable) {
	const valType, valLoc, posOffset = 0, 2, 3
	start := s.expr.Field(nodeLoc).Field(0).Field(posOffset).Int()
	free := map[ident]marshal.Value{}
	for v := range blocks(s.expr) {
		desc := v.Field(nodeDesc)
		path, description := desc.Field(0), desc.Field(2)
		if !isNode(v) || desc.Tag() != expIdent || path.Tag() != pathIdent || path.Size() != 1 {
			continue
		}
		id, loc := identOf(path.Field(0)), description.Field(valLoc).Field(0).Field(posOffset).Int()
		if id != s.self && 0 <= loc && loc < start && s.frame.lookup(id, valueItem) == nil && !strings.HasPrefix(id.name, "*") {
			free[id] = description.Field(valType)
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(free), func(a, b ident) int { return a.stamp - b.stamp }) {
		vars = append(vars, Variable{Name: id.name, Type: c.convert(free[id])})
	}
	return vars
}
