package cmi

import (
	"path"

	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// The fields of Types.type_declaration.
const (
	typeParams   = 0
	typeArity    = 1
	typeKind     = 2
	typeManifest = 4
)

// maxArity keeps a corrupt declaration from claiming millions of parameters.
const maxArity = 1000

// asDecl returns the type that a type item declares, or nil if there is no item.
func (it *item) asDecl() *types.Decl {
	if it == nil {
		return nil
	}
	if it.decl == nil {
		it.decl = it.frame.owner.builtin(it.name)
	}
	if it.decl == nil {
		arity := min(max(it.raw.Field(1).Field(typeArity).Int(), 0), maxArity)
		it.decl = it.frame.lib.newDecl(it.frame.owner.qualify(it.name), arity, it.definition).Within(it.frame.owner.implicit)
		it.decl.Placeholder = it.frame.owner.parameter
	}
	return it.decl
}

func (it *item) definition() types.Definition {
	c, declaration := it.frame.converter(), it.raw.Field(1)
	params := c.all(declaration.Field(typeParams))
	def := c.representation(declaration)
	def.Params = params
	// A variant that repeats the list type's constructors is still shown as a list.
	relisted := len(def.Constructors) == 2 && def.Constructors[1].Name == "::"
	if manifest := declaration.Field(typeManifest); manifest.IsBlock() && (def.Form == types.Unknown || relisted) {
		def = types.Definition{Form: types.Alias, Params: params, Elem: c.convert(manifest.Field(0))}
	}
	container, key := it.container()
	if def.Form == types.Unknown {
		if d := it.revealed(); d != nil {
			def.Form, def.Elem = types.Alias, d.Apply(params...)
		} else if container != nil {
			// Other code can implement Map.S, so this is only likely.
			def.Form, def.Elem, def.Partial = types.Alias, container.Apply(append([]*types.Type{key}, params...)...), true
		}
	}
	if container != nil {
		def.Maker = it.frame.owner.name
	}
	return def
}

// revealed returns what an abstract type really is, according to a hint or a .cmt.
func (it *item) revealed() *types.Decl {
	if d := it.frame.lib.env.Declared(it.decl.Name); d != nil && d.Arity == it.decl.Arity {
		return d
	}
	if given := it.frame.owner.given[it.name]; given != nil {
		return types.NewDecl(it.decl.Name, 0, func() types.Definition { return types.Definition{Form: types.Alias, Elem: given} })
	}
	if origin := it.origin(); origin != nil {
		return origin.findDecl(it.name)
	}
	return nil
}

// container recognises the type t of Map.S, Set.S or Hashtbl.S by the file in which
// it was first declared. It returns the built-in type and the type of the keys.
func (it *item) container() (*types.Decl, *types.Type) {
	if it.name != "t" {
		return nil, nil
	}
	typeLoc := 8
	if it.frame.format >= ocaml411 {
		typeLoc++ // type_separability
	}
	var builtin, keyName string
	switch file := it.raw.Field(1).Field(typeLoc).Field(0).Field(0).Text(); path.Base(file) {
	case "map.mli":
		builtin, keyName = "Map.t", "key"
	case "set.mli":
		builtin, keyName = "Set.t", "elt"
	case "hashtbl.mli":
		builtin, keyName = "Hashtbl.t", "key"
	}
	d, key := it.frame.lib.env.Builtin(builtin), it.frame.find(typeItem, keyName)
	if d == nil || key == nil || d.Arity != it.asDecl().Arity+1 {
		return nil, nil
	}
	return d, key.asDecl().Apply()
}

// representation reads a declaration's type_kind.
func (c converter) representation(declaration marshal.Value) types.Definition {
	kind := declaration.Field(typeKind)
	open, record, variant := 1, 0, 1
	if c.format >= ocaml52 {
		open, record, variant = 0, 1, 2 // Type_abstract gained an argument
	}
	switch {
	case kind.IsInt() && kind.Int() == open:
		return types.Definition{Form: types.Extensible}
	case kind.Tag() == record:
		const allFloats, unboxed = 1, 0
		how := kind.Field(1)
		return types.Definition{Form: types.Record, Fields: c.labels(kind.Field(0)), Flat: how.Int() == allFloats, Unboxed: how.Tag() == unboxed}
	case kind.Tag() == variant:
		def := types.Definition{Form: types.Variant, Unboxed: c.isUnboxedVariant(declaration)}
		for v := range kind.Field(0).List() {
			def.Constructors = append(def.Constructors, c.constructor(v.Field(0), v.Field(1), v.Field(2)))
		}
		return def
	}
	return types.Definition{}
}

func (c converter) isUnboxedVariant(declaration marshal.Value) bool {
	switch {
	case c.format >= ocaml413:
		return declaration.Field(typeKind).Field(1).Int() == 1
	case c.format >= ocaml411:
		return last(declaration, 1).Field(0).Int() == 1 // type_unboxed, before type_uid
	}
	return last(declaration, 0).Field(0).Int() == 1
}

func (c converter) labels(list marshal.Value) (fields []types.Field) {
	ldType := 2
	if c.format >= ocaml54 {
		ldType++ // ld_atomic
	}
	for label := range list.List() {
		fields = append(fields, types.Field{Name: identOf(label.Field(0)).name, Type: c.convert(label.Field(ldType))})
	}
	return fields
}

// constructor reads a name, a Types.constructor_arguments and an optional result type.
func (c converter) constructor(id, arguments, result marshal.Value) types.Constructor {
	con := types.Constructor{Name: identOf(id).name}
	if arguments.Tag() == 1 { // Cstr_record
		con.Fields = c.labels(arguments.Field(0))
	} else {
		for _, t := range c.all(arguments.Field(0)) {
			con.Fields = append(con.Fields, types.Field{Type: t})
		}
	}
	if result.IsBlock() {
		con.Result = c.convert(result.Field(0))
	}
	return con
}

// asExtension returns the constructor that an extension item declares.
func (it *item) asExtension() types.Constructor {
	const extPath, extParams, extArgs, extResult = 0, 1, 2, 3
	c, ext := it.frame.converter(), it.raw.Field(1)
	con := c.constructor(it.raw.Field(0), ext.Field(extArgs), ext.Field(extResult))
	if params := c.all(ext.Field(extParams)); con.Result == nil {
		con.Result = c.declAt(ext.Field(extPath), len(params)).Apply(params...)
	}
	return con
}
