package cmi

import (
	"errors"
	"fmt"
	"math"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// Limits on reading one typed tree. A long list or sequence nests deeply.
const (
	maxTreeDepth = 50_000
	maxTreeNodes = 20_000_000
)

type treeResult struct {
	unit *typedtree.Unit
	err  error
}

// Tree returns the typed source of a unit. The error wraps [ErrMissing] if it has no .cmt.
func (l *Library) Tree(unit string) (*typedtree.Unit, error) {
	l.begin()
	defer l.end()
	m := l.unit(unit)
	if m.tree == nil {
		m.tree = new(treeResult)
		m.tree.unit, m.tree.err = l.readTree(m)
	}
	return m.tree.unit, m.tree.err
}

func (l *Library) readTree(m *module) (*typedtree.Unit, error) {
	file, err := l.source.Implementation(m.place.unit)
	if err != nil {
		return nil, err
	}
	top := m.implementation().contents()
	if top == nil || !file.structure.Valid() {
		return nil, errors.New("a unit made by -pack has no source of its own")
	}
	r := &treeReader{converter: top.converter(), vars: map[ident]*typedtree.Var{}, aliases: map[ident]marshal.Value{}}
	r.abstract = map[ident]*types.Type{}
	everything := typedtree.Span{File: r.span(file.structure.Field(0).Field(0).Field(1)).File, Line: 1, EndLine: math.MaxInt32, End: math.MaxInt32}
	r.within(&typedtree.Func{Kind: typedtree.TopLevel, Span: everything}, func() *typedtree.Expr {
		return r.items(file.structure, everything, placement{stored: true})
	})
	if r.overrun {
		return nil, fmt.Errorf("the .cmt of %s is corrupt: its tree does not end", m.name)
	}
	f := file.format
	compiler := typedtree.Compiler{
		MovesFunctions: f < ocaml51, AliasesModules: f >= ocaml51,
		DelaysDefaults: f < ocaml52, MatchesLastLate: ocaml413 <= f && f < ocaml52, SinksLoads: f >= ocaml52,
	}
	return typedtree.NewUnit(m.name, r.funcs, compiler), nil
}

// A treeReader turns one Typedtree.structure into the model of package typedtree.
type treeReader struct {
	converter // whose frame is the one in which paths are resolved
	fn        *typedtree.Func
	funcs     []*typedtree.Func

	vars    map[ident]*typedtree.Var
	aliases map[ident]marshal.Value // the path that each module alias stands for

	fileValue marshal.Value // of the last span, whose name is file
	file      string

	depth, nodes int
	overrun      bool
}

// descend counts a level of the tree, and reports whether it is within the limits.
func (r *treeReader) descend() bool {
	r.nodes++
	r.overrun = r.overrun || r.depth >= maxTreeDepth || r.nodes >= maxTreeNodes
	if !r.overrun {
		r.depth++
	}
	return !r.overrun
}

func (r *treeReader) ascend() { r.depth-- }

// span reads a Location.t.
func (r *treeReader) span(loc marshal.Value) typedtree.Span {
	const posFile, posLine, posLineStart, posOffset = 0, 1, 2, 3
	start, end := loc.Field(0), loc.Field(1)
	if name := start.Field(posFile); name != r.fileValue {
		r.fileValue, r.file = name, name.Text()
	}
	return typedtree.Span{
		File:    r.file,
		Line:    start.Field(posLine).Int(),
		Column:  start.Field(posOffset).Int() - start.Field(posLineStart).Int(),
		EndLine: end.Field(posLine).Int(),
		Start:   start.Field(posOffset).Int(),
		End:     end.Field(posOffset).Int(),
	}
}

// typeOf defers the conversion of a Types.type_expr, since few of them are ever asked for.
func (r *treeReader) typeOf(expr marshal.Value) typedtree.TypeOf {
	c := r.converter
	return func() *types.Type {
		c.lib.begin()
		defer c.lib.end()
		return c.convert(expr)
	}
}

// deferred is typeOf for a type that the library makes.
func (r *treeReader) deferred(build func() *types.Type) typedtree.TypeOf {
	lib := r.lib
	return func() *types.Type {
		lib.begin()
		defer lib.end()
		return build()
	}
}

func (r *treeReader) builtinType(name string) typedtree.TypeOf {
	env := r.lib.env
	return func() *types.Type { return env.Builtin(name).Apply() }
}

// within reads the parameters and body of fn.
func (r *treeReader) within(fn *typedtree.Func, read func() *typedtree.Expr) *typedtree.Func {
	fn.Parent, r.fn = r.fn, fn
	r.funcs = append(r.funcs, fn)
	fn.Body = read()
	fn.Result = fn.Body.Type
	r.fn = fn.Parent
	return fn
}

// bind returns the variable of an Ident.t. Both sides of an or-pattern bind the same.
func (r *treeReader) bind(id marshal.Value, span, scope typedtree.Span, typ typedtree.TypeOf) *typedtree.Var {
	const identScoped = 1
	key := identOf(id)
	v := r.vars[key]
	if v == nil {
		v = &typedtree.Var{Name: key.name, Stamp: key.stamp, Scoped: id.Tag() == identScoped, Span: span, Scope: scope, Type: typ, In: r.fn}
		r.vars[key] = v
		r.fn.Vars = append(r.fn.Vars, v)
	}
	return v
}

func named(v *typedtree.Var) *typedtree.Pattern {
	return &typedtree.Pattern{Kind: typedtree.Named, Span: v.Span, Type: v.Type, Var: v}
}

func anything(span typedtree.Span, typ typedtree.TypeOf) *typedtree.Pattern {
	return &typedtree.Pattern{Span: span, Type: typ}
}

func (r *treeReader) node(kind typedtree.ExprKind, span typedtree.Span, args ...*typedtree.Expr) *typedtree.Expr {
	return &typedtree.Expr{Kind: kind, Span: span, Type: typedtree.NoType, In: r.fn, Args: args}
}

func (r *treeReader) use(v *typedtree.Var, span typedtree.Span) *typedtree.Expr {
	return &typedtree.Expr{Kind: typedtree.Local, Span: span, Type: v.Type, In: r.fn, Var: v}
}

// reference returns the expression for the Path.t of a value, module, exception or class.
func (r *treeReader) reference(path marshal.Value, span typedtree.Span) *typedtree.Expr {
	e, member := r.node(typedtree.Global, span), ""
	for range maxDepth {
		if path.Tag() == pathDot {
			path, member = path.Field(0), "."+path.Field(1).Text()+member
			continue
		}
		id := identOf(path.Field(0))
		if target, ok := r.aliases[id]; ok {
			path = target
			continue
		}
		e.Name = id.name + member
		if v := r.vars[id]; v != nil && path.Field(0).Tag() < identGlobal {
			e.Kind, e.Var, e.Name = typedtree.Local, v, member[min(1, len(member)):]
		}
		break
	}
	return e
}

// define returns the binding of a pattern to a value, and links the two.
func define(p *typedtree.Pattern, value *typedtree.Expr) typedtree.Binding {
	if value != nil {
		value.Bound = p
	}
	if v := p.Whole(); v != nil && value != nil {
		v.Value = value
		if value.Kind == typedtree.Function {
			value.Func.Var, value.Func.Name = v, v.Name
		}
	}
	return typedtree.Binding{Pattern: p, Value: value}
}
