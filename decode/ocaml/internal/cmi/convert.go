package cmi

import (
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// The tags of Types.type_desc.
const (
	tVar = iota
	tArrow
	tTuple
	tConstr
	tObject
	tField
	tLink
	tSubst
	tVariant
	tUnivar
	tPoly
	tPackage
)

// A converter turns the Types.type_expr of one declaration into types. Nodes
// keep their identity, so variables stay shared and cycles stay finite.
type converter struct {
	*frame
	seen map[marshal.Value]*types.Type
	// abstract has a variable for each type that an expression introduces, as in
	// "(type a)". It is nil outside expressions.
	abstract map[ident]*types.Type
}

func (f *frame) converter() converter {
	return converter{frame: f, seen: map[marshal.Value]*types.Type{}}
}

// canonical follows the links that unification leaves, and drops quantifiers.
func canonical(expr marshal.Value) marshal.Value {
	for range maxLinks {
		desc := expr.Field(0)
		if desc.Tag() != tLink && desc.Tag() != tPoly {
			break
		}
		expr = desc.Field(0)
	}
	return expr
}

// maxLinks bounds a chain of links, which a corrupt file can make a cycle.
const maxLinks = 10_000

// convert never returns nil: what it cannot read is an anonymous variable.
func (c converter) convert(expr marshal.Value) *types.Type {
	expr = canonical(expr)
	if t := c.seen[expr]; t != nil {
		return t
	}
	t := &types.Type{Name: "_"}
	if !c.lib.enter() {
		return t
	}
	defer c.lib.leave()
	c.seen[expr] = t
	switch desc := expr.Field(0); desc.Tag() {
	case tVar, tUnivar:
		t.Name = desc.Field(0).Field(0).Text()
		if t.Name == "_" {
			t.Name = "" // it may occur twice
		}
	case tArrow:
		t.Kind, t.Labels = types.KindArrow, []string{argumentLabel(desc.Field(0))}
		t.Args = []*types.Type{c.convert(desc.Field(1)), c.convert(desc.Field(2))}
	case tTuple:
		c.tuple(t, desc.Field(0))
	case tConstr:
		c.seen[expr] = c.named(t, desc)
	case tObject:
		c.object(t, desc.Field(0))
	case tVariant:
		c.tags(t, desc.Field(0))
		c.nameRow(t, desc.Field(0))
	case tPackage:
		c.pack(t, desc)
	}
	return c.seen[expr]
}

func (c converter) all(list marshal.Value) []*types.Type { return mapList(list, c.convert) }

// argumentLabel reads an Asttypes.arg_label.
func argumentLabel(label marshal.Value) string {
	if label.Tag() == 1 { // Optional
		return "?" + label.Field(0).Text()
	}
	return label.Field(0).Text()
}

// named fills in t, to which its arguments may refer, and returns its shared equal.
func (c converter) named(t *types.Type, desc marshal.Value) *types.Type {
	path := desc.Field(0)
	if given := c.givenAt(path); given != nil {
		return given
	}
	if id := path.Field(0); c.abstract != nil && path.Tag() == pathIdent && id.Tag() < identGlobal && c.lookup(identOf(id), typeItem) == nil {
		if c.abstract[identOf(id)] == nil {
			c.abstract[identOf(id)] = &types.Type{Name: strings.TrimLeft(identOf(id).name, "$'")}
		}
		return c.abstract[identOf(id)]
	}
	t.Args = c.all(desc.Field(1))
	t.Kind, t.Decl = types.KindNamed, c.declAt(path, len(t.Args))
	c.makePublic(t)
	return t.Decl.Apply(t.Args...)
}

// givenAt returns the type that a package's constraint gives to a path, or nil.
func (f *frame) givenAt(path marshal.Value) *types.Type {
	if path.Tag() == pathDot {
		return f.moduleAt(path.Field(0)).given[path.Field(1).Text()]
	}
	if it := f.lookup(identOf(path.Field(0)), typeItem); it != nil {
		return it.frame.owner.given[it.name]
	}
	return nil
}

func (c converter) tuple(t *types.Type, components marshal.Value) {
	t.Kind = types.KindTuple
	if c.format < ocaml54 {
		t.Args = c.all(components)
		return
	}
	for pair := range components.List() {
		t.Labels, t.Args = append(t.Labels, pair.Field(0).Field(0).Text()), append(t.Args, c.convert(pair.Field(1)))
	}
	if strings.Join(t.Labels, "") == "" {
		t.Labels = nil
	}
}

func (c converter) object(t *types.Type, fields marshal.Value) {
	t.Kind = types.KindObject
	desc := canonical(fields).Field(0)
	for n := 0; desc.Tag() == tField && n < maxLinks; desc, n = canonical(desc.Field(3)).Field(0), n+1 {
		if method := desc.Field(0).Text(); !strings.HasPrefix(method, "*") { // the type checker's "*dummy method*"
			t.Labels, t.Args = append(t.Labels, method), append(t.Args, c.convert(desc.Field(2)))
		}
	}
	t.Open = desc.IsBlock() // not Tnil
}

// tags reads a row, which unification may have extended with further rows.
func (c converter) tags(t *types.Type, row marshal.Value) {
	t.Kind = types.KindTags
	for seen := map[marshal.Value]bool{}; !seen[row]; {
		seen[row] = true
		for pair := range row.Field(0).List() {
			// Present holds an option of a type and Either a list: in both it is field 0 of that.
			field := pair.Field(1)
			if !field.IsBlock() { // Absent
				continue
			}
			var arg *types.Type
			if expr := field.Field(field.Tag()).Field(0); expr.Valid() {
				arg = c.convert(expr)
			}
			t.Labels, t.Args = append(t.Labels, pair.Field(0).Text()), append(t.Args, arg)
		}
		t.Open = last(row, 2).Int() == 0 // row_closed
		if more := canonical(row.Field(1)).Field(0); more.Tag() == tVariant {
			row = more.Field(0)
		}
	}
}

// nameRow makes t the abbreviation that the type checker expanded to get a row, if it is
// still exactly that. A recursive row has no other finite name.
func (c converter) nameRow(t *types.Type, row marshal.Value) {
	name, more := last(row, 0).Field(0), canonical(row.Field(1)).Field(0)
	if c.abstract == nil || !name.Valid() || t.Open || more.IsBlock() { // Tnil is no block
		return
	}
	args := c.all(name.Field(1))
	decl := c.declAt(name.Field(0), len(args))
	t.Kind, t.Labels, t.Decl, t.Args = types.KindNamed, nil, decl, decl.Apply(args...).Args
}

// pack reads the type of a first-class module.
func (c converter) pack(t *types.Type, desc marshal.Value) {
	if c.format >= ocaml54 {
		desc = desc.Field(0)
	}
	if c.format < ocaml413 {
		t.Args = c.all(desc.Field(2))
	}
	for constraint := range desc.Field(1).List() {
		if c.format >= ocaml413 {
			constraint, t.Args = constraint.Field(0), append(t.Args, c.convert(constraint.Field(1)))
		}
		t.Labels = append(t.Labels, c.constraintName(constraint))
	}
	signature, name := c.moduleTypeAt(desc.Field(0))
	m := &module{lib: c.lib, name: name, given: map[string]*types.Type{}}
	m.load = func() body { return signature.asBody(m) }
	t.Kind = types.KindPackage
	m.constrain(t)
	t.Decl = c.lib.newDecl(name, len(t.Args), func() types.Definition {
		def := m.definition()
		def.Params = t.Args // as patterns, they bind any variables in the constraints
		return def
	})
	c.lib.packages[t.Decl] = signature
}

// constrain gives m the "with type" constraints of t, if that is the type of a first-class module.
func (m *module) constrain(t *types.Type) {
	if t == nil || t.Kind != types.KindPackage {
		return
	}
	for i := range min(len(t.Labels), len(t.Args)) {
		replaced := m.given[t.Labels[i]]
		m.given[t.Labels[i]] = t.Args[i]
		if m.parameter { // its types now depend on the variables of the constraint
			rest := slices.DeleteFunc(slices.Clone(m.implicit), func(v *types.Type) bool { return v == replaced })
			m.implicit = types.Variables(append(rest, t.Args[i])...)
		}
	}
}

// constraintName reads a Longident.t, or from 5.4 a list of names.
func (c converter) constraintName(v marshal.Value) string {
	if c.format >= ocaml54 {
		return strings.Join(texts(v), ".")
	}
	const dotted = 1
	suffix := ""
	for n := 0; v.Tag() == dotted && n < maxDepth; v, n = v.Field(0), n+1 {
		suffix = "." + v.Field(1).Text() + suffix
	}
	return v.Field(0).Text() + suffix
}
