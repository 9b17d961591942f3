package closures

import (
	"cmp"
	"slices"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/ocaml/internal/repr"
	"github.com/camlscope/camlscope/decode/ocaml/internal/typedtree"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// A Layout describes the closures of one function. Its types share their variables,
// which may stand for something else in each closure.
type Layout struct {
	// Type is that of the function, or nil if it is not known.
	Type *types.Type
	// Fields are the captured values, from the one at index First of the whole block.
	// There are none if they are not known, and may be fewer than the block has.
	Fields []types.Field
	First  int
	// Applied says that the closure is the runtime's record of a partial application.
	Applied bool

	Source *typedtree.Func // or nil
	Unit   string          // of the function, as the compiler names it; empty if unknown
	Err    error           // why the unit's source is not known
}

// Field returns what is known of field i of the whole block.
func (l *Layout) Field(i int) types.Field {
	if i < l.First || i-l.First >= len(l.Fields) {
		return types.Field{}
	}
	return l.Fields[i-l.First]
}

type layoutKey struct {
	code        core.Addr
	size, given int
}

// Layout describes the closure b, which has the closure tag or the infix tag. The result
// is never nil, and is the same pointer for all closures that are alike.
func (x *Index) Layout(b repr.Block) *Layout { return x.LayoutIn(b, nil) }

// LayoutIn is Layout for the functions of the units that wanted accepts, or of all if that is nil.
// For any other function it reads no type file, and knows nothing.
func (x *Index) LayoutIn(b repr.Block, wanted func(unit string) bool) *Layout {
	reader := x.runtime().Reader()
	c, err := reader.Closure(b)
	if err != nil {
		return &damaged
	}
	key := layoutKey{code: c.Code, size: c.Block.Wosize()}
	applied := c
	if function, args, ok := reader.Partial(c); ok {
		b, err = reader.Block(function.Addr())
		if err == nil {
			applied, err = reader.Closure(b)
		}
		if err != nil {
			return &damaged
		}
		key.code, key.given = applied.Code, len(args)
	}
	if wanted != nil && !wanted(x.Unit(key.code)) {
		return unknown[min(key.given, 1)]
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.layouts[key] == nil {
		l := x.layout(applied)
		if key.given > 0 {
			l = x.applied(l, c, key.given)
		}
		x.layouts[key] = l
	}
	return x.layouts[key]
}

var (
	damaged Layout
	unknown = [2]*Layout{{}, {Applied: true}}
)

// layout takes the one origin that agrees with the closure's arity and size.
func (x *Index) layout(c repr.Closure) *Layout {
	o, bytecode := x.identify(c.Code), x.runtime().Bytecode()
	captured := c.Block.Wosize() - c.Env
	var fitting, others []*Layout
	for _, f := range o.funcs {
		takesTuple := f.Tupled && c.Arity == 1 && x.flambda()
		if f.Kind == typedtree.Class || !bytecode && f.Arity() != c.Arity && !takesTuple {
			continue
		}
		l := &Layout{Source: f}
		if f.Kind != typedtree.Functor {
			l.Type = f.Type()
		}
		if x.capture(l, o.tree, captured) {
			fitting = append(fitting, l)
		} else {
			others = append(others, l)
		}
	}
	for _, e := range o.applications {
		l := application(e, c.Arity)
		switch {
		case l == nil:
		case len(l.Fields) == captured:
			fitting = append(fitting, l)
		default:
			others = append(others, &Layout{Type: l.Type})
		}
	}
	l := new(Layout)
	if len(fitting) == 1 || len(fitting) == 0 && len(others) == 1 {
		l = slices.Concat(fitting, others)[0]
	}
	switch {
	case len(l.Fields) > 0 || o.err != nil || captured == 0:
	case bytecode:
		l.Fields = x.recordedFields(c)
	case l.Source == nil || l.Source.Kind != typedtree.Method:
		l.Fields = x.tracedFields(c)
	}
	l.First, l.Unit, l.Err = c.Env, o.unit, o.err
	return l
}

// capture fills in the fields of a function, if the source accounts for so many.
func (x *Index) capture(l *Layout, tree *typedtree.Unit, captured int) bool {
	backend := typedtree.Native
	if x.runtime().Bytecode() {
		backend = typedtree.Bytecode
	}
	env := tree.Environment(l.Source, backend)
	switch {
	case captured == 0:
		return backend == typedtree.Native || len(env.Vars) == 0
	case !env.Known, x.flambda(), captured < len(env.Vars), captured > len(env.Vars) && !env.Open:
		return false
	}
	for _, v := range env.Vars {
		l.Fields = append(l.Fields, types.Field{Name: typedtree.Label(v.Name), Type: v.Type()})
	}
	shadow(l.Fields)
	return true
}

// recordedFields returns the captured values of a closure of bytecode as its debug events list them, or nil.
func (x *Index) recordedFields(c repr.Closure) []types.Field {
	unit, captured := x.runtime().Captured(c.Code)
	if len(captured) != c.Block.Wosize()-c.Env {
		return nil
	}
	tree, err := x.scope.Tree(unit)
	if err != nil {
		return nil
	}
	fields := make([]types.Field, len(captured))
	for i, recorded := range captured {
		if v := tree.Variable(recorded.Name, recorded.Stamp); v != nil {
			fields[i] = types.Field{Name: typedtree.Label(v.Name), Type: v.Type()}
		}
	}
	shadow(fields)
	return fields
}

// shadow marks each field whose name a later one has.
func shadow(fields []types.Field) {
	for i := range fields {
		fields[i].Shadowed = slices.ContainsFunc(fields[i+1:], func(f types.Field) bool { return f.Name == fields[i].Name })
	}
}

// isPartial reports whether e is an application whose result is a function.
func isPartial(e *typedtree.Expr) bool {
	return e.Kind == typedtree.Apply && e.Type().Layout().Form == types.Function
}

// application describes the closure that the compiler makes where it knows that a function
// gets too few arguments: they are followed by the function. It returns nil if e is not that.
func application(e *typedtree.Expr, arity int) *Layout {
	if _, result := split(e.Type(), arity); result == nil || arity < 1 {
		return nil
	}
	l := &Layout{Type: e.Type()}
	function, args := e.Call()
	if slices.Contains(args, nil) {
		return l // labels out of order make a closure of another form
	}
	var params []typedtree.Param
	if f := function.LocalFunction(); f != nil {
		params = f.Params
	}
	for i, arg := range append(slices.Clip(args), function) {
		field := types.Field{Type: arg.Type()}
		if arg.IsVariable() {
			field.Name = typedtree.Label(arg.Var.Name)
		} else if i < min(len(params), len(args)) {
			field.Name = paramName(params[i])
		}
		l.Fields = append(l.Fields, field)
	}
	shadow(l.Fields)
	return l
}

func paramName(p typedtree.Param) string {
	if v := p.Pattern.Whole(); v != nil && p.Default == nil {
		return v.Name
	}
	return p.Name()
}

// split returns the first n parameters of a function type and its result, or nils.
func split(t *types.Type, n int) (params []*types.Type, result *types.Type) {
	for range n {
		param, rest, ok := t.Arrow()
		if !ok {
			return nil, nil
		}
		params, t = append(params, param), rest
	}
	return params, t
}

// applied describes the closure c, which waits to call a function with more arguments than given.
// In native code it holds the last of them and the closure before; in bytecode, the function and all.
func (x *Index) applied(function *Layout, c repr.Closure, given int) *Layout {
	l := &Layout{Applied: true, Source: function.Source, Unit: function.Unit, Err: function.Err}
	whole := function.Type
	if _, result := split(whole, given); result == nil {
		whole = new(types.Type)
		for range given {
			whole = &types.Type{Kind: types.KindArrow, Labels: []string{""}, Args: []*types.Type{new(types.Type), whole}}
		}
	}
	params, result := split(whole, given)
	for i, param := range params {
		field := types.Field{Type: param}
		if l.Source != nil && i < len(l.Source.Params) {
			field.Name = paramName(l.Source.Params[i])
		}
		l.Fields = append(l.Fields, field)
	}
	l.Type = result
	if x.runtime().Bytecode() {
		l.First, l.Fields = c.Env, slices.Insert(l.Fields, 0, types.Field{Type: whole})
		return l
	}
	_, before := split(whole, given-1)
	l.First, l.Fields = c.Block.Wosize()-2, []types.Field{l.Fields[given-1], {Type: cmp.Or(before, whole)}}
	return l
}

// Captured returns the layout of the closure b with the types that its fields have if it
// has type t, which may be nil. It has no fields if any of them contradicts its type.
func (x *Index) Captured(b repr.Block, t *types.Type) Layout {
	l := *x.Layout(b)
	whole, _ := x.runtime().Reader().Enclosing(b) // there are no fields if this fails
	if !x.admitsFields(whole, l.First, l.Fields) {
		l.Fields = nil
	}
	if len(l.Fields) > 0 && t != nil {
		l.Fields = types.Instantiate(l.Fields, l.Type, t)
	}
	return l
}

// admitsFields reports whether those of b, from the one at index first, may have the given types.
func (x *Index) admitsFields(b repr.Block, first int, fields []types.Field) bool {
	for i, f := range fields {
		if w, err := x.runtime().Reader().Field(b, first+i); err != nil || !x.Admits(f.Type, w) {
			return false
		}
	}
	return true
}

// Admits reports whether a word may be a value of a type, going by its block alone.
func (x *Index) Admits(t *types.Type, w repr.Word) bool {
	if w.IsInt() {
		return t.AdmitsInt(w.Int())
	}
	reader := x.runtime().Reader()
	b, err := reader.Block(w.Addr())
	if err != nil {
		return true // it may be a pointer to C, or have been moved
	}
	_, ok := t.ShapeOf(reader, b)
	if !ok {
		if cast := x.scope.Cast(t); cast != nil {
			_, ok = cast.ShapeOf(reader, b)
		}
	}
	return ok
}
