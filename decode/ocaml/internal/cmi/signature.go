package cmi

import (
	"github.com/camlscope/camlscope/decode/ocaml/internal/marshal"
	"github.com/camlscope/camlscope/decode/ocaml/internal/types"
)

// An itemKind is the tag of a Types.signature_item. Each kind has its own names.
type itemKind int

const (
	valueItem itemKind = iota
	typeItem
	extensionItem
	moduleItem
	moduleTypeItem
	classItem
)

// An ident is an Ident.t that a signature or structure binds. Stamps are unique
// within a file.
type ident struct {
	name  string
	stamp int
}

func identOf(v marshal.Value) ident { return ident{v.Field(0).Text(), v.Field(1).Int()} }

// optional returns the Ident.t of an "Ident.t option", which was a plain one before 4.10.
func optional(id marshal.Value) marshal.Value {
	if id.Size() == 1 {
		return id.Field(0)
	}
	return id
}

func optionalIdent(v marshal.Value) ident { return identOf(optional(v)) }

// last returns the field n places from the end of a record that grew at its front.
func last(v marshal.Value, n int) marshal.Value { return v.Field(v.Size() - 1 - n) }

// An item is one entry of a signature.
type item struct {
	ident
	kind  itemKind
	raw   marshal.Value
	frame *frame
	slot  int // in the block of its module, or -1 if it has none

	// In a structure, where a module's definition or an included item comes from.
	source   marshal.Value
	included func() *module

	decl   *types.Decl
	module *module
	typ    *types.Type
}

// takesSlot reports whether a signature item exists at run time.
func takesSlot(raw marshal.Value) bool {
	switch itemKind(raw.Tag()) {
	case valueItem:
		return !raw.Field(1).Field(1).IsBlock() // val_kind: an external is a block
	case moduleItem:
		return raw.Field(1).Int() == 0 // Mp_present: an alias is absent
	case extensionItem, classItem:
		return true
	}
	return false
}

type itemName struct {
	kind itemKind
	name string
}

// A frame is one instance of a signature, or a functor's parameter. One signature
// in a file has many instances, and a path means something different in each.
type frame struct {
	parent *frame
	lib    *Library
	format format
	owner  *module

	items   []*item
	byIdent map[ident]*item
	byName  map[itemName]*item // the last visible item of each name
}

func (f *frame) child(owner *module) *frame {
	return &frame{parent: f, lib: f.lib, format: f.format, owner: owner, byIdent: map[ident]*item{}, byName: map[itemName]*item{}}
}

// instantiate returns the frame that a Types.signature has as the body of owner.
func (f *frame) instantiate(signature marshal.Value, owner *module) *frame {
	inner, slots := f.child(owner), 0
	for raw := range signature.List() {
		it := &item{ident: identOf(raw.Field(0)), kind: itemKind(raw.Tag()), raw: raw, frame: inner, slot: -1}
		if takesSlot(raw) {
			it.slot = slots
			slots++
		}
		inner.items, inner.byIdent[it.ident] = append(inner.items, it), it
		if last(raw, 0).Int() == 0 { // Exported
			inner.byName[itemName{it.kind, it.name}] = it
		}
	}
	return inner
}

// with returns f extended by a functor's parameter.
func (f *frame) with(param ident, arg *module) *frame {
	inner := f.child(f.owner)
	inner.byIdent[param] = &item{ident: param, kind: moduleItem, frame: inner, slot: -1, module: arg}
	return inner
}

// find returns the item of the given name. The frame may be nil.
func (f *frame) find(kind itemKind, name string) *item {
	if f == nil {
		return nil
	}
	return f.byName[itemName{kind, name}]
}

func (f *frame) lookup(id ident, kind itemKind) *item {
	for ; f != nil; f = f.parent {
		if it := f.byIdent[id]; it != nil && it.kind == kind {
			return it
		}
	}
	return nil
}

// The tags of Path.t, and of the Ident.t that no signature binds.
const (
	pathIdent = 0
	pathDot   = 1
	pathApply = 2

	identGlobal     = 2
	identPredefined = 3
)

// moduleAt resolves a module's path. The result is never nil, but may be empty.
func (f *frame) moduleAt(path marshal.Value) *module {
	if !f.lib.enter() {
		return f.lib.emptyModule("_")
	}
	defer f.lib.leave()
	switch path.Tag() {
	case pathDot:
		return f.moduleAt(path.Field(0)).submodule(path.Field(1).Text())
	case pathApply:
		return f.moduleAt(path.Field(0)).apply(f.moduleAt(path.Field(1)))
	}
	id := identOf(path.Field(0))
	if path.Field(0).Tag() == identGlobal {
		return f.lib.unit(id.name)
	}
	if it := f.lookup(id, moduleItem); it != nil {
		return it.asModule()
	}
	return f.lib.emptyModule(id.name)
}

// moduleTypeAt resolves the path of a module type, and returns its name too.
func (f *frame) moduleTypeAt(path marshal.Value) (it *item, name string) {
	if path.Tag() == pathDot {
		m, name := f.moduleAt(path.Field(0)), path.Field(1).Text()
		return m.contents().find(moduleTypeItem, name), m.qualify(name)
	}
	id := identOf(path.Field(0))
	it = f.lookup(id, moduleTypeItem)
	if it != nil {
		return it, it.frame.owner.qualify(id.name)
	}
	return nil, id.name
}

// declAt resolves the path of a type with the given number of arguments.
func (f *frame) declAt(path marshal.Value, arity int) *types.Decl {
	var d *types.Decl
	name := "_"
	switch id := path.Field(0); {
	case path.Tag() == pathDot:
		return f.moduleAt(id).decl(path.Field(1).Text(), arity)
	case path.Tag() != pathIdent:
	case id.Tag() == identPredefined:
		name = id.Field(0).Text()
		d = f.lib.env.Builtin(name)
	default:
		name = id.Field(0).Text()
		d = f.lookup(identOf(id), typeItem).asDecl()
	}
	if d == nil {
		return opaque(name, arity)
	}
	return d
}

func opaque(name string, arity int) *types.Decl {
	return types.NewDecl(name, arity, func() types.Definition { return types.Definition{} })
}

// asModule returns the module that a module item declares.
func (it *item) asModule() *module {
	if it.module != nil {
		return it.module
	}
	owner := it.frame.owner
	it.module = owner.inner(it.name) // first, so that an alias of itself ends
	moduleType := it.raw.Field(2).Field(0)
	if moduleType.Tag() == mtyAlias {
		it.module = it.frame.moduleAt(moduleType.Field(0))
		return it.module
	}
	m := it.module
	m.place = owner.place.inner(it)
	m.load = func() body { return it.frame.bodyOf(moduleType, m) }
	m.reveal = func() *module {
		if it.source.Valid() {
			return it.frame.evaluate(it.source, m)
		}
		if origin := it.origin(); origin != nil {
			return origin.submodule(it.name)
		}
		return nil
	}
	return m
}

// origin returns the module that has a fuller account of the item, if there is one.
func (it *item) origin() *module {
	if it.included != nil {
		return it.included()
	}
	return it.frame.owner.implementation()
}

// valueType returns the type of what the item's slot holds.
func (it *item) valueType() *types.Type {
	if it.typ == nil {
		switch it.kind {
		case valueItem:
			it.typ = it.frame.converter().convert(it.raw.Field(1).Field(0))
		case extensionItem:
			it.typ = it.frame.lib.env.Builtin("extension_constructor").Apply()
		case moduleItem:
			it.typ = it.asModule().asType()
		}
	}
	return it.typ
}
